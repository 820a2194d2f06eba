"""Dask collections as a source. Each partition runs the same kernels, and only answers travel."""

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from .._columns.batch import Batch
from .._columns.design import coded_ranges
from .._columns.groupings import groupings
from .._columns.plan import Coding, TablePlan
from .._columns.planning import make_plan
from .._columns.profile import Profile
from .._columns.recipe import Recipe
from .._columns.roles import Roles
from .._columns.row_counts import RowCounts, merged
from .._columns.training import columns_beside, load_beside
from .._io.dates import DateClues, year_first
from .._io.frames import PandasChunk, to_column
from .._io.names import Names
from .._io.table import Places
from .._rows.arrays import as_column, as_matrix
from .._rows.blocks import Block
from .._rows.question import Answer, Question
from .._rows.source import Source
from .._rows.timeline import TIME, Timeline
from .._runtime.options import is_label
from .labels import as_labels
from .partitions import Partitions, RowNumbering, is_array, whole_rows, without_rows

Result = TypeVar("Result")
Made: TypeAlias = tuple[Block, RowCounts]  # of a partition


class OnCluster(Source):
    """The rows of a Dask collection. Those with missing values are counted by the plan, or else by the first pass."""

    rows = stored = float("inf")

    def __init__(
        self, X: Any, given: Mapping[str, Any], options: Mapping[str, Any], coding: Coding, complete: bool
    ) -> None:
        self.plan: TablePlan | None = None
        self.row_counts: RowCounts | None = None
        self.numbered = False  # whether blocks know their first row's number, as folds need
        self.complete, self.fit_bias = complete, coding.fit_bias
        self.partitions = Partitions(X, {role: values for role, values in given.items() if not is_label(values)})
        if is_array(X) or X.ndim == 1:
            counted = self._check_array(X, given)
            self.labels, self.timeline = {role: each.times for role, each in counted.items()}, counted.get(TIME)
            self.columns = int(X.shape[1]) if X.ndim == 2 else 1
            self._block: Callable[..., Made] = partial(_array_block, self.labels)
        else:
            self.plan = plan = self._plan(X, given, options, coding)
            self.fit_bias, self.labels, self.timeline = plan.fit_bias, plan.label_values(), plan.timeline
            self.columns, self.categories = plan.recipe.width, coded_ranges(plan.recipe)
            self.groupings = groupings(plan.recipe)
            self._block = partial(_frame_block, plan, not self.row_counts)

    def _check_array(self, X: Any, given: Mapping[str, Any]) -> dict[str, Timeline]:
        """Each role's distinct labels with their counts, from one pass, once the arguments are checked."""
        if is_label(given.get("sample_weight")):
            raise ValueError("sample_weight must be a single column, one number a row")
        if "y" not in self.partitions.beside:
            raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
        if not 1 <= X.ndim <= 2:
            raise ValueError(f"X must be rows of features, with 1 or 2 dimensions; it has {X.ndim}")
        roles = [role for role in given if role not in ("y", "sample_weight")]
        for role in set(roles).difference(self.partitions.beside):
            as_labels(given[role], role, 0)  # refuses a name
        if not roles:
            return {}
        return self.partitions.gather(partial(_distinct_labels, roles), partial(merged, merge=Timeline.merge))

    def _plan(self, X: Any, given: Mapping[str, Any], options: Mapping[str, Any], coding: Coding) -> TablePlan:
        """The frame's plan. Numeric types settle it at once, but text, or a name that says id or date, takes a pass."""
        roles = Roles.of(list(map(str, X.columns)), given, options)

        def sweep(work: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]) -> Result:
            return self.partitions.gather(partial(_on_batch, roles, work), merge)

        types = X.dtypes.tolist()
        numeric = all(
            types[position].kind in ("fiu" if roles.formula else "fiub") for position in roles.positions.values()
        )
        settled = numeric and not (roles.as_text or roles.sketched or TIME in self.partitions.beside)
        profile = Profile() if settled else sweep(partial(Profile.of, sketched=roles.sketched), Profile.merge)
        if not (settled or profile.rows):
            RowCounts(()).report()
        plan, self.row_counts = make_plan(roles, profile, sweep, coding)
        if self.row_counts:
            plan.report(self.row_counts, self.complete)
        return plan

    def reduce(self, question: Question[Answer]) -> Answer:
        make, self.numbered = self._block, self.numbered or question.numbered

        def ask(made: Made, first_row: int | None = None) -> tuple[Answer, RowCounts]:
            block = copy(made[0])
            if first_row is not None:
                block.first, block.where = first_row, ""  # an error then gives the row's number among all
            # Arrays that came off the network may not be aligned. The worker's other threads have their own partitions.
            return deepcopy(question).answer_serially(block), made[1]

        def merge(left: tuple[Answer, RowCounts], right: tuple[Answer, RowCounts]) -> tuple[Answer, RowCounts]:
            return question.merge(left[0], right[0]), left[1].merge(right[1])

        if self.numbered:
            known = self.row_counts.sizes if self.row_counts else None if self.plan else self.partitions.lengths
            answer, row_counts = self.partitions.gather(
                make, merge, RowNumbering(lambda made: made[1].rows, ask, known)
            )
        else:
            answer, row_counts = self.partitions.gather(lambda *rows, **beside: ask(make(*rows, **beside)), merge)
        if not self.row_counts:
            self.row_counts = row_counts
            (self.plan.report if self.plan else RowCounts.report)(row_counts, self.complete)
        return answer

    def rows_labelled(self, role: str, code: int) -> tuple[Any, dict[str, Any]]:
        """The rows with one label, as a lazy X and its part of what was given beside X. None is left out."""

        def has_label(where: str, X: Any, **beside: Any) -> Any:
            if plan:
                (encoding, _), _ = _on_batch(plan.roles, plan.encode, where, X, **beside)
                return encoding.by_role[role] == code
            return make(where, X, **beside)[0].labels[role] == code

        plan, make = self.plan, self._block
        return self.partitions.rows_where(has_label)

    @property
    def recipe(self) -> Recipe | None:
        return (self.row_counts or RowCounts(())).covered(self.plan.recipe) if self.plan else None

    @property
    def rows_dropped(self) -> int:
        return self.row_counts.rows_dropped if self.row_counts else 0

    @property
    def missing_counts(self) -> Mapping[str, int]:
        return self.row_counts.missing_counts if self.row_counts else {}


