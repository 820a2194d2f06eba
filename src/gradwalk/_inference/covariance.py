"""The covariance of the coefficients, with sample weights taken as precisions.

It is held for the design's own parameters: an intercept μ at each centre, and slopes z along the whitened
coordinates. The weights are basis·z; the line's value at a row is μ + u·z; and the bias is that value at x = 0.
"""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.cached import cached_property
from .._runtime.codec import Shape, Sizes, Within
from .._runtime.numbers import Floats, Indices
from .aliasing import NullSpace
from .design import Design, WhitenedRows

CLASSICAL = "classical"


class ParameterCovariance(NamedTuple):
    """The covariance of the intercepts μ and the slopes z. It grows with the number of intercepts, not its square."""

    slopes: Annotated[Floats, Shape("rank", "rank")]  # Cov(z)
    crossed: Annotated[Floats, Shape("intercepts", "rank")]  # Cov(μ, z)
    intercepts: Annotated[Floats, Shape("intercepts")]  # Var(μ)
    with_baseline: Annotated[Floats, Shape("intercepts")]  # Cov(μ, the first μ)

    @classmethod
    def independent(cls, slopes: Floats, crossed: Floats, intercepts: Floats) -> Self:
        """The covariance where no two intercepts are correlated."""
        with_baseline = np.zeros(len(intercepts))
        with_baseline[:1] = intercepts[:1]
        return cls(slopes, crossed, intercepts, with_baseline)

    @classmethod
    def without_intercepts(cls, slopes: Floats) -> Self:
        return cls(slopes, np.empty((0, len(slopes))), np.empty(0), np.empty(0))

    @classmethod
    def classical(cls, design: Design, residual_variance: float) -> Self:
        """The covariance of least squares under even noise, in which all the parameters are independent."""
        slopes = np.eye(design.rank) * (residual_variance / design.weight)
        if not design.has_intercepts:
            return cls.without_intercepts(slopes)
        intercepts = residual_variance * design.inverse_weights
        return cls.independent(slopes, np.zeros((len(intercepts), design.rank)), intercepts)

    def times(self, factor: float) -> Self:
        return type(self)(*(factor * part for part in self))

    def plus(self, other: Self) -> Self:
        return type(self)(*map(np.add, self, other))

    def given_intercepts(self) -> Floats:
        """The covariance of the slopes, less what independent intercepts explain of it."""
        noisy = self.intercepts > 0
        return np.asarray(self.slopes - self.crossed[noisy].T @ (self.crossed[noisy] / self.intercepts[noisy, None]))

    def of_sums(self, variance: Floats | float, crossed: Floats | float, loadings: Floats) -> Floats:
        """The variance of each a + loadings·z, given that of a and its covariance with z."""
        along_slopes: Floats = np.einsum("ij,ij->i", loadings @ self.slopes + 2 * crossed, loadings)
        return variance + along_slopes

    def variances(self, design: Design) -> Floats:
        """The variance of the bias, and then of each weight. NaN where it is not known."""
        variances = np.full(1 + design.features, np.nan)
        variances[1 + design.kept] = self.of_sums(0, 0, design.basis)
        if design.has_intercepts:
            _, crossed, intercepts, with_baseline = self
            (centres,) = design.centres
            variances[:1] = self.of_sums(intercepts[:1], crossed[:1], -centres[:1] @ design.basis)
            for levels in design.absorbed:  # a level's weight is its own line at x = 0, less the baseline's
                differences = intercepts[1:] + intercepts[0] - 2 * with_baseline[1:]
                loadings = (centres[0] - centres[1:]) @ design.basis
                variances[1:][levels.start : levels.stop] = self.of_sums(
                    differences, crossed[1:] - crossed[0], loadings
                )
        return variances


class Sandwich(NamedTuple):
    """Errors that assume less than the classical ones."""

    kind: str  # in words, such as "HC1" or "clustered by firm"
    parameters: ParameterCovariance
    df: Annotated[int, Within(1)]  # of its t tests
    lone: Annotated[Indices, Shape(None, counts=True)]  # coefficients that rest on one row or cluster; 0 is the bias
    clusters: tuple[int, ...] = ()  # how many there are, each way
    nested: tuple[range, ...] = ()  # the features of categories whose every level lies within one cluster
    lags: int | None = None  # over which rows may be correlated in time

    def check(self, sizes: Sizes) -> None:
        if (self.lone > sizes["features"]).any():
            raise ValueError("'lone' is out of range")


class ChiSquare(NamedTuple):
    """Wald's statistic. For noise of variance 1, it is the sum of squares that the tested weights explain."""

    value: float
    df: int


