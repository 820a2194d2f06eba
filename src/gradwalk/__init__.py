"""Linear regression by gradient descent: `train` walks as the textbook does, and `fit` finds the optimum."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._plain.terms import Adam, ConvergenceWarning, DivergenceError, Huber, Momentum, Quantile
from ._plain.version import __version__ as __version__
from ._runtime import threads as _threads  # noqa: F401  (settles the build and the thread limit now, not later)
from ._runtime.errors import DataWarning

# Each of these loads on first use, so that importing the package costs next to nothing.
_HOMES = {
    "_compare": ["compare"],
    "_api.curve": ["loss_curve"],
    "_each.fit_each": ["fit_each"],
    "_explore": ["explore"],
    "_api.functions": ["gradient", "loss", "loss_and_gradient"],
    "_model.model": ["Model"],
    "_each.load": ["load"],
    "_sources.prediction": ["predict"],
    "_columns.reading": ["read"],
    "_io.sources": ["scan"],
    "_api.fit": ["fit"],
    "_api.train": ["hill_climb", "train"],
}

if TYPE_CHECKING:
    from . import plot as plot
    from . import reference as reference
    from . import sklearn as sklearn
    from ._api.curve import loss_curve
    from ._api.fit import fit
    from ._api.functions import gradient, loss, loss_and_gradient
    from ._api.train import hill_climb, train
    from ._columns.reading import read
    from ._compare import compare
    from ._each.fit_each import fit_each
    from ._each.load import load
    from ._explore import explore
    from ._io.sources import scan
    from ._model.model import Model
    from ._sources.prediction import predict
else:

    def __getattr__(name: str) -> object:
        if name in ("plot", "reference", "sklearn"):
            return import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


__all__ = [
    "Adam",
    "ConvergenceWarning",
    "DataWarning",
    "DivergenceError",
    "Huber",
    "Model",
    "Momentum",
    "Quantile",
    "compare",
    "explore",
    "fit",
    "fit_each",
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
