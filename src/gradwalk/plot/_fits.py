"""How well a line fits its rows."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from .._model.model import Model
from .._runtime.numbers import Floats
from ._sample import Sample, as_seen_by
from ._style import BLUE, INK, ORANGE, PLAIN, VERMILION, axes, finish, name, number

MOST_POINTS = 10_000  # more would only hide each other


def predictions(model: Model, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The rows, the line and any 95% prediction band; with several features, predicted against actual."""
    return draw_predictions(model, as_seen_by(model, X, y), ax)


def residuals(model: Model, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Actual minus predicted, against predicted. A bend or a funnel shows what a line cannot capture."""
    return draw_residuals(model, as_seen_by(model, X, y), ax)


def draw_predictions(model: Model, sample: Sample, ax: Axes | None, asked: tuple[float, float] | None = None) -> Axes:
    """For one feature, `asked` is a value and its prediction, to mark on the line."""
    ax, shown, target = axes(ax), sample.thinned(MOST_POINTS), name(model.target)
    if len(model.weights) > 1:
        predicted = model.predict(shown.X)
        _scatter(ax, shown.y, predicted)
        ends = [min(shown.y.min(), predicted.min()), max(shown.y.max(), predicted.max())]
        ax.plot(ends, ends, color=VERMILION, label="a perfect prediction")
        return finish(ax, "Predicted against actual", f"actual {target}", f"predicted {target}", shown.note)

    x = shown.X[:, 0]
    _scatter(ax, x, shown.y)
    spanned = np.append(x, asked[0]) if asked else x
    grid = np.linspace(spanned.min(), spanned.max(), 100)
    ax.plot(grid, model.predict(grid), color=VERMILION, linewidth=2, label="the line")
    with suppress(ValueError):  # only least squares has intervals
        band = model.predict_interval(grid)
        ax.fill_between(grid, *band, color=VERMILION, alpha=0.13, linewidth=0, label="95% prediction band")
    if asked:
        ax.plot(*asked, "D", color=ORANGE, markeredgecolor=INK, markersize=8, label="the prediction")

    column = next(term for term in model.recipe.terms if term.features)
    if column.kind == "category":
        ax.set_xticks([0, 1], list(map(name, column.levels)), **PLAIN)
    elif column.kind == "date":  # days since 1970, as matplotlib counts them too
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    title = f"The line: weight {number(model.weights[0])}"
    if model.fit_bias:
        title += f", bias {number(model.bias)}"
    return finish(ax, title, name(column.name), target, shown.note)


def draw_residuals(model: Model, sample: Sample, ax: Axes | None) -> Axes:
    ax, shown = axes(ax), sample.thinned(MOST_POINTS)
    predicted = model.predict(shown.X)
    _scatter(ax, predicted, shown.y - predicted)
    ax.axhline(0, color=VERMILION, label="a perfect prediction")
    return finish(ax, "Residuals", f"predicted {name(model.target)}", "actual − predicted", shown.note)


def _scatter(ax: Axes, x: Floats, y: Floats) -> None:
    """The more points, the smaller and fainter, so that their density shows."""
    crowding = max(len(x) / 100, 1)
    ax.scatter(
        x,
        y,
        s=26 / crowding**0.35,
        alpha=0.85 / crowding**0.25,
        color=BLUE,
        linewidths=0,
        rasterized=len(x) > 2000,  # keeps an SVG or a PDF small
        zorder=1.5,
        label="rows",
    )
