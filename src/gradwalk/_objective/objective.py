"""What is minimised: Σ s·ℓ(x·w + b − y) / Σ s + penalty(w)."""

from dataclasses import dataclass
from typing import Any, Self

from .._runtime.numbers import as_number
from ..reference import Huber, Loss
from .losses import SQUARED, RowLoss, as_loss
from .penalties import NO_PENALTY, Bounds, Penalty


@dataclass(frozen=True, repr=False)
class Objective:
    """A loss for each row, and a penalty on the weights."""

    row_loss: RowLoss = SQUARED
    penalty: Penalty = NO_PENALTY

    @classmethod
    def checked(
        cls, loss: Loss = "squared", l1: float = 0.0, l2: float = 0.0, *, in_fit: bool = False, **_: object
    ) -> Self:
        """The objective that these options of a user ask for."""
        row_loss = as_loss(loss, in_fit=in_fit)
        l1, l2 = as_number(l1, "l1", least=0), as_number(l2, "l2", least=0)
        return cls(row_loss, Penalty(l1, l2) if l1 or l2 else NO_PENALTY)

    @property
    def loss(self) -> Loss:
        return self.row_loss.option

    @property
    def l1(self) -> float:
        return self.penalty.l1

    @property
    def l2(self) -> float:
        return self.penalty.l2

    @property
    def standardize(self) -> bool:
        """Whether l1 and l2 act on features scaled to unit variance."""
        return self.penalty.standardized

    @property
    def bounds(self) -> Bounds | None:
        return self.penalty.bounds

    @property
    def delta(self) -> float | None:
        """Huber's delta, whether given or chosen by `fit`."""
        return self.loss.delta if isinstance(self.loss, Huber) else None

    @property
    def options(self) -> dict[str, Any]:
        """The keyword options that ask for it. Only `fit` takes the last two, so they are left out unless needed."""
        for_fit = {"standardize": self.standardize, "bounds": self.bounds}
        return {"loss": self.loss, "l1": self.l1, "l2": self.l2} | {name: on for name, on in for_fit.items() if on}

    def __str__(self) -> str:
        return f"{self.row_loss}, {self.penalty}" if self.penalty else str(self.row_loss)

    def __repr__(self) -> str:
        return f"Objective({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"


LEAST_SQUARES = Objective()
