"""What `train` adds to a model: how its descent was set up, and how it fared on rows held back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._plain.terms import Optimizer
from .._runtime.codec import UNSAVED, Shape
from .._runtime.numbers import Floats, Indices

NOTABLY_LOWER = 0.99  # of the last validation loss: an earlier one below this is worth a mention
MOST_SAVED = 10_000  # epochs of a validation curve in a model's file. A longer one is thinned evenly


@dataclass(frozen=True)
class Schedule:
    """The options of `train` that shaped its steps."""

    batch_size: int | None = None  # None where each update saw every row
    optimizer: Optimizer = None
    decay: float = 0.0
    standardize: bool = False
    # Computes the least that the objective can be
    minimum: Callable[[], float] | None = field(default=None, compare=False, repr=False, metadata=UNSAVED)
    start_loss: float = field(default=np.nan, compare=False, repr=False, metadata=UNSAVED)  # on all the rows


class ValidationCurve(NamedTuple):
    """The loss on the rows that were held back, after each epoch."""

    losses: Annotated[Floats, Shape("epochs")]
    steps: Annotated[Indices, Shape("epochs", counts=True)]  # the updates made by then
    rows: int

    def __str__(self) -> str:
        text = f"loss {self.losses[-1]:.10g} on {self.rows:,} rows"
        best = int(np.argmin(self.losses))
        if self.losses[best] < NOTABLY_LOWER * self.losses[-1]:
            text += f"; it was lowest, {self.losses[best]:.6g}, after {self.steps[best]:,} iterations"
        return text

    def thinned(self) -> Self:
        """The finite points of the curve, thinned evenly to at most MOST_SAVED."""
        finite = np.flatnonzero(np.isfinite(self.losses))
        stride = 1 + max(len(finite) - 1, 0) // MOST_SAVED
        kept = finite[::-stride][::-1]
        return self._replace(losses=self.losses[kept], steps=self.steps[kept])
