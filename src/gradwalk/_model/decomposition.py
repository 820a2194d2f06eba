"""A prediction as an average plus one part for each term, in a way that no baseline, origin or coding changes.

An interaction's features overlap those of its lower terms: x·z also moves with x, unless z has mean zero. So, from the
highest terms down, what each adds to the predictions is regressed on its lower terms, over the weighted training rows.
The fitted share is handed to them, and the interaction keeps the rest. This is the hierarchical decomposition of
Hooker (2007), "Generalized functional ANOVA diagnostics". A term's importance is the standard deviation of its part.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.moments import Moments
from .._rows.question import Question
from .._rows.source import Source
from .._runtime.codec import Shape, Sizes, Within
from .._runtime.numbers import Floats, Indices
from .projection import RIDGE, Combination, Regression, project

if TYPE_CHECKING:
    from .._columns.recipe import Recipe, Term

SMOOTHING_ROWS = 3  # what fewer rows than this decide of a smooth term's overlap, it keeps
OLD_FILE = "this model's file does not say how to split a prediction among its terms: fit it again"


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
        terms, found = recipe.terms, list(_overlaps(source, moments, weights, recipe.terms, frozenset(absorbed)))
        overlaps, known = tuple(overlap for overlap, _ in found), {overlap.term: left for overlap, left in found}
        parts = _parts(weights, overlaps, terms)
        means = np.array([part.mean(moments) for part in parts])
        variances = np.array([_variance(moments, term, part) for term, part in zip(terms, parts, strict=True)])
        for number in np.flatnonzero(np.isnan(variances)).tolist():
            variances[number] = known.get(number, np.nan)
        if len(unknown := np.flatnonzero(np.isnan(variances))):
            variances[unknown] = source.reduce(_Squares([parts[k] for k in unknown], means[unknown])) / moments.weight
        return cls(np.sqrt(variances), means, overlaps)

    def splitter(self, weights: Floats, recipe: "Recipe | None") -> "Splitter":
        """What splits the predictions of these weights, which are those that were decomposed."""
        if self.means is None:
            raise ValueError(OLD_FILE)
        if recipe is None or recipe.plain_names:
            return Splitter(weights, self.means, None)
        return Splitter(weights, self.means, _parts(weights, self.overlaps, recipe.terms))


class Splitter(NamedTuple):
    """Each term's part in a prediction. With all the terms, the parts add up to X·weights − Σ means."""

    weights: Floats
    means: Floats
    combinations: list[Combination] | None  # of each term; None where each feature is one

    def parts(self, X: Matrix, chosen: Sequence[int]) -> Floats:
        """The chosen terms' parts in each row, shape (rows, chosen)."""
        block, terms = Block.of(X), list(chosen)
        if self.combinations is None:
            return np.asarray(block.of_features(terms).head(X.shape[0]) * self.weights[terms] - self.means[terms])
        parts = [self.combinations[term].values(block, self.means[term]) for term in terms]
        return np.array(parts).reshape(len(terms), X.shape[0]).T


def _positions(runs: Iterable[range]) -> Indices:
    return np.concatenate([np.arange(run.start, run.stop) for run in runs])


def _parts(weights: Floats, overlaps: Sequence[Overlap], terms: Sequence["Term"]) -> list[Combination]:
    """Each term's part: its own weights, with all that higher terms hand down, less what it hands down itself."""
    credited = weights.copy()
    for overlap in overlaps:
        credited[_positions(overlap.runs)] += overlap.weights
    parts = [_own(credited, term) for term in terms]
    for overlap in overlaps:
        own = parts[overlap.term]
        features = np.append(own.features, _positions(overlap.runs))
        order = features.argsort(kind="stable")
        parts[overlap.term] = Combination(features[order], np.append(own.weights, -overlap.weights)[order])
    return parts


def _own(weights: Floats, term: "Term") -> Combination:
    features = _positions([term.features])
    return Combination(features, weights[features])


def _overlaps(
    source: Source, moments: Moments, weights: Floats, terms: Sequence["Term"], absorbed: frozenset[int]
) -> Iterator[tuple[Overlap, float]]:
    """What each term hands down, and the variance of what it keeps if a pass gave that.

    A term's turn comes after those of all that hand something to it. The terms of one turn share any pass.
    """

    def is_absorbed(term: "Term") -> bool:
        """Whether categories explain the term. A number that has a slope for every level is absorbed by those."""
        return absorbed.issuperset(term.features) and _numbers(term) not in with_slopes

    def lower_terms(number: int) -> list["Term"]:
        """The terms of fewer factors than this one, which use only its columns."""
        size = len(terms[number].factors)
        within = (other for other, used in zip(terms, columns, strict=True) if used <= columns[number])
        return [other for other in within if len(other.factors) < size] if size > 1 else []

    def heirs(number: int) -> tuple[range, ...]:
        """The features of the terms that this one hands down to."""
        if is_absorbed(terms[number]):
            return tuple(other.features for other in terms if other.is_categorical and not is_absorbed(other))
        return tuple(other.features for other in lower_terms(number))

    def regression(term: "Term", runs: tuple[range, ...]) -> Regression:
        """A surface has corners with next to no rows, where an exact fit would hand down vast parts that cancel."""
        ridge = SMOOTHING_ROWS / moments.counted if term.is_smooth else RIDGE
        return Regression(_own(credited, term), _positions(runs), ridge)

    def turn(number: int) -> tuple[bool, bool, int]:
        term = terms[number]
        return term.is_categorical, term.is_categorical and not is_absorbed(term), -len(term.factors)

    columns = [{each.input.key if each.input.levels else each.columns for each in term.factors} for term in terms]
    slopes = (term for term in terms if _has_every_level(term) and not absorbed.issuperset(term.features))
    with_slopes = {_numbers(term) for term in slopes if not term.is_categorical} if absorbed else set()
    credited = weights.copy()
    for _, numbers in groupby(sorted(range(len(terms)), key=turn), key=turn):
        runs = {number: heirs(number) for number in numbers if _own(credited, terms[number]).weights.any()}
        asked = {number: regression(terms[number], to) for number, to in runs.items() if any(to)}
        projections = project(source, moments, list(asked.values())) if asked else []
        for number, projection in zip(asked, projections, strict=True):
            credited[asked[number].features] += projection.weights
            yield Overlap(number, runs[number], projection.weights), projection.variance


def _numbers(term: "Term") -> frozenset[str]:
    return frozenset(factor.name for factor in term.factors if not factor.input.levels)


def _has_every_level(term: "Term") -> bool:
    categories = [factor for factor in term.factors if factor.input.levels]
    return bool(categories) and all(factor.full for factor in categories)


def _variance(moments: Moments, term: "Term", part: Combination) -> float:
    """The variance of a term's part, or NaN if the moments do not give it."""
    if not term.is_categorical or len(part.features) > len(term.features):
        return part.variance(moments)
    # Any baseline has the rest of the rows, and an effect of zero.
    shares, average = moments.x.mean[part.features], part.mean(moments)
    return float(np.maximum(shares, 0) @ (part.weights - average) ** 2 + max(1 - shares.sum(), 0) * average**2)


@dataclass
class _Squares(Question[Floats]):
    """Σ s·(part − its mean)², for each of some parts."""

    parts: Sequence[Combination]
    means: Floats

    def answer(self, block: Block) -> Floats:
        values = map(Combination.values, self.parts, repeat(block), self.means)
        return np.array([np.sum(each * each if block.s is None else each * each * block.s) for each in values])

    def merge(self, left: Floats, right: Floats) -> Floats:
        return left + right
