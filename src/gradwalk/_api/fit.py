"""`fit`: check the options once, open the data, and hand both to the driver."""

from typing import Any, Unpack

from .._model.model import Model
from .._sources.data import refuse_formula_as_data
from .chosen_terms import open_to_fit
from .driver import FitSettings, fit_data
from .options import FitOptions


def fit(
    X: Any,
    y: Any = None,
    *,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    **options: Unpack[FitOptions],
) -> Model:
    """The line that minimises the objective, in the data's own units, with nothing to tune.

    `start` = (weights, bias) warm-starts it. `tol` stops it once the objective is that near its minimum,
    relatively; by default it goes on to about rounding level. A fit that falls short warns.
    For a table, `y` may name a column, and defaults to the last.

    `cv` folds measure `held_out`, and choose `l1` or `l2` where it is "auto". Rows with one label in `groups` share a
    fold. With `time`, each fold is a span of time, and is predicted from earlier rows only.
    `bounds` is (lower, upper) for every weight, or a dict of them by column. With `standardize`, penalties do not
    depend on the features' units.

    `formula="auto"` chooses curves, categories and interactions for a table's columns; see `model.formula`.

    Other options: `loss`, `sample_weight`, `errors`, `cluster`;
    and for a table `features`, `drop`, `categorical`, `missing`, `impute`, `baseline`, `date_format`, `formula`.
    """
    refuse_formula_as_data(X, y)  # before `data=` is called an unknown option
    settings = FitSettings.checked(options, start, tol, max_iterations)
    with open_to_fit(X, y, options, fit_bias) as data:
        return fit_data(data, settings)
