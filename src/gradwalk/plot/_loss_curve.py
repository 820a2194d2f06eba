"""The loss as a curve against one weight."""

from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from .._api import curve
from .._api.fit import fit
from .._api.options import TrainingOptions
from .._rows.arrays import as_weights
from .._runtime.numbers import as_number
from .._runtime.options import check_names
from ._sample import as_trained
from ._style import BLUE, axes, finish, ink, name, number, star

CANDIDATES = 151  # by default: enough for a smooth curve, and odd, so that the minimum is one of them
REACH = 1.25  # of the curve to each side, over the distance from the minimum to zero


def loss_curve(
    X: Any,
    y: Any = None,
    candidates: Any = None,
    bias: float = 0.0,
    *,
    ax: Axes | None = None,
    **options: Unpack[TrainingOptions],
) -> Axes:
    """For one feature: the loss at each candidate weight, by default around the minimum, which is marked.

    The options are those of `fit`.
    """
    check_names(options, TrainingOptions)
    bias = as_number(bias, "bias")
    sample, recipe, _ = as_trained(X, y, options)
    if recipe.width != 1:
        raise ValueError(f"a loss curve needs exactly one feature, and X has {recipe.width:,}")
    asked: dict[str, Any] = {key: value for key, value in options.items() if key in ("loss", "l1", "l2")}
    best = fit(sample.X, sample.y - bias, fit_bias=False, sample_weight=sample.weights, **asked)
    weight, loss, label = float(best.weights[0]), best.loss, "minimum"

    if candidates is None:  # wide enough to hold zero, and for the loss to rise clearly
        reach = REACH * max(abs(weight), best.rmse / (np.abs(sample.X).mean() or np.inf)) or 1
        candidates = np.linspace(weight - reach, weight + reach, CANDIDATES)
    weights = np.sort(as_weights(candidates, None, "candidates"))
    if not len(weights):
        raise ValueError("candidates is empty: give some weights, or leave it out")
    objective = best.objective.options
    losses = curve.loss_curve(sample.X, sample.y, weights, bias, sample_weight=sample.weights, **objective)
    if not weights[0] <= weight <= weights[-1]:
        weight, loss, label = weights[losses.argmin()], losses.min(), "lowest in this range"

    ax = axes(ax)
    ax.plot(weights, losses, color=BLUE, linewidth=2, label=f"loss with the bias at {number(bias)}")
    ax.plot(weight, loss, **star(), label=label)
    ax.annotate(
        f"weight {number(weight)}\nloss {number(loss)}",
        (weight, loss),
        (0.5, 0.8),  # a convex curve never passes through the top middle of its frame
        textcoords="axes fraction",
        horizontalalignment="center",
        arrowprops={"arrowstyle": "-", "color": ink(ax), "linewidth": 0.6, "shrinkB": 10},
    )
    x = f"weight of {name(recipe.features[0])}"
    return finish(ax, "The loss curve", x, f"loss: {best.objective}", sample.note)
