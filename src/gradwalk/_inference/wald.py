"""Wald tests that several weights are all zero, by the model's own errors: F = wᵀ·Cov(w)⁻¹·w / their number.

Of weights that depend on others, only the combinations that the data decide are tested. That is the test of leaving
their features out of the fit, and it has as many degrees of freedom as that would lose.
"""

import math
from collections import defaultdict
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
    F: float  # NaN where the data cannot decide
    df: int
    p: float


def anova(estimates: Estimates, covariance: CoefficientCovariance, terms: "Sequence[Term]") -> "DataFrame":
    """The tests of type II: each term after all those that do not contain it.

    The statistic is that of the term with the products that contain it, less that of those products alone.
    """
    from pandas import DataFrame

    tester, holding = _Tester(estimates, covariance), defaultdict(set)
    factors = [{factor._replace(full=False) for factor in term.factors} for term in terms]
    for place, of_term in enumerate(factors):
        for factor in of_term:
            holding[factor].add(place)
    statistics = []
    with serial_blas():
        for place, term in enumerate(terms):
            containing = set.intersection(*(holding[factor] for factor in factors[place])) - {place}
            products = [terms[other].features for other in sorted(containing)]
            both, alone = tester.of_terms([term.features, *products]), tester.of_terms(products)
            df = both.df - alone.df
            statistics.append(ChiSquare(float(np.maximum(both.value - alone.value, 0)) if df else math.nan, df))
    table = DataFrame(map(tester.f_test, statistics), [term.name for term in terms])
    return table if covariance.sandwich else table.assign(sum_sq=[each.value for each in statistics])


def overall(estimates: Estimates, covariance: CoefficientCovariance, r2: float) -> FTest:
    """The test of all the weights or, where the errors do not reach so far, of as many as they do.

    Fixed effects are not tested.
    """
    design, tester = covariance.design, _Tester(estimates, covariance)
    if estimates.has_bar:
        untested = np.flatnonzero((estimates.unlisted | estimates.lone)[1:])
        with serial_blas():
            return tester.f_test(tester.of_features(np.setdiff1d(design.kept, untested)))
    if estimates.fit_bias and not covariance.sandwich:
        unexplained = covariance.residual_variance * covariance.residual_df
        explained = unexplained * max(r2, 0) / (1 - r2) if r2 < 1 else math.inf
        return tester.f_test(ChiSquare(explained, design.parameters - 1))
    with serial_blas():
        return tester.f_test(tester.of_features(design.kept[~tester.barred[design.kept]]))


def all_zero(estimates: Estimates, covariance: CoefficientCovariance, terms: Sequence[range]) -> FTest:
    """The test of leaving out the terms with these features."""
    tester = _Tester(estimates, covariance)
    with serial_blas():
        return tester.f_test(tester.of_terms(terms))


def within_r2(estimates: Estimates, covariance: CoefficientCovariance) -> float | None:
    """1 − the sum of squares / that of the fixed effects alone. Leaving out the other terms gives the difference."""
    if not (estimates.recipe and (fixed := estimates.fixed_effects)):
        return None
    classical = replace(covariance, sandwich=None)
    others = [term.features for term in estimates.recipe.terms if term not in fixed]
    with serial_blas():
        explained = _Tester(replace(estimates, covariance=classical), classical).of_terms(others).value
    total = explained + covariance.residual_variance * covariance.residual_df
    return explained / total if total > 0 else None


class _Restriction(NamedTuple):
    """A hypothesis that the whitened slopes z are zero along some axes, whose estimates are independent."""

    axes: Floats  # shape (rank, df), scaled so that each estimate has variance 1
    estimates: Floats  # axesᵀ·z


class _Tester:
    """It measures classical statistics as sums of squares, which is for noise of variance 1."""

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
        restriction = self._restriction(features[self.varying[features]])
        value = math.nan if self.barred[features].any() else float(restriction.estimates @ restriction.estimates)
        return ChiSquare(value, len(restriction.estimates))

    def _restriction(self, features: Indices) -> _Restriction:
        """The hypothesis that these weights are zero. Its estimates are NaN if their covariance is singular.

        The weights are loadings·z. With loadingsᵀ = QR the test is of Qᵀz, whose covariance is well conditioned.
        """
        places = np.searchsorted(self.design.kept, features)
        loadings, weights = self.design.basis[places], self.weights[features]
        moves, _ = self.null.restricted(places)
        if moves.size:  # only the combinations that no null vector changes
            combinations = np.linalg.qr(moves, "complete").Q[:, moves.shape[1] :].T * self.null.spread[places]
            loadings, weights = combinations @ loadings, combinations @ weights
        axes, triangle = np.linalg.qr(loadings.T)
        if not len(weights) or len(triangle) < len(weights) or not triangle.diagonal().all():
            return _Restriction(axes, np.nan * weights)
        size = np.abs(triangle).max(axis=0)  # so that the weights' units play no part in the pivoting
        slopes = np.linalg.solve((triangle / size).T, weights / size)
        if not self.covariance.sandwich:
            precision = math.sqrt(self.design.weight)
            return _Restriction(axes * precision, slopes * precision)
        variances, rotation = np.linalg.eigh(axes.T @ self.parameters.slopes @ axes)
        if not variances.min() > SINGULAR * variances.max():
            return _Restriction(axes, np.nan * weights)
        rotation /= np.sqrt(variances)
        return _Restriction(axes @ rotation, slopes @ rotation)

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
