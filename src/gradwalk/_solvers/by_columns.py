"""An array with fewer rows than features, in Fortran order, read as the rows of its transpose.

A tile of its own rows would take a sliver of every column, and outgrow the cache. Whole columns stream from memory.
"""

import numpy as np

from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.questions import Predictions, hessian_product
from .._rows.source import Source
from .._runtime.numbers import Floats
from .._sources.memory import InMemory


def lies_by_columns(source: Source) -> bool:
    if not source.collected or source.rows >= source.columns:
        return False
    X = source.collect().X
    return isinstance(X, np.ndarray) and X.strides[0] == X.itemsize and source.collect().in_place


class ByColumns:
    """Each product is one pass. `scale` has a number for each feature, and is 1 if left out."""

    def __init__(self, source: Source, scale: Floats | None = None) -> None:
        whole = source.collect()
        self.X, self.y = whole.X, np.asarray(whole.y, np.float64)
        s = np.ones(len(self.y)) if whole.s is None else np.asarray(whole.s, np.float64)
        self.shares: Floats = s / s.sum()  # of the total weight
        self._transpose = InMemory(Block.of(whole.X.T, None, scale))
        self._total_scale = source.columns if scale is None else float(scale.sum())

    def dots(self, u: Floats) -> Floats:
        """Xᵀu"""
        out = np.empty(self.X.shape[1])
        self._transpose.reduce(Predictions(u, 0.0, out))
        return out

    def kernel_product(self, u: Floats) -> Floats:
        """X·diag(scale)·Xᵀu"""
        return hessian_product(self._transpose, Line.of(u, 0)).weights * self._total_scale
