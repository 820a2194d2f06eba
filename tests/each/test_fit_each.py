"""Each model of `fit_each` against the separate `fit`."""

import io
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracles import line, noisy
from scipy import sparse
from sklearn.linear_model import LinearRegression

import gradwalk as gw
from gradwalk._cli import main
from gradwalk._columns import design
from gradwalk.sklearn import GradientDescentRegressor

OPTIONS = [
    {},
    {"l2": 0.1},
    {"fit_bias": False},
    {"loss": "half_squared", "sample_weight": "staff"},
    {"l1": 0.05},
    {"loss": "huber"},
    {"errors": "HC1"},
    {"l2": "auto"},
    {"bounds": (0, None)},
    {"formula": "~ log(staff) + price"},
    {"formula": "~ spline(price, 3)"},
    {"impute": True},
]


@pytest.fixture
def sales(rng):
    store = rng.choice(["york", "bath", "ely", "hull"], 400)
    table = pd.DataFrame({"store": store, "price": rng.normal(5, 1, 400), "staff": rng.integers(1, 9, 400)})
    table["year"] = rng.integers(2015, 2025, 400)
    table["units"] = np.where(store == "ely", -2, 3) * table.price + table.staff + rng.normal(size=400)
    return table


def assert_same(model, expected):
    assert model.features == expected.features
    assert (model.target, model.rows, model.rows_dropped) == (expected.target, expected.rows, expected.rows_dropped)
    assert (model.constant, model.dependent) == (expected.constant, expected.dependent)
    assert dict(model.missing_counts) == dict(expected.missing_counts)
    assert_allclose([model.loss, model.r2], [expected.loss, expected.r2], rtol=1e-8, atol=1e-12)
    pd.testing.assert_frame_equal(model.coefficients(), expected.coefficients(), rtol=1e-7, atol=1e-10)


def separately(table, label, **options):
    return gw.fit(table[table.store == label].drop(columns="store"), "units", **options)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_group_equals_its_own_fit(options, sales):
    models = gw.fit_each(sales, "units", by="store", **options)
    assert list(models) == ["bath", "ely", "hull", "york"]
    expected = np.empty(len(sales))
    for label, model in models.items():
        assert_same(model, alone := separately(sales, label, **options))
        expected[sales.store == label] = alone.predict(sales[sales.store == label])
        assert_allclose(models.coefficients().loc[label], alone.coefficients().estimate, rtol=1e-7, atol=1e-10)
    assert_allclose(models.predict(sales), expected, rtol=1e-8)


@pytest.mark.parametrize("kind", ["csv", "parquet", "polars", "dask", "dict"])
@pytest.mark.parametrize("options", [{}, {"loss": gw.Huber(1)}, {"categorical": "staff"}], ids=str)
def test_every_kind_of_table(kind, options, sales, tmp_path):
    sales.to_csv(tmp_path / "csv", index=False)
    sales.to_parquet(tmp_path / "t.parquet")
    source = {
        "csv": lambda: tmp_path / "csv",
        "parquet": lambda: tmp_path / "t.parquet",
        "polars": lambda: pl.from_pandas(sales),
        "dask": lambda: dd.from_pandas(sales, 3),
        "dict": lambda: sales.to_dict("list"),
    }[kind]()
    models = gw.fit_each(source, "units", by="store", **options)
    assert_same(models["ely"], separately(sales, "ely", **options))
    assert_allclose(np.asarray(models.predict(source)), models.predict(sales), rtol=1e-12)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"l1": 0.1}])
def test_arrays_with_labels_beside_them(storage, options, rng):
    X, y = noisy(rng, 300, 3)
    by, s = rng.choice([30, 4, 100], 300), rng.uniform(0, 2, 300)
    models = gw.fit_each(storage(X), y, by=by, sample_weight=s, **options)
    assert list(models) == [4, 30, 100]
    assert_same(models[30], alone := gw.fit(X[by == 30], y[by == 30], sample_weight=s[by == 30], **options))
    assert models[30].summary().split("descent")[0] == alone.summary().split("descent")[0]
    assert_allclose(models.predict(storage(X), by)[by == 30], alone.predict(X[by == 30]))
    with pytest.raises(ValueError, match="give by"):
        models.predict(X)


def test_dask_arrays(rng):
    import dask.array as da

    X, y = noisy(rng, 200, 2)
    by = rng.integers(0, 2, 200)
    for options in {}, {"l1": 0.1}:
        models = gw.fit_each(da.from_array(X, 70), da.from_array(y, 50), by=by, **options)
        assert_allclose(line(models[1]), line(gw.fit(X[by == 1], y[by == 1], **options)))