@dataclass(eq=False)
class CoefficientCovariance:
    """The covariance of a line's coefficients, and the noise about it."""

    design: Design  # for Huber and quantile loss, that of the rows weighted by the loss's curvature
    residual_variance: Annotated[float, Within(0)]  # of a row of weight 1; for other losses, `even_noise`
    residual_df: Annotated[int, Within(1)]  # rows of positive weight, less the parameters they determine
    log_weight: float | None  # Σ log s over those rows
    null: NullSpace | None = None  # if some features outside large categories are dependent
    added_by_levels: tuple[ChiSquare, ...] = ()  # what each of two large categories explains beyond all else
    sandwich: Sandwich | None = None

    def check(self, _: Sizes) -> None:
        expected = len(self.design.level_weights) if self.design.has_intercepts else 0
        if self.sandwich and len(self.sandwich.parameters.intercepts) != expected:
            raise ValueError(f"'intercepts' must hold {expected} number(s)")

    @property
    def rows(self) -> int:
        return self.residual_df + self.design.parameters

    @property
    def unexplained(self) -> float:
        """Σ s·r², over the training rows."""
        return self.residual_variance * self.residual_df

    @cached_property
    def weighted(self) -> bool:
        """Whether some row had a sample weight other than 0 and 1."""
        return bool(self.log_weight) or not math.isclose(self.design.weight, self.rows)

    @property
    def log_likelihood(self) -> float | None:
        """The log-likelihood of a least-squares line, with normal noise."""
        if self.log_weight is None or not self.residual_variance:
            return None
        return (self.log_weight - self.rows * (math.log(2 * math.pi * self.unexplained / self.rows) + 1)) / 2

    def criterion(self, cost: float) -> float | None:
        """An information criterion: −2·the log-likelihood, plus this cost for each parameter."""
        return None if self.log_likelihood is None else cost * self.design.parameters - 2 * self.log_likelihood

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
        return ParameterCovariance.classical(self.design, self.residual_variance)

    @property
    def knows_each_level(self) -> bool:
        """Whether the levels of a large category have errors. With slopes, they have only the classical ones."""
        return self.design.has_intercepts if self.sandwich else self.design.has_leverage

    def variances(self) -> Floats:
        """The variance of the bias, and then of each weight. NaN where it is not known."""
        if self.design.lines and self.knows_each_level:
            return self.residual_variance * self.design.line_variances(self.design.lines)
        return self.parameters.variances(self.design)

    @property
    def knows_all_levels(self) -> bool:
        """Whether the covariances between levels are known. Clusters and time tie them in ways that are not kept."""
        sandwich = self.sandwich
        return self.design.has_intercepts and not (sandwich and (sandwich.clusters or sandwich.lags is not None))

    def in_parameters(self, features: Indices) -> tuple[Floats, Floats, Floats]:
        """The bias and these features' weights, as combinations of the slopes z and of the intercepts μ they need.

        It returns the loadings, shape (coefficients, parameters); the parameters' covariance; and their standard errors
        under even noise of variance 1. What is not known is NaN.
        """
        design, (slopes, crossed, intercepts, with_baseline) = self.design, self.parameters
        is_kept, spread = np.isin(features, design.kept), np.full(design.rank, design.weight**-0.5)
        on_slopes = np.zeros((1 + len(features), design.rank))
        on_slopes[1:][is_kept] = design.basis[np.searchsorted(design.kept, features[is_kept])]
        if not design.has_intercepts:
            on_slopes[np.append(True, ~is_kept)] = np.nan
            return on_slopes, slopes, spread
        first = design.absorbed[0].start if design.absorbed else 0
        levels = np.append(0, 1 + features[~is_kept] - first)  # the baseline, and then those that were asked for
        on_intercepts = np.zeros((len(on_slopes), len(levels)))
        on_intercepts[np.append(True, ~is_kept)] = np.eye(len(levels))
        on_intercepts[1:, 0] -= ~is_kept  # a level's weight is its own line at x = 0, less the baseline's
        on_slopes -= on_intercepts @ design.centres[0][levels] @ design.basis
        among = np.full((len(levels), len(levels)), 0.0 if self.knows_all_levels else np.nan)
        among[0] = among[:, 0] = with_baseline[levels]
        among = np.where(np.eye(len(levels)), intercepts[levels], among)
        covariance = np.block([[slopes, crossed[levels].T], [crossed[levels], among]])
        spread = np.append(spread, np.sqrt(design.inverse_weights[levels]))
        return np.hstack([on_slopes, on_intercepts]), covariance, spread

    def prediction_variance(self, X: Matrix) -> Floats:
        """The variance of the line's own value at each row."""
        return self.design.for_each_row(self._at_rows, X)

    def _at_rows(self, rows: WhitenedRows) -> Floats:
        classical = self.residual_variance * self.design.leverage(rows)
        if not self.sandwich:
            return classical
        if self.design.lines:  # a level's own line has only its classical errors
            return self.parameters.of_sums(self.residual_variance * rows.of_levels, 0, rows.u)
        intercepts, crossed = self.parameters.intercepts[rows.levels], self.parameters.crossed[rows.levels]
        # The sandwich sees no noise in what one row or cluster identifies, so the classical variance is a floor.
        floor = classical if len(self.sandwich.lone) else 0
        return np.maximum(self.parameters.of_sums(intercepts, crossed, rows.u), floor)
