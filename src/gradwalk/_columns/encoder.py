"""A batch's columns as the numbers or level codes that the inputs call for, and the rows that have none."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._io.arrow import from_numpy, from_texts
from .._io.cells import CURRENCIES, Kind, clashing_units, interpret
from .._io.clock import in_zone, parse_clock
from .._io.dates import DateClues, number_days, parse_days
from .._io.names import show
from .._plain.spelling import option
from .._rows.timeline import TIME
from .._runtime.numbers import Floats, Indices, Mask
from .arithmetic import Values, evaluate, fault, gives_truths
from .batch import (
    DAYS,
    MOST_STRAYS,
    Batch,
    ColumnError,
    NumberColumn,
    Rules,
    TextColumn,
    mapped,
    name_of,
    to_text,
)
from .combinations import combined, of_codes
from .expression import COMBINE, Among, Column, Expression, children, columns_in, is_call
from .levels import MISSING, UNSEEN, Levels
from .recipe import Input
from .refusals import refuse
from .roles import Roles
from .texts import pick

_DASH = re.compile(rf"[ {CURRENCIES}]*[-−–—]+[ {CURRENCIES}]*").fullmatch


@dataclass
class Encoding:
    """The inputs of one batch. Those that stand in the batch's matrix are left there."""

    batch: Batch
    rules: Rules
    predicting: bool = False
    arrays: dict[object, NDArray[Any]] = field(default_factory=dict)  # by an input's key
    levels: dict[str, Levels] = field(default_factory=dict)  # of each column that is a category
    by_role: dict[str, NDArray[Any]] = field(default_factory=dict)  # the target, the sample weights and the labels
    missing: dict[str, Mask] = field(default_factory=dict)  # by key: rows that are lost for a missing value
    unseen: dict[object, Mask] = field(default_factory=dict)  # by an input's key: rows with a level that is new
    filled: dict[str, Mask] = field(default_factory=dict)  # rows whose missing number was imputed
    undefined: dict[Input, Mask] = field(default_factory=dict)  # rows in which an input cannot be computed
    errors: dict[str, ColumnError] = field(default_factory=dict)  # columns that cannot be read, and stand as ones

    @classmethod
    def for_training(
        cls, batch: Batch, roles: Roles, inputs: Iterable[Input], time: Input | None, threaded: bool = False
    ) -> Self:
        """These columns, the sample weights and the times. The caller must look at the `errors`."""
        encoding = cls(batch, roles.rules)
        encoding._read(inputs, threaded)
        if (key := roles.keys.get("sample_weight")) is not None:
            encoding.by_role["sample_weight"] = weights = encoding._numbers(Input(key), predicting=True)
            if (negative := weights < 0).any():
                row = int(negative.argmax())
                cause = f"{batch.place(key, row)}: the sample weight {weights[row]} is negative"
                encoding.errors[key] = ColumnError(cause)
        if time:  # a row that lacks one is lost, even if the same column is imputed as a feature
            encoding.by_role[TIME] = encoding._numbers(time, predicting=False)
        return encoding

    @classmethod
    def of(
        cls, batch: Batch, inputs: Sequence[Input], rules: Rules, *, predicting: bool = True, threaded: bool = False
    ) -> Self:
        """These columns alone, by default as new rows. One error names all that cannot be read."""
        encoding = cls(batch, rules, predicting)
        encoding._read(inputs, threaded)
        refuse(encoding.errors, (source.name for source in inputs))
        return encoding

    def __getitem__(self, source: Input) -> NDArray[Any]:
        found = self.arrays.get(source.key)
        return self.batch.matrix[:, self.batch.slots[source.name]] if found is None else found

    def ranges(self, inputs: Sequence[Input], rows: slice | Indices = slice(None)) -> Floats:
        """Each input's least and greatest value in all the rows or in some, shape (2, inputs).

        They are inf and −inf for a category, or where there is no value.
        """
        in_matrix = self.batch.slots if isinstance(rows, slice) else {}
        slots = [in_matrix.get(each.name, -1) if each.kind == "number" else -1 for each in inputs]
        ranges = self.batch.ranges.take(slots, axis=1) if in_matrix else np.empty((2, len(inputs)))
        for at in (at for at, slot in enumerate(slots) if slot < 0):
            ranges[:, at] = inf, -inf
            if inputs[at].kind != "category" and len(values := self[inputs[at]][rows]):
                ranges[:, at] = np.fmin(np.fmin.reduce(values), inf), np.fmax(np.fmax.reduce(values), -inf)
        return ranges

    def compute(self, sources: Sequence[Input], threaded: bool = False) -> None:
        """Add these computed inputs, once their columns are in."""

        def add(source: Input) -> None:
            if source.kind == "number":
                self.arrays[source.key] = self.computed_numbers(source)
                return
            self.arrays[source.key] = codes = source.levels.codes(self.computed_text(source), None, self.rules)
            if source.levels.shares is None and (unseen := self._unexplained(source, codes == UNSEEN)).any():
                self.unseen[source.key] = unseen

        mapped(add, sources, threaded)

    def computed_numbers(self, source: Input, part: Expression | None = None) -> Floats:
        """The values of a computed input, or of a part of it. They are zero in the rows that have none."""
        tree = part or source.expression
        assert tree
        values = np.asarray(evaluate(tree, self._leaf), np.float64)
        if (finite := np.isfinite(values)).all():
            return values
        if (undefined := self._unexplained(source, ~finite)).any():
            self.undefined[Input(source.name, expression=tree)] = undefined
        return np.where(finite, values, 0)

    def computed_text(self, source: Input) -> TextColumn:
        """The names of a computed category's levels."""

        def text(tree: Expression) -> TextColumn:
            if isinstance(tree, Column) and tree.read_as == "category":
                return of_codes(self.arrays[tree.name, "category"], self.levels[tree.name])
            values = self.computed_numbers(source, tree)
            return to_text(from_numpy(values == 1) if gives_truths(tree) else values + 0.0)

        whole = source.expression
        assert whole
        return combined(list(map(text, children(whole)))) if is_call(whole, COMBINE) else text(whole)

    def refuse_undefined(self, rows: slice | Indices) -> None:
        """Raise if an input cannot be computed in one of these rows, naming the first place and the cause."""
        for source in sorted(self.undefined, key=attrgetter("name")):  # threads add them in any order
            undefined = self.undefined[source]
            if source.expression and undefined[rows].any():
                row = int(np.arange(len(undefined))[rows][undefined[rows].argmax()])
                step, cause = fault(source.expression, partial(self._leaf, rows=row))
                blamed = children(step)[1] if is_call(step, "/") and columns_in(children(step)[1]) else step
                raise ValueError(f"{self.batch.place(columns_in(blamed)[0].name, row)}: {cause}, in {source.name}")

    def _leaf(self, leaf: Column | Among, rows: slice | int = slice(None)) -> Values:
        if isinstance(leaf, Column):
            return np.asarray(self[Input(leaf.name, leaf.read_as)][rows], np.float64)
        wanted = self.levels[leaf.column.name].by_name.find(from_texts(leaf.levels))
        return np.isin(self.arrays[leaf.column.name, "category"][rows], wanted[wanted >= 0]).astype(np.float64)

    def _unexplained(self, source: Input, rows: Mask) -> Mask:
        """These rows of a computed input, less those that are lost already for a missing value in its columns."""
        lost = any_of(self.missing[name] for name in source.columns if name in self.missing)
        return rows if lost is None else rows & ~lost

    def lose(self, key: str, rows: Mask) -> None:
        """Note that these rows have a missing value in this column."""
        if rows.any():
            self.missing[key] = rows

    def _read(self, inputs: Iterable[Input], threaded: bool) -> None:
        slots = self.batch.slots
        mapped(self._add, [each for each in inputs if each.name not in slots or each.kind != "number"], threaded)

    def _add(self, source: Input) -> None:
        name, batch = source.name, self.batch
        if source.kind != "category":
            self.arrays[source.key] = self._numbers(source, self.predicting)
            return
        self.levels[name] = levels = source.levels
        self.arrays[source.key] = codes = levels.codes(batch.text(name), batch.decimal, self.rules, self.predicting)
        if len(codes) and codes.min() < 0 and source.levels.shares is None:
            self.lose(name, codes == MISSING)
            if (unseen := codes == UNSEEN).any():
                self.unseen[source.key] = unseen

    def _numbers(self, source: Input, predicting: bool) -> NDArray[Any]:
        """A column's numbers or days, with its missing values noted or imputed."""
        batch, key = self.batch, source.name
        try:
            if isinstance(column := batch[key], NumberColumn) and column.infinite:
                raise ColumnError(f"{batch.place(key, int(np.isinf(column.values).argmax()))}: infinity is not allowed")
            column = (_read_days if source.kind == "date" else _read_numbers)(batch, source, self.rules, predicting)
        except ColumnError as error:
            self.errors[key] = error
            return np.ones(len(batch))
        if not column.missing:
            return column.values
        holes = np.isnan(column.values)
        if source.fill is None:
            self.missing[key] = holes
            return column.values
        self.filled[key] = holes
        return np.where(holes, source.fill, column.values)


