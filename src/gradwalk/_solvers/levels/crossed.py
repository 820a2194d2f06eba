"""Further large categories, once the largest is eliminated: S = C − BᵀD⁻¹B, where B is how their levels meet.

S is much like a graph's Laplacian, and conjugate gradients solve it. Their preconditioner grows with the need:

- its diagonal, which takes a few steps where levels mix well;
- for two categories, a spanning forest, where the rows' weights are very uneven;
- a factor of S itself. Where levels mix badly, as when workers move only to nearby firms, that is sparse.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._kernels import native
from ..._linalg.conjugate_gradients import conjugate_gradients
from ..._linalg.lanczos import Operator
from ..._runtime.numbers import EPSILON, INT32, Floats, packed
from ..._runtime.threads import thread_count
from .connected import determined
from .diagonal import BlockDiagonal
from .factors import MOST_ENTRIES, Factorisation, spanning_forest
from .sums import LevelSums

TOLERANCE = 1e-11  # the residual left, beside the first. Less costs steps, and more the digits of standard errors
SUM_ROUNDING = 16 * EPSILON  # of the sums that a right-hand side is the difference of
MOST_STEPS, MOST_FACTORED_STEPS = 20_000, 50
DIAGONAL_STEPS = 30  # in one solve, before a spanning forest is made. That costs about as many
# S is formed, and then factorised, once the steps taken have cost as much as that would. These are rough nanoseconds:
ENTRY_TIME, VECTOR_TIME = 2, 10  # in a step, for a register on each entry of the matrix, and for a number of a vector
PAIR_TIME = 10  # in forming S, for each pair of entries in a row of B
REGISTER = 8  # numbers, for those costs. It is the same on every CPU, so that the choices are too
JITTER = 1e-13  # on the diagonal, as three categories may leave S singular in ways that no pair of them shows
NO_CURVATURE = 1e-10  # the share of a move's own curvature that rounding in S could leave
SOLVED_AT_ONCE = 1 << 22  # numbers in each of the method's vectors


@dataclass
class Preconditioning:
    """What the solves have needed so far. One fit's matrices share it, as they differ only in their weights."""

    forest: bool = False
    factor: bool = False
    factor_cost: float = 0.0  # until it is known


