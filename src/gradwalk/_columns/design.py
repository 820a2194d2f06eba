"""The design matrix: a recipe's features, for some rows of some encoded batches."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows.categorical import AVERAGE, BASELINE, CategoricalMatrix, Category
from .batch import PART_CELLS
from .encoder import Encoding, transformed_rows
from .recipe import Factor, Recipe, Term

MOST_EXPANDED = 256  # features of an interaction with a number: more are mostly zeros, and make the matrix sparse
ROWS_A_FEATURE = 8  # in a part: an answer about it grows with the features, and should take less time than its rows
LARGEST_PART = 1 << 23  # cells, whatever the features ask for


class ChosenRows(NamedTuple):
    """Some rows of one batch."""

    encoding: Encoding
    chosen: Any  # a slice, or positions


def part_rows(recipe: Recipe) -> int:
    """How many rows to make a matrix of at once."""
    columns = recipe.width if recipe.plain_names else sum(map(_columns_stored, recipe.terms))
    return max(PART_CELLS // columns, min(ROWS_A_FEATURE * recipe.width, LARGEST_PART // columns), 256)


def _columns_stored(term: Term) -> int:
    return 1 if term.is_categorical or len(term.features) > MOST_EXPANDED else len(term.features)


def coded_ranges(recipe: Recipe) -> tuple[range, ...]:
    """The runs of features that a training matrix keeps as codes."""
    if recipe.plain_names or any(_is_sparse(term) for term in recipe.terms):
        return ()
    return tuple(term.features for term in recipe.terms if term.features and term.is_categorical)


def _is_sparse(term: Term) -> bool:
    return (
        any(factor.input.levels for factor in term.factors)
        and not term.is_categorical
        and len(term.features) > MOST_EXPANDED
    )


def as_view(recipe: Recipe, encoding: Encoding) -> NDArray[Any] | None:
    """The features of a whole batch, if they stand side by side in its matrix."""
    slots = _slots(recipe, encoding)
    if slots is None or slots != list(range(slots[0], slots[0] + len(slots))):
        return None
    view: NDArray[Any] = encoding.batch.matrix[:, slots[0] : slots[-1] + 1]
    return view


def _slots(recipe: Recipe, encoding: Encoding) -> list[int] | None:
    slots: list[Any] = list(map(encoding.batch.slots.get, recipe.plain_names or ()))
    return slots if slots and None not in slots else None


def build(recipe: Recipe, pieces: Sequence[ChosenRows], zero_for_missing: bool = False) -> Any:
    """A dense matrix if every feature is a number, and otherwise one that keeps the categories as codes."""
    if recipe.plain_names:
        matrix = joined([_plain(recipe, rows) for rows in pieces])
        return _zeroed(matrix) if zero_for_missing else matrix
    matrices = []
    for rows in pieces:
        columns = [column for term in recipe.terms if term.features for column in _term(term, rows)]
        matrices.append(_matrix(list(map(_zeroed, columns)) if zero_for_missing else columns))
    if len(matrices) == 1 or isinstance(matrices[0], np.ndarray):
        return joined(matrices)
    if isinstance(matrices[0], CategoricalMatrix):
        return CategoricalMatrix.stack(matrices)
    from scipy import sparse

    return sparse.vstack(matrices, format="csr")


def joined(arrays: Sequence[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _zeroed(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return np.where(np.isnan(values), 0, values)
    if not isinstance(values, Category):
        values.data = _zeroed(values.data)
    return values


def _plain(recipe: Recipe, rows: ChosenRows) -> NDArray[Any]:
    encoding, chosen = rows
    if (view := as_view(recipe, encoding)) is not None:
        return np.asarray(view[chosen])
    if slots := _slots(recipe, encoding):
        return np.asarray(encoding.batch.matrix[chosen][:, slots])
    return _dense([encoding[each][chosen] for each in recipe.inputs])


def _dense(columns: list[Any]) -> NDArray[Any]:
    single = all(column.dtype == np.float32 for column in columns)
    return np.array(columns, np.float32 if single else np.float64).T


def _matrix(columns: list[Any]) -> Any:
    if all(isinstance(column, np.ndarray) for column in columns):
        return _dense(columns)
    if all(isinstance(column, np.ndarray | Category) for column in columns):
        return CategoricalMatrix(columns, len(next(each.codes for each in columns if isinstance(each, Category))))
    from scipy import sparse

    return sparse.hstack(list(map(_sparse, columns)), format="csr")


def _term(term: Term, rows: ChosenRows) -> list[Any]:
    """Its features, as vectors, one Category or one sparse matrix."""
    factors = [_factor(factor, rows) for factor in term.factors]
    if len(factors) == 1:
        return factors[0]
    categories = [columns[0] for columns in factors if isinstance(columns[0], Category)]
    if len(categories) == len(factors) and not any((each.codes == AVERAGE).any() for each in categories):
        return [reduce(_crossed, categories)]
    if categories and len(term.features) > MOST_EXPANDED:
        from scipy import sparse

        return [reduce(_row_products, (sparse.hstack([*map(_sparse, each)], format="csr") for each in factors))]
    vectors = [_dummies(each[0]) if isinstance(each[0], Category) else each for each in factors]
    return reduce(lambda fast, slow: [np.multiply(a, b, dtype=np.float64) for b in slow for a in fast], vectors)


def _factor(factor: Factor, rows: ChosenRows) -> list[Any]:
    (encoding, chosen), source = rows, factor.input
    values = encoding[source][chosen]
    if source.kind == "category":
        shares, first = source.levels.shares, 0 if factor.full else 1
        codes = values - np.int32(first) if first else values
        if len(values) and values.min() < 0:
            codes = np.where(values < 0, np.int32(BASELINE if shares is None else AVERAGE), codes)
        return [Category(codes, factor.width, None if shares is None else shares[first:])]
    if factor.indicator:
        filled = encoding.filled.get(source.name)
        return [np.zeros(len(values)) if filled is None else filled[chosen].astype(np.float64)]
    values = transformed_rows(encoding.batch, source.name, values, factor.transforms, chosen)
    return factor.basis.columns(np.asarray(values, np.float64)) if factor.basis else [values]


def _crossed(fast: Category, slow: Category) -> Category:
    codes = np.where((fast.codes < 0) | (slow.codes < 0), np.int32(BASELINE), slow.codes * fast.width + fast.codes)
    return Category(codes, fast.width * slow.width)


def _dummies(category: Category) -> list[Any]:
    return list(CategoricalMatrix([category], len(category.codes)).toarray().T)


def _sparse(column: Any) -> Any:
    from scipy.sparse import csr_array

    if isinstance(column, Category):
        return CategoricalMatrix([column], len(column.codes)).tocsr()
    return csr_array(column[:, None], dtype=np.float64) if isinstance(column, np.ndarray) else column


def _row_products(fast: Any, slow: Any) -> Any:
    """Each row's Kronecker product."""
    from scipy.sparse import csr_array

    rows = np.repeat(np.arange(fast.shape[0]), np.diff(fast.indptr))
    partners = slow[rows]  # a row for each entry of `fast`
    counts = np.diff(partners.indptr)
    columns = partners.indices.astype(np.int64) * fast.shape[1] + np.repeat(fast.indices, counts)
    entries = partners.data * np.repeat(fast.data, counts), (np.repeat(rows, counts), columns)
    return csr_array(entries, shape=(fast.shape[0], fast.shape[1] * slow.shape[1]))
