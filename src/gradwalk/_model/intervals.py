"""How far a new observation, or the true line, may lie from a prediction."""

from dataclasses import replace
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .._inference.covariance import CoefficientCovariance
from .._inference.estimates import LEVEL
from .._inference.student import as_level, critical_t
from .._plain.spelling import option
from .._rows.new_block import NewBlock
from .._runtime.numbers import Floats
from .record import FitRecord
from .validation import ResidualQuantiles

_critical_t = lru_cache(critical_t)  # a service asks for the same one at each request


class Interval(NamedTuple):
    """Which interval is asked for: that of a new observation, or that of the line itself, which is their mean."""

    level: float = LEVEL
    kind: str = "observation"

    def check(self, fit: FitRecord) -> CoefficientCovariance | ResidualQuantiles:
        """What the interval is made from: the covariance if it can be, or else held-out residuals; or a ValueError."""
        if self.kind == "mean":
            return fit.covariance_at_rows("intervals")
        if self.kind != "observation":
            raise ValueError(f"{option('kind')} must be observation or mean, not {self.kind!r:.60}")
        try:
            return fit.least_squares_covariance("intervals")
        except ValueError as error:
            if fit.residual_quantiles:
                return fit.residual_quantiles
            raise ValueError(f"{error}. Fit it with {option('cv', 5)} for intervals from held-out rows") from None

    def offsets(self, fit: FitRecord, block: NewBlock, weights_given: bool) -> tuple[Floats, Floats]:
        """How far the low end of each row's interval lies above its fitted value, and the high end."""
        basis = self.check(fit)
        with np.errstate(divide="ignore", invalid="ignore"):  # a sample weight of zero allows anything
            if isinstance(basis, ResidualQuantiles):
                return self._held_out(fit, basis, block)
            margin = self._margin(fit, basis, block, weights_given)
        return -margin, margin

    def _held_out(self, fit: FitRecord, quantiles: ResidualQuantiles, block: NewBlock) -> tuple[Floats, Floats]:
        level, s = as_level(self.level), _weights(fit, block.s, quantiles.weighted)
        low, median, high = quantiles.central(level)
        of_imputing = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(_imputation_variance(fit, block))
        scale = 1 / np.sqrt(s)
        centre = np.where(s == 0, 0, median * scale)
        below, above = (np.hypot(reach * scale, of_imputing) for reach in (median - low, high - median))
        return centre - below, centre + above

    def _margin(
        self, fit: FitRecord, covariance: CoefficientCovariance, block: NewBlock, weights_given: bool
    ) -> Floats:
        """Half of each interval: t·√(the line's own variance at the row + that of imputed terms + any noise, σ²/s).

        A model from a file of version 1 or 2 takes imputed values as known, and an absent weight as 1. Its line's
        variance has no floor where a level rests on one cluster. Version 1 also ignores the column of weights.
        """
        is_current, sandwich = fit.interval_rules > 2, covariance.sandwich
        if sandwich and not is_current:
            covariance = replace(covariance, sandwich=sandwich._replace(lone=sandwich.lone[:0]))
        variance = covariance.prediction_variance(block.X)
        if is_current and block.imputed:
            variance += _imputation_variance(fit, block)
        if self.kind == "mean":
            return _critical_t(as_level(self.level), covariance.df) * np.sqrt(variance)
        s = block.s if weights_given or fit.interval_rules > 1 else None
        variance += covariance.residual_variance / _weights(fit, s, covariance.weighted and is_current)
        return _critical_t(as_level(self.level), covariance.residual_df) * np.sqrt(variance)


def _weights(fit: FitRecord, s: Floats | None, needed: bool) -> Floats | float:
    """The new rows' sample weights, which are 1 if they are neither given nor `needed`."""
    if s is None and needed:
        column = fit.table_recipe and fit.table_recipe.weight
        ways = f"the column {column!r}, or {option('sample_weight')}" if column else option("sample_weight")
        raise ValueError(f"the fit had sample weights, so an interval needs each new row's weight: give {ways}")
    return 1.0 if s is None else s


def _imputation_variance(fit: FitRecord, block: NewBlock) -> Floats:
    """The mean square by which each row's prediction is off because values in it were filled in.

    The true part of a term that lacks its value is like that of any training row. So it differs from the part that
    was used by the term's spread, and by the size of that part. The errors of several columns are added as if they
    all went one way, which covers any correlation between them.
    """
    error = np.zeros(len(block.usable))
    for column, rows in block.imputed.items():
        chosen = [
            number
            for number, term in enumerate(fit.recipe.terms)
            if any(column in factor.columns and not factor.indicator for factor in term.factors)
        ]
        spreads = fit.spreads()[chosen]
        used = fit.splitter.parts(block.X[rows], chosen).sum(axis=1)
        error[rows] += np.sqrt(spreads @ spreads + used**2)
    return error**2
