"""`explore`: `train` with its settings on sliders, for a notebook."""

from typing import TYPE_CHECKING, Any, Unpack

from .._columns.options import ColumnOptions
from .._plain.terms import Optimizer
from .._runtime.errors import needs_extra
from .._runtime.numbers import as_count, as_number
from .._runtime.options import check_names

if TYPE_CHECKING:
    from ipywidgets import Widget

MOST_ITERATIONS = 1_000_000  # the slider's end: more would keep the user waiting


def explore(
    X: Any,
    y: Any = None,
    *,
    iterations: int = 1000,
    lr: float | None = None,
    fit_bias: bool = True,
    optimizer: Optimizer = None,
    batch_size: int | None = None,
    standardize: bool = False,
    **options: Unpack[ColumnOptions],
) -> "Widget":
    """A widget to try the settings of a descent, and watch its path and its prediction beside `fit`'s.

    The arguments are those of `train`, and set where the controls start.
    """
    with needs_extra("notebook"):
        import ipywidgets  # noqa: F401
        import matplotlib  # noqa: F401
    from .experiment import Experiment, Settings
    from .view import View

    check_names(options, ColumnOptions)
    settings = Settings(
        iterations=max(as_count(iterations, "iterations", MOST_ITERATIONS), 1),
        lr=None if lr is None else as_number(lr, "lr, the learning rate,", positive=True),
        fit_bias=bool(fit_bias),
        optimizer=optimizer,
        batch_size=batch_size,
        standardize=bool(standardize),
    )
    return View(Experiment(X, y, options, settings.fit_bias), settings, MOST_ITERATIONS).widget
