"""`Model.test` against statsmodels' Wald tests."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gradwalk as gw
from gradwalk._cli import main

KINDS = {
    "classical": ({}, lambda frame: {}),
    "HC2": ({"errors": "HC2"}, lambda frame: {"cov_type": "HC2"}),
    "HAC": (
        {"errors": "HAC", "lags": 3},
        lambda frame: {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "use_correction": True}},
    ),
    "clustered": ({"cluster": "town"}, lambda frame: {"cov_type": "cluster", "cov_kwds": {"groups": frame.town}}),
}


@pytest.fixture
def frame(rng):
    n = 1500
    frame = pd.DataFrame(rng.normal(3, 1, (n, 3)), columns=["a", "b", "floor area"])
    frame = frame.assign(g=rng.choice(["east", "north, far", "west"], n), firm=rng.permutation(n) % 120)
    frame = frame.assign(town=rng.integers(0, 30, n), w=rng.uniform(0.5, 2, n))
    return frame.assign(y=0.1 * frame.a + frame.b + 0.1 * (frame.g == "west") + rng.normal(size=n) * frame.a)


def with_peer(frame, kind, large, tmp_path):
    """A saved and loaded model, and a function that gives statsmodels' test of {name: factor} = value."""
    options, peer_options = KINDS[kind]
    formula = "y ~ a + b + `floor area` + g" + " + C(firm)" * large
    gw.fit(frame, formula=formula, sample_weight="w", **options).save(tmp_path / "model.json")
    columns = frame[["a", "b", "floor area", "g", *["firm"] * large]]
    design = pd.get_dummies(columns, columns=["g", *["firm"] * large], prefix_sep="=", drop_first=True, dtype=float)
    peer = sm.WLS(frame.y, design.assign(bias=1.0), frame.w).fit(use_t=True, **peer_options(frame))

    def test(equations, values):
        matrix = pd.DataFrame(equations, columns=peer.params.index).fillna(0).to_numpy(float)
        return peer.f_test((matrix, values)), peer.t_test((matrix, values))

    return gw.load(tmp_path / "model.json"), test


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_hypotheses_match_statsmodels(kind, large, frame, tmp_path):
    model, peer = with_peer(frame, kind, large, tmp_path)
    levels = [{"g=north, far": 1}, {"g=west": 1}]
    cases = {
        "a": ([{"a": 1}], [0]),
        "a = 0.1": ([{"a": 1}], [0.1]),
        "b=2*floor area+1": ([{"b": 1, "floor area": -2}], [1]),
        "a = 0, b = 2*`floor area` + 1": ([{"a": 1}, {"b": 1, "floor area": -2}], [0, 1]),
        "-(a + b)/2 == -5e-1": ([{"a": -0.5, "b": -0.5}], [-0.5]),
        "(bias) + 3*a = 1": ([{"bias": 1, "a": 3}], [1]),
        "g=north, far = g=west": ([{"g=north, far": 1, "g=west": -1}], [0]),
        "g": (levels, [0, 0]),
        "C(g) = 0": (levels, [0, 0]),
        "g=north, far = g=west = 0": (levels, [0, 0]),
        "g, b = 1": ([*levels, {"b": 1}], [0, 0, 1]),
        "a = b, b = 1, a = 1": ([{"a": 1}, {"b": 1}], [1, 1]),
    }
    if large:
        cases["firm=7 + a = 1, Intercept"] = [{"firm=7": 1, "a": 1}, {"bias": 1}], [1, 0]
    if large and kind in ("classical", "HC2"):
        cases["firm=7 = firm=70"] = [{"firm=7": 1, "firm=70": -1}], [0]
        cases["firm"] = [{f"firm={level}": 1} for level in range(1, 120)], [0] * 119
        cases["firm, b = 1"] = [*cases["firm"][0], {"b": 1}], [0] * 119 + [1]
    for hypothesis, (equations, values) in cases.items():
        found, (joint, each) = model.test(hypothesis), peer(equations, values)
        assert (found.df, found.denominator_df) == (joint.df_num, joint.df_denom), hypothesis
        assert_allclose([found.F, found.p], [joint.fvalue, joint.pvalue], rtol=1e-7, err_msg=hypothesis)
        if len(equations) == 1:
            assert_allclose([found.estimate, found.std_error], [each.effect.item(), each.sd.item()], rtol=1e-7)
        else:
            assert found.estimate is found.std_error is None


