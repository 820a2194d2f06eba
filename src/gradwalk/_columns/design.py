"""The design matrix: a recipe's features, for some rows of some encoded batches."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows.coded import BASELINE, Basis, CodedTerm
from .._rows.sizes import rows_of_terms
from .._rows.term_matrix import TermColumns, TermMatrix
from .._runtime.numbers import Floats, Indices
from .batch import PART_CELLS
from .encoder import Encoding
from .recipe import Factor, Recipe, Term

ROWS_A_FEATURE = 8  # in a part: an answer about it grows with the features, and should take less time than its rows
LARGEST_PART = 1 << 23  # cells, whatever the features ask for


class ChosenRows(NamedTuple):
    """Some rows of one batch."""

    encoding: Encoding
    chosen: Any  # a slice, or positions

    @property
    def size(self) -> int:
        return len(range(len(self.encoding.batch))[self.chosen] if isinstance(self.chosen, slice) else self.chosen)


def part_rows(recipe: Recipe) -> int:
    """How many rows to make a matrix of at once."""
    columns = recipe.width if recipe.plain_names else max(sum(map(_values_in_a_row, recipe.terms)), 1)
    wanted = max(ROWS_A_FEATURE * recipe.width, 0 if recipe.plain_names else rows_of_terms(recipe.width))
    return max(PART_CELLS // columns, min(wanted, LARGEST_PART // columns), 256)


def _values_in_a_row(term: Term) -> int:
    return prod(factor.basis.values_in_a_row if factor.basis else 1 for factor in term.factors)


def coded_ranges(recipe: Recipe) -> tuple[range, ...]:
    """The features of each category, or product of categories, in a training matrix."""
    terms = () if recipe.plain_names else recipe.terms
    return tuple(term.features for term in terms if term.features and term.is_categorical)


def as_view(recipe: Recipe, encoding: Encoding) -> NDArray[Any] | None:
    """The features of a whole batch, if they stand side by side in its matrix."""
    slots = list(map(encoding.batch.slots.get, recipe.plain_names or ()))
    if not slots or (first := slots[0]) is None or slots != list(range(first, first + len(slots))):
        return None
    return np.asarray(encoding.batch.matrix[:, first : first + len(slots)])


def build(recipe: Recipe, pieces: Sequence[ChosenRows], predicting: bool = False) -> NDArray[Any] | TermMatrix:
    """The features of these rows: the table's own array if each is a column as it is, and otherwise their terms.

    In predicting, a missing number becomes zero, and a level that training did not see may get the average effect.
    """
    zeroed = predicting and any(rows.encoding.missing for rows in pieces)
    if recipe.plain_names:
        matrix = joined([_plain(recipe, rows) for rows in pieces])
        return np.where(np.isnan(matrix), 0, matrix) if zeroed else np.asarray(matrix)
    matrices = [_of_factors(recipe.terms, partial(_factor, rows, predicting, zeroed), rows.size) for rows in pieces]
    return matrices[0] if len(matrices) == 1 else TermMatrix.stack(matrices)


def of_values(terms: Sequence[Term], values: Mapping[Factor, NDArray[Any]], rows: int) -> TermMatrix:
    """The features of some terms, given each factor's numbers, or the codes of its levels."""

    def factor_of(factor: Factor) -> Floats | CodedTerm:
        if factor.input.kind == "category":
            return _category(factor, values[factor].astype(np.int32), predicting=False)
        return _numbers(factor, values[factor].astype(np.float64))

    return _of_factors(terms, factor_of, rows)


def _of_factors(terms: Sequence[Term], factor_of: Callable[[Factor], Floats | CodedTerm], rows: int) -> TermMatrix:
    factors = {factor for term in terms if term.features for factor in term.factors}  # one may be in many terms
    made = {factor: factor_of(factor) for factor in factors}
    products = (_product([made[factor] for factor in term.factors]) for term in terms if term.features)
    return TermMatrix([column for columns in products for column in columns], rows)


def joined(arrays: Sequence[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _plain(recipe: Recipe, rows: ChosenRows) -> NDArray[Any]:
    encoding, chosen = rows
    if (view := as_view(recipe, encoding)) is not None:
        return np.asarray(view[chosen])
    columns = [encoding[each][chosen] for each in recipe.inputs]
    single = all(column.dtype == np.float32 for column in columns)
    return np.array(columns, np.float32 if single else np.float64).T


def _product(factors: list[Floats | CodedTerm]) -> list[TermColumns]:
    """A term's columns. A factor that is an array has a row for each of its features."""
    numbers = [factor for factor in factors if isinstance(factor, np.ndarray)]
    if len(numbers) == len(factors):
        return list(reduce(_row_products, numbers))
    terms = (CodedTerm.of_numbers(factor) if isinstance(factor, np.ndarray) else factor for factor in factors)
    return [reduce(CodedTerm.times, terms)]


def _row_products(fast: Floats, slow: Floats) -> Floats:
    return (slow[:, None] * fast).reshape(len(slow) * len(fast), fast.shape[1])


def _factor(rows: ChosenRows, predicting: bool, zeroed: bool, factor: Factor) -> Floats | CodedTerm:
    (encoding, chosen), source = rows, factor.input
    values = encoding[source][chosen]
    if source.kind == "category":
        return _category(factor, values, predicting)
    if factor.indicator:
        filled = encoding.filled.get(source.name)
        return np.zeros((1, len(values))) if filled is None else filled[None, chosen].astype(np.float64)
    numbers = np.asarray(values, np.float64)
    return _numbers(factor, np.where(np.isnan(numbers), 0, numbers) if zeroed else numbers)


def _numbers(factor: Factor, numbers: Floats) -> Floats | CodedTerm:
    return factor.basis.columns(numbers) if factor.basis else numbers[None]


def _category(factor: Factor, levels: Indices, predicting: bool) -> CodedTerm:
    """A level that is missing or unseen has no feature; or one more stored column, which mixes all the levels."""
    shares, first = factor.input.levels.shares, 0 if factor.full else 1
    bases = (Basis(factor.width, shares[None, first:]),) if predicting and shares is not None else ()
    codes = levels - np.int32(first) if first else levels
    if len(levels) and levels.min() < 0:
        codes = np.where(levels < 0, np.int32(factor.width if bases else BASELINE), codes)
    return CodedTerm(codes, factor.width, bases=bases)
