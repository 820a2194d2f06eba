"""What `train` adds to a model: how its descent was set up, and how it fared on rows held back."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from .._plain.terms import Adam, Momentum, Optimizer
from .._runtime.numbers import Floats, Indices
from . import saved
from .saved import Saved

NOTABLY_LOWER = 0.99  # of the last validation loss: an earlier one below this is worth a mention
MOST_SAVED = 10_000  # epochs of a validation curve in a model's file. A longer one is thinned evenly


@dataclass(frozen=True)
class Schedule:
    batch_size: int | None = None  # None where each update saw every row
    optimizer: Optimizer = None
    decay: float = 0.0
    standardize: bool = False
    minimum: Callable[[], float] | None = field(default=None, compare=False, repr=False)  # of the objective; not saved

    def to_json(self) -> Saved:
        optimizer: Saved | None = None
        if self.optimizer:
            settings = asdict(self.optimizer).items()
            optimizer = {"name": type(self.optimizer).__name__.lower()}
            optimizer |= {name: bool(value) if name == "nesterov" else float(value) for name, value in settings}
        return {
            "batch_size": self.batch_size,
            "optimizer": optimizer,
            "decay": self.decay,
            "standardize": self.standardize,
        }

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        optimizer = saved.optional(part, "optimizer", dict)
        return cls(
            saved.optional(part, "batch_size", int),
            None if optimizer is None else _optimizer(optimizer),
            saved.value(part, "decay", float),
            saved.value(part, "standardize", bool),
        )


def _optimizer(part: Saved) -> Optimizer:
    match part.get("name"):
        case "momentum":
            return Momentum(saved.value(part, "beta", float), saved.value(part, "nesterov", bool))
        case "adam":
            return Adam(*(saved.value(part, name, float) for name in ("beta1", "beta2", "eps")))
    raise ValueError("its optimizer is unknown")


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

    def to_json(self) -> Saved:
        finite = np.flatnonzero(np.isfinite(self.losses))
        stride = 1 + max(len(finite) - 1, 0) // MOST_SAVED
        kept = finite[::-stride][::-1]
        return {"losses": self.losses[kept], "steps": self.steps[kept], "rows": self.rows}

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        steps = saved.value(part, "steps", list)
        if not all(type(step) is int and 0 <= step < 1 << 63 for step in steps):
            raise ValueError("'steps' must list counts of updates")
        return cls(saved.vector(part, "losses", len(steps)), np.array(steps, np.int64), saved.value(part, "rows", int))
