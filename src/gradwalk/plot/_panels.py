"""Several plots as one image, with no display and no pyplot."""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .._model.model import Model
from .._runtime.errors import DataWarning
from .._runtime.output import IMAGE_FILE, Path, writing
from ._fits import draw_predictions, draw_residuals
from ._losses import has_walk, history
from ._sample import Sample, as_seen_by
from ._style import PANEL
from ._valley import draw_descent, is_planar, own_weights

Panel: TypeAlias = Callable[..., Axes]  # a plot that lacks only `ax=`


def image_format(path: Path) -> str:
    """The format that the file's name asks for: "png", "svg" or "pdf"."""
    suffix = os.path.splitext(path)[1][1:].lower()
    if suffix not in ("png", "svg", "pdf"):
        raise ValueError(f"cannot write the image {os.fspath(path)!r}: its name must end in .png, .svg or .pdf")
    return suffix


def save_panels(path: Path, model: Model, X: Any, y: Any = None) -> None:
    """Write the predictions, the residuals and, where the model has them, its history and its descent."""
    kind = image_format(path)
    weights = own_weights(model, X) if has_walk(model) and is_planar(model) else None
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # training has told of the gaps
        sample = as_seen_by(model, X, y, weights)
    panels = [partial(draw, model, sample) for draw in (draw_predictions, draw_residuals)]
    figure = arrange([*panels, *walk_panels(model, sample)])
    with writing(path, IMAGE_FILE) as stream:
        figure.savefig(stream, format=kind, dpi=150)


def walk_panels(model: Model, sample: Sample) -> list[Panel]:
    if not has_walk(model):
        return []
    losses = partial(history, model)
    return [losses, partial(draw_descent, model, sample)] if is_planar(model) else [losses]


def arrange(panels: Sequence[Panel]) -> Figure:
    """In one row, or four in a square."""
    rows, columns = (2, 2) if len(panels) == 4 else (1, len(panels))
    figure = Figure((PANEL[0] * columns, PANEL[1] * rows), layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1))
    for place, panel in enumerate(panels, 1):
        panel(ax=figure.add_subplot(rows, columns, place))
    return figure
