"""A block whose X is a `TermMatrix`. The products of its coded terms are sums by label, and no feature is ever made."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .._kernels import native
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .blocks import OWN_PRODUCTS, Block, DenseBlock
from .coded import CodedTerm
from .term_matrix import TermMatrix

DENSE_CELLS = 1 << 23  # where features must be spelt out, more than so many are made as a sparse matrix


class Slots:
    """Every stored column of some coded terms, in one run. Each term starts with a slot for its baseline."""

    def __init__(self, widths: Sequence[int]) -> None:
        *self.baselines, self.count = accumulate((width + 1 for width in widths), initial=0)
        self.spans = [slice(start, start + width + 1) for start, width in zip(self.baselines, widths, strict=True)]

    @cached_property
    def levels(self) -> Indices:
        """The slots that are stored columns."""
        return np.delete(np.arange(self.count), self.baselines)

    def labels(self, terms: Sequence[CodedTerm]) -> native.Columns:
        return _entries(terms, [start + 1 for start in self.baselines])

    def to_features(self, terms: Sequence[CodedTerm], sums: Floats) -> Floats:
        """The terms' features' sums, from each row of the slots' sums."""
        each = (term.to_features(sums[:, span][:, 1:]) for term, span in zip(terms, self.spans, strict=True))
        return np.hstack([sums[:, :0], *each])


def slots_of(terms: Sequence[CodedTerm]) -> Slots:
    return Slots([each.stored for each in terms])


def _entries(terms: Sequence[CodedTerm], starts: Sequence[int]) -> native.Columns:
    """The kernels' view of each value that these terms have in a row."""
    entries = [
        (term.codes, start + offset, values)
        for term, start in zip(terms, starts, strict=True)
        for offset, values in term.entries()
    ]
    return native.Columns(*zip(*entries, strict=True)) if entries else native.Columns((), ())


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


class TermBlock(DenseBlock):
    __slots__ = ()
    X: TermMatrix

    @property
    def categories(self) -> tuple[range, ...]:
        return self.X.categories

    def stored(self) -> Block:
        return self._like(self.X.stored()) if self.X.has_bases else self

    def to_stored(self, w: Floats) -> Floats:
        return np.asarray(self.X.to_stored(w[None])[0]) if self.X.has_bases else w

    def to_features(self, sums: Floats) -> Floats:
        return self.X.to_features(np.atleast_2d(sums)).reshape(*sums.shape[:-1], -1) if self.X.has_bases else sums

    def open(self, y: Any, s: Any) -> native.Rows:
        return self._converted().open(y, s) if self.X.has_bases else super().open(y, s)

    def _converted(self) -> Block:
        n, d = self.X.shape
        return Block.of(self.X.tocsr() if n * d > DENSE_CELLS else self.X.toarray())

    def _block_size(self, cells: int) -> int:
        size, (n, d) = super()._block_size(cells), self.X.shape
        return size * cells // max(n * d, cells, 1) if self.X.has_bases else size  # a question may spell them out

    def _view(self, y: Any, s: Any) -> native.Rows:
        X = self.X.stored() if self.X.has_bases else self.X
        numeric = native.Columns(list(X.numbers.values()), X.numbers)
        return native.TermRows(*X.shape, numeric, _entries(list(X.coded.values()), list(X.coded)), y, s)

    def _like(self, X: TermMatrix) -> "TermBlock":
        block = TermBlock(X, self.y, self.s)
        block.threads = self.threads
        return block

    def numbers(self) -> Block:
        """These rows without their coded terms."""
        return self._like(TermMatrix(list(self.X.numbers.values()), len(self.X)))

    def _places(self) -> tuple[Indices, Indices]:
        """The places in z = ([x, y], 1) of the numbers, the target and the 1; and those of the coded features."""
        d = self.X.shape[1]
        dense = np.array([*self.X.numbers, d, d + 1])
        return dense, np.delete(np.arange(d + 2), dense)

    def label_sums(self, s: Any, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        (dense, coded), terms = self._places(), list(self.X.coded.values())
        sums, table = slot_sums(self.numbers().open(self.y, s), origin[dense[:-1]], labels, terms)
        of_coded = slots_of(terms).to_features(terms, table)
        if origin[coded].any():
            of_coded -= np.outer(sums[:, -1], origin[coded])
        return np.hstack([sums, of_coded]).take(np.argsort([*dense, *coded]), axis=1)

    def shares_products(self, full: bool) -> bool:
        return not full or len(self.X.numbers) <= OWN_PRODUCTS

    def first_origin(self, rows: native.Rows) -> Floats:
        """A typical row's numbers and target. A coded feature is mostly zero."""
        numbers, origin = self.numbers(), np.zeros(self.X.shape[1] + 1)
        origin[[*self.X.numbers, -1]] = Block.first_origin(numbers, numbers.open(self.y, None))
        return origin

    def products(self, rows: Any, origin: Floats, full: bool) -> Floats:
        if not self.X.coded:
            return super().products(rows, origin, full)
        (dense, coded), d = self._places(), self.X.shape[1]
        # A feature that is nearly constant would lose its variance in sums about zero. It joins the numbers.
        moved = coded[np.flatnonzero(origin[coded])]
        further = list(self.X[:, moved].toarray().T) if len(moved) else []
        numbers = self._like(TermMatrix([*self.X.numbers.values(), *further], len(self.X)))
        dense = np.concatenate([dense[:-2], moved, dense[-2:]])
        places = np.empty(d + 2, np.intp)  # of each feature, among the dense ones and then the coded
        places[coded], places[dense] = len(dense) + np.arange(len(coded)), np.arange(len(dense))

        s, terms = rows.sample_weights, list(self.X.coded.values())
        rows, dense_origin, slots = numbers.open(self.y, s), origin[dense[:-1]], slots_of(terms)
        among_dense = numbers.products(rows, dense_origin, full)
        sums, table = slot_sums(rows, dense_origin, terms, terms if full else ())
        with_dense = slots.to_features(terms, sums.T)
        if not full:
            squares = [_squares(term, s, sums[span, -1][1:]) for term, span in zip(terms, slots.spans, strict=True)]
            return np.hstack([among_dense, [with_dense[-1], np.concatenate(squares)]]).take(places, axis=1)
        among_coded = slots.to_features(terms, slots.to_features(terms, table).T)
        products = np.block([[among_dense, with_dense], [with_dense.T, among_coded]])
        return np.asarray(products.take(places, axis=0).take(places, axis=1))

    @staticmethod
    def _stack(matrices: Sequence[TermMatrix]) -> TermMatrix:
        return TermMatrix.stack(matrices)

    def head(self, count: int) -> Floats:
        return self.X[:count].toarray()

    def _bad_cell(self) -> tuple[int, int, float] | None:
        X = self.X
        columns = [*X.numbers.items(), *((at, values) for at, term in X.coded.items() for _, values in term.entries())]
        cells = (
            (int(row), feature, values[row])
            for feature, values in columns
            if values is not None
            for row in np.flatnonzero(~np.isfinite(values))[:1]
        )
        return min(cells, default=None)


def _squares(term: CodedTerm, s: Floats | None, sums: Floats) -> Floats:
    """Σ s·x² for each of a term's features, given Σ s·x for its stored columns."""
    if term.is_category:
        return sums
    return np.asarray((np.ones(len(term.codes)) if s is None else s) @ term.tocsr().power(2))