def _on_batch(roles: Roles, work: Callable[[Batch], Result], where: str, X: Any, **beside: Any) -> Result:
    places = Places(X.index, f"{where}, row")
    batch = roles.load(PandasChunk(X, places))
    return work(batch.plus(load_beside(roles, columns_beside(roles, beside), places).columns))


def _frame_block(plan: TablePlan, measured: bool, where: str, X: Any, **beside: Any) -> Made:
    """A partition's block and counts. These hold the inputs' ranges if they are to be `measured`."""
    rows, row_counts = _on_batch(plan.roles, plan.encode, where, X, **beside)
    if measured:
        row_counts = replace(row_counts, ranges=rows.encoding.ranges(plan.recipe.inputs, rows.chosen))
    return plan.block([rows], where=f" of {where}"), row_counts


def _distinct_labels(roles: list[str], where: str, X: Any, **beside: Any) -> dict[str, Timeline]:
    return {role: Timeline.of(as_labels(beside[role], role, X.shape[0])) for role in roles if X.shape[0]}


def _array_block(labels: Mapping[str, Any], where: str, X: Any, **beside: Any) -> Made:
    X = as_matrix(X)
    rows = X.shape[0]
    y, s = (as_column(beside[role], role, rows) if role in beside else None for role in ("y", "sample_weight"))
    codes = {
        role: distinct.searchsorted(as_labels(beside[role], role, rows).astype(distinct.dtype)).astype(np.int32)
        for role, distinct in labels.items()
    }
    return Block.of(X, y, s, f" of {where}", labels=codes), RowCounts((rows,))


def with_dates_settled(X: Any, recipe: Recipe | None) -> Any:
    """New rows, with dates like 01/02/2024 written year first, so that no partition settles their order for itself.

    It takes a pass over each column of text whose order the model's training dates did not settle.
    """
    if is_array(X) or X.ndim == 1 or not recipe:
        return X
    names = Names([*map(str, X.columns)])
    for source in recipe.inputs:
        for label in X.columns[names.matches(source.name)] if source.kind == "date" and not source.style else ():
            if X[label].dtype.kind in "OU" and (order := _date_order(X[label], source.name)):
                X = X.map_partitions(_year_first, label, order, meta=without_rows(X))
    return X


def _date_order(column: Any, name: str) -> str | None:
    clues = Partitions(column, {}).gather(
        lambda _, cells: DateClues.of_column(to_column(cells, name)), lambda *both: DateClues.merged(both)
    )
    return clues.order(name)


def _year_first(frame: pd.DataFrame, label: Any, order: str) -> pd.DataFrame:
    spelt = {cell: year_first(cell.strip(), order) for cell in frame[label].unique() if isinstance(cell, str)}
    frame = frame.copy(deep=False)
    frame[label] = frame[label].astype(object).map(lambda cell: spelt.get(cell, cell))
    return frame


def lazily(X: Any, predict: Callable[[Any], Any], features: int) -> Any:
    """A lazy array or series of one number a row."""
    _check_width(X, features)
    if is_array(X):
        return whole_rows(X).map_blocks(predict, drop_axis=[1] * (X.ndim - 1), meta=np.empty(0))
    meta = ("prediction", "float64")
    return X.map_partitions(lambda frame: pd.Series(predict(frame), frame.index, name="prediction"), meta=meta)


def lazy_table(X: Any, measure: Callable[[Any], Any], features: int, columns: list[str]) -> Any:
    """A lazy frame with these columns, whose numbers `measure` makes of each partition's rows."""
    _check_width(X, features)
    meta = pd.DataFrame(np.empty((0, len(columns))), columns=columns)
    if not is_array(X):
        return X.map_partitions(lambda frame: pd.DataFrame(measure(frame), frame.index, columns), meta=meta)
    rows = whole_rows(X if X.ndim == 2 else X[:, None])
    numbers = rows.map_blocks(measure, chunks=(rows.chunks[0], len(columns)), meta=meta.to_numpy())
    return numbers.to_dask_dataframe(columns, meta=meta)


def _check_width(X: Any, features: int) -> None:
    if (X.ndim == 1 and features > 1) or (is_array(X) and X.ndim == 2 and X.shape[1] != features):
        raise ValueError(f"X must have {features} column(s), one for each weight; its shape is {X.shape}")


def side_by_side(columns: Mapping[Any, Any]) -> Any:
    """Lazy arrays as one array, or lazy series as one frame."""
    if is_array(next(iter(columns.values()))):
        import dask.array as da

        return da.stack(list(columns.values()), axis=-1, allow_unknown_chunksizes=True)  # type: ignore[no-untyped-call]
    (name, first), *others = ((str(name), column) for name, column in columns.items())
    return first.to_frame(name).assign(**dict(others))
