"""A block of rows that a model is applied to. Unlike a training block, it keeps the rows that it cannot use."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._runtime.numbers import Floats, Mask
from .arrays import Matrix
from .blocks import Block

UNDEFINED = "cannot be computed"  # ends the cause of rows such as those with the log of zero, which no imputing cures


@dataclass(frozen=True)
class NewBlock:
    """Some new rows as a model's features: a row of X for every row of the input, in order."""

    X: Matrix  # an unusable row holds finite values that mean nothing
    usable: Mask
    y: Floats | None = None  # on the fitted scale, with NaN for a missing value
    s: Floats | None = None  # the sample weights, with NaN for one that is missing or invalid
    problems: Counter[str] = field(default_factory=Counter)  # how many rows are unusable, by cause
    imputed: Mapping[str, Mask] = field(default_factory=dict)  # by column: the rows whose value was filled in
    as_read: Callable[[str], Floats] | None = None  # gives a table's column of numbers or days, with NaN if missing
    kept: Mapping[str, Any] = field(default_factory=dict)  # the columns to keep, as they were written
    outlying: Mapping[str, Mask] = field(default_factory=dict)  # by column: the rows far outside its training range
    absent: Mapping[str, Mask] = field(default_factory=dict)  # those imputed, and those in a level of missing values

    @property
    def is_of_table(self) -> bool:
        """Whether a missing value only leaves its row out. One in an array is for the caller to refuse."""
        return self.as_read is not None

    def complete(self) -> Mask:
        """Which rows are usable, and lack neither a target nor a weight."""
        complete = self.usable.copy()
        for values in (self.y, self.s):
            if values is not None:
                complete &= ~np.isnan(values)
        return complete

    def training_block(self) -> Block:
        """A table's complete rows, or all of an array's."""
        block = Block.of(self.X, self.y, self.s)
        if not self.is_of_table or (complete := self.complete()).all():
            return block
        return block.take(np.flatnonzero(complete))
