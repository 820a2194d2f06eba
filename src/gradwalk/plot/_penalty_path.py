"""The held-out loss at each penalty that cross-validation tried."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame

from .._model.model import Model
from .._plain.spelling import option
from ._style import axes, finish, number, pens, star
from ._ticks import label_logarithmic

LOGARITHMIC_RANGE = 4  # of the losses: beyond it, a linear axis would flatten the part near the minimum
COUNTS_SHOWN = 6  # places along the curve where the non-zero weights are counted


def penalty_path(model: Model, *, ax: Axes | None = None) -> Axes:
    """For `l1="auto"` or `l2="auto"`: the held-out loss by penalty, with its standard error and the choice."""
    path = model.penalty_path
    if path is None or model.penalty_search is None:
        ways = f"{option('l1', 'auto')}, {option('l2', 'auto')} or both"
        raise ValueError(f"this model has no penalty path: fit it with {ways}")
    searched = model.penalty_search.searched[0]
    other = "l2" if searched == "l1" else "l1"
    chosen = path.iloc[int(path["loss"].argmin())]
    curves = path.groupby(other)

    ax = axes(ax)
    ax.set_xscale("log")
    for (held, curve), pen in zip(curves, pens(), strict=False):
        text = f"{other} = {number(curve[other].iloc[0])}" if len(curves) > 1 else "held-out loss"
        style: dict[str, Any] = {"color": pen.colour, "linestyle": pen.dashes, "linewidth": 1.2}
        if held == chosen[other]:  # the curves often lie on each other, and this one matters
            style |= {"linewidth": 2, "zorder": 3}
            best, best_colour = curve, pen.colour
        ax.plot(curve[searched], curve["loss"], **style, label=text)
    _shade_errors(ax, best, searched, best_colour)
    if searched == "l1":
        _count_weights(ax, best, len(model.weights))
    choice = f"chosen: {number(chosen[searched])}"
    if chosen["l1"] > 0:
        choice += f", keeps {chosen['nonzero']:,.0f}"
    ax.plot(chosen[searched], chosen["loss"], **star(), zorder=4, label=choice)

    low, high = path["loss"].min(), path["loss"].max()
    if 0 < LOGARITHMIC_RANGE * low < high:
        ax.set_yscale("log")
        ax.set_ylim(bottom=max(ax.get_ylim()[0], low / 2))  # a wide error can reach down to zero
        label_logarithmic(ax.yaxis, *ax.get_ylim())
    ax.grid(alpha=0.25)
    return finish(ax, "Choosing the penalty", f"{searched} penalty", f"held-out loss: {model.objective.row_loss}")


def _shade_errors(ax: Axes, curve: DataFrame, searched: str, colour: str) -> None:
    low, high = curve["loss"] - curve["std_error"], curve["loss"] + curve["std_error"]
    ax.fill_between(curve[searched], low, high, color=colour, alpha=0.15, linewidth=0, label="± 1 standard error")


def _count_weights(ax: Axes, curve: DataFrame, weights: int) -> None:
    """Write the counts of non-zero weights inside the top of the frame, each above its penalty."""
    ax.margins(y=0.2)
    style: dict[str, Any] = {"verticalalignment": "top", "fontsize": "small", "in_layout": False}
    ax.text(0.01, 0.99, f"non-zero weights, of {weights:,}:", transform=ax.transAxes, **style)
    for row in np.unique(np.linspace(0, len(curve) - 1, COUNTS_SHOWN).round().astype(int)):
        penalty, count = curve["l1"].iloc[row], curve["nonzero"].iloc[row]
        ax.text(penalty, 0.935, f"{count:,}", transform=ax.get_xaxis_transform(), ha="center", **style)
