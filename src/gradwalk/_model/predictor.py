"""A line applied to a table, a batch of rows at a time, so that a file of any size streams."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._rows.moments import Moments
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats
from .._tables import Encoded, Recipe, encode, plain_features
from .prediction import predict
from .report import unpredicted
from .scoring import scorable_moments


class Batch(NamedTuple):
    """Some rows of a table, and their predictions: NaN where a row is unusable."""

    rows: Encoded
    predicted: Floats

    def moments(self) -> Moments:
        assert self.rows.y is not None
        return scorable_moments(self.predicted - self.rows.y, self.rows.y)


class Predictor(NamedTuple):
    recipe: Recipe
    weights: Floats
    bias: float

    def quietly(self, table: Any, y: Any = None, keep: Sequence[str] = ()) -> Iterator[Batch]:
        for rows in encode(self.recipe, table, y=y, keep=keep):
            yield Batch(rows, np.where(rows.usable, predict(rows.X, self.weights, self.bias), np.nan))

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
        if (rows := plain_features(table, self.recipe)) is not None:
            with suppress(ValueError):  # a missing value
                return np.asarray(predict(rows, self.weights, self.bias))
        return np.concatenate([batch.predicted for batch in self.batches(table)])