def test_many_groups_in_a_table_of_many_parts(monkeypatch, rng):
    monkeypatch.setattr(design, "PART_CELLS", 600)
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["price", "units"])
    table = table.assign(store=rng.permutation(2000) % 200, staff=rng.integers(1, 9, 2000))
    models = gw.fit_each(table, "units", by="store", sample_weight="staff")
    for label in (0, 77, 199):
        assert_same(models[label], separately(table, label, sample_weight="staff"))


@pytest.mark.parametrize("options", [{}, {"fit_bias": False}, {"sample_weight": "staff"}, {"l2": 0.1}], ids=str)
@pytest.mark.parametrize("statistic", ["std_error", "t", "p", "low", "high"])
def test_a_table_of_any_statistic(statistic, options, sales):
    sales.loc[sales.store == "ely", "year"] = 2020  # constant
    table = gw.fit_each(sales, "units", by="store", **options).coefficients(statistic)
    for label, row in table.iterrows():
        assert_allclose(row, separately(sales, label, **options).coefficients().get(statistic, np.nan), rtol=1e-6)


def test_groups_with_awkward_columns(sales):
    sales.loc[sales.store == "ely", "staff"] = 3  # constant
    sales.loc[sales.store == "york", "staff"] = sales.year - 2000  # dependent
    sales.loc[sales.store == "bath", "units"] = 2 * sales.price  # exact
    for label, model in gw.fit_each(sales, "units", by="store").items():
        expected = separately(sales, label)
        assert_allclose(line(model), line(expected), atol=1e-8)
        assert (model.constant, model.dependent) == (expected.constant, expected.dependent)


def test_each_group_has_its_own_levels(sales, rng):
    sales["aisle"] = np.where(sales.store == "ely", rng.choice(["b", "c"], 400), rng.choice(["a", "b"], 400))
    models = gw.fit_each(sales, "units", by="store")
    assert_same(models["ely"], separately(sales, "ely"))
    table = models.coefficients("std_error")
    assert table.loc["ely", ["(bias)", "aisle=b", "aisle=c"]].isna().all()  # it has no row of the baseline, a
    assert table.loc["ely", "price"] == models["ely"].coefficients().std_error["price"]


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_missing_values_are_counted_by_group(sales):
    sales.loc[::7, "price"] = sales.loc[::11, "units"] = np.nan
    sales.loc[sales.store == "ely", "price"] = np.nan  # alone, it would leave that column out
    sales.loc[5, "store"] = None
    models = gw.fit_each(sales, "units", by="store")
    assert list(models) == ["bath", "ely", "hull", "york"]
    for label, model in models.items():
        assert_same(model, separately(sales, label))


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}])
def test_a_small_group_is_reported_and_stops_no_other(options, sales):
    sales.loc[:1, "store"] = "tiny"
    with pytest.warns(gw.DataWarning, match=r"1 group\(s\) could not be fitted: tiny \(2 row"):
        models = gw.fit_each(sales, "units", by="store", **options)
    assert (len(models), list(models.failed)) == (4, ["tiny"])
    with pytest.warns(gw.DataWarning, match="2 belong to no group"):
        assert np.flatnonzero(np.isnan(models.predict(sales))).tolist() == [0, 1]


def test_a_bad_value_is_an_error_with_its_place(rng):
    X, y = noisy(rng, 50, 2)
    X[31, 1] = np.nan
    for options in {}, {"l1": 1}:
        with pytest.raises(ValueError, match="NaN at row 31, column 1"):
            gw.fit_each(X, y, by=np.arange(50) % 2, **options)
    with pytest.raises(ValueError, match="y has NaN at row 31"):
        gw.fit_each(y, X)


def test_the_result_is_a_read_only_mapping_of_ordinary_models(sales, tmp_path):
    models = gw.fit_each(sales, "units", by="store")
    with pytest.raises(TypeError):
        models["ely"] = None
    example = {"store": "ely", "price": 4, "staff": 2, "year": 2020}
    models["ely"].save(tmp_path / "m.json")
    assert gw.load(tmp_path / "m.json").predict(example) == pytest.approx(models.predict(example))
    assert pickle.loads(pickle.dumps(models)).coefficients().equals(models.coefficients())
    assert "4 models, one for each store" in repr(models)


