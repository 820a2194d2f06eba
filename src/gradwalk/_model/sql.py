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
from .sql_syntax import Sql, Syntax, case, chained, compared, exp, number, total

MOST_WEIGHTS, MOST_CELLS = 100_000, 20_000_000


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
        self.values: dict[Expression, Sql] = {}
        self.matcher = cache(partial(LevelMatcher.of, rules=lowering.recipe.rules, syntax=syntax))

    def prediction(self, weights: Floats, bias: float) -> str:
        terms = [self.choice(table, ()) for table in self.lowering.tables(weights)]
        guards = [chained("*", [number(0), self.value(tree)]) for tree in self.lowering.required()]
        self.values[FITTED] = self.settled(total([number(bias), *map(self.settled, terms), *guards]))
        return self.syntax.written(self.value(self.lowering.restored()))

    def settled(self, tree: Sql) -> Sql:
        """A tree as the text that sqlglot makes of it, so that it is written once however often it is used."""
        return exp.Var(this=self.syntax.written(tree))

    def value(self, tree: Expression) -> Sql:
        if isinstance(tree, Number):
            return number(tree.value)
        if tree not in self.values:
            self.values[tree] = self.settled(self._computed(tree))
        return self.values[tree]

    def _computed(self, tree: Expression) -> Sql:
        if isinstance(tree, Among):
            source = self.lowering.inputs[tree.column]
            tests = {code: number(1) for code, level in enumerate(source.levels) if level in tree.levels}
            if source.levels.shares is None:
                tests[MISSING] = exp.Null()
            return self.by_level(source, tests, number(0))
        if isinstance(tree, Column):
            column, zone = exp.column(tree.name, quoted=True), self.lowering.inputs[tree].zone
            if tree.read_as == "date":
                return self.syntax.days(column, zone)
            coverage = self.lowering.recipe.coverage
            return self.syntax.numbers(column, not coverage or {*coverage.range_of(tree.name)} <= {0, 1})
        assert isinstance(tree, Call)
        return self.syntax.step(tree.function, *map(self.value, tree.arguments))

    def by_level(self, source: Input, results: dict[int, Sql], otherwise: Sql) -> Sql:
        """The result for the code of a row's level. A long one is written once, though its level has several keys."""
        matcher = self.matcher(source)
        keys = [(key, code) for key, code in matcher.keys if code in results]
        if not keys:
            return otherwise
        if len(keys) == len(results) or all(each.unnest().is_number for each in results.values()):
            return case(matcher.subject, [(key, results[code]) for key, code in keys], otherwise)
        codes = case(matcher.subject, [(key, exp.Literal.number(code)) for key, code in keys])
        return case(codes, [(exp.Literal.number(code), result) for code, result in results.items()], otherwise)

    def choice(self, table: TermTable, cells: tuple[int, ...]) -> Sql:
        """A term, for the rows in which its first selectors choose these cells."""
        coefficients = table.coefficients[cells]
        if np.isnan(coefficients).all():
            return exp.Null()
        if len(cells) == len(table.selectors):
            return self.polynomial(table, cells)
        selector, last = table.selectors[len(cells)], len(coefficients) - 1

        def within(cell: int) -> Sql:
            return self.choice(table, (*cells, cell))

        if isinstance(selector, ByInterval):
            x, knots = self.value(selector.variable), selector.pieces.knots.tolist()
            tests = [*(compared("<", x, knot) for knot in knots), compared("<=", number(knots[-1]), x)]
            return case(None, zip(tests, map(within, range(last + 1)), strict=True))
        like_others = (coefficients == coefficients[-1]) | np.isnan(coefficients) & np.isnan(coefficients[-1])
        listed = np.flatnonzero(~like_others.reshape(last + 1, -1).all(axis=1))
        results = {cell: within(cell) for cell in listed.tolist()}
        if isinstance(selector, ByLevel):
            return self.by_level(selector.source, results, within(last))
        branches = [(number(selector.values[cell]), result) for cell, result in results.items()]
        return case(self.value(selector.variable), branches, within(last)) if branches else within(last)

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
