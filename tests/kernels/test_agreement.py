"""The kernels against the reference and against finite differences. test_builds.py runs this on every build."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import LOSSES, exact_line, line, noisy
from scipy import sparse

import gradwalk as gw


def read_only(X):
    X = X.copy()
    X.setflags(write=False)
    return X


def unaligned(X):
    view = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    view[:] = X
    return view


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def among_nans(X):
    wider = np.full((2 * len(X), X.shape[1] + 3), np.nan)
    wider[::2, 1:-2] = X
    return wider[::2, 1:-2]


STORAGE = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 Fortran": lambda X: np.asfortranarray(X, np.float32),
    "read-only": read_only,
    "view among NaN": among_nans,
    "strided both ways": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "marked little-endian": lambda X: X.view(X.dtype.newbyteorder("<")),
    "int8": lambda X: X.astype(np.int8),
    "float16": lambda X: X.astype(np.float16),
    "lists": np.ndarray.tolist,
    "CSR": sparse.csr_array,
    "CSR, 64-bit": long_indices,
    "CSC matrix": sparse.csc_matrix,
    "COO integers": lambda X: sparse.coo_array(X.astype(int)),
    "LIL": sparse.lil_array,
    "DOK": sparse.dok_array,
    "BSR": sparse.bsr_array,
}


@st.composite
def problems(draw, rows=300, columns=20):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X, y = noisy(rng, draw(st.integers(1, rows)), draw(st.integers(1, columns)), draw(st.sampled_from([1, 1e-7, 0])))
    objective = {
        "loss": draw(st.sampled_from(LOSSES)),
        "sample_weight": rng.uniform(0.1, 3, len(y)) if draw(st.booleans()) else None,
        "l1": draw(st.sampled_from([0, 0.1])),
        "l2": draw(st.sampled_from([0, 0.2])),
    }
    return X, y, rng.standard_normal(X.shape[1]), objective


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (270, 1), (259, 3), (530, 7), (37, 19), (21, 170)])
def test_every_storage_gives_the_same_answers(storage, shape, rng):
    X, y = rng.integers(-3, 4, shape).astype(float), rng.standard_normal(shape[0])
    w, s, stored = rng.standard_normal(shape[1]), rng.uniform(0, 2, shape[0]), STORAGE[storage](X)
    expected = gw.reference.loss_and_gradient(X, y, w, 0.5, sample_weight=s)
    found = gw.loss_and_gradient(stored, unaligned(y), unaligned(w), 0.5, sample_weight=unaligned(s))
    assert_allclose(np.hstack(found), np.hstack(gw.loss_and_gradient(stored, y, w, 0.5, sample_weight=s)), atol=1e-12)
    assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-11, atol=1e-12)
    assert_allclose(gw.predict(stored, w, 0.5), X @ w + 0.5, atol=1e-12)
    design = np.column_stack([X, np.ones(len(y))])
    ridge = np.linalg.solve(design.T * s @ design + np.diag([0.1 * s.sum()] * shape[1] + [0]), design.T @ (s * y))
    assert_allclose(line(gw.fit(stored, y, sample_weight=s, l2=0.1)), ridge, atol=1e-11)


@pytest.mark.parametrize("column", [np.float32, np.int16, bool, ">f8"])
def test_targets_and_weights_of_any_type_and_stride(column, rng):
    X, both = rng.standard_normal((300, 2)), rng.integers(0, 2, (300, 2)).astype(column)
    y, s = both.astype(float).T
    assert gw.loss(X, both[:, 0], [1, 2], sample_weight=both[:, 1]) == pytest.approx(
        s @ (X @ [1, 2] - y) ** 2 / s.sum()
    )


@given(problems(), st.sampled_from("CF"))
def test_loss_and_gradient_agree_with_the_reference(problem, order):
    X, y, w, objective = problem
    X = np.asarray(X, order=order)
    value, dw, db = gw.loss_and_gradient(X, y, w, 0.3, **objective)
    expected = gw.reference.loss_and_gradient(X, y, w, 0.3, **objective)
    assert_allclose(np.hstack([value, dw, db]), np.hstack(expected), rtol=1e-11, atol=1e-12)
    assert value == gw.loss(X, y, w, 0.3, **objective)
    assert np.array_equal(np.hstack(gw.gradient(X, y, w, 0.3, **objective)), np.append(dw, db))


@given(problems(rows=40, columns=6))
def test_gradient_matches_finite_differences(problem):
    X, y, w, objective = problem
    point = np.append(w, 0.3)

    def loss(at):
        return gw.loss(X, y, at[:-1], at[-1], **objective)

    differences = [(loss(point + step) - loss(point - step)) / 2e-7 for step in 1e-7 * np.eye(len(point))]
    assert_allclose(np.hstack(gw.gradient(X, y, w, 0.3, **objective)), differences, atol=1e-6)


def assert_same_walk(model, twin, X, y):
    """Weights to 1e-9 of the largest, and every loss to within the reference's own rounding."""
    assert model.iterations == twin.iterations
    assert_allclose(line(model), line(twin), rtol=0, atol=1e-9 * np.abs(line(twin)).max())
    size = np.sqrt(np.mean((np.abs(X) @ np.abs(model.weights) + abs(model.bias) + np.abs(y)) ** 2))
    assert (model.history >= 0).all()
    assert_allclose(np.sqrt(model.history), np.sqrt(twin.history), rtol=5e-10, atol=4 * np.finfo(float).eps * size)


@pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
@given(problems(rows=25, columns=6), st.sampled_from([0, 1e6]), st.booleans(), st.booleans())
def test_walks_agree_with_the_reference(problem, offset, fit_bias, warm):
    X, y, w, objective = problem
    X = X + offset
    lr = 0.1 / (np.mean(X**2) * X.shape[1] + 1.2)
    options = {
        "iterations": 150,
        "lr": lr,
        "fit_bias": fit_bias,
        "start": (w, 0.0) if warm else None,
    } | objective
    assert_same_walk(gw.train(X, y, **options), gw.reference.train(X, y, **options), X, y)


@pytest.mark.parametrize("noise", [1e-3, 1e-6, 1e-10, 0])
@pytest.mark.parametrize("columns", [1, 3, 5, 60])
def test_near_perfect_walks_agree_all_the_way_down(noise, columns, rng):
    X, y = noisy(rng, 30, columns, noise)
    assert_same_walk(gw.train(X, y, iterations=600), gw.reference.train(X, y, iterations=600), X, y)


@given(problems(rows=12, columns=3), st.booleans())
def test_climbs_agree_with_the_reference(problem, fit_bias):
    X, y, *_ = problem
    options = {"iterations": 120, "step": 0.05, "fit_bias": fit_bias}
    assert_same_walk(gw.hill_climb(X, y, **options), gw.reference.hill_climb(X, y, **options), X, y)


@pytest.mark.parametrize("storage", ["C", "Fortran", "CSR"])
def test_double_double_reaches_the_last_digits(storage, rng):
    X = np.arange(41.0)[:, None] ** np.arange(1, 8)
    y = X.sum(axis=1) + 1e9 * rng.standard_normal(41)
    assert_allclose(line(gw.fit(STORAGE[storage](X), y)), exact_line(X, y), rtol=1e-14)
