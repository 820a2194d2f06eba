"""Formulas, against statsmodels and SciPy; and what is not a formula is refused and never run."""

import json
from functools import reduce

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from prepared import gather, prepare
from scipy.interpolate import CubicSpline

import gradwalk as gw
from gradwalk._columns import functions
from gradwalk._io import csv


def generated(rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(1, 9, rows), "lot area": rng.lognormal(size=rows)})
    frame = frame.assign(g=rng.choice([*"pqr"], rows), h=rng.choice([*"uv"], rows), n=rng.integers(1, 5, rows))
    return frame.assign(y=np.exp(np.sin(frame.a) + (frame.g == "q") + 0.1 * rng.normal(size=rows)))


FRAME = generated()
FORMULAS = [
    *("a", "a + g", "a*g", "g*h", "a:g", "a + a:g", "g + a:g", "g + g:h", "g/h", "0 + g + h", "0 + a:g + h", "g - 1"),
    *("g:h", "a + a:g:h"),
    *("0 + g:h", "a*g*h", "(a + g + h)**2", "C(n) + n:a", "log(a)*sqrt(n) + log1p(a)", "a*g - g", "a:n + a:g"),
]


@pytest.mark.parametrize("terms", FORMULAS)
def test_the_model_that_statsmodels_fits(terms):
    model = gw.fit(FRAME, formula=f"y ~ {terms}")
    peer = smf.ols(f"y ~ {terms}".replace("log", "np.log").replace("sqrt", "np.sqrt"), FRAME).fit()
    assert_allclose(model.predict(FRAME), peer.fittedvalues, rtol=1e-8)
    assert_allclose(np.sort(model.coefficients().estimate), np.sort(peer.params), rtol=1e-7)
    assert_allclose(np.sort(model.coefficients().std_error), np.sort(peer.bse), rtol=1e-7)


@pytest.mark.parametrize(
    ("formula", "features"),
    [
        ("y ~ a*g", ("a", "g=q", "g=r", "a:g=q", "a:g=r")),
        ("y ~ 0 + g:h", ("g=p:h=u", "g=q:h=u", "g=r:h=u", "g=p:h=v", "g=q:h=v", "g=r:h=v")),
        ("y ~ . - g - h - n", ("a", "lot area")),
        ("~ log(`LOT AREA`) + poly(log(a), degree=2)", ("log(lot area)", "poly(log(a), 2)[1]", "poly(log(a), 2)[2]")),
        ("n ~ . - g - h - y + spline(a, 2)", ("lot area", "spline(a, 2)[1]", "spline(a, 2)[2]")),
        ("(a + n)^2", ("a", "n", "a:n")),
    ],
)
def test_names(formula, features):
    assert gw.fit(FRAME, formula=formula).features == features


def test_a_lone_interaction_has_one_coefficient_a_cell():
    model = gw.fit(FRAME, formula="y ~ g:h:C(n)")
    assert len(model.coefficients().dropna()) == 3 * 2 * 4
    assert_allclose(model.predict(FRAME), FRAME.groupby(["g", "h", "n"]).y.transform("mean"))


def test_a_column_as_numbers_and_as_a_category():
    model = gw.fit(FRAME, formula="y ~ n + C(n)", l2=0.1)
    assert set(model.importance().index) == {"n", "C(n)"}
    assert model.predict({"n": 3}) == pytest.approx(model.predict({"n": [3]})[0])


def test_the_dot_leaves_out_ids_and_what_is_dropped():
    table = FRAME.assign(Id=range(400), day="2024-01-01")
    model = gw.fit(table, formula="y ~ .*h", drop=["g", "lot area"], sample_weight="n")
    assert (model.features, list(model.left_out)) == (("a", "h=v", "a:h=v"), ["Id", "day"])


def test_poly_is_well_conditioned_far_from_zero():
    year = np.arange(1900.0, 2020)
    y = ((year - 1950) / 50) ** 9
    X = gather(prepare({"year": year, "y": y}, formula="y ~ poly(year, 9)"))[0]
    assert_allclose(X.T @ X / 120, np.eye(9), atol=1e-9)
    assert gw.fit({"year": year, "y": y}, formula="y ~ poly(year, 9)").predict({"year": 2050}) == pytest.approx(512)


