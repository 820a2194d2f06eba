"""New rows as a model's features: a matrix row for every input row, in order, a chunk at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import matrix
from .blocks import TARGET, Block, load, to_text
from .cells import Kind
from .chunks import Chunk, Expected, Table, Wanted
from .files import open_table
from .names import Names, key, numbered, show, show_all
from .recipe import Recipe


@dataclass(frozen=True)
class Encoded:
    X: Any  # unusable rows hold zeros
    usable: NDArray[np.bool_]
    problems: Counter[str]  # cause → rows
    y: NDArray[np.float64] | None  # NaN for a gap
    _kept: pd.DataFrame | None

    @property
    def kept(self) -> pd.DataFrame:
        """The columns to keep, as they were written."""
        return pd.DataFrame(index=range(len(self.usable))) if self._kept is None else self._kept


def encode(recipe: Recipe, table: Any, *, y: Hashable = None, keep: Iterable[Hashable] = ()) -> Iterator[Encoded]:
    """Yields at least once. `y` names the target's column: by default the recipe's, if it is there."""
    expected = Expected(frozenset(map(key, recipe.columns)), tuple(map(len, _headless_forms(recipe))))
    with open_table(table, expected) as opened:
        names = Names(_model_names(recipe, opened))
        own = Names(opened.names)

        def position(label: Hashable) -> int:
            return (names if names.matches(label) else own).position(label)

        roles = {each.name: names.position(each.name) for each in recipe.inputs}
        target = [position(y)] if y is not None else names.matches(recipe.target)
        if len(target) != 1 or (y is None and target[0] in roles.values()):
            target = []
        kept = {str(label): position(label) for label in ([keep] if isinstance(keep, str) else keep)}
        as_text = {roles[each.name] for each in recipe.inputs if each.kind != "number"} | {*kept.values()}
        unread = set(range(len(names.all))) - {*roles.values(), *target, *kept.values()}

        def work(chunk: Chunk) -> Iterable[Encoded]:
            block = load(chunk, names.all, roles, recipe.missing, recipe.level_numbers)
            targets = _targets(recipe, chunk, names, target[0], strict=y is not None) if target else None
            copied = chunk.frame.iloc[:, [*kept.values()]].set_axis([*kept], axis=1) if kept else None
            if copied is not None and chunk.unit == "line":
                copied = copied.fillna("")
            results = _in_parts(recipe, block, targets, copied)
            return results if opened.in_memory else list(results)

        for results in opened.map(work, Wanted(as_text, unread, empty_rows=True)):
            yield from results


def _headless_forms(recipe: Recipe) -> list[list[str]]:
    """The columns that a table with no names may have."""
    whole = list(recipe.columns)
    is_feature = any(each.name == recipe.target for each in recipe.inputs)
    return [whole] if is_feature or recipe.target not in whole else [whole, [n for n in whole if n != recipe.target]]


def _model_names(recipe: Recipe, table: Table) -> list[str]:
    """The table's columns, under the names that the model knows them by."""
    names = list(table.names)
    forms = {len(form): form for form in _headless_forms(recipe)}
    if not table.headless:
        own = Names(names)
        absent = [each.name for each in recipe.inputs if not own.matches(each.name)]
        if not absent:
            return names
        counted = names == list(map(str, range(len(names)))) and not set(names) & set(recipe.columns)
        foreign = recipe.by_position and len(absent) == len(names) == len(recipe.inputs)
        if not (foreign or (counted and len(names) in forms)):
            raise ValueError(f"the model needs {show_all(absent)}, but the columns are {show_all(names)}")
    if len(names) not in forms:
        known = "" if list(recipe.columns) == numbered(len(recipe.columns)) else f" ({show_all(recipe.columns)})"
        raise ValueError(
            f"with no header, the table must have the {len(recipe.columns)} columns used in training{known},"
            f" or those less the target, but it has {len(names)}"
        )
    return forms[len(names)]


def _targets(recipe: Recipe, chunk: Chunk, names: Names, position: int, strict: bool) -> NDArray[np.float64]:
    """Unless the target was asked for, what cannot be read in it is a gap."""
    try:
        block = load(chunk, names.all, {TARGET: position}, recipe.missing)
        return np.asarray(matrix.numbers(block, TARGET).array, np.float64)
    except ValueError:
        if strict:
            raise
    text = to_text(recipe.target, chunk.frame.iloc[:, position], chunk.decimal, recipe.missing)
    return np.where(text.kinds == Kind.NUMBER, text.values, np.nan)[text.codes]


def _in_parts(
    recipe: Recipe, block: Block, targets: NDArray[np.float64] | None, kept: pd.DataFrame | None
) -> Iterator[Encoded]:
    start = 0
    for part in matrix.split(recipe, block):
        rows = slice(start, start := start + len(part))
        columns = matrix.input_values(recipe, part)
        faulty = matrix.faulty_rows(columns)
        arrays = [column.array if faulty is None else np.where(faulty, 0, column.array) for column in columns]
        problems = {
            f"{cause} in {show(column.name)}": int(mask.sum())
            for column in (() if faulty is None else columns)
            for cause, mask in (("a gap", column.gaps), ("an unseen category", column.unseen))
            if mask is not None and mask.any()
        }
        yield Encoded(
            matrix.build(recipe, arrays),
            np.ones(len(part), bool) if faulty is None else ~faulty,
            Counter(problems),
            None if targets is None else targets[rows],
            None if kept is None else kept.iloc[rows].reset_index(drop=True),
        )
