"""Why a model predicts what it does: each row's prediction as the average one, plus a part for each term."""

from typing import Any

import numpy as np

from .._rows.new_block import NewBlock
from .._runtime.numbers import Floats
from .predictions import in_blocks, joined
from .record import FitRecord

AVERAGE = "(average)"


def names(fit: FitRecord) -> list[str]:
    """The columns of an explanation."""
    return [AVERAGE, *fit.term_names]


def of_block(fit: FitRecord, block: NewBlock) -> Floats:
    """The average and the parts, shape (rows, 1 + terms). A row that is unusable has only NaN."""
    splitter = fit.splitter
    explained = np.empty((len(block.usable), 1 + len(splitter.means)), order="F")
    explained[:, 0] = fit.bias + splitter.means.sum()
    explained[:, 1:] = splitter.parts(block.X, range(len(splitter.means)))
    explained[~block.usable] = np.nan
    return explained


def of_rows(fit: FitRecord, X: Any) -> Floats:
    """The explanations of all the rows."""
    return joined([of_block(fit, predicted.rows)] for predicted in in_blocks(fit, fit.new_rows(X)))[0]
