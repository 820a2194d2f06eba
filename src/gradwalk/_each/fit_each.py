"""The public call."""

from typing import Any, Unpack

from .._api.driver import FitSettings
from .._api.options import FitOptions
from .._runtime.options import are_names
from .._sources.data import is_table, named_as_table
from .by_group import flattened, only_column
from .fitter import Fitter
from .groups import fit_groups
from .models import Models
from .targets import as_targets, fit_targets


def fit_each(
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    **options: Unpack[FitOptions],
) -> Models:
    """One model for each group of rows, or for each target, as a read-only mapping. Each equals the separate `fit`.

    `by` is a column's name, or one label a row. Without it, `y` is a 2-D array, a frame or a list of column names.
    A group that cannot be fitted is left out with a warning, and `failed` says why. The other options are `fit`'s.
    """
    fitter = Fitter(options, fit_bias, FitSettings.checked(options, start, tol, max_iterations))
    X = named_as_table(X, y)
    targets = as_targets(X, y)
    by = only_column(by) if is_table(X) and are_names(by) else flattened(by)
    if by is not None:
        if targets and len(targets.keys) > 1:
            raise ValueError("fit_each takes several targets or by, not both: call it once for each target")
        return fit_groups(X, targets.columns[0] if targets else y, by, fitter)
    if targets is None:
        raise ValueError("fit_each needs by, or several targets: a 2-D y or a list of column names. For one, use fit")
    return fit_targets(X, targets, fitter)
