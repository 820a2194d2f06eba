"""The loss as a landscape over two coefficients, and the path that a descent took across it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._api.curve import loss_curve
from .._api.fit import fit
from .._model.model import Model
from .._runtime.numbers import Floats
from .._runtime.text import steps
from .._sources.data import is_table
from ._losses import require_walk
from ._sample import Sample, as_seen_by
from ._style import INK, STAR, VERMILION, axes, finish, name, number

LEVELS = 11
DOTTED = 48  # steps at the start of a walk that get a dot each
CLEARANCE = np.array([0.1, 0.06])  # from a point to the middle of its label, as shares of the frame
SIDES = {(0, -1): "center", (0, 1): "center", (1, 0): "left", (-1, 0): "right"}  # and the text's alignment


def descent(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """The contours of the loss, the path walked, the optimum, and the way that `fit` takes there.

    The model has one feature, or two and no bias. If it was trained on an array of weights, give that too.
    """
    require_walk(model)
    if not is_planar(model):
        raise ValueError(
            "the descent is drawn over two coefficients: one feature, or two and no bias. "
            f"This model has {len(model.weights) + model.fit_bias}: plot its history instead"
        )
    sample_weight = own_weights(model, X) if sample_weight is None else sample_weight
    return draw_descent(model, as_seen_by(model, X, y, sample_weight), ax)


def is_planar(model: Model) -> bool:
    return len(model.weights) + model.fit_bias <= 2


def own_weights(model: Model, X: Any) -> str | None:
    """The column of sample weights that the model was trained with."""
    return model.recipe.weight if is_table(X) else None


def draw_descent(model: Model, sample: Sample, ax: Axes | None) -> Axes:
    start = (model.path[0, :-1], model.path[0, -1]) if model.path[0].any() else None
    options = {"sample_weight": sample.weights, **model.objective.options}
    best = fit(sample.X, sample.y, fit_bias=model.fit_bias, start=start, **options)
    path, shortcut = model.path[:, :2], best.path[:, :2]
    framed = [path, shortcut]
    held = len(model.weights) == 1 and not model.fit_bias
    if held:  # show the lower ground that a bias would reach
        framed.append(fit(sample.X, sample.y, **options).path[-1:])
    low, high = _frame(np.vstack(framed))

    ax = axes(ax)
    note = _contours(ax, model, sample, low, high)
    if held:
        ax.axhline(0, color=INK, linewidth=0.6, linestyle=":")
    walk = f"walk: {steps(model.iterations)}"
    ax.plot(*path.T, ".-", color=VERMILION, linewidth=1.4, markevery=slice(DOTTED), zorder=3, label=walk)
    if model.lr or model.iterations > best.iterations:
        ax.plot(*shortcut.T, color=INK, linewidth=1, linestyle="--", label=f"fit: {steps(best.iterations)}")
    ax.plot(*shortcut[-1], **STAR, zorder=5, label="optimum at bias 0" if held else "optimum")

    _signpost(ax, model, shortcut, high - low)

    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    x, y, *_ = (*(f"weight of {name(feature)}" for feature in model.features), "bias")
    return finish(ax, "The descent: darker is lower loss", x, y, note)


def _frame(points: Floats) -> tuple[Floats, Floats]:
    low, high = points.min(axis=0), points.max(axis=0)
    size = np.maximum(high - low, 1e-6 * np.abs(high))
    margin = 0.35 * np.where(size > 0, size, 1)
    return low - margin, high + margin


def _contours(ax: Axes, model: Model, sample: Sample, low: Floats, high: Floats) -> str:
    """Shade the loss, one `loss_curve` for each line of the grid. Returns the note on the rows it used."""
    # Squared loss costs a few passes a line; any other, one for every point.
    sample, across = (
        (sample.thinned(100_000), 600) if model.objective.row_loss.quadratic else (sample.thinned(5000), 100)
    )
    xs, ys = np.linspace(low[0], high[0], across), np.linspace(low[1], high[1], 100)
    first = np.ascontiguousarray(sample.X[:, 0])
    options = {"sample_weight": sample.weights, **model.objective.options}

    def line(level: float) -> Floats:
        if len(model.weights) == 1:
            return loss_curve(first, sample.y, xs, level, **options)
        rest = sample.y - level * sample.X[:, 1]
        return loss_curve(first, rest, xs, **options) + model.objective.penalty.value(np.array([level]))

    height = np.array([line(level) for level in ys])
    height -= height.min()
    if height.max() > 0:  # levels crowd towards the bottom, where even ones would show a blank
        levels = height.max() * np.append(
            0, np.geomspace(1e-3 if model.objective.row_loss.quadratic else 1e-2, 1, LEVELS)
        )
        shades = colormaps["Blues"](np.linspace(0.55, 0, LEVELS))
        ax.contourf(xs, ys, height, levels, colors=shades)
        ax.contour(xs, ys, height, levels[1:-1], colors="white", linewidths=0.5, zorder=1)
    return sample.note


def _signpost(ax: Axes, model: Model, shortcut: Floats, size: Floats) -> None:
    """Label the optimum and each milestone that has room, on the side farthest from all other ink."""
    path, optimum = model.path[:, :2], shortcut[-1]
    posts = {f"({number(optimum[0])}, {number(optimum[1])})": optimum}
    for text, index in _milestones(model):
        if all((np.abs(path[index] - other) > CLEARANCE * size).any() for other in posts.values()):
            posts[text] = path[index]
            ax.plot(*path[index], "o", color="white", markeredgecolor=VERMILION, markeredgewidth=1.5, zorder=4)

    ink = np.vstack([*(np.linspace(way[:-1], way[1:], 20).reshape(-1, 2) for way in (path, shortcut)), optimum])
    for text, point in posts.items():
        centres = point + np.array(list(SIDES)) * CLEARANCE * size
        room = np.abs((ink - centres[:, None]) / (CLEARANCE * size)).max(axis=2).min(axis=1)
        choice = room.round(1).argmax()
        ink = np.vstack([ink, centres[choice]])
        (right, up), alignment = list(SIDES.items())[choice]
        ax.annotate(
            text,
            (point[0], point[1]),
            (10 * right, 15 * up),
            textcoords="offset points",
            horizontalalignment=alignment,
            verticalalignment="center",
            fontsize="small",
            color=INK,
            bbox={"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.8, "linewidth": 0},
            zorder=6,
        )


def _milestones(model: Model) -> Iterator[tuple[str, int]]:
    """Where in the path the start and the end are, and the points nearest to steps 1, 10, 100 and so on."""
    last = len(model.path) - 1
    yield "start", 0
    yield f"step {model.iterations:,}", last
    step = 1
    while step < model.iterations:
        yield f"step {step:,}", int(np.abs(model.path_steps - step).argmin())
        step *= 10
