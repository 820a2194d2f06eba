"""A batch's columns as the numbers or level codes that the inputs call for, and the rows that have none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.cells import CURRENCIES, Kind, check_units, interpret, not_a_number
from .._io.dates import DateClues, number_days, parse_days
from .._io.names import show
from .._runtime.numbers import Floats
from .batch import Batch, NumberColumn, Rules, name_of
from .functions import transformed
from .levels import MISSING, UNSEEN
from .recipe import Input
from .texts import Mask

FEATURE_REMEDIES = ", leave the column out with drop= / --drop, or declare it categorical= / --categorical"


@dataclass
class Encoding:
    """The inputs of one batch. Those that stand in the batch's matrix are left there."""

    batch: Batch
    arrays: dict[tuple[str, str], NDArray[Any]] = field(default_factory=dict)  # by name and kind
    by_role: dict[str, NDArray[Any]] = field(default_factory=dict)  # the target, the sample weights and the labels
    missing: dict[str, Mask] = field(default_factory=dict)  # by key: rows that are lost for a missing value
    unseen: dict[str, Mask] = field(default_factory=dict)  # and for a level that training did not see
    filled: dict[str, Mask] = field(default_factory=dict)  # rows whose missing number was imputed

    def __getitem__(self, each: Input) -> NDArray[Any]:
        found = self.arrays.get((each.name, each.kind))
        return self.batch.matrix[:, self.batch.slots[each.name]] if found is None else found

    def add(self, each: Input, rules: Rules, predicting: bool = False) -> None:
        if each.kind == "category":
            values = each.levels.codes(self.batch.text(each.name), self.batch.decimal, rules, predicting)
            if len(values) and values.min() < 0 and each.levels.shares is None:
                _note(self.missing, each.name, values == MISSING)
                _note(self.unseen, each.name, values == UNSEEN)
        else:
            read = days if each.kind == "date" else numbers
            values, count, _ = read(self.batch, each, rules, predicting)
            if count and each.fill is None:
                self.missing[each.name] = np.isnan(values)
            elif count and each.fill is not None:
                self.filled[each.name] = np.isnan(values)
                values = np.where(self.filled[each.name], each.fill, values)
        self.arrays[each.name, each.kind] = values

    def outside_matrix(self, inputs: Iterable[Input]) -> list[Input]:
        slots = self.batch.slots
        return [each for each in inputs if each.name not in slots or each.kind != "number"]


def _note(masks: dict[str, Mask], key: str, mask: Mask) -> None:
    if mask.any():
        masks[key] = mask


def any_of(masks: Iterable[Mask]) -> Mask | None:
    """The rows that are in any of the masks, or None if there are no masks."""
    rows = None
    for mask in masks:
        rows = mask if rows is None else rows | mask
    return rows


def numbers(
    batch: Batch, each: Input, rules: Rules, predicting: bool = False, remedies: str | None = None
) -> NumberColumn:
    """In predicting, a number may go without its column's unit, and may have a symbol where the column had none."""
    key, column = each.name, batch[each.name]
    if isinstance(column, NumberColumn):
        if column.dated and column.missing < len(batch):
            raise ValueError(f"column {show(name_of(key))} holds dates or times, where numbers are expected")
        if not predicting and each.unit not in ("", *CURRENCIES) and column.missing < len(batch):
            _check_units(each, {"": batch.place(key, int(np.isfinite(column.values).argmax()))})
        return column
    column = column.distinct()
    kinds, values, units = interpret(column.cells, batch.decimal, rules.whole_percent)
    if stray := batch.first(key, column, (kinds > Kind.TRUTH) & ((kinds != Kind.QUANTITY) | (not each.unit))):
        remedies = remedies if remedies is not None else "" if predicting or key != name_of(key) else FEATURE_REMEDIES
        place, cell = stray
        raise not_a_number(place, column.cells[cell].as_py(), kinds[cell] == Kind.MISMARKED, remedies)
    filled = kinds > Kind.MISSING
    if (found := set(units[filled]) - ({""} if predicting else set())) - {each.unit}:
        firsts = {unit: batch.first(key, column, filled & (units == unit)) for unit in sorted(found)}
        _check_units(each, {unit: first[0] for unit, first in firsts.items() if first}, predicting)
    values = column.by_row(values)
    return NumberColumn(values, 0 if filled.all() else int(np.count_nonzero(np.isnan(values))))


def _check_units(each: Input, places: dict[str, str], predicting: bool = False) -> None:
    usual = places.get(each.unit, "the training rows" if predicting else "the rest of the column")
    check_units({each.unit: usual} | places if each.unit or not predicting else places)


def days(batch: Batch, each: Input, rules: Rules, predicting: bool = False) -> NumberColumn:
    column, style = batch[each.name], each.style
    if isinstance(column, NumberColumn) and (column.dated or column.missing == len(batch)):
        return column
    if isinstance(column, NumberColumn) and style and not style.endswith("-first"):
        values = number_days(column.values, style)
        if np.count_nonzero(np.isnan(values)) == column.missing:
            return NumberColumn(values, column.missing)
    text = batch.text(each.name).distinct()
    cells = [cell.strip() for cell in text.cells.to_pylist()]
    if style is None:  # the training dates did not depend on the order of day and month, but these may
        clues = DateClues.of(cells)
        orders = (clues.orders or frozenset()) - {"year-first"}
        style = min(orders) if len(orders) == 1 else clues.style(each.name) if clues.differ else None
    values = parse_days(cells, style)
    unread = np.flatnonzero(np.isnan(values))
    if predicting and style and "%" in style and len(unread):  # the year first is never in doubt
        values[unread] = parse_days([cells[at] if cells[at][:4].isdecimal() else "" for at in unread], None)
    wrong = np.isnan(values)
    wrong[unread] &= interpret([cells[at] for at in unread]).kinds > Kind.MISSING
    if stray := batch.first(each.name, text, wrong):
        form = f"date like {show(style.partition(' since ')[0])}" if style and "%" in style else f"{style or ''} date"
        raise ValueError(f"{stray[0]} is not a {form.strip()}; write it like 2024-01-31, or give date_format=")
    values = text.by_row(values)
    return NumberColumn(values, int(np.count_nonzero(np.isnan(values))))


def sample_weights(batch: Batch, key: str, rules: Rules) -> NumberColumn:
    weights = numbers(batch, Input(key), rules, predicting=True)
    if (negative := weights.values < 0).any():
        row = int(negative.argmax())
        raise ValueError(f"{batch.place(key, row)}: the sample weight {weights.values[row]} is negative")
    return weights


def transformed_rows(batch: Batch, key: str, values: NDArray[Any], transforms: Sequence[str], rows: Any) -> Floats:
    """`values` are those of these rows of the batch."""
    return transformed(values, transforms, lambda at: batch.place(key, int(np.arange(len(batch))[rows][at])))
