"""A prediction as an average plus one part for each term, in a way that no baseline, origin or coding changes.

An interaction's features overlap those of its lower terms: x·z also moves with x, unless z has mean zero. So, from the
highest terms down, what each adds to the predictions is regressed on its lower terms, over the weighted training rows.
The fitted share is handed to them, and the interaction keeps the rest. This is the hierarchical decomposition of
Hooker (2007), "Generalized functional ANOVA diagnostics". A term's importance is the standard deviation of its part.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from .._objective.losses import SQUARED
from .._rows.arrays import Matrix
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.questions import mean_loss
from .._rows.source import Source
from .._runtime.codec import Shape, Sizes, Within
from .._runtime.numbers import Floats, Indices
from .projection import project

if TYPE_CHECKING:
    from .._columns.recipe import Recipe, Term


CANCELLATION = 1e-8  # the least share of its terms at which a variance from the moments keeps some seven digits


class Overlap(NamedTuple):
    """The share of a term that its lower terms can stand for, and which is credited to them."""

    term: Annotated[int, Within(below="terms")]
    runs: tuple[range, ...]  # the features of the lower terms, in rising order
    weights: Annotated[Floats, Shape(None)]  # one for each of those features

    def check(self, _: Sizes) -> None:
        if not len(self.weights) == sum(map(len, self.runs)) > 0:
            raise ValueError("an overlap of terms must have a weight for each of its features")


class Decomposition(NamedTuple):
    """How to split any prediction among the terms. Where a model has no formula or category, each feature is a term."""

    spreads: Annotated[Floats, Shape("terms")]  # the standard deviation of each part, over the training rows
    means: Annotated[Floats, Shape("terms")] | None  # taken off each part to centre it; None in a file of version 2
    overlaps: tuple[Overlap, ...] = ()

    @classmethod
    def of(
        cls, source: Source, moments: Moments, weights: Floats, recipe: "Recipe | None", absorbed: Sequence[int] = ()
    ) -> Self:
        """The decomposition of a line over its training rows. Categories wholly explain the `absorbed` features."""
        if recipe is None or recipe.plain_names:
            return cls(np.abs(weights) * np.sqrt(moments.x.variance), weights * moments.x.mean)
        overlaps = _overlaps(source, moments, weights, recipe.terms, frozenset(absorbed))
        spreads, means = np.zeros((2, len(recipe.terms)))
        credited, by_term = _credited(weights, overlaps), {overlap.term: overlap for overlap in overlaps}
        for number, term in enumerate(recipe.terms):
            features, part = _part(credited, term, by_term.get(number))
            means[number] = moments.x.mean[features] @ part
            if term.is_categorical and len(features) == len(term.features):
                spreads[number] = _spread_of_levels(moments.x.mean[features], part)
            else:
                spreads[number] = _spread(source, moments, features, part)
        return cls(spreads, means, overlaps)

    def parts(self, X: Matrix, weights: Floats, terms: Sequence["Term"], chosen: Sequence[int]) -> Floats:
        """The chosen terms' parts in each row, shape (rows, chosen). With all, they add up to X·w − Σ means."""
        if self.means is None:
            raise ValueError("this model's file does not say how to split a prediction among its terms: fit it again")
        credited, by_term = _credited(weights, self.overlaps), {overlap.term: overlap for overlap in self.overlaps}
        parts = np.empty((X.shape[0], len(chosen)))
        for column, number in enumerate(chosen):
            features, part = _part(credited, terms[number], by_term.get(number))
            parts[:, column] = X[:, features] @ part - self.means[number]
        return parts


def _positions(runs: Iterable[range]) -> Indices:
    return np.concatenate([np.arange(run.start, run.stop) for run in runs])


def _credited(weights: Floats, overlaps: Iterable[Overlap]) -> Floats:
    """The weights, with all that higher terms hand down."""
    credited = weights.copy()
    for overlap in overlaps:
        credited[_positions(overlap.runs)] += overlap.weights
    return credited


def _part(credited: Floats, term: "Term", overlap: Overlap | None) -> tuple[Indices, Floats]:
    """The features that a term's part depends on, in rising order, and their weights in it."""
    own = np.arange(term.features.start, term.features.stop)
    if overlap is None:
        return own, credited[own]
    features = np.append(own, _positions(overlap.runs))
    order = features.argsort(kind="stable")
    return features[order], np.append(credited[own], -overlap.weights)[order]


def _overlaps(
    source: Source, moments: Moments, weights: Floats, terms: Sequence["Term"], absorbed: frozenset[int]
) -> tuple[Overlap, ...]:
    """What each term hands down. A term comes after all those that hand something to it."""

    def is_absorbed(term: "Term") -> bool:
        return absorbed.issuperset(term.features)

    def lower_terms(number: int) -> list["Term"]:
        """The terms of fewer factors than this one, which use only its columns."""
        size = len(terms[number].factors)
        within = (other for other, used in zip(terms, columns, strict=True) if used <= columns[number])
        return [other for other in within if len(other.factors) < size] if size > 1 else []

    def turn(number: int) -> tuple[bool, bool, int]:
        term = terms[number]
        return term.is_categorical, term.is_categorical and not is_absorbed(term), -len(term.factors)

    columns = [{(factor.input.name, factor.input.kind) for factor in term.factors} for term in terms]
    overlaps, credited = [], weights.copy()
    for number in sorted(range(len(terms)), key=turn):
        term = terms[number]
        own = slice(term.features.start, term.features.stop)
        if not credited[own].any():
            continue
        if is_absorbed(term):
            runs = tuple(other.features for other in terms if other.is_categorical and not is_absorbed(other))
        else:
            runs = tuple(other.features for other in lower_terms(number))
        if any(runs):
            line, lower = np.zeros(len(weights)), _positions(runs)
            line[own] = credited[own]
            overlaps.append(Overlap(number, runs, project(source, moments, line, lower)))
            credited[lower] += overlaps[-1].weights
    return tuple(overlaps)


def _spread_of_levels(shares: Floats, effects: Floats) -> float:
    """The standard deviation of a category's effects. Any baseline has the rest of the rows, and an effect of zero."""
    average = float(shares @ effects)
    return math.sqrt(np.maximum(shares, 0) @ (effects - average) ** 2 + max(1 - shares.sum(), 0) * average**2)


def _spread(source: Source, moments: Moments, features: Indices, weights: Floats) -> float:
    """The standard deviation of a weighted sum of features: from their moments if those keep its digits."""
    uncorrelated = float(weights**2 @ moments.x.variance[features])
    if np.count_nonzero(weights) <= 1:
        return math.sqrt(uncorrelated)
    if moments.full:
        variance = float(weights @ moments.scatter[np.ix_(features, features)] @ weights) / moments.weight
        if variance > CANCELLATION * uncorrelated:
            return math.sqrt(variance)
    line = Line.of(np.zeros(len(moments.x.mean)), -moments.x.mean[features] @ weights)
    line.weights[features] = weights
    return math.sqrt(mean_loss(source, SQUARED, line, targets=False).value)
