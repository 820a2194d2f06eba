"""A table made ready for training: one reading gives the recipe, and parts of complete rows on demand."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._columns.options import ColumnOptions
from .._runtime.errors import DataWarning, warn
from .._runtime.options import is_label
from .._runtime.parallel import tree_reduce
from .._runtime.text import listed
from . import matrix
from .blocks import TARGET, WEIGHT, Block, Numbers, load
from .chunks import Chunk, Table, Wanted
from .files import open_table
from .names import show
from .plain import plain_rows
from .recipe import Input, Recipe
from .spool import Spool
from .surveys import Choice, Survey
from .tallies import Tally
from .totals import map_without_totals

Rows: TypeAlias = tuple[Any, NDArray[np.float64], NDArray[np.float64] | None]  # X, y, sample weights


@dataclass(frozen=True)
class Census:
    """How many rows are complete, which columns cost the others, and which levels the complete ones hold."""

    rows: int
    rows_dropped: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    levels: dict[str, frozenset[str]] = field(default_factory=dict)

    def merge(self, other: "Census") -> "Census":
        levels = {name: seen | other.levels[name] for name, seen in self.levels.items()}
        return Census(self.rows + other.rows, self.rows_dropped + other.rows_dropped, self.gaps + other.gaps, levels)

    def narrow(self, recipe: Recipe) -> Recipe:
        """The recipe without levels that only dropped rows held: nothing can be learnt about those."""
        if not (self.rows and self.rows_dropped and self.levels):
            return recipe
        inputs = tuple(
            each._replace(levels=tuple(level for level in each.levels if level in self.levels[each.name]))
            for each in recipe.inputs
        )
        narrowed = replace(recipe, inputs=inputs)
        if not narrowed.features:
            raise ValueError("no feature is left: every category has only one level in the complete rows")
        return narrowed

    def report(self, complete: bool = False) -> None:
        """Warn of dropped rows. Raise if there are no others, or if the table had to be `complete`."""
        causes = listed([f"{show(name)} ({count:,})" for name, count in self.gaps.most_common()])
        if complete and self.rows_dropped:
            raise ValueError(f"the table has NaN or other gaps, in {causes}; only the trainers leave such rows out")
        if not self.rows:
            why = f": each has a gap, in {causes}; leave columns out with drop= / --drop" if causes else ""
            raise ValueError(f"the table has no rows to train on{why}")
        if self.rows_dropped:
            total = self.rows + self.rows_dropped
            warn(f"left out {self.rows_dropped:,} of {total:,} rows for gaps in {causes}", DataWarning)


@dataclass(frozen=True)
class Training:
    recipe: Recipe
    rows: int
    rows_dropped: int
    gaps: dict[str, int]  # column → rows with a gap in it
    parts: Sequence[Callable[[], Rows]]  # each gives at least one row, any number of times, on any thread
    close: Callable[[], None]  # frees the temporary file, if there is one


def prepare(
    table: Any, y: Any = None, sample_weight: Any = None, complete: bool = False, **columns: Unpack[ColumnOptions]
) -> Training:
    """Read a table once, and decide what its columns become."""
    spool = Spool()
    try:
        with open_table(table) as opened:
            choice = Choice.of(opened.names, y, sample_weight, columns)
            if plain := plain_rows(opened.frame, choice, y, sample_weight):
                recipe = choice.recipe((Input(role) for role in choice.roles if role not in (TARGET, WEIGHT)), {})
                return Training(recipe, len(plain[1]), 0, {}, [lambda: plain], spool.close)
            outside = {
                role: _outside(name, values, choice.missing)
                for role, name, values in (
                    (TARGET, choice.target, y),
                    (WEIGHT, "sample_weight", sample_weight),
                )
                if values is not None and not is_label(values)
            }
            survey, blocks, sizes = _read(opened, choice, outside, spool)
        if not sum(sizes):
            Census(0).report()
        recipe = survey.recipe()
        if opened.in_memory:
            whole = list(matrix.split(recipe, blocks[0]()))
            blocks, sizes = [partial(whole.__getitem__, i) for i in range(len(whole))], list(map(len, whole))
        census = Census(sum(sizes))
        if survey.has_gaps(recipe) or any(each.kind == "date" for each in recipe.inputs):
            counts = tree_reduce(lambda block: [select(recipe, block())[2]], blocks, list.__add__)
            census, sizes = tree_reduce(lambda count: count, counts, Census.merge), [count.rows for count in counts]
        census.report(complete)
        final = census.narrow(recipe)
    except BaseException:
        spool.close()
        raise
    parts = [partial(_part, final, block) for block, size in zip(blocks, sizes, strict=True) if size]
    return Training(final, census.rows, census.rows_dropped, dict(census.gaps), parts, spool.close)


def _read(
    table: Table, choice: Choice, outside: dict[str, Numbers], spool: Spool
) -> tuple[Survey, list[Callable[[], Block]], list[int]]:
    """The one pass over the table: its survey, its blocks and their sizes."""
    wanted = Wanted(
        as_text={choice.roles[name] for name in choice.categorical if name in choice.roles},
        unread=set(range(len(table.names))).difference(choice.roles.values()),
    )

    def understand(chunk: Chunk) -> tuple[Block, Survey]:
        # Taken after parsing, so it covers every column that the parser skipped.
        block = choice.load(chunk, wanted.unread.copy())
        return block, Survey.of(choice, block)

    survey: Survey | None = None
    blocks: list[Callable[[], Block]] = []
    sizes: list[int] = []
    rows = 0
    for block, part in map_without_totals(table, understand, wanted):
        if survey:
            for role in survey.crowded():  # threads that were ahead may have read it all the same
                wanted.unread.add(choice.roles[role])
                block.columns.pop(role, None)
                part.tallies.pop(role, None)
        for role, column in outside.items():
            if rows + len(block) <= len(column.values):
                block.columns[role] = column[rows : rows + len(block)]
                part.tallies[role] = Tally.of(block, role)
        if WEIGHT in block.columns and part.tallies[WEIGHT].numeric:
            sample_weights(block)
        survey = survey.merge(part) if survey else part
        blocks.append(partial(_same, block) if table.in_memory else spool.keep(block))
        sizes.append(len(block))
        rows += len(block)
    for column in outside.values():
        if len(column.values) != rows:
            raise ValueError(f"the table has {rows:,} rows, but {show(column.name)} has {len(column.values):,} values")
    assert survey
    return survey, blocks, sizes


def _same(block: Block) -> Block:
    return block


def _outside(name: str, values: Any, missing: Sequence[float]) -> Numbers:
    """A target or weights given beside the table, matched to its rows by position."""
    if np.ma.is_masked(values):
        raise ValueError(f"{show(name)} has masked values; use NaN for a gap")
    if not isinstance(values, pd.Series | pd.DataFrame):
        values = np.asarray(values)
    if values.ndim not in (1, 2) or values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{show(name)} must have one value a row, not the shape {values.shape}")
    column = matrix.numbers(load(Chunk(pd.DataFrame(values, copy=False)), [name], {name: 0}, missing), name)
    return Numbers(name, column.array, column.gaps is not None)


def sample_weights(block: Block) -> matrix.Values:
    weights = matrix.numbers(block, WEIGHT)
    if (negative := weights.array < 0).any():
        row = int(negative.argmax())
        raise ValueError(f"{block.place(row, weights.name)}: the sample weight {weights.array[row]} is negative")
    return weights


def select(recipe: Recipe, block: Block, count: bool = True) -> tuple[list[Any], list[Any], Census]:
    """The complete rows: an array for each input, arrays for the target and any weights, and their census."""
    columns = [*matrix.input_values(recipe, block), matrix.numbers(block, TARGET)]
    if WEIGHT in block.columns:
        columns.append(sample_weights(block))
    faulty = matrix.faulty_rows(columns)
    kept = None if faulty is None else np.flatnonzero(~faulty)
    arrays = [column.array if kept is None else column.array[kept] for column in columns]
    inputs, rest = arrays[: len(recipe.inputs)], arrays[len(recipe.inputs) :]
    gaps: Counter[str] = Counter()
    levels = {}
    if count:
        gaps += {column.name: int(column.gaps.sum()) for column in columns if column.gaps is not None}
        for each, array in zip(recipe.inputs, inputs, strict=True):
            if each.levels:
                levels[each.name] = frozenset(each.levels[i] for i in np.flatnonzero(np.bincount(array)))
    return inputs, rest, Census(len(rest[0]), len(block) - len(rest[0]), gaps, levels)


def to_rows(recipe: Recipe, inputs: list[Any], rest: list[Any]) -> Rows:
    y, *weights = (np.ascontiguousarray(array, np.float64) for array in rest)
    return matrix.build(recipe, inputs), y, weights[0] if weights else None


def _part(recipe: Recipe, block: Callable[[], Block]) -> Rows:
    return to_rows(recipe, *select(recipe, block(), count=False)[:2])
