"""`fit_each`: many groups to a table of coefficients, and many targets."""

import numpy as np
import pandas as pd
import polars as pl
import polars_ols  # noqa: F401  (it registers its expressions)
from sklearn.linear_model import Ridge

import gradwalk as gw

from .harness import Target, close, linear_data, race, shape, show

GROUPS, ROWS, COLUMNS = 10_000, 200, 5


def groups(shuffled):
    """Each side starts from its own kind of frame."""
    X, y = linear_data(GROUPS * ROWS, COLUMNS)
    store = np.repeat(np.arange(GROUPS), ROWS)
    store = np.random.default_rng(1).permutation(store) if shuffled else store
    names = [f"x{j}" for j in range(COLUMNS)]
    table = pd.DataFrame(X, columns=names).assign(store=store, units=y + store % 7 * X[:, 0])
    frame = pl.from_pandas(table)

    def by_polars(method):
        ols = pl.col("units").least_squares.ols(*names, add_intercept=True, mode="coefficients", solve_method=method)
        found = frame.group_by("store").agg(ols).sort("store").unnest("coefficients")
        return found.select("const", *names).to_numpy().ravel()

    peers = {f"polars-ols, {method}": lambda method=method: by_polars(method) for method in ("chol", "qr")}
    job = f"10,000 groups of 200×5, rows {'shuffled' if shuffled else 'sorted'}"
    return race(
        job, lambda: gw.fit_each(table, "units", by="store").coefficients().to_numpy().ravel(), peers, close(1e-9)
    )


def targets(rows, columns, count, raw=False):
    X, _ = linear_data(rows, columns)
    rng = np.random.default_rng(1)
    if raw:
        X = X * 10 ** rng.uniform(-2, 3, columns) + 10 ** rng.uniform(0, 3, columns)
    Y = X @ rng.standard_normal((columns, count)) + 3 + rng.standard_normal((rows, count))
    peers = {"Ridge": lambda: Ridge(alpha=1.0, solver="cholesky").fit(X, Y).coef_.ravel()}

    def ours():
        return np.ravel([model.weights for model in gw.fit_each(X, Y, l2=1 / len(X)).values()])

    return race(f"{count} targets, {shape(rows, columns)}{', raw units' * raw}", ours, peers, close(1e-9))


def run():
    results = (
        groups(shuffled=False),
        groups(shuffled=True),
        targets(300_000, 60, 20),
        targets(250_000, 55, 18, raw=True),
    )
    for result, wanted in zip(results, (3, 3, 4, 3), strict=True):
        yield Target(f"`fit_each`, {result.job}", result.fastest(), show(result).ratio(), wanted)
