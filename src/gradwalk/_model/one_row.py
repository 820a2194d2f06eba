"""The prediction for one example in a dict, without the cost of opening it as a table. Servers call this in a loop.

The model is compiled once, to steps that a kernel takes. A row that needs an error or a warning gives NaN here, and
is then read as any table is.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial, reduce
from math import nan
from operator import itemgetter
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from .._columns.batch import Rules
from .._columns.expression import Among, Call, Column, Expression, Number
from .._columns.levels import UNSEEN
from .._columns.new_rows import read_cells
from .._columns.recipe import Input
from .._inference.span import STRAY
from .._kernels import native
from .._runtime.numbers import Floats
from .lowering import FITTED, ByInterval, ByLevel, Lowering, Place, Selector, TermTable
from .record import FitRecord

MOST_TERMS, MOST_CELLS = 20_000, 1_000_000  # compiling more would take longer than many predictions save
REMEMBERED = 4096  # cells of a column whose meaning had to be worked out, such as other spellings
EPOCH, DAY = datetime(1970, 1, 1), timedelta(1)
_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32])
_KINDS = {name: kind for kind, name in enumerate(native.STEP_NAMES)}

Example: TypeAlias = dict[Any, Any]
CellReader: TypeAlias = Callable[[Any], float]


def compiled(fit: FitRecord) -> Callable[[Example], float]:
    """A function that gives an example's prediction, or else NaN."""
    recipe, lowering = fit.recipe, Lowering(fit.recipe)
    if not recipe.inputs or len(recipe.terms) > MOST_TERMS or lowering.cells() > MOST_CELLS:
        return lambda _: nan
    numbers = [source for source in recipe.inputs if source.kind == "number"]
    others = [source for source in recipe.inputs if source.kind != "number"]
    run = _Compiler(lowering, [*numbers, *others]).program(fit).run
    readers = [(source.name, _reader(source, recipe.rules)) for source in others]
    names = [source.name for source in numbers]
    take = itemgetter(*names) if len(names) > 1 else lambda example: [example[name] for name in names]

    def predict(example: Example) -> float:
        try:
            values = [*take(example)]
            if not _NUMBERS.issuperset(map(type, values)):
                values = [nan if value is None else value for value in values]
                if not _NUMBERS.issuperset(map(type, values)):
                    return nan
            for name, read in readers:
                values.append(read(example[name]))
            return run(values)
        except (KeyError, OverflowError, TypeError, ValueError):
            return nan

    return predict


def _reader(source: Input, rules: Rules) -> CellReader:
    """A function from a cell to its level's code, or to its days."""

    @lru_cache(REMEMBERED, typed=True)
    def interpreted(cell: Any) -> float:
        if np.ndim(cell):
            raise TypeError("a column, and not one example")
        return float(read_cells(source, rules, [cell])[0])

    if source.kind == "date":
        return partial(_days, source, interpreted)
    codes = {name: float(code) for code, name in enumerate(source.levels)}

    def code(cell: Any) -> float:
        name = cell if type(cell) is str else str(cell) if type(cell) is int else None
        return codes[name] if name in codes else interpreted(cell)

    return code


def _days(source: Input, interpreted: CellReader, cell: Any) -> float:
    """The days of a date, of a time, or of either as ISO 8601 text. Any other form is `interpreted`."""
    moment = cell
    if type(cell) is str and cell[4:8:3] == "--" and "%" not in (source.style or ""):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
    if type(moment) is date:
        return moment.toordinal() - EPOCH.toordinal()
    if not isinstance(moment, datetime) or moment != moment:
        return interpreted(cell)
    if moment.tzinfo is None:
        return datetime.__sub__(moment, EPOCH) / DAY
    if source.zone is None:
        return datetime.__sub__(moment, EPOCH.replace(tzinfo=UTC)) / DAY
    clock = moment.astimezone(ZoneInfo(source.zone)) if source.zone else moment
    return (clock.replace(tzinfo=None) - EPOCH) / DAY


