"""A block as a matrix, under a recipe."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .blocks import Block, Column, Numbers, Text, side_by_side, to_text
from .cells import Kind, not_a_number
from .dates import only_order, parse_days, possible_orders
from .names import key, show
from .recipe import Input, Recipe

Mask = NDArray[np.bool_]
GAP, UNSEEN = -1, -2  # in place of a level's number

PART_CELLS = 1 << 19  # 4 MB of a matrix at a time: it stays in the cache between being built and being used
SPARSE_FEATURES, SPARSE_RATIO = 32, 8  # sparse rows pay past this many features, and this many for each column


class Values(NamedTuple):
    """One column's numbers, or its levels' numbers, and the rows that have none."""

    name: str
    array: NDArray[Any]
    gaps: Mask | None = None
    unseen: Mask | None = None


def numbers(block: Block, role: str) -> Values:
    column = block.columns[role]
    if isinstance(column, Numbers):
        if column.dated:
            raise ValueError(f"column {show(column.name)} holds dates or times, where numbers are expected")
        return Values(column.name, column.values, np.isnan(column.values) if column.gaps else None)
    if stray := block.first(column, column.kinds > Kind.TRUTH):
        raise not_a_number(stray, bool((column.kinds == Kind.MISMARKED).any()))
    values = column.values[column.codes]
    return Values(column.name, values, np.isnan(values))


def input_values(recipe: Recipe, block: Block) -> list[Values]:
    return [
        _levels(recipe.level_numbers[each.name], block.columns[each.name])
        if each.kind == "category"
        else _days(each, block)
        if each.kind == "date"
        else numbers(block, each.name)
        for each in recipe.inputs
    ]


def faulty_rows(columns: list[Values]) -> Mask | None:
    """The rows with a gap or an unseen level, or None if there are none."""
    faulty = None
    for column in columns:
        for mask in (column.gaps, column.unseen):
            if mask is not None and mask.any():
                faulty = mask if faulty is None else faulty | mask
    return faulty


def build(recipe: Recipe, arrays: list[NDArray[Any]]) -> Any:
    """The matrix of features, from one array for each input: a view if possible, else dense or sparse."""
    if (view := as_view(recipe, arrays)) is not None:
        return view
    if _is_sparse(recipe):
        return _sparse(recipe, arrays)
    dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
    X = np.empty((len(arrays[0]), len(recipe.features)), dtype, order="F")
    start = 0
    for each, array in zip(recipe.inputs, arrays, strict=True):
        if each.levels:
            X.T[start : start + len(each.levels) - 1] = array == np.arange(1, len(each.levels))[:, None]
            start += len(each.levels) - 1
        else:
            X[:, start] = array
            start += 1
    return X


def as_view(recipe: Recipe, arrays: list[NDArray[Any]]) -> NDArray[Any] | None:
    view = None if recipe.level_numbers else side_by_side(arrays)
    return view if view is not None and view.flags.forc and view.flags.aligned else None


def split(recipe: Recipe, block: Block) -> Iterator[Block]:
    """The block in parts whose matrices take a few megabytes, or whole if its matrix takes no memory."""
    size = max(256, PART_CELLS // len(recipe.inputs if _is_sparse(recipe) else recipe.features))
    if len(block) <= size or _needs_no_copy(recipe, block):
        yield block
    else:
        yield from (block[start : start + size] for start in range(0, len(block), size))


def _needs_no_copy(recipe: Recipe, block: Block) -> bool:
    columns = [block.columns[each.name] for each in recipe.inputs]
    arrays = [column.values for column in columns if isinstance(column, Numbers)]
    gaps = any(isinstance(column, Numbers) and column.gaps for column in block.columns.values())
    return not gaps and len(arrays) == len(columns) and as_view(recipe, arrays) is not None


def _is_sparse(recipe: Recipe) -> bool:
    return len(recipe.features) > max(SPARSE_FEATURES, SPARSE_RATIO * len(recipe.inputs))


def _sparse(recipe: Recipe, arrays: list[NDArray[Any]]) -> Any:
    from scipy.sparse import csr_array

    rows, width = len(arrays[0]), len(arrays)
    data, indices = np.empty((rows, width)), np.empty((rows, width), np.int32)
    start = 0
    for i, (each, array) in enumerate(zip(recipe.inputs, arrays, strict=True)):
        data[:, i] = array > 0 if each.levels else array
        indices[:, i] = start + array - 1 if each.levels else start
        start += len(each.levels) - 1 if each.levels else 1
    stored = data != 0
    starts = np.concatenate([[0], stored.sum(axis=1).cumsum()]).astype(np.int32 if data.size < 2**31 else np.int64)
    return csr_array((data[stored], indices[stored], starts), shape=(rows, start))


def _levels(known: dict[str, int], column: Column) -> Values:
    text = _as_text(column)
    found = [
        known.get(key(cell), GAP if kind <= Kind.GAP else UNSEEN)
        for cell, kind in zip(text.cells, text.kinds.tolist(), strict=True)
    ]
    levels = np.array(found, np.int32)[text.codes]
    return Values(text.name, levels, levels == GAP, levels == UNSEEN)


def _days(each: Input, block: Block) -> Values:
    column = block.columns[each.name]
    if isinstance(column, Numbers) and column.dated:
        return Values(column.name, column.values, np.isnan(column.values))
    text = _as_text(column)
    order = each.order or only_order(possible_orders(text.cells), show(text.name))
    days = parse_days(text.cells, order)
    if stray := block.first(text, np.isnan(days) & (text.kinds > Kind.GAP)):
        raise ValueError(f"{stray} is not a {f'{order} ' if order else ''}date; write it like 2024-01-31")
    return Values(text.name, days[text.codes], np.isnan(days)[text.codes])


def _as_text(column: Column) -> Text:
    return column if isinstance(column, Text) else to_text(column.name, column.values)
