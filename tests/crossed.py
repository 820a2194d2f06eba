"""Generated problems that cross every option with awkward data, judged by an interior-point solver.

`python tests/crossed.py FIRST STOP` runs a range of seeds, and prints the failures and the counts.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse

import gradwalk as gw

SHAPES = [(6, 2), (12, 10), (20, 50), (40, 5), (60, 25), (200, 8), (16, 140)]
COLUMNS = ["plain", "duplicated", "low rank", "offset", "binary", "heavy-tailed", "timestamps", "uneven"]
TARGETS = ["plain", "ties", "mostly zero", "outliers"]
LOSSES = ["squared", "half_squared", "huber", gw.Huber(0.05), gw.Huber(1), *map(gw.Quantile, (0.1, 0.5, 0.9999))]
PENALTIES = [{}, {}, {"l1": 1e-5}, {"l1": 0.01}, {"l1": 0.3}, {"l2": 1e-6}, {"l2": 0.1}, {"l1": 0.01, "l2": 0.01}]
STORAGE = [np.asarray, np.asfortranarray, sparse.csr_array]
EPSILON = np.finfo(float).eps


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    storage: object
    options: dict
    description: str


def problem(seed):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    (n, d), columns, target = pick(SHAPES), pick(COLUMNS), pick(TARGETS)
    X = rng.standard_normal((n, d))
    if columns == "duplicated":
        X[:, d // 2 :] = X[:, rng.integers(0, d // 2, d - d // 2)] * rng.choice([1, -1, 3], d - d // 2)
    elif columns == "low rank":
        X = X[:, :3].round(1) * 10 @ rng.integers(-3, 4, (min(d, 3), d)) / 16
    elif columns == "binary":
        X = 1.0 * (X > 0.7)
    elif columns == "heavy-tailed":
        X = rng.standard_cauchy((n, d))
    y = X[:, :3].sum(axis=1) + pick([0.1, 1]) * rng.standard_normal(n) + pick([0, 5])
    if columns == "offset":
        X[:, :: pick([1, 2])] += pick([1e3, 1e6])
    elif columns == "uneven":
        X *= 10 ** rng.uniform(-4, 4, d)
    elif columns == "timestamps":
        start = 1.7e9 + rng.integers(0, pick([10**5, 10**8]), n)
        X[:, 0], X[:, 1] = start, start + (10 * X[:, 0]).round()
    if target == "ties":
        y = y.round()
    elif target == "mostly zero":
        y *= rng.random(n) < 0.3
    elif target == "outliers":
        y += (rng.random(n) < 0.1) * 1000 * rng.standard_normal(n)

    options = {"loss": pick(LOSSES), "fit_bias": pick([True, True, False]), **pick(PENALTIES)}
    if seed % 10 == 0:
        options["bounds"] = pick([(0, np.inf), (-0.5, 0.5), (0.1, 2)])
    description = f"{n}×{d}, {columns} columns, {target} target, {options}"
    if rng.random() < 0.4:
        options["sample_weight"] = np.append([1, 2], rng.uniform(-0.2, 2, n - 2).clip(0))
    return Problem(X, y, pick(STORAGE), options, description)


def clipped_gradient(loss):
    """(curvature, low, high) of ℓ′(r) = clip(curvature·r, low, high)."""
    if isinstance(loss, gw.Quantile):
        return np.inf, -loss.q, 1 - loss.q
    if isinstance(loss, gw.Huber):
        return 1, -loss.delta, loss.delta
    return 2 if loss == "squared" else 1, -np.inf, np.inf


def objective(X, y, w, b, loss, s, l1, l2):
    """In extended precision, where the platform has it."""
    curvature, low, high = clipped_gradient(loss)
    r = X.astype(np.longdouble) @ w + b - y
    u = np.where(r > 0, high, low) if curvature == np.inf else np.clip(curvature * r, low, high)
    return float(s @ (u * (r - u / (2 * curvature))) + l1 * np.abs(w).sum() + l2 * w @ w)


def interior_point(A, y, to_weights, loss, s, l1, l2, bounds):
    """The best v, for residuals A·v − y and weights to_weights·v.

    A residual is split into a part that costs its square, and two that cost linearly.
    """
    (n, k), d = A.shape, len(to_weights)
    curvature, low, high = clipped_gradient(loss)
    eye, weights = sparse.eye(n), sparse.eye(d)
    parts = [(0 * s, curvature * s, -eye, False)] if curvature < np.inf else []
    parts += [(high * s, 0 * s, -eye, True), (-low * s, 0 * s, eye, True)] if high < np.inf else []
    linear = np.concatenate([np.zeros(k + d), np.full(d, l1 or 1), *(part[0] for part in parts)])
    squares = np.concatenate([np.zeros(k), np.full(d, 2 * l2), np.zeros(d), *(part[1] for part in parts)])
    nothing = [None] * len(parts)
    rows = [[A, None, None, *(part[2] for part in parts)], [to_weights, -weights, None, *nothing]]
    rows += [[None, sign * bool(l1) * weights, -weights, *nothing] for sign in (1, -1)]
    right = [y, np.zeros(3 * d)]
    for place, (*_, positive) in enumerate(parts):
        if positive:
            rows.append([None] * (3 + place) + [-eye] + nothing[place + 1 :])
            right.append(np.zeros(n))
    for sign, bound in zip((-1, 1), bounds, strict=True):
        if np.isfinite(bound):
            rows.append([None, sign * weights, None, *nothing])
            right.append(np.full(d, sign * bound))
    right = np.concatenate(right)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = 1e-13, 1e-10, 1e-11
    cones = [clarabel.ZeroConeT(n + d), clarabel.NonnegativeConeT(len(right) - n - d)]
    constraints = sparse.bmat([[sparse.coo_array(c) if c is not None else c for c in row] for row in rows], "csc")
    solver = clarabel.DefaultSolver(sparse.diags(squares, format="csc"), linear, constraints, right, cones, settings)
    return np.array(solver.solve().x[:k])


def least_objective(X, y, loss, s, l1, l2, fit_bias, bounds):
    """The better of two solutions: on scaled columns, and on orthogonal ones."""
    mean = s @ X * fit_bias
    scale = np.sqrt(s @ (X - mean) ** 2)
    scale[scale <= 1e-14 * np.abs(mean)] = np.inf
    _, values, vectors = np.linalg.svd(np.sqrt(s)[:, None] * (X - mean) / scale, full_matrices=False)
    real = values > 1e-11
    found = [np.inf]
    for basis in (np.diag(1 / scale), vectors[real].T / values[real] / scale[:, None]):
        A = np.column_stack([(X - mean).astype(np.longdouble) @ basis, np.full(len(y), fit_bias)]).astype(float)
        v = interior_point(A, y, np.column_stack([basis, 0 * mean]), loss, s, l1, l2, bounds)
        w = np.clip(basis @ v[:-1], *bounds)
        if np.abs(w / np.where(scale < np.inf, 1 / scale, 1)).max() < 1e12:
            found.append(objective(X, y, w, (v[-1] - mean @ w) * fit_bias, loss, s, l1, l2))
    return min(found)


def verdict(case):
    """ "right"; "collapsed", for a Huber scale of zero that was warned of; or what is wrong."""
    X, y, options = case.X, case.y, case.options
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = gw.fit(case.storage(X), y, **options)
    if unexpected := [each for each in caught if each.category not in (gw.ConvergenceWarning, gw.DataWarning)]:
        return f"warned: {unexpected[0].message}"
    s = options.get("sample_weight", np.ones(len(y)))
    X, y, s = X[s > 0], y[s > 0], s[s > 0] / s.sum()
    loss, l1, l2 = model.objective.loss, options.get("l1", 0), options.get("l2", 0)
    bounds = options.get("bounds", (-np.inf, np.inf))
    reached = objective(X, y, model.weights, model.bias, loss, s, l1, l2)
    least = least_objective(X, y, loss, s, l1, l2, options["fit_bias"], bounds)

    # No line of floats can do better than its predictions' own rounding, and a billionth of y is an exact fit.
    curvature, low, high = clipped_gradient(loss)
    spread = np.sqrt(s @ y**2)
    r = min(8 * EPSILON * (s @ np.abs(X) @ np.abs(model.weights) + abs(model.bias)), 1e-4 * spread) + 2e-9 * spread
    steepest = max(-low, high)
    allowed = 1e-6 * least + (r * min(curvature * r, steepest) if r else 0)
    if not np.array_equal(model.weights, np.clip(model.weights, *bounds)):
        return "out of bounds"
    if "collapsed" in model.stop_reason:
        return "collapsed"
    if not reached <= least + allowed:
        return f"{'wrong' if model.converged else 'short'}: {reached:.10g} against {least:.10g}"
    if not abs(model.loss - reached) <= allowed + r * min(np.sqrt(2 * min(curvature, 1e100) * reached), steepest):
        return f"misreported: {model.loss:.10g} for {reached:.10g}"
    return "right" if model.converged else f"doubted: {model.stop_reason}"


if __name__ == "__main__":
    counts = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        case = problem(seed)
        try:
            outcome = verdict(case)
        except Exception as error:
            outcome = f"raised: {error!r}"
        counts[outcome.partition(":")[0]] += 1
        if outcome not in ("right", "collapsed"):
            print(seed, case.description, outcome, flush=True)
    print(dict(counts))
