"""Wald tests that several weights are all zero, by the model's own errors: F = wᵀ·Cov(w)⁻¹·w / their number.

Of weights that depend on others, only the combinations that the data decide are tested. That is the test of leaving
their features out of the fit, and it has as many degrees of freedom as that would lose.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._runtime.blas import serial_blas
from .._runtime.numbers import Floats, Indices
from .aliasing import NULL_ROUNDING, NullSpace
from .covariance import ChiSquare, CoefficientCovariance, ParameterCovariance
from .estimates import Estimates
from .student import f_test_p

if TYPE_CHECKING:
    from pandas import DataFrame

    from .._columns.recipe import Term

SINGULAR = 1e-10  # a variance this small beside the largest is zero, as when there are fewer clusters than weights


class FTest(NamedTuple):
    """A statistic F, its numerator's degrees of freedom, and its p-value."""

    F: float  # NaN where the data cannot decide
    df: int
    p: float


@serial_blas()
def anova(estimates: Estimates, covariance: CoefficientCovariance, terms: "Sequence[Term]") -> "DataFrame":
    """The tests of type II: each term after all those that do not contain it.

    The statistic is that of the term with the products that contain it, less that of those products alone.
    """
    from pandas import DataFrame

    tester, statistics = Tester(estimates, covariance), []
    factors = [(term, {factor._replace(full=False) for factor in term.factors}) for term in terms]
    for term, own in factors:
        products = [other.features for other, theirs in factors if own <= theirs and other is not term]
        both, alone = tester.of_terms([term.features, *products]), tester.of_terms(products)
        df = both.df - alone.df
        statistics.append(ChiSquare(float(np.maximum(both.value - alone.value, 0)) if df else math.nan, df))
    table = DataFrame(map(tester.f_test, statistics), [term.name for term in terms])
    return table if covariance.sandwich else table.assign(sum_sq=[each.value for each in statistics])


@serial_blas()
def overall(estimates: Estimates, covariance: CoefficientCovariance, r2: float) -> FTest:
    """The test of all the weights but fixed effects or, where the errors do not reach so far, of as many as they do."""
    design, tester = covariance.design, Tester(estimates, covariance)
    if estimates.fit_bias and not (estimates.has_bar or covariance.sandwich):
        explained = covariance.unexplained * max(r2, 0) / (1 - r2) if r2 < 1 else math.inf
        return tester.f_test(ChiSquare(explained, design.parameters - 1))
    untested = (estimates.unlisted | estimates.lone)[1:] if estimates.has_bar else tester.barred
    return tester.f_test(tester.of_features(design.kept[~untested[design.kept]]))


@serial_blas()
def within_r2(estimates: Estimates, covariance: CoefficientCovariance) -> float | None:
    """1 − the sum of squares / that of the fixed effects alone. Leaving out the other terms gives the difference."""
    if not (estimates.recipe and (fixed := estimates.fixed_effects)):
        return None
    classical = replace(covariance, sandwich=None)
    others = [term.features for term in estimates.recipe.terms if term not in fixed]
    explained = Tester(replace(estimates, covariance=classical), classical).of_terms(others).value
    return explained / total if (total := explained + covariance.unexplained) > 0 else None


def standardised(loadings: Floats, distances: Floats, covariance: Floats | None) -> tuple[Floats, Floats]:
    """The hypothesis that loadings·z is zero, as axes in z whose estimates are independent and have variance 1.

    It returns the axes, as columns, and their estimates, which are NaN if the covariance is singular. `distances` are
    the estimates of loadings·z, and `covariance` is that of z, or None for the identity.
    With loadingsᵀ = QR the test is of Qᵀz, whose covariance is well conditioned.
    """
    axes, triangle = np.linalg.qr(loadings.T)
    if not len(distances) or len(triangle) < len(distances) or not triangle.diagonal().all():
        return axes, np.nan * distances
    size = np.abs(triangle).max(axis=0)  # so that the coefficients' units play no part in the pivoting
    estimates = np.linalg.solve((triangle / size).T, distances / size)
    if covariance is None:
        return axes, estimates
    variances, rotation = np.linalg.eigh(axes.T @ covariance @ axes)
    if not variances.min() > SINGULAR * variances.max():
        return axes, np.nan * distances
    rotation /= np.sqrt(variances)
    return axes @ rotation, estimates @ rotation