class _Compiler:
    """Writes the steps of a model. Each value has a register, and is computed once however often it is used."""

    def __init__(self, lowering: Lowering, inputs: Sequence[Input]) -> None:
        self.lowering = lowering
        self.registers = [nan] * len(inputs)
        self.known: dict[object, int] = {Column(source.name, source.kind): at for at, source in enumerate(inputs)}
        self.steps: list[tuple[int, ...]] = []
        self.tables: list[Floats] = [np.zeros(1)]
        self.entries = 1  # in all the tables

    def program(self, fit: FitRecord) -> "native.RowProgram":
        recipe, lowering = fit.recipe, self.lowering
        limits = np.full((len(recipe.inputs), 2), [-np.inf, np.inf]) if recipe.trusted is None else recipe.trusted.T
        for (column, source), (low, high) in zip(lowering.inputs.items(), limits.tolist(), strict=True):
            if source.kind != "category":
                self.require(self.value(lowering.value(column)), low, high)
        if fit.span:
            self.require(self.line(fit.span.direction, -float(fit.span.centre @ fit.span.direction)), -STRAY, STRAY)
        fitted = self.line(fit.weights, fit.bias)
        for value in map(self.value, lowering.required()):
            fitted = self.step("+", fitted, self.step("*", self.number(0), value))
        self.known[FITTED] = fitted
        self.require(self.value(lowering.restored()), -np.inf, np.inf)
        return native.RowProgram(np.array(self.steps, np.int32), np.array(self.registers), np.concatenate(self.tables))

    def number(self, value: float) -> int:
        if (key := (value,)) not in self.known:
            self.known[key] = len(self.registers)
            self.registers.append(value)
        return self.known[key]

    def step(self, name: str, *operands: int) -> int:
        if (key := (name, *operands)) not in self.known:
            self.known[key] = result = len(self.registers)
            self.registers.append(nan)
            self.steps.append((_KINDS[name], result, *(3 * operands)[:3]))
        return self.known[key]

    def require(self, value: int, low: float, high: float) -> None:
        self.step("require", value, self.number(low), self.number(high))

    def look_up(self, name: str, value: int, table: Any) -> int:
        """A step that searches a table for a value, or takes the entry at it."""
        entries = np.ravel(table).astype(np.float64)
        if (key := entries.tobytes()) not in self.known:
            self.known[key] = self.number(self.entries)
            self.tables.append(entries)
            self.entries += len(entries)
        return self.step(name, value, self.known[key], self.number(len(entries)))

    def value(self, tree: Expression) -> int:
        if isinstance(tree, Number):
            return self.number(tree.value)
        if isinstance(tree, Among):
            levels = self.lowering.inputs[tree.column].levels
            table = [0, nan if levels.shares is None else 0, *(level in tree.levels for level in levels)]
            return self.look_up("entry", self.step("-", self.known[tree.column], self.number(UNSEEN)), table)
        if isinstance(tree, Call) and tree.arguments:
            return self.step(tree.function, *map(self.value, tree.arguments))
        return self.known[tree]

    def cell(self, selector: Selector) -> int:
        if isinstance(selector, ByLevel):
            code = self.known[Column(selector.source.name, "category")]
            is_none = self.step("<", code, self.number(0))
            return self.step("ifelse", is_none, self.number(len(selector.source.levels)), code)
        if isinstance(selector, ByInterval):
            return self.look_up("interval", self.value(selector.variable), selector.pieces.knots)
        return self.look_up("position", self.value(selector.variable), selector.values)

    def line(self, weights: Floats, bias: float) -> int:
        """The bias and all the terms, added up."""
        parts = (part for table in self.lowering.tables(weights) for part in self.parts(table))
        return reduce(partial(self.step, "+"), parts, self.number(bias))

    def parts(self, table: TermTable) -> list[int]:
        """Each monomial of a term, times its coefficient in the row's cell."""
        cells = list(map(self.cell, table.selectors))
        index = cells[0] if cells else 0
        for cell, size in zip(cells[1:], table.coefficients.shape[1:], strict=False):
            index = self.step("+", self.step("*", index, self.number(size)), cell)

        def multiplicand(part: Expression | Place) -> int:
            if not isinstance(part, Place):
                return self.value(part)
            selector, cell = table.selectors[part.selector], cells[part.selector]
            assert isinstance(selector, ByInterval)
            beyond = self.step("-", self.value(selector.variable), self.look_up("entry", cell, selector.pieces.starts))
            place = self.step("/", beyond, self.look_up("entry", cell, selector.pieces.lengths))
            return reduce(partial(self.step, "*"), [place] * part.power)

        parts = []
        for monomial, coefficients in zip(table.monomials, np.moveaxis(table.coefficients, -1, 0), strict=True):
            weight = self.look_up("entry", index, coefficients) if cells else self.number(float(coefficients))
            parts.append(reduce(partial(self.step, "*"), [*map(multiplicand, monomial), weight]))
        return parts
