"""The loss as a landscape over two coefficients, and the paths that descents took across it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._api.curve import loss_curve
from .._api.fit import fit
from .._model.model import Model
from .._runtime.numbers import Floats
from .._runtime.text import steps
from ._history import CEILING
from ._labels import place_labels
from ._runs import Labels, Outcome, Outcomes, Run, as_runs, backdrop, drawn_runs, label_runs, model_of, walks
from ._sample import RowSample, as_seen_by
from ._style import axes, finish, ink, is_dark, name, number, paper, star

LEVELS = 11
LIGHT_GREYS, DARK_GREYS = (0.4, 0), (0.97, 0.72)  # from low ground to high: near the page, so that every pen stands out
DOTTED = 48  # steps at the start of a walk that get a dot each
MARGIN = 0.35  # around the paths, as a share of their extent
CLEARANCE = np.array([0.1, 0.06])  # between labelled points, as shares of the frame
END_CLEARANCE = np.array([0.03, 0.04])  # the two ends matter more, and need only be clear of the star
FRAMED_GROWTH = 25  # a lone blow-up is framed until its loss has grown by this factor
FOLLOWED_FRAMES = 1000  # any is cut off this far outside the frame, before its coordinates overflow
GRID_LINES = 100
PATH_WIDTH, FINEST_WIDTH = 1.5, 0.3  # points
PLAIN_LENGTH = 2.5  # in frames: a longer path is drawn finer


class Shading(NamedTuple):
    """How finely the loss is shaded."""

    rows: int  # of the data, at most
    points: int  # on each line of the grid
    lowest_level: float  # as a share of the highest


QUADRATIC_GRID = Shading(100_000, 600, 1e-3)  # squared loss costs a few passes a line
GENERAL_GRID = Shading(5000, 100, 1e-2)  # any other costs a pass for every point


class AxisLimits(NamedTuple):
    """The corners of the frame: the part of the plane that is drawn."""

    low: Floats
    high: Floats

    @property
    def size(self) -> Floats:
        return self.high - self.low


def descent(
    model: Outcomes,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    label: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """The contours of the loss, the path walked, the optimum, and the way that `fit` takes there.

    `model` is a model, the `DivergenceError` that a walk ended in, or a list or a dict of them. Each has two
    coefficients at most, with any bias. If they were trained on an array of weights, give that too.
    """
    outcomes = walks(model, label)
    models = [_planar_model(outcome) for _, outcome in outcomes]
    if len({len(each.weights) for each in models}) > 1:
        raise ValueError("these runs have different features, so their paths lie in different planes")
    sample = as_seen_by(models[0], X, y, sample_weight)
    if not len(models[0].weights):
        sample = replace(sample, X=np.zeros((len(sample.y), 1)))

    ax = axes(ax)
    new = as_runs(outcomes, ax)
    runs = [*drawn_runs(ax), *new]
    models = [_planar_model(run.outcome) for run in runs]
    first = models[0]
    free = any(model.fit_bias for model in models)
    best = _optimum(first, sample, fit_bias=free)
    shortcut = best.path[:, :2]
    held = len(first.weights) == 1 and not free  # the walk keeps to the line where the bias is 0
    lower_ground = [_optimum(first, sample, fit_bias=True).path[-1:]] if held else []
    frame = _frame(np.vstack([*_framed_paths(runs), shortcut, *lower_ground]))
    ax.set(xlim=(frame.low[0], frame.high[0]), ylim=(frame.low[1], frame.high[1]))

    for run in new:
        _draw_path(ax, run, frame)
    label_runs(runs, _describe)
    with backdrop(ax):
        notes = [_shade(ax, first, sample, frame)]
        if held:
            ax.axhline(0, color=ink(ax), linewidth=0.6, linestyle=":")
        if any(model.lr or model.iterations > best.iterations for model in models):
            ax.plot(*shortcut.T, color=ink(ax), linewidth=1, linestyle="--", label=f"fit: {steps(best.iterations)}")
        ax.plot(*shortcut[-1], **star(), zorder=5, label="optimum at bias 0" if held else "optimum")
        _signpost(ax, runs, shortcut, frame)

    if len({model.objective for model in models}) > 1:
        notes.append(f"contours and optimum for the loss: {first.objective}")
    if first.validation and sample.total > first.rows:
        notes.append("the contours count the validation rows too")
    if not first.features:
        ax.set_xticks([])
    weights = [f"weight of {name(feature)}" for feature in first.features] or ["no weight: only a bias"]
    x, y, *_ = *weights, "bias"
    title = "The walk diverges" if all(run.diverged for run in runs) else "The descent"
    return finish(ax, f"{title}: darker is lower loss", x, y, *notes)


def is_planar(model: Model) -> bool:
    return len(model.weights) + model.fit_bias <= 2


def _planar_model(outcome: Outcome) -> Model:
    model = model_of(outcome)
    if model is None:
        raise ValueError("this DivergenceError holds no path: take it from gw.train, or plot its history instead")
    if not is_planar(model):
        raise ValueError(
            "the descent is drawn over two coefficients: one feature, or two and no bias. "
            f"This model has {len(model.weights) + model.fit_bias:,}: plot its history instead"
        )
    return model


def _draw_path(ax: Axes, run: Run, frame: AxisLimits) -> None:
    """Draw a run's path. A long zigzag gets a fine line under the others, or it would paint over everything."""
    path = _visible_path(run, frame)
    length = np.linalg.norm(np.diff(path, axis=0) / frame.size, axis=1).sum()
    width = max(PATH_WIDTH / np.sqrt(max(length / PLAIN_LENGTH, 1)), FINEST_WIDTH)
    dots = {"marker": ".", "markevery": slice(DOTTED), "markersize": 3 + 2 * width}
    run.add_to(ax, *path.T, **dots, linewidth=width, zorder=2.5 + 1 / (2 + length))


