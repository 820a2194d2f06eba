"""Linear regression by gradient descent: `train` walks as the textbook does, and `fit` finds the optimum."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _kernels, _threads, reference  # noqa: F401  (the build and the thread limit are settled here, not later)
from ._errors import DataWarning
from .reference import ConvergenceWarning, DivergenceError, Huber, Quantile

__version__ = "0.1.0"

# Each of these loads on first use, so that importing the package costs next to nothing.
_HOMES = {
    "_compare": ["compare"],
    "_curve": ["loss_curve"],
    "_explore": ["explore"],
    "_functions": ["gradient", "loss", "loss_and_gradient", "predict"],
    "_model": ["Model", "load"],
    "_tables": ["read", "scan"],
    "_trainers": ["fit", "hill_climb", "train"],
}

if TYPE_CHECKING:
    from . import plot as plot
    from . import sklearn as sklearn
    from ._compare import compare
    from ._curve import loss_curve
    from ._explore import explore
    from ._functions import gradient, loss, loss_and_gradient, predict
    from ._model import Model, load
    from ._tables import read, scan
    from ._trainers import fit, hill_climb, train
else:

    def __getattr__(name: str) -> object:
        if name in ("plot", "sklearn"):
            return import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


__all__ = [
    "ConvergenceWarning",
    "DataWarning",
    "DivergenceError",
    "Huber",
    "Model",
    "Quantile",
    "compare",
    "explore",
    "fit",
    "gradient",
    "hill_climb",
    "load",
    "loss",
    "loss_and_gradient",
    "loss_curve",
    "predict",
    "read",
    "reference",
    "scan",
    "train",
]
