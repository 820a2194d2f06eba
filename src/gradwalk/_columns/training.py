"""A file or frame made ready for training: one reading gives the recipe, and parts of its usable rows on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._io import frames
from .._io.arrow import RawColumn
from .._io.names import show
from .._io.sources import open_table
from .._io.table import Chunk, Expected, Places, Table, Wanted
from .._io.totals import map_without_totals
from .._rows.blocks import Block
from .._runtime.options import is_label
from .._runtime.parallel import tree_reduce
from .batch import TALL, Batch, ParsedColumn, Result, Sweep, name_of, to_column
from .design import ChosenRows, as_view, part_rows
from .plan import Coding, TablePlan
from .planning import make_plan
from .profile import Profile
from .recipe import Recipe
from .roles import Roles, rules_of
from .row_counts import RowCounts
from .spill import Spill

Part: TypeAlias = Callable[[], Block]  # a run of the used rows, at least one, made any number of times on any thread


@dataclass(frozen=True)
class Training:
    """A table that is ready for training."""

    plan: TablePlan
    row_counts: RowCounts
    parts: Sequence[Part]
    sweep: Sweep  # over all the batches, with the rows that were dropped
    close: Callable[[], None]  # frees the temporary file, if there is one

    @property
    def recipe(self) -> Recipe:
        return self.plan.recipe

    @property
    def rows_dropped(self) -> int:
        return self.row_counts.rows_dropped

    @property
    def missing_counts(self) -> dict[str, int]:
        return self.row_counts.missing_counts


def prepare(
    table: Any, given: Mapping[str, Any], options: Mapping[str, Any], coding: Coding, complete: bool = False
) -> Training:
    """The table, read once. `given` has the target, the weights and any labels, each as a name or as values."""
    spill = Spill()
    try:
        with open_table(table, Expected(missing=frozenset(rules_of(options.get("missing")).missing_texts))) as opened:
            roles = Roles.of(opened.names, given, options, opened.index)
            outside = {role: values for role, values in given.items() if not is_label(values)}
            profile, batches = _read(opened, roles, columns_beside(roles, outside), spill)
        if not profile.rows:
            RowCounts(()).report()
        if decimal := opened.findings.decimal:
            roles = replace(roles, rules=replace(roles.rules, decimal=decimal))
        sweep = partial(_sweep, batches)
        plan, row_counts = make_plan(roles, profile, sweep, coding, always_count=True)
        assert row_counts
        plan.report(row_counts, complete)
        return Training(plan, row_counts, list(_parts(plan, batches, row_counts.sizes)), sweep, spill.close)
    except BaseException:
        spill.close()
        raise


def _sweep(
    batches: list[Callable[[], Batch]], work: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
) -> Result:
    return tree_reduce(lambda batch: work(batch()), batches, merge)


def columns_beside(roles: Roles, outside: Mapping[str, Any]) -> dict[str, RawColumn]:
    """Values given beside the table, by key, as columns."""
    columns = {}
    for role, values in outside.items():
        name = name_of(roles.keys[role])
        if np.ma.is_masked(values):
            raise ValueError(f"{show(name)} has masked values; use NaN for a missing value")
        if getattr(values, "ndim", 1) != 1 or hasattr(type(values), "columns") or _is_nested(values):
            values = np.asarray(values)
            if values.shape[1:] != (1,):
                raise ValueError(f"{show(name)} must have one value a row, not the shape {values.shape}")
            values = values[:, 0]
        columns[roles.keys[role]] = frames.to_column(values, name)
    return columns


def _is_nested(values: object) -> bool:
    return isinstance(values, list | tuple) and bool(values) and isinstance(values[0], list | np.ndarray)


def load_beside(roles: Roles, columns: Mapping[str, RawColumn], places: Places, first: int = 0) -> Batch:
    """The rows of `columns_beside` that go with these places. They are matched by position."""
    rows = slice(first, first + len(places))
    parsed = {key: to_column(raw[rows], None, roles.rules, key in roles.as_text) for key, raw in columns.items()}
    return Batch(places, None, parsed)


def _read(
    table: Table, roles: Roles, outside: dict[str, RawColumn], spill: Spill
) -> tuple[Profile, list[Callable[[], Batch]]]:
    """The one pass over the table: its profile and its batches."""
    wanted = Wanted(
        as_text={roles.positions[name] for name in roles.as_text if name in roles.positions},
        unread=set(range(len(table.names))).difference(roles.positions.values()),
    )

    def understand(chunk: Chunk) -> tuple[Callable[[], Batch], Places, Profile]:
        threaded = table.in_memory and len(chunk) >= TALL
        batch = roles.load(chunk, threaded)
        profile = Profile.of(batch, roles.sketched, threaded)
        return (lambda: batch) if table.in_memory else spill.keep(batch), batch.places, profile

    whole = Profile()
    batches: list[Callable[[], Batch]] = []
    for batch, places, profile in map_without_totals(table, understand, wanted):
        if outside and all(len(values) >= whole.rows + len(places) for values in outside.values()):
            extra = load_beside(roles, outside, places, whole.rows)
            batch = partial(_with_columns, batch, extra.columns)
            profile.columns.update(Profile.of(extra, frozenset()).columns)
        whole = whole.merge(profile)
        if len(places):
            batches.append(batch)
    for key, values in outside.items():
        if len(values) != whole.rows:
            raise ValueError(f"the table has {whole.rows:,} rows, but {show(name_of(key))} has {len(values):,} values")
    whole.notes = tuple(table.findings.notes)
    return whole, batches


def _with_columns(batch: Callable[[], Batch], columns: dict[str, ParsedColumn]) -> Batch:
    return batch().plus(columns)


def _parts(plan: TablePlan, batches: list[Callable[[], Batch]], sizes: Sequence[int]) -> Iterator[Part]:
    """The table's parts. A lone batch is encoded once and cut; several are encoded as needed, and small ones joined."""
    size = part_rows(plan.recipe)
    if len(batches) == 1:
        (encoding, chosen), _ = plan.encode(batches[0](), threaded=sizes[0] >= TALL)
        if isinstance(chosen, slice) and as_view(plan.recipe, encoding) is not None:
            size = sizes[0]  # it takes no memory
        for first in range(0, sizes[0], size):
            rows = slice(first, first + size)
            piece = ChosenRows(encoding, rows if isinstance(chosen, slice) else chosen[rows])
            yield partial(plan.block, [piece], first)
        return
    first, count, group = 0, 0, []
    for number, (batch, used) in enumerate(zip(batches, sizes, strict=True), 1):
        group += [batch] if used else []
        count += used
        if group and (4 * count >= size or number == len(batches)):
            yield partial(_block, plan, group, first)
            first, count, group = first + count, 0, []


def _block(plan: TablePlan, batches: list[Callable[[], Batch]], first: int) -> Block:
    return plan.block([plan.encode(batch())[0] for batch in batches], first)