@pytest.mark.parametrize("options", [{}, {"l2": 0.1}, {"l1": 0.1}, {"fit_bias": False}, {"loss": "huber"}, {"cv": 3}])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [40, 30_000])
def test_each_target_equals_its_own_fit(rows, storage, options, rng):
    X = rng.standard_normal((rows, 4)) + np.array([0, 0, 3, 1e5])
    Y = X @ rng.standard_normal((4, 3)) + rng.standard_normal((rows, 3)) * [1, 1e-3, 50]
    s = rng.uniform(0, 2, rows)
    models = gw.fit_each(storage(X), Y, sample_weight=s, **options)
    for at, model in models.items():
        assert_same(model, gw.fit(X, Y[:, at], sample_weight=s, **options))
    assert_allclose(models.predict(X)[:, 2], models[2].predict(X))


@pytest.mark.parametrize("columns", [1, 9, 330])
@pytest.mark.parametrize(("targets", "layout"), [(2, "C"), (7, "F"), (20, "C")])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_targets_in_any_layout(columns, targets, layout, dtype, rng):
    X = rng.standard_normal((701, columns))
    Y = np.asarray(1e4 + 100 * (X[:, :1] + rng.standard_normal((701, targets))), dtype, order=layout)
    found = np.array([line(model) for model in gw.fit_each(X, Y).values()])
    assert_allclose(found.T, np.linalg.lstsq(np.column_stack([X, np.ones(701)]), Y.astype(float))[0], atol=1e-8)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize("missing", [None, "price", "returns"])
def test_targets_by_name(missing, sales, rng, tmp_path):
    sales["returns"], sales["visits"] = sales.price + rng.normal(size=400), rng.normal(size=400)
    if missing:
        sales.loc[::9, missing] = np.nan
    sales.to_csv(path := tmp_path / "sales.csv", index=False)
    names = ["visits", "units", "returns"]
    for models in (
        gw.fit_each(sales, names),
        gw.fit_each(path, names),
        gw.fit_each(sales.drop(columns=names), sales[names]),
    ):
        assert list(models) == list(models.coefficients().index) == names
        for name, model in models.items():
            assert_same(model, gw.fit(sales, name, drop=[other for other in names if other != name]))
        assert_allclose(models.predict(path)[:, 1], models["units"].predict(sales))


@pytest.mark.parametrize(
    ("y", "by", "message"),
    [
        ("units", None, "needs by, or several"),
        (["units", "staff"], "store", "not both"),
        (["units"] * 2, None, "twice"),
    ],
)
def test_refusals(y, by, message, sales):
    with pytest.raises(ValueError, match=message):
        gw.fit_each(sales, y, by=by)


def test_the_shell_writes_the_table(sales, tmp_path, capsys):
    sales.replace("ely", "=ely").to_csv(path := tmp_path / "sales.csv", index=False)
    assert main(["fit", str(path), "--by", "store"]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="store")
    assert_allclose(written.loc["'=ely"], separately(sales, "ely").coefficients().estimate)
    assert main(["fit", str(path), "--by", "store", "--plot", str(tmp_path / "m.json")]) == 1


@pytest.mark.parametrize("targets", [1, 3])
def test_the_estimator_takes_a_2d_y(targets, rng):
    X, Y = rng.standard_normal((50, 4)), rng.standard_normal((50, targets))
    ours, peer = GradientDescentRegressor().fit(X, Y), LinearRegression().fit(X, Y)
    for found, expected in (
        (ours.coef_, peer.coef_),
        (ours.intercept_, peer.intercept_),
        (ours.predict(X), peer.predict(X)),
    ):
        assert found.shape == expected.shape
        assert_allclose(found, expected, atol=1e-12)


def test_by_may_be_a_list_of_one_name(sales):
    expected = gw.fit_each(sales, "units", by="store")
    assert np.array_equal(gw.fit_each(sales, "units", by=["store"]).predict(sales), expected.predict(sales))
    with pytest.raises(ValueError, match="by takes one column"):
        gw.fit_each(sales, "units", by=["store", "staff"])


def test_labels_from_the_tables_own_column_find_it_again(sales):
    models = gw.fit_each(sales, "units", by=sales.store, features="price")
    assert np.array_equal(models.predict(sales), models.predict(sales, by=sales.store))


def test_one_example_goes_to_its_group(sales):
    models = gw.fit_each(sales, "units", by="store", features=["price", "staff"])
    assert models.predict(sales.iloc[3]) == pytest.approx(models.predict(sales)[3])
    X = sales[["price", "staff"]].to_numpy()
    models = gw.fit_each(X, sales.units, by=sales.store)
    assert models.predict(X[3], by=sales.store.iloc[3]) == pytest.approx(models.predict(X, by=sales.store)[3])


def test_a_row_with_no_prediction_is_told_why(sales):
    models = gw.fit_each(sales, "units", by="store", features="price")
    with pytest.warns(gw.DataWarning, match="2 row.*missing value in 'price'"):
        models.predict(sales[:2].assign(price=np.nan))


