"""`formula="auto"` against boosted trees and an explainable boosting machine. All the data is generated."""

import numpy as np
import pandas as pd

import gradwalk as gw

from .harness import Target, duration, geometric_mean, once, seconds, shape

ROWS, TEST_ROWS = 1_000_000, 20_000
SMALL = (1_000, 5_000, 15_000, 40_000)  # rows, as in the public tables
NUMBERS, LEVELS = 10, {"g": 8, "h": 60}


def table(rows, seed=0):
    """Friedman's curves and interaction, a skewed number, two categories, and a slope for each level of one."""
    rng = np.random.default_rng(seed)
    x = rng.random((NUMBERS, rows))
    x[5] = np.exp(4 * x[5])
    g, h = (rng.integers(0, count, rows) for count in LEVELS.values())
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + x[4] * g + np.log(x[5]) + np.sin(h**2)
    frame = pd.DataFrame({f"x{j}": values for j, values in enumerate(x)})
    for (name, count), codes in zip(LEVELS.items(), (g, h), strict=True):
        frame[name] = pd.Categorical.from_codes(codes, [f"{name}{level}" for level in range(count)])
    return frame, y + rng.standard_normal(rows)


def against_trees(rows):
    """Our time, and our time and test error over the trees'."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    (X, y), (new, truth) = table(rows), table(TEST_ROWS, seed=1)
    fits = [lambda: gw.fit(X, y, formula="auto"), lambda: HistGradientBoostingRegressor(random_state=0).fit(X, y)]
    our_error, their_error = (np.sqrt(np.mean((fit().predict(new) - truth) ** 2)) for fit in fits)
    ours, theirs = map(seconds, fits)
    trees = f"trees {duration(theirs)}, RMSE {their_error:.3f}"
    print(f"  {shape(*X.shape):<8} {duration(ours)}, RMSE {our_error:.3f}; {trees}", flush=True)
    return ours, ours / theirs, our_error / their_error


def machine_seconds(rows):
    """The time of one fit by interpret, or the cap if it is stopped there."""
    from interpret.glassbox import ExplainableBoostingRegressor

    X, y = table(rows)
    taken = once(lambda: ExplainableBoostingRegressor(outer_bags=2, n_jobs=1).fit(X, y))
    print(f"  {shape(*X.shape):<8} EBM {duration(taken)}", flush=True)
    return taken


def run(rows=ROWS, small=SMALL):
    ours, slower, errors = zip(*map(against_trees, small), strict=True)
    ahead = [machine_seconds(count) / taken for count, taken in zip(small, ours, strict=True)]
    trees = "HistGradientBoostingRegressor"
    yield Target("auto on small tables: test RMSE", trees, geometric_mean(errors), None)
    yield Target("auto on small tables: the worst time", trees, max(slower), 5, at_most=True)
    yield Target("auto on small tables", "interpret's EBM", geometric_mean(ahead), 20)
    yield Target(f"auto, {shape(rows, NUMBERS + len(LEVELS))}", trees, 1 / against_trees(rows)[1], 1)
