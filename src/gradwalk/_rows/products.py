"""Sums of products over some rows. Those of coded terms are sums by label, so that no feature is ever made.

Throughout, z = ([x, y] − origin, 1) for a row, and s is its sample weight.
"""

from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels import ISA, native
from .._runtime.blas import serial_blas
from .._runtime.numbers import Array, Floats, Indices
from .coded import CodedTerm, entries_of
from .term_matrix import TermMatrix

Table: TypeAlias = Any  # of sums: a NumPy array, or a SciPy one if it is large

OWN_PRODUCTS = {"avx512": 640, "avx2": 320}.get(ISA, 160)  # up to this width our kernel beats BLAS at ZᵀZ
BLAS_ROWS = 600  # in a product: enough to hide NumPy's d² overhead a call
BLAS_WORK = 5_000_000_000  # multiplications in one call, as Ctrl-C is seen only between calls
ODD_STRIDE = 8  # a bit set in a row's length, so that rows do not all fall on the same cache sets
DENSE_TABLE = 1 << 20  # cells, up to which two terms' products are dense. Those of large terms are nearly all zero


def dense_products(rows: native.Rows, origin: Floats, full: bool) -> Floats:
    """Σ s·z·zᵀ if `full`, else its last row above its diagonal, for rows of numbers."""
    size = rows.d + 2
    if not full or rows.d <= OWN_PRODUCTS:
        out = np.empty((size if full else 2, size))
        (native.products if full else native.squares)(rows, origin, out)
        return out
    height = min(rows.n, BLAS_ROWS if size < BLAS_ROWS else 2 * size, BLAS_WORK // size**2)
    out, part, z = np.zeros((size, size)), np.empty((size, size)), np.empty((size, height | ODD_STRIDE))
    with serial_blas():
        for first in range(0, rows.n, height):
            count = min(height, rows.n - first)
            native.pack(rows, first, count, origin, z)
            out += np.matmul(z[:, :count], z[:, :count].T, out=part)
    return out


class Slots:
    """Every stored column of some coded terms, in one run. Each term starts with a slot for its baseline."""

    def __init__(self, widths: Sequence[int]) -> None:
        *self.baselines, self.count = accumulate((width + 1 for width in widths), initial=0)
        self.spans = [slice(start, start + width + 1) for start, width in zip(self.baselines, widths, strict=True)]

    def labels(self, terms: Sequence[CodedTerm]) -> native.Columns:
        return entries_of(terms, [start + 1 for start in self.baselines])

    def to_features(self, terms: Sequence[CodedTerm], sums: Floats) -> Floats:
        """The terms' features' sums, from each row of the slots' sums."""
        each = (term.to_features(sums[:, span][:, 1:]) for term, span in zip(terms, self.spans, strict=True))
        return np.hstack([sums[:, :0], *each])


def slots_of(terms: Sequence[CodedTerm]) -> Slots:
    return Slots([each.stored for each in terms])


def slot_sums(
    rows: native.Rows, origin: Floats, labels: Sequence[CodedTerm], crossed: Sequence[CodedTerm] = ()
) -> tuple[Floats, Floats]:
    """The sums of s·v·([x, y] − origin, 1), for each slot of the labels and its value v; and those of s·v·v′.

    Here v′ is the value in each slot of the crossed terms.
    """
    down, across, width = slots_of(labels), slots_of(crossed), native.padded(rows.d + 2)
    sums = np.zeros((down.count, width + native.padded(across.count)))
    columns = down.labels(labels)
    native.label_sums(rows, columns, columns if crossed is labels else across.labels(crossed), origin, sums)
    sums, table = sums[:, : rows.d + 2], sums[:, width : width + across.count]
    return sums, np.where(np.tri(len(table), dtype=bool), table, table.T) if crossed is labels else table


def feature_table(down: Sequence[CodedTerm], across: Sequence[CodedTerm], s: Array | None, threads: int = 1) -> Floats:
    """Σ s·f·g, for each feature f of the terms down and g of those across. It is quicker if they are one list."""
    no_numbers = _open((), len(down[0].codes), None, s, threads)
    _, table = slot_sums(no_numbers, np.zeros(1), down, across)
    return slots_of(down).to_features(down, slots_of(across).to_features(across, table).T).T


def _open(numbers: Sequence[Floats], count: int, y: Array | None, s: Array | None, threads: int) -> native.Rows:
    """The kernels' view of `count` rows, with these columns of numbers."""
    rows = TermMatrix(numbers, count).view(y, s)
    rows.threads = threads
    return rows


class SparseProducts(NamedTuple):
    """Σ s·z·zᵀ, in pieces that add up over blocks of rows. It lacks the squares of terms with one value in a row."""

    dense: Indices  # the places in z of the numbers, the target and the 1
    with_dense: Floats  # those rows of the matrix
    tables: dict[tuple[int, int], Table]  # of each two coded terms, by their first features

    def plus(self, other: "SparseProducts") -> "SparseProducts":
        tables = {corner: table + other.tables[corner] for corner, table in self.tables.items()}
        return SparseProducts(self.dense, self.with_dense + other.with_dense, tables)

    def off_diagonal_times(self, vector: Floats) -> Floats:
        """The product with a vector, had the matrix zeros on its diagonal."""
        product = vector[self.dense] @ self.with_dense
        product[self.dense] = self.with_dense @ vector - self.with_dense[:, self.dense].diagonal() * vector[self.dense]
        for (top, left), table in self.tables.items():
            down, across = slice(top, top + table.shape[0]), slice(left, left + table.shape[1])
            product[down] += table @ vector[across]
            product[across] += -table.diagonal() * vector[down] if top == left else table.T @ vector[down]
        return product


class TermProducts:
    """The sums of products of a term matrix, with its targets y and its sample weights s."""

    def __init__(self, X: TermMatrix, y: Array | None, s: Array | None, threads: int) -> None:
        self.X, self.y, self.s, self.threads = X, y, s, threads
        self.terms, d = list(X.coded.values()), X.shape[1]
        self.slots = slots_of(self.terms)
        self.dense = np.array([*X.numbers, d, d + 1])  # the places in z of the numbers, the target and the 1
        self.coded = np.delete(np.arange(d + 2), self.dense)

    def _numbers(self, further: Sequence[Floats] = ()) -> native.Rows:
        """The kernels' view of the rows without their coded terms."""
        return _open([*self.X.numbers.values(), *further], len(self.X), self.y, self.s, self.threads)

    def by_label(self, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        """Σ s·v·z, for each slot of the labels and its value v."""
        sums, table = slot_sums(self._numbers(), origin[self.dense[:-1]], labels, self.terms)
        of_coded = self.slots.to_features(self.terms, table)
        if origin[self.coded].any():
            of_coded -= np.outer(sums[:, -1], origin[self.coded])
        return self._in_order(sums, of_coded)

    def _in_order(self, of_dense: Floats, of_coded: Floats) -> Floats:
        return np.hstack([of_dense, of_coded]).take(np.argsort(np.append(self.dense, self.coded)), axis=1)

    def square(self, origin: Floats, full: bool) -> Floats:
        """Σ s·z·zᵀ if `full`, else its last row above its diagonal."""
        terms, slots, coded = self.terms, self.slots, self.coded
        # A feature that is nearly constant would lose its variance in sums about zero. It joins the numbers.
        moved = coded[np.flatnonzero(origin[coded])]
        dense = np.concatenate([self.dense[:-2], moved, self.dense[-2:]])
        places = np.empty(len(origin) + 1, np.intp)  # of each feature, among the dense ones and then the coded
        places[coded], places[dense] = len(dense) + np.arange(len(coded)), np.arange(len(dense))

        rows = self._numbers(list(self.X[:, moved].toarray().T) if len(moved) else ())
        among_dense = dense_products(rows, origin[dense[:-1]], full)
        sums, table = slot_sums(rows, origin[dense[:-1]], terms, terms if full else ())
        with_dense = slots.to_features(terms, sums.T)
        if not full:
            squares = map(self._squares, terms, (sums[span, -1][1:] for span in slots.spans))
            return np.hstack([among_dense, [with_dense[-1], np.concatenate(list(squares))]]).take(places, axis=1)
        among_coded = slots.to_features(terms, slots.to_features(terms, table).T)
        products = np.block([[among_dense, with_dense], [with_dense.T, among_coded]])
        return np.asarray(products.take(places, axis=0).take(places, axis=1))

    def sparse(self, origin: Floats) -> SparseProducts:
        """Σ s·z·zᵀ, for terms of any size. The coded features' origin is zero."""
        rows, dense_origin = self._numbers(), origin[self.dense[:-1]]
        with_dense = dense_products(rows, dense_origin, True)
        if self.terms:
            sums, _ = slot_sums(rows, dense_origin, self.terms)
            with_dense = self._in_order(with_dense, self.slots.to_features(self.terms, sums.T))
        tables = {
            (top, left): self._table(down, across)
            for (top, down), (left, across) in combinations_with_replacement(self.X.coded.items(), 2)
            if top != left or down.bases or len(down.offsets) > 1
        }
        return SparseProducts(self.dense, with_dense, tables)

    def _table(self, down: CodedTerm, across: CodedTerm) -> Table:
        """Σ s·x·x′, for each feature x of one term and x′ of another."""
        if down.stored * across.stored > DENSE_TABLE:
            left = down.tocsr().T
            return (left if self.s is None else left.multiply(self.s)).tocsr() @ across.tocsr()
        return feature_table([down], [across], self.s, self.threads)

    def _squares(self, term: CodedTerm, sums: Floats) -> Floats:
        """Σ s·x² for each of a term's features, given Σ s·x for its stored columns."""
        if term.bases:
            return np.asarray(self._table(term, term).diagonal())
        if term.values is None:
            return sums
        squared = term._replace(values=np.square(term.values))
        return slot_sums(_open((), len(self.X), None, self.s, self.threads), np.zeros(1), [squared])[0][1:, -1]