def test_dask_arrays_by_labels_in_a_pandas_array(rng):
    import dask.array as da

    (X, y), labels = noisy(rng, 40, 2), pd.array(["a", "b"] * 20, "string")
    found = gw.fit_each(da.from_array(X, (25, 2)), da.from_array(y, 25), by=labels, l1=0.1)
    assert_allclose(found.coefficients(), gw.fit_each(X, y, by=labels, l1=0.1).coefficients())


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}])
def test_groups_predict_an_array_in_the_targets_unit(options, sales):
    models = gw.fit_each(sales.assign(units=sales.units + 50), formula="log(units) ~ price", by="store", **options)
    expected = models["ely"].predict({"price": [4.0, 5.0]})
    assert_allclose(models.predict(np.array([[4.0], [5.0]]), by=["ely", "ely"]), expected)


@pytest.fixture
def sizes(rng):
    """Each shop has the same effects. Only east and mall sell size a, and kiosk and mall sell one size each."""
    sold = {"east": "abc", "west": "bc", "kiosk": "c", "mall": "a"}
    table = pd.DataFrame([(shop, size) for shop in sold for size in sold[shop] * 8], columns=["shop", "size"])
    effect = table["size"].map({"a": 0.0, "b": 10.0, "c": 20.0})
    x, z = rng.normal(size=(2, len(table)))
    return table.assign(x=x, z=z, y=5 + effect + (1 + effect) * x + 3 * z)


@pytest.mark.parametrize("baseline", [None, {"size": "a"}, {"size": "b"}, {"size": "c"}], ids=str)
@pytest.mark.parametrize("storage", [pd.DataFrame, lambda table: dd.from_pandas(table, 2)], ids=["pandas", "dask"])
def test_a_column_of_coefficients_has_one_baseline(storage, baseline, sizes):
    options = {"formula": "y ~ size*x + z", "baseline": baseline}
    found = gw.fit_each(storage(sizes), by="shop", **options).coefficients()
    expected = gw.fit(sizes, **options).coefficients().estimate
    assert_allclose(found.fillna(expected)[expected.index], [expected] * 4)
    assert found.drop(columns=expected.index).isna().all(axis=None)
    has_baseline = (sizes["size"] == (baseline or {"size": "a"})["size"]).groupby(sizes.shop).any()
    assert found["(bias)"].notna().tolist() == has_baseline.tolist()
    assert found.z.notna().all()


def test_a_category_that_varies_in_no_group_blanks_nothing(sales):
    table = gw.fit_each(sales.assign(region=np.where(sales.store < "f", "n", "s")), "units", by="store").coefficients()
    assert table.notna().all(axis=None)


def test_derived_labels_are_not_looked_up_in_the_column_they_came_from(sales):
    shifted = (sales.year + 3) % 10 + 2015  # still named "year"
    for table in sales, sales.drop(columns="year"):
        models = gw.fit_each(table, "units", by=shifted, features="price")
        with pytest.raises(ValueError, match="give by"):
            models.predict(sales)
        assert models.predict(sales, by=shifted)[0] == pytest.approx(models[shifted[0]].predict(sales)[0])


DAYS = pd.Series(pd.to_datetime(["2024-03-01 00:00", "2024-01-15 00:00"] * 200))


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}], ids=str)
@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        DAYS.dt.as_unit("ns"),
        DAYS.dt.date,
        DAYS.dt.tz_localize("Europe/Oslo"),
        DAYS + pd.Timedelta("90.5s"),
        DAYS - DAYS[1],
    ],
    ids=["plain", "nanoseconds", "dates", "zoned", "times", "durations"],
)
def test_groups_that_are_dates_are_found_by_their_dates(days, options, sales):
    table, X = sales[["price", "units"]].assign(day=days), sales[["price"]].to_numpy()
    expected = gw.fit(table[::2], "units", features="price", **options).predict(X[::2])
    for source, y, by in [(table, "units", "day"), (table[["price"]], table.units, days), (X, table.units, days)]:
        models = gw.fit_each(source, y, by=by, **options)
        assert list(models) == [days[1], days[0]]
        assert_allclose(models[days[0]].predict(X[::2]), expected)
        assert_allclose(models.predict(source, by=by)[::2], expected)
        assert_allclose(models.predict(X, by=days)[::2], expected)


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}], ids=str)
@pytest.mark.filterwarnings("ignore:.*only 10 clusters")
def test_dask_columns_serve_as_labels_and_targets(options, sales):
    table = sales.assign(day=DAYS + pd.to_timedelta(sales.staff % 2 * 12, unit="h"))
    lazy = dd.from_pandas(table, 3)
    expected = gw.fit_each(table, "units", by="day", features="price", **options).coefficients()
    for X, by in (lazy[["price", "day"]], "day"), (lazy[["price", "day"]], lazy.day), (lazy[["price"]], lazy.day):
        found = gw.fit_each(X, lazy.units, by=by, **options).coefficients()
        assert list(found.index) == list(expected.index)
        assert_allclose(found[expected.columns], expected)
    for cluster in lazy.year, lazy[["year"]]:
        models = gw.fit_each(lazy[["price"]], lazy[["units", "staff"]], cluster=cluster, **options)
        assert_same(models["units"], gw.fit(table, "units", features="price", cluster="year", **options))


