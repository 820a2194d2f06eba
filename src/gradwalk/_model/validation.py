"""What cross-validation found, as a Model keeps it."""

import math
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import numpy as np

from .._runtime.codec import Shape, Sizes
from .._runtime.numbers import Floats, Indices

if TYPE_CHECKING:
    from pandas import DataFrame

QUANTILES = 101  # of the held-out residuals. They are evenly spaced in log-odds, so that the tails have their share
TAIL = 15  # of those at either end, whose slope is carried on beyond the last


class HeldOut(NamedTuple):
    """How well each row was predicted by a fit that left out its fold, pooled over all rows."""

    loss: float  # the mean loss, without any penalty
    rmse: float
    r2: float
    folds: int


class ResidualQuantiles(NamedTuple):
    """Quantiles of the held-out residuals √s·(y − prediction), from the least of them to the greatest."""

    values: Annotated[Floats, Shape(None)]
    rows: int  # that they were taken from
    weighted: bool  # whether the rows had sample weights s

    @classmethod
    def of(cls, residuals: Floats, weighted: bool) -> "ResidualQuantiles":
        """A new residual falls below the kth of n with probability k / (n + 1), so that is the kth's quantile."""
        rows = len(residuals)
        ranks = (rows + 1) / (1 + np.exp(-_log_odds(rows)))
        return cls(np.interp(ranks, np.arange(1, rows + 1), np.sort(residuals)), rows, weighted)

    def central(self, level: float) -> Floats:
        """The low end of the range that holds this share of new residuals, their median, and its high end.

        Beyond the most extreme residuals, the tails are taken to be exponential.
        """
        grid, values, wanted = _log_odds(self.rows), self.values, 2 * math.atanh(level)
        beyond = max(wanted - grid[-1], 0) / (grid[TAIL] - grid[0])
        tails = np.array([values[0] - values[TAIL], 0, values[-1] - values[-1 - TAIL]])
        return np.asarray(np.interp([-wanted, 0, wanted], grid, values) + beyond * tails)

    def check(self, sizes: Sizes) -> None:
        """Refuse saved values that are no quantiles."""
        if len(self.values) != QUANTILES or (np.diff(self.values) < 0).any() or self.rows < 2:
            raise ValueError(f"'values' must be {QUANTILES} rising quantiles, of two rows or more")


def _log_odds(rows: int) -> Floats:
    """The log-odds of the saved quantiles of so many residuals."""
    return np.linspace(-1, 1, QUANTILES) * math.log(rows)


class PenaltySearch(NamedTuple):
    """The penalties that were tried. Each array has an entry for each."""

    searched: tuple[Literal["l1", "l2"], ...]
    l1: Annotated[Floats, Shape("penalties")]
    l2: Annotated[Floats, Shape("penalties")]
    loss: Annotated[Floats, Shape("penalties")]  # held out
    std_error: Annotated[Floats, Shape("penalties")]  # of that loss, by how much the folds differ
    nonzero: Annotated[Indices, Shape("penalties", counts=True)]  # weights, in the fit to all rows

    def frame(self) -> "DataFrame":
        """A table with a row for each penalty."""
        from pandas import DataFrame

        return DataFrame({name: values for name, values in self._asdict().items() if name != "searched"})

    def check(self, sizes: Sizes) -> None:
        """Refuse a saved search whose fields disagree."""
        if self.searched not in (("l1",), ("l2",), ("l1", "l2")):
            raise ValueError("'searched' must list l1, l2 or both")
        if not len(self.nonzero) or self.nonzero.max() > sizes["features"]:
            raise ValueError("'nonzero' must count weights")
