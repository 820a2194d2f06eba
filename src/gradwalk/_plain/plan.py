"""How a descent is to go, apart from its learning rate: how long, in what batches, and by which update rule."""

import math
import sys
from typing import NamedTuple

from .spelling import option
from .terms import Adam, Momentum, Optimizer

DEFAULT_ITERATIONS = 1000
MOST_ITERATIONS = 1_000_000_000  # the history takes 8 bytes for each


class DescentPlan(NamedTuple):
    iterations: int  # updates
    rows: int
    batch_size: int  # at most `rows`
    shuffle: bool = True
    seed: int = 0
    optimizer: Optimizer = None
    decay: float = 0.0
    standardize: bool = False
    by_epochs: bool = False  # whether its length was given in epochs

    @property
    def stochastic(self) -> bool:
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


class DescentRequest(NamedTuple):
    """A plan as users give it, before the number of rows is known."""

    iterations: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    shuffle: bool = True
    seed: int = 0
    optimizer: Optimizer = None
    decay: float = 0.0
    standardize: bool = False

    def refuse_conflicts(self) -> None:
        if self.iterations is not None and self.epochs is not None:
            either = f"{option('iterations')} or {option('epochs')}"
            raise ValueError(f"give {either}, not both: an epoch is as many iterations as there are batches")
        if not (self.optimizer is None or isinstance(self.optimizer, Momentum | Adam)):
            raise ValueError(f"optimizer must be gw.Momentum(), gw.Adam() or None, not {self.optimizer!r:.60}")

    def for_rows(self, rows: int) -> DescentPlan:
        batch_size = min(self.batch_size or rows, rows)
        iterations = DEFAULT_ITERATIONS if self.iterations is None else self.iterations
        decay = float(self.decay)
        plan = DescentPlan(
            iterations, rows, batch_size, self.shuffle, self.seed, self.optimizer, decay, self.standardize
        )
        if self.epochs is None:
            return plan
        return plan._replace(iterations=self.epochs * plan.updates_per_epoch, by_epochs=True)
