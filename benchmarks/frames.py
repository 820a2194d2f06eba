"""Tables in memory, as they come: a fit, predictions for a frame, and one for a dict. The data is generated."""

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor

import gradwalk as gw

from .harness import Target, close, linear_data, race, seconds, show

ROWS = 2_000_000
NUMBERS = ["price", "area", "age", "visits", "margin", "distance", "rating"]


def orders(rows=ROWS):
    """Seven numbers, two categories, an id and a date. All but the numbers are text, as `read_csv` gives them."""
    rng = np.random.default_rng(0)
    X, y = linear_data(rows, len(NUMBERS))
    frame = pd.DataFrame(X * [30, 20, 5, 100, 0.1, 3, 1] + [200, 80, 40, 1000, 0.3, 12, 3], columns=NUMBERS)
    frame.insert(0, "order", "A-" + pd.Series(rng.permutation(rows)).astype(str))
    texts = {
        "region": ["north", "south", "east", "west", "centre"],
        "shop": [f"shop {number}" for number in range(50)],
        "day": pd.date_range("2020-01-01", periods=1500).strftime("%Y-%m-%d"),
    }
    for name, values in texts.items():
        codes = rng.integers(0, len(values), rows)
        frame[name] = pd.Series(values).take(codes).array
        y += rng.normal(size=len(values))[codes] * (name != "day")
    return frame.assign(sales=y)


def with_glum(frame):
    X = frame[[*NUMBERS, "region", "shop"]].astype({"region": "category", "shop": "category"})
    return GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(X, frame.sales)


def by_hand(model):
    """Predictions as a pandas user would write them."""
    weights = pd.Series(model.weights, model.features)
    effects = {
        name: weights.filter(like=f"{name}=").rename(lambda f: f.partition("=")[2]) for name in ("region", "shop")
    }

    def predict(frame):
        levels = sum(frame[name].map(effect).fillna(0).to_numpy() for name, effect in effects.items())
        return frame[NUMBERS].to_numpy() @ weights[NUMBERS].to_numpy() + levels + model.bias

    return predict


def dict_slowdown(model, example):
    """The time to predict one dict, over a plain model's for one array row with as many numbers."""
    X, y = linear_data(100, len(example))
    plain, row = gw.fit(X, y), X[:1]
    return seconds(lambda: model.predict(example)) / seconds(lambda: plain.predict(row))


def shaped_slowdown():
    """The `dict_slowdown` of 20 curves and 19 surfaces."""
    X = np.random.default_rng(0).normal(size=(5000, 20))
    table, y = pd.DataFrame(X).add_prefix("x"), np.sin(X).sum(axis=1)
    terms = " + ".join(f"smooth(x{j}, 5) * smooth(x{j + 1}, 5)" for j in range(19))
    return dict_slowdown(gw.fit(table, y, formula=f"~ {terms}", l2=0.01), table.iloc[0].to_dict())


def run():
    frame = orders()
    peer = {"glum, with the id and the date dropped": lambda: with_glum(frame).coef_[: len(NUMBERS)]}
    fitting = show(race("fit, 2M mixed rows", lambda: gw.fit(frame).weights[: len(NUMBERS)], peer, close(1e-6)))

    model = gw.fit(frame)
    script = by_hand(model)
    predicting = race(
        "predict, 2M mixed rows", lambda: model.predict(frame), {"pandas": lambda: script(frame)}, close(1e-9)
    )

    example, array_row = frame.iloc[0].to_dict(), "time over that for one array row"
    assert np.isclose(model.predict(example), script(frame.iloc[:1])[0])
    return [
        Target("`fit`, a frame of 2M mixed rows", *peer, fitting.ratio(), 5),
        Target("`predict`, that frame", "pandas' `map` and `@`", show(predicting).ratio(), None),
        Target("`predict`, one dict", array_row, dict_slowdown(model, example), 10, at_most=True),
        Target("`predict`, one dict, with curves and surfaces", array_row, shaped_slowdown(), 10, at_most=True),
    ]
