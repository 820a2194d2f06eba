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
    batch_size: int | None = None  # None where each update saw every row
    optimizer: Optimizer = None
    decay: float = 0.0
    standardize: bool = False
    # Computes the least that the objective can be
    minimum: Callable[[], float] | None = field(default=None, compare=False, repr=False, metadata=UNSAVED)
    start_loss: float = field(default=np.nan, compare=False, repr=False, metadata=UNSAVED)  # on all the rows


class SavedCurve(NamedTuple):
    losses: Annotated[Floats, Shape("epochs")]
    steps: Annotated[Indices, Shape("epochs", counts=True)]
    rows: int


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    losses: Floats  # after each epoch
    steps: Indices  # the updates made by then
    rows: int

    def __post_init__(self) -> None:
        self.losses.setflags(write=False)
        self.steps.setflags(write=False)

    def __reduce__(self) -> tuple[type[Self], tuple[Floats, Indices, int]]:
        return type(self), (self.losses, self.steps, self.rows)  # so that the arrays are read-only again

    def __str__(self) -> str:
        text = f"loss {self.losses[-1]:.10g} on {self.rows:,} rows"
        best = int(np.argmin(self.losses))
        if self.losses[best] < NOTABLY_LOWER * self.losses[-1]:
            text += f"; it was lowest, {self.losses[best]:.6g}, after {self.steps[best]:,} iterations"
        return text

    def to_saved(self) -> SavedCurve:
        """The finite points of the curve, thinned evenly to at most MOST_SAVED."""
        finite = np.flatnonzero(np.isfinite(self.losses))
        stride = 1 + max(len(finite) - 1, 0) // MOST_SAVED
        kept = finite[::-stride][::-1]
        return SavedCurve(self.losses[kept], self.steps[kept], self.rows)

    @classmethod
    def from_saved(cls, saved: SavedCurve) -> Self:
        return cls(*saved)
