"""Features that are combinations of each other, and those of them that categories absorb.

A null vector is a move of the weights that changes no prediction. A feature is *absorbed* if some null vector moves
only its weight and those of categories. It then gives way: its weight becomes zero, and the levels take its effect.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from .._runtime.codec import Shape
from .._runtime.numbers import Floats, Indices, Mask
from .._solvers.solution import Solution
from .design import Design

if TYPE_CHECKING:
    from .._columns.recipe import Term

NULL_ROUNDING = 1e-7  # a smaller part of a standardised null vector of length 1 is rounding error


class NullSpace(NamedTuple):
    """The null vectors, in the features outside large categories. The levels of those move to make up for them."""

    vectors: Annotated[Floats, Shape("kept", None)]  # orthonormal, for the weights times their spread
    spread: Annotated[Floats, Shape("kept")]

    @classmethod
    def of(cls, solution: Solution, design: Design) -> Self | None:
        """The null space of the features that vary, or None if the solver did not find it."""
        whitening, varying = solution.whitening, ~np.isin(design.kept, solution.constant)
        if not whitening or whitening.null is None:
            return None
        spread = np.where(varying, np.sqrt(solution.moments.x.about_centre(design.fit_bias)[design.kept]), 1)
        spanning = whitening.null
        if whitening.absorbed:  # each dependent feature, less its regression on all the others
            dependent = np.isin(design.kept, whitening.dependent)
            explained = design.basis @ (design.basis.T @ whitening.absorbed.within[:, dependent])
            spanning = np.eye(len(spread))[:, dependent] - explained
        spanning = spanning * spread[:, None]
        vectors = np.linalg.svd(spanning / np.linalg.norm(spanning, axis=0), full_matrices=False).U
        return cls(vectors[:, : varying.sum() - design.rank], spread)

    @classmethod
    def of_basis(cls, basis: Floats, precision: Floats) -> Self:
        """The null space beside a basis of smallest standardised weights. `precision` is that of their `Span`."""
        length = np.linalg.norm(basis, axis=1)
        spread = 1 / np.where(precision > 0, np.sqrt(precision), np.where(length > 0, length, 1))
        return cls(np.linalg.qr(basis * spread[:, None], "complete").Q[:, basis.shape[1] :], spread)

    def restricted(self, features: Indices | Mask) -> tuple[Floats, Floats]:
        """An orthonormal basis of the moves that these weights can make, and the mixtures of vectors for those."""
        moves, sizes, mixtures = np.linalg.svd(self.vectors[features], full_matrices=False)
        real = sizes > NULL_ROUNDING
        return moves[:, real], mixtures[real].T / sizes[real]


@dataclass(frozen=True)
class Aliasing:
    """The dependent features of a fit, and how the absorbed ones give way."""

    design: Design
    null: NullSpace
    dependent: Indices  # the absorbed features, and those that are dependent without them
    absorbed: Indices
    giving_way: Indices  # the places of the absorbed ones among the design's kept features
    moves: Floats  # for each of those, a null vector that raises its weight by 1, and no other of theirs

    @classmethod
    def of(cls, solution: Solution, design: Design, categories: "Sequence[Term]") -> Self | None:
        """The aliasing of a fit with dependent features, or None if their null space is not known."""
        whitening, null = solution.whitening, NullSpace.of(solution, design)
        if not (whitening and null):
            return None
        places, vectors = [np.empty(0, np.intp)], [null.vectors[:, :0]]
        for candidates, absorbers in _precedence(design, categories):
            if np.linalg.norm(null.vectors[candidates]) < NULL_ROUNDING:
                continue
            moves, mixtures = null.restricted(~absorbers)
            alone = candidates[~absorbers] & ((moves * moves).sum(axis=1) > 1 - NULL_ROUNDING)
            places.append(np.flatnonzero(~absorbers)[alone])
            vectors.append(null.vectors @ mixtures @ moves[alone].T)
        giving_way, moves = np.concatenate(places), np.hstack(vectors)
        moves = moves @ np.linalg.inv(moves[giving_way])
        remaining = np.linalg.norm(null.vectors - moves @ null.vectors[giving_way], axis=1) > NULL_ROUNDING
        by_solver = whitening.absorbed.columns if whitening.absorbed else places[0]
        absorbed = np.union1d(design.kept[giving_way], by_solver)
        dependent = np.union1d(design.kept[remaining], absorbed if len(giving_way) else whitening.dependent)
        return cls(
            design, null, dependent, absorbed, giving_way, moves * null.spread[giving_way] / null.spread[:, None]
        )

    def given_way(self, weights: Floats) -> Floats:
        """The weights that predict as these do, but for the bias, and are zero for each absorbed feature."""
        absorbed = self.design.kept[self.giving_way]
        weights = weights - self.design.with_levels(self.moves @ weights[absorbed])
        weights[absorbed] = 0
        return weights

    def unabsorbed(self, vector: Floats) -> Floats:
        """The part of a null vector that moves no absorbed weight."""
        shares = [np.isin(levels, self.absorbed).mean() for levels in self.design.absorbed if levels]
        if all(share in (0, 1) for share in shares):  # otherwise rows do not link all the levels, which can then move
            vector = self.design.with_levels(vector[self.design.kept])
        return self.given_way(vector)


def _precedence(design: Design, categories: "Sequence[Term]") -> Iterator[tuple[Mask, Mask]]:
    """Pairs of kept features, and those to which they give way: a category to wider ones, and numbers to all.

    Fixed effects count as the widest. Large categories are in no mask, and absorb whatever they can.
    No term gives way to its own product with another.
    """
    if not categories:
        return

    def features_of(terms: "Sequence[Term]") -> Mask:
        mask = np.zeros(design.features, bool)
        for term in terms:
            mask[term.features.start : term.features.stop] = True
        return mask[design.kept]

    widest_first = sorted(categories, key=lambda term: (not term.fixed, -len(term.features)))
    for place, term in enumerate(widest_first):
        columns = {factor.name for factor in term.factors}
        wider = [other for other in widest_first[:place] if columns.isdisjoint(each.name for each in other.factors)]
        if wider:
            yield features_of([term]), features_of(wider)
    dummies = features_of(categories)
    yield ~dummies, dummies
