"""Factorisations that precondition further large categories: of their whole matrix, or of a spanning forest."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..._linalg.cholesky import inverse_root
from ..._linalg.lanczos import Operator
from ..._runtime.blas import serial_blas
from ..._runtime.numbers import INT32, Floats, Indices
from ..._runtime.parallel import interruptibly
from ..select import WIDEST

SPARSE_TIME = 0.5  # rough nanoseconds in a sparse factor, for each product within its envelope
DENSE_TIME = 0.03  # and in a dense one, for each of size³
MOST_ENTRIES = 5e7  # in a matrix, or in its factor's envelope: about 1 GB


class Factorisation(NamedTuple):
    """A sparse positive definite matrix, and what each kind of factor would cost."""

    matrix: sparse.csr_array
    sparse_cost: float
    dense_cost: float

    @classmethod
    def planned(cls, matrix: sparse.csr_array) -> Self:
        size = matrix.shape[0]
        # The length of each row of a factor in this order. Minimum degree seldom does worse.
        place = np.argsort(_cuthill_mckee(matrix))
        envelope = np.asarray(place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1]), np.float64)
        sparse_cost = SPARSE_TIME * float(envelope @ envelope) if envelope.sum() <= MOST_ENTRIES else math.inf
        return cls(matrix, sparse_cost, DENSE_TIME * size**3 if size <= WIDEST else math.inf)

    @property
    def cost(self) -> float:
        return min(self.sparse_cost, self.dense_cost)

    def inverse(self) -> Operator:
        if self.dense_cost < self.sparse_cost and (basis := inverse_root(self.matrix.toarray())) is not None:
            return lambda sums: basis @ (basis.T @ sums)
        return _sparse_inverse(self.matrix, permc_spec="MMD_AT_PLUS_A")


def spanning_forest(table: sparse.csr_array, of_rows: Floats, of_columns: Floats) -> Operator:
    """The columns' block of the inverse of [[diag(of_rows), T], [Tᵀ, diag(of_columns)]].

    The table's entries join its rows to its columns, and T is the heaviest spanning forest of that graph (Vaidya's
    preconditioner). It has a factor with no fill, and is all that matters of weights that span many magnitudes, as
    those of an interior-point method do. See Resende and Veiga (1993).
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    rows, size = table.shape[0], sum(table.shape)
    ends = np.pad(table.indptr, (0, size - rows), "edge")
    graph = sparse.csr_array((-table.data, (table.indices + rows).astype(INT32), ends.astype(INT32)), (size, size))
    forest = -minimum_spanning_tree(graph)
    matrix = sparse.csr_array(sparse.diags_array(np.append(of_rows, of_columns)) + forest + forest.T)
    order = _cuthill_mckee(matrix)  # the leaves come first
    inverse = _sparse_inverse(matrix[order][:, order], permc_spec="NATURAL", relax=1, panel_size=1)
    places = np.argsort(order)[rows:]

    def for_columns(sums: Floats) -> Floats:
        padded = np.zeros((size, sums.shape[1]), order="F")
        padded[places] = sums
        return inverse(padded)[places]

    return for_columns


def _cuthill_mckee(matrix: sparse.csr_array) -> Indices:
    """The reverse Cuthill–McKee order, which keeps a factor's rows short."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    matrix = sparse.csr_array((matrix.data, matrix.indices.astype(INT32), matrix.indptr.astype(INT32)), matrix.shape)
    return np.asarray(reverse_cuthill_mckee(matrix, symmetric_mode=True))


def _sparse_inverse(matrix: sparse.csr_array, **options: str | int) -> Operator:
    from scipy.sparse.linalg import splu

    factorise = partial(splu, diag_pivot_thresh=0, options={"SymmetricMode": True}, **options)
    with serial_blas():  # SciPy's own BLAS may have been loaded only just now
        factor = interruptibly(factorise, matrix.T)

    def inverse(sums: Floats) -> Floats:
        with serial_blas():
            return np.asarray(factor.solve(sums))

    return inverse
