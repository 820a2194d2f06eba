"""Every type that a column may have becomes numbers, text or dates, and an unused column's type never matters."""

import datetime as dt
import json
import sqlite3
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import gradwalk as gw

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")

X = np.arange(12.0) ** 1.5
K = [0, 1, 2] * 4
Y = 2 * X + K
WORDS, LISTS = [*"abc"] * 4, [[k, k] for k in K]


def known(*names):
    """Those of these makers of types that this version of pyarrow has."""
    return [getattr(pa, name) for name in names if hasattr(pa, name)]


def extension(kind, cells):
    return pa.ExtensionArray.from_storage(kind, pa.array(cells, kind.storage_type))


SIZES = (8, 16, 32, 64)
NUMBERS = [
    *(pa.array(K, kind()) for kind in known(*(f"{sign}int{size}" for sign in ("", "u") for size in SIZES))),
    *(pa.array(np.array(K, f"float{size}")) for size in SIZES[1:]),
    *(pa.array(map(Decimal, K), kind(5, 2)) for kind in known("decimal32", "decimal64", "decimal128", "decimal256")),
    pa.RunEndEncodedArray.from_arrays(list(range(1, 13)), K),
    extension(pa.opaque(pa.int32(), "count", "vendor"), K),
]
DAYS = [
    *(pa.array([dt.date(2031, 1, 1 + k) for k in K], kind) for kind in (pa.date32(), pa.date64())),
    *(pa.array([dt.datetime(2031, 1, 1 + k) for k in K], pa.timestamp(unit, "UTC")) for unit in ("s", "ns")),
    *(pa.array([dt.timedelta(k) for k in K], pa.duration(unit)) for unit in ("s", "ms", "us", "ns")),
    pa.array([(0, k - 1, 86_400 * 10**9) for k in K], pa.month_day_nano_interval()),
    pa.array(pd.period_range("2031-01-01", periods=3, freq="D")[K].array),
]
TEXTS = [
    *(pa.array(WORDS, kind()) for kind in known("string", "large_string", "string_view")),
    *(pa.array([bytes([200 + k]) for k in K], kind()) for kind in known("binary", "large_binary", "binary_view")),
    pa.array([word.encode() for word in WORDS], pa.binary(1)),
    pa.array(WORDS).dictionary_encode(),
    pa.array([dt.time(k) for k in K], pa.time32("s")),
    pa.array([dt.time(k) for k in K], pa.time64("us")),
    *(pa.array(LISTS, kind(pa.int8())) for kind in known("list_", "large_list", "list_view", "large_list_view")),
    pa.array(LISTS, pa.list_(pa.int8(), 2)),
    pa.array([{"a": word} for word in WORDS]),
    pa.array([[(word, 1)] for word in WORDS], pa.map_(pa.string(), pa.int8())),
    pa.UnionArray.from_sparse(pa.array([0] * 12, pa.int8()), [pa.array(WORDS)]),
    pa.UnionArray.from_dense(pa.array([0] * 12, pa.int8()), pa.array(K, pa.int32()), [pa.array(WORDS)]),
    extension(pa.uuid(), [bytes([200 + k] * 16) for k in K]),
    *(extension(kind(), [json.dumps(word) for word in WORDS]) for kind in known("json_")),
    extension(pa.fixed_shape_tensor(pa.int8(), [2]), LISTS),
    pa.array(pd.cut(K, [-1, 0, 1, 2]).astype("interval")),
    pa.array(pd.cut(K, [-1, 0, 1, 2])),
]
TRUTHS = [pa.array([k == 1 for k in K]), extension(pa.bool8(), [int(k == 1) for k in K])]


def each(arrays):
    return pytest.mark.parametrize("array", arrays, ids=lambda array: str(array.type)[:40])


def table(array):
    return pa.table({"x": X, "c": array, "y": Y})


@each(NUMBERS + DAYS)
def test_numbers_and_days(array):
    for source in (table(array), table(array).to_reader(5)):
        assert gw.fit(source, features=["x", "c"]).weights == pytest.approx([2, 1])


@each(TEXTS)
def test_anything_else_may_be_a_category(array):
    assert sorted(gw.fit(table(array), categorical="c").weights) == pytest.approx([1, 2, 2])


@each(TRUTHS)
def test_truths(array):
    assert gw.fit(table(array)).features == ("x", "c")


@each([*NUMBERS, *DAYS, *TEXTS, pa.nulls(12)])
def test_an_unused_column_never_matters(array):
    model = gw.fit(table(array).to_reader(), drop="c")
    assert model.features == ("x",)
    assert len(model.predict(table(array))) == 12


@pytest.mark.parametrize("column", [np.array(K, complex), np.zeros((12, 2))])
def test_an_unusable_column_is_named_only_if_it_is_used(column):
    assert gw.fit({"x": X, "c": column, "y": Y}, drop="c").features == ("x",)
    with pytest.raises(ValueError, match="column 'c'"):
        gw.fit({"x": X, "c": column, "y": Y})


