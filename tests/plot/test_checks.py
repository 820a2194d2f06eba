"""The plots that check a fit: predictions, residuals, the Q–Q plot and influence."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from drawn import illegible, labels, legend, line, new_axes, points, ticks
from matplotlib.figure import Figure
from scipy import stats

import gradwalk as gw
from gradwalk.plot import _sample

ROW_PLOTS = [gw.plot.predictions, gw.plot.residuals, gw.plot.qq, gw.plot.influence]


def test_a_line_with_no_bias_reaches_the_origin(ax, pizzeria):
    table = pizzeria[pizzeria["Reservations"] > 10]
    gw.plot.predictions(gw.fit(table, fit_bias=False), table, ax=ax)
    assert line(ax, "the line")[0].tolist() == [0, 0]


@pytest.mark.parametrize("ones_first", [True, False])
@pytest.mark.parametrize("as_frame", [True, False])
def test_a_column_of_ones_still_gives_a_line(ax, pizzeria, ones_first, as_frame):
    x, y = pizzeria.to_numpy().T
    X = pd.DataFrame({"one": np.ones(30), "x": x}).iloc[:, :: 1 if ones_first else -1]
    X = X if as_frame else X.to_numpy()
    gw.plot.predictions(gw.fit(X, y, fit_bias=False), X, y, ax=ax)
    np.testing.assert_array_equal(points(ax), pizzeria)
    grid, heights = line(ax, "the line").T
    np.testing.assert_allclose(heights, np.polyval(np.polyfit(x, y, 1), grid))
    assert ax.get_title("left") == "The line: weight {:.3g}, intercept {:.3g}".format(*np.polyfit(x, y, 1))


def test_a_formula_of_one_column_is_a_curve_in_the_tables_units(ax, houses):
    gw.plot.predictions(gw.fit(houses, formula="log(price) ~ poly(area, 3)"), houses, ax=ax)
    np.testing.assert_allclose(points(ax), houses[["area", "price"]])
    grid, heights = line(ax, "the curve").T
    np.testing.assert_allclose(
        np.log(heights), np.polyval(np.polyfit(houses["area"], np.log(houses["price"]), 3), grid)
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("area", "price")


@pytest.mark.parametrize("beside", [False, True])
def test_a_transformed_target_is_predicted_in_its_unit_and_checked_on_its_scale(houses, beside):
    model = gw.fit(houses, formula="log(price) ~ .")
    data = (houses.drop(columns="price"), houses["price"].to_numpy()) if beside else (houses,)
    price, predicted = houses["price"], model.predict(houses)
    ax = gw.plot.predictions(model, *data, ax=new_axes())
    np.testing.assert_allclose(points(ax), np.c_[price, predicted])
    assert ax.get_xscale() == ax.get_yscale() == "log"
    ax = gw.plot.residuals(model, *data, ax=new_axes())
    np.testing.assert_allclose(points(ax), np.log(np.c_[predicted, price / predicted]), atol=1e-12)
    assert ax.get_xlabel() == "predicted log(price)"


def test_a_curves_rows_stay_paired_across_a_files_chunks(ax, tmp_path):
    x = np.arange(1, 600_001)
    pd.DataFrame({"x": x, "y": x % 7}).to_csv(tmp_path / "rows.csv", index=False)
    gw.plot.predictions(gw.fit(tmp_path / "rows.csv", formula="y ~ spline(x, 9)"), tmp_path / "rows.csv", ax=ax)
    np.testing.assert_array_equal(points(ax)[:, 0] % 7, points(ax)[:, 1])


def test_imputed_rows_are_drawn_or_counted(houses):
    houses.loc[:9, "area"] = np.nan
    model = gw.fit(houses, "price", features="area", impute=True)
    assert len(points(gw.plot.residuals(model, houses, ax=new_axes()))) == 300
    assert "not shown: 10 row" in gw.plot.predictions(model, houses, ax=new_axes()).get_xlabel()


def test_the_trend_finds_a_bend(ax, rng):
    x = rng.uniform(-1, 1, 2000)
    y = 5 * x + x * x + rng.normal(0, 0.05, 2000)
    predicted, trend = line(gw.plot.residuals(gw.fit(x, y), x, y, ax=ax), "trend").T
    np.testing.assert_allclose(trend, ((predicted - 1 / 3) / 5) ** 2 - 1 / 3, atol=0.08)


def test_a_right_quantile_fit_has_a_level_trend_and_is_not_called_perfect(rng):
    X = rng.normal(size=(4000, 2))
    y = X @ [3, 1] + rng.normal(size=4000)
    model = gw.fit(X, y, loss=gw.Quantile(0.9))
    for plot in (gw.plot.predictions, gw.plot.residuals):
        ax = plot(model, X, y, ax=new_axes())
        assert not any("perfect" in text for text in legend(ax))
        assert "predicted 0.9 quantile of y" in ax.get_xlabel() + ax.get_ylabel()
    assert np.abs(line(ax, "trend")[1:-1, 1]).max() < 0.25  # the mean residual is −1.28


@pytest.mark.parametrize("source", ["arrays", "frame", "file", "dask"])
def test_the_worst_rows_are_named_even_outside_the_sample(ax, rng, tmp_path, monkeypatch, source):
    monkeypatch.setattr(_sample, "MOST_ROWS", 2000)
    table = pd.DataFrame({"x": rng.normal(size=300_000)})
    table["y"] = table["x"] + rng.normal(size=300_000)
    table.loc[[7, 150_000, 299_999], "y"] += [40, -60, 80]
    model, names = gw.fit(table), ["299999", "150000", "7"]
    data = (table["x"].to_numpy(), table["y"].to_numpy())
    if source != "arrays":
        table.loc[3, "y"] = np.nan  # a row that is left out still counts
    if source == "frame":
        data, names = (table.rename(index="shop {}".format),), [f"shop {name}" for name in names]
    elif source == "file":
        table.to_csv(tmp_path / "rows.csv", index=False, float_format="%.3f")
        data = (tmp_path / "rows.csv",)
    elif source == "dask":
        data = (dd.from_pandas(table, npartitions=5),)
    gw.plot.residuals(model, *data, ax=ax)
    assert list(labels(ax)) == names
    np.testing.assert_allclose(line(ax, "worst rows")[:, 1], [80, -60, 40], atol=4)

    ax = gw.plot.influence(model, *data, ax=new_axes())
    assert len(points(ax)) <= 10_000
    largest = model.influence(table)["cooks_distance"].idxmax()
    assert next(iter(labels(ax))).removeprefix("shop ").startswith(f"{largest}:")


def test_an_exact_fit_has_no_worst_rows(ax):
    x = np.arange(20) / 7
    assert labels(gw.plot.residuals(gw.fit(x, 3 * x), x, 3 * x, ax=ax)) == {}


@pytest.mark.parametrize("weighted", [False, True])
def test_the_qq_plot_sorts_the_scaled_residuals(ax, pizzeria, rng, weighted):
    x, y = pizzeria.to_numpy().T
    s = rng.uniform(0.2, 5, 30) if weighted else np.ones(30)
    table = pizzeria.assign(s=s)
    gw.plot.qq(gw.fit(table, "Pizzas", sample_weight="s"), table, ax=ax)
    scaled = sm.WLS(y, sm.add_constant(x), s).fit().wresid
    expected = stats.norm.ppf((np.arange(30) + 0.5) / 30), np.sort(stats.zscore(scaled))
    np.testing.assert_allclose(points(ax), np.column_stack(expected))


def test_a_long_qq_plot_keeps_its_tails(ax, rng):
    x, y = rng.standard_t(3, (2, 50_000))
    model = gw.fit(x, y)
    drawn = points(gw.plot.qq(model, x, y, ax=ax))[:, 1]
    assert len(drawn) == 10_000
    np.testing.assert_allclose(drawn[-100:], np.sort(stats.zscore(y - model.predict(x)))[-100:])


def test_influence_agrees_with_statsmodels(ax, pizzeria):
    table = pizzeria.astype(float).rename(index="evening {}".format)
    table.iloc[4] = 45, 40
    x, y = table.to_numpy().T
    gw.plot.influence(gw.fit(table), table, ax=ax)
    peer = sm.OLS(y, sm.add_constant(x)).fit().get_influence()
    np.testing.assert_allclose(points(ax), np.c_[peer.hat_matrix_diag, peer.resid_studentized_external])
    assert next(iter(labels(ax))) == f"evening 4: {peer.cooks_distance[0][4]:.3g}"
    h, t = line(ax, "distance 1").T
    np.testing.assert_allclose(28 * t * t / (27 + t * t) * h / (2 * (1 - h)), 1)
    assert illegible(ax) == []


def test_influence_needs_least_squares(pizzeria):
    with pytest.raises(ValueError, match="influence"):
        gw.plot.influence(gw.fit(pizzeria, l2=1), pizzeria)


@pytest.mark.parametrize("scale", [1e-7, 1, 1e3, 1e7, 1e20])
@pytest.mark.parametrize("plot", ROW_PLOTS)
def test_no_text_overlaps_or_is_clipped(houses, plot, scale):
    target = "the price, in $, that was paid (before fees, in $) " * 2
    table = houses.assign(price=houses["price"] * scale).rename(columns={"price": target})
    assert illegible(plot(gw.fit(table), table, ax=new_axes(4.8, 4))) == []


def test_large_ticks_are_shortened_without_loss(ax):
    x = np.linspace(0, 1.5e6, 9)
    gw.plot.predictions(gw.fit(x, 1e9 + np.arange(9) % 4), x, 1e9 + np.arange(9) % 4, ax=ax)
    assert {"0", "1M"} <= {tick.get_text() for tick in ticks(ax.xaxis)}
    assert len({tick.get_text() for tick in ticks(ax.yaxis)}) == len(ticks(ax.yaxis))


def test_the_band_of_a_weighted_fit_does_not_depend_on_the_weights_unit(rng):
    table = pd.DataFrame({"x": rng.normal(size=80), "s": rng.uniform(1, 4, 80), "y": rng.normal(size=80)})
    bands = []
    for rows in (table, table.assign(s=table.s * 1e6)):
        ax = gw.plot.predictions(gw.fit(rows, sample_weight="s"), rows, ax=Figure().subplots())
        bands.append(ax.collections[1].get_paths()[0].vertices)
    assert "band, at the median sample weight" in ax.collections[1].get_label()
    np.testing.assert_allclose(*bands)
