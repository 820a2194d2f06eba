"""Further large categories, once the first is eliminated: S = C − BᵀD⁻¹B, where B is how their levels meet its.

S is much like a graph's Laplacian. Where levels mix well, conjugate gradients solve it in a few steps. Where they
do not, as when workers move only to nearby firms, it has small separators, and so a sparse factorisation.
See Abowd, Creecy and Kramarz (2002) on connected groups.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._kernels import native
from ..._rows.categorical import INT32
from ..._rows.categorical_block import Slots
from ..._runtime.blas import serial_blas
from ..._runtime.numbers import EPSILON, Floats, Mask, packed
from ..._runtime.parallel import interruptibly
from ..._runtime.threads import thread_count
from ..select import WIDEST
from ..whitening import by_cholesky
from .absorbed import Diagonal

TOLERANCE = 1e-11  # the residual left, beside the first. Less costs steps, and more the digits of standard errors
MOST_STEPS, MOST_FACTORED_STEPS = 20_000, 50
# S is formed, and then factorised, once the steps taken have cost as much as that would. These are rough nanoseconds:
ENTRY_TIME, VECTOR_TIME = 2, 10  # in a step, for a register on each entry of the matrix, and for a number of a vector
PAIR_TIME = 10  # in forming S, for each pair of entries in a row of B
SPARSE_TIME, DENSE_TIME = 0.5, 0.03  # in a factor, for each product within its envelope, or for each of size³
MOST_ENTRIES = 5e7  # in S, or in its factor's envelope: about 1 GB
JITTER = 1e-13  # on the diagonal, as three categories may leave S singular in ways that no pair of them shows
SOLVED_AT_ONCE = 1 << 22  # numbers in each of the method's vectors


class Crossed:
    def __init__(
        self, slots: Slots, crossings: list[Any], first: Diagonal, weights: Floats, ridge: Floats, hard: bool
    ) -> None:
        self.slots, self.first, self.table = slots, first, crossings[0]
        self.ends, self.columns = packed(self.table.indptr, np.int64), packed(self.table.indices, INT32)
        self.free = _determined(slots, crossings, first, weights, ridge)
        self.own = weights + np.where(self.free, ridge, 0)  # C's diagonal
        self.between = None  # and the rest of C
        if len(crossings) > 1:
            self.own *= 1 + JITTER
            last = sparse.csr_array((slots.count - slots.baselines[-1], slots.count))
            upper = sparse.vstack([*crossings[1:], last], format="csr")
            self.between = upper + upper.T
        self.to_bias = self.table.T @ first.tie
        self.formed: Any = None  # S, less the bias's term
        self.matrix: Any = None  # the part of that to factorise
        self.dense = False  # whether a dense factor would be the cheaper
        self.factor: Callable[[Floats], Floats] | None = None
        self.spent = 0.0  # on steps
        pairs = float((np.diff(self.ends).astype(float) ** 2).sum())
        # Of forming S or, once that is done, of factorising it.
        self.next_cost = PAIR_TIME * pairs if min(pairs, slots.count**2) <= MOST_ENTRIES else math.inf
        self.solved = True  # whether every solve has met its tolerance

        squares = sparse.csr_array((self.table.data**2, self.table.indices, self.table.indptr), self.table.shape)
        diagonal = self.own - squares.T @ first.inverse - self.to_bias**2 * first.bias_inverse
        self.scale = np.where(self.free, 1 / np.maximum(diagonal, JITTER * self.own), 0)
        # Moving all of a category's levels together is far flatter than its diagonal shows.
        self.together = np.zeros((slots.count, len(slots.spans)))
        for k, span in enumerate(slots.spans):
            self.together[span, k] = self.free[span]
        curvature = (self.together * self.product(self.together)).sum(axis=0)
        self.together *= np.where(curvature > JITTER * weights.sum(), curvature, np.inf) ** -0.5
        if hard and self.free.any():
            self._form()
            self._factorise()

    def product(self, v: Floats) -> Floats:
        """S·v, on the free slots."""
        if self.formed is not None and self.formed.nnz < self.table.nnz:
            product = self.formed @ v
        else:
            wide = np.zeros((len(v), native.padded(v.shape[1])))
            wide[:, : v.shape[1]] = v
            table = self.ends, self.columns, self.table.data
            native.level_products(*table, self.first.inverse, wide, thread_count(), wide)
            product = self.own[:, None] * v - wide[:, : v.shape[1]]
            if self.between is not None:
                product += self.between @ v
        product -= np.outer(self.to_bias, self.to_bias @ v * self.first.bias_inverse)
        product *= self.free[:, None]
        return np.asarray(product)

    def solve(self, sums: Floats, whole: Floats) -> Floats:
        """S⁻¹·sums. They are what is left of the `whole`, and mean nothing below its rounding."""
        noise = (16 * EPSILON) ** 2 * np.einsum("ij,ij,i->j", whole[-len(sums) :], whole[-len(sums) :], self.scale)
        width = max(SOLVED_AT_ONCE // len(sums), 8)
        parts = [slice(start, start + width) for start in range(0, sums.shape[1], width)]
        return np.hstack([self._solve(sums[:, part] * self.free[:, None], noise[part]) for part in parts])

    def _precondition(self, residual: Floats) -> Floats:
        if self.factor:
            return self.factor(residual)
        return residual * self.scale[:, None] + self.together @ (self.together.T @ residual)

    def _solve(self, sums: Floats, noise: Floats) -> Floats:
        """Preconditioned conjugate gradients, on each column alike."""
        solution, residual = np.zeros(sums.shape), sums.copy()
        direction = self._precondition(residual)
        squared = at_first = np.einsum("ij,ij->j", residual, direction)
        enough = np.maximum(TOLERANCE**2 * at_first, noise)
        for _ in range(MOST_FACTORED_STEPS if self.factor else MOST_STEPS):
            if not (going := squared > enough).any():
                return solution
            if self._factorise_if_due(sums.shape[1]):
                return self._solve(sums, noise)
            product = self.product(direction)
            curvature = np.einsum("ij,ij->j", direction, product)
            going &= curvature > 0  # or else the direction is all rounding
            length = np.divide(squared, curvature, out=np.zeros(len(going)), where=going)
            solution += direction * length
            residual -= product * length
            preconditioned = self._precondition(residual)
            previous, squared = squared, np.einsum("ij,ij->j", residual, preconditioned) * going
            direction *= np.divide(squared, previous, out=np.zeros(len(going)), where=going)
            direction += preconditioned
        self.solved = False
        return solution

    def _factorise_if_due(self, width: int) -> bool:
        entries = self.table.nnz if self.formed is None else min(self.table.nnz, self.formed.nnz)
        self.spent += ENTRY_TIME * entries * math.ceil(width / 8) + VECTOR_TIME * self.slots.count * width
        if self.factor or self.spent < self.next_cost:
            return False
        if self.formed is None:
            self._form()
            return False
        self._factorise()
        return True

    def _form(self) -> None:
        """It also finds what a factor would cost."""
        table, free = self.table, np.flatnonzero(self.free)
        formed = sparse.diags_array(self.own) - table.T @ (sparse.diags_array(self.first.inverse) @ table)
        self.formed = sparse.csr_array(formed if self.between is None else formed + self.between)
        self.matrix = sparse.csr_array(self.formed[free][:, free] + sparse.diags_array(JITTER * self.own[free]))
        envelope = _envelope(self.matrix)
        sparse_cost = SPARSE_TIME * float(envelope @ envelope) if envelope.sum() <= MOST_ENTRIES else math.inf
        dense_cost = DENSE_TIME * len(free) ** 3 if len(free) <= WIDEST else math.inf
        self.next_cost, self.dense = min(sparse_cost, dense_cost), dense_cost < sparse_cost

    def _factorise(self) -> None:
        from scipy.sparse.linalg import splu

        free = np.flatnonzero(self.free)
        dense = by_cholesky(self.matrix.toarray()) if self.dense else None
        factorise = partial(splu, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        with serial_blas():
            lu: Any = None if dense else interruptibly(factorise, self.matrix.T)

        def factor(residual: Floats) -> Floats:
            solution = np.zeros(residual.shape)
            with serial_blas():
                solution[free] = dense.basis @ (dense.basis.T @ residual[free]) if dense else lu.solve(residual[free])
            return solution

        self.factor = factor


def _envelope(matrix: Any) -> Floats:
    """The length of each row of a factor in the order of Cuthill and McKee. Minimum degree seldom does worse."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    matrix = sparse.csr_array((matrix.data, matrix.indices.astype(INT32), matrix.indptr.astype(INT32)), matrix.shape)
    place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    return np.asarray(place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1]), np.float64)