def any_of(masks: Iterable[Mask]) -> Mask | None:
    """The rows that are in any of the masks, or None if there are no masks."""
    rows = None
    for mask in masks:
        rows = mask if rows is None else rows | mask
    return rows


def _read_numbers(batch: Batch, source: Input, rules: Rules, predicting: bool) -> NumberColumn:
    """A column as numbers. In predicting, one may go without its column's unit, or have a symbol where it had none."""
    key, column = source.name, batch[source.name]
    if isinstance(column, NumberColumn):
        if column.missing == len(batch) or (column.origin == "duration" and source.unit == DAYS):
            return column
        if column.dated:
            raise ColumnError(f"column {show(name_of(key))} holds dates or times, where numbers are expected")
        if not predicting and source.unit not in ("", *CURRENCIES):
            _check_units(source, {"": batch.place(key, int(np.isfinite(column.values).argmax()))})
        return column
    column = column.distinct()
    decimal = batch.decimal or (None if predicting else source.decimal)
    usual = (source.decimal or rules.decimal) if predicting else None
    kinds, values, units = interpret(column.cells, decimal, rules.whole_percent, usual)
    unread = (kinds > Kind.TRUTH) & ((kinds != Kind.QUANTITY) | (not source.unit))
    if stray := batch.first(key, column, unread):
        place, cell = stray
        if kinds[cell] == Kind.MISMARKED:
            marks = f"{option('decimal', '.')} or {option('decimal', ',')}"
            hint = "write the column with one mark" if decimal or batch.typed else f"read the file with {marks}"
            raise ColumnError(f"{place} is not clearly a number, as its decimal mark is in doubt ({hint})")
        hint = " (if the dash means zero, write 0)" if _DASH(column.cells[cell].as_py()) else ""
        raise ColumnError(f"{place} is not a finite number{hint}", _strays(column, unread), as_category=True)
    filled = kinds > Kind.MISSING
    if (found := set(units[filled]) - ({""} if predicting else set())) - {source.unit}:
        firsts = {unit: batch.first(key, column, filled & (units == unit)) for unit in sorted(found)}
        _check_units(source, {unit: first[0] for unit, first in firsts.items() if first}, predicting)
    values = column.by_row(values)
    return NumberColumn(values, 0 if filled.all() else int(np.count_nonzero(np.isnan(values))))


