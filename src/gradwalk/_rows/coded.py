"""A term is a few numbers at an offset.

In any one row, a category, a B-spline and any product of them with numbers are the same thing: a position, and a few
values. Those fill the term's *stored* columns. The features that users see, such as a natural spline's, are a small
matrix away, which is applied to weights and to sums and never to the rows.
"""

from collections.abc import Callable, Iterable
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._kernels import native
from .._runtime.numbers import Floats, Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BASELINE = -1  # the code of a row that has nothing in the term, such as a level with no feature of its own


class Basis(NamedTuple):
    """One factor's features, as combinations of its stored columns.

    The first `plain` stored columns are features as they are. Each further one adds its row of `matrix` to them.
    """

    plain: int
    matrix: Floats  # shape (further stored columns, features)

    @classmethod
    def identity(cls, features: int) -> "Basis":
        return cls(features, np.empty((0, features)))

    @property
    def stored(self) -> int:
        return self.plain + len(self.matrix)

    def to_stored(self, weights: Floats) -> Floats:
        """The stored columns' weights that predict as each row of these does."""
        return np.hstack([weights[:, : self.plain], weights @ self.matrix.T])

    def to_features(self, stored: Floats) -> Floats:
        """The features that each row of stored columns, or of their sums, stands for."""
        if not len(self.matrix):
            return stored
        features = stored[:, self.plain :] @ self.matrix
        features[:, : self.plain] += stored[:, : self.plain]
        return features

    def tocsr(self) -> "csr_array":
        from scipy import sparse

        plain = sparse.eye_array(self.plain, self.matrix.shape[1], format="csr")
        return sparse.csr_array(sparse.vstack([plain, sparse.csr_array(self.matrix)]))


class CodedTerm(NamedTuple):
    """`width` features. Row i has values[j][i] in stored column codes[i] + offsets[j], for each j.

    With no `values` it has a single 1, and so is a category. Only a term of one value a row may hold BASELINE.
    """

    codes: Indices
    width: int
    values: Floats | None = None  # shape (values in a row, rows)
    offsets: tuple[int, ...] = (0,)  # rising
    bases: tuple[Basis, ...] = ()  # of each factor, the fastest first; none if the stored columns are the features

    @classmethod
    def of_numbers(cls, values: Floats) -> "CodedTerm":
        """A factor for a product, from one or more columns of numbers."""
        return cls(np.zeros(values.shape[1], np.int32), len(values), values, tuple(range(len(values))))

    @property
    def is_category(self) -> bool:
        return self.values is None and not self.bases

    @property
    def stored(self) -> int:
        """How many stored columns it has."""
        return prod(basis.stored for basis in self.bases) if self.bases else self.width

    def entries(self) -> list[tuple[int, Floats | None]]:
        """Each offset, with its values."""
        return [(0, None)] if self.values is None else list(zip(self.offsets, self.values, strict=True))

    def take(self, rows: Indices | slice) -> "CodedTerm":
        return self._replace(codes=self.codes[rows], values=None if self.values is None else self.values[:, rows])

    def times(self, slow: "CodedTerm") -> "CodedTerm":
        """The product of two terms, in whose features this one's vary fastest."""
        codes = slow.codes * np.int32(self.stored) + self.codes
        offsets = tuple(own + other * self.stored for other in slow.offsets for own in self.offsets)
        values = self.values if slow.values is None else slow.values
        if self.values is not None and slow.values is not None:
            values = (slow.values[:, None] * self.values).reshape(len(offsets), len(codes))
        if len(offsets) == 1:
            codes |= (self.codes | slow.codes) >> 31  # all ones, which is BASELINE, where either is negative
        elif values is not None and (empty := (self.codes | slow.codes) < 0).any():
            codes[empty], values = 0, np.where(empty, 0, values)
        bases = (*self._all_bases(), *slow._all_bases()) if self.bases or slow.bases else ()
        return CodedTerm(codes, self.width * slow.width, values, offsets, bases)

    def _all_bases(self) -> tuple[Basis, ...]:
        return self.bases or (Basis.identity(self.width),)

    def to_stored(self, weights: Floats) -> Floats:
        """The stored columns' weights that predict as each row of these does."""
        for basis in self.bases:
            weights = _along_fastest_factor(basis.to_stored, weights, basis.matrix.shape[1])
        return weights

    def to_features(self, stored: Floats) -> Floats:
        """The features that each row of stored columns, or of their sums, stands for."""
        for basis in self.bases:
            stored = _along_fastest_factor(basis.to_features, stored, basis.stored)
        return stored

    def toarray(self) -> Floats:
        stored = np.zeros((len(self.codes), self.stored + 1))  # BASELINE counts from the end
        for offset, values in self.entries():
            stored[np.arange(len(stored)), self.codes + offset] = 1 if values is None else values
        return self.to_features(stored[:, :-1]) if len(stored) else np.empty((0, self.width))

    def tocsr(self) -> "csr_array":
        from scipy import sparse

        values = (self.codes >= 0) * (np.ones((1, 1)) if self.values is None else self.values)
        columns = np.maximum(self.codes, 0)[:, None] + np.array(self.offsets)
        ends = np.arange(len(self.codes) + 1) * len(self.offsets)
        matrix = sparse.csr_array((values.T.ravel(), columns.ravel(), ends), shape=(len(self.codes), self.stored))
        matrix.eliminate_zeros()
        for at, basis in enumerate(self.bases):
            faster = prod(each.matrix.shape[1] for each in self.bases[:at])
            slower = prod(each.stored for each in self.bases[at + 1 :])
            if basis.stored > basis.plain:
                matrix @= sparse.kron(sparse.eye_array(slower), sparse.kron(basis.tocsr(), sparse.eye_array(faster)))
        return matrix


def entries_of(terms: Iterable[CodedTerm], starts: Iterable[int]) -> native.Columns:
    """The kernels' view of each value that these terms have in a row, given the place where each term starts."""
    entries = [
        (term.codes, start + offset, values)
        for term, start in zip(terms, starts, strict=True)
        for offset, values in term.entries()
    ]
    return native.Columns(*zip(*entries, strict=True)) if entries else native.Columns((), ())


def _along_fastest_factor(convert: Callable[[Floats], Floats], values: Floats, width: int) -> Floats:
    """Each row, converted along the factor of this width that varies fastest, which then varies slowest."""
    converted = convert(values.reshape(-1, width))
    rows, others, new_width = len(values), values.shape[1] // width, converted.shape[1]
    return converted.reshape(rows, others, new_width).swapaxes(1, 2).reshape(rows, others * new_width)
