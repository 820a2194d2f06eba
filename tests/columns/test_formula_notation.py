"""Arithmetic, dates and the spellings of other libraries, against columns made by hand, statsmodels and pyfixest."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from prepared import gather, prepare

import gradwalk as gw
from gradwalk._io import csv
from gradwalk.sklearn import GradientDescentRegressor


def generated(rows=600):
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(0, 24 * 900, rows), unit="h")
    frame = pd.DataFrame({"x": rng.uniform(1, 9, rows), "z": rng.normal(size=rows), "lot.area": rng.random(rows)})
    frame = frame.assign(firm=rng.integers(0, 12, rows), year=rng.integers(2003, 2008, rows))
    frame = frame.assign(state=rng.choice(["CA", "NY", "TX"], rows), treated=(frame.firm < 6).astype(int))
    frame = frame.assign(when=pd.Timestamp("2020-01-01", tz="America/New_York") + hours)
    return frame.assign(y=np.exp(0.1 * frame.x + 0.05 * frame.firm + 0.1 * rng.normal(size=rows)))


FRAME = generated()


def design(table, terms, **options):
    return gather(prepare(table, formula=f"y ~ {terms}", **options))[0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ x + I(x^2)", "y ~ x + I(x**2)"),
        ("y ~ poly(x, 3, raw=TRUE)*state", "y ~ (x + I(x**2) + I(x**3))*state"),
        ("y ~ I(-x^2 + 2^-z/3 - 1e-1*x)", "y ~ I(-x**2 + 2**-z/3 - 0.1*x)"),
        ("log(y + 1) ~ exp(z) + log(x, 2) + lot.area", "np.log(y + 1) ~ np.exp(z) + np.log2(x) + Q('lot.area')"),
        ("y ~ relevel(factor(year), ref='2005')", "y ~ C(year, Treatment(2005))"),
        ("y ~ as.factor(firm) + ifelse(z > 0, log(z), 0)", "y ~ C(firm) + np.log(np.where(z > 0, z, 1))"),
        ("y ~ I(state %in% c('CA', 'TX', 'ZZ')) + I(year %in% 2004:2005)", "y ~ I(state != 'NY') + I(year//2 == 1002)"),
        ("y ~ (x > 3)*z + I(!(z < 0) & 'CA' != state)", "y ~ I(x > 3)*z + I((z >= 0) & (state != 'CA'))"),
        ("y ~ state + x %in% state", "y ~ state + x:state"),
        ("I(state == 'CA') ~ x", "I(1*(state == 'CA')) ~ x"),
        ("log(y) - log(x) ~ x + z", "I(np.log(y/x)) ~ x + z"),
        ("scale(y) ~ scale(x)", "standardize(y, ddof=1) ~ standardize(x, ddof=1)"),
        ("y ~ I((x - mean(x))^2) + center(z)", "y ~ I(center(x)**2) + center(z)"),
        ("y ~ splines::ns(x, df=1):z", "y ~ I((x - x.min())/(x.max() - x.min())):z"),
        ("y ~ 1", None),
        ("np.log(y) ~ np.log10(x) + np.abs(z) + np.power(x, 2) + Q('lot.area')", None),
        ("I(y/1000) ~ I(z/x) + C(state, Treatment(reference='NY'))", None),
        ("y ~ I(x > 3):z", None),
        ("y ~ 0 + C(x > 3) + C(np.floor(z/9)):x", None),
    ],
)
def test_the_model_that_statsmodels_fits(ours, theirs):
    model, peer = gw.fit(FRAME, formula=ours), smf.ols(theirs or ours, FRAME).fit()
    assert_allclose(np.sort(model.coefficients().estimate), np.sort(peer.params), rtol=1e-7, atol=1e-12)
    assert_allclose(np.sort(model.coefficients().std_error), np.sort(peer.bse), rtol=1e-7)
    assert model.score(FRAME) == pytest.approx(peer.rsquared)
    assert model.formula == ours


@pytest.mark.parametrize(
    "terms",
    ["x + z | firm + year", "x | firm^year", "z | year^state + firm", "i(year, treated, ref=2005) | firm + year"],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_slopes_that_pyfixest_fits(terms):
    peer = pytest.importorskip("pyfixest").feols(f"y ~ {terms}", FRAME, vcov="iid", fixef_rm="none")
    assert_allclose(gw.fit(FRAME, formula=f"y ~ {terms}").weights[: len(peer.coef())], peer.coef(), rtol=1e-5)


@pytest.mark.parametrize(
    ("terms", "dummies"),
    [
        ("1 | firm", "C(firm)"),
        ("z | firm[x] + year", "z + C(firm)/x + C(year)"),
        ("1 | firm[x, z]", "C(firm)/(x + z)"),
        ("z | firm[[x]]", "z + C(firm):x"),
        ("z | state^year[x]", "z + state:C(year) + state:C(year):x"),
        ("z | state^year^treated", "z + state:C(year):C(treated)"),
        ("i(year, treated, ref=c(2003, 2005))", " + ".join(f"I(treated*(year == {t}))" for t in (2004, 2006, 2007))),
    ],
)
def test_the_bar_spans_what_dummies_do(terms, dummies):
    model = gw.fit(FRAME, formula=f"y ~ {terms}")
    assert_allclose(model.predict(FRAME), smf.ols(f"y ~ {dummies}", FRAME).fit().fittedvalues, rtol=1e-8)


def test_pairs_are_those_that_occur_whatever_their_names():
    table = pd.DataFrame({"a": ["p^q", "p", "p\\", "p"] * 3, "b": ["r", "q^r", "r", "r"] * 3, "y": [1, 2, 3, 4] * 3})
    model = gw.fit(table, formula="y ~ 1 | a^b")
    assert len(model.weights) == 3
    assert_allclose(model.predict(table), table.y)
    with pytest.warns(gw.DataWarning, match=r"unseen category in 'a\^b' \(2\)"):
        assert np.isnan(model.predict({"a": ["p^q", "new", "p"], "b": ["q^r", "r", "r"]})).tolist() == [1, 1, 0]


def test_a_level_that_is_only_compared_may_be_new():
    model = gw.fit(FRAME, formula='y ~ I(state == "CA")')
    assert_allclose(model.predict({"state": ["CA", "NV"]}), [model.bias + model.weights[0], model.bias])
    with pytest.warns(gw.DataWarning, match="missing value in 'state'"):
        assert np.isnan(model.predict({"state": ["CA", None]})).tolist() == [False, True]


def test_integers_do_not_overflow():
    table = pd.DataFrame({"n": np.array([100, 120, -128], np.int8), "m": [2**40, 2**41, 7], "y": [1, 2, 4]})
    assert_allclose(design(table, "I(n*n) + I(m^3)"), np.column_stack([table.n * 1.0, table.m * 1.0]) ** [2, 3])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(a/b)", "line 4, column 'b': division by zero"),
        ("y ~ I(1/(a/b))", "line 4, column 'b': division by zero"),
        ("y ~ C(log(b) > 0)", "line 4, column 'b': log takes"),
        ("y ~ scale(b^-1)", "line 4, column 'b': division by zero"),
        ("I(y/b) ~ a", "line 4, column 'b': division by zero"),
        ("y ~ I((b - 1)^0.5)", "line 4, column 'b': the negative number -1 has no power"),
        ("y ~ exp(a*300)", "line 4, column 'a': exp gives a number too large"),
    ],
)
def test_a_training_row_that_cannot_be_computed_has_its_place(formula, message, tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b,y\n1,2,3\n2,1,5\n3,0,4\n1,5,2\n")
    with pytest.raises(ValueError, match=message):
        gw.fit(path, formula=formula)


def test_a_new_row_that_cannot_be_computed_has_no_prediction():
    model = gw.fit(FRAME, formula="y ~ spline(log(x), 3) + C(1/z > 0)", impute=True)
    with pytest.warns(gw.DataWarning, match="no prediction for 2 row"):
        assert np.isnan(model.predict({"x": [2, 0, 2], "z": [1, 1, 0]})).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "target",
    ["log(y + 1)", "I(y/1000)", "log10(2*y)", "log2(y)", "I(3 - y)", "I(1/y)", "I(y^3)", "I(y^-0.5)", "scale(y)"],
)
def test_a_target_that_can_be_inverted(target):
    table = FRAME.assign(same=design(FRAME.assign(y=FRAME.z, u=FRAME.y), target.replace("y", "u"))[:, 0])
    assert_allclose(gw.fit(table, formula=f"{target} ~ same").predict(table), table.y)
    model = gw.fit(FRAME, formula=f"{target} ~ x")
    low, high = model.predict_interval(FRAME)
    assert np.all((low < model.predict(FRAME)) & (model.predict(FRAME) < high))
    assert np.mean((low < FRAME.y) & (FRAME.y < high)) > 0.9
    assert model.target == "y"


def test_an_interval_across_the_pole_of_a_reciprocal_is_open():
    low, high = gw.fit(FRAME, formula="I(1/y) ~ x").predict_interval({"x": [9]}, 0.99999)
    assert 0 < low[0] < high[0] == np.inf


@pytest.mark.parametrize(
    ("target", "values"),
    [("abs(z)", FRAME.z.abs()), ("I(z^2)", FRAME.z**2), ("I(y/x)", FRAME.y / FRAME.x), ("I(y > 2)", FRAME.y > 2)],
)
def test_a_target_that_cannot_be_inverted(target, values):
    model = gw.fit(FRAME, formula=f"{target} ~ x")
    assert_allclose(model.predict(FRAME[["x"]]), gw.fit(FRAME[["x"]], values * 1.0).predict(FRAME[["x"]]))
    assert model.target == target
    assert "predicted as computed" in model.summary()


def test_a_target_of_several_columns_is_scored_from_the_table():
    model = gw.fit(FRAME.drop(columns="y"), FRAME.y, formula="I(y/x) ~ z")
    assert model.score(FRAME) == model.score(FRAME.rename(columns={"y": "later"}), "later") == pytest.approx(model.r2)
    with pytest.raises(ValueError, match="must be in the table"):
        model.score(FRAME, FRAME.y)


def test_a_rate_may_be_weighted_by_its_denominator():
    model, peer = gw.fit(FRAME, formula="I(y/x) ~ z", sample_weight="x"), smf.wls("I(y/x) ~ z", FRAME, weights=FRAME.x)
    assert_allclose(model.coefficients().std_error, peer.fit().bse)


def test_the_columns_of_a_target_are_never_imputed():
    table = FRAME.assign(x=FRAME.x.mask(FRAME.index < 5), z=FRAME.z.mask(FRAME.index > 590))
    with pytest.warns(gw.DataWarning, match="left out 5 of 600"):
        assert gw.fit(table, formula="I(y/x) ~ x + z", impute=True).rows == 595


CALENDAR = "I(hour(when)) + I(weekday(when)) + I(week(when)) + I(month(when)) + year(when)"


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("source", ["frame", "arrow", "text", "csv", "parquet", "dask"])
def test_the_parts_of_a_date_are_by_its_own_clock(source, zone, tmp_path):
    when = pd.Series(pd.date_range("1968-12-20", periods=600, freq="761h", tz="UTC")).dt.tz_convert(zone)
    frame = pd.DataFrame({"when": when, "y": FRAME.y})
    frame.to_csv(tmp_path / "table.csv", index=False)
    frame.to_parquet(tmp_path / "table.parquet")
    tables = {"frame": frame, "arrow": pa.table(frame), "text": frame.astype({"when": str})}
    table = (tables | {"dask": dd.from_pandas(frame, 3)}).get(source, tmp_path / f"table.{source}")
    parts = [when.dt.hour, when.dt.day_of_week + 1, when.dt.isocalendar().week, when.dt.month, when.dt.year]
    by_hand = gw.fit(X := np.array(parts, float).T, frame.y.to_numpy())
    model = gw.fit(table, formula=f"y ~ {CALENDAR}")
    assert_allclose(model.weights, by_hand.weights)
    assert_allclose(model.predict(frame), by_hand.predict(X))


def test_new_times_are_moved_to_the_zone_of_training():
    model = gw.fit(FRAME, formula="y ~ hour(when) + weekday(when) + I(when >= '2021-01-01')")
    assert len(model.weights) == 23 + 6 + 1
    in_utc = FRAME.when.dt.tz_convert("UTC")
    for when in (in_utc, in_utc.astype(str), FRAME.when.dt.tz_localize(None)):
        assert_array_equal(model.predict(FRAME.assign(when=when)), model.predict(FRAME))


EVERYTHING = (
    "log(y + 1) ~ scale(x) + I(scale(x)^2) + C(z > 0) + I(state == 'CA'):z + month(when)"
    " + i(year, treated, ref=2005) | firm^state + year"
)


@pytest.mark.parametrize("impute", [False, True])
@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_every_source_gives_the_same_model_and_it_survives_saving(impute, tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "FIRST_READ", 4000)
    monkeypatch.setattr(csv, "BLOCK_BYTES", 4000)
    frame = FRAME.assign(**{name: FRAME[name].mask(FRAME.index % 40 == k) for k, name in enumerate(["x", "z", "when"])})
    frame.to_csv(tmp_path / "table.csv", index=False)
    expected = gw.fit(frame, formula=EVERYTHING, impute=impute).predict(frame)
    assert np.isnan(expected).sum() == (0 if impute else 45)
    for table in (tmp_path / "table.csv", dd.from_pandas(frame, 4), frame[::-1]):
        gw.fit(table, formula=EVERYTHING, impute=impute).save(tmp_path / "model.json")
        model = gw.load(tmp_path / "model.json")
        assert model.formula == EVERYTHING
        assert_allclose(model.predict(tmp_path / "table.csv"), expected, rtol=1e-8)
        assert model.predict(frame.iloc[9].to_dict()) == pytest.approx(expected[9])


@pytest.mark.parametrize("formula", ["scale(y) ~ scale(x)", "I(y/x) ~ I(z^2)", "y ~ C(x > 3) | year", "y ~ 1"])
def test_each_group_is_fitted_as_it_would_be_alone(formula):
    models = gw.fit_each(FRAME, formula=formula, by="state")
    for state, rows in FRAME.groupby("state"):
        alone = gw.fit(rows, formula=formula)
        assert_allclose([*models[state].weights, models[state].bias], [*alone.weights, alone.bias], atol=1e-12)


@pytest.mark.parametrize("formula", ["log(y + 1) ~ scale(x) + I(z > 0)", "y ~ 1"])
def test_train_and_the_estimator(formula):
    expected, X = gw.fit(FRAME, formula=formula).predict(FRAME), FRAME.drop(columns="y")
    assert_allclose(gw.train(FRAME, formula=formula).predict(FRAME), expected, rtol=1e-4)
    assert_allclose(GradientDescentRegressor(formula=formula).fit(X, FRAME.y).predict(X), expected)


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        ("log(y) ~ . - state", "log(y) ~ x + `a b` + firm"),
        ("y ~ 0 + . + poly(x, 2) | firm", "y ~ 0 + `a b` + state + poly(x, 2) | firm"),
        ("I(y/x) ~ (. - firm)^2", "I(y/x) ~ `a b` + state + `a b`:state"),
    ],
)
def test_the_dot_is_written_out(formula, written):
    table = FRAME.rename(columns={"z": "a b"})[["x", "a b", "firm", "state", "when", "y"]]
    model = gw.fit(table, formula=formula)
    assert model.formula == written
    assert_array_equal(gw.fit(table, formula=written).weights, model.weights)
    assert gw.fit(table).formula is None


@pytest.mark.parametrize("options", [{"l1": 0.1}, {"l1": "auto"}, {"l2": "auto", "time": "when"}, {"cv": 3}])
def test_the_intercept_alone_is_the_mean_under_any_penalty(options):
    assert gw.fit(FRAME, formula="y ~ 1", **options).predict({"x": 1}) == pytest.approx(FRAME.y.mean())


def test_a_name_may_be_a_number():
    table = {"2019": FRAME.x, "1st": FRAME.z, "y": FRAME.y}
    assert gw.fit(table, formula="y ~ 2019 + 1st + log(2019)").features == ("2019", "1st", "log(2019)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | firm | z ~ treated", "instrumental variables are not supported"),
        ("y ~ x + [z ~ treated]", "instrumental variables are not supported"),
        ("y ~ x + z | z + treated", "both sides of the bar"),
        ("y ~ x | firm | 0 | state", "more than one bar"),
        ("y ~ x | firm*year", r"a\^b for pairs"),
        ("y ~ x + (1 | firm)", "no random effects"),
        ("y ~ x + firm[z]", "only after the bar"),
        ("y ~ bs(x, df=4)", r"'bs'; write spline\(x, k\)"),
        ("y ~ x + offset(z)", r"I\(y - x\)"),
        ("cbind(y, z) ~ x", "fit_each"),
        ("y ~ ns(x, knots=c(2, 4))", "'knots'"),
        ("y ~ C(state, Sum)", "no contrast 'Sum'"),
        ("y ~ C(state, Treatment('ZZ'))", "level 'ZZ'"),
        ("y ~ i(year, x, ref=2004) + i(year, z, ref=2005)", "two baselines"),
        ("y ~ log(poly(x, 2))", "inside another function"),
        ("y ~ data$x", "without its table"),
        ("y ~ x > 3", r"goes in I\(\)"),
        ("y ~ I(1 < x < 3)", "do not chain"),
        ("y ~ I(state == 'Cal')", "level 'Cal'.*its levels are 'CA'"),
        ("y ~ I(state > 'CA')", "'state' is a category"),
        ("y ~ I(x == 'CA')", "of numbers"),
        ("y ~ as.numeric(state)", "'state' is a category"),
        ("y ~ mean(x)", "same in every row"),
        ("y ~ hour(x)", "hour takes dates"),
        ("y ~ scale(0*x)", "sd of the rows"),
        ("y ~ I(x^1000)", "limit"),
        ("y ~ I(x*9^9^9^9)", "limit"),
        ("y ~ I(x + 1/0)", "division by zero"),
        ("y ~ I(x" + "+x" * 5000 + ")", "limit"),
        ("y ~ I(" + "-" * 5000 + "x)", "limit"),
        ("y ~ " + "log(" * 5000 + "x", "limit"),
        ("y ~ " + "scale(" * 15 + "x" + ")" * 15, "limit"),
        ("y ~ " + '"\\' * 30_000, "never closed"),
        ("y ~ " + "1" * 100_000 + "x", "no column"),
        ("y ~ I(x > 1 and z > 1)", "write & "),
        ("y ~ I(~treated)", "write ! "),
        ("y" + "~x" * 5000, "more than one ~"),
    ],
    ids=lambda value: value[:24],
)
def test_refusal(formula, message):
    with pytest.raises(ValueError, match=message):
        gw.fit(FRAME, formula=formula)


def test_a_formula_in_the_wrong_place_is_told_the_right_one():
    for arguments, options in ((("y~x", FRAME), {}), (("y ~ x",), {"data": FRAME}), ((FRAME, "y ~ x"), {})):
        with pytest.raises(ValueError, match=r'formula="y ?~ ?x"'):
            gw.fit(*arguments, **options)


ARITHMETIC = st.recursive(
    st.sampled_from(["x", "z", "2.0", ".5", "3e0"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds(str.format, st.sampled_from(["({})", "-{}", "abs({})", "({})**2", "2**-abs({})"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=100)
@given(ARITHMETIC)
def test_arithmetic_binds_as_it_does_in_pandas(text):
    table = FRAME[["x", "z", "y"]][:20]
    try:
        ours = design(table, f"I(x + {text})")[:, 0]
    except ValueError as error:
        assert "division by zero" in str(error)  # noqa: PT017
    else:
        assert_allclose(ours, table.eval(f"x + {text}"), atol=1e-12)


OPERANDS = st.sampled_from([*"xz.01", "state", "when", "firm", "'CA'", "TRUE", "-2", "c(1, 2)", "ref=1", "raw=T"])
FORMS = [
    "({})",
    "-{}",
    "!{}",
    "{}[{}]",
    "{}[[{}]]",
    *(f"{{}} {sign} {{}}" for sign in ["+", "-", "*", "/", ":", "^", "|", "&", "==", "<", "%in%"]),
]
FORMS += [f"{name}({{}})" for name in ["I", "C", "Q", "log", "scale", "mean", "hour", "year", "i"]]
FORMS += [f"{name}({{}}, {{}})" for name in ["C", "relevel", "poly", "spline", "i", "log", "pmax", "scale"]]
FORMS += ["i({}, {}, {})", "ifelse({}, {}, {})", "poly({}, 2)"]
PARTS = st.recursive(OPERANDS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), *[inner] * 3), max_leaves=7)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@settings(max_examples=300)
@given(st.just("y") | PARTS, PARTS, st.just("") | PARTS.map(" | {}".format))
def test_any_formula_gives_a_model_that_survives_its_file_or_a_clear_error(tmp_path, target, terms, bar):
    try:
        model = gw.fit(FRAME[:60], formula=f"{target} ~ {terms}{bar}")
    except ValueError as error:
        assert type(error) is ValueError  # noqa: PT017
    else:
        model.save(tmp_path / "model.json")
        assert_array_equal(gw.load(tmp_path / "model.json").predict(FRAME[:60]), model.predict(FRAME[:60]))


@pytest.mark.parametrize(
    "tree",
    [
        {"kind": "call", "function": "log", "arguments": []},
        {"kind": "column", "name": "z", "read_as": "number"},
        {"kind": "among", "column": {"kind": "column", "name": "x", "read_as": "number"}, "levels": []},
        {"kind": "text", "value": "x"},
        None,
    ],
)
def test_a_damaged_tree_is_refused(tree, tmp_path):
    gw.fit(FRAME, formula="y ~ log(x)").save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    saved["recipe"]["computed"][0]["expression"] = tree
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="damaged"):
        gw.load(path)


@pytest.mark.parametrize(
    ("terms", "features"),
    [
        ('. - Q("lot.area")', ("x", "z")),
        (". - X", ("z", "lot.area")),
        ("auto(.) - X", ("z", "lot.area")),
        ("auto(. - Q('lot.area'))", ("x", "z")),
        ("z + log(x) - np.log(X)", ("z",)),
    ],
)
def test_a_term_is_taken_away_however_it_is_spelt(terms, features):
    assert prepare(FRAME[["x", "z", "lot.area", "y"]], formula=f"y ~ {terms}").recipe.features == features


def test_a_term_in_ridge_is_limited_like_any_other():
    with pytest.raises(ValueError, match="over 100,000 terms"):
        design(FRAME, "ridge(poly(x, 50, raw=TRUE):poly(z, 50, raw=TRUE):poly(year, 50, raw=TRUE), 2)")


@pytest.mark.parametrize("start", ["", ". + "])
def test_the_plan_of_a_long_formula_can_be_sent_to_a_worker(start):
    plan = prepare(FRAME[["x", "z", "y"]], formula="y ~ " + start + " + ".join(["x", "z"] * 1000)).plan
    assert pickle.loads(pickle.dumps(plan)).recipe.features == ("x", "z")


def test_a_level_is_unseen_though_another_term_of_its_name_knows_it():
    model = gw.fit(FRAME, formula="y ~ i(year, z, ref=c(2003, 2020)) | year")
    with pytest.warns(gw.DataWarning, match="unseen category in 'year'"):
        predictions = model.predict(pd.DataFrame({"year": [2020, 1999, 2004], "z": 1.0}))
    assert_array_equal(np.isnan(predictions), [True, True, False])


@pytest.mark.parametrize(("target", "open_end"), [("exp(z)", 0), ("exp(-z)", 1), ("I(1 - exp(z))", 0)])
def test_an_end_that_cannot_be_restored_is_open(target, open_end):
    ends = gw.fit(FRAME, formula=f"{target} ~ x").predict_interval({"x": 5.0})
    assert ends[open_end] == (-np.inf, np.inf)[open_end]
    assert np.isfinite(ends[1 - open_end])
