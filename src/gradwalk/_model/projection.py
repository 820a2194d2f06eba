"""The least-squares fit of a sum of features by some other features, which may be the levels of large categories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._linalg.conjugate_gradients import conjugate_gradients
from .._linalg.lanczos import Operator
from .._rows.blocks import Block, TermBlock
from .._rows.moments import Moments
from .._rows.products import SparseProducts
from .._rows.question import Question
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices

RIDGE = 1e-15  # of each variance: it keeps rounding from growing along features that are dependent
TOLERANCE, MOST_STEPS = 1e-14, 2000  # of conjugate gradients
CANCELLATION = 1e-8  # the least share of its terms at which a variance from sums of products keeps some seven digits
WHOLE = 1e-4  # a projection that leaves less of the variance explains it all. A smaller share would take more steps


class Combination(NamedTuple):
    """A weighted sum of some features, which are in rising order."""

    features: Indices
    weights: Floats

    def values(self, block: Block, mean: float) -> Floats:
        """The sum in each row, less this mean."""
        values = np.full(block.X.shape[0], -mean)
        if len(self.features):
            block.of_features(self.features).predict(self.weights, -mean, values)
        return values

    def mean(self, moments: Moments) -> float:
        return float(moments.x.mean[self.features] @ self.weights)

    def variance(self, moments: Moments) -> float:
        """The sum's variance; or NaN where the moments lack it, or would lose its digits."""
        uncorrelated = float(self.weights**2 @ moments.x.variance[self.features])
        if np.count_nonzero(self.weights) <= 1:
            return uncorrelated
        if not moments.full:
            return math.nan
        variance = float(self.weights @ _covariance(moments, self.features, self.features) @ self.weights)
        return variance if variance > CANCELLATION * uncorrelated else math.nan


class AuxiliaryRegression(NamedTuple):
    """A combination of features, and the other features that are to fit it."""

    combination: Combination
    features: Indices
    ridge: float = RIDGE  # of each feature's variance
    most_steps: int = MOST_STEPS


class Projection(NamedTuple):
    """The β for which X[:, features]·β, plus a constant, comes nearest to a combination over the weighted rows."""

    weights: Floats
    is_whole: bool  # whether it leaves next to nothing


def project(source: Source, moments: Moments, regressions: Sequence[AuxiliaryRegression]) -> list[Projection]:
    """Each regression's result: from the moments if they are full, or else from one pass."""
    if moments.full or not regressions:
        return [_by_moments(moments, each) for each in regressions]
    origins = [np.append(moments.x.mean[each.features], each.combination.mean(moments)) for each in regressions]
    sums = source.reduce(_ProductsOfEach(regressions, origins))
    return [_by_products(moments, *pair) for pair in zip(regressions, sums, strict=True)]


def _covariance(moments: Moments, down: Indices, across: Indices) -> Floats:
    return np.asarray(moments.scatter[np.ix_(down, across)] / moments.weight)


def _by_moments(moments: Moments, regression: AuxiliaryRegression) -> Projection:
    combination, features, *_ = regression
    right = _covariance(moments, features, combination.features) @ combination.weights
    return _solve(
        moments, regression, _covariance(moments, features, features).dot, right, combination.variance(moments)
    )


def _by_products(moments: Moments, regression: AuxiliaryRegression, products: SparseProducts) -> Projection:
    """The projection of the target of these products on their features."""
    with_target, means = products.with_dense[-2:] / moments.weight
    offset, mean, variance = means[:-2], means[-2], moments.x.variance[regression.features]

    def times(vector: Floats) -> Floats:
        off_diagonal = products.off_diagonal_times(np.append(vector, (0, 0)))[:-2] / moments.weight
        return np.asarray(off_diagonal + (variance + offset * offset) * vector - offset * (offset @ vector))

    return _solve(moments, regression, times, with_target[:-2] - offset * mean, with_target[-2] - mean * mean)


def _solve(
    moments: Moments, regression: AuxiliaryRegression, times: Operator, right: Floats, total: float
) -> Projection:
    """The β that `times`, the features' covariance, takes to `right`. The combination's variance is `total`."""
    _, features, ridge, most_steps = regression
    variance = moments.x.variance[features]
    inverse = np.divide(1, variance, out=np.zeros(len(features)), where=moments.x.varying()[features])
    steps = conjugate_gradients(
        lambda v: times(v) + ridge * variance * v, lambda residual: inverse * residual, right, tolerance=TOLERANCE
    )
    weights = sum((step.length * step.direction for step in islice(steps, most_steps)), np.zeros(len(features)))
    return Projection(weights, bool(total - weights @ right < WHOLE * total))


@dataclass
class _ProductsOfEach(Question[list[SparseProducts]]):
    """For each regression, the products of its features with each other and with its combination, as their target."""

    regressions: Sequence[AuxiliaryRegression]
    origins: Sequence[Floats]

    def blocks(self, whole: Block) -> list[Block]:
        return [whole]

    def answer(self, block: Block) -> list[SparseProducts]:
        products = []
        for (combination, features, *_), origin in zip(self.regressions, self.origins, strict=True):
            lower = block.of_features(features).with_targets(combination.values(block, 0.0))
            assert isinstance(lower, TermBlock)  # as only a formula's terms overlap
            products.append(lower.term_products(block.s).sparse(origin))
        return products

    def merge(self, left: list[SparseProducts], right: list[SparseProducts]) -> list[SparseProducts]:
        return list(map(SparseProducts.plus, left, right))
