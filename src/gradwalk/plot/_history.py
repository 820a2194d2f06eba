"""The loss by iteration."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .._model.model import Model
from .._runtime.numbers import Floats, Indices
from .._runtime.text import steps
from ..reference import DivergenceError
from ._runs import Labels, Outcomes, Run, as_runs, backdrop, drawn_runs, label_runs, walks
from ._style import GREY, VERMILION, axes, finish, ink, number, star
from ._ticks import SpacedLocator, label_logarithmic, short

STRETCHES = 1000  # of a long history, each drawn by its lowest and highest loss
AVERAGES = 50  # stretches of a mini-batch history, each drawn by its mean: fewer are smoother, and blur more
CEILING = 1e100  # of a blow-up: a logarithmic axis overflows well before the loss does
HEADROOM = 30  # how far above the stable runs a blow-up is followed, as a factor
FOOTROOM = 1000  # how far below the lowest loss the minimum still stretches the axis, as a factor
MARKED_STEPS = 30  # a run up to this long gets a dot at each step
LINEAR_STEPS = 100  # in a longer one the first ten steps do as much as the last million, so time is logarithmic
LINEAR_RANGE = 10  # losses that differ by a larger factor get a logarithmic axis
MARGIN = 0.06  # above and below the curves, as a share of their range


class Curve(NamedTuple):
    steps: Indices | Floats
    losses: Floats


def history(model: Outcomes, *, label: Labels = None, ax: Axes | None = None) -> Axes:
    """The loss by iteration, with its minimum and any validation loss.

    `model` is a model, the `DivergenceError` that a walk ended in, or a list or a dict of them.
    """
    outcomes = walks(model, label)
    ax = axes(ax)
    for run in as_runs(outcomes, ax):
        _draw(ax, run)
    runs = drawn_runs(ax)
    label_runs(runs, _describe)

    stable = [run.outcome for run in runs if isinstance(run.outcome, Model)]
    with backdrop(ax):
        minima = _mark_minima(ax, stable)
        _draw_validation(ax, runs)
    _scale_steps(ax, stable)
    _scale_losses(ax, runs, minima)
    ax.grid(True, alpha=0.25)

    objectives = {str(run.model.objective) for run in runs if run.model}
    y = f"loss: {objectives.pop()}" if len(objectives) == 1 else "loss"
    note = "faint: each batch; solid: their average" if any(map(_is_noisy, runs)) else ""
    return finish(ax, "Loss by iteration" if stable else "The walk diverges", "iteration", y, note)


def _draw(ax: Axes, run: Run) -> None:
    losses = _losses(run)
    if _is_noisy(run):
        ax.plot(*_outline(losses), color=run.pen.colour, linewidth=0.6, alpha=0.22, zorder=1.8)
    marker = "o" if len(losses) <= MARKED_STEPS else ""
    run.add_to(ax, *_curve(run), linewidth=2, marker=marker, markersize=5)


def _describe(run: Run) -> str:
    outcome = run.outcome
    if isinstance(outcome, DivergenceError):
        if outcome.sharp:
            return f"rate {outcome.lr:.5g} is above the stable limit, {outcome.max_lr:.5g}"
        return f"rate {outcome.lr:.5g} runs away; {outcome.max_lr:.3g} is safe"
    start = outcome.schedule.start_loss if outcome.schedule else _losses(run)[0]  # of all the rows, not of one batch
    return f"from {number(start)} to {number(outcome.loss)} in {steps(outcome.iterations)}"


def _losses(run: Run) -> Floats:
    """The loss before each update, and at the end."""
    if isinstance(run.outcome, Model):
        return np.append(run.outcome.history, run.outcome.loss)
    return _drawable(np.asarray(run.outcome.history, np.float64))


def _drawable(losses: Floats) -> Floats:
    """The losses before the first that is too large to draw."""
    return losses[: np.append(losses < CEILING, False).argmin()]


def _is_noisy(run: Run) -> bool:
    return isinstance(model := run.outcome, Model) and model.iterations > MARKED_STEPS and _in_batches(model)


def _in_batches(model: Model) -> bool:
    return bool(model.schedule and model.schedule.batch_size)


def _curve(run: Run) -> Curve:
    return _averages(_losses(run)) if _is_noisy(run) else _outline(_losses(run))


def _validation(run: Run) -> Curve | None:
    if not isinstance(run.outcome, Model) or not (curve := run.outcome.validation):
        return None
    places, losses = _outline(_drawable(curve.losses))
    return Curve(curve.steps[places.astype(int)], losses) if len(losses) else None


def _edges(length: int, stretches: int) -> Indices:
    """The edges of stretches from 0 to `length` that are equally long on a logarithmic axis."""
    return np.unique(np.append(0, np.geomspace(1, length, stretches).round().astype(int)))


def _outline(losses: Floats) -> Curve:
    """The points that give the curve its shape, spikes included."""
    if len(losses) <= 2 * STRETCHES:
        return Curve(np.arange(len(losses)), losses)
    kept = {len(losses) - 1}
    for start, stop in pairwise(_edges(len(losses), STRETCHES).tolist()):
        kept |= {start + int(pick(losses[start:stop])) for pick in (np.argmin, np.argmax)}
    places = np.array(sorted(kept))
    return Curve(places, losses[places])


def _averages(losses: Floats) -> Curve:
    """The batches' mean loss over each stretch, and then the final loss, which is that of all the rows."""
    updates = len(losses) - 1
    edges = _edges(updates, min(AVERAGES, updates // 3))
    starts, stops = edges[:-1], edges[1:]
    means = np.add.reduceat(losses[:updates], starts) / (stops - starts)
    return Curve(np.append((starts + stops - 1) / 2, updates), np.append(means, losses[-1]))


def _mark_minima(ax: Axes, models: Sequence[Model]) -> list[float]:
    """Draw a level line at each known minimum or, if there is none, at the lowest final loss. Return the levels."""
    known = [model.minimum for model in models]
    minima = {number(value): value for value in sorted(value for value in known if value is not None)}
    text = "minimum" if len(minima) == 1 else "minima"
    if models and not minima:
        lowest = min(model.loss for model in models)
        minima, text = {number(lowest): lowest}, "lowest final loss" if len(models) > 1 else "final loss"
    for place, value in enumerate(minima.values()):
        label = f"{text}: {', '.join(minima)}" if len(minima) <= 3 else text
        ax.axhline(value, color=ink(ax), linewidth=1, linestyle=":", zorder=2.5, label=None if place else label)
    return list(minima.values())


def _draw_validation(ax: Axes, runs: Sequence[Run]) -> None:
    """Draw each validation curve, with a star at its lowest. Several share one entry in the legend."""
    curves = [(run, curve) for run in runs if (curve := _validation(run))]
    dashes: dict[str, Any] = {"linewidth": 1.6, "linestyle": "--"}
    alone = len(runs) == 1
    for run, curve in curves:
        colour, best = VERMILION if alone else run.pen.colour, curve.losses.argmin()
        step, loss = curve.steps[best], curve.losses[best]
        lowest = f"its lowest: {number(loss)}, at step {step:,}"
        ax.plot(*curve, color=colour, **dashes, label="validation loss" if alone else None)
        ax.plot(step, loss, **star(colour), zorder=4, label=lowest if alone else None)
    if curves and not alone:
        ax.plot([], [], color=GREY, **dashes, label="validation loss")
        ax.plot([], [], **star(GREY), label="its lowest")


def _scale_steps(ax: Axes, stable: Sequence[Model]) -> None:
    longest = max((model.iterations for model in stable), default=0)
    by_epoch = all(model.validation and _in_batches(model) for model in stable)
    if longest > LINEAR_STEPS and not by_epoch:  # a logarithmic axis would give most of its length to the first epoch
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set_xlim(0, 1.3 * longest)
        ax.xaxis.set_major_formatter(short)
    else:
        ax.xaxis.set_major_locator(SpacedLocator(integer=True))
        if longest:  # a blow-up may have run on for much longer
            ax.set_xlim(-0.04 * longest, 1.04 * longest)


def _scale_losses(ax: Axes, runs: Sequence[Run], minima: Sequence[float]) -> None:
    """Frame the runs that stay finite. Beside them, a blow-up leaves by the top."""
    stable = [run for run in runs if not run.diverged]
    curves = [curve for run in stable or runs for curve in (_curve(run), _validation(run)) if curve]
    losses = np.concatenate([curve.losses for curve in curves])
    if not (losses > 0).any():
        return
    low, high = losses[losses > 0].min(), losses.max()
    if stable and len(stable) < len(runs):
        high *= HEADROOM
    logarithmic = high > LINEAR_RANGE * low
    if logarithmic:
        low = min([low, *(value for value in minima if value * FOOTROOM > low)])
        margin = (high / low) ** MARGIN
        ax.set_yscale("log")
        ax.set_ylim(low / margin, high * margin)
        label_logarithmic(ax.yaxis, low, high)
    elif (low := min([losses.min(), *minima])) < high:
        ax.set_ylim(low - MARGIN * (high - low), high + MARGIN * (high - low))
