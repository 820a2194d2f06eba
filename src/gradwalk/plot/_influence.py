"""The rows that move a least-squares fit most: far out in the features, and far from the line."""

import zlib
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .._inference.design import FULL_LEVERAGE
from .._inference.influence import Influence
from .._model.influence import influence_batches
from .._model.model import Model
from .._runtime.numbers import Floats, Indices
from .._sources.data import is_dask
from ._labels import Label, place_labels
from ._reservoir import WORST, largest
from ._row_names import RowNames
from ._style import GREY, MOST_POINTS, SINGLED_OUT, VERMILION, axes, finish, number, scatter
from ._wording import rows

COOKS_CONTOURS = {0.5: "--", 1.0: "-"}  # the customary warning and alarm, with their dashes
EXTREMES = 200  # of each measure, always drawn when the rest are sampled
CONTOUR_POINTS = 200


def influence(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """Studentized residuals against leverage, naming the rows with the largest Cook's distance."""
    return draw_influence(model, measure_influence(model, X, y, sample_weight), ax)


class Points(NamedTuple):
    """Each array has an entry for each row that is drawn."""

    places: Indices  # in the input
    keys: Floats  # random, as in a reservoir sample
    leverage: Floats
    studentized: Floats
    cooks_distance: Floats

    def thinned(self) -> "Points":
        if len(self.places) <= MOST_POINTS:
            return self
        everything = np.arange(len(self.places))
        measures = (self.leverage, np.abs(self.studentized), self.cooks_distance)
        chosen = [largest(measure, everything, EXTREMES) for measure in measures]
        chosen.append(largest(self.keys, everything, MOST_POINTS - len(measures) * EXTREMES))
        kept = np.unique(np.concatenate(chosen))
        return Points._make(column[kept] for column in self)


class Measures(NamedTuple):
    """It adds up over batches of rows, so memory is bounded."""

    points: Points
    read: int  # rows
    measured: int  # those with a studentized residual
    fitted_exactly: int  # and those whose leverage of 1 leaves them none
    names: RowNames = RowNames()

    @classmethod
    def of(cls, batch: Influence) -> "Measures":
        places = np.flatnonzero(np.isfinite(batch.studentized))
        leverage = batch.leverage[places]
        keys = np.random.default_rng(zlib.crc32(batch.residual[places].data)).random(len(places))
        points = Points(places, keys, leverage, batch.studentized[places], batch.cooks_distance[places])
        return cls(points.thinned(), len(batch.leverage), len(places), int((batch.leverage >= FULL_LEVERAGE).sum()))

    def merge(self, later: "Measures") -> "Measures":
        moved = later.points._replace(places=later.points.places + self.read)
        points = Points._make(map(np.concatenate, zip(self.points, moved, strict=True))).thinned()
        fitted_exactly = self.fitted_exactly + later.fitted_exactly
        return Measures(points, self.read + later.read, self.measured + later.measured, fitted_exactly)


def measure_influence(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Measures:
    model.least_squares_covariance("measures of influence")
    if not is_dask(X):
        measures = _measure(model, X, y, sample_weight)
    elif sample_weight is None:
        from .._sources.dask import gather

        measures = gather(X, y, partial(_measure, model), Measures.merge)
    else:
        raise ValueError("for Dask, leave out sample_weight: the column that training used is found by itself")
    if not measures.measured:
        raise ValueError("there is nothing to plot: no row can be scored, or the fit is exact")
    return measures._replace(names=RowNames.of_rows(X))


def _measure(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Measures:
    return reduce(Measures.merge, map(Measures.of, influence_batches(model, X, y, sample_weight)))


def draw_influence(model: Model, measures: Measures, ax: Axes | None) -> Axes:
    points, names = measures.points, measures.names
    x, y = points.leverage, points.studentized
    worst = largest(points.cooks_distance, np.arange(len(x)), WORST)

    ax = axes(ax)
    scatter(ax, x, y)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.plot(x[worst], y[worst], **SINGLED_OUT, label="row: its Cook's distance")
    ax.margins(0.07)
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    _draw_contours(ax, model)
    texts = map("{}: {}".format, names.of(points.places[worst]), map(number, points.cooks_distance[worst]))
    place_labels(ax, map(Label, texts, x[worst], y[worst]), np.column_stack([x, y]))

    sampled = f"the extremes and a sample, of {measures.measured:,} rows" if len(x) < measures.measured else ""
    hidden = f"not shown: {rows(measures.fitted_exactly)} of leverage 1" if measures.fitted_exactly else ""
    return finish(ax, "Influence", "leverage", "studentized residual", names.note, sampled, hidden)


def _draw_contours(ax: Axes, model: Model) -> None:
    """Cook's distance is D = r²·h / (k·(1 − h)), for k coefficients and the internally studentized residual r.

    The axis shows the external one, t² = r²·(df − 1) / (df − r²). A contour that misses the frame is left out.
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
