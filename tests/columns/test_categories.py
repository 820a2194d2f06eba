"""Declared and guessed categories, baselines, ids, units and dates, through the public names."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prepared import prepare

import gradwalk as gw
from gradwalk._columns import batch, sketch
from gradwalk._columns.new_rows import new_blocks
from gradwalk._columns.roles import says_id
from gradwalk._columns.texts import TextIndex
from gradwalk._io import csv
from gradwalk._io.arrow import from_texts

GROUPS = {"group": [*"aabbcc"], "y": [10, 12, 20, 22, 30, 32]}


@pytest.fixture(params=["file", "pandas", "polars", "dask"])
def make(request, tmp_path):
    def as_file(columns):
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    def lazy(columns):
        return dd.from_pandas(pd.DataFrame(columns), 3)

    return {"file": as_file, "pandas": pd.DataFrame, "polars": partial(pl.DataFrame, strict=False), "dask": lazy}[
        request.param
    ]


def test_the_text_index_agrees_with_a_dict(rng):
    words = ["".join(rng.choice([*"ab\0é"], rng.integers(0, 20))) for _ in range(5000)]
    numbers = {word: code for code, word in enumerate(dict.fromkeys(words[1:4000]))}
    index = TextIndex(from_texts(words)[1:4000])
    assert index.distinct().to_pylist() == list(numbers)
    assert index.find(from_texts(words)).tolist() == [numbers.get(word, -1) for word in words]
    assert TextIndex(from_texts(words), 100).overflowed


def test_declared_codes_are_taken_as_written(make):
    model = gw.fit(make({"code": ["0117", "117", "a", "A"] * 2, "y": [1, 5, 3, 4, 1, 5, 3, 4.5]}), categorical="code")
    assert model.features == ("code=117", "code=A", "code=a")
    assert_allclose(model.predict({"code": ["0117", " 117", "a"]}), [1, 5, 3])
    with pytest.warns(gw.DataWarning, match="unseen"):
        assert np.isnan(model.predict({"code": "00117"}))


@pytest.mark.parametrize(
    "column",
    [
        lambda cells, order: pd.DataFrame({"dose": pd.Categorical(cells, order)}),
        lambda cells, order: pl.DataFrame({"dose": pl.Series(cells, dtype=pl.Enum(order))}),
        lambda cells, order: pa.table({"dose": pa.array(pd.Categorical(cells, order))}),
        lambda cells, order: dd.from_pandas(pd.DataFrame({"dose": pd.Categorical(cells, order)}), 2),
    ],
)
def test_a_declared_order_gives_the_baseline(column):
    table = column(["high", "low", "placebo"] * 2, ["unused", "placebo", "low", "high"])
    model = gw.fit(table, np.array([4, 2, 1, 4.2, 2.2, 1.2]))
    assert model.features == ("dose=low", "dose=high")
    assert "dose=placebo" in model.summary()


def test_merged_spellings_are_reported_and_never_leave_one_level(make):
    summary = gw.fit(make({"town": ["Ely", "Ely", "ELY", "Rye", "Rye"], "y": range(5)})).summary()
    assert "Merged spellings in town, such as 'ELY' as 'Ely'" in summary
    model = gw.fit(make({"gene": ["AA", "Aa", "aa"] * 2, "y": [1, 2, 3, 1, 2, 3.5]}))
    assert_allclose(model.predict({"gene": ["AA", "Aa"]}), [1, 2])


def test_choosing_a_baseline(make):
    model = gw.fit(make(GROUPS | {"year": [1, 2] * 3}), "y", categorical="year", baseline={"group": "B", "year": 2})
    assert model.features == ("group=a", "group=c", "year=1")
    assert_allclose([*model.weights, model.bias], [-10, 10, -2, 22])
    for baseline, message in [({"group": "z"}, "'z'.*'a', 'b', 'c'"), ({"y": 1}, "not one of"), ("a", "must map")]:
        with pytest.raises(ValueError, match=message):
            gw.fit(make(GROUPS), baseline=baseline)


@pytest.mark.parametrize("trainer", [gw.fit, gw.train, gw.hill_climb])
def test_with_no_bias_the_first_category_keeps_every_level(trainer):
    table = {"kind": [*"pqpqpq"], **GROUPS}
    model = trainer(table, fit_bias=False)
    assert model.features == ("kind=p", "kind=q", "group=b", "group=c")
    assert gw.loss(table, "y", model.weights) == pytest.approx(model.loss, abs=1e-9)


@pytest.mark.parametrize("penalty", [{"l2": 0.1}, {"l1": 0.3}, {"l2": "auto", "cv": 3}])
def test_no_penalised_prediction_depends_on_a_name(penalty, rng):
    table = pd.DataFrame({"group": rng.choice([*"abc"], 40), "y": rng.normal(size=40)})
    table["y"] += 3 * (table.group == "a") - 2 * (table.group == "b")
    model, renamed = gw.fit(table, **penalty), table.replace({"a": "z"})
    assert model.features == ("group=a", "group=b", "group=c")
    assert_allclose(model.predict(table), gw.fit(renamed, **penalty).predict(renamed), rtol=1e-6)


@pytest.mark.parametrize(
    ("once", "twice", "is_id"), [(30, 0, True), (10, 140, False), (4500, 2750, False), (5500, 2250, True)]
)
def test_ids_mostly_occur_once_in_any_order_from_any_source(once, twice, is_id, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "FIRST_READ", 2000)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(batch, "MOST_CODED", 1000)
    firms = [f"f{i}" if i % 3 else f"firm {i}" for i in [*range(once + twice), *range(twice)]]
    frame = pd.DataFrame({"firm": firms, "x": rng.random(len(firms)), "y": rng.random(len(firms))})
    frame.to_csv(tmp_path / "panel.csv", index=False)
    recipes = [prepare(table).recipe for table in (frame, frame.sample(frac=1, random_state=0), tmp_path / "panel.csv")]
    assert recipes[0] == recipes[1] == recipes[2]
    assert recipes[0].width == (1 if is_id else once + twice)


def test_a_sketch_is_the_same_however_the_rows_are_cut(rng):
    values = rng.integers(0, 20_000, 60_000)
    whole, halves = sketch.Sketch.of_numbers(values), [*map(sketch.Sketch.of_numbers, np.split(values, [999]))]
    merged = halves[1].merge(halves[0])
    assert_array_equal(merged.hashes, whole.hashes)
    assert_array_equal(merged.counts, np.bincount(values)[merged.values.to_numpy().astype(int)])
    assert len(whole.hashes) / whole.share == pytest.approx(len(set(values)), rel=0.06)


def test_a_column_that_is_digits_in_some_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "FIRST_READ", 2000)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 2000)
    frame = pd.DataFrame({"grade": ["1"] * 1000 + ["A", "B", "C"] * 500, "y": np.arange(2500) % 7})
    frame.to_csv(tmp_path / "grades.csv", index=False)
    assert_allclose(gw.fit(tmp_path / "grades.csv").weights, gw.fit(frame).weights)


def test_numbered_ids(make):
    assert all(
        map(says_id, ["Id", "ID", "customer_id", "PassengerId", "Order ID", "id_no", "id_shop", "RowNumber", "No."])
    )
    assert not any(map(says_id, ["paid", "acid", "width", "no_of_rooms", "rows", "NO2", "NO", "ID_mm", "grid"]))
    table = make({"Id": [5, 1, 3, 2, 4, 6], "shop_id": [1, 2] * 3, "x": [1, 2, 3, 5, 8, 9], "y": range(6)})
    assert gw.fit(table).features == ("shop_id", "x")
    assert gw.fit(table, features="Id").features == ("Id",)


@pytest.mark.parametrize(("cells", "days"), [([45300, 45301, 45305], 19731), ([20231231, 20240101, 20240105], 19722)])
def test_numbers_under_a_name_that_says_date(cells, days, make):
    table = make({"order_date": cells, "x": [1, 0, 3], "y": [0, 1, 5]})
    with pytest.warns(gw.DataWarning, match="left out 'order_date'"):
        assert gw.fit(table).left_out == {"order_date": "dates or times"}
    model = gw.fit(table, features="order_date")
    assert_allclose([*model.weights, model.bias], [1, -days])
    for day in (cells[1], str(cells[1]), np.datetime64(days + 1, "D"), str(np.datetime64(days + 1, "D"))):
        assert model.predict({"order_date": day}) == pytest.approx(1)


def test_units(make):
    model = gw.fit(make({"mass": ["1 kg", "2 kg", "4 kg"], "y": ["$3", "$6", "$12"]}))
    assert_allclose(model.predict({"mass": ["5 kg", "5", "5 Kg"]}), 15)
    with pytest.raises(ValueError, match="'kg' and 'lb'"):
        model.predict({"mass": "5 lb"})
    with pytest.raises(ValueError, match="'%' and none"):
        gw.fit(make({"rate": ["1%", "2%", "3%", "0.04", "5%", "6%"], "y": range(6)}))


def test_missing_takes_text(make, tmp_path):
    table = make({"x": ["1", "On request", "3", "4", "-9", "6", "7"], "k": [*"aab-bab"], "y": [2, 0, 6, 0, 0, 12, 14]})
    with pytest.warns(gw.DataWarning, match="3 of 7.*impute=True"):
        gw.fit(table, missing=["on request", "-", -9]).save(tmp_path / "model.json")
    with pytest.warns(gw.DataWarning, match="missing value in 'x'"):
        assert_allclose(gw.load(tmp_path / "model.json").predict({"x": ["on request", "2"], "k": "a"}), [np.nan, 4])


def test_a_missing_cell_matches_the_level_that_pandas_lost(tmp_path):
    (path := tmp_path / "houses.csv").write_text("alley,y\nNone,1\nNone,3\npaved,10\npaved,12\n,50\n")
    with pytest.warns(gw.DataWarning, match="1 of 5"):
        model = gw.fit(path)
    assert_allclose(model.predict(pd.read_csv(path)[:2]), [2, 2])


def test_a_level_with_no_weight_is_unseen(make):
    model = gw.fit(make(GROUPS | {"w": [0, 0, 1, 2, 1, 0]}), "y", sample_weight="w")
    assert (model.features, model.rows) == (("group=c",), 6)
    with pytest.warns(gw.DataWarning, match="unseen"):
        assert np.isnan(model.predict({"group": "a"}))
    assert_array_equal(next(new_blocks(model.recipe, {"group": ["b"], "w": [7]})).s, [7])


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize("options", [{}, {"impute": True}, {"l2": 1.0}, {"formula": "log(y) ~ ."}])
def test_one_example_gives_what_a_table_of_one_row_does(options):
    model = gw.fit({"x": [1, 2, 4, 3, 9, 5, -1], "group": [*"aabbcca"], "y": range(1, 8)}, missing=-1, **options)
    for x in (2, 2.5, True, np.float32(2), "2", -1, np.nan, None):
        for group in ("a", "c", " C", "z", "", None):
            example = {"x": x, "group": group}
            assert_array_equal(model.predict(example), model.predict([example])[0])


def test_addresses_are_not_numbers_in_many_units():
    addresses = [f"{number} {street}way" for number, street in enumerate("ABCDEFGHIJKL" * 3, 1)]
    assert list(gw.fit({"address": addresses, "x": np.arange(36) % 5, "y": range(36)}).left_out) == ["address"]


def test_a_pandas_row_matches_the_lost_level_as_its_frame_does(tmp_path):
    (path := tmp_path / "regions.csv").write_text("g,x,y\nNA,1,1\nNA,2,2\nEU,1,11\nEU,2,12\nAS,1,21\n")
    model, frame = gw.fit(path, impute=True), pd.read_csv(path)
    assert [model.predict(row) for _, row in frame.iterrows()] == pytest.approx(frame.y.tolist())
