"""The levels of categories: which one each row has, and which are seen only once.

The line passes through the only row of a level, so that row says nothing of the noise. Robust errors leave it out, and
then any row that this leaves alone in a level of another category (Correia, 2015).
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.coded import BASELINE
from .._rows.question import Totals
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


def without_singletons(source: Source, terms: "Sequence[Term]") -> tuple[Source, Singletons]:
    """The rows with no weight on these categories' singletons, and what those are. Each round takes a pass."""
    # A product with baselines has no level for each of its cells, and which it has depends on the baselines.
    whole = [term.features for term in terms if term.levels or all(factor.full for factor in term.factors)]
    if not whole:
        return source, Singletons(0, {})
    counting, others = Totals(partial(_level_counts, whole)), source
    before = counts = source.reduce(counting)
    while any(1 in each for each in counts):
        others = source.map(partial(_without_levels, whole, [each <= 1 for each in counts]))
        counts = others.reduce(counting)
    emptied = {category: (old > 0) & (new == 0) for category, old, new in zip(whole, before, counts, strict=True)}
    return others, Singletons(int(before[0].sum() - counts[0].sum()), emptied)


def _level_counts(categories: Sequence[range], block: Block) -> list[Indices]:
    """For each category, how many rows of positive weight each level has."""
    counted = slice(None) if block.s is None else block.s > 0
    return [np.bincount(levels_of(block.X, each)[counted], minlength=len(each) + 1) for each in categories]


def _without_levels(categories: Sequence[range], dropped: Sequence[Mask], block: Block) -> Block:
    in_each = [levels[levels_of(block.X, each)] for each, levels in zip(categories, dropped, strict=True)]
    return block.with_weights(np.where(np.any(in_each, axis=0), 0.0, 1.0 if block.s is None else block.s))
