"""Columns become the right numbers, by one path for every kind of table."""

import errno
import pickle
import tempfile
from itertools import permutations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from prepared import gather, prepare

from gradwalk import DataWarning, fit
from gradwalk._columns import design, levels, sketch, spill
from gradwalk._io import csv
from gradwalk._rows.term_matrix import TermMatrix
from gradwalk._sources.data import open_data

SHOPS = {
    "id": ["a1", "a2", "a3", "a4", "a5", "a6"],
    "day": ["2024-01-02"] * 6,
    "region": ["south", "North ", "NA", "north", "north", "south"],
    "open": [True, False, True, True, False, True],
    "size": [1, 2, 3, 4, 5, 6],
    "sales": [1.5, 2.5, 3.5, 4.5, 5.5, 6.5],
}
SHOPS_X = [[0, 1, 1, 1], [1, 0, 0, 2], [0, 0, 1, 3], [1, 0, 1, 4], [1, 0, 0, 5], [0, 1, 1, 6]]


@pytest.fixture(params=["file", "pandas", "polars", "arrow"])
def make(request, tmp_path):
    def as_file(columns):
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return {"file": as_file, "pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}[request.param]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(csv, "FIRST_READ", 200)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 500)
    monkeypatch.setattr(design, "PART_CELLS", 100)
    monkeypatch.setattr(spill, "BUDGET", 2000)


def test_kinds_of_column(make):
    training = prepare(make(SHOPS))
    assert training.recipe.features == ("region=north", "region=south", "open", "size")
    assert training.recipe.target == "sales"
    assert list(training.recipe.left_out) == ["id", "day"]
    X, y, weights = gather(training)
    assert_array_equal(X, SHOPS_X)
    assert_array_equal(y, SHOPS["sales"])
    assert weights is None


def test_a_final_full_stop_makes_no_new_level(make):
    training = prepare(make({"firm": ["Acme Inc.", "Acme Inc", "Acme Inc", "Bolt", "Bolt", "bolt."], "y": range(6)}))
    assert training.recipe.inputs[0].levels == ("Acme Inc", "Bolt")
    assert_array_equal(gather(training)[0][:, 0], [0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("form", ["2024-01-0{} 10:00:00 EST", "2024-W0{}", "Q{} 2024", "2024年1月{}日"])
def test_repeated_dates_are_no_categories(make, form):
    training = prepare(make({"when": [form.format(1 + i % 2) for i in range(6)], "x": range(6), "y": range(6)}))
    assert training.recipe.left_out == {"when": "dates or times"}


@pytest.mark.parametrize("cells", [["-", "1.7", "-", "-", "2.5", "-"], ["1", "2", "3", "4", "<5", "6"]])
def test_spoilt_numbers_are_no_categories(make, cells):
    with pytest.raises(ValueError, match=r"column 'x'.*not a finite number"):
        prepare(make({"x": cells, "y": range(len(cells))}))


def test_long_codes_stay_apart(make):
    training = prepare(make({"shop": [2**60, 2**60 + 1] * 2, "y": range(4)}), categorical="shop")
    assert training.recipe.features == (f"shop={2**60 + 1}",)
    assert_array_equal(gather(training)[0][:, 0], [0, 1, 0, 1])


def test_choosing_columns(make):
    training = prepare(make(SHOPS), "SIZE", "sales", features=["day", "open"])
    assert training.recipe.features == ("day", "open")
    X, y, weights = gather(training)
    assert_array_equal(X[:, 0], 19724)
    assert_array_equal(y, SHOPS["size"])
    assert_array_equal(weights, SHOPS["sales"])
    recipe = prepare(make(SHOPS), sample_weight="sales", drop="region").recipe
    assert (recipe.features, recipe.target) == (("open",), "size")


def test_number_codes(make):
    table = make({"code": [10.0, 2.0, None, 2.0, -9.0, 1.0], "y": [1, 2, 3, 4, 5, 6]})
    with pytest.warns(DataWarning, match=r"2 of 6 rows.*'code' \(2\)"):
        training = prepare(table, categorical="code", missing=-9)
    assert training.recipe.features == ("code=2", "code=10")
    assert_array_equal(gather(training)[0], [[0, 1], [1, 0], [1, 0], [0, 0]])


def test_gaps_cost_rows_only_in_used_columns(make):
    table = make({"a": [1.0, None, 3.0, -200.0], "b": [None, 1.0, 1.0, 1.0], "y": [1.0, None, 3.0, 4.0]})
    with pytest.warns(DataWarning):
        training = prepare(table, drop="b", missing=-200)
    assert (training.row_counts.rows, training.rows_dropped, training.missing_counts) == (2, 2, {"a": 2, "y": 1})
    assert_array_equal(gather(training)[1], [1, 3])


def test_a_level_seen_only_in_dropped_rows_is_not_learnt(make):
    with pytest.warns(DataWarning):
        training = prepare(make({"k": list("abbbccc"), "y": [None, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]}))
    assert training.recipe.features == ("k=c",)
    assert_array_equal(gather(training)[0].ravel(), [0, 0, 0, 1, 1, 1])


def test_spellings_and_row_order_make_no_difference():
    frame = pd.DataFrame({"k": ["Café", "Cafe\u0301", " CAFÉ", "bar", "ｂａｒ", "bar"], "y": range(6)})
    assert prepare(frame).recipe.features == ("k=Café",)
    assert prepare(frame[::-1]).recipe == prepare(frame).recipe


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["01/02/1970", "13/02/1970"], [31, 43]),
        (["2/1/70", "2/13/70 12:00"], [31, 43.5]),
        (["1 Feb 1970", "February 13, 1970"], [31, 43]),
        (["1970-01-01T06:00:00+06:00", "1970/01/03"], [0, 2]),
        (pd.to_datetime(["1970-01-02 01:00", "1970-01-03 01:00"]).tz_localize("Etc/GMT-1"), [1, 2]),
        (pd.array(pa.array([1, 2], pa.date32()), pd.ArrowDtype(pa.date32())), [1, 2]),
        (pd.array(pa.array([0, 86400], pa.timestamp("s", "UTC")), "timestamp[s, tz=UTC][pyarrow]"), [0, 1]),
        (pd.to_timedelta([12, 48], unit="h"), [0.5, 2]),
    ],
)
def test_dates_become_days(cells, days):
    assert_array_equal(gather(prepare({"when": cells, "y": [1, 2]}, features="when"))[0].ravel(), days)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (SHOPS, {"y": "profit"}, "no column 'profit'.*'id', 'day'"),
        (SHOPS, {"y": "region"}, "'region' does not hold numbers.*'id', 'day'"),
        (SHOPS, {"features": ["size", "sales"]}, "'sales' cannot be a feature"),
        (SHOPS, {"drop": ["region", "open", "size"]}, "no column is left.*'id'"),
        (SHOPS, {"y": [1, 2]}, "6 rows, but 'y' has 2"),
        (SHOPS, {"y": np.ones((6, 2))}, "one value a row"),
        (SHOPS, {"missing": [None]}, "missing must be"),
        ({"a": [1, 2], "w": [1, -1], "y": [1, 2]}, {"sample_weight": "w"}, "column 'w'.*negative"),
        ({"a": [1.0, np.inf], "y": [1, 2]}, {}, "column 'a': '?inf"),
        ({"a": [1.0, None], "y": [None, 2.0]}, {}, "no rows.*'a'"),
        ({"a": ["1", "2", "x", "2"], "y": [1, 2, 3, 4]}, {}, "column 'a': 'x'"),
        ({"a": ["1.5 kg", "2 lb", "3 kg"], "y": [1, 2, 3]}, {}, "column 'a': '2 lb'.*'kg' and 'lb'"),
        ({"a": [*"1234567", *["unknown"] * 20], "y": [1] * 27}, {}, "column 'a': 'unknown'"),
        ({"d": ["01/02/2024", "03/04/2024"], "y": [1, 2]}, {"features": "d"}, "day or the month"),
        ({"d": ["2024-02-30", "2024-13-01"], "y": [1, 2]}, {"features": "d"}, "'2024-02-30' is not a date"),
        ({"d": ["10:30", "11:30"], "y": [1, 2]}, {"features": "d"}, "'10:30' is not a date"),
    ],
)
def test_refusal(make, columns, options, message):
    with pytest.raises(ValueError, match=message):
        prepare(make(columns), **options)


