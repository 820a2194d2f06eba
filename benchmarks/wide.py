"""`fit` on a thousand columns or more, against the fastest of scikit-learn, celer, skglm and adelie."""

import celer
import numpy as np
import skglm
from sklearn import linear_model

import gradwalk as gw

from .fits import contest, fitted, tightening
from .harness import Target, geometric_mean, shape, show

try:
    import adelie
except ImportError:  # it pins NumPy 1, so it is installed apart: pip install --no-deps adelie
    adelie = None

PEERS = "fastest of scikit-learn, celer, skglm" + (", adelie" if adelie else "")
RIDGE = [(60, 1000), (300, 3000), (2000, 10_000)]
THOUSAND = [(5000, 1000), (30_000, 1000)]
LASSO = [(100, 2000), (500, 5000), (1000, 20_000)]
QUANTILE = [(60, 1000), (150, 1500)]


def generated(rows, columns, correlation, order):
    """Neighbouring features correlate, and twenty of them matter."""
    rng = np.random.default_rng(rows)
    X = rng.standard_normal((columns, rows))
    for j in range(1, columns if correlation else 0):
        X[j] = correlation * X[j - 1] + (1 - correlation**2) ** 0.5 * X[j]
    y = rng.standard_normal(20) @ X[:: columns // 20] + 3 + rng.standard_normal(rows)
    return np.asarray(X.T, order=order), y


def by_adelie(X, y, strength, lasso_share):
    def call(tol):
        settings = {"alpha": lasso_share, "lmda_path": [strength], "tol": tol**2, "n_threads": 1}
        state = adelie.grpnet(X, adelie.glm.gaussian(y), **settings, early_exit=False, progress_bar=False)
        return state.betas[-1].toarray().ravel(), float(state.intercepts[-1])

    return {"adelie": [lambda tol=tol: call(tol) for tol in np.logspace(-3, -9, 7)]} if adelie else {}


def ridge(job, X, y, alpha=1.0):
    peers = {"Ridge, cholesky": fitted(linear_model.Ridge(alpha, solver="cholesky"), X, y)}
    for solver in ("lsqr", "sparse_cg"):
        peers[f"Ridge, {solver}"] = tightening(lambda tol, s=solver: linear_model.Ridge(alpha, solver=s, tol=tol), X, y)
    if len(y) > X.shape[1]:  # on wide data, coordinate descent takes minutes to get as near
        peers |= by_adelie(X, y, alpha / len(y), 0)
    return contest(job, X, y, peers, l2=alpha / len(y))


def least_squares(job, X, y):
    return ridge(job, X, y, 0.0)


def lasso(job, X, y):
    alpha = np.abs((y - y.mean()) @ X).max() / len(y) / 30  # of the penalty that would leave no weight
    makers = {
        "Lasso": lambda tol: linear_model.Lasso(alpha, tol=tol, max_iter=100_000),
        "celer": lambda tol: celer.Lasso(alpha, tol=tol),
        "skglm": lambda tol: skglm.Lasso(alpha, tol=tol),
    }
    peers = {name: tightening(make, X, y) for name, make in makers.items()}
    return contest(job, X, y, peers | by_adelie(X, y, alpha, 1), l1=2 * alpha)


def quantile(job, X, y):
    peers = {
        f"QuantileRegressor, {solver}": fitted(linear_model.QuantileRegressor(alpha=0.05, solver=solver), X, y)
        for solver in ("highs", "highs-ipm")
    }
    return contest(job, X, y, peers, 1e-6, loss=gw.Quantile(0.5), l1=0.05)


JOBS = {
    "ridge, more columns than rows": (ridge, RIDGE),
    "ridge, 1,000 columns": (ridge, THOUSAND),
    "least squares, 1,000 columns": (least_squares, THOUSAND),
    "lasso, wide": (lasso, LASSO),
    "quantile with `l1`, wide": (quantile, QUANTILE),
}


def cases(shapes):
    for size in shapes:
        for correlation in (0, 0.7):
            for order in "CF":
                yield f"{shape(*size)}, {order}, correlation {correlation}", *generated(*size, correlation, order)


def run():
    for name, (job, shapes) in JOBS.items():
        ratios = [show(job(f"{job.__name__} {case}", X, y)).ratio() for case, X, y in cases(shapes)]
        yield Target(f"`fit`, {name}, geometric mean", PEERS, geometric_mean(ratios), 2)
        yield Target(f"`fit`, {name}, worst case", PEERS, min(ratios), 1.2)
