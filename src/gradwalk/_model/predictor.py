"""A line applied to a table, a batch of rows at a time, so that a file of any size streams."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from .._columns.design import joined
from .._columns.new_rows import NO_TARGET, Encoded, encode, features_in_place
from .._columns.recipe import Recipe
from .._rows.categorical import BASELINE, CategoricalMatrix, Category
from .._rows.moments import Moments
from .._runtime.cached import cached_property
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats
from .prediction import predict
from .report import unpredicted
from .scoring import scorable_moments

MOST_LISTED = 100_000  # weights: listing more for single examples would take longer than many predictions save
_NUMBERS = frozenset([float, int, bool, np.float64, np.int64])


class Batch(NamedTuple):
    """Some rows of a table, and their predictions: NaN where a row is unusable."""

    rows: Encoded
    predicted: Floats  # in the target's own unit
    fitted: Floats  # on the scale that was fitted, as `rows.y` is

    def moments(self) -> Moments:
        assert self.rows.y is not None
        return scorable_moments(self.fitted - self.rows.y, self.rows.y)


class SimpleTerm(NamedTuple):
    column: str | None  # None for an indicator, which is 0 beside a plain number
    codes: dict[str, int] | None  # by level, for a category
    width: int


@dataclass(frozen=True, eq=False)
class Predictor:
    recipe: Recipe
    weights: Floats
    bias: float

    def quietly(self, table: Any, y: Any = None, keep: Sequence[str] = ()) -> Iterator[Batch]:
        for rows in encode(self.recipe, table, y=y, keep=keep):
            fitted = predict(rows.X, self.weights, self.bias)
            if rows.problems:
                fitted[~rows.usable] = np.nan
            yield Batch(rows, self.recipe.restore(fitted), fitted)

    def batches(self, table: Any, y: Any = None, keep: Sequence[str] = ()) -> Iterator[Batch]:
        """The batches, then one warning about all the rows that could not be predicted."""
        problems: Counter[str] = Counter()
        unusable = 0
        for batch in self.quietly(table, y, keep):
            problems += batch.rows.problems
            unusable += int(np.count_nonzero(~batch.rows.usable))
            yield batch
        if unusable:
            warn(unpredicted(unusable, problems), DataWarning)

    def whole(self, table: Any) -> Floats:
        """Searching a frame of numbers for missing values takes longer than the product, which refuses any."""
        if hasattr(table, "iloc") and (X := features_in_place(self.recipe, table)) is not None:
            with suppress(ValueError):
                return np.asarray(self.recipe.restore(predict(X, self.weights, self.bias)))
        return np.asarray(joined([batch.predicted for batch in self.batches(table, NO_TARGET)]))

    def one(self, example: dict[Any, Any]) -> float | None:
        """For an example of plain numbers and of levels by their exact names. Any other gives None."""
        if (terms := self._simple_terms) is None:
            return None
        values, missing = [], self.recipe.rules.missing_numbers
        try:
            for name, codes, _ in terms:
                value = 0 if name is None else example[name]
                if codes is not None:
                    values.append(codes[value if type(value) is str else str(value)])
                elif name is None or (type(value) in _NUMBERS and isfinite(value) and value not in missing):
                    values.append(value)
                else:
                    return None
        except (KeyError, OverflowError):
            return None
        row: Any = np.array([values], np.float64)
        if not self.recipe.plain_names:
            columns = [
                cell if term.codes is None else Category(cell.astype(np.int32), term.width)
                for term, cell in zip(terms, row.T, strict=True)
            ]
            row = CategoricalMatrix(columns, 1) if any(term.codes for term in terms) else row
        return float(self.recipe.restore(predict(row, self.weights, self.bias))[0])

    @cached_property
    def _simple_terms(self) -> list[SimpleTerm] | None:
        """None unless every term is a column as it is, or an indicator of missing values."""
        if len(self.weights) > MOST_LISTED:
            return None
        terms = []
        for term in self.recipe.terms:
            factor = term.factors[0]
            if term.kind not in ("number", "category", "indicator") or factor.transforms:
                return None
            codes = {level: code for code, level in enumerate(term.levels, 0 if factor.full else BASELINE)}
            terms.append(SimpleTerm(None if factor.indicator else factor.name, codes or None, len(term.features)))
        return terms