class Tester:
    """The statistics for leaving out terms. Classical ones are sums of squares, which is for noise of variance 1."""

    def __init__(self, estimates: Estimates, covariance: CoefficientCovariance) -> None:
        design, sandwich = covariance.design, covariance.sandwich
        self.covariance, self.design, self.weights = covariance, design, estimates.weights
        self.parameters = sandwich.parameters if sandwich else ParameterCovariance.classical(design, 1)
        self.null = covariance.null or NullSpace(np.empty((len(design.kept), 0)), np.ones(len(design.kept)))
        self.varying = np.ones(design.features, bool)
        self.varying[list(estimates.constant)] = False
        # Files of format version 2 may not hold the null space, without which no dependent weight can be tested.
        self.barred = (estimates.lone if covariance.null else ~estimates.testable)[1:] & self.varying

    def f_test(self, statistic: ChiSquare) -> FTest:
        noise = 1 if self.covariance.sandwich else self.covariance.residual_variance
        F = statistic.value / statistic.df / noise if statistic.df and noise else math.nan
        return FTest(F, statistic.df, f_test_p(F, statistic.df, self.covariance.df))

    def of_terms(self, terms: Sequence[range]) -> ChiSquare:
        """The statistic for leaving out the terms with these features."""
        design = self.design
        large = [term for term in terms if term and term.start not in design.kept]
        features = np.array([j for term in terms if term not in large for j in term], np.intp)
        statistic = self.of_features(features)
        if not large:
            return statistic
        if len(terms) == 1 and self.covariance.added_by_levels:
            return self.covariance.added_by_levels[design.absorbed.index(large[0])]
        is_known = self.covariance.knows_all_levels and not self.barred[large[0]].any()
        if is_known and not math.isnan(statistic.value):
            levels = self._of_levels(features[self.varying[features]])
            return ChiSquare(statistic.value + levels.value, statistic.df + levels.df)
        return ChiSquare(math.nan, statistic.df + sum(map(len, large)))

    def of_features(self, features: Indices) -> ChiSquare:
        """The statistic for leaving out these features, which are outside large categories."""
        _, estimates = self._restriction(features[self.varying[features]])
        return ChiSquare(math.nan if self.barred[features].any() else float(estimates @ estimates), len(estimates))

    def _restriction(self, features: Indices) -> tuple[Floats, Floats]:
        """The hypothesis that these weights are zero, `standardised` in the whitened slopes."""
        places = np.searchsorted(self.design.kept, features)
        loadings, weights = self.design.basis[places], self.weights[features]
        moves, _ = self.null.restricted(places)
        if moves.size:  # only the combinations that no null vector changes
            combinations = np.linalg.qr(moves, "complete").Q[:, moves.shape[1] :].T * self.null.spread[places]
            loadings, weights = combinations @ loadings, combinations @ weights
        if self.covariance.sandwich:
            return standardised(loadings, weights, self.parameters.slopes)
        axes, estimates = standardised(loadings, weights, None)
        return axes * math.sqrt(self.design.weight), estimates * math.sqrt(self.design.weight)

    def _of_levels(self, features: Indices) -> ChiSquare:
        """The statistic for the levels of the large category all having one line, given that these weights are zero.

        Their lines at x = 0 are μ − M·z, for whitened centres M. With C = Cov(μ, z), the covariance of those is
        diag(Var μ) + U·K·Uᵀ, where U = [M, C] and K = [[Cov z, −I], [−I, 0]]. Woodbury's identity inverts that with no
        matrix of levels by levels.
        """
        design, null, (slopes, crossed, variances, _) = self.design, self.null, self.parameters
        fitted = design.inverse_weights > 0  # not an empty level, nor a baseline that is held at zero
        lines = np.append(0, self.weights[design.absorbed[0]])[fitted]
        centres = (design.centres[0] - design.fit_bias * design.mean)[fitted]
        crossed, variances = crossed[fitted], variances[fitted]

        # Null vectors move the lines too. Some must first bring these weights to zero, and the others are free.
        places, of_null = np.searchsorted(design.kept, features), centres @ (null.vectors / null.spread[:, None])
        moves, mixtures = null.restricted(places)
        by_weight = of_null @ mixtures @ moves.T
        lines = lines + by_weight @ (null.spread[places] * self.weights[features])
        whitened = centres @ design.basis - by_weight @ (null.spread[places, None] * design.basis[places])
        free = np.column_stack([of_null - by_weight @ null.vectors[places], np.full(len(lines), design.fit_bias)])
        free, sizes, _ = np.linalg.svd(free, full_matrices=False)
        free = free[:, sizes > NULL_ROUNDING * math.sqrt(len(lines))]
        df = len(lines) - free.shape[1]
        if not variances.min() > SINGULAR * np.median(variances):
            return ChiSquare(math.nan, df)

        axes, estimates = self._restriction(features)
        identity, U = np.eye(design.rank), np.hstack([whitened, crossed])
        given = np.vstack([-slopes @ axes, axes])  # U·given is the lines' covariance with the restriction's estimates
        K = np.block([[slopes, -identity], [-identity, 0 * identity]]) - given @ given.T
        vectors, scaled = np.column_stack([lines - U @ given @ estimates, free]), U / variances[:, None]
        correction = np.linalg.solve(np.eye(len(K)) + K @ U.T @ scaled, K @ scaled.T @ vectors)
        products = vectors.T @ (vectors / variances[:, None] - scaled @ correction)
        explained = products[0, 1:] @ np.linalg.solve(products[1:, 1:], products[1:, 0])  # by the free moves
        return ChiSquare(float(products[0, 0] - explained), df)
