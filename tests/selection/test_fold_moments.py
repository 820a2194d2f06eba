"""Each route to the folds' moments, against NumPy on each fold's own rows."""

import numpy as np
import pytest
from scipy import sparse

from gradwalk._rows.blocks import Block
from gradwalk._selection.folds import Folds
from gradwalk._selection.splits import CrossValidation
from gradwalk._sources.memory import InMemory

LAYOUTS = {
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "single precision": lambda X: X.astype(np.float32),
    "some columns": lambda X: np.hstack([X, X * np.nan])[:, : X.shape[1]],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "integers": lambda X: X.astype(np.int64),
    "sparse": sparse.csr_array,
}


def check(X, y, s, folds, labels, stored):
    block = Block.of(stored, y, s)
    block.first, block.labels = 3, {"groups": labels}
    of_row, weights = folds.of(block), np.ones(len(y)) if s is None else s
    for split in CrossValidation(InMemory(block), folds, True).splits:
        rows, found = of_row == split.fold.number, split.held_out
        z, own = np.column_stack([X, y])[rows], weights[rows]
        assert (found.rows, found.counted) == (rows.sum(), np.count_nonzero(own))
        assert np.allclose(found.mean, np.average(z, 0, own), rtol=1e-12, atol=1e-12)
        assert np.allclose(found.covariance, np.cov(z.T, aweights=own, ddof=0), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("rows", "columns", "count"), [(90, 1, 2), (5003, 3, 5), (20_011, 27, 7), (2100, 9, 20)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_every_layout(layout, rows, columns, count, weighted, grouped, rng):
    X, y = rng.integers(-50, 50, (rows, columns)) + 1000.0, rng.standard_normal(rows)
    s = rng.integers(0, 3, rows) * 0.7 if weighted else None
    folds = Folds.of_groups(count, 30) if grouped else Folds(count)
    check(X, y, s, folds, np.sort(rng.integers(0, 30, rows, np.int32)), LAYOUTS[layout](X))


def test_folds_that_lie_far_apart(rng):
    labels = rng.integers(0, 3, 3000, np.int32)
    X = rng.standard_normal((3000, 4)) + 1e7 * labels[:, None]
    check(X, rng.standard_normal(3000), None, Folds.of_groups(3, 3), labels, X)
