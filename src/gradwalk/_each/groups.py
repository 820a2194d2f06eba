"""A model for each group of rows."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._inference.covariance import CLASSICAL
from .._model.model import Model
from .._rows.labels import MomentsByLabel, rows_by_code
from .._rows.moments import moments
from .._rows.source import Source
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Indices
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import listed, printable
from .._solvers import stacked
from .._sources.data import Data, is_dask, is_table, open_data
from .._sources.memory import InMemory
from .by_group import ByGroup
from .request import NAMED_IN_WARNINGS, Request, dropping, hold
from .shared import Shared

if TYPE_CHECKING:
    from .._io.held import HeldTable

BY = "by"
MOMENTS_COPIES = 3  # making and merging a part's moments costs as much as so many copies of them
Group: TypeAlias = tuple[Hashable, Any, Mapping[str, Any]]  # its label, its X, and its part of what was given beside X


def fit_groups(X: Any, y: Any, by: Any, request: Request) -> ByGroup:
    given = request.given(y, by)
    held = None
    if is_table(X) and not is_dask(X):
        check_row_order(X, **given)
        held = hold(X, given, request.options, [])
    whole = X if held is None else held.whole()
    with open_data(whole, y, {**request.options, BY: by}, fit_bias=request.arguments["fit_bias"]) as data:
        shared = _share(data, request)
        labels = data.labels[BY].tolist()
        solved = np.zeros(len(labels), bool) if shared is None else shared.stack.solved
        entries: dict[Hashable, Model | int] = dict(zip(labels, range(len(labels)), strict=True))
        unsolved = [labels[code] for code in np.flatnonzero(~solved).tolist()]
        if held is None:
            groups = _of_dask(X, given, unsolved) if is_dask(X) else _of_array(data, given, labels, ~solved)
        elif unsolved or (data.table and data.table.rows_dropped):
            groups = _of_table(held, given, request, entries.keys() - unsolved)
        else:
            groups = iter(())
        failed = _fit_alone(groups, _leaving_out(data, by, request), request, entries)
    if not entries:
        raise ValueError(printable(f"no group could be fitted: {_reasons(failed)}"))
    if failed:
        warn(printable(f"{len(failed):,} group(s) could not be fitted: {_reasons(failed)}"), DataWarning)
    request.warn(entries, but_for="rows for missing values")  # the whole table has told of those
    if len(entries) > len(labels) - len(failed):  # groups that only a fit of their own found usable rows for
        entries = {key: entries[key] for key in sorted(entries, key=lambda key: (isinstance(key, str), key))}
    return ByGroup(by, entries, shared, failed)


def _reasons(failed: Mapping[Hashable, str]) -> str:
    return listed([f"{label} ({why})" for label, why in failed.items()], NAMED_IN_WARNINGS)


def _share(data: Data, request: Request) -> Shared | None:
    """Either way this reads every row, so that a bad value is an error with its place, and no failure of one group."""
    objective, source, count = request.tuning.objective, data.source, len(data.labels[BY])
    together = request.by_moments and objective.penalty.smooth and request.errors.name == CLASSICAL
    if not (together and source.columns <= stacked.MOST_FEATURES and _has_one_recipe(data)):
        moments(source, full=False)
        return None
    source = _in_few_parts(source, count)
    stack = stacked.Stack.solve(source.reduce(MomentsByLabel(BY, count)), objective, data.fit_bias)
    table, losses = data.table, None
    if table and table.rows_dropped:
        from .._columns.training import Training
        from .labels import losses_by_label

        if not isinstance(table, Training):
            return None
        losses = losses_by_label(table, BY)
    return Shared(stack, table.recipe if table else None, losses)


def _in_few_parts(source: Source, groups: int) -> Source:
    """Each part of a table has moments for every group. With many groups, one copy of the rows costs less."""
    if not source.collected and source.rows < np.inf:
        numbers = len(source.chunks()) * groups * (source.columns + 2) ** 2
        if MOMENTS_COPIES * numbers > source.stored:
            return InMemory(source.collect())
    return source


def _has_one_recipe(data: Data) -> bool:
    """Whether each group's own rows would give the same features. Levels, fills, knots and ids depend on the rows."""
    if not (data.table and (recipe := data.table.recipe)):
        return True
    from .._columns.profile import says_id

    plain = all(term.kind in ("number", "date") for term in recipe.terms)
    return plain and not any(source.fill is not None or says_id(source.name) for source in recipe.inputs)


def _leaving_out(data: Data, by: Any, request: Request) -> dict[str, Any]:
    """The labels' column is constant within a group. It stays only if the user made it a feature."""
    recipe = data.table.recipe if data.table else None
    if not (recipe and is_label(by)) or any(source.name == str(by) for source in recipe.inputs):
        return {}
    return dropping(request.options, [by])


def _fit_alone(
    groups: Iterator[Group], changed: Mapping[str, Any], request: Request, entries: dict[Hashable, Model | int]
) -> dict[Hashable, str]:
    """Enters each model, and returns why the others have none."""
    failed = {}
    for label, X, beside in groups:
        options = {role: values for role, values in beside.items() if role not in ("y", BY, "cluster2")}
        if "cluster2" in beside:
            options["cluster"] = [beside["cluster"], beside["cluster2"]]
        try:
            entries[label] = model = request.fit(label, X, beside.get("y"), **options, **changed)
        except ValueError as error:
            failed[label] = str(error)
        else:
            coefficients = len(model.weights) + model.fit_bias
            if model.rows < coefficients and not (model.objective.penalty or model.errors):
                failed[label] = f"{model.rows:,} row(s) for {coefficients:,} coefficients"
        if label in failed:
            entries.pop(label, None)
    return failed


def _beside(given: Mapping[str, Any]) -> Callable[[Indices], dict[str, Any]]:
    """Takes some rows of whatever was given as values."""
    columns = {
        role: values if is_label(values) else values.iloc if hasattr(values, "iloc") else np.asarray(values)
        for role, values in given.items()
        if role != BY
    }
    return lambda rows: {role: each if is_label(given[role]) else each[rows] for role, each in columns.items()}


def _of_array(data: Data, given: Mapping[str, Any], labels: list[Hashable], unsolved: Any) -> Iterator[Group]:
    if unsolved.any():
        whole, beside = data.source.collect(), _beside(given)
        for code, rows in rows_by_code(whole.labels[BY], np.flatnonzero(unsolved)):
            yield labels[code], whole.take(rows).X, beside(rows)


def _of_table(held: "HeldTable", given: Mapping[str, Any], request: Request, solved: set[Hashable]) -> Iterator[Group]:
    from .._columns.roles import rules_of
    from .labels import label_codes, label_levels, labels_as_batches

    rules = rules_of(request.options.get("missing"))
    batches = labels_as_batches(held, given[BY], rules)
    levels, beside = label_levels(batches, rules), _beside(given)
    labels = levels.values().tolist()
    wanted = [code for code, label in enumerate(labels) if label not in solved]
    for code, rows in rows_by_code(label_codes(levels, batches, rules), wanted):
        yield labels[code], held.rows(rows), beside(rows)


def _of_dask(X: Any, given: Mapping[str, Any], labels: list[Hashable]) -> Iterator[Group]:
    from .._sources.dask import rows_labelled

    for label in labels:
        yield label, *rows_labelled(X, given, BY, label)
