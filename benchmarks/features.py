"""The calls that the fresh-shape sweep makes on a table shaped as real ones are, each beside an expert's own way."""

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from scipy.optimize import lsq_linear
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import gradwalk as gw

from .harness import close, linear_data, normal_equations, race, shape

FOLDS = 5
AGREE, AGREE_ROUGHLY = close(1e-6), close(2e-2)  # the second for searches, whose grids differ


def real_table(rng, rows, columns):
    """Numbers with offsets, an id, a date, a small category and a large one."""
    X, y = linear_data(rows, columns, rng.integers(2**32))
    numbers = pd.DataFrame(X * 10 ** rng.uniform(-1, 2, columns) + rng.choice([0, 2000], columns)).add_prefix("c")
    region, firm = rng.integers(6, size=rows), rng.integers(rows // 30, size=rows)
    return numbers.assign(
        order=[f"A-{number:08d}" for number in range(rows)],
        day=np.datetime64("2020-01-01") + rng.integers(1500, size=rows).astype("m8[D]"),
        region=np.array(["east", "islands", "midlands", "north", "south", "west"])[region],
        firm=firm,
        y=y + 0.3 * region + np.sin(firm),
    )


def on_tables(rng, rows, columns):
    """For each call: ours, and its peers."""
    table = real_table(rng, rows, columns)
    names = [f"c{j}" for j in range(columns)]
    right, plain = " + ".join(names), table.drop(columns="firm")
    gappy = plain.assign(c0=plain.c0.mask(rng.random(rows) < 0.1))
    model = gw.fit(plain)

    def dummies(frame):
        return pd.get_dummies(frame[[*names, "region"]], drop_first=True, dtype=float).to_numpy()

    def by_glum():
        frame = plain[[*names, "region"]].astype({"region": "category"})
        return GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(frame, plain.y).coef_[:columns]

    def imputed():
        X = np.column_stack([dummies(gappy.fillna({"c0": gappy.c0.mean()})), gappy.c0.isna()])
        return normal_equations(X, gappy.y.to_numpy())[0][1:columns]

    def by_formula():
        return smf.ols(f"y ~ {right} + region + c0:region", plain).fit().params[names].to_numpy()

    def by_pyfixest(**options):
        return pyfixest.feols(f"y ~ {right} | firm", table, **options)

    def by_group():
        groups = table.groupby("region")
        return np.ravel([normal_equations(each[names].to_numpy(), each.y.to_numpy())[0] for _, each in groups])

    def predicted():
        effects = dict(zip(sorted(plain.region.unique()), [0, *model.weights[columns:]], strict=True))
        return plain[names].to_numpy() @ model.weights[:columns] + plain.region.map(effects).to_numpy() + model.bias

    panel = {"formula": f"y ~ {right} + C(firm)"}
    return {
        "fit, mixed table": (
            lambda: gw.fit(plain).weights[:columns],
            {"glum": by_glum, "NumPy": lambda: normal_equations(dummies(plain), plain.y.to_numpy())[0][:columns]},
        ),
        "predict, mixed table": (lambda: model.predict(plain), {"pandas": predicted}),
        "impute": (
            lambda: gw.fit(gappy, impute=True).coefficients().estimate[names[1:]].to_numpy(),
            {"NumPy": imputed},
        ),
        "formula": (
            lambda: gw.fit(plain, formula=f"y ~ {right} + region + c0:region").weights[:columns],
            {"statsmodels": by_formula},
        ),
        "large category": (
            lambda: gw.fit(table, **panel).weights[:columns],
            {"pyfixest": lambda: by_pyfixest().coef().to_numpy()},
        ),
        "cluster": (
            lambda: gw.fit(table, **panel, cluster="firm").coefficients().std_error[names].to_numpy(),
            {"pyfixest": lambda: by_pyfixest(vcov={"CRV1": "firm"}).se().to_numpy()},
        ),
        "fit_each, groups": (
            lambda: gw.fit_each(table, "y", by="region", features=names).coefficients()[names].to_numpy().ravel(),
            {"NumPy": by_group},
        ),
    }


def on_arrays(rng, rows, columns):
    X, y = linear_data(rows, columns, rng.integers(2**32))
    Y, folds = y[:, None] + rng.standard_normal((rows, 4)), np.arange(rows) % FOLDS
    design, model = sm.add_constant(X), gw.fit(X, y)
    known = sm.OLS(y, design).fit()

    def held_out():
        predicted = cross_val_predict(linear_model.Ridge(1e-9), X, y, cv=PredefinedSplit(folds))
        return np.sqrt(np.mean((predicted - y) ** 2))

    def bounded():
        return lsq_linear(X - X.mean(axis=0), y - y.mean(), (-0.5, 0.5), method="bvls").x

    def epoch():
        settings = {"penalty": None, "learning_rate": "constant", "eta0": 1e-4, "tol": None, "shuffle": False}
        return linear_model.SGDRegressor(max_iter=1, **settings).fit(X, y).coef_

    one_epoch = {"batch_size": 1, "epochs": 1, "lr": 1e-4, "shuffle": False, "loss": "half_squared"}
    return {
        "cv": (lambda: gw.fit(X, y, cv=FOLDS, groups=folds).held_out.rmse, {"scikit-learn": held_out}),
        'l1="auto"': (
            lambda: gw.fit(X, y, l1="auto").weights,
            {"LassoCV": lambda: linear_model.LassoCV().fit(X, y).coef_},
        ),
        'l2="auto"': (
            lambda: gw.fit(X, y, l2="auto").weights,
            {"RidgeCV": lambda: linear_model.RidgeCV().fit(X, y).coef_},
        ),
        "bounds": (lambda: gw.fit(X, y, bounds=(-0.5, 0.5)).weights, {"lsq_linear": bounded}),
        "HC3": (
            lambda: gw.fit(X, y, errors="HC3").coefficients().std_error.to_numpy(),
            {"statsmodels": lambda: sm.OLS(y, design).fit(cov_type="HC3").bse},
        ),
        "influence": (
            lambda: model.influence(X, y).cooks_distance.to_numpy(),
            {"statsmodels": lambda: known.get_influence().cooks_distance[0]},
        ),
        "fit_each, targets": (
            lambda: np.ravel([each.weights for each in gw.fit_each(X, Y).values()]),
            {"Ridge": lambda: linear_model.Ridge(1e-9).fit(X, Y).coef_.ravel()},
        ),
        "an epoch": (lambda: gw.train(X, y, **one_epoch).weights, {"SGDRegressor": epoch}),
    }


def races(rng):
    for calls in (on_tables, on_arrays):
        for cells in (10 ** rng.uniform(3.8, 4.8), 10 ** rng.uniform(6, 6.6)):
            columns = int(rng.choice([3, 7, 13, 33]))
            rows = max(int(cells / columns), 40 * columns) | 1
            for name, (ours, peers) in calls(rng, rows, columns).items():
                yield race(f"{name} {shape(rows, columns)}", ours, peers, AGREE_ROUGHLY if "auto" in name else AGREE)
