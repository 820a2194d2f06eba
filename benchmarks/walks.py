"""The textbook walk. Against row-by-row peers, most of the gain comes from iterating on moments."""

import numba
import numpy as np

import gradwalk as gw

from .gradients import by_arrays, contenders
from .harness import Target, close, linear_data, race, show


@numba.njit(fastmath=True)
def numba_walk(x, y, iterations, lr):
    w, b, history, share = 0.0, 0.0, np.empty(iterations), 1 / len(x)
    for step in range(iterations):
        loss, dw, db = 0.0, 0.0, 0.0
        for i in range(len(x)):
            r = x[i] * w + b - y[i]
            loss += r * r
            dw += r * x[i]
            db += r
        history[step] = loss * share
        w -= 2 * lr * share * dw
        b -= 2 * lr * share * db
    return w, b


def walk_by_rows(measure, columns, iterations, lr):
    w, b = np.zeros(columns), 0.0
    for _ in range(iterations):
        _, dw, db = measure(w, b)
        w, b = w - lr * dw, b - lr * db
    return w, b


def walk_on_gram(X, y, iterations, lr):
    n, d = X.shape
    gram = np.ones((d + 1, d + 1))
    gram[:d, :d] = X.T @ X / n
    gram[d, :d] = gram[:d, d] = np.ones(n) @ X / n
    pull, square = np.append(y @ X, y.sum()) / n, y @ y / n
    theta, history = np.zeros(d + 1), np.empty(iterations)
    for step in range(iterations):
        half = gram @ theta - pull
        history[step] = theta @ (half - pull) + square
        theta -= 2 * lr * half
    return theta


def line(model):
    return model.weights, model.bias


def run():
    rng = np.random.default_rng(0)
    x = rng.integers(1, 27, 30).astype(float)
    y = 13 + x + rng.normal(0, 5, 30)
    lists, pizza = (x.tolist(), y.tolist()), {"iterations": 20_000, "lr": 0.001}
    peers = {
        "reference": lambda: line(gw.reference.train(*lists, **pizza)),
        "Numba": lambda: numba_walk(x, y, **pizza),
    }
    small = show(race("30×1, 20,000 iterations", lambda: line(gw.train(x, y, **pizza)), peers, close(1e-9)))
    job = "`train`, 30×1, 20,000 iterations"
    yield Target(job, "the reference (kernels and moments)", small.ratio(["reference"]), 400)
    yield Target(job, "Numba on rows (moments)", small.ratio(["Numba"]), 2)

    X, y = linear_data(1_000_000, 20)
    steps, lr = 1000, 0.01
    peers = {"NumPy on XᵀX": lambda: walk_on_gram(X, y, steps, lr)}
    large = show(
        race(
            "1M×20, 1000 iterations",
            lambda: line(gw.train(X, y, iterations=steps, lr=lr)),
            peers,
            close(1e-9),
        )
    )
    # A row-by-row walk is its pass, 1000 times over: time one pass, and check a short walk.
    w = np.ones(20)
    one_pass = show(
        race("1M×20, one pass", lambda: gw.loss_and_gradient(X, y, w, 1.0), contenders(X, y, w), close(1e-9))
    )
    short = walk_by_rows(lambda w, b: by_arrays(X, y, w, b), 20, 10, lr)
    assert close(1e-9)(line(gw.train(X, y, iterations=10, lr=lr)), short)
    job = "`train`, 1M×20, 1000 iterations"
    by_rows = steps * one_pass.peers[one_pass.fastest()] / large.ours
    yield Target(
        job,
        f"1000 passes of {one_pass.fastest()} (moments; kernels give {one_pass.ratio():.1f}×)",
        by_rows,
        100,
    )
    yield Target(job, "NumPy on XᵀX (kernels)", large.ratio(), 2)
