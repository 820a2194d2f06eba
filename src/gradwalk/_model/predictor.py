"""A line applied to a table, a batch of rows at a time, so that a file of any size streams."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from .._columns.design import joined
from .._columns.new_rows import NO_TARGET, Encoded, encode
from .._columns.recipe import Recipe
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


@dataclass(frozen=True, eq=False)
class Predictor:
    recipe: Recipe
    weights: Floats
    bias: float

    def quietly(self, table: Any, y: Any = None, keep: Sequence[str] = (), trusting: bool = False) -> Iterator[Batch]:
        for rows in encode(self.recipe, table, y=y, keep=keep, trusting=trusting):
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
        if self.recipe.plain_names and hasattr(table, "iloc"):
            with suppress(ValueError):
                batches = self.quietly(table, NO_TARGET, trusting=True)
                parts = [None if batch.rows.problems else batch.predicted for batch in batches]
                if all(part is not None for part in parts):
                    return np.asarray(joined(parts))
        return np.asarray(joined([batch.predicted for batch in self.batches(table, NO_TARGET)]))

    def one(self, example: dict[Any, Any]) -> float | None:
        """For an example of plain numbers and of levels by their exact names. Any other gives None."""
        if (effects := self._effects) is None:
            return None
        total = self.bias
        try:
            for name, effect in effects:
                value = example[name]
                if type(effect) is dict:
                    total += effect[value if type(value) is str else str(value)]
                elif type(value) in _NUMBERS and value not in self.recipe.rules.missing_numbers:
                    total += effect * float(value)
                else:
                    return None
        except (KeyError, OverflowError):
            return None
        return float(self.recipe.restore(total)) if isfinite(total) else None

    @cached_property
    def _effects(self) -> list[tuple[str, Any]] | None:
        """Each column's weight, or its levels' weights by name, if the model is just their sum."""
        if len(self.weights) > MOST_LISTED:
            return None
        effects: list[tuple[str, Any]] = []
        for term in self.recipe.terms:
            factor, weights = term.factors[0], self.weights[term.features.start : term.features.stop].tolist()
            if term.kind == "category":
                effects.append(
                    (factor.name, dict(zip(term.levels, weights if factor.full else [0, *weights], strict=True)))
                )
            elif term.kind == "number" and not factor.transforms:
                effects.append((factor.name, weights[0]))
            elif term.kind != "indicator":  # which is 0 beside a plain number
                return None
        return effects
