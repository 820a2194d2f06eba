"""What a line leaves unexplained: residuals against predictions, and against the normal distribution."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from .._api.fit import fit
from .._model.model import Model
from .._runtime.errors import holding_warnings
from .._runtime.numbers import Floats, Indices
from ._extremes import WORST, counting_note, row_names, single_out
from ._sample import RowSample, as_seen_by
from ._style import GREY, MOST_POINTS, VERMILION, axes, finish, scatter
from ._wording import line_name, prediction_name

ROUNDING = 1e-13  # of the largest prediction: a residual below it is no miss
TREND_POINTS = 25  # each is a fit of its own
TREND_SPAN = 0.4  # the share of the rows behind each: more is smoother, and misses sharper bends
LEAST_TREND_ROWS = 80  # behind each, or else all there are: with fewer, noise looks like a bend
LEAST_ROWS_FOR_TREND = 8
TREND_TRIM = 0.005  # the share of rows at each end that the trend stops short of, as a lone row would steer it
TAIL_POINTS = 500  # at each end of a long Q–Q plot, drawn one by one; the middle is thinned


def residuals(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """Actual minus predicted, against predicted, with their trend and the worst rows named.

    A bend or a funnel shows what a line cannot capture. A transformed target stays on its fitted scale.
    """
    sample = as_seen_by(model, X, y, sample_weight)
    ax, shown = axes(ax), sample.thinned(MOST_POINTS)
    scatter(ax, shown.fitted, shown.residuals)
    ax.axhline(0, color=GREY, linewidth=1, label=line_name(model, sample))
    if trend := _trend(model, shown):
        ax.plot(*trend, color=VERMILION, linewidth=2, label="trend")
    worst = sample.worst.rows.nlargest(WORST, "distance")
    worst = worst[worst["distance"] > ROUNDING * np.abs(sample.fitted).max()]
    if len(worst):
        points, drawn = worst[["fitted", "residual"]].to_numpy(), np.column_stack([shown.fitted, shown.residuals])
        single_out(ax, points, row_names(sample.index, worst.index), "worst rows", drawn)
    counting = counting_note(sample.index) if len(worst) else ""
    x = prediction_name(model, model.recipe.response)
    return finish(ax, "Residuals", x, "actual − predicted", shown.note, counting)


def _trend(model: Model, sample: RowSample) -> tuple[Floats, Floats] | None:
    """Local linear regression with tricube weights (LOESS), under the model's own loss.

    So where the model is right the trend stays at zero, for a quantile or a Huber fit too.
    """
    counted = sample.s > 0
    x, r, s = sample.fitted[counted], sample.residuals[counted], sample.s[counted]
    if len(x) < LEAST_ROWS_FOR_TREND or x.min() == x.max():
        return None
    neighbours = min(max(int(TREND_SPAN * len(x)), LEAST_TREND_ROWS), len(x) - 1)
    centres = np.unique(np.quantile(x, np.linspace(TREND_TRIM, 1 - TREND_TRIM, TREND_POINTS), method="nearest"))

    def level(centre: float) -> float:
        distance = np.abs(x - centre)
        radius = np.partition(distance, neighbours)[neighbours]
        near = distance < radius if radius else distance == 0
        tricube = (1 - (distance[near] / (radius or 1)) ** 3) ** 3
        return fit(x[near] - centre, r[near], sample_weight=tricube * s[near], loss=model.objective.loss).bias

    with holding_warnings():  # about rows that the user never sees
        return centres, np.array([level(centre) for centre in centres])


def qq(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """The sorted residuals against a normal distribution's quantiles. Ends that curl away are heavy tails.

    A sample weight is a precision, so each residual is scaled by its root.
    """
    sample = as_seen_by(model, X, y, sample_weight)
    scaled = np.sort((sample.residuals * np.sqrt(sample.s))[sample.s > 0])
    standardized = (scaled - scaled.mean()) / (scaled.std() or 1)
    ranks = _ranks_to_draw(len(scaled))
    normal = ndtri((ranks + 0.5) / len(scaled))

    ax = axes(ax)
    scatter(ax, normal, standardized[ranks], crowded=False)
    quartiles = np.array([0.25, 0.75])  # a line through them follows the bulk, whatever the tails do
    slope, intercept = np.polyfit(ndtri(quartiles), np.quantile(standardized, quartiles), 1)
    ends = normal[[0, -1]]
    ax.plot(ends, intercept + slope * ends, color=VERMILION, label="if the residuals were normal")
    return finish(ax, "Normal Q–Q plot", "quantile of the normal distribution", "standardized residual", sample.note)


def _ranks_to_draw(rows: int) -> Indices:
    if rows <= MOST_POINTS:
        return np.arange(rows)
    tail = np.arange(TAIL_POINTS)
    middle = np.linspace(TAIL_POINTS, rows - 1 - TAIL_POINTS, MOST_POINTS - 2 * TAIL_POINTS).astype(int)
    return np.concatenate([tail, middle, rows - TAIL_POINTS + tail])