def test_text_that_is_not_a_spoilt_number():
    tickets = [f"PC {i}" if i % 4 == 0 else str(1000 + i) for i in range(100)]
    recipe = prepare({"ticket": tickets, "term": ["36 months", "60 months"] * 50, "y": range(100)}).recipe
    assert (recipe.features, list(recipe.left_out)) == (("term",), ["ticket"])


def test_pandas_dtypes_and_labels():
    frame = pd.DataFrame(
        {
            "Unnamed: 0": [0, 1, 2],
            7: pd.array([1, None, 3], "Int64"),
            "grade": pd.Categorical([2, 1, 1], categories=[3, 2, 1]),
            "mixed": [1, "2.5", 3.5],
            "nothing": np.nan,
            0: [4, 5, 6],
        }
    )
    with pytest.warns(DataWarning):
        training = prepare(frame, 0)
    assert training.recipe.features == ("7", "grade=1", "mixed")
    assert training.recipe.left_out == {"Unnamed: 0": "row names", "nothing": "empty"}
    assert_array_equal(gather(training)[0], [[1, 0, 1], [3, 1, 3.5]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_numeric_frame_is_not_copied(order, dtype):
    X = np.asarray(np.random.default_rng(0).normal(size=(300_000, 3)), dtype, order)
    training = prepare(pd.DataFrame(X, copy=False), pd.Series(X[:, 0], name="price"))
    (part,) = training.parts
    assert training.recipe.target == "price"
    assert np.shares_memory(part().X, X)
    assert_array_equal(part().X, X, strict=True)
    assert_array_equal(gather(prepare(pd.DataFrame(X, copy=False), 1))[0], X[:, [0, 2]], strict=True)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_an_unnamed_series_is_one_feature(series):
    training = prepare(series([1, 2, 3]), series([2, 4, 7]))
    assert (training.recipe.features, training.recipe.target) == (("x1",), "y")
    assert_array_equal(gather(training)[1], [2, 4, 7])


def test_levels_stay_codes():
    codes = np.arange(400) % 100
    training = prepare({"a": codes - 5.0, "k": codes, "b": codes * 2, "y": codes}, categorical="k")
    assert isinstance(training.parts[0]().X, TermMatrix)
    assert_array_equal(gather(training)[0], np.column_stack([codes - 5, np.eye(100)[codes, 1:], codes * 2]))


@pytest.mark.usefixtures("small_chunks")
def test_a_file_in_many_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(sketch, "SIZE", 100)
    monkeypatch.setattr("gradwalk._rows.sizes.ROWS_OF_TERMS", 1)
    frame = pd.DataFrame({"id": [f"n{i}" for i in range(1000)], "k": ["b", "c"] * 499 + ["b", "a"]})
    frame["x"] = np.where(np.arange(1000) // 100 == 3, np.nan, np.arange(1000) / 7)
    frame.to_csv(tmp_path / "big.csv", index=False)
    y = np.arange(1000)[:, None]
    with pytest.warns(DataWarning, match="100 of 1,000"):
        training, whole = (prepare(table, y, y + 1) for table in (tmp_path / "big.csv", frame))
    (tmp_path / "big.csv").unlink()
    assert len(training.parts) > 4
    assert training.recipe == whole.recipe
    assert training.recipe.features == ("k=b", "k=c", "x")
    for ours, theirs in zip(gather(training), gather(whole), strict=True):
        assert_array_equal(ours, theirs)
    training.close()


def test_too_many_categories(monkeypatch):
    monkeypatch.setattr(levels, "MAX_LEVELS", 3)
    with pytest.raises(ValueError, match="more than 3 categories"):
        prepare({"k": list("abcd") * 3, "y": range(12)})


@pytest.mark.usefixtures("small_chunks")
def test_full_disk(tmp_path, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    (tmp_path / "big.csv").write_text("1,2\n" * 1000)
    with pytest.raises(OSError, match=r"No space left.*TMPDIR"):
        prepare(tmp_path / "big.csv")


def test_partitions_give_the_same_recipe_and_rows():
    frame = pd.DataFrame(SHOPS).assign(size=[1, 2, np.nan, 4, 5, 6])
    with pytest.warns(DataWarning):
        whole = prepare(frame)
    for parts in permutations([frame[:1], frame[1:1], frame[1:4], frame[4:]]):
        with pytest.warns(DataWarning):
            data = open_data(dd.from_map(lambda part: part, parts, meta=frame[:0]), None, {})
        assert pickle.loads(pickle.dumps(data.table.recipe)) == whole.recipe
        assert (data.table.rows_dropped, data.table.missing_counts) == (1, {"size": 1})


def test_numeric_types_give_the_recipe_with_no_pass():
    frame = pd.DataFrame({"a": [1.0, np.inf], "w": [1, 1], "y": [1, 2]})
    table = dd.from_pandas(frame, 2)
    assert open_data(table, None, {"sample_weight": "w"}).table.recipe == prepare(frame[:1], sample_weight="w").recipe
    with pytest.raises(ValueError, match="partition 1, row 1, column 'a'"):
        fit(table, sample_weight="w")


@pytest.mark.parametrize("dtype", ["category", pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))])
def test_declared_categories_of_digits_stay_categories(dtype):
    frame = pd.DataFrame({"zip": pd.Series(["10", "20", "30"] * 2).astype(dtype), "y": range(6)})
    assert prepare(frame).recipe.features == ("zip=20", "zip=30")
