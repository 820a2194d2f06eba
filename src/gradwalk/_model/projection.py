"""The least-squares fit of a line's values by some of the features, which may be the levels of large categories."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._linalg.conjugate_gradients import conjugate_gradients
from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.moments import Moments
from .._rows.question import Question
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices

RIDGE = 1e-15  # of each variance: it keeps rounding from growing along features that are dependent
TOLERANCE, MOST_STEPS = 1e-14, 2000  # of conjugate gradients


def project(source: Source, moments: Moments, weights: Floats, features: Indices) -> Floats:
    """The β for which X[:, features]·β, plus a constant, comes nearest to X·weights over the weighted rows."""
    mean, variance = moments.x.mean[features], moments.x.variance[features]
    if moments.full:
        covariance = moments.scatter[features, :-1] / moments.weight
        gram, right, offset = covariance[:, features], covariance @ weights, np.zeros(len(features))
    else:
        origin = np.where(mean * mean > variance, mean, 0)  # such a column is mostly not zero, so it stays as sparse
        sums = source.reduce(_SparseProducts(features, origin, weights, -float(moments.x.mean @ weights)))
        gram, offset = sums.gram / moments.weight, mean - origin
        right = (sums.with_line - offset * sums.line) / moments.weight

    inverse = np.divide(1, variance, out=np.zeros(len(features)), where=moments.x.varying()[features])
    steps = conjugate_gradients(
        lambda v: gram @ v - offset * (offset @ v) + RIDGE * variance * v,
        lambda residual: inverse * residual,
        right,
        tolerance=TOLERANCE,
    )
    return sum((step.length * step.direction for step in islice(steps, MOST_STEPS)), np.zeros(len(features)))


class _Products(NamedTuple):
    """Weighted sums over the rows, for the chosen features z and the line's value v."""

    gram: Matrix  # Σ s·z·zᵀ, which is sparse
    with_line: Floats  # Σ s·z·v
    line: float  # Σ s·v


@dataclass
class _SparseProducts(Question[_Products]):
    features: Indices
    origin: Floats  # from which those are measured
    weights: Floats
    bias: float

    def answer(self, block: Block) -> _Products:
        from scipy.sparse import csr_array

        rows = block.X.shape[0]
        values, s = np.empty(rows), np.ones(rows) if block.s is None else block.s
        block.predict(self.weights, self.bias, values)
        chosen = block.of_features(self.features).X
        z = csr_array(chosen if isinstance(chosen, np.ndarray) else chosen.tocsr(), dtype=np.float64)
        if self.origin.any():
            z = z - csr_array(np.ones((rows, 1))) @ csr_array(self.origin[None])
        weighted = (z if block.s is None else z.multiply(s[:, None])).T.tocsr()
        return _Products(weighted @ z, weighted @ values, float(s @ values))

    def merge(self, left: _Products, right: _Products) -> _Products:
        return _Products(left.gram + right.gram, left.with_line + right.with_line, left.line + right.line)
