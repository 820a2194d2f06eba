"""Generated problems that cross every option with awkward data, judged by an interior-point solver.

`python tests/crossed.py FIRST STOP` runs a range of seeds, and prints the failures and the counts.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass, field

import clarabel
import numpy as np
import pandas as pd
from scipy import sparse

import gradwalk as gw
from gradwalk.sklearn import GradientDescentRegressor

SHAPES = [(6, 2), (12, 10), (20, 50), (40, 5), (60, 25), (200, 8), (16, 140)]
COLUMNS = ["plain", "duplicated", "low rank", "offset", "binary", "heavy-tailed", "timestamps", "uneven"]
TARGETS = ["plain", "ties", "mostly zero", "outliers"]
LOSSES = ["squared", "half_squared", "huber", gw.Huber(0.05), gw.Huber(1), *map(gw.Quantile, (0.1, 0.5, 0.9999))]
PENALTIES = [{}, {}, {"l1": 1e-5}, {"l1": 0.01}, {"l1": 0.3}, {"l2": 1e-6}, {"l2": 0.1}, {"l1": 0.01, "l2": 0.01}]
STORAGE = [np.asarray, np.asfortranarray, sparse.csr_array]
WIDE, MOST_WIDE_STEPS = 4100, 500
ACCEPTED = ("right", "collapsed", "unfinished")
EPSILON = np.finfo(float).eps


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    storage: object
    options: dict
    description: str
    way: object  # fits it
    codes: dict = field(default_factory=dict)  # of each category


@dataclass
class Outcome:
    """A fitted line. Its first weights are those of X, and any others are those of `further` columns."""

    weights: np.ndarray
    bias: float
    model: object = None
    further: object = None


def of_model(model, further=None):
    return Outcome(model.weights, model.bias, model, further)


def as_it_is(case):
    return of_model(gw.fit(case.storage(case.X), case.y, **case.options))


def padded(width):
    """Beside columns of zeros, which bring in the methods for wide data."""

    def way(case):
        zeros = sparse.csr_array((len(case.y), width))
        options = dict(case.options)
        if width == WIDE:
            options["max_iterations"] = MOST_WIDE_STEPS
            if isinstance(options["loss"], gw.Quantile):  # which has a limit on its features
                options["loss"] = gw.Huber(1)
        return of_model(gw.fit(case.storage(np.hstack([case.X, zeros.toarray()])), case.y, **options), zeros)

    return way


def beside_categories(case):
    numbers = {f"v{j}": column for j, column in enumerate(case.X.T)}
    table = pd.DataFrame(numbers | case.codes)
    model = gw.fit(table, case.y, features=list(table), categorical=list(case.codes), **case.options)
    places = {name: j for j, name in enumerate(model.features[len(numbers) :])}
    cells = [(i, f"{name}={code}") for name, codes in case.codes.items() for i, code in enumerate(codes)]
    rows, columns = np.array([(i, places[level]) for i, level in cells if level in places]).T
    return of_model(model, sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(table), len(places))))


def with_slopes_by_level(case):
    """Each level has its own slope along the last column."""
    numbers = {f"v{j}": column for j, column in enumerate(case.X.T)}
    last, first, *others = [*numbers][-1], *(f"C({name})" for name in case.codes)
    formula = f"y ~ {' + '.join([*numbers, *others])} + {last}*{first}"
    model = gw.fit(pd.DataFrame(numbers | case.codes | {"y": case.y}), formula=formula, **case.options)
    columns = []
    for feature in model.features[len(numbers) :]:
        number, _, level = feature.rpartition(":")
        name, code = level.split("=")
        columns.append((case.codes[name] == int(code)) * numbers.get(number, 1.0))
    return of_model(model, sparse.csr_array(np.column_stack(columns)))


def on_a_path(name):
    def way(case):
        options = case.options | {name: "auto", "cv": 2, "standardize": False}
        if "sample_weight" in options:
            options["groups"] = np.arange(len(case.y)) % 2  # each fold then has some weight
        return of_model(gw.fit(case.storage(case.X), case.y, **options))

    return way


def as_a_group(case):
    X, y, options = np.vstack([case.X, case.X[::-1]]), np.append(case.y, case.y), dict(case.options)
    if "sample_weight" in options:
        options["sample_weight"] = np.tile(options["sample_weight"], 2)
    if len(case.y) <= X.shape[1] + 1 and not (options.get("l1") or options.get("l2")):
        return as_it_is(case)  # a group with fewer rows than coefficients gets no model
    return of_model(gw.fit_each(case.storage(X), y, by=np.arange(len(y)) // len(case.y), **options)[0])


def as_a_target(case):
    Y = np.column_stack([case.y[::-1], case.y, case.y**2])
    return of_model(gw.fit_each(case.storage(case.X), Y, **case.options)[1])


def by_the_estimator(case):
    options = dict(case.options)
    options["fit_intercept"], weights = options.pop("fit_bias"), options.pop("sample_weight", None)
    if options["loss"] == "huber":
        options["loss"] = case.options["loss"] = gw.Huber(1)  # the estimator does not tell the delta that it chose
    estimator = GradientDescentRegressor(**options).fit(case.storage(case.X), case.y, weights)
    return Outcome(estimator.coef_, estimator.intercept_)


@dataclass
class Family:
    name: str
    share: int  # of every 200 problems
    way: object
    shapes: list
    levels: tuple = ()  # of each category


FAMILIES = [
    Family("as it is", 101, as_it_is, SHAPES),
    Family("wide", 14, padded(WIDE), SHAPES[:5]),
    Family("fairly wide", 10, padded(510), [(20, 50), (160, 8), (530, 8)]),
    Family("a large category", 14, beside_categories, [(300, 2), (400, 5)], (125,)),
    Family("a large and a small category", 4, beside_categories, [(400, 3)], (125, 4)),
    Family("slopes by level", 6, with_slopes_by_level, [(500, 2), (700, 3)], (105,)),
    Family("slopes beside a small category", 2, with_slopes_by_level, [(600, 2)], (105, 4)),
    Family("two large categories", 1, beside_categories, [(5000, 2)], (2200, 300)),
    Family("a lasso path", 4, on_a_path("l1"), SHAPES[2:6]),
    Family("a ridge path", 4, on_a_path("l2"), SHAPES[2:6]),
    Family("a group", 15, as_a_group, SHAPES),
    Family("a target", 15, as_a_target, SHAPES),
    Family("the estimator", 10, by_the_estimator, SHAPES),
]


def problem(seed):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    family = pick([each for each in FAMILIES for _ in range(each.share)])
    (n, d), columns, target = pick(family.shapes), pick(COLUMNS), pick(TARGETS)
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
    codes = {f"g{k}": rng.permutation(n) % count for k, count in enumerate(family.levels)}
    y += sum(rng.standard_normal(n)[each] for each in codes.values())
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
    description = f"{family.name}, {n}×{d}, {columns} columns, {target} target, {options}"
    if rng.random() < 0.4:
        options["sample_weight"] = np.append([1, 2], rng.uniform(-0.2, 2, n - 2).clip(0))
    return Problem(X, y, pick(STORAGE), options, description, family.way, codes)


def clipped_gradient(loss):
    """(curvature, low, high) of ℓ′(r) = clip(curvature·r, low, high)."""
    if isinstance(loss, gw.Quantile):
        return np.inf, -loss.q, 1 - loss.q
    if isinstance(loss, gw.Huber):
        return 1, -loss.delta, loss.delta
    return 2 if loss == "squared" else 1, -np.inf, np.inf


def objective(X, y, w, b, loss, s, l1, l2, further):
    """In extended precision, where the platform has it."""
    curvature, low, high = clipped_gradient(loss)
    r = X.astype(np.longdouble) @ w[: X.shape[1]] + further @ w[X.shape[1] :] + b - y
    u = np.where(r > 0, high, low) if curvature == np.inf else np.clip(curvature * r, low, high)
    return float(s @ (u * (r - u / (2 * curvature))) + l1 * np.abs(w).sum() + l2 * w @ w)


def interior_point(A, y, to_weights, loss, s, l1, l2, bounds):
    """The best v, for residuals A·v − y and weights to_weights·v.

    A residual is split into a part that costs its square, and two that cost linearly.
    """
    (n, k), d = A.shape, to_weights.shape[0]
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


def least_objective(X, y, loss, s, l1, l2, fit_bias, bounds, further):
    """The better of two solutions: on scaled columns, and on orthogonal ones."""
    mean = s @ X * fit_bias
    scale = np.sqrt(s @ (X - mean) ** 2)
    scale[scale <= 1e-14 * np.abs(mean)] = np.inf
    _, values, vectors = np.linalg.svd(np.sqrt(s)[:, None] * (X - mean) / scale, full_matrices=False)
    real = values > 1e-11
    found = [np.inf]
    used = np.flatnonzero(further.sum(axis=0))  # a column of zeros has the weight that is nearest zero
    for basis in (np.diag(1 / scale), vectors[real].T / values[real] / scale[:, None]):
        A = np.column_stack([(X - mean).astype(np.longdouble) @ basis, np.full(len(y), fit_bias)]).astype(float)
        to_weights = sparse.block_diag([np.column_stack([basis, 0 * mean]), sparse.eye(len(used))])
        v = interior_point(
            sparse.hstack([sparse.coo_array(A), further[:, used]]), y, to_weights, loss, s, l1, l2, bounds
        )
        of_further = np.zeros(further.shape[1])
        v, of_further[used] = np.split(v, [A.shape[1]])
        w = np.clip(basis @ v[:-1], *bounds)
        if np.abs(w / np.where(scale < np.inf, 1 / scale, 1)).max() < 1e12:
            weights, bias = np.append(w, np.clip(of_further, *bounds)), (v[-1] - mean @ w) * fit_bias
            found.append(objective(X, y, weights, bias, loss, s, l1, l2, further))
    return min(found)


def verdict(case, solvers=None):
    """ "right"; "collapsed", for a Huber scale of zero that was warned of; or what is wrong.

    On the widest data a fit may also be "unfinished": it ran out of steps, and said so. `solvers` counts the methods.
    """
    X, y, options = case.X, case.y, case.options
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = case.way(case)
    if unexpected := [each for each in caught if each.category not in (gw.ConvergenceWarning, gw.DataWarning)]:
        return f"warned: {unexpected[0].message}"
    model, w, b = found.model, found.weights, found.bias
    if model and solvers is not None:
        solvers[model.solver] += 1
    doubts = [str(each.message) for each in caught if each.category is gw.ConvergenceWarning]
    converged, why = (model.converged, model.stop_reason) if model else (not doubts, "".join(doubts))
    s = options.get("sample_weight", np.ones(len(y)))
    further = sparse.csr_array((len(y), 0)) if found.further is None else found.further
    X, y, further, s = X[s > 0], y[s > 0], further[s > 0], s[s > 0] / s.sum()
    asked = model.objective.options if model else options
    loss, l1, l2 = asked["loss"], asked.get("l1", 0), asked.get("l2", 0)
    bounds = options.get("bounds", (-np.inf, np.inf))
    reached = objective(X, y, w, b, loss, s, l1, l2, further)
    least = least_objective(X, y, loss, s, l1, l2, options["fit_bias"], bounds, further)

    # No line of floats can do better than its predictions' own rounding, and a billionth of y is an exact fit.
    curvature, low, high = clipped_gradient(loss)
    spread = np.sqrt(s @ y**2)
    r = min(8 * EPSILON * (s @ np.abs(X) @ np.abs(w[: X.shape[1]]) + abs(b)), 1e-4 * spread) + 2e-9 * spread
    steepest = max(-low, high)
    allowed = 1e-6 * least + (r * min(curvature * r, steepest) if r else 0)
    if not np.array_equal(w, np.clip(w, *bounds)):
        return "out of bounds"
    if "collapsed" in why:
        return "collapsed"
    if f"in {MOST_WIDE_STEPS} steps: that is the limit" in why:
        return "unfinished"
    if not reached <= least + allowed:
        return f"{'wrong' if converged else 'short'}: {reached:.10g} against {least:.10g}"
    rounding = r * min(np.sqrt(2 * min(curvature, 1e100) * reached), steepest)
    if model and not abs(model.loss - reached) <= allowed + rounding:
        return f"misreported: {model.loss:.10g} for {reached:.10g}"
    return "right" if converged else f"doubted: {why}"


if __name__ == "__main__":
    counts, solvers = Counter(), Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        case = problem(seed)
        try:
            outcome = verdict(case, solvers)
        except Exception as error:
            outcome = f"raised: {error!r}"
        counts[outcome.partition(":")[0]] += 1
        if outcome not in ACCEPTED:
            print(seed, case.description, outcome, flush=True)
    print(dict(counts), dict(solvers))
