"""One loss_and_gradient, against array libraries, a hand-fused loop, and just reading the bytes."""

import itertools
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import numba
import numpy as np
import torch

import gradwalk as gw
from gradwalk._runtime.threads import thread_count

from .harness import Target, close, geometric_mean, linear_data, race, seconds, shape, show

SHAPES = [
    (100, 1),
    (10_000, 10),
    (1_000_000, 1),
    (10_000_000, 1),
    (4_000_000, 10),
    (500_000, 100),
    (20_000, 2000),
]
LIBRARIES = ("NumPy", "PyTorch", "JAX")
jax.config.update("jax_enable_x64", True)


def by_arrays(X, y, w, b):
    """The closed-form gradient, which is faster than automatic differentiation in all three libraries."""
    r = X[:, 0] * w[0] if X.shape[1] == 1 else X @ w
    r += b
    r -= y
    return r @ r / len(y), r @ X * (2 / len(y)), r.sum() * (2 / len(y))


by_jax = jax.jit(by_arrays)
by_jax_transposed = jax.jit(lambda Xt, y, w, b: by_arrays(Xt.T, y, w, b))


@numba.njit(parallel=True, fastmath=True)
def fused_by_rows(X, y, w, b, threads):
    n, d = X.shape
    sums = np.zeros((threads, d + 16))
    for t in numba.prange(threads):
        dw, loss, db = np.zeros(d), 0.0, 0.0
        for i in range(n * t // threads, n * (t + 1) // threads):
            r = b - y[i]
            for j in range(d):
                r += X[i, j] * w[j]
            for j in range(d):
                dw[j] += r * X[i, j]
            loss += r * r
            db += r
        sums[t, :d], sums[t, d], sums[t, d + 1] = dw, db, loss
    return sums


@numba.njit(parallel=True, fastmath=True)
def fused_by_columns(Xt, y, w, b, threads):
    """Tiles of 256 rows, so that Fortran order is also read from memory once."""
    d, n = Xt.shape
    sums = np.zeros((threads, d + 16))
    for t in numba.prange(threads):
        r, end = np.empty(256), n * (t + 1) // threads
        for first in range(n * t // threads, end, 256):
            count = min(256, end - first)
            targets, loss, db = y[first : first + count], 0.0, 0.0
            for i in range(count):
                r[i] = b - targets[i]
            for j in range(d):
                x, weight = Xt[j, first : first + count], w[j]
                for i in range(count):
                    r[i] += x[i] * weight
            for i in range(count):
                loss += r[i] * r[i]
                db += r[i]
            for j in range(d):
                x, dw = Xt[j, first : first + count], 0.0
                for i in range(count):
                    dw += r[i] * x[i]
                sums[t, j] += dw
            sums[t, d] += db
            sums[t, d + 1] += loss
    return sums


def by_numba(X, y, w, b, threads):
    n, d = X.shape
    sums = fused_by_columns(X.T, y, w, b, threads) if X.flags.f_contiguous else fused_by_rows(X, y, w, b, threads)
    total = sums.sum(axis=0)
    return total[d + 1] / n, total[:d] * (2 / n), total[d] * (2 / n)


def contenders(X, y, w):
    """Each peer gets its own array type ready-made, and float32 data lets it work in float32."""
    same, threads = w.astype(X.dtype), thread_count()
    tensors = [torch.from_numpy(array) for array in (X, y, same)]
    jitted, rows = (by_jax, X) if X.flags.c_contiguous else (by_jax_transposed, X.T)
    on_device = [jax.device_put(array) for array in (rows, y, same)]
    return {
        "NumPy": lambda: by_arrays(X, y, same, 1.0),
        "PyTorch": lambda: by_arrays(*tensors, 1.0),
        "JAX": lambda: jax.block_until_ready(jitted(*on_device, 1.0)),
        "Numba": lambda: by_numba(X, y, w, 1.0, threads),
    }


def reading_seconds(X, y):
    """Each thread takes the maximum of its share of the bytes."""
    threads = thread_count()
    shares = list(zip(*(np.array_split(a.ravel(order="K").view(np.int32), threads) for a in (X, y)), strict=True))
    cores = itertools.cycle(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    pin = cores and (lambda: os.sched_setaffinity(0, {next(cores)}))  # or the system may put two on one core
    with ThreadPoolExecutor(threads, initializer=pin) as pool:
        return seconds(lambda: list(pool.map(lambda share: [part.max() for part in share], shares)))


def one(rows, columns, dtype, order):
    X, y = linear_data(rows, columns, dtype=dtype, order=order)
    w = np.linspace(-1, 1, columns + 1)[1:]
    job = f"{shape(rows, columns)} {np.dtype(dtype)} {order}"
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        agree = close(1e-9 if dtype is np.float64 else 2e-2)  # peers sum float32 in float32
        result = show(race(job, lambda: gw.loss_and_gradient(X, y, w, 1.0), contenders(X, y, w), agree))
    return result, reading_seconds(X, y) / result.ours if X.nbytes > 30e6 else None


def run():
    races, wide_by_columns = [], []
    shares = {np.float64: [], np.float32: []}
    for (rows, columns), dtype, order in itertools.product(SHAPES, shares, "CF"):
        if columns > 1 or order == "C":
            result, share = one(rows, columns, dtype, order)
            races.append(result)
            if order == "F" and columns >= 1000:
                wide_by_columns.append(result.ratio(LIBRARIES))
            shares[dtype] += [100 * share] if share else []
    ratios = [result.ratio(LIBRARIES) for result in races]
    job, libraries = "`loss_and_gradient`", "fastest of NumPy, PyTorch, JAX"
    yield Target(f"{job}, geometric mean", libraries, geometric_mean(ratios), 3)
    yield Target(f"{job}, worst shape", libraries, min(ratios), 1.2)
    yield Target(f"{job}, thousands of columns in Fortran order, worst", libraries, min(wide_by_columns), 1.5)
    fused = geometric_mean(result.ratio(["Numba"]) for result in races)
    yield Target(f"{job}, geometric mean", "fused parallel Numba", fused, 1.3)
    for dtype, found in shares.items():
        print(f"  share of the reading bandwidth, {np.dtype(dtype)}: {', '.join(f'{s:.0f}%' for s in found)}")
        yield Target(f"{job}, large {np.dtype(dtype)}, mean", "reading the bytes", geometric_mean(found), 85, "%")
