"""A prediction as an average plus one part for each term, in a way that no baseline, origin or coding changes.

An interaction's features overlap those of its lower terms: x·z also moves with x, unless z has mean zero. So, from the
highest terms down, what each adds to the predictions is regressed on its lower terms, over the weighted training rows.
The fitted share is handed to them, and the interaction keeps the rest. This is the hierarchical decomposition of
Hooker (2007), "Generalized functional ANOVA diagnostics". A term's importance is the standard deviation of its part.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, groupby, repeat
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.moments import Moments
from .._rows.question import Question
from .._rows.source import Source
from .._runtime.codec import Shape, Sizes, Within
from .._runtime.numbers import Floats, Indices
from .projection import RIDGE, AuxiliaryRegression, Combination, project

if TYPE_CHECKING:
    from .._columns.recipe import Recipe, Term

SMOOTHING_ROWS = 3  # what fewer rows than this decide of a smooth term's overlap, it keeps
TRIAL_STEPS = 30  # to see if categories explain a term. Crossed ones would take thousands to show just how much they do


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
        cls, source: Source, moments: Moments, weights: Floats, recipe: "Recipe | None", absorbed: Sequence[int] | None
    ) -> Self:
        """The decomposition of a line over its training rows.

        `absorbed` holds the features that categories may explain, or is None if the fit did not look for those.
        """
        if recipe is None or recipe.plain_names:
            return cls(np.abs(weights) * np.sqrt(moments.x.variance), weights * moments.x.mean)
        overlaps = tuple(_overlaps(source, moments, weights, recipe.terms, absorbed))
        parts = _parts(weights, overlaps, recipe.terms)
        means = np.array([part.mean(moments) for part in parts])
        variances = np.array([_variance(moments, *pair) for pair in zip(recipe.terms, parts, strict=True)])
        if len(unknown := np.flatnonzero(np.isnan(variances))):
            variances[unknown] = source.reduce(_Squares([parts[k] for k in unknown], means[unknown])) / moments.weight
        return cls(np.sqrt(variances), means, overlaps)


class Splitter(NamedTuple):
    """Each term's part in a prediction. With all the terms, the parts add up to X·weights − Σ means."""

    weights: Floats
    means: Floats
    combinations: list[Combination] | None  # of each term; None where each feature is one

    @classmethod
    def of(cls, decomposition: Decomposition | None, weights: Floats, recipe: "Recipe | None") -> Self:
        """The splitter of these weights, which are those that were decomposed."""
        if decomposition is None or decomposition.means is None:
            raise ValueError("this model's file does not say how to split a prediction among its terms: fit it again")
        parts = _parts(weights, decomposition.overlaps, recipe.terms) if recipe and not recipe.plain_names else None
        return cls(weights, decomposition.means, parts)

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
    source: Source, moments: Moments, weights: Floats, terms: Sequence["Term"], absorbed: Sequence[int] | None
) -> Iterator[Overlap]:
    """What each term hands down: an interaction to its lower terms, and an absorbed term to the categories.

    A term's turn comes after those of all that hand something to it. The terms of one turn share any pass.
    """

    def turn(number: int) -> tuple[bool, bool, int]:
        term = terms[number]
        return term.is_categorical, term.is_categorical and number not in explained, -len(term.factors)

    def regression(number: int) -> AuxiliaryRegression:
        """A surface has corners with next to no rows, where an exact fit would hand down vast parts that cancel."""
        ridge = SMOOTHING_ROWS / moments.counted if terms[number].is_smooth else RIDGE
        return AuxiliaryRegression(_own(credited, terms[number]), _positions(heirs[number]), ridge)

    lower, credited = _lower_terms(terms), weights.copy()
    if not any(lower):
        return
    categories = [k for k, term in enumerate(terms) if term.is_categorical and _own(weights, term).weights.any()]
    explained = _explained(source, moments, terms, lower, categories, absorbed)
    takers = [k for k in categories if k not in explained]
    heirs = [tuple(terms[k].features for k in (takers if at in explained else own)) for at, own in enumerate(lower)]
    for _, numbers in groupby(sorted(range(len(terms)), key=turn), key=turn):
        giving = [number for number in numbers if any(heirs[number]) and _own(credited, terms[number]).weights.any()]
        for number, projection in zip(giving, project(source, moments, [*map(regression, giving)]), strict=True):
            credited[_positions(heirs[number])] += projection.weights
            yield Overlap(number, heirs[number], projection.weights)


def _lower_terms(terms: Sequence["Term"]) -> list[list[int]]:
    """For each term, the numbers of those with fewer factors that use only its columns."""
    columns = [{each.input.key if each.input.levels else each.columns for each in term.factors} for term in terms]
    sizes = [len(term.factors) for term in terms]
    return [
        [k for k, used in enumerate(columns) if sizes[k] < size and used <= own] if size > 1 else []
        for own, size in zip(columns, sizes, strict=True)
    ]


def _explained(
    source: Source,
    moments: Moments,
    terms: Sequence["Term"],
    lower: list[list[int]],
    categories: list[int],
    absorbed: Sequence[int] | None,
) -> set[int]:
    """The lower terms that wider categories wholly explain, and which so pass on all that they have.

    Else a number's origin would move credit to them that the categories cancel. A term is explained if an arbitrary
    mixture of its features is. Under a penalty, only the origin of a number with no basis is free to move.
    """

    def width(k: int) -> tuple[bool, bool, int, int]:
        return terms[k].is_categorical, terms[k].fixed, len(terms[k].features), -k

    if absorbed is None:
        with_origin = (any(not (each.basis or each.input.levels) for each in term.factors) for term in terms)
        suspects = set(chain(*compress(lower, with_origin)))
    else:
        suspects = {k for k in chain(*lower) if set(absorbed).issuperset(terms[k].features)}
    asked = {}
    for k in suspects:
        wider = [terms[other].features for other in categories if width(other) > width(k) and k not in lower[other]]
        if wider:
            features = _positions([terms[k].features])
            mixture = Combination(features, np.sqrt(1 + np.arange(len(features))))
            asked[k] = AuxiliaryRegression(mixture, _positions(wider), most_steps=TRIAL_STEPS)
    return set(compress(asked, (each.is_whole for each in project(source, moments, [*asked.values()]))))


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
