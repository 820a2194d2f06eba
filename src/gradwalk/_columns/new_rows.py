"""New rows as a model's features: a matrix row for every input row, in order, a part at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.cells import Kind, interpret
from .._io.frames import HEADLESS, SMALL_CELLS, ListChunk, in_one_array, to_column
from .._io.names import Names, key, numbered, show, show_all
from .._io.sources import is_files, open_table
from .._io.table import Chunk, Expected, Places, Table, Wanted
from .._rows.arrays import frame_numbers
from .._rows.new_block import UNDEFINED, NewBlock
from .._runtime.numbers import Floats, Mask
from .batch import PART_CELLS, TALL, Rules, load
from .date_order import Orders, map_with_orders
from .design import ChosenRows, as_view, build, part_rows
from .encoder import Encoding, any_of
from .recipe import Input, Recipe
from .row_counts import count_masks


def new_blocks(
    recipe: Recipe,
    table: Any,
    *,
    y: Hashable = None,
    sample_weight: Hashable = None,
    keep: Iterable[Hashable] = (),
    features_only: bool = False,
) -> Iterator[NewBlock]:
    """The table's blocks, at least one. `y` and `sample_weight` name columns: by default the recipe's, if present."""
    with open_table(table, expected_of(recipe) if is_files(table) else None) as opened:
        names, own = _model_names(recipe, opened)

        def position(label: Hashable) -> int:
            return (names if names.matches(label) else own).position(label)

        def optional(label: str | None) -> int | None:
            found = [] if label is None or features_only else names.matches(label)
            return found[0] if len(found) == 1 else None

        positions = {source.name: names.position(source.name) for source in recipe.inputs}
        own_target = None if recipe.target in positions else recipe.target
        target = optional(own_target) if y is None else position(y)
        weight = optional(recipe.weight) if sample_weight is None else position(sample_weight)
        in_target: dict[str, Any] = {
            name: target if name == recipe.target else optional(name) if y is None else position(name)
            for name in (source.name for source in recipe.target_inputs)
        }
        kept = {str(label): position(label) for label in ([keep] if isinstance(keep, str) else keep)}
        categories = {source.name for source in recipe.inputs if source.kind == "category"}
        texts = {positions[source.name] for source in recipe.inputs if source.kind != "number"} | {*kept.values()}
        texts |= {in_target[source.name] for source in recipe.target_inputs if source.kind != "number"} - {None}
        unread = set(range(len(names.all))).difference(
            positions.values(), kept.values(), in_target.values(), [target, weight]
        )
        dates = {each.name: positions[each.name] for each in recipe.inputs if each.kind == "date" and not each.style}

        def work(chunk: Chunk, orders: Orders) -> Iterable[NewBlock]:
            threaded = opened.in_memory and len(chunk) >= TALL
            batch = load(chunk, positions, recipe.rules, categories, threaded=threaded)
            inputs = [each._replace(style=orders[each.name]) if each.name in orders else each for each in recipe.inputs]
            encoding = Encoding.of(batch, inputs, recipe.rules, threaded=threaded)
            encoding.compute(recipe.computed, threaded)
            if target is None or None in in_target.values():
                targets = None
            elif in_target:
                targets = _computed_targets(recipe, chunk, in_target, y is not None)
            else:
                targets = _targets(recipe, chunk, names.all[target], target, y is not None)
            weights = None if weight is None else _weights(recipe, chunk, names.all[weight], weight)
            copied = {name: chunk.column(at) for name, at in kept.items()}
            results = _in_parts(recipe, encoding, targets, weights, copied)
            return results if opened.in_memory else list(results)

        for results in map_with_orders(opened, work, Wanted(texts, unread, empty_rows=True), dates):
            yield from results


def read_cells(source: Input, rules: Rules, cells: list[Any]) -> NDArray[Any]:
    """The level codes or the days of some new cells of one column. None of them is imputed."""
    chunk = ListChunk([to_column(cells, source.name)], Places(range(len(cells))))
    batch = load(chunk, {source.name: 0}, rules, [source.name] if source.kind == "category" else [])
    return Encoding.of(batch, [source._replace(fill=None)], rules)[source]


def features_in_place(recipe: Recipe, frame: Any) -> Any:
    """A pandas frame's features, if they are numbers side by side, and else None. Their values are not checked."""
    if not (names := recipe.plain_names) or recipe.rules.missing_numbers or HEADLESS in frame.attrs:
        return None
    if names[0] not in (labels := list(map(str, frame.columns.tolist()))):
        return None
    run = range(first := labels.index(names[0]), first + len(names))
    if tuple(labels[run.start : run.stop]) != names or len(set(labels)) < len(labels):
        return None
    if len(frame) * len(labels) <= SMALL_CELLS and (whole := frame_numbers(frame)) is not None:
        return whole[:, run.start : run.stop]
    if len(frame) * len(names) > PART_CELLS and not in_one_array(frame, run):
        return None
    return frame_numbers(frame if len(names) == len(labels) else frame.iloc[:, run.start : run.stop])


