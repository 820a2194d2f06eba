"""Every format and source of one table gives the same model."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gradwalk as gw
from gradwalk._io.sources import open_table
from gradwalk._io.table import Wanted

TABLE = pd.DataFrame({"kind": list("abab" * 2), "x": [1.5, 2, 4, 3, 7, 5, 8, 6]})
TABLE["y"] = 2 * TABLE.x + 5 * (TABLE.kind == "b") + 1


def assert_right(source, **options):
    model = gw.fit(source, **options)
    assert dict(zip(model.features, model.weights, strict=True)) == pytest.approx({"kind=b": 5, "x": 2})
    assert model.rows == len(TABLE)


WRITERS = {
    "table.dta": lambda path: TABLE.to_stata(path, write_index=False),
    "labels.dta": lambda path: TABLE.astype({"kind": "category"}).to_stata(path, write_index=False),
    "table.feather": TABLE.to_feather,
    "table.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "table.ndjson.gz": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "table.parquet": lambda path: TABLE.set_axis(list("stuvwxyz")).to_parquet(path, row_group_size=3),
}


@pytest.mark.parametrize("name", WRITERS)
def test_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_right(tmp_path / name)
    assert_right([tmp_path / name])


@pytest.mark.parametrize(("name", "kind"), [("a.dta", "Stata"), ("a.feather", "Feather"), ("a.json", "JSON Lines")])
@pytest.mark.parametrize("content", ["", '[{"x": 1}]'])
def test_a_wrong_format_is_named(save, name, kind, content):
    with pytest.raises(ValueError, match=f"not.*{kind}"):
        gw.read(save(content, name))


def test_stata_numbers_with_one_label_are_no_category(tmp_path):
    table = pd.DataFrame({"age": [20, 30, 99, 40, 50], "y": [2, 3, 0, 4, 5]})
    table.to_stata(path := tmp_path / "survey.dta", write_index=False, value_labels={"age": {99: "refused"}})
    assert gw.read(path)["age"].tolist() == [20, 30, 99, 40, 50]


def test_streams_and_records():
    arrow = pa.Table.from_pandas(TABLE)
    assert_right(pa.RecordBatchReader.from_batches(arrow.schema, arrow.to_batches(3)))
    assert_right(pa.Table.from_batches(arrow.to_batches(3)))
    assert_right(pl.from_arrow(arrow).lazy())
    assert_right(TABLE.to_dict("records"))


def test_a_polars_categorical_has_the_same_baseline_in_any_row_order():
    assert_right(pl.from_pandas(TABLE).reverse().cast({"kind": pl.Categorical}))


def test_duckdb():
    assert_right(
        pytest.importorskip("duckdb").from_df(TABLE).project("kind::enum('a', 'b') kind, x::decimal(9, 2) x, y")
    )


def test_a_frames_floats_are_not_copied():
    values = np.zeros((100, 3))
    with open_table(pd.DataFrame(values, copy=False)) as table:
        [chunk] = table.map(lambda chunk: chunk, Wanted())
    assert np.shares_memory(chunk.column(1), values)
    assert np.shares_memory(chunk.matrix([0, 1]), values)


def test_several_files_are_matched_by_name(save, tmp_path):
    first = save(TABLE[:3].to_csv(index=False), "parts/1.csv")
    other_way = TABLE[3:6][["y", "x", "kind"]].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    second = save(gzip.compress(other_way.encode()), "parts/2.csv.gz")
    TABLE[6:].to_parquet(third := tmp_path / "parts/3.parquet")
    for source in ([first, second, third], str(tmp_path / "parts/[0-9].*"), gw.scan((first, second, third))):
        assert_right(source)
    save("notes", "parts/README.md"), save("", "parts/_SUCCESS"), save("a,b\n", "parts/_temporary/0.csv")
    assert_right(tmp_path / "parts")
    assert gw.fit(TABLE).predict(tmp_path / "parts") == pytest.approx(TABLE.y.to_numpy())


def test_partition_folders_are_a_column(tmp_path):
    TABLE.to_parquet(tmp_path / "set", partition_cols=["kind"])
    assert_right(tmp_path / "set")
    assert_right(str(tmp_path / "set/*/*.parquet"))


def test_a_fault_names_its_file(save):
    good = save(TABLE[:4].to_csv(index=False), "good.csv")
    extra = save(TABLE[4:].assign(note=1).to_csv(index=False), "extra.csv")
    for files in ([good, extra], [extra, good]):
        with pytest.raises(ValueError, match=r"'good.csv'.*no column 'note'"):
            gw.fit(files, "y")
        assert_right(files, drop="note")
    for row, message in (("a,oops,3", "'oops'"), ("a,1,2,3", "more cells"), ("Total,5,9", "totals")):
        with pytest.raises(ValueError, match=f"'bad.csv'.* line 5.*{message}"):
            gw.fit([save(f"kind,x,y\na,1,2\nb,2,1\nb,3,1\n{row}\n", "bad.csv"), good])


def test_no_files(tmp_path):
    with pytest.raises(ValueError, match="holds no CSV"):
        gw.fit(tmp_path)
    with pytest.raises(FileNotFoundError):
        gw.fit(str(tmp_path / "*.csv"))


def test_a_name_may_look_like_a_pattern(save):
    save("a,b\n", "table1.csv")
    assert_right(save(TABLE.to_csv(index=False), "table[1].csv"))


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, merged=(), **cells):
        sheet = (book := openpyxl.Workbook()).active
        for row in rows:
            sheet.append(row)
        for span in merged:
            sheet.merge_cells(span)
        for place, cell in cells.items():
            sheet[place] = cell
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_merged_cells_fill_their_range(workbook):
    rows = [[], ["Title"], ["kind", "Sizes"], [None, "x", "y"], ["a", 1, 2], [None, 3], ["b", 4, 5], [None, None, 6]]
    path = workbook([[None, *row] for row in rows], ["B2:D2", "B3:B4", "C3:D3", "B5:B6", "C6:D6", "B7:B8", "C7:C8"])
    assert gw.read(path).to_dict("list") == {"kind": list("aabb"), "x": [1, 3, 4, 4], "y": [2, 3, 5, 6]}


def test_merged_cells_fill_their_range_in_open_document(tmp_path):
    def cell(value, down=1, across=1):
        kind = "float" if isinstance(value, int) else "string"
        spans = f'table:number-rows-spanned="{down}" table:number-columns-spanned="{across}"'
        content = (
            f'office:value-type="{kind}" office:value="{value}"' if kind == "float" else 'office:value-type="string"'
        )
        return f"<table:table-cell {content} {spans}><text:p>{value}</text:p></table:table-cell>"

    def row(*cells, times=1):
        indent = '<table:table-cell table:number-columns-repeated="2"/>'
        return f'<table:table-row table:number-rows-repeated="{times}">{indent}{"".join(cells)}</table:table-row>'

    covered = "<table:covered-table-cell/>"
    rows = [row(times=3), row(*map(cell, ["kind", "x", "y"])), row(cell("a", down=3), cell(1), cell(2))]
    rows += [row(covered, cell(3, across=2), covered, times=2), row(cell("b"), cell(4), cell(5))]
    sheets = {"notes": row(cell("Title", down=9, across=3)), "data": "".join(rows)}
    tables = "".join(f'<table:table table:name="{name}">{xml}</table:table>' for name, xml in sheets.items())
    spaces = [
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    ]
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    expected = {"kind": list("aaab"), "x": [1, 3, 3, 4], "y": [2, 3, 3, 5]}
    assert gw.read(tmp_path / "book.ods").to_dict("list") == expected


def test_skip_in_a_workbook(workbook):
    path = workbook([["a", "b"], [1, 2], ["x", "y"], [3, 4], [5, 6]])
    assert gw.read(path, skip=2).to_dict("list") == {"x": [3, 5], "y": [4, 6]}
    with pytest.raises(ValueError, match=r"row 5.*second table"):
        gw.read(workbook([["a", "b"], [1, 2], [2, 3], [], ["x", "y"], [3, 4], [5, 6]]))


def test_numbers_typed_as_text_beside_real_ones(workbook):
    assert gw.read(workbook([["x", "y"], [1.234, 1], ["2,5", 2], [3, 3]]))["x"].tolist() == [1.234, 2.5, 3]


def test_stray_cells(workbook):
    rows = [["x", "y"], [1, 2], [3, 4]]
    assert len(gw.read(workbook(rows, C90000="note"))) == 2
    with pytest.raises(ValueError, match="row 1,048,576 and column 16,384"):
        gw.read(workbook(rows, XFD1048576="note"))
