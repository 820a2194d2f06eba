"""A model's predictions beside the rows: as a line through them where one column varies, else against the actual."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .._columns.recipe import Input
from .._io.clock import SECONDS_A_DAY
from .._model.model import Model
from .._model.predictions import of_example
from .._runtime.errors import holding_warnings
from .._runtime.numbers import Floats
from ._sample import RowSample, as_seen_by
from ._style import INK, MOST_POINTS, ORANGE, PLAIN, VERMILION, axes, finish, ink, name, number, scatter
from ._ticks import label_dates, label_logarithmic
from ._wording import line_name, prediction_name, quantile_of, rows

CURVE_POINTS = 200
BEYOND = 0.08  # the share of the rows' range by which a curve goes on at each end, where overfitting shows
HEADROOM = 0.5  # beside the targets' range: a curve or a band that swings further from them leaves the frame
LONGEST_LEVEL = 24  # characters, as two stand side by side


class Abscissa(NamedTuple):
    """The one column that the predictions depend on."""

    column: Input
    values: Floats  # in each row of the sample
    rows_at: Callable[[Floats], Any]  # something to predict from, for other values
    feature: int | None  # the weight that is the line's slope; None if the formula bends the column


class Query(NamedTuple):
    """What the explorer adds to the plot: the best line, and one row's prediction."""

    best: Model  # to compare with
    example: dict[str, Any] | None  # a row to mark, unless it has no prediction


