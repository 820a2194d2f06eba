"""Passes large enough for tiles, pieces and threads, against NumPy. test_builds.py runs this on every build."""

import ctypes
import mmap
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import line
from scipy import sparse

import gradwalk as gw


def check_every_pass(X, dense, rng):
    dense = dense.astype(float)
    (n, d), y = dense.shape, dense.sum(axis=1) + rng.standard_normal(len(dense))
    y = y.astype(X.dtype) if X.dtype == np.float32 else y  # as the fused loops need
    w, s = rng.standard_normal(d), rng.uniform(0, 2, n)
    r = dense @ w + 0.5 - y
    assert_allclose(gw.predict(X, w, 0.5), r + y, atol=1e-11)
    for weights, share in (None, np.full(n, 1 / n)), (s, s / s.sum()):
        found = gw.loss_and_gradient(X, y, w, 0.5, sample_weight=weights)
        assert_allclose(np.hstack(found), [share @ r**2, *(2 * share * r @ dense), 2 * share @ r], 1e-11, 1e-11)
        assert found[0] == gw.loss(X, y, w, 0.5, sample_weight=weights)
    design = np.column_stack([dense, np.ones(n)])
    gram, pull = design.T * share @ design, share * y @ design
    ridge = np.linalg.solve(gram + np.diag([0.1] * d + [0]), pull)
    assert_allclose(line(gw.fit(X, y, sample_weight=s, l2=0.1)), ridge, atol=1e-10)
    rate = 0.5 / np.linalg.eigvalsh(gram)[-1]
    first = 2 * rate * pull
    walked = gw.train(X, y, iterations=2, lr=rate, sample_weight=s)
    assert_allclose(line(walked), first - 2 * rate * (gram @ first - pull), atol=1e-11)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(300_001, 1), (90_003, 3), (50_021, 7), (41_003, 15), (9001, 66), (1601, 333)])
def test_dense_rows(shape, dtype, order, rng):
    X = np.asarray(rng.standard_normal(shape), dtype, order)
    check_every_pass(X, X, rng)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("per_row", [0.01, 0.5, 5.9, 6.1, 30])
def test_sparse_rows_short_long_and_empty(per_row, index, rng):
    dense = rng.standard_normal((20_003, 60)) * (rng.random((20_003, 60)) < per_row / 60)
    dense[700:1300], dense[5000:5040] = 0, 1 + rng.random((40, 60))
    X = sparse.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    check_every_pass(X, dense, rng)


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_nothing_past_the_end_of_an_array_is_read(dtype, rng):
    """Kernels load whole registers. Here the next byte is on a page that cannot be read."""
    size = 64 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0)
    numbers = memory[:size].view(dtype)
    numbers[:] = rng.standard_normal(len(numbers))
    for n in (1, 2, 3, 8, 9, 16, 23, 256, 257, 259, 264, 515):
        for d in (1, 2, 3, 5, 8, 9, 17):
            last = numbers[-n * d :]
            for X in last.reshape(n, d), last.reshape(d, n).T, last.reshape(n, d)[::-1], last.reshape(d, n).T[:, ::-1]:
                check_every_pass(X, X, rng)


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 6, 8, 11, 16, 21, 24, 25])
def test_features_cut_from_a_wider_array(columns, rng):
    wider = np.full((1003, columns + 1), np.nan)
    wider[:, :-1] = rng.standard_normal((1003, columns))
    check_every_pass(wider[:, :-1], wider[:, :-1], rng)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, ">f8", np.int8])
def test_sparse_values_of_any_type(dtype, rng):
    dense = rng.integers(-2, 3, (9000, 12))
    X = sparse.csr_array(dense)
    X.data = X.data.astype(dtype)
    check_every_pass(X, dense, rng)


def test_rows_or_columns_that_share_their_memory(rng):
    numbers = rng.standard_normal(300)
    windows = np.lib.stride_tricks.sliding_window_view(numbers, 11)
    for X in windows, np.broadcast_to(numbers[:11], (300, 11)), np.broadcast_to(numbers[:, None], (300, 11)):
        check_every_pass(X, X, rng)
