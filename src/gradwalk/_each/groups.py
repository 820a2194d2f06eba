"""A model for each group of rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._model.model import Model
from .._rows.labels import rows_by_code
from .._rows.moments import moments
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Indices
from .._runtime.options import is_frame, is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import listed, printable
from .._sources.data import Data, is_dask, is_table
from .._sources.labels import as_python
from .by_group import ByGroup
from .fitter import NAMED_IN_WARNINGS, Fitter
from .lines import ALONE
from .stacked import BY, StackedGroups, too_few_rows

if TYPE_CHECKING:
    from .._columns.recipe import Recipe
    from .._io.held import HeldTable


GroupRows: TypeAlias = tuple[int, Any, Mapping[str, Any]]  # a group's position, its X, and its part of each role


class Groups(NamedTuple):
    """All the groups, in the order of their labels."""

    labels: NDArray[Any]  # as they were read
    keys: list[Hashable]
    problems: Indices  # each one's number in the stack, or ALONE
    alone: Iterable[GroupRows]  # those that are not in the stack


def fit_groups(X: Any, y: Any, by: Any, fitter: Fitter) -> ByGroup:
    """A model for each label of `by`. The stack solves those groups that it can, and the rest are fitted alone."""
    by = by.name if _is_own_column(X, by) else by
    roles, held = fitter.roles(y, by), None
    if is_table(X) and not is_dask(X):
        from .tables import hold

        check_row_order(X, **roles)
        held = hold(X, roles, fitter.options)
    with fitter.with_options(by=by).open(X if held is None else held.whole(), y) as data:
        if stacked := StackedGroups.solve(data, fitter.settings):
            problems = stacked.problems()
        else:
            problems = np.full(len(data.labels[BY]), ALONE)
            moments(data.source, full=False)  # a bad value is then an error with its place, not one group's failure
        if held is not None:
            groups = _of_table(held, data, roles, problems)
        else:
            groups = _of_dask(X, data, roles, problems) if is_dask(X) else _of_array(data, roles, problems)
        whole = data.table.recipe if data.table else None
        if whole and is_label(by) and all(source.name != str(by) for source in whole.inputs):
            fitter = fitter.dropping([by])  # it is constant within a group, and stays only if it was asked for
        alone, failed, incomparable = _fit_alone(groups, whole, fitter)
    if stacked:
        failed |= stacked.failures(groups.keys, groups.problems)
        failed = {key: failed[key] for key in groups.keys if key in failed}
    reasons = listed([f"{key} ({why})" for key, why in failed.items()], NAMED_IN_WARNINGS)
    if len(failed) == len(groups.keys):
        raise ValueError(printable(f"no group could be fitted: {reasons}"))
    if failed:
        warn(printable(f"{len(failed):,} group(s) could not be fitted: {reasons}"), DataWarning)
    fitter.warn(alone, but_for="rows for missing values")  # the whole table has told of those

    column, name = (by, by) if is_label(by) else (None, getattr(by, "name", None))
    name, kept = "group" if name is None or name == "" else str(name), [key not in failed for key in groups.keys]
    problems = groups.problems[kept]
    models = dict(zip(compress(groups.keys, kept), problems.tolist(), strict=True)) | alone
    numbers, lines = (stacked.plain(problems), stacked.lines) if stacked else (problems, None)
    return ByGroup(name, column, models, groups.labels[kept], failed, incomparable, numbers, lines, stacked)


def _is_own_column(X: Any, by: Any) -> bool:
    """Whether these labels are a column of X. Labels derived from a column keep its name, so that is no proof."""
    names = X if isinstance(X, Mapping) else X.columns if is_frame(X) and hasattr(type(X), "shape") else ()
    if not (hasattr(by, "to_frame") and by.name in names):
        return False
    column = X[by.name]
    if is_dask(by):
        return is_dask(column) and column.__dask_keys__() == by.__dask_keys__()
    return type(column) is type(by) and column.equals(by)


def _fit_alone(
    groups: Groups, whole: "Recipe | None", fitter: Fitter
) -> tuple[dict[Hashable, Model], dict[Hashable, str], dict[Hashable, list[str]]]:
    """The models of the groups that are not in the stack, why any have none, and their incomparable coefficients."""
    models, failed, lacking, baselines = {}, {}, {}, None
    if whole and any(source.levels for source in whole.inputs):
        from .baselines import Baselines

        baselines = Baselines(whole)
    for position, X, roles in groups.alone:
        key = groups.keys[position]
        options = {role: roles[role] for role in ("sample_weight", "groups", "time") if role in roles}
        options["cluster"] = [roles[role] for role in ("cluster", "cluster2") if role in roles] or None
        if baselines and (asked := fitter.options.get("baseline")):
            options["baseline"] = baselines.usable(asked, X)
        try:
            models[key] = _with_enough_rows(fitter.with_options(**options).fit(key, X, roles.get("y")))
        except ValueError as error:
            failed[key] = str(error)
        else:
            lacking[key] = baselines.lacking(models[key], X) if baselines else set()
    return models, failed, baselines.incomparable(models, lacking) if baselines else {}


def _with_enough_rows(model: Model) -> Model:
    """The model, unless nothing but chance chose it among the lines through its few rows."""
    coefficients = len(model.weights) + model.fit_bias
    if model.rows < coefficients and not (model.objective.penalty or model.errors):
        raise ValueError(too_few_rows(model.rows, coefficients))
    return model


def _rows_alone(
    codes: Indices, problems: Indices, roles: Mapping[str, Any], take: Callable[[Indices], Any]
) -> Iterator[GroupRows]:
    """The rows of each group that is not in the stack. `codes` has each row's group, and `take` gives rows of X."""
    beside = {
        role: values.iloc if hasattr(values, "iloc") else values if hasattr(values, "to_frame") else np.asarray(values)
        for role, values in roles.items()
        if role != BY and not is_label(values)
    }
    for position, rows in rows_by_code(codes, np.flatnonzero(problems == ALONE)):
        yield position, take(rows), {**roles, **{role: values[rows] for role, values in beside.items()}}


