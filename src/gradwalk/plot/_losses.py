"""The loss as a curve: against one weight, and against time."""

from itertools import pairwise
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from .._api import curve
from .._api.fit import fit
from .._api.options import TrainingOptions
from .._model.model import Model
from .._rows.arrays import as_weights
from .._runtime.numbers import Floats, as_number
from .._runtime.options import check_names
from .._runtime.text import steps
from ..reference import DivergenceError
from ._sample import as_trained
from ._style import BLUE, INK, STAR, VERMILION, axes, finish, name, number

STRETCHES = 1000  # of a long history, each drawn by its lowest and highest loss
CEILING = 1e100  # of a blow-up: a logarithmic axis overflows well before the loss does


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
    sample, recipe = as_trained(X, y, options)
    if len(recipe.features) != 1:
        raise ValueError(f"a loss curve needs exactly one feature, and X has {len(recipe.features)}")
    asked: dict[str, Any] = {key: value for key, value in options.items() if key in ("loss", "l1", "l2")}
    best = fit(sample.X, sample.y - bias, fit_bias=False, sample_weight=sample.weights, **asked)
    weight, loss, label = float(best.weights[0]), best.loss, "minimum"

    if candidates is None:  # wide enough to hold zero, and for the loss to rise clearly
        reach = 1.25 * max(abs(weight), best.rmse / (np.abs(sample.X).mean() or np.inf)) or 1
        candidates = np.linspace(weight - reach, weight + reach, 151)
    weights = np.sort(as_weights(candidates, None, "candidates"))
    if not len(weights):
        raise ValueError("candidates is empty: give some weights, or leave it out")
    objective = best.objective.options
    losses = curve.loss_curve(sample.X, sample.y, weights, bias, sample_weight=sample.weights, **objective)
    if not weights[0] <= weight <= weights[-1]:
        weight, loss, label = weights[losses.argmin()], losses.min(), "lowest in this range"

    ax = axes(ax)
    ax.plot(weights, losses, color=BLUE, linewidth=2, label=f"loss with the bias at {number(bias)}")
    ax.plot(weight, loss, **STAR, label=label)
    ax.annotate(
        f"weight {number(weight)}\nloss {number(loss)}",
        (weight, loss),
        (0.5, 0.8),  # a convex curve never passes through the top middle of its frame
        textcoords="axes fraction",
        horizontalalignment="center",
        arrowprops={"arrowstyle": "-", "color": INK, "linewidth": 0.6, "shrinkB": 10},
    )
    x = f"weight of {name(recipe.features[0])}"
    return finish(ax, "The loss curve", x, f"loss ({best.objective})", sample.note)


def history(model: Model | DivergenceError, *, ax: Axes | None = None) -> Axes:
    """The loss by iteration, of a model or of the `DivergenceError` that a walk ended in."""
    if isinstance(model, DivergenceError):
        losses = np.asarray(model.history, np.float64)
        losses = losses[: np.append(losses < CEILING, False).argmin()]
        title, y, colour = "The walk diverges", "loss", VERMILION
        label = f"rate {model.lr:.5g} is above the stable limit, {model.max_lr:.5g}"
    else:
        require_walk(model)
        losses = np.append(model.history, model.loss)
        title, y, colour = "Loss by iteration", f"loss ({model.objective})", BLUE
        label = f"from {number(losses[0])} to {number(model.loss)} in {steps(model.iterations)}"

    ax, shown = axes(ax), _outline(losses)
    ax.plot(shown, losses[shown], color=colour, linewidth=2, marker="o" if len(losses) <= 30 else "", label=label)
    if isinstance(model, Model) and len(losses) > 101:  # the first ten steps do as much as the last million
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set_xlim(left=0)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if len(positive := losses[losses > 0]) and positive.max() > 10 * positive.min():
        ax.set_yscale("log")
        if positive.max() < 1000 * positive.min():
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter(lambda value, _: number(value))
            ax.yaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.25)
    return finish(ax, title, "iteration", y)


def has_walk(model: Model) -> bool:
    return len(model.history) == model.iterations


def require_walk(model: Model) -> None:
    if not has_walk(model):
        raise ValueError("a saved model does not keep its history or its path: train it again to plot them")


def _outline(losses: Floats) -> list[int]:
    """The iterations that give the curve its shape, spikes included."""
    if len(losses) <= 2 * STRETCHES:
        return list(range(len(losses)))
    kept = {0, len(losses) - 1}
    for start, stop in pairwise(np.unique(np.geomspace(1, len(losses), STRETCHES).astype(int)).tolist()):
        kept |= {start + int(pick(losses[start:stop])) for pick in (np.argmin, np.argmax)}
    return sorted(kept)