@pytest.mark.parametrize("degree", [1, 2, 5])
def test_spline_is_the_natural_one_through_the_quantiles(degree, rng):
    knots = np.quantile(FRAME.a, np.linspace(0, 1, degree + 1))
    curve = CubicSpline(knots, heights := rng.normal(size=degree + 1), bc_type="natural")
    model = gw.fit(FRAME, curve(FRAME.a), formula=f"spline(a, {degree})")
    assert_allclose(model.weights, heights[1:] - heights[0])
    beyond = heights[[0, -1]] + curve(knots[[0, -1]], 1) * [-3, 7]
    assert_allclose(model.predict({"a": [knots[0] - 3, knots[-1] + 7, 4]}), [*beyond, curve(4)])


def test_a_distribution_is_the_same_however_the_rows_are_cut(rng, monkeypatch):
    monkeypatch.setattr(functions, "MOST_BINS", 500)
    values = np.append(rng.normal(size=9000) + 0.5, np.zeros(3000))
    whole, parts = functions.Distribution.of(values), np.split(np.sort(values), [0, 7, 5000, 5001])
    for ours, theirs in zip(
        reduce(functions.Distribution.merge, map(functions.Distribution.of, parts)), whole, strict=True
    ):
        assert_array_equal(ours, theirs)
    assert_allclose(whole.quantiles(shares := np.linspace(0, 1, 9)), np.quantile(values, shares), atol=0.01)


def test_every_source_gives_the_same_model_and_it_survives_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "FIRST_READ", 2000)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 2000)
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    formula = "log(y) ~ spline(a, 4)*h + poly(log(`lot area`), 3) + C(n) + g"
    expected = gw.fit(FRAME, formula=formula)
    for table in (tmp_path / "table.csv", dd.from_pandas(FRAME, 5), FRAME[::-1]):
        gw.fit(table, formula=formula).save(tmp_path / "model.json")
        model = gw.load(tmp_path / "model.json")
        assert model.recipe == expected.recipe
        assert_allclose(np.asarray(model.predict(dd.from_pandas(FRAME, 2))), expected.predict(FRAME), rtol=1e-9)


@pytest.mark.parametrize("name", ["log", "log1p", "sqrt"])
def test_a_transformed_target(name):
    forward, inverse = getattr(np, name), {"log": np.exp, "log1p": np.expm1, "sqrt": np.square}[name]
    model, by_hand = gw.fit(FRAME, formula=f"{name}(y) ~ a"), gw.fit(FRAME.a.to_numpy(), forward(FRAME.y))
    X = FRAME.a.to_numpy()
    for rows in (FRAME, X):
        assert_allclose(model.predict(rows), inverse(by_hand.predict(X)))
        assert_allclose(model.predict_interval(rows, 0.5), inverse(by_hand.predict_interval(X, 0.5)))
        assert model.score(rows, FRAME.y) == pytest.approx(by_hand.r2)
        assert_allclose(model.influence(rows, FRAME.y).residual, by_hand.influence(X, forward(FRAME.y)).residual)
    assert (model.loss, model.score(FRAME)) == pytest.approx((by_hand.loss, by_hand.r2))
    assert f"on the scale of {name}(y)" in model.summary()
    assert_allclose(model.predict(FRAME.assign(y=-5)), model.predict(FRAME))


@pytest.mark.parametrize("trainer", [gw.fit, gw.train, gw.hill_climb])
def test_every_trainer(trainer):
    model = trainer(FRAME, formula="log(y) ~ 0 + sqrt(a)")
    assert (model.bias, model.fit_bias) == (0, False)
    assert_allclose(model.weights, trainer(np.sqrt(FRAME.a), np.log(FRAME.y), fit_bias=False).weights)


