"""Quantile loss: a plain fit against R's quantreg, and the cost of choosing its lasso penalty."""

import numpy as np
import pandas as pd

import gradwalk as gw

from . import r
from .harness import Race, Target, close, race, seconds, shape, show

MEDIAN = gw.Quantile(0.5)


def heavy_tailed(rows, columns):
    """Generated: about a third of the features matter, and the noise is Student's t with 3 degrees of freedom."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X @ (rng.standard_normal(columns) * (rng.random(columns) < 0.3)) + rng.standard_t(3, rows)


def against_quantreg(rows, columns):
    X, y = heavy_tailed(rows, columns)

    def ours():
        model = gw.fit(X, y, loss=MEDIAN)
        return model.bias, model.weights

    with r.session(pd.DataFrame(X).add_prefix("x").assign(y=y)) as evaluate:
        evaluate("X <- cbind(1, as.matrix(rows[-ncol(rows)])); 0")
        call = 'set.seed(0); suppressWarnings(quantreg::rq.fit(X, rows$y, method = "{}"))$coefficients'
        peers = {f"quantreg, {method}": lambda method=method: evaluate(call.format(method)) for method in ("fn", "pfn")}
        return race(f"quantile {shape(rows, columns)}", ours, peers, close(1e-6))


def cost_of_path(rows, columns):
    X, y = heavy_tailed(rows, columns)
    path, plain = (seconds(lambda l1=l1: gw.fit(X, y, loss=MEDIAN, l1=l1)) for l1 in ("auto", 0))
    return Race(f'quantile, l1="auto" {shape(rows, columns)}', path, {"plain fit": plain})


def run():
    for size in [(2000, 50), (20_000, 100)]:
        job = f'time of quantile loss with `l1="auto"`, {shape(*size)}'
        yield Target(job, "our plain `fit`", 1 / show(cost_of_path(*size)).ratio(), 60, at_most=True)
    if r.has_package("quantreg"):
        yield Target("quantile loss, 30k×150", "R's quantreg", show(against_quantreg(30_000, 150)).ratio(), 3)
