"""The objects that users pass to a trainer or get back from it: losses, optimizers, an error and a warning."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

from .spelling import option


@dataclass(frozen=True)
class Huber:
    """r²/2 within `delta` of the line and linear outside it, so that outliers count for less."""

    delta: float

    def __post_init__(self) -> None:
        _require_positive(self.delta, "Huber's delta")
        _hold_as_floats(self, "delta")


@dataclass(frozen=True)
class Quantile:
    """The pinball loss: a share `q` of the targets ends up below the line."""

    q: float

    def __post_init__(self) -> None:
        if not (isinstance(self.q, Real) and 0 < self.q < 1):
            raise ValueError(f"a quantile must lie strictly between 0 and 1, not {self.q!r}")
        _hold_as_floats(self, "q")


@dataclass(frozen=True)
class Momentum:
    """Step along a running sum of the gradients, in which each older one counts `beta` times less.

    This is Polyak's heavy ball, or with `nesterov` Nesterov's accelerated gradient, as in `torch.optim.SGD`.
    """

    beta: float = 0.9
    nesterov: bool = False

    def __post_init__(self) -> None:
        _require_fraction(self.beta, "Momentum's beta")
        if self.nesterov not in (True, False):
            raise ValueError(f"Momentum's nesterov must be True or False, not {self.nesterov!r:.60}")
        _hold_as_floats(self, "beta")

    def __str__(self) -> str:
        return f"{'Nesterov ' if self.nesterov else ''}momentum {self.beta:g}"


@dataclass(frozen=True)
class Adam:
    """Step along the gradient's running mean over its running root mean square, as `torch.optim.Adam` does.

    `beta1` and `beta2` say how slowly those two forget, and `eps` keeps the division finite.
    """

    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8

    def __post_init__(self) -> None:
        _require_fraction(self.beta1, "Adam's beta1")
        _require_fraction(self.beta2, "Adam's beta2")
        _require_positive(self.eps, "Adam's eps")
        _hold_as_floats(self, "beta1", "beta2", "eps")

    def __str__(self) -> str:
        return "Adam" if self == Adam() else f"Adam ({self.beta1:g}, {self.beta2:g}, {self.eps:g})"


Loss: TypeAlias = Literal["squared", "half_squared", "huber"] | Huber | Quantile
Optimizer: TypeAlias = Momentum | Adam | None  # None is plain gradient descent


class DivergenceError(ArithmeticError):
    """The learning rate is too high, so each step overshoots further. `history` shows the blow-up.

    If the limit is `sharp`, every rate below `max_lr` is stable and none above it. Mini-batches and Adam have no
    such limit, and `max_lr` is then a rate that is safe. From `gw.train`, `model` is the run as far as it was finite.
    """

    __module__ = "gradwalk"

    def __init__(self, lr: float, max_lr: float, history: Any, sharp: bool = True, valley: str = "") -> None:
        super().__init__(lr, max_lr, history, sharp, valley)
        self.lr, self.max_lr, self.history = lr, max_lr, history
        self.sharp = sharp
        self.valley = valley  # how the columns hold the limit down, if they do
        self.model: Any = None

    @property
    def path(self) -> Any:
        return self.model and self.model.path

    @property
    def path_steps(self) -> Any:
        return self.model and self.model.path_steps

    def __str__(self) -> str:
        fault = f"is above the stable limit {self.max_lr:.5g} for this data"
        if not self.sharp:
            fault = f"is too high for this data, on which {self.max_lr:.2g} is safe"
        stable = self.max_lr / 2 if self.sharp else self.max_lr  # at the limit itself, a descent bounces for ever
        remedy = f"Lower it: try {option('lr', float(f'{stable:.2g}'))}, or use fit"
        if self.valley:
            remedy += f". As {self.valley}, {option('standardize', True)} and {option('lr', None)} will go faster"
        return f"the descent diverges: the learning rate {self.lr:g} {fault}. {remedy}"


class ConvergenceWarning(UserWarning):
    """A descent ended short of the minimum."""

    __module__ = "gradwalk"


def _hold_as_floats(frozen: object, *names: str) -> None:
    """One NumPy float32 would bring all arithmetic with it down to single precision."""
    for name in names:
        object.__setattr__(frozen, name, float(getattr(frozen, name)))


def _require_positive(value: Any, name: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r:.60}")


def _require_fraction(value: Any, name: str) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ValueError(f"{name} must be at least 0 and less than 1, not {value!r:.60}")
