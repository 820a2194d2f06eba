"""The sample that the search works on, and the sums of products of its terms, which are sums by label."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.coded import CodedTerm
from .._rows.products import slot_sums, slots_of
from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import Floats, Mask
from .candidates import Candidate, Predictor

TARGET, BIAS = 0, 1  # their places in z


class Sample(NamedTuple):
    """Some rows, sorted by fold."""

    y: Floats  # standardised
    s: Floats  # which add up to the number of equal rows that would be as precise
    folds: list[slice]
    trains: Mask  # shape (folds, folds): for each fold, those that predict it
    predictors: list[Predictor]
    given: list[CodedTerm]  # the bias, and then the terms that the user wrote
    written: frozenset[str] = frozenset()  # the text of those terms

    @property
    def forward(self) -> bool:
        """Whether the folds are spans of time."""
        return not self.trains[0].any()


def spans(widths: Iterable[int], first: int = 0) -> list[slice]:
    """The features of each term."""
    return [slice(*pair) for pair in pairwise(accumulate(widths, initial=first))]


def table(down: Sequence[CodedTerm], across: Sequence[CodedTerm], factor: Floats) -> Floats:
    """Σ factor·f·g, for each feature f of the terms down and g of those across."""
    no_features = Block.of(TermMatrix([], len(factor))).open(None, factor)
    _, stored = slot_sums(no_features, np.zeros(1), down, across)
    return slots_of(down).to_features(down, slots_of(across).to_features(across, stored).T).T


class FoldSums(NamedTuple):
    """Σ s·z·zᵀ for each fold, where z is the target, the given terms' features, and then those of the chosen terms."""

    sample: Sample
    terms: dict[Candidate, slice]  # each one's place in z
    products: Floats  # shape (folds, len(z), len(z))

    @classmethod
    def of(cls, sample: Sample) -> "FoldSums":
        first = [CodedTerm.of_numbers(sample.y[None]), *sample.given]
        return cls(sample, {}, np.array([_within(rows, first, first, sample.s) for rows in sample.folds]))

    def with_terms(self, terms: Sequence[Candidate]) -> "FoldSums":
        """The sums for these terms. Only those that are new cost a pass."""
        sample = self.sample
        first = [CodedTerm.of_numbers(sample.y[None]), *sample.given]
        old, new = [each for each in self.terms if each in terms], [each for each in terms if each not in self.terms]
        fixed = sum(each.width for each in first)
        kept = np.r_[:fixed, *(self.terms[each] for each in old)]
        size = len(kept) + sum(each.width for each in new)
        known, added = [*first, *(each.features for each in old)], [each.features for each in new]
        products = np.empty((len(sample.folds), size, size))
        head, tail = slice(len(kept)), slice(len(kept), None)
        for rows, before, after in zip(sample.folds, self.products, products, strict=True):
            after[head, head] = before[kept].take(kept, axis=1)
            if new:
                after[tail, tail] = _within(rows, added, added, sample.s)
                after[tail, head] = _within(rows, added, known, sample.s)
                after[head, tail] = after[tail, head].T
        places = spans((each.width for each in old + new), fixed)
        return FoldSums(sample, dict(zip(old + new, places, strict=True)), products)


def _within(rows: slice, down: list[CodedTerm], across: list[CodedTerm], s: Floats) -> Floats:
    """The table of some rows. That of terms with themselves takes half the time."""
    taken = [each.take(rows) for each in down]
    return table(taken, taken if across is down else [each.take(rows) for each in across], s[rows])
