"""One reading of a column for the whole table, and no guess that loses data. All the tables are generated."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw
from gradwalk._io import csv

N = 60
ROWS = np.arange(N)
X = np.sin(ROWS)
SCATTERED = np.random.default_rng(0).choice(900, N, replace=False)


def folder(path, *parts):
    for number, cells in enumerate(parts):
        (path / f"{number}.csv").write_text("g,y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells * 2)))
    return path


def levels(model):
    return list(model.recipe.inputs[0].levels)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (["7", "8"], ["7.0", "8.00", "9.0"], ["7", "8", "9"]),
        (["7", "A1"], ["7.0", "8.0"], ["7", "8", "A1"]),
        (["0.5", "1"], ["0.5", "1.0", "2.0"], ["0.5", "1", "2.0"]),
        (["1", "1.1"], ["1.0", "1.10"], ["1", "1.0", "1.1", "1.10"]),
        (["True", "False"], ["1", "0"], ["False", "True"]),
        (["True", "False"], ["true", "1.0"], ["False", "True"]),
        (["true", "false"], ["1", "2"], ["1", "2", "false", "true"]),
    ],
)
def test_two_files_spell_a_code_differently(first, second, names, tmp_path):
    assert levels(gw.fit(folder(tmp_path, first, second), categorical="g")) == names


def test_partitions_spell_a_truth_differently():
    parts = [pd.DataFrame({"g": cells, "y": [1.0, 0.0]}) for cells in ([True, False], [1, 0])]
    lazy = dd.from_map(lambda part: part, parts, meta=parts[0].astype({"g": object}), enforce_metadata=False)
    assert levels(gw.fit(lazy, categorical="g")) == ["False", "True"]


@pytest.mark.parametrize("trained", [[True, False], [1, 0], ["true", "false"]])
@pytest.mark.parametrize("new", [[True, False], [1.0, 0.0], ["1", "0"], ["TRUE", "FALSE"]])
def test_one_is_true_in_new_rows(trained, new, tmp_path):
    gw.fit({"g": trained * 2, "y": [5, 2] * 2}, categorical="g", impute=True).save(tmp_path / "model.json")
    assert_allclose(gw.load(tmp_path / "model.json").predict({"g": new}), [5, 2])


def test_text_has_one_decimal_mark_in_every_partition_and_in_new_rows(tmp_path):
    frame = pd.DataFrame({"x": ["1.250", "950", "1.200,5", "2.000"], "y": ["1.250", "950", "1.200,5", "2.000"]})
    gw.fit(dd.from_pandas(frame, 2)).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("x\n3.000\n12\n")
    for new in ({"x": ["3.000", "12"]}, tmp_path / "new.csv"):
        assert_allclose(model.predict(new), [3000, 12])
    assert model.predict({"x": "3.5"}) == pytest.approx(3.5)


def test_new_rows_keep_a_files_decimal_mark(tmp_path):
    (tmp_path / "old.csv").write_text("x;y\n1.200,5;1200,5\n950,25;950,25\n2.000,0;2000\n")
    (tmp_path / "new.csv").write_text("x\n1.250\n950\n")
    gw.fit(tmp_path / "old.csv").save(tmp_path / "model.json")
    for new in (tmp_path / "new.csv", {"x": ["1.250", "950"]}):
        assert_allclose(gw.load(tmp_path / "model.json").predict(new), [1250, 950])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, SCATTERED) for name in ("NO", "no", "ID_mm", "ID (in)", "#", "row")),
        *((name, 8000 + 50 * SCATTERED) for name in ("dt", "timestamp")),
    ],
)
def test_a_measurement_is_not_left_out_for_its_name(name, values):
    assert gw.fit({name: values, "x": X, "y": ROWS}).features == (name, "x")


@pytest.mark.parametrize("name", ["NO", "No.", "#", "Id", "row"])
def test_a_column_that_counts_the_rows_is_left_out_quietly(name):
    assert gw.fit({name: 1 + ROWS[::-1], "x": X, "y": SCATTERED}).features == ("x",)


@pytest.mark.parametrize(
    ("name", "values"),
    [("customer_id", SCATTERED), ("id_shop", SCATTERED), ("id", 10**17 + 3 * ROWS), ("order_dt", 45_000 + ROWS)],
)
def test_other_numbers_that_are_left_out_get_a_warning(name, values):
    with pytest.warns(gw.DataWarning, match=f"left out '{name}'"):
        assert gw.fit({name: values, "x": X, "y": ROWS}).features == ("x",)


@pytest.mark.parametrize(
    "codes",
    [
        ["AA", "Aa", "aa", "nocall"],
        ["Co", "CO", "Ni"],
        ["AABB", "AaBb", "x"],
        ["mPa", "MPa", "bar"],
        ["1.1", "1.10", *"pqr"],
        ["$5", "€5", *"pqr"],
    ],
)
def test_codes_that_may_differ_are_not_merged(codes):
    table = {"g": codes * 3, "y": [*range(len(codes))] * 3}
    with pytest.raises(ValueError, match=r"one level or several.*categorical"):
        gw.fit(table)
    assert gw.fit(table, categorical="g").r2 == pytest.approx(1)


@pytest.mark.parametrize(
    "words", [["North", "north", "south"], ["no", "No", "yes"], ["m", "M", "F"], ["PhD", "phd", "none"]]
)
def test_words_that_differ_in_case_are_merged(words):
    assert len(levels(gw.fit({"g": words * 3, "y": range(9)}))) == 2


def test_a_new_code_does_not_match_another_by_case():
    model = gw.fit({"g": ["Co", "Iron", "UK"] * 2, "y": [1, 2, 3] * 2})
    with pytest.warns(gw.DataWarning, match="unseen"):
        assert_allclose(model.predict({"g": ["CO", "IRON", "uk", " Co"]}), [np.nan, 2, 3, 1])


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, lambda it: dd.from_pandas(pd.DataFrame(it), 2)])
def test_digits_made_text_on_purpose_are_a_category(frame):
    table = frame({"zip": ["0117", "117", "9"] * 2, "y": [1.0, 2, 3, 1, 2, 4]})
    assert levels(gw.fit(table)) == ["9", "0117", "117"]
    assert gw.fit(table, formula="y ~ log(zip)").features == ("log(zip)",)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize(
    ("cells", "y", "options"),
    [("1 2 3 4", [*"1245"], {}), ("1 2 ? 4", range(4), {}), ("1 2 x 4", range(4), {"missing": "x"})],
)
def test_digits_that_are_text_by_accident_are_numbers(cells, y, options):
    assert gw.fit({"x": cells.split(), "y": y}, **options).features == ("x",)


@pytest.mark.parametrize("others", [["2 shared baths", "3 shared baths"], ["10+ baths", "< 1 bath"]])
def test_phrases_that_start_with_a_number_are_a_category(others):
    cells = [f"{count} baths" for count in range(2, 14)] * 3 + others
    assert len(levels(gw.fit({"g": cells, "y": range(len(cells))}))) == 14


def test_a_column_of_whole_numbers_with_some_as_text_is_numbers():
    assert gw.fit(pd.DataFrame({"x": [1, "2", 3, 5], "y": range(4)})).features == ("x",)


def test_only_a_null_from_pandas_matches_the_level_na(tmp_path):
    model = gw.fit({"country": ["NA", "US"] * 2, "y": [9, 1] * 2})
    (tmp_path / "new.csv").write_text("country,id\n,1\nUS,2\n")
    assert_allclose(model.predict(pd.DataFrame({"country": [None, "US"]})), [9, 1])
    groups = gw.fit_each({"country": ["NA", "US"] * 4, "g": [0] * 4 + [1] * 4, "y": [9, 1] * 4}, by="g")
    assert_allclose(groups.predict(pd.DataFrame({"country": [None, "US"], "g": [0, 1]})), [9, 1])
    for blank in (tmp_path / "new.csv", pd.DataFrame({"country": ["", "US"]}), pl.DataFrame({"country": [None, "US"]})):
        with pytest.warns(gw.DataWarning, match="missing"):
            assert_allclose(model.predict(blank), [np.nan, 1])


@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_a_date_and_a_time_in_digits(form):
    stamps = pd.date_range("2031-03-30", periods=N, freq="h").strftime(form).astype(int)
    assert_allclose(gw.fit({"date": stamps, "y": ROWS}, features="date").weights, 24)


def test_long_codes_never_pass_through_floats(tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "FIRST_READ", 2000)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 2000)
    codes = [10**17, 10**17 + 1] * 300 + ["", 10**17 + 2] * 100 + ["a", "b"] * 900
    pd.DataFrame({"g": codes, "y": range(len(codes))}).to_csv(tmp_path / "codes.csv", index=False)
    with pytest.warns(gw.DataWarning, match="100 of"):
        assert levels(gw.fit(tmp_path / "codes.csv")) == [*map(str, range(10**17, 10**17 + 3)), "a", "b"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_a_named_duration_is_days(frame, tmp_path):
    wait = pd.to_timedelta(12 * ROWS, unit="h")
    table = frame({"wait": wait, "x": X, "cost": 3.0 * ROWS})
    assert list(gw.fit(table).left_out) == ["wait"]
    gw.fit(table, features="wait").save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    assert_allclose([model.predict({"wait": new}) for new in (wait[4], 2, "2 days")], 12)
    for y in ("wait", pd.Series(wait)):
        model = gw.fit(table, y, features="cost")
        assert_allclose(model.weights, 1 / 6)
        assert model.score(table, y) == pytest.approx(1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda it: dd.from_pandas(pd.DataFrame(it), 2)])
def test_a_series_given_as_y_is_not_a_feature(frame):
    table = frame({"y": 5 + X + ROWS, "x": X, "z": SCATTERED})
    assert gw.fit(table, table["y"]).features == gw.fit(table, table[["y"]]).features == ("x", "z")
    assert gw.fit(table, table["y"], formula="~ .^2").features == ("x", "z", "x:z")
    with pytest.warns(gw.DataWarning, match="target was made from it"):
        assert gw.fit(table, table["y"] ** 2).features == ("x", "z")
    with pytest.raises(ValueError, match="'y' cannot be a feature"):
        gw.fit(table, table["y"], features=["x", "y"])


def test_a_target_that_only_shares_a_name_costs_no_feature():
    table = pd.DataFrame({"x": X, "z": SCATTERED})
    assert gw.fit(table, 2 * table.x + ROWS).features == ("x", "z")
    assert gw.fit(table[["x"]], 2 * table.x).features == ("x",)


@pytest.mark.filterwarnings("ignore:only 6 clusters")
@pytest.mark.parametrize("role", ["cluster", "groups"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + C(school)"])
def test_a_row_with_no_label_is_left_out_under_impute(role, formula):
    table = pd.DataFrame({"school": np.where(ROWS < 12, np.nan, ROWS % 6), "x": X, "y": SCATTERED})
    options = {role: "school", "cv": 3 if role == "groups" else None}
    with pytest.warns(gw.DataWarning, match=r"12 of 60 rows.*'school' \(12\)$"):
        assert gw.fit(table, formula=formula, impute=True, **options).rows == 48


@pytest.mark.parametrize("clock", ["{:02}:00", "{:02}.00.00"])
def test_a_search_leaves_out_times_of_day_as_a_plain_fit_does(clock):
    table = pd.DataFrame({"x": X, "time": [clock.format(row % 24) for row in ROWS], "y": 2 * X + np.cos(7 * ROWS) / 9})
    model = gw.fit(table, formula="auto")
    assert "time" not in model.formula
    assert "time" in model.recipe.left_out


def test_a_search_reads_dates_that_look_like_times():
    days = pd.date_range("2033-01-01", periods=N).strftime("%d.%m.%y")
    model = gw.fit({"day": days, "y": ROWS + X}, formula="auto", date_format="%d.%m.%y")
    assert "day" in model.formula