def predictions(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """The rows, the line and any 95% bands; with several columns, predicted against actual."""
    return draw_predictions(model, as_seen_by(model, X, y, sample_weight), ax)


def draw_predictions(model: Model, sample: RowSample, ax: Axes | None, query: Query | None = None) -> Axes:
    ax, shown = axes(ax), sample.thinned(MOST_POINTS)
    abscissa = _abscissa(model, shown)
    if abscissa is None:
        return _against_actual(ax, model, shown)
    with holding_warnings():  # of points on the curve, not of the rows
        return _through_rows(ax, model, shown, abscissa, query)


def _abscissa(model: Model, sample: RowSample) -> Abscissa | None:
    recipe = model.recipe
    if sample.sole_input is not None and not np.isnan(sample.sole_input).all():
        (bent,) = recipe.inputs
        return Abscissa(bent, sample.sole_input, partial(_table_of, bent), None)
    if len(model.weights) > 2 or recipe.computed or any(len(term.factors) > 1 for term in recipe.terms):
        return None
    varying = [0] if len(model.weights) == 1 else np.flatnonzero(np.ptp(sample.X, axis=0)).tolist()
    if len(varying) != 1:  # else the other is a column of ones, in place of a bias
        return None
    (feature,) = varying
    term = next(term for term in recipe.terms if feature in term.features)
    column = next((each for each in recipe.inputs if each.name == term.name), None)
    if column is None or len(term.features) > 1:
        return None

    def rows_at(values: Floats) -> Floats:
        X = np.tile(sample.X[0].astype(float), (len(values), 1))
        X[:, feature] = values
        return X

    return Abscissa(column, sample.X[:, feature], rows_at, feature)


def _table_of(column: Input, values: Floats) -> dict[str, Any]:
    if column.kind == "date":
        return {column.name: (values * SECONDS_A_DAY).round().astype(np.int64).astype("datetime64[s]")}
    return {column.name: values}


def _through_rows(ax: Axes, model: Model, sample: RowSample, abscissa: Abscissa, query: Query | None) -> Axes:
    column, x, feature = abscissa.column, abscissa.values, abscissa.feature
    spanned = [float(np.nanmin(x)), float(np.nanmax(x))]
    if asked := query and query.example and _point(model, abscissa, query.example):
        spanned.append(asked[0])
    if not model.fit_bias and len(model.weights) == 1 and feature is not None and column.kind == "number":
        spanned.append(0)  # it is a line through the origin, and should be seen as one

    scatter(ax, x, model.recipe.restore(sample.y))
    bends = (factor.basis or factor.input.expression for term in model.recipe.terms for factor in term.factors)
    straight = not (model.recipe.inverse or any(bends))
    shape = "line" if straight else "curve"
    beyond = 0 if straight or column.kind == "category" else BEYOND * (max(spanned) - min(spanned))
    low, high = _further(model, abscissa, min(spanned), -beyond), _further(model, abscissa, max(spanned), beyond)
    grid = np.linspace(low, high, CURVE_POINTS)
    along = abscissa.rows_at(grid)
    text = f"the {shape}" + (f": {quantile_of(model)}" if quantile_of(model) else "")
    ax.plot(grid, model.predict(along), color=VERMILION, linewidth=2, label=text)
    _draw_bands(ax, model, sample, grid, along)
    if query:
        ax.plot(grid, query.best.predict(along), color=ink(ax), linewidth=1, linestyle="--", label=f"fit's {shape}")
    if asked:
        ax.plot(*asked, "D", color=ORANGE, markeredgecolor=INK, markersize=8, label="prediction")

    if beyond:
        _keep_in_view(ax, np.append(model.recipe.restore(sample.y), asked[1:] if asked else []))
    _label_values(ax, model, column)
    title = f"The fitted {shape}"
    if straight and feature is not None and not np.isnan(model.estimates.values[model.fit_bias + feature]):
        title = _equation(model, sample, feature)
    imputed = int(np.isnan(x).sum())
    unplaced = f"not shown: {rows(imputed)} where it is missing" if imputed else ""
    return finish(ax, title, name(column.name), name(model.target), sample.note, unplaced)


def _further(model: Model, abscissa: Abscissa, end: float, step: float) -> float:
    """The end of the curve, moved by this step unless that leaves the domain of a function such as log."""
    with suppress(ValueError):
        if np.isfinite(model.predict(abscissa.rows_at(np.array([end + step])))).all():
            return end + step
    return end


def _draw_bands(ax: Axes, model: Model, sample: RowSample, grid: Floats, along: Any) -> None:
    """Shade whichever the model has of the intervals for a new row, of a typical weight, and for the line itself."""
    typical = None if sample.weights is None else float(np.median(sample.s[sample.s > 0]))
    of_rows = "95% prediction band" + (", at the median sample weight" if typical else "")
    for kind, label, alpha in (("observation", of_rows, 0.13), ("mean", "95% confidence band", 0.3)):
        with suppress(ValueError):
            band = model.predict_interval(along, kind=kind, sample_weight=typical)
            ax.fill_between(grid, *band, color=VERMILION, alpha=alpha, linewidth=0, label=label)


def _keep_in_view(ax: Axes, heights: Floats) -> None:
    """Narrow the frame if a curve's swings would flatten the points at these heights."""
    if room := HEADROOM * np.ptp(heights):
        bottom, top = ax.get_ylim()
        ax.set_ylim(max(bottom, heights.min() - room), min(top, heights.max() + room))


def _point(model: Model, abscissa: Abscissa, example: dict[str, Any]) -> tuple[float, float]:
    """Where one row's prediction lies."""
    row, _, (predicted,), _ = of_example(model, example)
    if abscissa.feature is None and row.as_read:
        return row.as_read(abscissa.column.name)[0], predicted
    return (row.X @ np.eye(len(model.weights))[abscissa.feature])[0], predicted


def _equation(model: Model, sample: RowSample, feature: int) -> str:
    title = f"The line: weight {number(model.weights[feature])}"
    if len(model.weights) > 1:
        ones = 1 - feature
        return f"{title}, intercept {number(model.bias + model.weights[ones] * sample.X[0, ones])}"
    return f"{title}, bias {number(model.bias)}" if model.fit_bias else f"{title}, no bias"


def _label_values(ax: Axes, model: Model, column: Input) -> None:
    if column.kind == "category":
        (term,) = (term for term in model.recipe.terms if term.name == column.name and term.features)
        levels = sorted(column.levels, key=lambda level: level != term.baseline)
        ax.set_xticks([0, 1], [name(level, LONGEST_LEVEL) for level in levels], **PLAIN)
        ax.margins(x=0.25)
    elif column.kind == "date":
        label_dates(ax.xaxis)


def _against_actual(ax: Axes, model: Model, sample: RowSample) -> Axes:
    """Draw predicted against actual in the target's own unit, on logarithmic axes if its logarithm was fitted."""
    actual, predicted = model.recipe.restore(sample.y), model.recipe.restore(sample.fitted)
    scatter(ax, actual, predicted)
    ends = [actual.min(), actual.max()]
    ax.plot(ends, ends, color=VERMILION, label=line_name(model, sample))
    if model.recipe.is_logarithmic and min(ends[0], predicted.min()) > 0:
        ax.set(xscale="log", yscale="log")
        label_logarithmic(ax.xaxis, *ends)
        label_logarithmic(ax.yaxis, min(ends[0], predicted.min()), max(ends[1], predicted.max()))
    x, y = f"actual {name(model.target)}", prediction_name(model, model.target)
    return finish(ax, "Predicted against actual", x, y, sample.note)
