"""Text files: what surrounds the table, what is no table, and the parser's faster and slower ways agreeing."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gradwalk as gw

ROWS = "1,3\n2,5\n3,7\n4,9\n"


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("# Station\n#      decimal  monthly\n#      date  average\n2000 2000.1 370\n2001 2001.1 372\n", "x1 x2 x3"),
        ("# Station\n# year date level\n2000 2000.1 370\n2001 2001.1 372\n", "year date level"),
        ("# counts, by day,\n1,2,3\n4,5,6\n", "x1 x2 x3"),
        ("#,name,score\n1,ann,3\n2,bob,4\n", "# name score"),
        ("# name score\n1 ann 3\n2 bob 4\n", "# name score"),
        ("Country\tUnits\t2015\nA\tdollars\t600.5\nB\tdollars\t3995.4\n", "Country Units 2015"),
        ("area,2015\n50,6\n70,8\n90,12\n", "area 2015"),
        ("land,1990,2003,2015\nA,1,2,3\nB,4,5,6\n", "land 1990 2003 2015"),
        ("ann,2015\nbob,1870\ncy,3020\n", "x1 x2"),
        ("north,2015\nsouth,12\nnorth,30\n", "x1 x2"),
    ],
)
def test_header(save, content, names):
    assert list(gw.read(save(content))) == names.split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"x,y\n{ROWS}\nYearly\nx,y\n{ROWS}", "line 8.*second table"),
        (f"x,y\n{ROWS}\nu,v\n{ROWS}", "line 7.*second table"),
        (f"x,y\n{ROWS}x,y\n{ROWS}", "line 6.*second table"),
        (f"x,y\n{ROWS * 2}\nu,v,w\n1,2,3\n", "line 11.*second table"),
        pytest.param(f"x,y\n{ROWS * 1000}\nu,v\n{ROWS}", "line 4003.*second table", id="late second table"),
        ("1 1:0.5 3:2\n-1 2:1\n", "LIBSVM"),
        (pickle.dumps(np.arange(99.0)), "binary format"),
        (np.random.default_rng(0).bytes(5000), "binary format"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_its_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        gw.read(save(content))


def test_a_lone_level_average_is_data(save):
    assert len(gw.read(save("rating,x,y\ngood,0,1\npoor,4,9\ngood,8,18\naverage,4,9\n"))) == 4


def test_totals_above_much_padding(save, small_blocks):
    assert len(gw.read(save("n,a\nann,1\nbob,2\nTotal,3\n" + ",\n" * 500))) == 2


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skip_counts_every_line(save, small_blocks, end):
    path = save(("rig,log\n1,2\n\n" * 20 + f"x,y\n{ROWS}").replace("\n", end))
    assert gw.read(path, skip=60).to_dict("list") == {"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]}
    with pytest.raises(ValueError, match="empty after the 65 lines"):
        gw.read(path, skip=65)
    with pytest.raises(ValueError, match="line 66"):
        gw.read(save(path.read_bytes() + b"5,6,7"), skip=60)


@pytest.mark.parametrize("skip", [-1, 1.5, "2", True])
def test_bad_skip(skip):
    with pytest.raises(ValueError, match="skip must"):
        gw.scan("table.csv", skip=skip)


@pytest.mark.parametrize("blank", ["\n", "\r\n", ",\n", " \n"])
@pytest.mark.parametrize("parts", [("", f"x,y\n{ROWS}"), ("x,y\n", ROWS), (f"x,y\n{ROWS}", ROWS)])
def test_lines_are_counted_across_many_blank_ones(save, blank, parts):
    content = parts[0] + blank * 300_000 + parts[1]
    assert gw.read(save(content)).to_numpy()[-4:].tolist() == [[1, 3], [2, 5], [3, 7], [4, 9]]
    with pytest.raises(ValueError, match=f"line {content.count(chr(10)) + 1}"):
        gw.read(save(content + "5,oops\n"))


@pytest.mark.parametrize("sep", [",", " "])
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=3), st.sampled_from([1, 150]))
def test_floats_round_trip(tmp_path_factory, sep, row, copies):
    values = np.tile(row, (2, copies))
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    pd.DataFrame(values).add_prefix("c").to_csv(path, sep=sep, index=False)
    assert_array_equal(gw.read(path), values)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"quoting": 2}, {"lineterminator": "\r\n"}])
@pytest.mark.parametrize("names", [["NA", "b"], ["a, b", 'say "x"']])
def test_a_wide_file_reads_as_a_narrow_one(save, rng, options, names):
    table = pd.DataFrame(rng.normal(size=(40, 300))).add_prefix("c")
    table.iloc[30, 5] = np.nan
    table.insert(2, "name", names * 20)
    table["late"] = [str(i) for i in range(30)] + ["other"] * 10
    found = gw.read(save(table.to_csv(**options)))
    pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=True)


def test_stray_quotes_swallow_no_rows(save):
    assert gw.read(save('n,a\n"x,1\n"y,2\nz,3\n'))["a"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_fitting_and_predicting_import_no_pandas(tmp_path, name):
    table = pd.DataFrame({"kind": ["a", "b", "c"] * 40, "x": [np.nan, *range(119)], "y": np.arange(120) % 7})
    getattr(table, f"to_{name.partition('.')[2]}")(tmp_path / name, index=False)
    code = "import sys, gradwalk as gw; gw.fit(sys.argv[1]).predict(sys.argv[1]); sys.exit('pandas' in sys.modules)"
    assert not subprocess.run([sys.executable, "-c", code, tmp_path / name], capture_output=True).returncode