def test_the_log_of_zero_is_an_error_with_its_place(tmp_path):
    (path := tmp_path / "table.csv").write_text("x,y\n1,2\n,3\n2,5\n0,7\n3,-1\n")
    with pytest.warns(gw.DataWarning), pytest.raises(ValueError, match=r"line 5, column 'x': log .* positive, not 0"):
        gw.fit(path, formula="y ~ log(x)")
    with pytest.raises(ValueError, match="line 6, column 'y': sqrt"):
        gw.fit(path, formula="sqrt(y) ~ x", impute=True)
    model = gw.fit(FRAME, formula="y ~ log(a):g")
    with pytest.warns(gw.DataWarning, match=r"1 row.*'log\(a\)' cannot be computed \(1\)$"):
        assert np.isnan(model.predict({"a": [1, -1], "g": "p"})).tolist() == [False, True]
    with pytest.warns(gw.DataWarning):
        assert np.isnan(model.predict({"a": [1, None], "g": "p"})).tolist() == [False, True]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ tan(a)", "no function 'tan'"),
        ("y ~ __import__('os')", "no function"),
        ("y ~ {a + 1}", "out of place"),
        ("y ~ log(a + 1", "bracket"),
        ("y ~ lot area", "backticks"),
        ("y ~ a n", "sign"),
        ("y ~ a +", "sign"),
        ("y ~ (a", "bracket"),
        ("y ~ poly(a)", "whole number"),
        ("y ~ poly(n, 4)", "more than 4 distinct"),
        ("y ~ log(g)", "'g' is a category"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ a^2", "use poly"),
        ("y ~ n + log(a) ** 2", "use poly"),
        ("y ~ (a + n - 1)^2", "outside all brackets"),
        ("y ~ (0 + a)", "outside all brackets"),
        ("y ~ 0 + poly(a, 2)", "miss the origin"),
        ("y ~ a + y", "cannot be a feature"),
        ("y + a ~ n", "left of the ~"),
        ("y ~ a ~ n", "more than one ~"),
        ("y ~ " + "*".join(f"log(a + {k})" for k in range(30)), "limit"),
        ("y ~ .^999999", "limit"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "brackets"),
        (7, "must be text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusal(formula, message):
    with pytest.raises(ValueError, match=message):
        gw.fit(FRAME, formula=formula)


PIECES = [
    *"agny.+-*/:^~(),01`{}'",
    " ",
    "2",
    "**",
    "%in%",
    "C(",
    "log(",
    "poly(",
    "spline(",
    ", 2)",
    "print(",
    "`lot area`",
]
SIGNS = st.sampled_from(["+", "-", "*", ":", "/", " %in% "])
ATOMS = st.sampled_from([*"agn.01", "C(n)", "log(a)", "poly(a, 2)", "spline(`lot area`, 3)"])
SOUND = st.recursive(
    ATOMS, lambda inner: st.builds("({}{}{}){}".format, inner, SIGNS, inner, st.sampled_from(["", "^2"])), max_leaves=4
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | SOUND | st.text(max_size=8))
def test_any_text_gives_a_design_or_a_clear_error(text):
    try:
        prepared = prepare(FRAME[:40], formula=f"y ~ {text}")
    except ValueError as error:
        assert type(error) is ValueError  # noqa: PT017
    else:
        X = gather(prepared)[0]
        assert X.shape == (40, len(set(prepared.recipe.features)))
        assert np.isfinite(X).all()


def test_a_model_file_can_name_only_the_listed_functions(tmp_path):
    gw.fit(FRAME, formula="log(y) ~ log(a)").save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    saved["recipe"]["computed"][0]["expression"]["function"] = "eval"
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="malformed in its computed inputs"):
        gw.load(path)


@pytest.mark.parametrize("formula", ["y ~ n + g + a:g", "y ~ n + g/a", "y ~ 0 + g + a + n", "y ~ n + a*g"])
def test_a_category_of_one_level_keeps_its_slope_and_intercept(formula):
    table = FRAME.assign(g="only")
    assert_allclose(gw.fit(table, formula=formula).predict(table), gw.fit(table, formula="y ~ a + n").predict(table))


@pytest.mark.parametrize("source", ["frame", "nullable", "file", "dask"])
@pytest.mark.parametrize("formula", ["y ~ a:flag", "y ~ flag/a", "y ~ 0 + flag + a", "y ~ a*flag"])
def test_true_and_false_are_two_levels(formula, source, tmp_path):
    frame = FRAME.assign(flag=FRAME.g == FRAME.g.iloc[0])
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    tables = {"frame": frame, "nullable": frame.convert_dtypes(), "file": path, "dask": dd.from_pandas(frame, 2)}
    model, words = gw.fit(tables[source], formula=formula), frame.replace({"flag": {True: "on", False: "off"}})
    for new in (frame, frame.astype({"flag": int})):
        assert_allclose(model.predict(new), gw.fit(words, formula=formula).predict(words))