def expected_of(recipe: Recipe) -> Expected:
    """What the model knows of a file that it is to predict from."""
    widths = tuple(map(len, _headless_forms(recipe)))
    names, missing = frozenset(map(key, recipe.columns)), frozenset(recipe.rules.missing_texts)
    is_version_1, is_version_3 = recipe.rules.whole_percent, recipe.rules.codes_by_meaning
    return Expected(names, widths, missing, is_version_1, recipe.rules.decimal, doubts_points=is_version_3)


def _headless_forms(recipe: Recipe) -> list[list[str]]:
    """The columns that a table with no names may have."""
    whole = list(recipe.columns)
    is_feature = any(source.name == recipe.target for source in recipe.inputs)
    return [whole] if is_feature or recipe.target not in whole else [whole, [n for n in whole if n != recipe.target]]


def _model_names(recipe: Recipe, table: Table) -> tuple[Names, Names]:
    """The table's columns under the names that the model knows them by, and under their own."""
    names, own = list(table.names), Names(table.names)
    absent = [source.name for source in recipe.inputs if not own.matches(source.name)]
    if not (table.headless or absent):
        return own, own
    forms = {len(form): form for form in _headless_forms(recipe)}
    if not table.headless:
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
    return Names(forms[len(names)]), own


def _targets(recipe: Recipe, chunk: Chunk, name: str, position: int, strict: bool) -> Floats:
    """The targets on the fitted scale. One that is not valid is an error if `strict`, and otherwise NaN."""
    values = _numbers(chunk, Input(name, unit=recipe.target_unit), position, recipe.rules, strict)
    return recipe.on_fitted_scale(values, partial(chunk.places.cell, name=name) if strict else None)


def _computed_targets(recipe: Recipe, chunk: Chunk, positions: dict[str, int], strict: bool) -> Floats:
    """The targets that are made from several columns, or from text or dates."""
    assert recipe.computed_target
    batch = load(chunk, positions, recipe.rules, {source.name for source in recipe.target_inputs if source.levels})
    with nullcontext() if strict else suppress(ValueError):
        encoding = Encoding.of(batch, recipe.target_inputs, recipe.rules)
        values = encoding.computed_numbers(recipe.computed_target)
        if strict:
            encoding.refuse_undefined(slice(None))
        lost = any_of([*encoding.missing.values(), *encoding.undefined.values()])
        return values if lost is None else np.where(lost, np.nan, values)
    return np.full(len(batch), np.nan)


def _weights(recipe: Recipe, chunk: Chunk, name: str, position: int) -> Floats:
    values = _numbers(chunk, Input(name), position, recipe.rules, strict=False)
    return np.where(values >= 0, values, np.nan)


