"""The prediction for one example in a dict, without the cost of opening it as a table. Servers call this in a loop."""

from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._rows.coded import BASELINE, CodedTerm
from .._rows.term_matrix import TermMatrix
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .._sources.prediction import predict

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

MOST_LISTED = 100_000  # weights: listing more for single examples would take longer than many predictions save
_NUMBERS = frozenset([float, int, bool, np.float64, np.int64])


class SimpleTerm(NamedTuple):
    column: str | None  # None for an indicator, which is 0 beside a plain number
    codes: dict[str, int] | None  # by level, for a category
    width: int


@dataclass(frozen=True, eq=False)
class OneRow:
    recipe: "Recipe"
    weights: Floats
    bias: float

    def predict(self, example: dict[Any, Any]) -> float | None:
        """The prediction for an example of plain numbers and of levels by their exact names; None for any other."""
        if not (terms := self._simple_terms):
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
        for column, low, high in self._limits:
            if not low <= example[column] <= high:
                return None
        row: Any = np.array([values], np.float64)
        if not self.recipe.plain_names:
            columns = [
                cell if term.codes is None else CodedTerm(cell.astype(np.int32), term.width)
                for term, cell in zip(terms, row.T, strict=True)
            ]
            row = TermMatrix(columns, 1) if any(term.codes for term in terms) else row
        return float(self.recipe.restore(predict(row, self.weights, self.bias))[0])

    @cached_property
    def _limits(self) -> list[tuple[str, float, float]]:
        if (trusted := self.recipe.trusted) is None:
            return []
        ranges = zip(self.recipe.inputs, *trusted.tolist(), strict=True)
        return [(source.name, low, high) for source, low, high in ranges if source.kind == "number"]

    @cached_property
    def _simple_terms(self) -> list[SimpleTerm] | None:
        """The terms, if each is a column as it is or an indicator of missing values; else None."""
        if len(self.weights) > MOST_LISTED:
            return None
        terms = []
        for term in self.recipe.terms:
            factor = term.factors[0]
            if term.kind not in ("number", "category", "indicator") or factor.input.expression:
                return None
            codes = {level: code for code, level in enumerate(term.levels, 0 if factor.full else BASELINE)}
            terms.append(SimpleTerm(None if factor.indicator else factor.name, codes or None, len(term.features)))
        return terms
