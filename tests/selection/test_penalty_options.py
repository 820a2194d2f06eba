"""`standardize=`, `bounds=` and `importance()`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog, lsq_linear, minimize
from sklearn.linear_model import ElasticNet

import gradwalk as gw
from gradwalk._cli import main


def make(rows=200, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    return X * np.geomspace(0.1, 10, columns) + 2, X @ rng.standard_normal(columns) + rng.standard_normal(rows)


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "price": rng.normal(50, 10, 300),
            "town": rng.choice(["east", "north", "west"], 300, p=[0.6, 0.3, 0.1]),
            "staff": rng.normal(5, 1, 300),
        }
    )
    effect = table.town.map({"east": 0, "north": -4, "west": 9})
    return table.assign(sales=-0.5 * table.price + 2 * table.staff + effect + rng.standard_normal(300))


@pytest.mark.parametrize("shape", [(200, 6), (40, 900)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_standardize_penalises_features_of_unit_weighted_variance(shape, form):
    X, y = make(*shape)
    s = np.random.default_rng(1).uniform(0.1, 3, len(y))
    spread = np.sqrt(np.average((X - np.average(X, 0, s)) ** 2, 0, s))
    peer = ElasticNet(0.3, l1_ratio=2 / 3, tol=1e-13, max_iter=10**6).fit(X / spread, y, s)
    model = gw.fit(form(X), y, l1=0.4, l2=0.1, standardize=True, sample_weight=s)
    assert model.weights * spread == pytest.approx(peer.coef_, abs=1e-6)


def test_standardize_leaves_levels_alone(shops):
    model = gw.fit(shops, l2=0.3, standardize=True)
    spreads = shops[["price", "staff"]].std(ddof=0)
    scaled = shops.assign(**shops[spreads.index] / spreads)
    assert model.predict(shops) == pytest.approx(gw.fit(scaled, l2=0.3).predict(scaled))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize(
    ("bounds", "lower", "upper"),
    [
        ((0, None), 0, np.inf),
        ((-np.inf, 0), -np.inf, 0),
        ([-0.1, 0.2], -0.1, 0.2),
        ((1, 2), 1, 2),
        (([0, None, 0, -1, 0, 0], np.arange(1, 7)), [0, -np.inf, 0, -1, 0, 0], np.arange(1, 7)),
        ({"x2": (0.5, None), 2: (None, 0)}, [-np.inf, 0.5, *[-np.inf] * 4], [np.inf, np.inf, 0, *[np.inf] * 3]),
    ],
)
def test_bounds_equal_scipys(form, fit_bias, bounds, lower, upper):
    X, y = make()
    model = gw.fit(form(X), y, bounds=bounds, fit_bias=fit_bias)
    centred = (X - fit_bias * X.mean(axis=0), y - fit_bias * y.mean())
    assert model.weights == pytest.approx(lsq_linear(*centred, (lower, upper), "bvls", tol=1e-14).x, abs=1e-10)
    assert ((model.weights >= lower) & (model.weights <= upper)).all()


def test_bounds_with_huber_loss_and_a_standardized_penalty():
    X, y = make()
    model = gw.fit(X, y, loss=gw.Huber(1), l2=0.1, standardize=True, bounds=(-0.05, 0.3))

    def objective(line):
        r = np.abs(X @ line[:-1] + line[-1] - y)
        return np.where(r < 1, r * r / 2, r - 0.5).mean() + 0.1 * X.var(axis=0) @ line[:-1] ** 2

    peer = minimize(objective, np.zeros(7), bounds=[(-0.05, 0.3)] * 6 + [(None, None)], tol=1e-14)
    assert model.loss == pytest.approx(peer.fun, rel=1e-7)
    assert -0.05 <= model.weights.min() <= model.weights.max() <= 0.3


def test_bounds_with_quantile_loss():
    X, y = make(60)
    costs = np.r_[np.zeros(7), np.full(60, 0.3), np.full(60, 0.7)] / 60
    limits = [(0, 0.4)] * 6 + [(None, None)] + [(0, None)] * 120
    peer = linprog(costs, A_eq=np.c_[X, np.ones(60), np.eye(60), -np.eye(60)], b_eq=y, bounds=limits)
    assert gw.fit(X, y, loss=gw.Quantile(0.3), bounds=(0, 0.4)).loss == pytest.approx(peer.fun, rel=1e-7)


def test_bounds_by_column_and_level(shops):
    model = gw.fit(shops, bounds={"town=west": (0, 5), "town": (-1, 1), "price": (0, None)})
    assert dict(zip(model.features, model.weights, strict=True)) | {"staff": None} == {
        "price": 0,
        "town=north": -1,
        "town=west": 5,
        "staff": None,
    }


def test_bounds_that_hold_nothing_are_no_bounds():
    assert "std_error" in gw.fit(*make(), bounds=(None, np.inf)).coefficients()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (0, "must be a pair"),
        ((0, 1, 2), "must be a pair"),
        ((1, 0), "the lower is 1 and the upper is 0"),
        ((np.nan, 0), "the lower is nan"),
        ((np.inf, None), "leave no value"),
        (("0", None), "must hold numbers"),
        (([0, 1], None), "None, a number or 4 numbers"),
        ({"prise": (0, 1)}, "did you mean 'price'"),
        ({"price": 3}, "bounds of 'price' must be a pair"),
    ],
)
def test_bad_bounds_are_refused(shops, bounds, message):
    with pytest.raises(ValueError, match=message):
        gw.fit(shops, bounds=bounds)


def test_importance_is_the_spread_of_each_terms_part(shops, tmp_path):
    s = np.random.default_rng(1).uniform(0.1, 3, 300)
    model = gw.fit(shops, sample_weight=s)
    held_still = {"price": 0, "staff": 0, "town": "east"}
    parts = {name: model.predict(shops) - model.predict(shops.assign(**{name: x})) for name, x in held_still.items()}
    expected = pd.Series({name: np.cov(part, aweights=s, ddof=0) ** 0.5 for name, part in parts.items()})
    assert model.importance().index.tolist() == ["price", "town", "staff"]
    assert model.importance().to_dict() == pytest.approx(expected.to_dict())
    model.save(tmp_path / "m.json")
    assert gw.load(tmp_path / "m.json").importance().equals(model.importance())


@pytest.mark.parametrize("trainer", [gw.fit, gw.train])
def test_importance_of_arrays(trainer):
    X, y = make()
    model = trainer(X, y)
    assert model.importance().sort_index().to_numpy() == pytest.approx((X * model.weights).std(axis=0))


def test_a_file_with_no_spreads_says_so(tmp_path):
    gw.fit(*make()).save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"decomposition": None}))
    with pytest.raises(ValueError, match="fit it again"):
        gw.load(path).importance()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--l1 auto --cv 4 --no-standardize", {"l1": "auto", "cv": 4, "standardize": False}),
        ("--l2 0.5 --standardize --bounds 0:", {"l2": 0.5, "standardize": True, "bounds": (0, None)}),
        ("--bounds=-0.1:0.1 --cv 3", {"bounds": (-0.1, 0.1), "cv": 3}),
        ("--bounds price=-0.2: --bounds town=west=:1", {"bounds": {"price": (-0.2, None), "town=west": (None, 1)}}),
    ],
)
def test_the_shell(shops, tmp_path, flags, options):
    shops.to_csv(tmp_path / "shops.csv", index=False)
    assert not main(["fit", str(tmp_path / "shops.csv"), "--save", str(tmp_path / "m.json"), *flags.split()])
    saved, expected = gw.load(tmp_path / "m.json"), gw.fit(shops, **options)
    assert saved.weights == pytest.approx(expected.weights)
    assert saved.held_out == (expected.held_out and pytest.approx(expected.held_out))


def test_json_gives_the_choice_and_its_score(shops, tmp_path, capsys):
    shops.to_csv(tmp_path / "shops.csv", index=False)
    assert not main(["fit", str(tmp_path / "shops.csv"), "--l2", "auto", "--groups", "town", "--cv", "3", "--json"])
    printed, expected = json.loads(capsys.readouterr().out), gw.fit(shops, l2="auto", groups="town", cv=3)
    assert (printed["l2"], printed["held_out"]["rmse"]) == pytest.approx(
        (expected.objective.l2, expected.held_out.rmse)
    )


def test_a_start_outside_the_bounds_is_never_the_result():
    rng = np.random.default_rng(0)
    X, y, start = rng.normal(size=(30, 2)) * [1e5, 1], rng.normal(size=30), ([0.1, 0.1], 0)
    cold, warm = gw.fit(X, y, bounds=(1, 2)), gw.fit(X, y, bounds=(1, 2), start=start)
    assert warm.converged
    np.testing.assert_allclose(warm.weights, cold.weights)


def test_momentum_past_the_bounds_is_never_the_result():
    X = sparse.random(300, 4200, 0.01, format="csr", random_state=1)
    y = np.random.default_rng(1).normal(size=300)
    model = gw.fit(X, y, bounds=(0, 0.05), loss=gw.Huber(1), l2=0.01)
    assert (model.solver, model.converged) == ("FISTA", True)
    assert (model.weights.min(), model.weights.max()) == (0, 0.05)
