"""The rows that move a least-squares fit most: far out in the features, and far from the line."""

import zlib
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame

from .._inference.design import FULL_LEVERAGE
from .._model.influence import of_block
from .._model.model import Model
from .._rows.new_block import NewBlock
from .._runtime.pairing import index_of
from ._extremes import ROOM_FOR_NAMES, WORST, Shortlist, counting_note, row_names, single_out
from ._style import GREY, MOST_POINTS, VERMILION, axes, finish, number, scatter
from ._wording import rows

COOKS_CONTOURS = {0.5: "--", 1.0: "-"}  # the customary warning and alarm, with their dashes
EXTREMES = 200  # of each measure, always drawn when the rest are sampled
QUOTAS = {"leverage": EXTREMES, "size": EXTREMES, "cooks_distance": EXTREMES, "key": MOST_POINTS - 3 * EXTREMES}
CONTOUR_POINTS = 200


def influence(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """Studentized residuals against leverage, naming the rows with the largest Cook's distance."""
    return draw_influence(model, measure_influence(model, X, y, sample_weight), ax)


class InfluenceSample(NamedTuple):
    """The influence of the extreme rows and of a sample of the rest. It adds up over blocks, so memory is bounded."""

    points: Shortlist
    measured: int  # rows with a studentized residual
    fitted_exactly: int  # and those whose leverage of 1 leaves them none
    row_index: Any = None  # of the input, if that is pandas'

    @classmethod
    def of(cls, model: Model, block: NewBlock) -> "InfluenceSample":
        found = of_block(model, block)
        table = DataFrame(found._asdict())[np.isfinite(found.studentized)]
        keys = np.random.default_rng(zlib.crc32(table["residual"].to_numpy().tobytes())).random(len(table))
        points = Shortlist(table.assign(size=table["studentized"].abs(), key=keys), QUOTAS, len(block.usable))
        return cls(points.trimmed(), len(table), int((found.leverage >= FULL_LEVERAGE).sum()))

    def merge(self, later: "InfluenceSample") -> "InfluenceSample":
        fitted_exactly = self.fitted_exactly + later.fitted_exactly
        return InfluenceSample(self.points.merge(later.points), self.measured + later.measured, fitted_exactly)


def measure_influence(model: Model, X: Any, y: Any, sample_weight: Any = None) -> InfluenceSample:
    """What the plot needs of the rows, from one pass. A ValueError says why a model has no such plot."""
    model.least_squares_covariance("measures of influence")
    measures = model.new_rows(X, y, sample_weight).reduce(partial(InfluenceSample.of, model), InfluenceSample.merge)
    if not measures.measured:
        raise ValueError("there is nothing to plot: no row can be scored, or the fit is exact")
    return measures._replace(row_index=index_of(X))


def draw_influence(model: Model, measures: InfluenceSample, ax: Axes | None) -> Axes:
    points, on_axes = measures.points.rows, ["leverage", "studentized"]
    drawn, worst = points[on_axes].to_numpy(), points.nlargest(WORST, "cooks_distance")
    texts = map("{}: {}".format, row_names(measures.row_index, worst.index), map(number, worst["cooks_distance"]))

    ax = axes(ax)
    scatter(ax, *drawn.T)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.margins(ROOM_FOR_NAMES)
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    single_out(ax, worst[on_axes].to_numpy(), texts, "row: its Cook's distance", drawn)
    _draw_contours(ax, model)

    sampled = f"the extremes and a sample, of {measures.measured:,} rows" if len(drawn) < measures.measured else ""
    hidden = f"not shown: {rows(measures.fitted_exactly)} of leverage 1" if measures.fitted_exactly else ""
    notes = counting_note(measures.row_index), sampled, hidden
    return finish(ax, "Influence", "leverage", "studentized residual", *notes)


def _draw_contours(ax: Axes, model: Model) -> None:
    """Draw the contours of Cook's distance, D = r²·h / (k·(1 − h)), that cross the frame.

    There are k coefficients, and r is the internally studentized residual. The axis shows the external one,
    t² = r²·(df − 1) / (df − r²).
    """
    assert model.coefficient_covariance
    k = model.coefficient_covariance.design.parameters
    df = model.coefficient_covariance.residual_df
    leverage = np.linspace(0, min(ax.get_xlim()[1], 1), CONTOUR_POINTS)[1:]
    for distance, dashes in COOKS_CONTOURS.items():
        internal = distance * k * (1 - leverage) / leverage  # r²
        h, internal = leverage[internal < df], internal[internal < df]
        t = np.sqrt(internal * (df - 1) / (df - internal))
        if (t < np.abs(ax.get_ylim()).max()).any():
            style: dict[str, Any] = {"color": VERMILION, "linestyle": dashes, "linewidth": 1}
            ax.plot(h, t, **style, label=f"distance {distance:g}")
            ax.plot(h, -t, **style)
