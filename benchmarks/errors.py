"""Robust and clustered errors, and influence. Each time includes the fit."""

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm

import gradwalk as gw

from .harness import Target, close, linear_data, race, shape, show


def clustered(rows=1_000_000, firms=20_000, years=20):
    rng = np.random.default_rng(0)
    firm, year = rng.integers(0, firms, rows), rng.integers(2000, 2000 + years, rows)
    X, y = linear_data(rows, 6)
    effects = rng.standard_normal(firms)[firm]
    names = [f"x{j}" for j in range(6)]
    panel = pd.DataFrame(X + effects[:, None], columns=names).assign(firm=firm, year=year, y=y + effects + year / 10)

    def ours():
        model = gw.fit(panel, "y", categorical=["firm", "year"], cluster="firm")
        return model.coefficients().std_error[names].to_numpy()

    def peer():
        formula = f"y ~ {' + '.join(names)} | firm + year"
        fitted = pyfixest.feols(formula, panel, vcov={"CRV1": "firm"}, copy_data=False, store_data=False, lean=True)
        return fitted.se().to_numpy()

    return race(f"clustered, {shape(rows, 6)}, {firms:,} firms", ours, {"pyfixest": peer}, close(1e-6))


def heteroskedastic(rows=300_000, columns=60):
    X, y = linear_data(rows, columns)
    design = sm.add_constant(X)

    def by_hand():
        bread = np.linalg.inv(design.T @ design)
        scores = design * (y - design @ (bread @ (y @ design)))[:, None]
        return np.sqrt(np.diag(bread @ (scores.T @ scores) @ bread) * rows / (rows - columns - 1))

    def ours():
        return gw.fit(X, y, errors="HC1").coefficients().std_error.to_numpy()

    peers = {"statsmodels": lambda: sm.OLS(y, design).fit(cov_type="HC1").bse, "NumPy": by_hand}
    return race(f"HC1, {shape(rows, columns)}", ours, peers, close(1e-7))


def influence(rows=100_000, columns=20):
    X, y = linear_data(rows, columns)
    design = sm.add_constant(X)

    def ours():
        table = gw.fit(X, y).influence(X, y)
        return table.leverage.to_numpy(), table.cooks_distance.to_numpy()

    def peer():
        found = sm.OLS(y, design).fit().get_influence()
        return found.hat_matrix_diag, found.cooks_distance[0]

    return race(f"influence, {shape(rows, columns)}", ours, {"statsmodels": peer}, close(1e-7))


def run():
    panel, robust, rows = show(clustered()), show(heteroskedastic()), show(influence())
    return [
        Target(panel.job, "pyfixest", panel.ratio(), 4),
        Target(robust.job, "statsmodels", robust.ratio(["statsmodels"]), 20),
        Target(robust.job, "three lines of NumPy", robust.ratio(["NumPy"]), None),
        Target(rows.job, "statsmodels' leverage and Cook's distance", rows.ratio(), 10),
    ]