def _determined(slots: Slots, crossings: list[Any], first: Diagonal, weights: Floats, ridge: Floats) -> Mask:
    """The slots that get weights. In each connected group that nothing holds still, one level stays at zero.

    That is exact for two categories. A third is compared with each earlier one alone, which may miss some.
    """
    held = ridge > 0
    free = (ridge < np.inf) & (weights + ridge > 0)
    spans_constant = first.bias_inverse or not np.diff(crossings[0].indptr)[first.tie > 0].any()
    tied = [first.tie > 0, *(held[span] for span in slots.spans)]
    for k, span in enumerate(slots.spans):
        if held[span].all():
            continue
        redundant = []
        for earlier, crossing in enumerate(crossings[: k + 1]):
            groups = np.arange(span.stop - span.start + 1, dtype=INT32)
            ends, columns = packed(crossing.indptr, np.int64), packed(crossing.indices, INT32)
            native.connect(ends, columns, tied[earlier].view(np.uint8), span.start, groups)
            loose = groups == np.arange(len(groups))
            loose[groups[:-1][held[span]]] = False
            if not spans_constant:  # then tied levels cannot move, as all the others would have to make up for it
                loose[groups[-1]] = False
            redundant.append(np.flatnonzero(loose[:-1]))
        free[span.start + max(redundant, key=len)] = False
    return free
