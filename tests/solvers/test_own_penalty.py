"""A penalty with its own proximal step is minimised, or refused. The example is a group lasso."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import noisy
from scipy import sparse

import gradwalk as gw
from gradwalk._objective.objective import Objective
from gradwalk._objective.penalties import Penalty

GROUPS = (0, 0, 0, 1, 1, 1, 2, 2, 2)


@dataclass(frozen=True)
class GroupLasso(Penalty):
    """l1 times the length of each group's weights."""

    groups: tuple[int, ...] = field(kw_only=True)

    def lengths(self, w):
        return np.sqrt(np.bincount(self.groups, (self.scale * w) ** 2))

    def value(self, w):
        return float(self.l1 * self.lengths(w).sum() + np.sum(self.l2_strength * w * w))

    def proximal_step(self, w, step):
        threshold = step * self.scale**2 * self.l1
        lengths = self.lengths(w)[list(self.groups)]
        return w * np.maximum(lengths - threshold, 0) / np.where(lengths > 0, lengths, 1)


@pytest.fixture(autouse=True)
def l1_is_by_group(monkeypatch):
    checked = Objective.checked

    def by_group(*given, **options):
        plain = checked(*given, **options)
        return replace(plain, penalty=GroupLasso(plain.l1, plain.l2, groups=GROUPS))

    monkeypatch.setattr(Objective, "checked", by_group)


@pytest.fixture
def rows(rng):
    X, _ = noisy(rng, 80, 9)
    X = (X + 0.5 * X[:, :1]) * rng.uniform(0.5, 3, 9) + 4
    return X, X[:, :6] @ [1, -1, 0.01, 0.5, 0, 2] + rng.normal(size=80)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("l2", [0, 0.01])
@pytest.mark.parametrize("loss", ["squared", gw.Huber(1), "huber"], ids=str)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_the_fit_meets_the_conditions_for_a_minimum(storage, loss, l2, standardize, rows):
    X, y = rows
    model = gw.fit(storage(X), y, loss=loss, l1=0.5, l2=l2, standardize=standardize)
    assert (model.solver, model.converged) == ("FISTA", True)

    scale = X.std(axis=0) if standardize else np.ones(9)
    slopes = model.objective.row_loss.gradient(model.predict(X) - y)
    v = (model.weights * scale).reshape(3, 3)
    pull = -(slopes @ X / len(y) / scale).reshape(3, 3) - 2 * l2 * v
    lengths = np.linalg.norm(v, axis=1)
    held = lengths == 0
    assert 0 < held.sum() < 3
    assert (np.linalg.norm(pull[held], axis=1) <= 0.5).all()
    assert_allclose(pull[~held], 0.5 * v[~held] / lengths[~held, None], atol=1e-4)


def test_it_is_cross_validated_saved_and_loaded(rows, tmp_path):
    model = gw.fit(*rows, l1="auto", cv=2)
    assert_allclose(model.weights, gw.fit(*rows, l1=model.objective.l1, standardize=True).weights, atol=1e-4)
    assert set(model.penalty_search.nonzero) <= {0, 3, 6, 9}  # whole groups, all along the path
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json").objective
    assert (loaded.penalty.groups, loaded.standardize) == (GROUPS, True)
    assert loaded.penalty.value(model.weights) == model.objective.penalty.value(model.weights)


def test_a_fit_that_is_too_slow_says_so(rows):
    X, y = rows
    with pytest.warns(gw.ConvergenceWarning):
        assert not gw.fit(X * np.logspace(-6, 6, 9), y, l1=1e-9, max_iterations=200).converged


@pytest.mark.parametrize(
    ("options", "message"), [({"loss": gw.Quantile(0.5)}, "squared or Huber"), ({"bounds": (0, 1)}, "bounds")]
)
def test_what_no_method_can_honour_is_refused(options, message, rows):
    with pytest.raises(ValueError, match=f"GroupLasso penalty .*{message}"):
        gw.fit(*rows, l1=0.5, **options)


def test_a_value_with_no_proximal_step_is_refused():
    with pytest.raises(TypeError, match="proximal_step"):
        type("Ignored", (Penalty,), {"value": lambda self, w: 1.0})
