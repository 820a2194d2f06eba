"""What plots call rows and predictions. A quantile fit's prediction is not meant to equal the actual value."""

import numpy as np

from .._model.model import Model
from ..reference import Quantile
from ._sample import RowSample
from ._style import name

LONGEST_TARGET = 24  # characters, in a phrase that must fit along an axis


def rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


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