def _describe(run: Run) -> str:
    model = _planar_model(run.outcome)
    return f"rate {model.lr:.5g} diverges" if run.diverged else f"walk: {steps(model.iterations)}"


def _optimum(model: Model, sample: RowSample, fit_bias: bool) -> Model:
    """The model that `fit` finds from where this one's walk began."""
    first = _points(model)[0]
    start = (first[:-1], first[-1]) if first.any() else None
    options = model.objective.options if len(model.weights) else {"loss": model.objective.loss}
    return fit(sample.X, sample.y, fit_bias=fit_bias, start=start, sample_weight=sample.weights, **options)


def _points(model: Model) -> Floats:
    """The weights and the bias along the path. A bias alone gets a weight of 0, as for a column of zeros."""
    return model.path if len(model.weights) else np.insert(model.path, 0, 0, axis=1)


def _path(run: Run) -> Floats:
    return _points(_planar_model(run.outcome))[:, :2]


def _framed_paths(runs: Sequence[Run]) -> Iterator[Floats]:
    """The paths that the frame must hold: all that settle or, if none does, the first swings of each blow-up."""
    any_stable = not all(run.diverged for run in runs)
    for run in runs:
        if not run.diverged:
            yield _path(run)
        elif any_stable:
            yield _path(run)[:1]
        else:
            model = _planar_model(run.outcome)
            losses = np.append(model.history, model.loss)[model.path_steps]
            grown = np.append(losses[1:] > FRAMED_GROWTH * losses[0], True)
            drawable = len(losses) > 1 and losses[1] < CEILING
            yield _path(run)[: max(1 + grown.argmax(), 2 if drawable else 1)]


def _frame(points: Floats) -> AxisLimits:
    low, high = points.min(axis=0), points.max(axis=0)
    size = np.maximum(high - low, 1e-6 * np.abs(high))  # above rounding, so that the axis has a length
    margin = MARGIN * np.where(size > 0, size, 1)
    return AxisLimits(low - margin, high + margin)


def _visible_path(run: Run, frame: AxisLimits) -> Floats:
    """The part of a path to draw. A blow-up is cut off once it has swung out of the frame for good."""
    path = _path(run)
    if not run.diverged:
        return path
    outside = np.logical_or.reduce((path < frame.low) | (path > frame.high), axis=1)
    path = path[: np.append(outside[1:] & outside[:-1], True).argmax() + 2].copy()
    reach = np.abs((path - path[0]) / frame.size).max(axis=1, keepdims=True)
    far = reach[:, 0] > FOLLOWED_FRAMES
    path[far] = path[0] + (path[far] - path[0]) * (FOLLOWED_FRAMES / reach[far])
    return path


