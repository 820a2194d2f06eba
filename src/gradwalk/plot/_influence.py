"""The rows that move a least-squares fit most: far out in the features, and far from the line."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .._model.model import Model
from .._runtime.numbers import Floats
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


class Measures(NamedTuple):
    """Of every row, in order."""

    leverage: Floats
    studentized: Floats
    cooks_distance: Floats
    names: RowNames


def measure_influence(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Measures:
    table: Any = model.influence(X, y, sample_weight=sample_weight)
    table = table.compute() if is_dask(table) else table
    if not np.isfinite(table["studentized"]).any():
        raise ValueError("there is nothing to plot: no row can be scored, or the fit is exact")
    leverage, studentized, cooks = (table[name].to_numpy() for name in ("leverage", "studentized", "cooks_distance"))
    return Measures(leverage, studentized, cooks, RowNames.of_rows(X))


def draw_influence(model: Model, measures: Measures, ax: Axes | None) -> Axes:
    leverage, studentized, cooks, names = measures
    usable = np.flatnonzero(np.isfinite(studentized))
    shown = usable
    if len(usable) > MOST_POINTS:
        chosen = np.random.default_rng(0).choice(usable, MOST_POINTS - 3 * EXTREMES, replace=False)
        extremes = [largest(np.abs(measure), usable, EXTREMES) for measure in (leverage, studentized, cooks)]
        shown = np.unique(np.concatenate([chosen, *extremes]))
    worst = largest(cooks, usable, WORST)

    ax = axes(ax)
    scatter(ax, leverage[shown], studentized[shown])
    ax.axhline(0, color=GREY, linewidth=1)
    ax.plot(leverage[worst], studentized[worst], **SINGLED_OUT, label="row: its Cook's distance")
    ax.margins(0.07)
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    _draw_contours(ax, model)
    texts = (f"{row}: {number(distance)}" for row, distance in zip(names.of(worst), cooks[worst], strict=True))
    place_labels(ax, map(Label, texts, leverage[worst], studentized[worst]), np.c_[leverage[shown], studentized[shown]])

    notes = [names.note]
    if len(shown) < len(usable):
        notes.append(f"the extremes and a sample, of {len(usable):,} rows")
    if alone := int(np.isfinite(leverage).sum()) - len(usable):
        notes.append(f"not shown: {rows(alone)} of leverage 1")
    return finish(ax, "Influence", "leverage", "studentized residual", *notes)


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
