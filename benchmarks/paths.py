"""Penalties chosen by cross-validation, and bounds. A peer counts if it predicts new rows as well as we do."""

import logging

import adelie
import glum
import numpy as np
import pandas as pd
from sklearn import linear_model

import gradwalk as gw

from . import r
from .harness import Race, Target, close, geometric_mean, linear_data, race, seconds, shape, show

TALL = (200_000, 50)
SHAPES = [(1500, 250), TALL, (10_000, 500), (200, 10_000)]
NEW_ROWS = 2000
EQUAL_ERROR = 1.03  # folds differ from one library to the next, and so the chosen penalty does a little
GRIDS = (4, 10, 100)  # penalties for RidgeCV: the coarsest that predicts as well is timed

logging.getLogger("adelie").setLevel(logging.ERROR)


def sparse_truth(rows, columns):
    """Generated: correlated features of unit variance, of which 20 matter. The last rows are kept for scoring."""
    rng = np.random.default_rng(0)
    X = 0.8 * rng.standard_normal((rows + NEW_ROWS, columns)) + 0.6 * rng.standard_normal((rows + NEW_ROWS, 1))
    y = X[:, rng.choice(columns, 20, replace=False)] @ rng.standard_normal(20) + 3 + 2 * rng.standard_normal(len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def fitted(estimator, X, y):
    def call():
        estimator.fit(X, y)
        return estimator.coef_, float(estimator.intercept_)

    return call


def ours(X, y, **options):
    def call():
        model = gw.fit(X, y, **options)
        return model.weights, model.bias

    return call


def by_adelie(X, y, depth):
    """Its default depth of 0.1 is quickest, and reaches the best penalty only on wide data."""
    by_column = np.asfortranarray(X)  # the order that it asks for

    def call():
        loss = adelie.glm.gaussian(y)
        found = adelie.cv_grpnet(by_column, loss, min_ratio=depth, n_folds=5, seed=0, progress_bar=False)
        state = found.fit(by_column, loss, progress_bar=False)
        return state.betas[-1].toarray().ravel(), float(state.intercepts[-1])

    return call


def chosen(penalty, rows, columns):
    X, y, new_X, new_y = sparse_truth(rows, columns)
    if penalty == "l2":
        grids = [np.geomspace(1e-2, 1e7, count) for count in GRIDS]
        peers = {"RidgeCV": [fitted(linear_model.RidgeCV(grid), X, y) for grid in grids]}
    else:
        depth = 1e-3 if rows > columns else 1e-2
        peers = {
            "LassoCV": fitted(linear_model.LassoCV(cv=5, eps=depth), X, y),
            "adelie": by_adelie(X, y, 0.01 if rows > columns else 0.1),
        }
        if rows > columns:  # on wide data its d×d Hessians take minutes
            peers["glum"] = fitted(glum.GeneralizedLinearRegressorCV(l1_ratio=1, cv=5, min_alpha_ratio=depth), X, y)

    def error(line):
        weights, bias = line
        return np.sqrt(np.mean((new_X @ weights + bias - new_y) ** 2))

    def agree(our_line, theirs):
        assert error(our_line) <= EQUAL_ERROR * error(theirs), "a peer predicts better"
        return error(theirs) <= EQUAL_ERROR * error(our_line)

    job = f'{penalty}="auto" {shape(rows, columns)}'
    return race(job, ours(X, y, **{penalty: "auto"}), peers, agree, only_fastest=True)


def against_glmnet(rows, columns):
    X, y, new_X, new_y = sparse_truth(rows, columns)

    def agree(our_line, theirs):
        our_error, error = (np.std(new_X @ weights - new_y) for weights in (our_line[0], theirs[1:]))
        return error <= EQUAL_ERROR**2 * our_error

    with r.session(pd.DataFrame(X).add_prefix("x").assign(y=y)) as evaluate:
        evaluate("X <- as.matrix(rows[-ncol(rows)]); 0")
        call = 'set.seed(0); as.vector(coef(glmnet::cv.glmnet(X, rows$y, nfolds = 5), s = "lambda.min"))'
        job = f'l1="auto" {shape(rows, columns)}'
        return race(job, ours(X, y, l1="auto"), {"cv.glmnet": lambda: evaluate(call)}, agree)


def cost_of_folds(rows, columns):
    X, y = linear_data(rows, columns)
    return Race(f"cv=5 {shape(rows, columns)}", seconds(ours(X, y, cv=5)), {"plain fit": seconds(ours(X, y))})


def non_negative(rows, columns):
    X, y = linear_data(rows, columns)
    peers = {"LinearRegression(positive=True)": fitted(linear_model.LinearRegression(positive=True), X, y)}
    return race(f"non-negative {shape(rows, columns)}", ours(X, y, bounds=(0, None)), peers, close(1e-9))


def run():
    ratios = {(penalty, size): show(chosen(penalty, *size)).ratio() for penalty in ("l1", "l2") for size in SHAPES}
    peers = {"l1": "fastest of `LassoCV`, adelie, glum", "l2": "`RidgeCV`"}
    everyone = "; ".join(peers.values())
    yield Target('`"auto"` penalties, geometric mean', everyone, geometric_mean(ratios.values()), 6)
    yield Target('`"auto"` penalties, worst shape', everyone, min(ratios.values()), 1)
    for penalty, against in peers.items():
        yield Target(f'`{penalty}="auto"`, {shape(*TALL)}', against, ratios[penalty, TALL], 20)
    if r.has_package("glmnet"):
        yield Target('`l1="auto"`, 200×900', "R's glmnet", show(against_glmnet(200, 900)).ratio(), 2.3)
    slowest = max(1 / show(cost_of_folds(*size)).ratio() for size in (TALL, (1_000_000, 20), (2_000_000, 5)))
    yield Target("time with `cv=5`, worst tall shape", "our plain `fit`", slowest, 2, at_most=True)
    result = show(non_negative(300_000, 60))
    yield Target("non-negative weights, 300k×60", f"`{result.fastest()}`", result.ratio(), 15)
