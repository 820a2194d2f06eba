"""`fit` against dedicated solvers. Each peer runs at the loosest tolerance that matches our objective."""

import glum
import numpy as np
import skglm
import statsmodels.api as sm
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler
from sklearnex import linear_model as intelex

import gradwalk as gw

from .harness import Race, Target, geometric_mean, linear_data, normal_equations, race, seconds, shape, show

TINY = (100, 1)  # where the time goes on checking input, so it is reported apart
SHAPES = [(10_000, 10), (1_000_000, 1), (2_000_000, 10), (500_000, 100), (50_000, 1000)]
TOLERANCES = [10.0**-digits for digits in range(2, 13)]


def fitted(estimator, X, y):
    def call():
        estimator.fit(X, y)
        return estimator.coef_, float(np.squeeze(estimator.intercept_))

    return call


def tightening(make, X, y):
    return [fitted(make(tol), X, y) for tol in TOLERANCES]


def contest(job, X, y, peers, slack=1e-9, **options):
    def ours():
        model = gw.fit(X, y, **options)
        return model.weights, model.bias

    def agree(mine, theirs):
        return gw.loss(X, y, *theirs, **judged) <= gw.loss(X, y, *mine, **judged) * (1 + slack)

    judged = options | {"loss": gw.fit(X, y, **options).objective.loss}
    return race(job, ours, peers, agree, only_fastest=True)


def squared(rows, columns):
    X, y = linear_data(rows, columns)
    estimators = {
        "LinearRegression": linear_model.LinearRegression(),
        "Ridge": linear_model.Ridge(alpha=1e-9, solver="cholesky"),
        "intelex": intelex.LinearRegression(),
        "glum": glum.GeneralizedLinearRegressor(alpha=0),
    }
    peers = {name: fitted(estimator, X, y) for name, estimator in estimators.items()}
    return contest(f"squared {shape(rows, columns)}", X, y, peers | {"NumPy XᵀX": lambda: normal_equations(X, y)})


def elastic_net(rows, columns, order):
    """Neighbouring features correlate at 0.7, and a tenth of them matter."""
    X, _ = linear_data(rows, columns, order=order)
    for j in range(1, columns):
        X[:, j] = 0.7 * X[:, j - 1] + 0.51**0.5 * X[:, j]
    rng = np.random.default_rng(1)
    y = X[:, ::10] @ rng.standard_normal(len(X[0, ::10])) + rng.standard_normal(rows)
    net = {"alpha": 0.01, "l1_ratio": 0.5}
    makers = {
        "ElasticNet": lambda tol: linear_model.ElasticNet(**net, tol=tol),
        "ElasticNet, precompute": lambda tol: linear_model.ElasticNet(**net, tol=tol, precompute=True),
        "glum": lambda tol: glum.GeneralizedLinearRegressor(**net, gradient_tol=tol),
        "skglm": lambda tol: skglm.ElasticNet(**net, tol=tol),
    }
    peers = {name: tightening(make, X, y) for name, make in makers.items()}
    return contest(f"elastic net, {shape(rows, columns)}, {order} order", X, y, peers, l1=0.01, l2=0.005)


def robust():
    X, y = linear_data(200_000, 20)
    y += np.random.default_rng(1).standard_t(2, len(y))
    design = sm.add_constant(X, prepend=False)

    def by_statsmodels(model, **options):
        found = model().fit(**options).params
        return found[:-1], found[-1]

    rlm = [lambda tol=tol: by_statsmodels(lambda: sm.RLM(y, design), tol=tol, conv="coefs") for tol in TOLERANCES]
    huber = contest("Huber 200k×20", X, y, {"RLM": rlm}, loss="huber")
    # HuberRegressor estimates its scale another way, so it is timed at its defaults and not held to ours.
    standard = StandardScaler().fit_transform(X)
    huber.peers["HuberRegressor"] = seconds(fitted(linear_model.HuberRegressor(), standard, y))
    yield Target("`fit`, Huber, 200k×20", huber.fastest(), show(huber).ratio(), 15)

    # QuantileRegressor's linear program cannot be interrupted, and a twentieth of the rows already takes longer.
    quantreg = [lambda tol=tol: by_statsmodels(lambda: sm.QuantReg(y, design), q=0.9, p_tol=tol) for tol in TOLERANCES]
    quantile = contest("quantile 200k×20", X, y, {"QuantReg": quantreg}, 1e-6, loss=gw.Quantile(0.9))
    program = linear_model.QuantileRegressor(quantile=0.9, alpha=0, solver="highs-ipm")
    quantile.peers["QuantileRegressor on 10k rows"] = seconds(fitted(program, X[:10_000], y[:10_000]))
    yield Target("`fit`, quantile, 200k×20", quantile.fastest(), show(quantile).ratio(), 10)


