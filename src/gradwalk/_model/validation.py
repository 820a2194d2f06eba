"""What cross-validation found, as a Model keeps it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._runtime.numbers import Floats, Indices
from . import saved

if TYPE_CHECKING:
    from pandas import DataFrame


class HeldOut(NamedTuple):
    """How well each row was predicted by a fit that left out its fold, pooled over all rows."""

    loss: float  # the mean loss, without any penalty
    rmse: float
    r2: float
    folds: int

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_json(cls, part: saved.Saved, _: saved.Shape) -> "HeldOut":
        loss, rmse, r2 = (saved.value(part, name, float) for name in ("loss", "rmse", "r2"))
        return cls(loss, rmse, r2, saved.value(part, "folds", int))


class PenaltySearch(NamedTuple):
    """The penalties that were tried. Each array has an entry for each."""

    searched: tuple[str, ...]  # "l1", "l2" or both
    l1: Floats
    l2: Floats
    loss: Floats  # held out
    std_error: Floats  # of that loss, by how much the folds differ
    nonzero: Indices  # weights, in the fit to all rows

    def frame(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame({name: values for name, values in self._asdict().items() if name != "searched"})

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_json(cls, part: saved.Saved, shape: saved.Shape) -> "PenaltySearch":
        searched = saved.value(part, "searched", list)
        if searched not in (["l1"], ["l2"], ["l1", "l2"]):
            raise ValueError("'searched' must list l1, l2 or both")
        length = len(saved.value(part, "loss", list))
        l1, l2, loss, std_error, nonzero = (saved.vector(part, name, length) for name in cls._fields[1:])
        if not length or nonzero.min() < 0 or nonzero.max() > shape.features:
            raise ValueError("'nonzero' must count weights")
        return cls(tuple(searched), l1, l2, loss, std_error, nonzero.astype(np.int64))
