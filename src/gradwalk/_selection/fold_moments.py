"""The moments of every fold, from one pass."""

from functools import reduce
from typing import NamedTuple

from .._plain.spelling import option
from .._rows.labels import MomentsByLabel
from .._rows.moments import Moments, checked
from .._rows.source import Source
from .folds import Folds


class FoldMoments(NamedTuple):
    folds: Folds
    each: dict[int, Moments]  # of the folds that have any weight
    total: Moments


def fold_moments(source: Source, folds: Folds, full: bool) -> FoldMoments:
    """Each fold's moments and their total, from a first look at the data that also finds any bad value."""
    stacked = source.reduce(MomentsByLabel(folds.of, folds.count, full, numbered=folds.of_group is None))
    found = [stacked[fold] for fold in range(folds.count)]
    total = checked(reduce(Moments.merge, found))
    folds.check_rows(total.rows)
    each = {fold: own for fold, own in enumerate(found) if own.weight}
    if len(each) < 2 + folds.forward:
        left = "span of time but two" if len(each) == 2 else "fold but one"
        raise ValueError(f"{option('sample_weight')} is zero in every {left}, so too few rows can be held out")
    return FoldMoments(folds, each, total)
