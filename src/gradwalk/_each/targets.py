"""A model for each target. With squared loss they share one pass over X, and one factorisation."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._api.assemble import assemble
from .._api.fit import warn_if_short
from .._model.model import Model
from .._rows.arrays import as_array
from .._rows.targets import with_target
from .._runtime.numbers import as_number
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._solvers.targets import minimise_targets
from .._sources.data import is_dask, is_table, open_data
from .models import ByTarget, Models, TableFacts
from .request import Request, dropping, hold

if TYPE_CHECKING:
    from .._io.held import HeldTable


class TargetColumns(NamedTuple):
    keys: list[Hashable]
    columns: list[Any]  # each a column's name, or one value a row
    whole: Any = None  # all of them, if they came as a 2-D array or a frame


def as_targets(X: Any, y: Any) -> TargetColumns | None:
    """None for a single target."""
    if y is None or is_label(y):
        return None
    if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
        if not is_table(X):
            raise ValueError("y names columns, but X is not a table: give a 2-D array with one column a target")
        found = TargetColumns(list(y), list(y))
    elif hasattr(type(y), "columns"):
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


def fit_targets(X: Any, targets: TargetColumns, request: Request) -> Models:
    names = [column for column in targets.columns if is_label(column)]
    held = None
    if not is_dask(X):
        check_row_order(X, **request.given(targets.whole))
        if is_table(X):
            held = hold(X, request.given(targets.columns[0]), {**request.options, **_others(request, names)}, names)
    rows = X if held is None else held.whole()
    models: dict[Hashable, Model] = {}
    if request.by_moments and not is_dask(X):
        models = _share(rows, held, targets, request)
    for key, column in zip(targets.keys, targets.columns, strict=True):
        if key not in models:
            others = _others(request, [name for name in names if name != key]) if names else {}
            models[key] = request.fit(key, rows, column, **others)
    request.warn(models)
    return ByTarget({key: models[key] for key in targets.keys})


def _others(request: Request, names: list[Any]) -> dict[str, Any]:
    """No target is a feature of another's model."""
    return dropping(request.options, names) if names else {}


def _share(X: Any, held: "HeldTable | None", targets: TargetColumns, request: Request) -> dict[Hashable, Model]:
    """Those targets that are plain numbers, with none missing. The rest are left for `fit`, and its messages."""
    keys, Y = _numbers(held, targets, request)
    if len(keys) < 2 or "~" in str(request.options.get("formula")).lstrip()[1:]:  # a formula may name a target
        return {}
    options = {**request.options, **_others(request, [name for name in targets.columns if is_label(name)])}
    first = Y[:, 0] if held is None else np.arange(float(len(Y)))  # a table's then tell which rows were kept
    with open_data(X, first, options, fit_bias=request.arguments["fit_bias"]) as data:
        if data.table and data.table.rows_dropped:
            Y = Y[data.source.collect().y.astype(np.intp)]
        tol = as_number(request.arguments["tol"] or 0.0, "tol", least=0)
        models = {}
        solutions = minimise_targets(data.source, Y, request.tuning.objective, data.fit_bias, tol)
        for key, y, solution in zip(keys, Y.T, solutions, strict=False):
            warn_if_short(solution)
            table = data.table
            if table and table.recipe:
                name = key if isinstance(key, str) else "y"
                table = TableFacts(replace(table.recipe, target=name), table.rows_dropped, table.missing_counts)
            models[key] = assemble(
                replace(data, source=with_target(data.source, y), table=table), solution, request.errors
            )
        return models


def _numbers(held: "HeldTable | None", targets: TargetColumns, request: Request) -> tuple[list[Hashable], Any]:
    """The targets that need no interpreting, and their values, shape (n, k)."""
    if targets.whole is not None:
        with suppress(ValueError):
            if request.options.get("missing") is None:
                return targets.keys, as_array(targets.whole, "y")
        return [], None
    from .._columns.batch import NumberColumn, load
    from .._columns.roles import rules_of
    from .._io.names import Names

    assert held is not None
    names, rules = Names(tuple(held.names)), rules_of(request.options.get("missing"))
    positions = {str(key): names.position(key) for key in targets.keys if key in held.names}
    batches = [load(chunk, positions, rules) for chunk in held.chunks]
    plain: dict[Hashable, Any] = {}
    for key in positions:
        columns = [each for batch in batches if isinstance(each := batch[key], NumberColumn)]
        if len(columns) == len(batches) and not any(each.missing or each.dated for each in columns):
            plain[key] = np.concatenate([each.values for each in columns])
    return list(plain), np.array(list(plain.values()), np.float64).T