def test_a_joint_test_keeps_its_digits_among_nearly_dependent_features(rng):
    x = 1000 + rng.random(200)
    model = gw.fit(np.column_stack([x, x**2, x**3]), rng.normal(size=200))
    F = model.r2 / 3 / ((1 - model.r2) / model.residual_df)
    assert_allclose(model.test("x1, x2, x3").F, F, rtol=1e-5)


def test_of_dependent_weights_only_what_the_data_decide_is_tested(frame):
    model = gw.fit(frame.assign(c=2 * frame.a + 1), formula="y ~ a + b + c", errors="HC1")
    plain = gw.fit(frame, formula="y ~ a + b", errors="HC1")
    assert_allclose(model.test("a + 2*c = 0.2, b = 1")[1:5], plain.test("a = 0.2, b = 1")[1:5], rtol=1e-7)
    assert_allclose(model.test("(bias) + c")[1:], plain.test("(bias)")[1:], rtol=1e-7)
    for hypothesis in ("a", "a = c", "b = 1, c = 0", "(bias)", "a + 2.001*c"):
        with pytest.raises(ValueError, match=r"cannot decide .* cannot be told from"):
            model.test(hypothesis)


@pytest.mark.parametrize(
    ("formula", "options", "hypothesis", "cause"),
    [
        ("y ~ a + size + C(firm)", {}, "size = 0", "size cannot be told"),
        ("y ~ a + C(firm)", {"cluster": "firm"}, "firm", "alone identifies"),
        ("y ~ a + C(firm)", {"cluster": "town"}, "firm", "between these levels"),
        ("y ~ a + C(firm)", {"errors": "HAC"}, "firm=1 = firm=2", "between these levels"),
        ("y ~ a + once", {"errors": "HC1"}, "once + a", "alone identifies once"),
        ("y ~ a + C(few)", {"cluster": "town"}, "few", "singular"),
        ("y ~ a + C(few)", {"cluster": "town"}, "few, a = 1", "singular"),
        ("y ~ a + b", {"l2": 1}, "a", "need standard errors"),
    ],
)
def test_what_the_data_cannot_decide_is_refused(formula, options, hypothesis, cause, frame):
    frame = frame.assign(size=frame.firm**2.0, once=(frame.index == 5) * 1.0, few=frame.index % 40)
    with pytest.raises(ValueError, match=cause):
        gw.fit(frame, formula=formula, **options).test(hypothesis)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("", "cannot read"),
        ("a = ", "cannot read"),
        ("a b", "cannot read"),
        ("a(b)", "cannot read"),
        ("a > 0", "no coefficient or term '>'"),
        ("ab = 0", "no coefficient or term 'ab'"),
        ("a:b = 0", "no coefficient or term 'a:b'"),
        ("`g=east`", "no coefficient or term 'g=east'; it has 'g=west'"),
        ("a*b = 0", "linear"),
        ("1/a = 1", "linear"),
        ("a/0", "divides by zero"),
        ("a = a", "says nothing"),
        ("a = 0, 2*a = 1", "cannot all be true"),
        ("g = 1", "only be tested against 0"),
        ("g + a", "only be tested against 0"),
    ],
)
def test_a_malformed_hypothesis_is_refused(hypothesis, message, frame):
    with pytest.raises(ValueError, match=message):
        gw.fit(frame, formula="y ~ a + b + g").test(hypothesis)


def test_spaces_within_brackets_make_no_difference(frame):
    model = gw.fit(frame, formula="y ~ poly(a, 2) + log(w):g")
    assert pytest.approx(model.anova().F["poly(a, 2)"]) == model.test("poly(a,2)").F
    assert model.test("log( w ):g=west").p == pytest.approx(model.coefficients().p["log(w):g=west"])


def test_the_shell_tests_a_new_model_and_a_saved_one(frame, tmp_path, capsys):
    frame.to_csv(data := str(tmp_path / "data.csv"), index=False)
    saved, formula = str(tmp_path / "model.json"), "y ~ a + b + g"
    model = gw.fit(frame, formula=formula)
    assert main(["fit", data, "--formula", formula, "--test", "b = 1", "--save", saved]) == 0
    assert f"test of b = 1: F {model.test('b = 1').F:.6g} on 1 and 1,495" in capsys.readouterr().out
    assert main(["show", saved, "--json", "--test", "g", "--test", "a = b"]) == 0
    tests = json.loads(capsys.readouterr().out)["tests"]
    assert tests == [pytest.approx(model.test(hypothesis)._asdict()) for hypothesis in ("g", "a = b")]