def _strays(column: TextColumn, unread: Mask) -> list[str]:
    """The unread cells that some row holds, up to one more than is worth listing."""
    return [cell.strip() for cell in pick(column.cells, unread & (column.totals() > 0))[: MOST_STRAYS + 1].to_pylist()]


def _check_units(source: Input, places: Mapping[str, str], predicting: bool = False) -> None:
    """Refuse a column in two units. `places` has a cell of each, with its place."""
    if source.unit or not predicting:
        places = {source.unit: "the training rows" if predicting else "the rest of the column", **places}
    if clash := clashing_units(places):
        named = " and ".join(show(unit) if unit else "none" for unit in clash)
        cause = f"{places[clash[1]]} is not in the unit of {places[clash[0]]} (the units are {named})"
        raise ColumnError(cause, as_category=True)


def _read_days(batch: Batch, source: Input, rules: Rules, predicting: bool) -> NumberColumn:
    """A column of dates as days since 1970-01-01."""
    column, style = batch[source.name], source.style
    if isinstance(column, NumberColumn):
        if column.zone and source.zone is not None:
            return column._replace(values=in_zone(column.values, source.zone or column.zone))
        if column.dated or column.missing == len(batch):
            return column
        if style and not style.endswith("-first"):
            values = number_days(column.values, style)
            if np.count_nonzero(np.isnan(values)) == column.missing:
                return NumberColumn(values, column.missing)
    if (reading := (source.name, style, source.zone)) not in batch.days:
        batch.days[reading] = _parse_days(batch, source, predicting)
    return batch.days[reading]


def _parse_days(batch: Batch, source: Input, predicting: bool) -> NumberColumn:
    text, style = batch.text(source.name).distinct(), source.style
    if style is None:  # the training dates did not depend on the order of day and month, but these may
        style = DateClues.of(text.cells).order(source.name)
    parse = parse_days if source.zone is None else partial(parse_clock, zone=source.zone)
    values = parse(text.cells, style)
    unread = np.flatnonzero(np.isnan(values))
    cells = [cell.strip() for cell in pick(text.cells, unread).to_pylist()]
    if predicting and style and "%" in style and len(unread):  # the year first is never in doubt
        values[unread] = parse([cell if cell[:4].isdecimal() else "" for cell in cells], None)
    wrong = np.isnan(values)
    wrong[unread] &= interpret(cells).kinds > Kind.MISSING
    if stray := batch.first(source.name, text, wrong):
        form = f"date like {show(style.partition(' since ')[0])}" if style and "%" in style else f"{style or ''} date"
        strays = [] if np.isnan(values).all() else _strays(text, wrong)
        raise ColumnError(f"{stray[0]} is not a {form.strip()} (write it like 2024-01-31)", strays)
    values = text.by_row(values)
    return NumberColumn(values, int(np.count_nonzero(np.isnan(values))))