def by_preconditioned_cg(X, y, tol):
    """Ridge with alpha = 1, by SciPy's cg on the centred normal equations, scaled by their diagonal."""
    (n, d), mean = X.shape, X.mean(axis=0)
    hessian = LinearOperator((d, d), lambda v: X.T @ (X @ v) - n * mean * (mean @ v) + v)
    diagonal = np.bincount(X.indices, X.data**2, d) - n * mean**2 + 1
    w, _ = cg(hessian, X.T @ (y - y.mean()), rtol=tol, M=sparse.diags_array(1 / diagonal))
    return w, y.mean() - mean @ w


def sparse_ridge(uneven):
    rng, rows, columns = np.random.default_rng(0), 500_000, 50_000
    at = np.repeat(np.arange(rows, dtype=np.int32), 20), rng.integers(columns, size=20 * rows, dtype=np.int32)
    scales = 10 ** rng.uniform(-1.5, 1.5, columns) if uneven else np.ones(columns)
    X = sparse.csr_array((rng.standard_normal(20 * rows) * scales[at[1]], at), shape=(rows, columns))
    y = X @ (rng.standard_normal(columns) / scales) + 3 + rng.standard_normal(rows)
    peers = {"Ridge, sparse_cg": tightening(lambda tol: linear_model.Ridge(solver="sparse_cg", tol=tol), X, y)}
    peers["Ridge, lsqr"] = tightening(lambda tol: linear_model.Ridge(solver="lsqr", tol=tol), X, y)
    peers["SciPy's cg, preconditioned"] = [lambda tol=tol: by_preconditioned_cg(X, y, tol) for tol in TOLERANCES]
    return contest(f"sparse ridge, {'uneven' if uneven else 'even'}", X, y, peers, l2=1 / rows)


def run():
    ratios = [show(squared(*size)).ratio() for size in SHAPES]
    peers = "fastest of scikit-learn, intelex, glum, NumPy's XᵀX"
    yield Target("`fit`, squared, geometric mean", peers, geometric_mean(ratios), 2.5)
    yield Target("`fit`, squared, worst shape", peers, min(ratios), 1.1)
    tiny = show(squared(*TINY))
    libraries = [name for name in tiny.peers if not name.startswith("NumPy")]
    yield Target(f"`fit`, squared, {shape(*TINY)}", "fastest library", tiny.ratio(libraries), None)
    yield Target(f"`fit`, squared, {shape(*TINY)}", "NumPy's XᵀX, unchecked", tiny.ratio(["NumPy"]), None)
    X, y = linear_data(1_000_000, 20)
    epoch = seconds(fitted(linear_model.SGDRegressor(max_iter=1, tol=None), X, y))
    result = show(Race("squared 1M×20", seconds(lambda: gw.fit(X, y)), {"one SGDRegressor epoch": epoch}))
    yield Target("`fit`, squared, 1M×20", result.fastest(), result.ratio(), 5)
    for size in (200_000, 20), (20_000, 500):
        for order in "CF":
            result = show(elastic_net(*size, order))
            yield Target(f"`fit`, {result.job}", result.fastest(), result.ratio(), 2)
    yield from robust()
    for uneven, wanted in (False, 2), (True, 20):
        result = show(sparse_ridge(uneven))
        yield Target(f"`fit`, {result.job}, 500k×50k", result.fastest(), result.ratio(), wanted)
