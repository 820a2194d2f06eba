"""The plot of effects, against `explain` on rows. All the data is generated."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import gradwalk as gw


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def rides(rng):
    when = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 2 * 365 * 24, 3000), "h")
    table = pd.DataFrame({"when": when, "x": rng.uniform(1, 9, 3000), "z": rng.normal(size=3000)})
    table["sky"], table["stop"] = rng.choice(["$a$", "_b", "c"], 3000), [f"s{k}" for k in rng.integers(0, 40, 3000)]
    y = 3 * np.sin(table.x) + table.x * table.z / 9 + (table.sky == "c") * table.z + (table.stop == "s7") * 9
    return table.assign(y=y + table.when.dt.hour / 9 + rng.normal(size=3000))


def panel(model, term):
    return gw.plot.effects(model, terms=term).axes[0]


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("term", ["x", "log(x)", "spline(x, 5)", "poly(x, 3)", "spline(sqrt(x), 4)"])
def test_a_saved_curve_is_the_terms_part_over_the_range_of_its_column(rides, term, tmp_path):
    gw.fit(rides, formula=f"y ~ {term}*sky + z").save(tmp_path / "model.json")
    x, effect = panel(model := gw.load(tmp_path / "model.json"), term).lines[-1].get_data()
    assert (x[0], x[-1]) == (rides.x.min(), rides.x.max())
    assert_allclose(effect, model.explain(pd.DataFrame({"x": x, "sky": "c", "z": 0}))[term], atol=1e-9)


def test_a_few_levels_get_a_curve_each_and_their_names_stay_text(rides):
    model = gw.fit(rides.assign(z=rides.z.mask(rides.x > 8.9)), formula="y ~ sky*z", impute=True)
    ax = panel(model, "sky:z")
    assert [text.strip() for text in texts(ax.get_legend().get_texts())] == ["sky = $a$", "_b", "c"]
    assert not any(text.get_parse_math() for text in ax.get_legend().get_texts())
    z, effect = ax.lines[-1].get_data()
    assert_allclose(effect, model.explain(pd.DataFrame({"z": z, "sky": "c"}))["sky:z"], atol=1e-9)


def test_a_pair_of_numbers_is_a_map(rides):
    model = gw.fit(rides, formula="y ~ spline(x, 3)*z")
    cells = panel(model, "spline(x, 3):z").collections[0].get_array()
    corner = model.explain({"x": rides.x.max(), "z": rides.z.min()})["spline(x, 3):z"]
    assert cells[0, -1] == pytest.approx(corner.item())


def test_only_the_leading_levels_of_many_are_drawn(rides):
    model = gw.fit(rides, formula="y ~ stop")
    ax = panel(model, "stop")
    assert len(ax.patches) == 15
    assert texts(ax.get_yticklabels())[0] == "s7"
    assert ax.patches[0].get_width() == pytest.approx(model.explain({"stop": "s7"})["stop"].item())
    assert "of 40 levels" in ax.get_xlabel()


def test_the_calendar_is_in_order_and_dates_are_dates(rides):
    model = gw.fit(rides, formula="y ~ hour(when) + weekday(when) + month(when) + spline(when, 3)")
    assert texts(panel(model, "weekday(when)").get_xticklabels()) == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert texts(panel(model, "month(when)").get_xticklabels())[:2] == ["Jan", "Feb"]
    day = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=24, freq="h")})
    assert_allclose([bar.get_height() for bar in panel(model, "hour(when)").patches], model.explain(day)["hour(when)"])
    assert "2024" in texts(panel(model, "spline(when, 3)").get_xticklabels())


@pytest.mark.parametrize(
    "terms", ["x*z*sky", "x:stop + hour(when):sky", 'I(x/z) + I((sky == "c")*x) + C(x > 3)', "z | stop[x] + sky"]
)
def test_every_kind_of_term_is_drawn_in_order_of_importance(rides, terms):
    model = gw.fit(rides, formula=f"y ~ {terms}")
    figure = gw.plot.effects(model, most=9)
    figure.canvas.draw()
    assert [title for ax in figure.axes if (title := ax.get_title("left"))] == list(model.importance().index)


def test_terms_of_one_column_share_a_panel(rides, ax):
    model = gw.fit(rides, formula="y ~ x + I(x^2)")
    assert gw.plot.effects(model, ax=ax) is ax.figure
    x, effect = ax.lines[-1].get_data()
    assert_allclose(effect, model.predict(pd.DataFrame({"x": x})) - rides.y.mean(), atol=1e-9)


def test_an_arrays_line_spans_two_deviations(rides):
    x, effect = gw.plot.effects(gw.fit(rides[["x"]].to_numpy(), 3 * rides.x.to_numpy())).axes[0].lines[-1].get_data()
    assert_allclose(x[[0, -1]], rides.x.mean() + 2 * rides.x.std(ddof=0) * np.array([-1, 1]))
    assert_allclose(effect, 3 * (x - rides.x.mean()), atol=1e-9)


def test_what_cannot_be_drawn_is_refused(rides, ax):
    model = gw.fit(rides, formula="y ~ x + z")
    with pytest.raises(ValueError, match="there is no 'w'"):
        gw.plot.effects(model, terms="w")
    with pytest.raises(ValueError, match="one for each"):
        gw.plot.effects(model, terms=["x", "z"], ax=ax)
    with pytest.raises(ValueError, match="no term moves"):
        gw.plot.effects(gw.fit(rides, formula="y ~ x", l1=1e6))


def test_a_model_of_curves_is_summarised_and_pictured_by_its_terms(rides, tmp_path):
    model = gw.fit(rides, formula="y ~ z + spline(x, 25)")
    summary = model.summary()
    assert summary.index("spline(x, 25) ") < summary.index("\nz ") < summary.index("std_error")
    assert "[1]" not in summary + model._repr_html_()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        gw.plot.save_panels(tmp_path / "panels.svg", model, rides)
    assert "effect on y" in (drawn := (tmp_path / "panels.svg").read_text())
    assert "Coefficients" not in drawn


def test_a_flag_gets_a_curve_for_each_value_and_a_skewed_column_a_logarithmic_axis(rides):
    table = rides.assign(flag=(rides.sky == "c") * 1, size=np.exp(3 * rides.z))
    model = gw.fit(table, formula="y ~ hour(when)*smooth(flag) + smooth(size)", l2=1e-3)
    assert texts(panel(model, "hour(when):smooth(flag)").get_legend().get_texts()) == ["flag = 0", "1"]
    assert panel(model, "smooth(size)").get_xscale() == "symlog"
