"""A model for each target. With squared loss they share their passes over X, and one factorisation."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._api.driver import fit_data
from .._model.model import Model
from .._rows.arrays import as_array
from .._rows.targets import with_target
from .._runtime.errors import holding_warnings
from .._runtime.numbers import Floats
from .._runtime.options import is_frame, is_label
from .._runtime.pairing import check_row_order
from .._selection.choose import Fitted
from .._solvers.targets import minimise_targets
from .._sources.data import TableFacts, is_dask, is_table
from .fitter import Fitter
from .models import ByTarget, Models

if TYPE_CHECKING:
    from .._io.held import HeldTable


class TargetColumns(NamedTuple):
    """The targets of one call."""

    keys: list[Hashable]
    columns: list[Any]  # each a column's name, or one value a row
    whole: Any = None  # all of them, if they came as a 2-D array or a frame


def as_targets(X: Any, y: Any) -> TargetColumns | None:
    """The several targets that y stands for, or None if it is a single one."""
    if y is None or is_label(y):
        return None
    if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
        if not is_table(X):
            raise ValueError("y names columns, but X is not a table: give a 2-D array with one column a target")
        found = TargetColumns(list(y), list(y))
    elif is_frame(y):
        names = list(getattr(y, "column_names", y.columns))
        found = TargetColumns(names, [y[name] for name in names], y)
    elif getattr(y, "ndim", 1) == 2 or (isinstance(y, list | tuple) and y and np.ndim(y[0]) == 1):
        whole = y if is_dask(y) else as_array(y, "y")
        found = TargetColumns([*range(whole.shape[1])], [whole[:, at] for at in range(whole.shape[1])], whole)
    else:
        return None
    if not found.keys or len(set(found.keys)) < len(found.keys):
        raise ValueError(f"y must have at least one target, and none twice; it has {found.keys!r:.200}")
    return found


def fit_targets(X: Any, targets: TargetColumns, fitter: Fitter) -> Models:
    """A model for each target, in order."""
    named = targets.keys if targets.whole is None else []
    held = None
    if not is_dask(X):
        check_row_order(X, **fitter.roles(targets.whole))
        if is_table(X):
            from .tables import hold

            held = hold(X, fitter.roles(targets.columns[0]), fitter.dropping(named).options, named)
    rows = X if held is None else held.whole()
    fitter = fitter.dropping(named or _own_columns(X, held, targets))  # no target is a feature of another's model
    models = _fit_together(rows, held, targets, fitter) if fitter.settings.by_moments and not is_dask(X) else {}
    for key, column in zip(targets.keys, targets.columns, strict=True):
        if key not in models:
            models[key] = fitter.fit(key, rows, column)
    fitter.warn(models)
    return ByTarget({key: models[key] for key in targets.keys})


def _own_columns(X: Any, held: "HeldTable | None", targets: TargetColumns) -> list[Hashable]:
    """The columns of X that a frame of targets came from. On Dask, their names must do."""
    names = getattr(X, "columns", ()) if held is None else held.names
    namesakes = {
        key: y for key, y in zip(targets.keys, targets.columns, strict=True) if type(key) is str and key in names
    }
    if held is None or not namesakes:
        return list(namesakes) if is_dask(X) else []
    from .tables import is_made_from

    return [name for name, y in namesakes.items() if is_made_from(y, held, name)]


def _fit_together(X: Any, held: "HeldTable | None", targets: TargetColumns, fitter: Fitter) -> dict[Hashable, Model]:
    """The models of the targets that can share their passes. The rest are left for their own fits and messages."""
    keys, Y = _plain_targets(held, targets, fitter)
    if len(keys) < 2 or "~" in str(fitter.options.get("formula")).lstrip()[1:]:  # a formula may name a target
        return {}
    settings, models = fitter.settings, {}
    with holding_warnings() as of_reading, fitter.open(X, Y[:, 0]) as data:
        table = data.table
        if table and table.rows_dropped:
            from .._columns.training import Training
            from .tables import used_rows

            assert isinstance(table, Training)
            Y = Y[used_rows(table)]
        solutions = minimise_targets(data.source, Y, settings.objective, data.fit_bias, settings.tol)
        for key, y, solution in zip(keys, Y.T, solutions, strict=False):
            own = replace(data, source=with_target(data.source, y))
            if table and table.recipe:
                recipe = replace(table.recipe, target=key if isinstance(key, str) else "y")
                own.table = TableFacts(recipe, table.rows_dropped, table.missing_counts)
            with holding_warnings() as of_fit:
                models[key] = fit_data(own, settings, Fitted(solution))
            fitter.remarks[key] = of_reading + of_fit
    return models


def _plain_targets(held: "HeldTable | None", targets: TargetColumns, fitter: Fitter) -> tuple[list[Hashable], Floats]:
    """The targets that need no interpreting, and their values, shape (n, k)."""
    missing = fitter.options.get("missing")
    if held is not None and targets.whole is None:
        from .._columns.roles import rules_of
        from .tables import plain_columns

        columns = plain_columns(held, targets.keys, rules_of(missing))
        return list(columns), np.array(list(columns.values()), np.float64).T
    if missing is None:
        with suppress(ValueError):
            Y = as_array(targets.whole, "y")
            if held is None:  # beside an array, a NaN is an error
                return targets.keys, Y
            complete = np.isfinite(Y).all(axis=0)
            return list(compress(targets.keys, complete)), Y[:, complete]
    return [], np.empty((0, 0))
