"""A block is some rows in memory. Only blocks know whether X is dense, sparse or made of terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._kernels import native
from .._runtime.numbers import FLOAT64, Floats, Indices, packed
from .arrays import Matrix
from .coded import CodedTerm
from .products import OWN_PRODUCTS, TermProducts, dense_products, slot_sums
from .term_matrix import TermMatrix

ONE_BLOCK = 1 << 18  # numbers in X: Python's threads take longer to hand over fewer than to work on them
# Each block costs some 30 µs of Python, yet there must be enough to share out evenly. Sizes are in numbers.
WANTED_BLOCKS, USUAL_BLOCK, LARGEST_BLOCK = 8, 1 << 19, 1 << 21
BYTES_A_COPIED_NUMBER, SMALLEST_COPY = 1024, 1 << 15  # a block that is copied while in use is a sliver of the whole
LEAST_HEIGHT = 4  # dense rows' worth of numbers in a block: fewer would cost less than their answer
ALIGNED_ROWS, TALL_BLOCK = 64, 512  # a block this tall starts on a whole cache line and register
SPARSE_WORK = 500_000_000  # multiplications in one call, as Ctrl-C is seen only between calls
SHORT_COLUMN = 1 << 15  # rows: so few targets or weights take little memory, and are converted once and for all
SPARSE_GAIN = 16  # how much sparser than dense rows must be, for their own product with a matrix to beat BLAS's
DENSE_CELLS = 1 << 23  # where terms must be spelt out as features, more than so many are made as a sparse matrix
ROWS_OF_TERMS = 1 << 15  # at a time, at least: with fewer, the Python around each term takes longer than its rows
MOST_ROWS_OF_TERMS = 1 << 17  # that a square answer asks for: more would leave too few blocks to share among threads
PRODUCTS_A_ROW = 16  # of a d×d answer: taking so many through the terms' bases costs about what one more row does

CentredProduct: TypeAlias = Callable[[slice, Floats], Floats]  # of some rows, less one centre or one for each row


class Block(ABC):
    """X with its targets y and sample weights s, either of which may be None.

    `labels` holds, for each role such as "cluster", one code a row. Codes mean the same in every block of a source.
    """

    __slots__ = ("X", "first", "labels", "s", "threads", "where", "y")

    def __init__(self, X: Matrix, y: Any = None, s: Any = None, where: str = "") -> None:
        self.X, self.y, self.s = X, y, s
        self.first, self.where = 0, where  # for errors: its first row's number, and its place among others
        self.labels: Mapping[str, Indices] = {}
        self.threads = 1  # that its kernels may use

    @staticmethod
    def of(X: Matrix, y: Any = None, s: Any = None, where: str = "") -> "Block":
        if X.shape[0] <= SHORT_COLUMN:
            y, s = _floats(y), _floats(s)
        if isinstance(X, TermMatrix):
            return TermBlock(X, y, s, where)
        return DenseBlock(X, y, s, where) if isinstance(X, np.ndarray) else SparseBlock(X, y, s, where)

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
        whole = Block.of(X, y, s)
        whole.labels = {role: np.concatenate([block.labels[role] for block in blocks]) for role in first.labels}
        return whole

    @staticmethod
    @abstractmethod
    def _stack(matrices: Sequence[Matrix]) -> Matrix: ...

    @abstractmethod
    def _view(self, y: Any, s: Any) -> native.Rows:
        """The kernels' view of X as it is, which they may not be able to read."""

    @abstractmethod
    def _converted(self) -> "Block":
        """A block with a copy of X that the kernels can read."""

    @abstractmethod
    def products(self, rows: Any, origin: Floats, full: bool) -> Floats:
        """ZᵀZ if `full`, else its last row above its diagonal, where z = √s·([x, y] − origin, 1)."""

    @abstractmethod
    def label_sums(self, s: Any, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        """Σ s·v·([x, y] − origin, 1), for each slot of the labels and its value v. A missing y counts as zero."""

    @abstractmethod
    def centred_times(self, matrix: Floats) -> CentredProduct:
        """The function that gives (X[rows] − centre)·matrix. Numbers are centred first, which saves digits."""

    @abstractmethod
    def head(self, count: int) -> Floats:
        """The first rows of X, dense."""

    @abstractmethod
    def _slice(self, start: int, stop: int) -> Matrix: ...

    @abstractmethod
    def _bad_cell(self) -> tuple[int, int, float] | None: ...

    def open(self, y: Any, s: Any) -> native.Rows:
        """The kernels' view of these rows, with these targets and weights."""
        rows = self._view(y, s)
        if not rows.readable:
            rows = (self if self._view(None, None).readable else self._converted())._view(_floats(y), _floats(s))
        rows.threads = self.threads
        return rows

    def predict(self, w: Floats, b: float, out: Floats) -> bool:
        """Write X·w + b, and say whether all of it is finite."""
        return native.residuals(self.stored().open(None, None), self.to_stored(w), b, out)

    def stored(self) -> "Block":
        """The block whose features are the columns that this one stores. Kernels read those with no copy."""
        return self

    def to_stored(self, w: Floats) -> Floats:
        """The stored columns' weights that predict as these do."""
        return w

    def to_features(self, sums: Floats) -> Floats:
        """The features' sums, from those of the stored columns along the last axis. Further sums stay as they are."""
        return sums

    def first_origin(self, rows: native.Rows) -> Floats:
        """A first origin for the moments of these opened rows, shape (d + 1,): the median of three rows of [x, y]."""
        median_and_rows = np.zeros((1 + 3, rows.d + 1))
        native.typical(rows, median_and_rows)
        median: Floats = median_and_rows[0]
        return median

    def take(self, rows: Indices) -> "Block":
        """A copy of these rows, in this order."""
        y, s = (None if values is None else values[rows] for values in (self.y, self.s))
        taken = Block.of(self._take(rows), y, s, self.where)
        taken.labels = {role: codes[rows] for role, codes in self.labels.items()}
        return taken

    def with_targets(self, y: Any) -> "Block":
        """These rows with other targets."""
        return self._with(self.X, y, self.s)

    def with_weights(self, s: Any) -> "Block":
        """These rows with other sample weights."""
        return self._with(self.X, self.y, s)

    def of_features(self, chosen: Any) -> "Block":
        """These rows with only the chosen features, which are in rising order."""
        return self._with(self.X[:, chosen], self.y, self.s)

    def _with(self, X: Matrix, y: Any, s: Any) -> "Block":
        block = Block.of(X, y, s, self.where)
        block.first, block.labels = self.first, self.labels
        return block

    def _take(self, rows: Indices) -> Matrix:
        return self.X[rows]

    def spelt_out(self) -> Matrix:
        """X as NumPy's or SciPy's own matrix, for code that needs theirs. Sparse rows stay sparse."""
        return self.X

    @property
    def categories(self) -> tuple[range, ...]:
        """The features of each category that X holds as codes."""
        return ()

    @property
    def in_place(self) -> bool:
        """Whether the kernels can read all three arrays without a copy."""
        return self._view(self.y, self.s).readable

    def shares_products(self, full: bool) -> bool:
        """Whether the kernels spread `products` over threads themselves."""
        return not full or self.X.shape[1] <= OWN_PRODUCTS

    def split(self, least_rows: int = 1) -> list["Block"]:
        """Blocks to share among Python's threads. They depend on the data alone, so results have the same bits."""
        n, d = self.X.shape
        cells = self.X.size + n
        count = min(cells // max(self._block_size(cells), LEAST_HEIGHT * d, 1), n // least_rows)
        return self.parts(count - count % 2)

    def _block_size(self, cells: int) -> int:
        """How many numbers each block should hold, of `cells` in all."""
        if self.in_place:
            if cells <= ONE_BLOCK:
                return cells
            return min(max(cells // WANTED_BLOCKS, USUAL_BLOCK), LARGEST_BLOCK, cells // 2)
        size: int = cells * self.X.dtype.itemsize // BYTES_A_COPIED_NUMBER
        size = min(max(size, SMALLEST_COPY), USUAL_BLOCK)
        if self._view(None, None).readable:  # only y and s are copied, so as many numbers go further
            row_size = cells // max(self.X.shape[0], 1) + 1
            size = min(size * row_size // 2, LARGEST_BLOCK)
        return size

    def parts(self, count: int) -> list["Block"]:
        if count < 2:
            return [self]
        n = self.X.shape[0]
        step = ALIGNED_ROWS if n > TALL_BLOCK * count else 1
        edges = [n * k // count // step * step for k in range(count)]
        return list(map(self._part, edges, [*edges[1:], n]))

    def _part(self, start: int, stop: int) -> "Block":
        y, s = (None if values is None else values[start:stop] for values in (self.y, self.s))
        part = type(self)(self._slice(start, stop), y, s, self.where)
        part.first = self.first + start
        part.labels = {role: codes[start:stop] for role, codes in self.labels.items()}
        return part

    def refuse_bad_values(self) -> None:
        """Name the value that spoiled an answer. Returns if there is none: the arithmetic overflowed."""
        if cell := self._bad_cell():
            row, column, value = cell
            raise ValueError(f"X has {_spell(value)} at row {self.first + row}, column {column}{self.where}")
        for name, values, least in (("y", self.y, -np.inf), ("sample_weight", self.s, 0)):
            if values is not None and not (good := np.isfinite(values) & (values >= least)).all():
                row = int(good.argmin())
                raise ValueError(f"{name} has {_spell(values[row])} at row {self.first + row}{self.where}")


class DenseBlock(Block):
    __slots__ = ()

    def _view(self, y: Any, s: Any) -> native.Rows:
        return native.DenseRows(self.X, y, s)

    def _converted(self) -> Block:
        return DenseBlock(self.X.astype(FLOAT64))

    def products(self, rows: native.Rows, origin: Floats, full: bool) -> Floats:
        return dense_products(rows, origin, full)

    def label_sums(self, s: Any, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        return slot_sums(self.open(self.y, s), origin, labels)[0]

    def centred_times(self, matrix: Floats) -> CentredProduct:
        return lambda rows, centre: _centred_times(self.X[rows], centre, matrix)

    def _take(self, rows: Indices) -> Matrix:
        X = self.X
        if not X.flags.forc:  # `take` is the faster, but would copy any other layout whole
            return X[rows]
        return X.take(rows, axis=0) if X.flags.c_contiguous else X.T.take(rows, axis=1).T

    @staticmethod
    def _stack(matrices: Sequence[Matrix]) -> Matrix:
        return np.concatenate(matrices)

    def head(self, count: int) -> Floats:
        return np.asarray(self.X[:count], FLOAT64)

    def _slice(self, start: int, stop: int) -> Matrix:
        return self.X[start:stop]

    def _bad_cell(self) -> tuple[int, int, float] | None:
        for row, column in np.argwhere(~np.isfinite(self.X))[:1]:
            return row, column, self.X[row, column]
        return None


class SparseBlock(Block):
    __slots__ = ()

    def _view(self, y: Any, s: Any) -> native.Rows:
        return native.SparseRows(self.X, y, s)

    def _converted(self) -> Block:
        X = self._slice(0, self.X.shape[0])
        X.data = packed(X.data)
        return SparseBlock(X)

    def _fewest_parts(self) -> int:
        """How many parts let Ctrl-C be seen during full `products`, where a row costs the square of its entries."""
        n = self.X.shape[0]
        return int(min(self.X.size**2 // max(n, 1) // SPARSE_WORK, n))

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

    def label_sums(self, s: Any, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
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

    def head(self, count: int) -> Floats:
        return np.asarray(self.X[:count].toarray(), FLOAT64)

    def _slice(self, start: int, stop: int) -> Matrix:
        X = self.X
        part = type(X)((stop - start, X.shape[1]))  # SciPy's own slicing would copy
        low, high = X.indptr[start], X.indptr[stop]
        part.indptr = X.indptr[start : stop + 1] - low
        part.indices, part.data = X.indices[low:high], X.data[low:high]
        return part

    def _bad_cell(self) -> tuple[int, int, float] | None:
        for entry in np.flatnonzero(~np.isfinite(self.X.data))[:1]:
            return (
                int(np.searchsorted(self.X.indptr, entry, "right")) - 1,
                self.X.indices[entry],
                self.X.data[entry],
            )
        return None


class TermBlock(Block):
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
        return np.asarray(self.X.to_stored(w[None])[0]) if self.X.has_bases else w

    def to_features(self, sums: Floats) -> Floats:
        return self.X.to_features(np.atleast_2d(sums)).reshape(*sums.shape[:-1], -1) if self.X.has_bases else sums

    def open(self, y: Any, s: Any) -> native.Rows:
        return self._converted().open(y, s) if self.X.has_bases else super().open(y, s)

    def _view(self, y: Any, s: Any) -> native.Rows:
        return self.X.view(y, s)

    def _converted(self) -> Block:
        n, d = self.X.shape
        return Block.of(self.X.tocsr() if n * d > DENSE_CELLS else self.X.toarray())

    def spelt_out(self) -> Matrix:
        return self.X.tocsr()

    def split(self, least_rows: int = 1) -> list[Block]:
        is_square = least_rows > 1
        if self.X.has_bases or (is_square and not all(term.is_category for term in self.X.coded.values())):
            least_rows = max(least_rows, rows_of_terms(self.X.shape[1] if is_square else 0))
        return super().split(least_rows)

    def term_products(self, s: Any) -> TermProducts:
        return TermProducts(self.X, _floats(self.y), _floats(s), self.threads)

    def label_sums(self, s: Any, origin: Floats, labels: Sequence[CodedTerm]) -> Floats:
        return self.term_products(s).by_label(origin, labels)

    def centred_times(self, matrix: Floats) -> CentredProduct:
        return self.X.centred_times(matrix)

    def shares_products(self, full: bool) -> bool:
        return not full or len(self.X.numbers) <= OWN_PRODUCTS

    def first_origin(self, rows: native.Rows) -> Floats:
        """A typical row's numbers and target. A coded feature is mostly zero."""
        origin = np.zeros(self.X.shape[1] + 1)
        origin[[*self.X.numbers, -1]] = super().first_origin(self.term_products(None).numbers())
        return origin

    def products(self, rows: Any, origin: Floats, full: bool) -> Floats:
        if not self.X.coded:
            return dense_products(rows, origin, full)
        return self.term_products(rows.sample_weights).square(origin, full)

    @staticmethod
    def _stack(matrices: Sequence[TermMatrix]) -> TermMatrix:
        return TermMatrix.stack(matrices)

    def head(self, count: int) -> Floats:
        return self.X[:count].toarray()

    def _slice(self, start: int, stop: int) -> Matrix:
        return self.X[start:stop]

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


def rows_of_terms(side: int) -> int:
    """The fewest rows of a term matrix that repay a square answer with this side."""
    return max(ROWS_OF_TERMS, min(side * side // PRODUCTS_A_ROW, MOST_ROWS_OF_TERMS))


def _centred_times(X: Floats, centre: Floats, matrix: Floats) -> Floats:
    return (matrix.T @ (X - centre).T).T  # BLAS is faster with the long side of its result contiguous


def _floats(values: Any) -> Any:
    return values if values is None or native.DenseRows(values, None, None).readable else values.astype(FLOAT64)


def _spell(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"the negative value {value:g}"
