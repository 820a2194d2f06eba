"""Splines and interactions, from a pandas frame in raw units to a fitted model. All the data is generated."""

import numpy as np
import pandas as pd

import gradwalk as gw

from .harness import Target, close, duration, race, seconds, show

ROWS = 1_000_000
MEANS = [40, 2005, 5e4, 3, 100, 7, 0, 1e3, 12, 60]
DEVIATIONS = [12, 9, 2e4, 1, 15, 2, 1, 300, 5, 20]
NUMBERS = [f"x{j}" for j in range(len(MEANS))]
PLAIN = f"y ~ g + {' + '.join(NUMBERS)}"
SPLINES = f"y ~ g + {' + '.join(f'spline({name}, 10)' for name in NUMBERS)}"
PAIRS = f"y ~ (g + h + {' + '.join(NUMBERS[:6])})**2"


def table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(MEANS, DEVIATIONS, (rows, len(MEANS))), columns=NUMBERS)
    g, h = rng.integers(0, 22, rows), rng.integers(0, 12, rows)
    y = np.sin(frame.x0 / 10) + frame.x3 * frame.x5 + g + rng.standard_normal(rows)
    return frame.assign(g=pd.Categorical(g.astype(str)), h=pd.Categorical(h.astype(str)), y=y)


def splines_against_plain(frame):
    """How many times as long the splines take as the plain columns: to fit, and to predict."""
    models = {formula: gw.fit(frame, formula=formula) for formula in (PLAIN, SPLINES)}
    fitting = [seconds(lambda formula=formula: gw.fit(frame, formula=formula)) for formula in models]
    predicting = [seconds(lambda model=model: model.predict(frame)) for model in models.values()]
    for job, (plain, splines) in {"fit": fitting, "predict": predicting}.items():
        print(f"  {job}: splines {duration(splines)}, plain {duration(plain)}", flush=True)
    return fitting[1] / fitting[0], predicting[1] / predicting[0]


def all_pairs(frame):
    from glum import GeneralizedLinearRegressor

    def by_glum():
        model = GeneralizedLinearRegressor(family="normal", alpha=0, formula=PAIRS, drop_first=True)
        return model.fit(frame).predict(frame[:100])

    def ours():
        return gw.fit(frame, formula=PAIRS).predict(frame[:100])

    return show(race("all pairs of six numbers and two categories", ours, {"glum": by_glum}, close(1e-4))).ratio()


def run(rows=ROWS):
    frame = table(rows)
    fit, predict = splines_against_plain(frame)
    yield Target("ten splines and a category", "our fit of the plain columns", fit, 10, at_most=True)
    yield Target("predict with that model", "our prediction from the plain columns", predict, 10, at_most=True)
    yield Target("all pairs of six numbers and two categories", "glum's formula", all_pairs(frame), 10)
