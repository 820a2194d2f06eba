"""However a table was saved, it is read the same, or refused with its cause."""

import csv
import gzip
import io
import sys
from functools import partial
from random import Random

import numpy as np
import pandas as pd
import pytest

from gradwalk import fit, read

NAN = np.nan
AB = {"a": [1.5, 3, 5], "b": [2, 4.25, 6]}
HEADLESS = {"x1": AB["a"], "x2": AB["b"]}
CITIES = {"city": ["New York", "Oslo", "Rio de Janeiro"], "size": [1, 22, 3], "price": [4.5, 5, 6]}


def assert_holds(frame, columns):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(columns), check_dtype=False, check_exact=True)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a,b\n1.5,2\n3,4.25\n5,6", AB),
        ("\ufeffa,b\r\n1.5,2\r\n3,4.25\r\n5,6\r\n", AB),
        ("a,b\r1.5,2\r3,4.25\r5,6\r", AB),
        ("a,b\r\r\n1.5,2\r\r\n3,4.25\r\r\n5,6\r\r\n", AB),
        ("a;b\n1,5;2\n3;4,25\n5;6\n", AB),
        ("a\tb\n1,5\t2\n3\t4,25\t\n5\t6\n", AB),
        ("a b\n1,5 2\n3 4,25\n5 6\n", AB),
        ("a|b\n1.5|2\n3|4.25\n5|6\n", AB),
        ("| a | b |\n|---|---|\n| 1.5 | 2 |\n| 3 | 4.25 |\n| 5 | 6 |\n", AB),
        ('"a","b"\n"1,5","2"\n"3","4,25"\n"5","6"\n', AB),
        (' a , "b" \n 1.5 , 2 \n 3 , 4.25\n5,6\n', AB),
        ("   a     b\n----  ----\n 1.5     2\n   3  4.25\n   5     6\n", AB),
        ("a b\n1.5\t2\n3\t4.25\n5\t6\n", AB),
        ("a, b\n1.5 2\n3 4.25\n5 6\n", AB),
        ("a\tb\n1.5\t\t2\n3\t4.25\n5\t\t6\n", AB),
        ("# a b\n1.5 2\n3 4.25\n5 6\n", AB),
        ("# a,b\n1.5,2\n3,4.25\n5,6\n", AB),
        ("sep=;\na;b\n1.5;2\n3;4.25\n5;6\n", AB),
        ("Sales, by region\n\na,b\n1.5,2\n3,4.25\n5,6\n", AB),
        ("Report for 2024,\n,\na,b\n1.5,2\n3,4.25\n5,6\n", AB),
        ("# by: me, you\n# rows: 3\na,b\n1.5,2\n3,4.25\n5,6\n", AB),
        ("Exported,2024\nRows,3\na,b\n1.5,2\n3,4.25\n5,6\n", AB),
        ("Pizza sales\na  b\n1.5  2\n3  4.25\n5  6\n", AB),
        ("\n\na,b,,\n\n1.5,2,,\n,,,\n  \n3,4.25,,\n5,6,,\n,,,\n\n", AB),
        ("a,b\n1.5,2,\n3,4.25,\n5,6,\n", AB),
        (",a,b\n,1.5,2\n,3,4.25\n,5,6\n", AB),
        (",a,b\n0,1.5,2\n1,3,4.25\n2,5,6\n", AB),
        ('"a" "b"\n"7" 1.5 2\n"2" 3 4.25\n"9" 5 6\n', AB),
        ("a\tb\nann\t1.5\t2\nbob\t3\t4.25\ncy\t5\t6\n", AB),
        (pd.DataFrame(AB).to_string(), AB),
        ("1.5,2\n3,4.25\n5,6\n", HEADLESS),
        ("1,5\t2\n3\t4,25\n5\t6\n", HEADLESS),
        ("1.5, 2\n3, 4.25\n5, 6\n", HEADLESS),
        ("Some notes on the data\n1.5,2\n3,4.25\n5,6\n", HEADLESS),
        ("NA,2\n3,4\n5,\n", {"x1": [NAN, 3, 5], "x2": [2, 4, NAN]}),
        ("0,1\n1,3\n2,5\n", {"x1": [0, 1, 2], "x2": [1, 3, 5]}),
        ("city,size,price\nNew York,1,4.5\nOslo,22,5\nRio de Janeiro,3,6\n", CITIES),
        ("city  size  price\nNew York  1  4.5\nOslo  22  5\nRio de Janeiro  3  6\n", CITIES),
        ('city size price\n"New York" 1 4.5\nOslo 22 5\n"Rio de Janeiro" 3 6\n', CITIES),
        (pd.DataFrame(CITIES).to_string(index=False), CITIES),
        (pd.DataFrame(CITIES).to_string(), CITIES),
        ("Living area  Price\n1 2\n3 4\n", {"Living area": [1, 3], "Price": [2, 4]}),
        ("a   b   c\n1   2   3\n4       6\n7   8   9\n", {"a": [1, 4, 7], "b": [2, NAN, 8], "c": [3, 6, 9]}),
        ("land,2019,2020\nx,1,2\ny,3,4\n", {"land": ["x", "y"], "2019": [1, 3], "2020": [2, 4]}),
        ("a,b,note\n1,2\n3,4\n5,6,late\n", {"a": [1, 3, 5], "b": [2, 4, 6], "note": [NAN, NAN, "late"]}),
        ('a,b\n"1,234.5",1\n"12,000",2\n', {"a": [1234.5, 12000], "b": [1, 2]}),
        ('a,b\n"1,234",1\n"12,000",2\n', {"a": [1234, 12000], "b": [1, 2]}),
        ("a;b\n1.234,5;1\n12.000;2\n", {"a": [1234.5, 12000], "b": [1, 2]}),
        ("a;b\n1\u00a0234,5;1\n12 000;2\n", {"a": [1234.5, 12000], "b": [1, 2]}),
        ('a,b\n"$1,200",5%\n($3.50),−2%\n', {"a": [1200, -3.5], "b": [0.05, -0.02]}),
        ("a,b\n?,1\nn/a,#DIV/0!\n2,Null\n", {"a": [NAN, NAN, 2], "b": [1, NAN, NAN]}),
        ('a,b\n"two\nlines, ""x""",1\n5\'10",2\n', {"a": ['two\nlines, "x"', "5'10\""], "b": [1, 2]}),
        ("```csv\na,b\n1.5,2\n3,4.25\n5,6\n```\n", AB),
        ("Source:,the census\na,b\n1.5,2\n3,4.25\n5,6\n", AB),
        ("Source:,the census\n\n1.5,2\n3,4.25\n5,6\n", HEADLESS),
        ("# Source: census\n\n1.5,2\n3,4.25\n5,6\n", HEADLESS),
        ("Sales report,\n,\n1.5,2\n3,4.25\n5,6\n", HEADLESS),
        ("#rows,3\n1.5,2\n3,4.25\n5,6\n", HEADLESS),
        ("id,a\n#A1,1\n#B2,2\n", {"id": ["#A1", "#B2"], "a": [1, 2]}),
        ("0,1,y\n1.5,2,3\n4,5,6\n", {"0": [1.5, 4], "1": [2, 5], "y": [3, 6]}),
        (",0,1,y\n0,1.5,2,3\n1,4,5,6\n", {"0": [1.5, 4], "1": [2, 5], "y": [3, 6]}),
        ("1,2,3\n4,5,6\n", {"x1": [1, 4], "x2": [2, 5], "x3": [3, 6]}),
        ('n\ta\n"x\t1\ny\t2\n"Big" z\t3\n', {"n": ['"x', "y", "Big z"], "a": [1, 2, 3]}),
        ("a,b\n0,0\n1,0\n0,1\n0,0\n1,1\n", {"a": [0, 1, 0, 0, 1], "b": [0, 0, 1, 0, 1]}),
        ("a\n1\n2.5\n", {"a": [1, 2.5]}),
        ("north,\nsouth,1\n", {"x1": ["north", "south"], "x2": [NAN, 1]}),
        ("2,5 1,5 6\n1,5 3,5 100\n7,5 6,5 436\n", {"x1": [2.5, 1.5, 7.5], "x2": [1.5, 3.5, 6.5], "x3": [6, 100, 436]}),
        ("a,b\n2019,2020\n5,6\n", {"a": [2019, 5], "b": [2020, 6]}),
        ("1.5\ta, b\n-79.5\tx\n0.5\tx\n", {"x1": [1.5, -79.5, 0.5], "x2": ["a, b", "x", "x"]}),
        ("Results of a survey\n\n1.25 5\n1.5 570\n-212.75 6\n", {"x1": [1.25, 1.5, -212.75], "x2": [5, 570, 6]}),
        ("Results of a survey\n1.25 5\n1.5 570\n-212.75 6\n", {"x1": [1.25, 1.5, -212.75], "x2": [5, 570, 6]}),
        ('Results\n\n"1,75",100\n"2,75",100\n"-376,75",6\n', {"x1": [1.75, 2.75, -376.75], "x2": [100, 100, 6]}),
    ],
)
def test_layout(save, content, columns):
    assert_holds(read(save(content)), columns)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n1,2\n\nabout 3,4\n5,6\n", "line 4, column 'a': 'about 3'"),
        ('a,b\n"x\ny",2\n"x\ny",3\nx,oops\n', "line 6, column 'b': 'oops'"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 names"),
        ("city price\nNew York 5\nSan Jose 7\n", "line 1 has 2 names"),
        ("oops,2\n3,4\n5,6\n", "line 1, column 'x1': 'oops'"),
        ("a,b\n1,2\n3,inf\n", "line 3, column 'b': 'inf'"),
        ("a,b\n$1,2\n$2,2\n€3,4\n", "line 4, column 'a': '€3'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3, '3,4,5', has more cells"),
        ("a b c\n1 2 3\n44 5\n6 7 8\n", "line 3, '44 5', has fewer cells"),
        ("a,b\n5,2,3\n4,5,6\n", "line 1 has 2 names.*header=False"),
        ("a\tb\n1,234\t1\n2,500\t2\n", "line 2, column 'a': '1,234'.*decimal"),
        ("a;b\n1.234;1\n2.500;2\n", "line 2.*'1.234'.*decimal"),
        ("a;b\n1,5;1\n2,5;2\n3.5;3\n", "line 4, column 'a': '3.5'.*decimal"),
        ("price\n1,5\n2,5\n", "one number or several"),
        ("0,1,2\n0.5,1.5,2.5\n", "labels or data.*header=True"),
        ("n,a,b\nw,1,2\nx,2,4.1\ny,3,6\nz,4,8.2\n,10,20.3\n", "line 6 holds the totals"),
        ("a,b,c\n1,2,0\n2,4,0\n3,6,0\n4,9,0\n10,21,0\n", "line 6 holds the totals"),
        ("0,1,2\n0.5,1.5,2\n2.5,3.5,1\n", "labels or data.*header=True"),
        ("name,1,2,3\nx,0.5,1.5,2.5\ny,2.5,3.5,1.5\n", "labels or data.*header=True"),
        ("about 1.5,2.5\n3.5,4.5\n5.5,6.5\n", "line 1, column 'x1': 'about 1.5'"),
        ("a,b\ncafé,1\n".encode("cp1252"), "encoding="),
        ("a,b\n1,2\n".encode("utf-16"), "encoding="),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding="),
        pytest.param("1" * 5_000_000, "limit", id="long line"),
        pytest.param("1," * 60_000, "limit", id="many columns"),
    ],
)
def test_refusal(save, content, message):
    for reader in (read, fit):
        with pytest.raises(ValueError, match=message):
            reader(save(content))


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a\tb\n1,234\t1\n", {"decimal": ","}, {"a": [1.234], "b": [1]}),
        ("a\tb\n1,234\t1\n", {"decimal": "."}, {"a": [1234], "b": [1]}),
        ("price\n1,5\n2,5\n", {"decimal": ","}, {"price": [1.5, 2.5]}),
        ("1,5\n2,5\n", {"decimal": ","}, {"x1": [1.5, 2.5]}),
        ("price\n1,5\n2,5\n", {"sep": ","}, {"x1": [1, 2], "x2": [5, 5]}),
        ("a:b\n1:2\n", {"sep": ":"}, {"a": [1], "b": [2]}),
        ("7,8\n1,2\n", {"header": True}, {"7": [1], "8": [2]}),
        ("a,b\n5,2,3\n", {"header": False}, {"x1": [5], "x2": [2], "x3": [3]}),
        ("p,q\nr,s\n", {"header": False}, {"x1": ["p", "r"], "x2": ["q", "s"]}),
        ("é,b\n1,2\n".encode("utf-16"), {"encoding": "utf-16"}, {"é": [1], "b": [2]}),
    ],
)
def test_options_settle_doubt(save, content, options, columns):
    assert_holds(read(save(content), **options), columns)


