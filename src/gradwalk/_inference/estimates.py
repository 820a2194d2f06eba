"""The coefficients of a line: each estimate that the data decide and, where it holds, its error, test and interval."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices, Mask
from .._runtime.text import listed, unnamed_features
from .._solvers.select import LARGE_LEVELS
from .covariance import CoefficientCovariance
from .design import MOST_FEATURES
from .inflation import Inflation
from .levels import categories
from .span import Span
from .student import as_level, t_tests

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from .._columns.recipe import Recipe, Term

BIAS = "(bias)"
LEVEL = 0.95  # of the table's intervals


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates:
    """A line, with its terms and its covariance. Each mask has the bias first, fitted or not, and then the weights."""

    weights: Floats
    bias: float
    fit_bias: bool
    recipe: "Recipe | None"  # None for bare arrays
    penalised: bool  # a penalty decides whatever the data leave open
    constant: tuple[int, ...]
    dependent: tuple[int, ...]
    span: Span | None
    covariance: CoefficientCovariance | None

    @cached_property
    def features(self) -> tuple[str, ...]:
        return self.recipe.features if self.recipe else unnamed_features(len(self.weights))

    @property
    def has_bar(self) -> bool:
        """Whether a formula names fixed effects."""
        return self.recipe is not None and self.recipe.first_fixed < len(self.weights)

    @property
    def listed(self) -> slice:
        """Which of `values` are in the table. Fixed effects are not, nor a bias that is only their baseline."""
        if not self.recipe:
            return slice(None)
        has_baseline = any(term.fixed for term in categories(self.recipe))
        return slice(int(self.fit_bias and has_baseline), self.fit_bias + self.recipe.first_fixed)

    @property
    def names(self) -> list[str]:
        """The name of each coefficient in the table."""
        if self.recipe and self.has_bar:  # naming every level would take a while
            features = tuple(name for term in self.recipe.terms if not term.fixed for name in term.feature_names())
        else:
            features = self.features
        return [BIAS, *features][self.listed] if self.fit_bias else list(features)[self.listed]

    def named(self, coefficients: Indices) -> str:
        """A short list of these coefficients, for a message. The bias is coefficient 0."""
        return listed([self.features[j - 1] if j else BIAS for j in coefficients], most=6)

    @property
    def fixed_effects(self) -> "list[Term]":
        """The terms after a formula's bar or, where it has none, the large categories."""
        terms = self.recipe.terms if self.recipe and not self.recipe.plain_names else ()
        large = [term for term in categories(self.recipe) if len(term.levels or term.features) >= LARGE_LEVELS]
        return [term for term in terms if term.fixed] or large

    @property
    def values(self) -> Floats:
        """The bias, if it was fitted, and then the weights; each NaN where the data cannot decide it."""
        values = np.where(self._arbitrary(absorbing=True), np.nan, np.append(self.bias, self.weights))
        return values if self.fit_bias else values[1:]

    def _arbitrary(self, *, absorbing: bool) -> Mask:
        """Which coefficients could be otherwise, with the same predictions. See `Span.undecided` for `absorbing`."""
        arbitrary = np.zeros(1 + len(self.weights), bool)
        arbitrary[1:][[*self.constant, *self.dependent]] = not self.penalised
        if self.span:
            arbitrary |= self.span.undecided([term.features for term in categories(self.recipe)], absorbing=absorbing)
        if self.dependent and not self.covariance and not (self.span and self.span.precision.any()):
            arbitrary[0] = arbitrary[1:].all()  # a wide fit, whose null space is not known
        return arbitrary

    @cached_property
    def unlisted(self) -> Mask:
        """Which coefficients are not in the table."""
        unlisted = np.ones(1 + len(self.weights), bool)
        unlisted[0 if self.fit_bias else 1 :][self.listed] = False
        return unlisted

    @cached_property
    def lone(self) -> Mask:
        """Which coefficients rest on one row or cluster, under errors that this makes too small."""
        lone = np.zeros(1 + len(self.weights), bool)
        if self.covariance and self.covariance.sandwich:
            lone[self.covariance.sandwich.lone] = True
        return lone

    @cached_property
    def testable(self) -> Mask:
        """Which coefficients can have an error. A level has none if it holds the effect of an absorbed feature."""
        return ~(self._arbitrary(absorbing=False) | self.lone)

    def columns(self, rows: Indices | slice | None = None, level: float = LEVEL) -> dict[str, Floats]:
        """The table of coefficients, or its columns for these of `values`."""
        rows, level = self.listed if rows is None else rows, as_level(level)
        if not self.covariance:
            return {"estimate": self.values[rows]}
        variances = self.covariance.variances()
        errors = np.sqrt(np.where(self.testable & (variances >= 0), variances, np.nan))  # two ways can give less
        return t_tests(self.values[rows], errors[0 if self.fit_bias else 1 :][rows], self.covariance.df, level)

    def covariance_table(self, covariance: CoefficientCovariance) -> "DataFrame":
        """The covariance matrix with its names, and NaN for each coefficient that has no error."""
        from pandas import DataFrame

        whole = covariance.knows_all_levels and len(self.weights) <= MOST_FEATURES
        features, first = np.arange(len(self.weights)) if whole else covariance.design.kept, int(self.unlisted[0])
        features = features[~self.unlisted[1:][features]]
        testable = self.testable[np.append(0, 1 + features)]
        loadings, among, _ = covariance.in_parameters(features)
        matrix = loadings @ among @ loadings.T
        matrix = np.where(testable & testable[:, None], (matrix + matrix.T) / 2, np.nan)
        labels = [BIAS, *(self.features[j] for j in features)][first:]
        return DataFrame(matrix[first:, first:], labels, labels)

    def inflation_table(self, inflation: Inflation) -> "Series[float]":
        """The variance inflation factors with their names: infinite for a dependent feature, and NaN if not known."""
        from pandas import Series

        factors = np.where(self._arbitrary(absorbing=False)[1:], np.inf, inflation.factors)
        factors[inflation.factors <= 0] = np.nan
        factors[list(self.dependent)] = np.inf
        factors[list(self.constant)] = np.nan
        return Series(factors, list(self.features), name="vif")[~self.unlisted[1:]]

    def notes(self) -> list[str]:
        """Why some coefficients have no estimate or no error, in sentences. The dependent features are not listed."""
        blank, undecided = self._arbitrary(absorbing=True), self._arbitrary(absorbing=False)
        notes, shown = [], ~self.unlisted
        if shown[0] and blank[0]:
            notes.append("No standard error for the bias, and no estimate: it cannot be told from those weights.")
        if (undecided & ~blank & shown).any():
            notes.append("Estimates that include the effect of what was absorbed have no standard error.")
        if not (covariance := self.covariance):
            return notes
        design, sandwich, of_levels = covariance.design, covariance.sandwich, "the bias or the levels of"
        reasons = {}  # for what has no standard errors
        if not covariance.knows_each_level and shown.sum() > shown[1 + design.kept].sum():
            cause = "beside slopes, they have only classical ones" if design.lines else "there are too many levels"
            reasons[f"{of_levels} large categories"] = cause
        if sandwich:
            lone = self.lone & ~undecided & shown
            lone[0] &= not sandwich.nested
            nested = [term for term in categories(self.recipe) if term.features in sandwich.nested and not term.fixed]
            if nested:
                reasons[f"{of_levels} {listed([term.name for term in nested])}"] = "each level lies within one cluster"
                lone[1 + np.concatenate(sandwich.nested)] = False
            if lone.any():
                unit = "cluster" if sandwich.clusters else "row" if sandwich.lags is None else "row or time"
                cause = f"one {unit} alone identifies each, and cannot show its noise"
                reasons[self.named(np.flatnonzero(lone))] = cause
        notes += [f"No standard errors for {what}: {why}." for what, why in reasons.items()]
        if sandwich and len(sandwich.clusters) == 2 and (self.testable & (covariance.variances() < 0)).any():
            notes.append("Clustering two ways gave some weights a negative variance, so they have no standard error.")
        return notes