class Crossed:
    """The matrix S of the further categories, with the means to solve it."""

    def __init__(
        self, sums: LevelSums, largest: BlockDiagonal, weights: Floats, ridge: Floats, plain: "Crossed | None"
    ) -> None:
        """`weights` and `ridge` are those of the further slots."""
        slots, crossings = sums.partition.further, sums.crossings
        self.slots, self.largest = slots, largest
        self.needed: Preconditioning = plain.needed if plain else Preconditioning()
        self.crossing = crossings[0]
        self.table = largest.along_basis(self.crossing)  # B
        self.ends, self.columns = packed(self.table.indptr, np.int64), packed(self.table.indices, INT32)
        self.free = determined(slots, crossings, largest, weights, ridge)
        self.own = weights + np.where(self.free, ridge, 0)  # C's diagonal
        self.between = None  # and the rest of C
        if len(crossings) > 1:
            self.own *= 1 + JITTER
            last = sparse.csr_array((slots.count - slots.baselines[-1], slots.count))
            upper = sparse.vstack([*crossings[1:], last], format="csr")
            self.between = upper + upper.T
        self.to_bias = self.crossing.T @ largest.tie
        self.solved = True  # whether every solve has met its tolerance

        self.formed: sparse.csr_array | None = None  # S, less the bias's term
        self.factor: Operator | None = None
        self.forest: Operator | None = None
        self.spent = 0.0  # on steps
        pairs = float((np.diff(self.ends).astype(float) ** 2).sum())
        self.forming_cost = PAIR_TIME * pairs if min(pairs, slots.count**2) <= MOST_ENTRIES else math.inf
        self.weight = float(weights.sum())
        self._prepare_preconditioner()
        # A reweighted model inherits what the plain one holds.
        if (largest.size > 1 or len(crossings) > 1) and not (plain or ridge[self.free].all()):
            self._hold_hidden_dependences()

    def _prepare_preconditioner(self) -> None:
        self.scale, self.coarse = self._inverse_diagonal(), self._coarse_space()
        self.factorisation: Factorisation | None = None  # of the formed S, on the free slots
        if self.needed.factor and self.free.any():
            self.factor = self._form().inverse()
        elif self.needed.forest:
            self.forest = self._spanning_forest()

    def product(self, v: Floats) -> Floats:
        """S·v, on the free slots."""
        if self.formed is not None and self.formed.nnz < self.table.nnz:
            product = self.formed @ v
        else:
            wide = np.zeros((len(v), native.padded(v.shape[1])))
            wide[:, : v.shape[1]] = v
            table = self.ends, self.columns, self.table.data
            native.level_products(*table, self.largest.inverse, wide, thread_count(), wide)
            product = self.own[:, None] * v - wide[:, : v.shape[1]]
            if self.between is not None:
                product += self.between @ v
        product -= np.outer(self.to_bias, self.to_bias @ v * self.largest.bias_inverse)
        product *= self.free[:, None]
        return np.asarray(product)

    def _hold_hidden_dependences(self) -> None:
        """Hold one more level at zero for each dependence that no pair of categories shows.

        Age = year − cohort is one, and so is a trend in time that a category of days can mimic. What a solve does not
        recover of a random move is a null vector of S. Twice as many moves are tried, until one leaves none.
        """
        rng, count, jitter = np.random.default_rng(0), 1, JITTER * self.own[:, None] * (self.between is not None)
        while free := self.free.sum():
            moves = rng.standard_normal((len(self.free), count)) * np.sqrt(self.scale)[:, None]
            sums = self.product(moves) - jitter * moves
            left = (moves - self.solve(sums, sums)).T
            for k, move in enumerate(left):
                move *= self.free
                if move @ self.product(move[:, None])[:, 0] < NO_CURVATURE * (move**2 @ self.own):
                    self.free[slot := np.abs(move).argmax()] = False
                    left[k + 1 :] -= np.outer(left[k + 1 :, slot], move / move[slot])
            if held := free - self.free.sum():
                self._prepare_preconditioner()
            if held < count:
                return
            count *= 2

    def solve(self, sums: Floats, whole: Floats) -> Floats:
        """S⁻¹·sums. They are what is left of the `whole`, and mean nothing below its rounding."""
        noise = SUM_ROUNDING**2 * np.einsum("ij,ij,i->j", whole[-len(sums) :], whole[-len(sums) :], self.scale)
        width = max(SOLVED_AT_ONCE // len(sums), REGISTER)
        parts = [slice(start, start + width) for start in range(0, sums.shape[1], width)]
        return np.hstack([self._solve(sums[:, part] * self.free[:, None], noise[part]) for part in parts])

    def _solve(self, sums: Floats, noise: Floats) -> Floats:
        solution = np.zeros(sums.shape)
        steps = conjugate_gradients(self.product, self._precondition, sums, tolerance=TOLERANCE, floor=noise)
        for taken, step in enumerate(steps, 1):
            solution += step.direction * step.length
            if taken == (MOST_FACTORED_STEPS if self.factor else MOST_STEPS):
                self.solved = False
                break
            if not self.factor and self._strengthen_if_due(taken, sums.shape[1]):
                return self._solve(sums, noise)
        return solution

    def _precondition(self, residual: Floats) -> Floats:
        if self.factor:
            solution = np.zeros(residual.shape)
            solution[self.free] = self.factor(residual[self.free])
            return solution
        local = self.forest(residual) if self.forest else residual * self.scale[:, None]
        return local + self.coarse @ (self.coarse.T @ residual)

    def _inverse_diagonal(self) -> Floats:
        squares = sparse.csr_array((self.table.data**2, self.table.indices, self.table.indptr), self.table.shape)
        diagonal = self.own - squares.T @ self.largest.inverse - self.to_bias**2 * self.largest.bias_inverse
        return np.where(self.free, 1 / np.maximum(diagonal, JITTER * self.own), 0)

    def _coarse_space(self) -> Floats:
        """The whitened move of all of each category's levels together, which is far flatter than the diagonal."""
        moves = np.zeros((self.slots.count, len(self.slots.spans)))
        for k, span in enumerate(self.slots.spans):
            moves[span, k] = self.free[span]
        curvature = (moves * self.product(moves)).sum(axis=0)
        return np.asarray(moves * np.where(curvature > JITTER * self.weight, curvature, np.inf) ** -0.5)

    def _strengthen_if_due(self, step: int, width: int) -> bool:
        """Count the cost of a step, and return whether the preconditioner has changed."""
        entries = self.table.nnz if self.formed is None else min(self.table.nnz, self.formed.nnz)
        self.spent += ENTRY_TIME * entries * math.ceil(width / REGISTER) + VECTOR_TIME * self.slots.count * width
        if self.spent >= max(self.forming_cost, self.needed.factor_cost):
            factorisation = self.factorisation or self._form()
            if self.spent >= factorisation.cost:
                self.factor, self.needed.factor = factorisation.inverse(), True
                return True
        if step == DIAGONAL_STEPS and not self.forest and self.between is None:
            self.forest, self.needed.forest = self._spanning_forest(), True
            return True
        return False

    def _spanning_forest(self) -> Operator:
        """The forest's inverse. A slot that cannot move is cut off, and only weighs on its neighbours' diagonal."""
        largest, levels = self.largest, slice(self.largest.slots)  # slopes are left out of it
        inverse = largest.inverse[levels] + largest.tie[levels] ** 2 * largest.bias_inverse
        table = self.crossing[levels].copy()
        table.data *= np.repeat(inverse > 0, np.diff(table.indptr)) & self.free[table.indices]
        table.eliminate_zeros()
        own = np.where(self.free, self.own * (1 + JITTER), 1)
        return spanning_forest(table, 1 / np.where(inverse > 0, inverse, 1), own)

    def _form(self) -> Factorisation:
        table, free = self.table, np.flatnonzero(self.free)
        formed = sparse.diags_array(self.own) - table.T @ (sparse.diags_array(self.largest.inverse) @ table)
        self.formed = sparse.csr_array(formed if self.between is None else formed + self.between)
        matrix = self.formed[free][:, free] + sparse.diags_array(JITTER * self.own[free])
        self.factorisation = Factorisation.planned(sparse.csr_array(matrix))
        self.needed.factor_cost = self.factorisation.cost
        return self.factorisation