@pytest.mark.parametrize("dtype", [">i4", ">f8", "float16", "longdouble", "Int8", "Float32"])
def test_numpy_and_pandas_numbers(dtype):
    frame = pd.DataFrame({"x": X, "c": pd.Series(K, dtype=dtype), "y": Y})
    assert gw.fit(frame).weights == pytest.approx([2, 1])
    assert gw.fit(frame, categorical="c").features == ("x", "c=1", "c=2")


LONG = [10**17 + k for k in K]


@pytest.mark.parametrize(
    "codes",
    [
        pa.array(map(Decimal, LONG), pa.decimal128(22, 2)),
        pa.array([Decimal(10**30 + k) for k in K]),
        [np.nan, *LONG[1:]],
        np.ma.masked_array(LONG, [True] + [False] * 11),
        pl.Series([2**70 + k for k in K], dtype=pl.Int128),
    ],
)
def test_long_codes_stay_distinct(codes):
    assert gw.fit({"x": X, "c": codes, "y": Y}, categorical="c").weights == pytest.approx([2, 1, 2])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum([*"abc"]), pl.Object])
def test_polars_text(dtype):
    frame = pl.DataFrame({"x": X[::-1], "c": pl.Series(WORDS[::-1], dtype=dtype), "y": Y[::-1]})
    assert gw.fit(frame).features == ("x", "c=b", "c=c")


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_ipc_stream"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_files_of_polars(tmp_path, writer, dtype):
    frame = pl.DataFrame({"x": X, "c": WORDS, "y": Y}).reverse().cast({"c": dtype})
    getattr(frame, writer)(tmp_path / "table")
    assert gw.fit(tmp_path / "table").features == ("x", "c=b", "c=c")


def test_chunks_with_more_levels_than_their_codes_hold():
    chunks = [pa.array(pd.Categorical([f"{letter}{row % 100}" for row in range(200)])) for letter in "ab"]
    assert len(gw.fit(pa.table({"g": pa.chunked_array(chunks), "y": np.arange(400.0)})).weights) == 199


def test_a_named_index_is_used_only_if_it_is_named(tmp_path):
    pd.DataFrame({"x": X, "c": K, "y": Y}).set_index("c").to_parquet(path := tmp_path / "a.parquet")
    assert gw.fit(path).features == gw.fit(gw.read(path)).features == ("x",)
    assert gw.fit(path, formula="y ~ x + c").predict(path) == pytest.approx(Y)


@pytest.mark.parametrize("labels", [{0: "None"}, {2: "10"}, {0: "few", 1: "few"}])
def test_stata_values_keep_their_numbers_unless_all_have_labels(tmp_path, labels):
    frame = pd.DataFrame({"some": K, "every": K})
    frame.to_stata(
        tmp_path / "a.dta", write_index=False, value_labels={"some": labels, "every": dict(enumerate("abc"))}
    )
    assert gw.read(tmp_path / "a.dta").to_dict("list") == {"some": K, "every": WORDS}


@pytest.mark.parametrize("cell", [{"x": float("nan")}, {"x": "NA"}, {"x": "3.5"}, {"c": "other"}, {"c": 10**20 + 7}])
def test_json_lines_read_as_the_same_dicts_do(save, cell):
    records = [{"x": x, "c": 10**20 + k, "y": y} for x, k, y in zip(X, K, Y, strict=True)]
    records[5] |= cell
    path = save("".join(json.dumps(row) + "\n" for row in records), "a.jsonl")
    assert gw.fit(path, categorical="c").weights == pytest.approx(gw.fit(records, categorical="c").weights)


def test_a_dataset(tmp_path):
    pq.write_to_dataset(table(WORDS), tmp_path, partition_cols=["c"])
    dataset = pyarrow.dataset.dataset(tmp_path, partitioning="hive")
    assert gw.fit(dataset, "y").weights == pytest.approx([2, 1, 2])
    assert gw.fit(dataset.scanner(columns=["x", "y"])).features == ("x",)


def test_a_spent_stream_is_an_error():
    model, (failed, emptied) = gw.fit(table(K)), (table(K).to_reader(3) for _ in range(2))
    with pytest.raises(ValueError, match="no column"):
        gw.fit(failed, "typo")
    emptied.read_all()
    for stream in (failed, emptied):
        with pytest.raises(ValueError, match="only once"):
            model.predict(stream)


def test_a_failed_fit_leaves_a_connection_usable():
    connection = pytest.importorskip("duckdb").connect()
    query = "select range % 7 x, range % 5 y from range(1500000)"
    with pytest.raises(ValueError, match="no column") as kept:  # as a notebook keeps it
        gw.fit(connection.sql(query), "typo")
    assert gw.fit(connection.sql(query)).rows == 1_500_000
    del kept


def test_a_cursor_is_told_what_to_pass():
    connection = sqlite3.connect(":memory:")
    with pytest.raises(ValueError, match="read_sql"):
        gw.fit(connection.execute("select 1 x, 2 y"))
    connection.close()