@pytest.mark.parametrize(
    "options", [{"sep": "ab"}, {"decimal": ";"}, {"header": 0}, {"encoding": "nonesuch"}, {"sheet": 1}]
)
def test_bad_option(save, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(save("a,b\n1,2\n"), **options)


@pytest.mark.parametrize(("sep", "cell"), [(",", "0.30000000000000004"), (";", "0,30000000000000004")])
def test_late_decimal(save, sep, cell):
    frame = read(save(f"a{sep}b\n" + f"1{sep}2\n" * 150_000 + f"{cell}{sep}2\n"))
    assert frame["a"].iloc[[0, -1]].tolist() == [1, 0.1 + 0.2]


@pytest.mark.parametrize(
    ("row", "message"), [("x,2,", "line 150002, column 'a': 'x'"), ("1,2,3", "line 150002.*more cells")]
)
def test_late_fault(save, row, message):
    with pytest.raises(ValueError, match=message):
        fit(save("a,b,\n" + "1,2,\n" * 150_000 + row))


@pytest.mark.parametrize("labels", ["123", "abc", ['"a"', '"b"', '"c"']])
def test_unquoted_thousands_do_not_make_the_first_column_row_names(save, labels):
    with pytest.raises(ValueError, match="2 names, but the rows below have 3 cells"):
        read(save("shop,price\n{},1,200\n{},950\n{},2,400\n".format(*labels)))


@pytest.mark.parametrize("labels", ["123", "abc", ['"a"', '"b"', '"c"']])
@pytest.mark.parametrize("price", ["{},000", "${},250.50", "-{},950"])
def test_unquoted_thousands_in_every_row_do_not_make_the_first_column_row_names(save, labels, price):
    rows = [f"{label},{price.format(size)},7\n" for label, size in zip(labels, [1, 52, 130], strict=True)]
    with pytest.raises(ValueError, match=r"3 names, but the rows below have 4 cells.*1,200"):
        read(save("shop,price,staff\n" + "".join(rows)))


@pytest.mark.parametrize(
    "content", ['"a","b"\n"r1",4,110\n"r2",6,175\n', "a,b\nr1,4,93\nr2,6,175\n", "a b\n1 4 110\n2 6 175\n"]
)
def test_row_names_beside_cells_that_are_not_cut_thousands(save, content):
    assert read(save(content))["a"].tolist() == [4, 6]


@pytest.mark.parametrize("last", ['"Ann\nLee"', '"""Ann""\n""Lee"""', '"Ann,\n"'])
def test_a_mark_for_inches_does_not_end_a_chunk_inside_quotes(save, small_blocks, last):
    random = Random(0)
    content = "x,y,note\n" + "".join(f"{i},{i % 7},{random.choice([last, '5@ pipe'])}\n" for i in range(400))
    content = content.replace("@", '"')
    expected = pd.read_csv(io.StringIO(content), converters={"note": str.strip})
    assert read(save(content)).to_dict("list") == expected.to_dict("list")


def test_a_stray_quote_does_not_end_a_chunk_inside_quotes(save, small_blocks):
    notes = ['"stray' if i % 2 else '"Ann\nLee"' for i in range(100)]
    table = read(save("x,note,y\n" + "".join(f"{i},{note},{i % 7}\n" for i, note in enumerate(notes))))
    assert table["y"].tolist() == [i % 7 for i in range(100)]


@pytest.mark.parametrize("first", ["pipe", '5" pipe'])
def test_first_lines_that_end_inside_quotes_keep_their_separator(save, first):
    content = f"x\ty\tnote\n0\t0\t{first}\n0\t0\tpipe\n" + "".join(f'{i}\t1\t"Ann\nLee"\n' for i in range(200))
    assert read(save(content))["note"].tolist() == [first, "pipe", *["Ann\nLee"] * 200]


@pytest.mark.parametrize("content", ["a\tb\nr1\t1\t2\nr2\t3\nr3\t5\t6\n", "a,b\nr1,1,2\nr2,3,\n# note\nr3,5,6\n"])
def test_row_names_beside_a_short_row_that_shows_no_cut_cell(save, content):
    assert read(save(content))["a"].dropna().tolist() == [1, 3, 5]


def test_late_point_between_semicolons(save):
    start = "a;b\n" + "1;2\n" * 100_000
    with pytest.raises(ValueError, match=r"line 100002.*'1.200'.*decimal"):
        read(save(start + "1.200;2\n"))
    assert read(save(start + "1.200;2,5\n")).iloc[-1].tolist() == [1200, 2.5]
    assert read(save(start + "1.200;2.5\n")).iloc[-1].tolist() == [1.2, 2.5]


def test_na_in_a_column_that_starts_blank(save):
    frame = read(save("region,a,b\n" + ",,1\n" * 1000 + "NA,NA,2\nEU,5,3\n"))
    assert_holds(frame.tail(2).reset_index(drop=True), {"region": ["NA", "EU"], "a": [NAN, 5], "b": [2, 3]})


def test_hidden_sheet_is_read_only_if_asked_for(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx", engine="openpyxl") as book:
        pd.DataFrame(AB).to_excel(book, sheet_name="data", index=False)
        pd.DataFrame(CITIES).to_excel(book, sheet_name="lookup", index=False)
        book.sheets["lookup"].sheet_state = "hidden"
    assert_holds(read(path), AB)
    assert_holds(read(path, sheet="lookup"), CITIES)


def test_chunks_never_end_inside_quotes(save, small_blocks):
    notes = ["one\n2,two\n", 'say "hi"', "plain"] * 30
    content = pd.DataFrame({"a": range(90), "note": notes}).to_csv(index=False)
    assert_holds(read(save(content)), {"a": range(90), "note": [note.strip() for note in notes]})


@pytest.mark.parametrize("gap", ["nan", "", "?"])
def test_many_columns(save, gap):
    values = np.random.default_rng(0).normal(size=(20, 400))
    values[15, 7] = NAN
    content = pd.DataFrame(values).to_csv(header=False, index=False, na_rep=gap)
    np.testing.assert_array_equal(read(save(content)), values)


def test_gzip(save):
    packed = gzip.compress(b"a,b\n1.5,2\n3,4.25\n5,6\n")
    assert_holds(read(save(packed, "table.CSV.GZ")), AB)
    with pytest.raises(ValueError, match="decompressed"):
        read(save(packed[:-12], "table.csv.gz"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1.5,2\n3,4.25\n5,6\n")))
    assert_holds(read("-"), AB)
    assert not sys.stdin.closed


def test_parquet(tmp_path, save):
    pd.DataFrame(CITIES, index=[7, 3, 5]).to_parquet(tmp_path / "table.parquet")
    assert_holds(read(tmp_path / "table.parquet"), CITIES)
    with pytest.raises(ValueError, match="Parquet"):
        read(save("a,b\n", "text.parquet"))


def test_workbook(tmp_path, save):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Made up"]}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame(CITIES).to_excel(book, sheet_name="cities", startrow=2, startcol=1)
    assert_holds(read(path), CITIES)
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame(AB).to_excel(book, sheet_name="more", index=False)
    with pytest.raises(ValueError, match=r"'cities', 'more'.*sheet="):
        read(path)
    assert_holds(read(path, sheet="More"), AB)
    assert_holds(read(path, sheet=1), CITIES)
    with pytest.raises(ValueError, match="not a workbook"):
        read(save("a,b\n", "text.xlsx"))


def saved_table(random):
    """A table, and its text in some layout. Hypothesis's draws would depend on which modules are imported."""

    def fraction():
        return random.randint(-(bound := random.choice([2, 25, 1000])), bound) + random.choice([0.25, 0.5, 0.75])

    def word():
        return random.choice(["north", "New York", "a, b", 'say "x"', "é; è"])

    rows, header = random.choice([3, 3, 4, 8]), random.choice([True, False])
    kinds = [fraction, *random.choices([fraction, word, partial(random.randint, 5, 999)], k=random.randint(1, 3))]
    names = ["area", "unit price", "n", "kind"] if header else ["x1", "x2", "x3", "x4"]
    table = {name: [kind() for _ in range(rows)] for name, kind in zip(names, kinds, strict=False)}
    sep, mark, end = random.choice(",;\t| "), random.choice(".,"), random.choice(["\n", "\r\n", "\r"])
    out = io.StringIO(newline="")
    out.write(random.choice(["", "\ufeff", end, f"Results of the second survey so far{end}{end}"]))
    writer = csv.writer(
        out, delimiter=sep, lineterminator=end, quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    if header:
        writer.writerow(table)
    for row in zip(*table.values(), strict=True):
        writer.writerow(str(cell).replace(".", mark) for cell in row)
        out.write(random.choice(["", "", end]))
    return table, out.getvalue()


def test_any_layout_is_read_back(save):
    for seed in range(200):
        table, content = saved_table(Random(seed))
        assert read(save(content)).to_dict("list") == table, content


PIECES = [*',;\t| "\n\n\r#.-\0', "  ", "1", "23", "4.5", "a", "NA", "é", "2020", "1/2/2020", "true", "1e999"]


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_any_text_gives_a_table_or_our_own_error(save):
    for random in map(Random, range(300)):
        content = "".join(random.choices(PIECES, k=random.randint(0, 40)))
        try:
            assert np.isfinite(fit(read(save(content), header=random.choice([None, True, False]))).weights).all()
        except ValueError as error:
            if type(error) is not ValueError:
                raise


@pytest.mark.parametrize("rows", [*range(40, 50)])
def test_totals_are_found_wherever_the_chunks_end(save, small_blocks, rows):
    body = "n,a,b\n" + "".join(f"r{i % 3},{i},{i % 7 or ''}\n" for i in range(rows))
    a, b = sum(range(rows)), sum(i % 7 for i in range(rows))
    assert len(read(save(f"{body},{a},{b + 1}\n"))) == rows + 1
    for reader in (read, fit):
        with pytest.raises(ValueError, match=f"line {rows + 2}.*totals"):
            reader(save(f"{body},{a},{b}\n"))


@pytest.mark.parametrize("rows", [*range(40, 50)])
def test_a_last_row_may_repeat_a_flag_or_a_category(save, small_blocks, rows):
    assert len(read(save("rating,a,b\nAverage,1,1\n" + "Good,0,0\n" * rows + "Average,1,1\n"))) == rows + 2


def test_commented_names_above_commented_units(save):
    text = "#YY  MM WSPD GST\n#yr  mo m/s  m/s\n2031 01  4.5 6.5\n2031 02  3.5 5.5\n2031 03  7.5 9.5\n"
    table = read(save(text))
    assert (list(table), len(table)) == (["YY", "MM", "WSPD", "GST"], 3)


@pytest.mark.parametrize("page", ["{}\n\nSource: the annual survey of shops", "Survey 2021 of all the shops\n\n{}"])
@pytest.mark.parametrize("index", [False, True])
def test_notes_around_aligned_text_do_not_join_its_columns(save, page, index):
    rng = np.random.default_rng(0)
    for _ in range(30):
        names = [letter * rng.integers(1, 7) for letter in "abcde"]
        table = pd.DataFrame(rng.integers(0, 10 ** rng.integers(1, 4, 5), (3, 5)), columns=names)
        assert read(save(page.format(table.to_string(index=index)))).to_dict("list") == table.to_dict("list")