def _shade(ax: Axes, model: Model, sample: RowSample, frame: AxisLimits) -> str:
    """Draw the contours, from one `loss_curve` for each line of the grid, and return a note on the rows used."""
    grid = QUADRATIC_GRID if model.objective.row_loss.quadratic else GENERAL_GRID
    sample = sample.thinned(grid.rows)
    xs = np.linspace(frame.low[0], frame.high[0], grid.points)
    ys = np.linspace(frame.low[1], frame.high[1], GRID_LINES)
    first = np.ascontiguousarray(sample.X[:, 0])
    curve = partial(loss_curve, sample_weight=sample.weights, loss=model.objective.loss)
    by_level = sample.X[:, 1] if len(model.weights) == 2 else 1  # what the second coefficient multiplies
    height = np.array([curve(first, sample.y - level * by_level, xs) for level in ys])
    for feature, line in enumerate([xs, ys][: len(model.weights)]):
        alone = model.objective.penalty.of_features(np.array([feature]))
        penalties = np.array([alone.value(weight) for weight in line[:, None]])
        height += penalties[:, None] if feature else penalties
    height -= height.min()
    if height.max() > 0:  # levels crowd towards the bottom, where even ones would show a blank
        levels = height.max() * np.append(0, np.geomspace(grid.lowest_level, 1, LEVELS))
        lowest, highest = DARK_GREYS if is_dark(ax) else LIGHT_GREYS
        shades = colormaps["Greys"](np.linspace(lowest, highest, LEVELS))
        ax.contourf(xs, ys, height, levels, colors=shades)
        ax.contour(xs, ys, height, levels[1:-1], colors=paper(ax), linewidths=0.5, zorder=1)
    return sample.note


def _signpost(ax: Axes, runs: Sequence[Run], shortcut: Floats, frame: AxisLimits) -> None:
    """Label the optimum and the start, and for a lone run each milestone that has room. Others end in a ring."""
    optimum, paths = shortcut[-1], [_visible_path(run, frame) for run in runs]
    ring: dict[str, Any] = {"marker": "o", "color": paper(ax), "markeredgewidth": 1.5, "zorder": 4}
    caption = ("bias {1}", "weight {0}\nbias {1}", "weights {0}\nand {1}")[len(_planar_model(runs[0].outcome).weights)]
    posts = {caption.format(*map(number, optimum)): optimum}
    for text, index in _milestones(runs[0]) if len(runs) == 1 else [("start", 0)]:
        point = _path(runs[0])[index]
        inside = (frame.low < point).all() and (point < frame.high).all()
        clearance = END_CLEARANCE if index in (0, len(_path(runs[0])) - 1) else CLEARANCE
        if inside and all((np.abs(point - other) > clearance * frame.size).any() for other in posts.values()):
            posts[text] = point
            ax.plot(*point, **ring, markeredgecolor=runs[0].pen.colour if len(runs) == 1 else ink(ax))
    for run, path in zip(runs, paths, strict=True):
        if len(runs) > 1 and not run.diverged:
            ax.plot(*path[-1], **ring, markeredgecolor=run.pen.colour)

    drawn = np.vstack([np.linspace(way[:-1], way[1:], 20).reshape(-1, 2) for way in (*paths, shortcut)])
    place_labels(ax, [*posts], np.array([*posts.values()]), drawn)


def _milestones(run: Run) -> Iterator[tuple[str, int]]:
    """Where in the path the start and the end are, and the points nearest to steps 1, 10, 100 and so on."""
    model = _planar_model(run.outcome)
    yield "start", 0
    yield f"step {model.path_steps[-1]:,}", len(model.path) - 1
    for step in range(1, min(4, model.iterations)) if run.diverged else ():
        yield f"step {step}", step
    step = 1
    while step < model.iterations:
        yield f"step {step:,}", int(np.abs(model.path_steps - step).argmin())
        step *= 10
