"""A model as one SQL expression over a table's raw columns. NULL stands where `predict` gives NaN."""

from functools import cache, partial

import numpy as np

from .._columns.expression import Among, Call, Column, Expression, Number, call
from .._columns.levels import MISSING, MOST_IN_SQL
from .._columns.recipe import Input
from .._io.names import show
from .._runtime.numbers import Floats
from .lowering import FITTED, ByInterval, ByLevel, Lowering, Place, TermTable
from .record import FitRecord
from .sql_levels import LevelMatcher
from .sql_syntax import NULL, Sql, Syntax, case, chained, number, total

MOST_WEIGHTS, MOST_CELLS = 100_000, 20_000_000
LONGEST_REPEATED = (
    30  # characters, which hold any number: a longer result is written once, though its level has several keys
)


def to_sql(fit: FitRecord, dialect: str) -> str:
    """The text of the expression, or a ValueError that says why there can be none."""
    writer = _Writer(Syntax(dialect), Lowering(fit.recipe))
    for source in (*fit.recipe.inputs, *fit.recipe.computed):
        try:
            _check(source)
            if source.kind == "date":
                writer.value(Column(source.name, "date"))
        except ValueError as error:
            raise ValueError(f"this model cannot be written in SQL, because of {show(source.name)}: {error}") from None
    if len(fit.weights) > MOST_WEIGHTS or writer.lowering.cells() > MOST_CELLS:
        raise ValueError("this model cannot be written in SQL: it has too many weights, or combinations of levels")
    return writer.prediction(fit.weights, fit.bias)


def _check(source: Input) -> None:
    if len(source.levels) > MOST_IN_SQL:
        raise ValueError(f"it has {len(source.levels):,} levels, and the limit is {MOST_IN_SQL:,}")
    if source.unit:
        raise ValueError(f"SQL cannot read numbers in the unit {show(source.unit)}; train on plain numbers")
    if source.style in ("serial", "yyyymmdd"):
        raise ValueError(f"SQL cannot read {source.style} numbers as dates; train on a column of dates")


class _Writer:
    def __init__(self, syntax: Syntax, lowering: Lowering) -> None:
        self.syntax, self.lowering = syntax, lowering
        self.matcher = cache(partial(LevelMatcher.of, rules=lowering.recipe.rules, syntax=syntax))
        self.value = cache(self._value)
        self.fitted = NULL

    def prediction(self, weights: Floats, bias: float) -> Sql:
        terms = [self.choice(table, ()) for table in self.lowering.tables(weights)]
        guards = [self.value(call("*", 0, tree)) for tree in self.lowering.required()]
        self.fitted = total([number(bias), *terms, *guards])
        return self.value(self.lowering.restored())

    def _value(self, tree: Expression) -> Sql:
        if isinstance(tree, Number):
            return number(tree.value)
        if isinstance(tree, Among):
            source = self.lowering.inputs[tree.column]
            tests = {code: number(1) for code, level in enumerate(source.levels) if level in tree.levels}
            if source.levels.shares is None:
                tests[MISSING] = NULL
            return self.by_level(source, tests, number(0))
        if isinstance(tree, Column):
            if tree.read_as == "date":
                return self.syntax.days(tree.name, self.lowering.inputs[tree].zone)
            coverage = self.lowering.recipe.coverage
            return self.syntax.numbers(tree.name, not coverage or {*coverage.range_of(tree.name)} <= {0, 1})
        assert isinstance(tree, Call)
        return self.fitted if tree == FITTED else self.syntax.step(tree, map(self.value, tree.arguments))

    def by_level(self, source: Input, results: dict[int, Sql], otherwise: Sql) -> Sql:
        """The result for the code of a row's level."""
        subject, all_keys = self.matcher(source)
        keys = [(key, code) for key, code in all_keys if code in results]
        if len(keys) <= len(results) or max(map(len, results.values())) <= LONGEST_REPEATED:
            return case(subject, [(key, results[code]) for key, code in keys], otherwise)
        return case(case(subject, keys), results.items(), otherwise)

    def choice(self, table: TermTable, cells: tuple[int, ...]) -> Sql:
        """A term, for the rows in which its first selectors choose these cells."""
        coefficients = table.coefficients[cells]
        if np.isnan(coefficients).all():
            return NULL
        if len(cells) == len(table.selectors):
            return self.polynomial(table, cells)
        selector, last = table.selectors[len(cells)], len(coefficients) - 1

        def within(cell: int) -> Sql:
            return self.choice(table, (*cells, cell))

        if isinstance(selector, ByInterval):
            x, knots = self.value(selector.variable), [*map(number, selector.pieces.knots)]
            tests = [*(f"{x} < {knot}" for knot in knots), f"{knots[-1]} <= {x}"]
            return case("", zip(tests, map(within, range(last + 1)), strict=True))
        like_others = (coefficients == coefficients[-1]) | np.isnan(coefficients) & np.isnan(coefficients[-1])
        listed = np.flatnonzero(~like_others.reshape(last + 1, -1).all(axis=1))
        results = {cell: within(cell) for cell in listed.tolist()}
        if isinstance(selector, ByLevel):
            return self.by_level(selector.source, results, within(last))
        branches = [(number(selector.values[cell]), result) for cell, result in results.items()]
        return case(self.value(selector.variable), branches, within(last))

    def polynomial(self, table: TermTable, cells: tuple[int, ...]) -> Sql:
        """A cell's sum. A weight of zero stays beside a column, so that a missing value still gives NULL."""

        def multiplicand(part: Expression | Place) -> Sql:
            if not isinstance(part, Place):
                return self.value(part)
            selector, cell = table.selectors[part.selector], cells[part.selector]
            assert isinstance(selector, ByInterval)
            beyond = call("-", selector.variable, float(selector.pieces.starts[cell]))
            place = call("/", beyond, float(selector.pieces.lengths[cell]))
            return self.value(place if part.power == 1 else call("^", place, part.power))

        weighted = zip(table.coefficients[cells].tolist(), table.monomials, strict=True)
        parts = [
            chained("*", [number(weight), *map(multiplicand, monomial)])
            for weight, monomial in weighted
            if weight or not all(isinstance(part, Place) for part in monomial)
        ]
        return total(parts or [number(0)])
