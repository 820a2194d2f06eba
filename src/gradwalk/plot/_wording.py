"""What plots call rows and predictions. A quantile fit's prediction is not meant to equal the actual value."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._model.model import Model
from ..reference import Quantile
from ._reservoir import RowSample
from ._style import name

LONGEST_TARGET = 24  # characters, in a phrase that must fit along an axis
LONGEST_ROW_NAME = 20


def rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def row_names(index: Any, places: Iterable[int]) -> list[str]:
    """Rows' labels in a pandas index, or without one their places, as `Model.influence` names them."""
    return [_row_name(place if index is None else index[place]) for place in places]


def _row_name(label: object) -> str:
    text = ", ".join(map(_row_name, label)) if isinstance(label, tuple) else str(label).removesuffix(" 00:00:00")
    return name(text, LONGEST_ROW_NAME)


def counting_note(index: Any) -> str:
    """A note on how rows are named, unless an index names them."""
    return "rows are counted from 0" if index is None else ""


def quantile_of(model: Model) -> str:
    """The name of the quantile that was fitted, such as "0.9 quantile"; empty for any other loss."""
    match model.objective.loss:
        case Quantile(q):
            return "median" if q == 0.5 else f"{q:g} quantile"
    return ""


def prediction_name(model: Model, target: str) -> str:
    if quantile := quantile_of(model):
        return f"predicted {quantile} of {name(target, LONGEST_TARGET)}"
    return f"predicted {name(target)}"


def line_name(model: Model, sample: RowSample) -> str:
    """The legend's name for the line on which actual and predicted are equal."""
    if not quantile_of(model):
        return "a perfect prediction"
    share = np.average(sample.residuals < 0, weights=sample.s)
    return f"the {quantile_of(model)}: {share:.1%} fall short"
