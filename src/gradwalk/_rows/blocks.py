"""A block is some rows in memory. Only blocks know whether X is dense, sparse or made of terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._kernels import native
from .._runtime.numbers import FLOAT64, Array, Floats, Indices, packed
from . import sizes
from .arrays import Matrix
from .coded import CodedTerm
from .products import OWN_PRODUCTS, TermProducts, dense_products, slot_sums
from .term_matrix import TermMatrix

SHORT_COLUMN = 1 << 15  # rows: so few targets or weights take little memory, and are converted once and for all
SPARSE_GAIN = 16  # how much sparser than dense rows must be, for their own product with a matrix to beat BLAS's
DENSE_CELLS = 1 << 23  # where terms must be spelt out as features, more than so many are made as a sparse matrix

CentredProduct: TypeAlias = Callable[[slice, Floats], Floats]  # of some rows, less one centre or one for each row
RowLabels: TypeAlias = Mapping[str, Indices]  # by role, such as "cluster": a code for each row


class Block:
    """X with its targets y and sample weights s, either of which may be None.

    Here X is a NumPy array. The subclasses, which `of` chooses, replace what differs for other storage.
    """

    __slots__ = ("X", "first", "labels", "s", "threads", "where", "y")

    def __init__(
        self, X: Matrix, y: Any = None, s: Any = None, where: str = "", first: int = 0, labels: RowLabels | None = None
    ) -> None:
        self.X, self.y, self.s = X, y, s
        self.first, self.where = first, where  # for errors: its first row's number, and its place among others
        self.labels = labels or {}  # their codes mean the same in every block of a source
        self.threads = 1  # that its kernels may use

    @staticmethod
    def of(
        X: Matrix, y: Any = None, s: Any = None, where: str = "", first: int = 0, labels: RowLabels | None = None
    ) -> "Block":
        """The block of the kind that X needs."""
        if X.shape[0] <= SHORT_COLUMN:
            y, s = _floats(y), _floats(s)
        kind = Block if isinstance(X, np.ndarray) else TermBlock if isinstance(X, TermMatrix) else SparseBlock
        return kind(X, y, s, where, first, labels)

    @staticmethod
    def joined(blocks: Sequence["Block"], *, by_rows: bool = False) -> "Block":
        """The rows of blocks of one kind, end to end. `by_rows` keeps each dense row together, to be read at random."""
        first, matrices = blocks[0], [block.X for block in blocks]
        if len(blocks) == 1 and not by_rows:
            return first
        if by_rows and isinstance(first.X, np.ndarray):
            X = np.concatenate(matrices, out=np.empty((sum(map(len, matrices)), first.X.shape[1])))
        else:
            X = first._stack(matrices)
        y = None if first.y is None else np.concatenate([block.y for block in blocks])
        s = None if first.s is None else np.concatenate([block.s for block in blocks])
        labels = {role: np.concatenate([block.labels[role] for block in blocks]) for role in first.labels}
        return Block.of(X, y, s, labels=labels)

    def take(self, rows: Indices) -> "Block":
        """A copy of these rows, in this order."""
        y, s, labels = self._columns_at(rows)
        return Block.of(self._take(rows), y, s, self.where, labels=labels)

    def _part(self, start: int, stop: int) -> "Block":
        y, s, labels = self._columns_at(slice(start, stop))
        return type(self)(self._slice(start, stop), y, s, self.where, self.first + start, labels)

    def _columns_at(self, rows: Indices | slice) -> tuple[Any, Any, RowLabels]:
        y, s = (None if values is None else values[rows] for values in (self.y, self.s))
        return y, s, {role: codes[rows] for role, codes in self.labels.items()}

    def changed(self, X: Matrix, y: Array | None, s: Array | None) -> "Block":
        """The same rows, with their numbers and labels, holding other values."""
        return Block.of(X, y, s, self.where, self.first, self.labels)

    def with_targets(self, y: Array | None) -> "Block":
        """These rows with other targets."""
        return self.changed(self.X, y, self.s)

    def with_weights(self, s: Array | None) -> "Block":
        """These rows with other sample weights."""
        return self.changed(self.X, self.y, s)

    def of_features(self, chosen: Any) -> "Block":
        """These rows with only the chosen features, which are in rising order."""
        return self.changed(self.X[:, chosen], self.y, self.s)

    def split(self, least_rows: int = 1) -> list["Block"]:
        """Blocks to share among Python's threads. They depend on the data alone, so results have the same bits."""
        (n, d), cells = self.X.shape, self.X.size + self.X.shape[0]
        if self.in_place:
            size = sizes.size_in_place(cells)
        else:
            size = sizes.size_of_copy(cells, n, self.X.dtype.itemsize, self._view(None, None).readable)
        count = min(cells // max(size, sizes.LEAST_HEIGHT * d, 1), n // least_rows)
        return self.parts(count - count % 2)

    def parts(self, count: int) -> list["Block"]:
        """Views of `count` nearly equal runs of the rows."""
        if count < 2:
            return [self]
        edges = sizes.edges(self.X.shape[0], count)
        return list(map(self._part, edges[:-1], edges[1:]))

    @property
    def in_place(self) -> bool:
        """Whether the kernels can read all three arrays without a copy."""
        return self._view(self.y, self.s).readable

    def open(self, y: Array | None, s: Array | None) -> native.Rows:
        """The kernels' view of these rows, with these targets and weights."""
        rows = self._view(y, s)
        if not rows.readable:
            rows = (self if self._view(None, None).readable else self._converted())._view(_floats(y), _floats(s))
        rows.threads = self.threads
        return rows

    def predict(self, w: Floats, b: float, out: Floats, bounds: Floats | None = None) -> bool:
        """Write X·w + b. Returns whether all of it is finite, and a dense X is within any bounds, shape (2, d)."""
        return native.residuals(self.stored().open(None, None), self.to_stored(w), b, out, bounds)

    def refuse_bad_values(self) -> None:
        """Name the value that spoiled an answer. Returns if there is none: the arithmetic overflowed."""
        for row, column, value in sorted(self._bad_cells())[:1]:
            raise ValueError(f"X has {_spell(value)} at row {self.first + row}, column {column}{self.where}")
        for name, values, least in (("y", self.y, -np.inf), ("sample_weight", self.s, 0)):
            if values is not None and not (good := np.isfinite(values) & (values >= least)).all():
                row = int(good.argmin())
                raise ValueError(f"{name} has {_spell(values[row])} at row {self.first + row}{self.where}")

    # The rest depends on the storage.

    @property
    def categories(self) -> tuple[range, ...]:
        """The features of each category that X holds as codes."""
        return ()

    def stored(self) -> "Block":
        """The block whose features are the columns that this one stores. Kernels read those with no copy."""
        return self

    def to_stored(self, w: Floats) -> Floats:
        """The stored columns' weights that predict as these do."""
        return w

    def to_features(self, sums: Floats) -> Floats:
        """The features' sums, from those of the stored columns along the last axis. Further sums stay as they are."""
        return sums

    def spelt_out(self) -> Matrix:
        """X as NumPy's or SciPy's own matrix, for code that needs theirs. Sparse rows stay sparse."""
        return self.X

    def head(self, count: int) -> Floats:
        """The first rows of X, as dense float64."""
        rows = self.X[:count]
        return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), FLOAT64)

    def first_origin(self, rows: native.Rows) -> Floats:
        """A first origin for the moments of these opened rows, shape (d + 1,): the median of three rows of [x, y]."""
        median_and_rows = np.zeros((1 + 3, rows.d + 1))
        native.typical(rows, median_and_rows)
        median: Floats = median_and_rows[0]
        return median

    def products(self, rows: Any, origin: Floats, full: bool) -> Floats:
        """ZᵀZ of the opened rows if `full`, else its last row above its diagonal, for z = √s·([x, y] − origin, 1)."""
        return dense_products(rows, origin, full)

    def shares_products(self, full: bool) -> bool:
        """Whether the kernels spread `products` over threads themselves."""
        return not full or self.X.shape[1] <= OWN_PRODUCTS

    def label_sums(self, s: Array | None, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        """Σ s·v·([x, y] − origin, 1), for each slot of the labels and its value v. A missing y counts as zero."""
        return slot_sums(self.open(self.y, s), origin, labels)[0]

    def centred_times(self, matrix: Floats) -> CentredProduct:
        """The function that gives (X[rows] − centre)·matrix. Numbers are centred first, which saves digits."""
        return lambda rows, centre: _centred_times(self.X[rows], centre, matrix)

    def _view(self, y: Array | None, s: Array | None) -> native.Rows:
        """The kernels' view of X as it is, which they may not be able to read."""
        return native.DenseRows(self.X, y, s)

    def _converted(self) -> "Block":
        """A block with a copy of X that the kernels can read."""
        return Block(self.X.astype(FLOAT64))

    def _slice(self, start: int, stop: int) -> Matrix:
        return self.X[start:stop]

    def _take(self, rows: Indices) -> Matrix:
        X = self.X
        if not (isinstance(X, np.ndarray) and X.flags.forc):  # `take` is the faster, but would copy any other layout
            return X[rows]
        return X.take(rows, axis=0) if X.flags.c_contiguous else X.T.take(rows, axis=1).T

    @staticmethod
    def _stack(matrices: Sequence[Matrix]) -> Matrix:
        return np.concatenate(matrices)

    def _bad_cells(self) -> Iterator[tuple[int, int, float]]:
        """The row, column and value of some cells that are not finite, among which is the first."""
        for row, column in np.argwhere(~np.isfinite(self.X))[:1]:
            yield row, column, self.X[row, column]


class SparseBlock(Block):
    """Rows in a SciPy CSR matrix."""

    __slots__ = ()

    def _view(self, y: Array | None, s: Array | None) -> native.Rows:
        return native.SparseRows(self.X, y, s)

    def _converted(self) -> Block:
        X = self._slice(0, self.X.shape[0])
        X.data = packed(X.data)
        return SparseBlock(X)

    def _fewest_parts(self) -> int:
        """How many parts let Ctrl-C be seen during full `products`, where a row costs the square of its entries."""
        n = self.X.shape[0]
        return int(min(self.X.size**2 // max(n, 1) // sizes.SPARSE_WORK, n))

    def shares_products(self, full: bool) -> bool:
        return super().shares_products(full) and not (full and self._fewest_parts() > 1)

    def split(self, least_rows: int = 1) -> list[Block]:
        blocks = super().split(least_rows)
        return blocks if least_rows == 1 or len(blocks) >= self._fewest_parts() else self.parts(self._fewest_parts())

    def products(self, rows: native.SparseRows, origin: Floats, full: bool) -> Floats:
        size = rows.d + 2
        out = np.empty((size if full else 2, size))
        native.sparse_products(rows, origin, full, out)
        return out + out.T if full else out

    def label_sums(self, s: Array | None, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        n = self.X.shape[0]
        beside = np.column_stack([np.zeros(n) if self.y is None else self.y, np.ones(n)])
        slots = TermMatrix([each._replace(codes=each.codes + 1, width=each.width + 1) for each in labels], n).tocsr().T
        by_slot = (slots if s is None else slots.multiply(s)).tocsr()
        sums = np.hstack([(by_slot @ self.X).toarray(), by_slot @ beside])
        sums[:, :-1] -= np.outer(sums[:, -1], origin)
        return sums

    def centred_times(self, matrix: Floats) -> CentredProduct:
        if self.X.size * SPARSE_GAIN > self.X.shape[0] * self.X.shape[1]:
            return lambda rows, centre: _centred_times(self.X[rows].toarray(), centre, matrix)
        return lambda rows, centre: self.X[rows] @ matrix - centre @ matrix  # centring first would fill the rows in

    @staticmethod
    def _stack(matrices: Sequence[Matrix]) -> Matrix:
        from scipy import sparse

        return sparse.vstack(matrices, format="csr")

    def _slice(self, start: int, stop: int) -> Matrix:
        X = self.X
        part = type(X)((stop - start, X.shape[1]))  # SciPy's own slicing would copy
        low, high = X.indptr[start], X.indptr[stop]
        part.indptr = X.indptr[start : stop + 1] - low
        part.indices, part.data = X.indices[low:high], X.data[low:high]
        return part

    def _bad_cells(self) -> Iterator[tuple[int, int, float]]:
        X = self.X
        for entry in np.flatnonzero(~np.isfinite(X.data))[:1]:
            yield int(np.searchsorted(X.indptr, entry, "right")) - 1, X.indices[entry], X.data[entry]


class TermBlock(Block):
    """Rows in a `TermMatrix`."""

    __slots__ = ()
    X: TermMatrix

    @property
    def categories(self) -> tuple[range, ...]:
        return self.X.categories

    def stored(self) -> Block:
        if not self.X.has_bases:
            return self
        block = TermBlock(self.X.stored(), self.y, self.s)
        block.threads = self.threads
        return block

    def to_stored(self, w: Floats) -> Floats:
        return self.X.to_stored(w)

    def to_features(self, sums: Floats) -> Floats:
        return self.X.to_features(sums)

    def open(self, y: Array | None, s: Array | None) -> native.Rows:
        return self._converted().open(y, s) if self.X.has_bases else super().open(y, s)

    def _view(self, y: Array | None, s: Array | None) -> native.Rows:
        return self.X.view(y, s)

    def _converted(self) -> Block:
        n, d = self.X.shape
        return Block.of(self.X.tocsr() if n * d > DENSE_CELLS else self.X.toarray())

    def spelt_out(self) -> Matrix:
        return self.X.tocsr()

    def split(self, least_rows: int = 1) -> list[Block]:
        is_square = least_rows > 1
        if self.X.has_bases or (is_square and not all(term.is_category for term in self.X.coded.values())):
            least_rows = max(least_rows, sizes.rows_of_terms(self.X.shape[1] if is_square else 0))
        return super().split(least_rows)

    def term_products(self, s: Array | None) -> TermProducts:
        return TermProducts(self.X, _floats(self.y), _floats(s), self.threads)

    def label_sums(self, s: Array | None, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        return self.term_products(s).by_label(origin, labels)

    def centred_times(self, matrix: Floats) -> CentredProduct:
        return self.X.centred_times(matrix)

    def shares_products(self, full: bool) -> bool:
        return not full or len(self.X.numbers) <= OWN_PRODUCTS

    def first_origin(self, rows: native.Rows) -> Floats:
        """A typical row's numbers and target. A coded feature is mostly zero."""
        origin = np.zeros(self.X.shape[1] + 1)
        origin[[*self.X.numbers, -1]] = super().first_origin(rows)[[*self.X.stored().numbers, -1]]
        return origin

    def products(self, rows: Any, origin: Floats, full: bool) -> Floats:
        if not self.X.coded:
            return dense_products(rows, origin, full)
        return self.term_products(rows.sample_weights).square(origin, full)

    @staticmethod
    def _stack(matrices: Sequence[TermMatrix]) -> TermMatrix:
        return TermMatrix.stack(matrices)

    def _bad_cells(self) -> Iterator[tuple[int, int, float]]:
        coded = ((start, values) for start, term in self.X.coded.items() for _, values in term.entries())
        for feature, values in (*self.X.numbers.items(), *coded):
            if values is not None:
                yield from ((row, feature, values[row]) for row in np.flatnonzero(~np.isfinite(values))[:1].tolist())


def _centred_times(X: Floats, centre: Floats, matrix: Floats) -> Floats:
    return (matrix.T @ (X - centre).T).T  # BLAS is faster with the long side of its result contiguous


def _floats(values: Array | None) -> Array | None:
    """A column as the kernels can read it."""
    return values if values is None or native.DenseRows(values, None, None).readable else values.astype(FLOAT64)


def _spell(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"the negative value {value:g}"
