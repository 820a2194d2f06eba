"""The covariance of the coefficients, with sample weights taken as precisions.

It is held for the design's own parameters: an intercept μ at each centre, and slopes z along the whitened
coordinates. The weights are basis·z; the line's value at a row is μ + u·z; and the bias is that value at x = 0.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._model import saved
from .._model.saved import Saved
from .._rows.arrays import Matrix
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .design import MOST_FEATURES, Design, WhitenedRows

CLASSICAL = "classical"


class ParameterCovariance(NamedTuple):
    """Of the intercepts μ and the slopes z. All of it grows with the number of intercepts, not its square."""

    slopes: Floats  # Cov(z), shape (rank, rank)
    crossed: Floats  # Cov(μ, z), shape (intercepts, rank)
    intercepts: Floats  # Var(μ)
    with_baseline: Floats  # Cov(μ, the first μ)

    @classmethod
    def of_independent_levels(cls, slopes: Floats, crossed: Floats, intercepts: Floats) -> Self:
        with_baseline = np.zeros(len(intercepts))
        with_baseline[:1] = intercepts[:1]
        return cls(slopes, crossed, intercepts, with_baseline)

    @classmethod
    def without_intercepts(cls, slopes: Floats) -> Self:
        return cls(slopes, np.empty((0, len(slopes))), np.empty(0), np.empty(0))


class Sandwich(NamedTuple):
    """Errors that assume less than the classical ones."""

    kind: str  # in words, such as "HC1" or "clustered by firm"
    parameters: ParameterCovariance
    df: int  # of its t tests
    clusters: tuple[int, ...] = ()  # how many there are, each way
    nested: tuple[range, ...] = ()  # the features of categories whose every level lies within one cluster

    def to_json(self) -> Saved:
        nested = [[each.start, each.stop] for each in self.nested]
        return {
            "kind": self.kind,
            "df": self.df,
            "clusters": self.clusters,
            "nested": nested,
        } | self.parameters._asdict()

    @classmethod
    def from_json(cls, part: Saved, design: Design) -> Self:
        count, rank = len(design.level_weights), design.rank
        parameters = ParameterCovariance(
            saved.matrix(part, "slopes", rank, rank),
            saved.matrix(part, "crossed", count, rank),
            saved.vector(part, "intercepts", count),
            saved.vector(part, "with_baseline", count),
        )
        df, clusters = saved.value(part, "df", int), tuple(saved.value(part, "clusters", list))
        if df < 1 or not all(type(each) is int for each in clusters):
            raise ValueError("'df' or 'clusters' is out of range")
        nested = saved.ranges(part, "nested", design.features)
        return cls(saved.value(part, "kind", str), parameters, df, clusters, nested)


@dataclass(frozen=True, eq=False)
class CoefficientCovariance:
    design: Design  # for Huber and quantile loss, that of the rows weighted by the loss's curvature
    residual_variance: float  # of a row of weight 1, for least squares
    residual_df: int  # rows of positive weight, less the parameters they determine
    log_weight: float | None  # Σ log s over those rows
    sandwich: Sandwich | None = None
    unit_weight_intervals: bool = False  # whether an interval is for weight 1, whatever the new row's weight

    @property
    def rows(self) -> int:
        return self.residual_df + self.design.parameters

    @property
    def weighted(self) -> bool:
        """Whether some row had a sample weight other than 0 and 1."""
        return bool(self.log_weight) or not math.isclose(self.design.weight, self.rows)

    @property
    def log_likelihood(self) -> float | None:
        """Of a least-squares line, with normal noise."""
        if self.log_weight is None or not self.residual_variance:
            return None
        variance = self.residual_variance * self.residual_df / self.rows
        return (self.log_weight - self.rows * (math.log(2 * math.pi * variance) + 1)) / 2

    @property
    def kind(self) -> str:
        return self.sandwich.kind if self.sandwich else CLASSICAL

    @property
    def df(self) -> int:
        return self.sandwich.df if self.sandwich else self.residual_df

    @cached_property
    def parameters(self) -> ParameterCovariance:
        if self.sandwich:
            return self.sandwich.parameters
        design = self.design
        slopes = np.eye(design.rank) * (self.residual_variance / design.weight)
        if not design.has_intercepts:
            return ParameterCovariance.without_intercepts(slopes)
        intercepts = self.residual_variance * design.inverse_weights
        return ParameterCovariance.of_independent_levels(slopes, np.zeros((len(intercepts), design.rank)), intercepts)

    def _along_slopes(self, loadings: Floats) -> Floats:
        """The variance of each row of loadings·z."""
        if self.sandwich:
            return _row_products(loadings @ self.sandwich.parameters.slopes, loadings)
        return _row_products(loadings, loadings) * (self.residual_variance / self.design.weight)

    def _of_sum(self, variance: Floats, crossed: Floats, loadings: Floats) -> Floats:
        """The variance of each a + loadings·z, given that of a and its covariance with z."""
        return variance + 2 * _row_products(crossed, loadings) + self._along_slopes(loadings)

    def standard_errors(self) -> Floats:
        """Of the bias, and then of each weight. NaN where it is not known."""
        design = self.design
        variances = np.full(1 + design.features, np.nan)
        variances[1 + design.kept] = self._along_slopes(design.basis)
        if design.has_intercepts:
            _, crossed, intercepts, with_baseline = self.parameters
            (centres,) = design.centres
            variances[:1] = self._of_sum(intercepts[:1], crossed[:1], -centres[:1] @ design.basis)
            for levels in design.absorbed:  # a level's weight is its own line at x = 0, less the baseline's
                differences = intercepts[1:] + intercepts[0] - 2 * with_baseline[1:]
                loadings = (centres[0] - centres[1:]) @ design.basis
                variances[1:][levels.start : levels.stop] = self._of_sum(
                    differences, crossed[1:] - crossed[0], loadings
                )
        return np.sqrt(np.where(variances >= 0, variances, np.nan))  # clustering two ways can give less

    @property
    def in_matrix(self) -> Indices:
        """The features that `matrix` covers. Clusters tie a large category's levels in ways that are not kept."""
        design, clustered = self.design, self.sandwich and self.sandwich.clusters
        whole = design.has_intercepts and not clustered and design.features <= MOST_FEATURES
        return np.arange(design.features) if whole else design.kept

    def matrix(self) -> Floats:
        """Of the bias, and then of the weights `in_matrix`. Each coefficient is on_intercepts·μ + on_slopes·z."""
        design, (slopes, crossed, intercepts, _) = self.design, self.parameters
        features = self.in_matrix
        on_slopes = np.zeros((1 + len(features), design.rank))
        on_slopes[1 + np.searchsorted(features, design.kept)] = design.basis
        if not design.has_intercepts:
            on_slopes[0] = np.nan
            return _symmetric(on_slopes @ slopes @ on_slopes.T)
        count = 1 + len(features) - len(design.kept)  # of the intercepts that take part
        on_intercepts = np.zeros((len(on_slopes), count))
        on_intercepts[0, 0] = 1
        if count > 1:
            levels = 1 + np.array(design.absorbed[0])
            on_intercepts[levels, 0], on_intercepts[levels, np.arange(1, count)] = -1, 1
        on_slopes -= on_intercepts @ design.centres[0][:count] @ design.basis
        mixed = on_intercepts @ crossed[:count] @ on_slopes.T
        return _symmetric(
            on_slopes @ slopes @ on_slopes.T + 2 * mixed + on_intercepts * intercepts[:count] @ on_intercepts.T
        )

    def prediction_variance(self, X: Matrix) -> Floats:
        """Of the line's own value at each row."""
        return self.design.for_each_row(self._at_rows, X)

    def _at_rows(self, rows: WhitenedRows) -> Floats:
        if not self.sandwich:
            return self.residual_variance * self.design.leverage(rows)
        intercepts, crossed = self.parameters.intercepts[rows.levels], self.parameters.crossed[rows.levels]
        return np.maximum(self._of_sum(intercepts, crossed, rows.u), 0)

    def to_json(self) -> Saved:
        return self.design.to_json() | {
            "noise": self.residual_variance,
            "freedom": self.residual_df,
            "log_weight": self.log_weight,
            "sandwich": self.sandwich.to_json() if self.sandwich else None,
            "unit_weight_intervals": self.unit_weight_intervals,
        }

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        residual_variance, residual_df = saved.value(part, "noise", float), saved.value(part, "freedom", int)
        if residual_variance < 0 or residual_df < 1:
            raise ValueError("'noise' or 'freedom' is out of range")
        design, robust = Design.from_json(part, shape), saved.optional(part, "sandwich", dict)
        sandwich = None if robust is None else Sandwich.from_json(robust, design)
        log_weight = saved.optional(part, "log_weight", float)
        unit_weight_intervals = bool(saved.optional(part, "unit_weight_intervals", bool))
        return cls(design, residual_variance, residual_df, log_weight, sandwich, unit_weight_intervals)


def _symmetric(matrix: Floats) -> Floats:
    return (matrix + matrix.T) / 2


def _row_products(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...j,...j->...", left, right)
    return products
