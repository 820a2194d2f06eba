"""The warning about new rows that should not be trusted. The data is generated, but for the published tables."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gradwalk as gw
from gradwalk._cli import main


@pytest.fixture
def trips(rng):
    trips = pd.DataFrame({"distance": rng.uniform(10, 30, 2000), "load": rng.uniform(0, 1, 2000)})
    trips["carrier"] = rng.choice(["air", "rail", "road"], 2000)
    return trips.assign(cost=trips.distance + trips.load + rng.normal(size=2000))


def the_warning(predict, rows):
    with pytest.warns(gw.DataWarning) as caught:
        predict(rows)
    (warning,) = caught
    return str(warning.message)


def as_csv(table, folder):
    table.to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


SOURCES = {
    "frame": lambda table, _: table,
    "arrow": lambda table, _: pa.table(table),
    "dict": lambda table, _: table.to_dict("list"),
    "file": as_csv,
    "dask": lambda table, _: dd.from_pandas(table, npartitions=3),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("columns", [["distance", "load", "cost"], ["distance", "carrier", "cost"]])
def test_every_source_gives_the_range_and_it_is_saved(trips, source, columns, tmp_path):
    gw.fit(SOURCES[source](trips[columns], tmp_path), "cost").save(tmp_path / "model.json")
    model, low, high = gw.load(tmp_path / "model.json"), trips.distance.min(), trips.distance.max()
    assert model.recipe.coverage.range_of("distance") == pytest.approx((low, high), rel=1e-15)
    new = trips[:4].assign(distance=[low - 0.99 * (high - low), high + 0.99 * (high - low), 20, 20])
    model.predict(new)
    new["distance"] += [-1, 1, 0, 0]
    for rows in (new, new[columns[:2]], as_csv(new, tmp_path), new.to_dict("records")):
        message = the_warning(model.predict, rows)
        assert f"'distance' is far outside its training range ({low:.6g} to {high:.6g}) in 2 row(s)" in message
    assert "in 1 row(s)" in the_warning(model.predict, new.iloc[0].to_dict())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("row", [0, 63, 9_999])
def test_an_outlier_is_found_in_any_row_of_a_tall_frame(rng, order, row):
    X = np.asarray(rng.normal(size=(10_000, 3)), order=order)
    model = gw.fit(pd.DataFrame(X, columns=[*"abc"], copy=False), X.sum(axis=1))
    assert model.recipe.coverage.range_of("b") == (X[:, 1].min(), X[:, 1].max())
    X[row, 1] = -99
    assert "'b' is far" in the_warning(model.predict, pd.DataFrame(X, columns=[*"abc"], copy=False))


@pytest.mark.parametrize("source", ["frame", "dask"])
def test_a_row_that_was_left_out_does_not_widen_the_range(trips, source):
    trips = trips.drop(columns="carrier")
    trips.loc[0, ["distance", "cost"]] = 1e6, np.nan
    with pytest.warns(gw.DataWarning, match="left out 1"):
        model = gw.fit(SOURCES[source](trips, None), "cost")
    assert model.recipe.coverage.range_of("distance")[1] < 30


def test_a_broken_feed_gives_one_warning_that_names_its_columns(trips):
    trips.loc[::20, "distance"] = trips.loc[1::20, "carrier"] = None
    model = gw.fit(trips, "cost", impute=True)
    broken = trips.assign(
        distance=np.nan, carrier=trips.carrier + " freight", load=trips.load.replace(trips.load[1], 9)
    )
    for call in (model.predict, model.score, model.predict_interval):
        message = the_warning(call, broken)
        assert "'distance' is missing in 2,000 of 2,000 row(s) (5% were missing in training)" in message
        assert "'carrier' is missing or unseen in 2,000 of 2,000 row(s) (5% were" in message
        assert "'load' is far outside" in message
    assert "'carrier' is missing or unseen in 30 of 30" in the_warning(model.predict, trips[:30].assign(carrier=None))


def test_unusable_and_doubtful_rows_share_the_warning(trips):
    message = the_warning(gw.fit(trips, "cost").predict, trips[:3].assign(distance=[np.nan, 1e4, 20]))
    assert message.startswith("no prediction for 1 row(s)")
    assert "'distance' is far outside" in message


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.95])
def test_ordinary_rows_never_warn(trips, rng, share):
    trips["driver"] = [f"d{number}" for number in rng.zipf(1.3, len(trips))]  # many are new in the later rows
    trips["day"] = pd.date_range("2024-01-01", periods=len(trips), freq="h")
    trips.loc[rng.random(len(trips)) < share, ["distance", "carrier"]] = None
    features = ["distance", "carrier", "driver", "day"]
    model = gw.fit(trips[:1200], "cost", features=features, impute=True, l2=0.01)
    batches = [
        trips,
        trips[1200:],
        *(trips[start : start + size] for size in (3, 20) for start in range(1200, 1400, 20)),
    ]
    for rows in [*batches, {"distance": None, "carrier": "sea", "driver": "new", "day": "2024-03-01"}]:
        assert np.isfinite(model.predict(rows)).all()


def test_a_date_far_from_training_is_shown_as_a_date(trips):
    trips["day"] = pd.date_range("2024-01-01", periods=len(trips), freq="h")
    model = gw.fit(trips, formula="cost ~ day")
    assert "(2024-01-01 to 2024-03-24) in 1 row(s)" in the_warning(model.predict, {"day": "1970-01-01"})


def test_the_shell_warns_once(trips, tmp_path, capsys):
    gw.fit(trips, "cost", impute=True).save(tmp_path / "model.json")
    assert main(["predict", str(tmp_path / "model.json"), str(as_csv(trips.assign(load=None), tmp_path))]) == 0
    assert capsys.readouterr().err.count("'load' is missing in 2,000") == 1


@pytest.mark.parametrize(
    ("name", "target"), [("california-housing.csv", "median_house_value"), ("insurance.csv", None)]
)
def test_the_test_rows_of_published_tables_do_not_warn(datasets, name, target):
    table = gw.read(datasets / "tables" / name)
    model = gw.fit(table[table.index % 5 > 0], target, impute=True)
    assert np.isfinite(model.predict(table[::5])).all()
