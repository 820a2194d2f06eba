"""What the training rows covered of each column, and the new rows that depart from it too far to be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log
from typing import Annotated

import numpy as np

from .._runtime.cached import cached_property
from .._runtime.codec import Shape, Sizes
from .._runtime.numbers import Floats

DRIFT = 0.1  # a column may lack twice its training share of values, and this share more, in any number of rows
SURPRISE = 20  # beyond that, a count is reported if its chance is below exp(−this): 9 rows of 9, where none lacked one


@dataclass(frozen=True, eq=False)
class Coverage:
    """Each column's range and share of missing values in training. A date is in days since 1970."""

    columns: tuple[str, ...]
    lows: Annotated[Floats, Shape("columns", null=np.nan)]  # NaN for a category
    highs: Annotated[Floats, Shape("columns", null=np.nan)]
    missing_shares: Annotated[Floats, Shape("columns")]
    rows: int  # of the training table

    def check(self, sizes: Sizes) -> None:
        if len(self.columns) != len(self.lows) or not self.rows:
            raise ValueError("the training ranges do not match their columns")

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.columns)}

    def range_of(self, column: str) -> tuple[float, float]:
        """The least and the greatest value of a column, in the rows that were used."""
        return self.lows.item(self.positions[column]), self.highs.item(self.positions[column])

    def trusted(self, columns: list[str]) -> Floats:
        """The columns' ranges, widened at each end by their own width: shape (2, columns).

        A column that never varied has no limits, as its weight says nothing.
        """
        positions = [self.positions[name] for name in columns]
        lows, highs = self.lows[positions], self.highs[positions]
        with np.errstate(over="ignore"):
            widths = np.where(highs > lows, highs - lows, np.inf)
            return np.array([lows - widths, highs + widths])

    def missing_share(self, column: str) -> float:
        return self.missing_shares.item(self.positions[column])

    def is_surprising(self, column: str, levels: int, absent: int, rows: int) -> bool:
        """Whether far more of these new rows lack a value, or have an unseen level, than training would suggest.

        An unseen level is about as likely as one that training saw once (Good and Turing), and no more than all its
        `levels` were. The chance of a count is at most exp(−rows · divergence), by Chernoff's bound.
        """
        usual = self.missing_share(column) + levels / self.rows
        allowed, share = min(2 * usual + DRIFT, (1 + usual) / 2), absent / rows
        if share <= allowed:
            return False
        pairs = (share, allowed), (1 - share, 1 - allowed)
        return rows * sum(found * log(found / expected) for found, expected in pairs if found) > SURPRISE
