"""The times of the rows. A block labels each row with its time's position among them, so codes rise with time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._runtime.numbers import Indices

TIME = "time"  # the role of these labels in a block


class Timeline(NamedTuple):
    """The distinct times in rising order, with the number of rows at each. A table's dates are days since 1970."""

    times: NDArray[Any]
    rows: Indices

    @classmethod
    def of(cls, times: NDArray[Any]) -> "Timeline":
        """The timeline of rows with these times."""
        return cls(*np.unique(times, return_counts=True))

    def merge(self, other: "Timeline") -> "Timeline":
        """The timeline of the rows of both."""
        times, codes = np.unique(np.concatenate([self.times, other.times]), return_inverse=True)
        return Timeline(times, np.bincount(codes, np.concatenate([self.rows, other.rows])).astype(np.intp))

    def codes(self, times: NDArray[Any]) -> NDArray[np.int32]:
        """The position of each of these times."""
        return self.times.searchsorted(times).astype(np.int32)
