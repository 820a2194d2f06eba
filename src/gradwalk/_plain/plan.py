"""How a descent is to go, apart from its learning rate: how long, in what batches, and by which update rule."""

import math
import sys
from typing import Any, NamedTuple, Self

from .numbers import as_count, as_number
from .spelling import option
from .terms import Adam, Momentum, Optimizer

DEFAULT_ITERATIONS = 1000
MOST_ITERATIONS = 1_000_000_000  # the history takes 8 bytes for each
WORD = 2**64  # a seed is less


class DescentPlan(NamedTuple):
    """The options of a descent. Its length and its batches are final once it is `for_rows`."""

    iterations: int = DEFAULT_ITERATIONS  # updates
    epochs: int | None = None  # if its length was given in those
    batch_size: int = sys.maxsize
    shuffle: bool = True
    seed: int = 0
    optimizer: Optimizer = None
    decay: float = 0.0
    standardize: bool = False
    rows: int = sys.maxsize

    @classmethod
    def checked(cls, *options: Any) -> Self:
        """The plan that a user's options ask for. They come in the order of its fields, and None is the default."""
        named = zip(cls._fields, options, strict=False)
        given = {name: _checked(name, value) for name, value in named if value is not None}
        if "iterations" in given and "epochs" in given:
            either = f"{option('iterations')} or {option('epochs')}"
            raise ValueError(f"give {either}, not both: an epoch is as many iterations as there are batches")
        return cls(**given)

    def for_rows(self, rows: int) -> Self:
        """The plan for so many rows."""
        batch_size = min(self.batch_size, rows)
        iterations = self.iterations if self.epochs is None else self.epochs * -(-rows // batch_size)
        if iterations > MOST_ITERATIONS:
            raise ValueError(
                f"{self.epochs:,} epochs are {iterations:,} iterations, and the limit is {MOST_ITERATIONS:,}"
            )
        return self._replace(iterations=iterations, batch_size=batch_size, rows=rows)

    @property
    def stochastic(self) -> bool:
        """Whether an update sees only some of the rows."""
        return self.batch_size < self.rows

    @property
    def textbook(self) -> bool:
        """Whether each update is the same multiple of the whole gradient."""
        return not (self.stochastic or self.optimizer or self.decay)

    @property
    def updates_per_epoch(self) -> int:
        return -(-self.rows // self.batch_size)

    @property
    def last_batch_size(self) -> int:
        return self.rows % self.batch_size or self.batch_size

    @property
    def beta(self) -> float:
        """Momentum's beta, or zero. A steady gradient moves the point 1 / (1 − beta) times as far."""
        return self.optimizer.beta if isinstance(self.optimizer, Momentum) else 0.0

    @property
    def duration(self) -> float:
        """The sum of all the updates' rates, in units of the first."""
        updates = max(self.iterations, 1)
        if not self.decay:
            return updates
        slowing = min(self.decay * (updates - 1), sys.float_info.max)
        return 1 + math.log1p(slowing) / self.decay


def _checked(name: str, value: Any) -> Any:
    """The value of one of a plan's options."""
    match name:
        case "iterations" | "epochs":
            return as_count(value, name, MOST_ITERATIONS)
        case "seed":
            return as_count(value, name, WORD - 1)
        case "decay":
            return as_number(value, name, least=0)
        case "batch_size":
            size = 0 if isinstance(value, bool) else as_number(value, name)
            if size < 1 or size != int(size):
                wanted = "a whole number from 1 up, or left out for all the rows"
                raise ValueError(f"{option(name)} must be {wanted}; not {value!r:.60}")
            return min(int(size), sys.maxsize)
        case "optimizer":
            if not isinstance(value, Momentum | Adam):
                raise ValueError(f"optimizer must be gw.Momentum(), gw.Adam() or None, not {value!r:.60}")
            return value
    if not (isinstance(value, int) or getattr(value, "dtype", None) == "bool"):
        raise ValueError(f"{option(name)} must be True or False, not {value!r:.60}")
    return bool(value)