def _of_array(data: Data, roles: Mapping[str, Any], problems: Indices) -> Groups:
    """The groups of a matrix in memory."""
    labels = data.labels[BY]
    alone: Iterable[GroupRows] = ()
    if ALONE in problems:
        block = data.source.collect()
        alone = _rows_alone(block.labels[BY], problems, roles, lambda rows: block.take(rows).X)
    return Groups(labels, as_python(labels), problems, alone)


def _of_table(held: "HeldTable", data: Data, roles: Mapping[str, Any], problems: Indices) -> Groups:
    """The groups of all the rows. One whose rows all lack some column can be fitted without that column."""
    from .tables import LabelColumn, as_keys, first_cells

    assert data.table
    assert data.table.recipe
    by, labels, rules = roles[BY], data.labels[BY], data.table.recipe.rules
    alone: Iterable[GroupRows] = ()
    if ALONE in problems or data.table.rows_dropped:
        column = LabelColumn.of(held, by, rules)
        levels = column.levels()
        of_used_rows, problems = problems, np.full(len(levels), ALONE)
        problems[LabelColumn.of_values(labels, rules).codes(levels)] = of_used_rows
        labels, alone = levels.values(), _rows_alone(column.codes(levels), problems, roles, held.rows)
    return Groups(labels, as_keys(labels, first_cells(held, by) if is_label(by) else by[:1]), problems, alone)


def _of_dask(X: Any, data: Data, roles: Mapping[str, Any], problems: Indices) -> Groups:
    """The groups of a Dask collection, whose rows stay lazy."""
    from .._io.names import Names
    from .._sources.partitions import without_rows
    from .tables import as_keys

    def alone() -> Iterator[GroupRows]:
        assert data.rows_labelled
        for code in np.flatnonzero(problems == ALONE).tolist():
            rows, beside = data.rows_labelled(BY, code)
            yield code, rows, {**roles, **beside}

    by, labels = roles[BY], data.labels[BY]
    if not is_frame(X):
        return Groups(labels, as_python(labels), problems, alone())
    column = X[X.columns[Names([*map(str, X.columns)]).position(by)]] if is_label(by) else by
    return Groups(labels, as_keys(labels, without_rows(column)), problems, alone())
