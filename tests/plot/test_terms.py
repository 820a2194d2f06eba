"""Coefficients, importance and the penalty path."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from drawn import illegible, legend, line, new_axes

import gradwalk as gw


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_coefficients_show_the_models_own_intervals(ax, houses):
    gw.plot.coefficients(gw.fit(houses, features=["area", "age"], errors="HC1"), ax=ax)
    peer = smf.ols("price ~ area + age", houses).fit(cov_type="HC1", use_t=True)
    assert names(ax) == ["area", "age"]
    np.testing.assert_allclose(line(ax, "95% interval: HC1")[:, 0], peer.params[1:])
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], peer.conf_int()[1:])


def test_several_models_share_lines_by_name(ax, houses):
    models = {"small": gw.fit(houses, features="age"), "lasso": gw.fit(houses, features=["area", "age"], l1=1)}
    gw.plot.coefficients(models, ax=ax)
    assert (names(ax), legend(ax)) == (["age", "area"], ["small", "lasso"])
    np.testing.assert_array_equal(line(ax, "small")[:, 0], [models["small"].weights[0], np.nan])
    np.testing.assert_array_equal(line(ax, "lasso")[:, 0], models["lasso"].weights[::-1])
    assert len(ax.collections) == 1  # the lasso has no intervals


def test_features_choose_the_lines(ax, houses):
    model = gw.fit(houses)
    gw.plot.coefficients(model, features=["region", "(bias)"], ax=ax)
    assert names(ax) == ["region=n", "region=s", "region=w", "(bias)"]
    for options, message in [({"features": "size"}, "no 'size'"), ({"features": []}, "empty"), ({"most": 0}, "most")]:
        with pytest.raises(ValueError, match=message):
            gw.plot.coefficients(model, **options)


def test_a_large_category_does_not_drown_the_rest(rng):
    shop = rng.integers(0, 500, 5000)
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "weak": rng.normal(size=5000)})
    table["y"] = 50 * rng.normal(size=500)[shop] + 0.05 * table["weak"] + rng.normal(size=5000)
    model = gw.fit(table, categorical="shop")
    ax = gw.plot.coefficients(model, ax=new_axes())
    assert names(ax) == ["weak"]
    assert "shop" in ax.get_xlabel()
    assert len(names(gw.plot.coefficients(model, features="shop", ax=new_axes()))) == 20
    assert names(gw.plot.importance(model, ax=new_axes())) == ["shop", "weak"]


def test_importance_is_ranked_and_bounded(ax, rng):
    X = rng.normal(size=(200, 30))
    model = gw.fit(X, X @ np.arange(30))
    gw.plot.importance(model, most=5, ax=ax)
    spreads = np.arange(30) * X.std(axis=0)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], np.sort(spreads)[:-6:-1])
    assert names(ax) == [f"x{j + 1}" for j in np.argsort(-spreads)[:5]]
    assert "5 of 30" in ax.get_xlabel()


def test_a_long_product_of_curves_is_named_by_its_columns(ax, rng):
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=["latitude", "longitude", "y"])
    model = gw.fit(table, formula="y ~ smooth(latitude, 3):smooth(longitude, 3)", l2=1)
    expected = {"smooth(latitude, 3)", "smooth(longitude, 3)", "latitude:longitude"}
    assert set(names(gw.plot.importance(model, ax=ax))) == expected


@pytest.mark.parametrize("plot", [gw.plot.coefficients, gw.plot.importance])
def test_long_and_awkward_names_stay_apart(plot, rng):
    columns = [rf"$\nope$ how satisfied were you with the service on visit {k}" for k in range(12)]
    table = pd.DataFrame(rng.normal(size=(99, 12)), columns=columns).assign(y=rng.normal(size=99) * 1e6)
    ax = plot(gw.fit(table), ax=new_axes(4.8, 4))
    assert len(set(names(ax))) == 12
    assert illegible(ax) == []


@pytest.mark.parametrize("searched", [["l1"], ["l2"], ["l1", "l2"]])
def test_the_penalty_path_marks_the_choice(ax, rng, tmp_path, searched):
    X = rng.normal(size=(80, 20))
    gw.fit(X, X[:, 0] + rng.normal(size=80), **dict.fromkeys(searched, "auto")).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    gw.plot.penalty_path(model, ax=ax)
    path = model.penalty_path
    np.testing.assert_allclose(line(ax, "chosen"), [[getattr(model.objective, searched[0]), path["loss"].min()]])
    curves = [each.get_xydata() for each in ax.lines if not each.get_label().startswith("chosen")]
    assert sorted(np.vstack(curves).tolist()) == sorted(path[[searched[0], "loss"]].to_numpy().tolist())
    assert illegible(ax) == []


def test_without_a_search_there_is_no_penalty_path(pizzeria):
    with pytest.raises(ValueError, match='l1="auto"'):
        gw.plot.penalty_path(gw.fit(pizzeria, l1=1))


def test_an_estimate_that_the_data_cannot_decide_is_blank(ax, rng):
    x, z = rng.normal(size=(2, 40))
    model = gw.fit({"x": x, "twice": 2 * x, "z": z, "y": x + 3 * z})
    gw.plot.coefficients(model, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["", "", "3"]
    assert "cannot decide" in ax.get_xlabel()


def test_a_slope_that_the_data_cannot_decide_is_not_in_the_title(ax):
    table = {"x": [2.0] * 5, "y": [1, 2, 3, 4, 5]}
    assert gw.plot.predictions(gw.fit(table), table, ax=ax).get_title("left") == "The fitted line"
