"""Independent answers, and the generated data to ask for them on."""

import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
from scipy import optimize, sparse

import gradwalk as gw

LOSSES = ["squared", "half_squared", gw.Huber(0.7), gw.Quantile(0.3)]


def noisy(rng, rows, columns, noise=1.0):
    X = rng.standard_normal((rows, columns))
    return X, X @ rng.standard_normal(columns) + 2 + noise * rng.standard_normal(rows)


def line(model):
    return np.append(model.weights, model.bias)


def exact_line(X, y, sample_weight=None, l2=0, fit_bias=True):
    """Least squares in rational arithmetic: the weights, then the bias."""
    rows = [[*map(Fraction, row), *[1] * fit_bias] for row in np.reshape(X, (len(y), -1)).tolist()]
    A, y = np.array(rows, dtype=object), np.array([*map(Fraction, np.asarray(y).tolist())])
    s = np.array([*map(Fraction, [1] * len(y) if sample_weight is None else np.asarray(sample_weight).tolist())])
    system = np.column_stack([(A.T * s) @ A, (A.T * s) @ y])
    for j in range(A.shape[1] - fit_bias):
        system[j, j] += Fraction(l2) * s.sum()
    for j in range(len(system)):
        system[j] /= system[j, j]
        for other in set(range(len(system))) - {j}:
            system[other] -= system[other, j] * system[j]
    return np.array([*map(float, system[:, -1]), *[0.0] * (not fit_bias)])


def quantile_line(X, y, q, sample_weight=None, l1=0, fit_bias=True):
    """Quantile regression as a linear program."""
    n, d = X.shape
    s = np.ones(n) if sample_weight is None else sample_weight
    ones = np.full((n, 1), float(fit_bias))
    equations = sparse.hstack([X, -X, ones, -ones, sparse.eye(n), -sparse.eye(n)])
    costs = np.r_[np.full(2 * d, l1 * s.sum()), 0, 0, q * s, (1 - q) * s]
    z = optimize.linprog(costs, A_eq=equations, b_eq=y).x
    return z[:d] - z[d : 2 * d], (z[2 * d] - z[2 * d + 1]) * fit_bias


def smooth_minimum(X, y, delta=np.inf, scale=1.0, sample_weight=None, l1=0, l2=0, fit_bias=True):
    """The least of scale·Huber plus penalties, by L-BFGS-B on weights split into their two signs."""
    d = X.shape[1]
    s = np.ones(len(y)) if sample_weight is None else sample_weight
    s = scale * s / s.sum()

    def objective(z):
        w = z[:d] - z[d:-1]
        r = X @ w + z[-1] * fit_bias - y
        u = np.clip(r, -delta, delta)
        pull = X.T @ (s * u) + 2 * l2 * w
        value = s @ (u * (r - u / 2)) + l1 * z[:-1].sum() + l2 * w @ w
        return value, np.r_[l1 + pull, l1 - pull, s @ u * fit_bias]

    settings = {"ftol": 0, "gtol": 1e-13, "maxiter": 20_000, "maxfun": 50_000, "maxcor": 30}
    bounds = [(0, None)] * (2 * d) + [(None, None)]
    return optimize.minimize(objective, np.zeros(2 * d + 1), jac=True, bounds=bounds, options=settings).fun


def python(code, **environment):
    """What a fresh interpreter prints."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