def _numbers(chunk: Chunk, source: Input, position: int, rules: Rules, strict: bool) -> Floats:
    """The numbers of a column that no prediction needs. An unreadable cell is an error if `strict`, and else NaN."""
    name = source.name
    with nullcontext() if strict else suppress(ValueError):
        return np.asarray(Encoding.of(load(chunk, {name: position}, rules), [source], rules)[source], np.float64)
    text = load(chunk, {name: position}, rules, as_text=[name]).text(name)
    kinds, values, units = interpret(text.cells, chunk.decimal, rules.whole_percent)
    return text.by_row(np.where((kinds == Kind.NUMBER) | (units == source.unit), values, np.nan))


def _in_parts(
    recipe: Recipe, encoding: Encoding, y: Floats | None, s: Floats | None, kept: dict[str, Any]
) -> Iterator[NewBlock]:
    """The batch's rows as blocks that are small enough to stay in the cache."""
    batch = encoding.batch
    unseen: dict[str, Mask] = {}
    for source in recipe.categories:  # two may have one name
        if source.key in encoding.unseen:
            unseen[source.name] = encoding.unseen[source.key] | unseen.get(source.name, False)
    causes = {f"a missing value in {show(name)}": rows for name, rows in encoding.missing.items()}
    causes |= {f"an unseen category in {show(name)}": rows for name, rows in unseen.items()}
    causes |= {f"{show(source.name)} {UNDEFINED}": rows for source, rows in encoding.undefined.items()}
    unusable, imputed = any_of(causes.values()), encoding.filled | _averaged(recipe, encoding)
    outlying, absent = _outlying(recipe, encoding), _absent(recipe, encoding, imputed)
    size = len(batch) if as_view(recipe, encoding) is not None else part_rows(recipe)
    for start in range(0, max(len(batch), 1), max(size, 1)):
        rows = slice(start, min(start + size, len(batch)))
        yield NewBlock(
            build(recipe, [ChosenRows(encoding, rows)], predicting=True),
            np.ones(rows.stop - start, np.bool_) if unusable is None else ~unusable[rows],
            None if y is None else y[rows],
            None if s is None else s[rows],
            Counter(count_masks(causes, rows)),
            {name: mask[rows] for name, mask in imputed.items()},
            partial(_as_read, recipe, encoding, rows),
            {name: column[rows] for name, column in kept.items()},
            {name: mask[rows] for name, mask in outlying.items()},
            {name: mask[rows] for name, mask in absent.items()},
        )


def _outlying(recipe: Recipe, encoding: Encoding) -> dict[str, Mask]:
    """By column, the rows whose number lies far outside its training range."""
    if recipe.trusted is None:
        return {}
    (least, most), (lows, highs) = recipe.trusted, encoding.ranges(recipe.inputs)
    beyond = {at: encoding[recipe.inputs[at]] for at in ((lows < least) | (highs > most)).nonzero()[0]}
    return {recipe.inputs[at].name: (values < least[at]) | (values > most[at]) for at, values in beyond.items()}


def _absent(recipe: Recipe, encoding: Encoding, imputed: dict[str, Mask]) -> dict[str, Mask]:
    """By column, the rows that are predicted though its value is missing or unseen."""
    absent = dict(imputed)
    for source in recipe.inputs:
        if source.kind == "category" and source.levels.blank_level >= 0:
            absent[source.name] = (encoding[source] < 0) | (encoding[source] == source.levels.blank_level)
    return absent


def _averaged(recipe: Recipe, encoding: Encoding) -> dict[str, Mask]:
    """By column, the rows that get a category's average effect, as training did not see their level."""
    averaged: dict[str, Mask] = {}
    for source in recipe.categories:
        if source.levels.shares is not None and (unseen := encoding[source] < 0).any():
            averaged[source.columns[0]] = unseen | averaged.get(source.columns[0], False)
    return averaged


def _as_read(recipe: Recipe, encoding: Encoding, rows: slice, name: str) -> Floats:
    """A column's numbers or days before any function or product, with NaN where one is missing."""
    source = next(source for source in recipe.inputs if source.name == name and source.kind != "category")
    return np.where(encoding.filled[name][rows] if name in encoding.filled else False, np.nan, encoding[source][rows])
