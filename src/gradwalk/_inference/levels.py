"""The levels of categories: which one each row has, and which are seen only once.

The line passes through the only row of a level, so that row says nothing of the noise. Robust errors leave it out, and
then any row that this leaves alone in a level of another category (Correia, 2015).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.coded import BASELINE
from .._rows.question import Question
from .._rows.source import Source
from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import Indices, Mask

if TYPE_CHECKING:
    from .._columns.recipe import Recipe, Term


def categories(recipe: "Recipe | None") -> "list[Term]":
    """The terms that are made of categories alone."""
    if not recipe or recipe.plain_names:
        return []
    return [term for term in recipe.terms if term.features and term.is_categorical]


def levels_of(X: Matrix, category: range) -> Indices:
    """Each row's level, where 0 is the baseline. A row that has no one level is given that too: see `has_levels`."""
    if not category:
        return np.zeros(X.shape[0], np.int32)
    if isinstance(X, TermMatrix) and category in X.categories:
        levels: Indices = np.maximum(X.coded[category.start].codes, BASELINE) - BASELINE
        return levels
    numbered = X[:, category.start : category.stop] @ np.arange(1.0, len(category) + 1)
    return np.asarray(np.clip(numbered, 0, len(category)), np.intp)


def has_levels(X: Matrix, category: range) -> Mask:
    """Which rows have one level, as every training row did, and not an average of several."""
    dummies, numbers = X[:, category.start : category.stop], np.arange(1.0, len(category) + 1)
    return np.asarray((dummies @ numbers) ** 2 == dummies @ numbers**2)  # a mixture of levels has some variance


class Singletons(NamedTuple):
    """The rows that are alone in some level."""

    rows: int
    levels: dict[range, Mask]  # for each category, the levels that have no other rows
    others: Source  # all the rows, where those have no weight

    @classmethod
    def of(cls, source: Source, terms: "Sequence[Term]") -> "Singletons":
        """One pass finds that there are none. Otherwise it takes a pass for each round of leaving them out."""
        # A product with baselines has no level for each of its cells, and which it has depends on the baselines.
        whole = [term.features for term in terms if term.levels or all(factor.full for factor in term.factors)]
        if not whole:
            return cls(0, {}, source)
        others, dropped = source, {category: np.zeros(len(category) + 1, bool) for category in whole}
        before = counts = source.reduce(LevelCounts(whole))
        while any((count == 1).any() for count in counts.values()):
            dropped = {category: dropped[category] | (counts[category] == 1) for category in whole}
            others = source.map(partial(_without_levels, dropped))
            counts = others.reduce(LevelCounts(whole))
        emptied = {category: (before[category] > 0) & (counts[category] == 0) for category in whole}
        return cls(int(before[whole[0]].sum() - counts[whole[0]].sum()), emptied, others)


@dataclass
class LevelCounts(Question[dict[range, Indices]]):
    """For each category, how many rows of positive weight each level has."""

    categories: Sequence[range]

    def answer(self, block: Block) -> dict[range, Indices]:
        counted = slice(None) if block.s is None else block.s > 0
        return {
            category: np.bincount(levels_of(block.X, category)[counted], minlength=len(category) + 1)
            for category in self.categories
        }

    def merge(self, left: dict[range, Indices], right: dict[range, Indices]) -> dict[range, Indices]:
        return {category: left[category] + right[category] for category in left}


def _without_levels(dropped: Mapping[range, Mask], block: Block) -> Block:
    is_dropped = np.any([levels[levels_of(block.X, category)] for category, levels in dropped.items()], axis=0)
    return block.with_weights(np.where(is_dropped, 0.0, 1.0 if block.s is None else block.s))
