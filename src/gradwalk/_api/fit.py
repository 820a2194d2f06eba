"""`fit`: check the input once, find the minimum, and return a Model."""

from typing import Any, Unpack

from .._inference.kinds import ErrorKind
from .._model.model import Model
from .._plain.plan import MOST_ITERATIONS
from .._runtime.errors import warn
from .._runtime.numbers import as_count, as_number
from .._runtime.options import check_names
from .._solvers.solution import Solution
from .._sources.data import open_data
from ..reference import ConvergenceWarning
from .assemble import assemble
from .options import FitOptions
from .start import as_start
from .tuning import Tuning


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

    `cv` folds measure `held_out`, and choose `l1` or `l2` where it is "auto". `bounds` is (lower, upper) for every
    weight, or a dict of them by column. With `standardize`, penalties do not depend on the features' units.

    Other options: `loss`, `sample_weight`, `errors`, `cluster`;
    and for a table `features`, `drop`, `categorical`, `missing`, `impute`, `baseline`, `date_format`, `formula`.
    """
    check_names(options, FitOptions)
    tuning = Tuning.checked(options)
    errors = ErrorKind.checked(options, tuning.objective.row_loss)
    tol = 0.0 if tol is None else as_number(tol, "tol", least=0)
    if max_iterations is not None:
        max_iterations = as_count(max_iterations, "max_iterations", MOST_ITERATIONS)
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        point = as_start(start, data.source.columns, data.fit_bias)
        solution, held_out, penalty_search = tuning.fit(data, data.fit_bias, point, tol, max_iterations)
        warn_if_short(solution)
        return assemble(data, solution, errors, held_out=held_out, penalty_search=penalty_search)


def warn_if_short(solution: Solution) -> None:
    if not solution.converged:
        warn(f"fit {solution.stop_reason}", ConvergenceWarning)