@pytest.mark.parametrize("storage", [pd.DataFrame, lambda table: dd.from_pandas(table, 2)], ids=["pandas", "dask"])
def test_no_column_of_a_frame_of_targets_is_a_feature(storage, sales):
    table = storage(sales.drop(columns="store"))
    assert gw.fit_each(table, table[["units", "staff"]])["units"].features == ("price", "year")


def test_targets_that_only_share_the_columns_names_keep_them(sales):
    prices = sales[["price", "units"]]
    assert gw.fit_each(prices[:-1], prices[1:].reset_index(drop=True))["units"].features == ("price", "units")
    assert gw.fit_each(sales.drop(columns="store"), np.exp(prices))["units"].features == ("staff", "year")


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}], ids=str)
def test_a_named_column_keeps_its_name(options, sales):
    models = gw.fit_each(sales.price, sales.units, by=sales.store, **options)
    assert models["ely"].features == ("price",)
    assert_allclose(models.predict(sales.price, by=sales.store), models.predict(sales, by="store"))


def test_threads_leave_the_filters_of_warnings_alone(sales):
    models, before = gw.fit_each(sales, "units", by="store", loss="huber"), (warnings.filters, warnings.showwarning)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(models.predict, [sales] * 20))
    assert (warnings.filters, warnings.showwarning) == before
    with pytest.warns(gw.DataWarning, match="1 row"):
        models.predict(sales[:1].assign(price=np.nan))


def test_all_partitions_share_one_order_of_day_and_month():
    days = ["2024-01-01", "2024-02-01", "2024-03-01"]
    models = gw.fit_each({"shop": [*"aaabbb"], "day": days * 2, "y": [0, 31, 60] * 2}, formula="y ~ day", by="shop")
    new = pd.DataFrame({"shop": [*"abab"], "day": ["02/02/2024", "01/02/2024", "01/13/2024", "01/13/2024"]})
    assert_allclose(models.predict(dd.from_pandas(new, 2)).compute(), [32, 1, 12, 12])


@pytest.mark.parametrize("options", [{}, {"errors": "HC1"}])
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, np.array, lambda frame: frame.to_numpy().tolist()])
def test_labels_may_be_a_matrix_of_one_column(kind, options, sales):
    by, rows = kind(sales[["store"]]), sales[["price", "units"]]
    models, expected = gw.fit_each(rows, by=by, **options), gw.fit_each(rows, by=sales.store)
    assert list(models) == list(expected)
    assert_allclose(models.predict(rows, by), expected.predict(rows, sales.store))
    with pytest.raises(ValueError, match="by takes one column, not 2"):
        models.predict(rows, kind(sales[["store", "price"]]))


def test_one_groups_doubt_hides_no_others(sales):
    sales["staff"] = sales.staff.mask(sales.store == "york", 3)
    models = gw.fit_each(sales, formula="units ~ price + staff", by="store", errors="HC1")
    new = {"store": ["bath", "york"], "price": [np.nan, sales.price.mean()], "staff": [3, 4]}
    with pytest.warns(gw.DataWarning, match="for bath: no prediction for 1 row.*for york: staff never varied") as given:
        models.predict(new)
    assert len(given) == 1


def test_all_of_a_groups_warnings_are_given(sales):
    with pytest.warns(gw.DataWarning, match=r"for bath: only \d clusters in staff.*clusters in year.*3 more warned"):
        gw.fit_each(sales, formula="units ~ price", by="store", cluster=["staff", "year"])


def test_a_frames_row_has_the_frames_prediction_for_a_null_that_is_a_level(sales):
    table = sales.assign(alley=np.resize(["NA", "paved", "gravel"], len(sales)))
    models = gw.fit_each(table, formula="units ~ price + alley", by="store")
    new = table.assign(alley=table.alley.mask(table.alley == "NA"))
    assert models.predict(new.iloc[0]) == pytest.approx(models.predict(new)[0])
