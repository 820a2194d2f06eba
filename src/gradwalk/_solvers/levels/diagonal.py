"""The largest category's part of the Hessian, which is block diagonal: no level meets another.

Each of its L slots has q *effects*: a line's value at the slot's own origin, and its slopes from there. A plain
category has q = 1. The first effect includes the bias, which adds one term of rank one. Vectors have a row for each
slot's first effect, then one for each slot's second, and so on.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..._linalg.rank import FRACTION_ROUNDING
from ..._runtime.numbers import Floats, Mask
from .sums import SUM_ROUNDING

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROWS_ROUNDING = 1e-20  # of a slot's sums of squares. Where its rows leave less of a slope, the others explain it


class BlockDiagonal:
    """The inverse of that part: basis·diag(inverse)·basisᵀ for each slot, plus tie·tieᵀ·bias_inverse."""

    def __init__(self, gram: Floats, root: Floats, origins: Floats, ridge: Floats, fit_bias: bool) -> None:
        """`gram` is Σ s·z·zᵀ for z = (1, slopes' numbers − origins), shape (q, q, L); and rootᵀ·root is too.

        `ridge` is that of each weight. An infinite one holds a weight at zero, as the baseline's is.
        """
        self.gram, self._root, self.origins = gram, root, origins
        self.size, self.slots = q, L = gram.shape[1:]
        movable = (ridge < np.inf).reshape(q, L)
        self._ridge = np.where(movable, ridge.reshape(q, L), 0)

        # Where at most the baseline's rows resist the bias, one slot's intercept is the bias: that slot is the anchor.
        weights = gram[0, 0]
        resisting = (ridge[:L] > 0) & (weights > 0)
        anchored = fit_bias and np.count_nonzero(resisting) <= 1 and not self._ridge[0].any()
        self.anchor = int(np.argmax(resisting if resisting.any() else weights > 0)) if anchored else 0
        movable[0, self.anchor] |= anchored

        self._moves, self._pivots = np.zeros((q, 2, q, L)), np.full((q, L), np.inf)
        for j in range(q):
            self._add_direction(j, movable[j])
        if anchored:
            self._moves[0, :, :, self.anchor], self._pivots[0, self.anchor] = 0, np.inf
        self.basis = self._moves[:, 0].swapaxes(0, 1)  # shape (effects, directions, L)
        self.inverse: Floats = 1 / self._pivots.ravel()  # zero for a weight that is held, or that the rows leave open

        of_bias = np.zeros((2, q, L))
        of_bias[0, 0] = 1
        self._orthogonalise(of_bias, 1 if anchored else q)
        pivot = float(self._product(of_bias, of_bias).sum())
        self.tie: Floats = of_bias[0].ravel()  # how far each effect follows the bias
        self.bias_inverse = 1 / pivot if fit_bias and pivot > SUM_ROUNDING * weights @ (of_bias[0, 0] ** 2) else 0.0
        self._steps = self.basis / self._pivots

    def _add_direction(self, j: int, movable: Mask) -> None:
        """Gram–Schmidt, in all slots at once. A move is held as effects and as weights, so no offset cancels."""
        move = self._moves[j]
        move[:, j] = 1
        if j:
            move[0, 0] = self.origins[j - 1]
        self._orthogonalise(move, j)
        pivot = self._product(move, move)
        of_rows = ROWS_ROUNDING * np.einsum("il,il,iil->l", move[0], move[0], self.gram)
        of_numbers = FRACTION_ROUNDING**2 * self.gram[0, 0] * np.square(move[0, 1:] * self.origins).sum(axis=0)
        decided = movable & ((pivot > of_rows + of_numbers) | (self._ridge[j] > 0))
        move *= decided
        self._pivots[j] = np.where(decided, np.maximum(pivot, self._ridge[j]), np.inf)

    def _orthogonalise(self, move: Floats, directions: int) -> None:
        """Take from a move its parts along so many directions. Twice is enough, whatever cancels."""
        for j in 2 * [*range(directions)]:
            move -= self._moves[j] * (self._product(self._moves[j], move) / self._pivots[j])

    def _product(self, a: Floats, b: Floats) -> Floats:
        """The Hessian's inner product of two moves in each slot."""
        of_rows = np.einsum("kl,kl->l", *(np.einsum("kil,il->kl", self._root, move[0]) for move in (a, b)))
        return np.asarray(of_rows + np.einsum("il,il,il->l", a[1], self._ridge, b[1]))

    @property
    def condition(self) -> float:
        """The largest factor by which a slot's other slopes, or those of all slots, inflate a variance."""
        of_slopes = np.einsum("ikl,ikl,iil->il", self._steps, self.basis, self.gram)[1:].max(initial=1)
        tied_weight = self.gram[0, 0] @ np.square(self.tie[: self.slots])
        return float(max(of_slopes, self.bias_inverse * tied_weight))

    def solve(self, sums: Floats) -> Floats:
        """The effects that have these sums of fitted values. Both have shape (q·L, any)."""
        by_effect = sums.reshape(self.size, self.slots, -1)
        along = by_effect if self.size == 1 else np.einsum("ijl,ilk->jlk", self.basis, by_effect)
        effects: Floats = np.einsum("ijl,jlk->ilk", self._steps, along).reshape(sums.shape)
        if self.bias_inverse:
            tied = np.flatnonzero(self.tie)
            rows = tied if 2 * len(tied) < len(sums) else slice(None)
            effects[rows] += np.outer(self.tie[rows], self.tie[rows] @ sums[rows] * self.bias_inverse)
        return effects

    def at_zero(self, effects: Floats) -> Floats:
        """The same lines, with their values where the slopes' numbers are zero as their first effects."""
        lines = effects.copy()
        slopes = effects[self.slots :].reshape(self.size - 1, self.slots, *effects.shape[1:])
        lines[: self.slots] -= np.einsum("jl,jl...->l...", self.origins, slopes)
        return lines

    def about_origins(self, sums: Floats) -> Floats:
        """The transpose of `at_zero`: sums for the slopes' numbers less their origins, from those for the numbers."""
        shifted = sums.copy()
        by_slope = shifted[self.slots :].reshape(self.size - 1, self.slots, *sums.shape[1:])
        by_slope -= np.einsum("jl,l...->jl...", self.origins, sums[: self.slots])
        return shifted

    def along_basis(self, table: "csr_array") -> "csr_array":
        """basisᵀ·table, in whose rows the inverse is diagonal."""
        from scipy import sparse

        if self.size == 1:
            return table
        blocks = [[sparse.diags_array(each) for each in direction] for direction in self.basis.swapaxes(0, 1)]
        return sparse.csr_array(sparse.block_array(blocks, format="csr") @ table)

    def roots(self) -> Floats:
        """For each slot, R of shape (q, q + 1), with R·Rᵀ its block of the inverse. The last column is the bias's."""
        of_bias = self.tie.reshape(self.size, 1, self.slots) * np.sqrt(self.bias_inverse)
        return np.hstack([self.basis / np.sqrt(self._pivots), of_bias]).transpose(2, 0, 1)
