import numpy as np
import pandas as pd
import pytest

import gradwalk as gw
from gradwalk.sklearn import GradientDescentRegressor

TABLE = pd.DataFrame({"x": [3.0, 1, 4, 2, 5, 9], "y": [6.0, 2, 8, 4, 10, 18], "s": [1.0, 2, 1, 3, 1, 2]})
MODEL = gw.fit(TABLE, "y", features="x")
CALLS = {
    "fit": gw.fit,
    "fit a series": lambda X, y: gw.fit(X.x, y),
    "fit a dict": lambda X, y: gw.fit({"x": X.x, "y": y}),
    "weights": lambda X, y: gw.fit(X.assign(y=2 * X.x), "y", sample_weight=y),
    "weights beside an array": lambda X, y: gw.fit(X.to_numpy(), 2 * X.x, sample_weight=y),
    "train": gw.train,
    "hill_climb": gw.hill_climb,
    "compare": lambda X, y: gw.compare(X, y, iterations=2),
    "loss": lambda X, y: gw.loss(X, y, [2]),
    "gradient of a series": lambda X, y: gw.gradient(X.x, y, [2]),
    "loss_curve": lambda X, y: gw.loss_curve(X, y, [1, 2]),
    "score": MODEL.score,
    "score a series": lambda X, y: MODEL.score(X.x, y),
    "plot": lambda X, y: gw.plot.residuals(MODEL, X, y),
    "explore": gw.explore,
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_labels_in_another_order_are_refused(name):
    with pytest.raises(ValueError, match=r"same index labels in different orders.*\.loc\[.*to_numpy"):
        CALLS[name](TABLE.sort_values("x")[["x"]], TABLE.y)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([*"abcdef"]),
        pd.Index([0, 0, 1, 2, 2, 3]),
        pd.Index([0, 1, np.nan, 3, 4, 5]),
        pd.date_range("2020-01-01", periods=6),
        pd.MultiIndex.from_product([[*"ab"], range(3)]),
        pd.CategoricalIndex([*"abcdef"]),
    ],
)
def test_any_kind_of_index(index):
    table = TABLE.set_axis(index)
    with pytest.raises(ValueError, match="different orders"):
        gw.fit(table[["x"]], table.y[::-1])
    assert gw.fit(table[["x"]], table.y.copy()).weights == pytest.approx([2])
    assert gw.fit(table[["x"]], TABLE.y).weights == pytest.approx([2])  # other labels say nothing of the order


def test_both_remedies_work_and_the_estimator_goes_by_position():
    X, y = TABLE.sort_values("x")[["x"]], TABLE.y
    assert gw.fit(X, y.loc[X.index]).weights == pytest.approx([2])
    estimator = GradientDescentRegressor().fit(X, y, sample_weight=TABLE.s[::-1])
    assert estimator.coef_ == pytest.approx(gw.fit(X, y.to_numpy(), sample_weight=TABLE.s.to_numpy()[::-1]).weights)
