"""A formula's variables as inputs: how each column is to be read, and what is learnt of the computed values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import isfinite, sqrt
from typing import Any, NamedTuple

import numpy as np

from .._io.arrow import from_texts
from .._io.dates import parse_days
from .._io.names import show, show_all
from .._rows.blocks import Block
from .._rows.moments import Moments, MomentsOf
from .._runtime.numbers import Floats, Indices
from .arithmetic import DATE_PARTS, gives_truths
from .batch import TALL, Batch, Sweep, TextColumn, mapped, name_of
from .encoder import Encoding, any_of
from .expression import (
    COMBINE,
    STATISTICS,
    Among,
    Call,
    Column,
    Expression,
    Number,
    Text,
    call,
    calls_in,
    columns_in,
    rewritten,
    substituted,
)
from .functions import Distribution, Polynomial, Spline
from .levels import Naming, Spellings, name_levels
from .plan import ColumnPlan
from .recipe import Factor, Input
from .row_counts import merged
from .smooth import Smooth
from .variables import Use, Variable

Survey = Callable[[Encoding, Input, slice | Indices], Any]  # something with a method `merge`


class Learner(NamedTuple):
    """Turns variables into factors, with a pass over the rows for whatever they must learn."""

    inputs: Mapping[Use, Input]  # the columns, with their levels and means
    columns: ColumnPlan
    sweep: Sweep

    def factors(self, variables: Iterable[Variable]) -> dict[Variable, Factor]:
        """The factor of each variable, unless a column of its is left out."""
        usable = (each for each in variables if all(use in self.inputs for use in each.uses()))
        sources = self._with_statistics({each: self._input(each) for each in usable})
        wanted: dict[Input, Survey] = {source: _distribution for each, source in sources.items() if each.basis}
        wanted |= {source: _spellings for source in sources.values() if source.kind == "category" and not source.levels}
        found = self._survey(wanted)

        baselines = {sources[each].key: each.baseline for each in sources if each.baseline is not None}
        shared: dict[object, Input] = {}  # one input for each value, however it was written
        factors = {}
        for variable, source in sources.items():
            basis = _basis(variable, found[source]) if variable.basis else None
            if source.key not in shared and wanted.get(source) is _spellings:
                roles, naming, baseline = self.columns.roles, Naming(exact=True), baselines.get(source.key)
                levels = name_levels(source.name, found[source], naming, roles.rules, roles.impute, baseline)
                source = source._replace(levels=levels)
            source = shared.setdefault(source.key, source)
            factors[variable] = Factor(
                source, basis, bool(variable.full and source.levels), fixed=variable.fixed, penalty=variable.penalty
            )
        return factors

    def _input(self, variable: Variable) -> Input:
        if variable.is_bare:
            source = self.inputs[variable.uses()[0]]
            if variable.basis and source.kind == "category":
                raise _takes_numbers(variable.basis.function, source)
            return source
        expression = rewritten(variable.expression, self._with_readings)
        is_category = variable.categorical or (variable.uncontrasted and gives_truths(expression))
        return Input(variable.name, "category" if is_category else "number", expression=expression)

    def _with_readings(self, step: Expression) -> Expression:
        """A step that says how its columns are read, and has no text."""
        if not isinstance(step, Call):
            return step
        sources: dict[Expression, Input] = {
            each: self.inputs[Use.in_step(each, step)] for each in step.arguments if isinstance(each, Column)
        }
        arguments = [
            Column(sources[each].name, sources[each].kind) if each in sources else each for each in step.arguments
        ]
        source = sources.get(step.arguments[0])
        if source and source.levels and step.function in ("==", "!=", "%in%"):
            among = Among(Column(source.name, "category"), self._levels(source, arguments[1:], step.function))
            return call("!", among) if step.function == "!=" else among
        for each in sources.values():
            if each.kind == "category" and step.function != COMBINE:
                raise _takes_numbers(step.function, each)
        if step.function in DATE_PARTS and not any(each.read_as == "date" for each in columns_in(arguments[0])):
            column = columns_in(step)[0].name
            raise ValueError(f"{step.function} takes dates, but column {show(name_of(column))} does not hold them")
        numbers = (_number(each, source) if source and isinstance(each, Text) else each for each in arguments)
        return Call(step.function, tuple(numbers))

    def _levels(self, source: Input, asked: Sequence[Expression], sign: str) -> tuple[str, ...]:
        """The levels that these texts or numbers name. One that no row has is taken for a slip, unless others occur."""
        if not all(isinstance(each, Text | Number) for each in asked):
            raise _takes_numbers(f"{sign} between columns", source)
        texts = [str(each.value) for each in asked if isinstance(each, Text | Number)]
        codes = source.levels.codes(TextColumn(from_texts(texts)), None, self.columns.roles.rules).tolist()
        if max(codes) < 0:
            raise ValueError(
                f"no row that is used has the level {show_all(texts)} in column {show(name_of(source.name))};"
                f" its levels are {show_all(source.levels[:100])}"
            )
        return tuple(source.levels[code] for code in codes if code >= 0)

    def _with_statistics(self, sources: dict[Variable, Input]) -> dict[Variable, Input]:
        """The inputs with a number for each mean and standard deviation. Those within others take a pass before."""
        while wanted := {
            step: Input(source.name, expression=step.arguments[0])
            for source in sources.values()
            if source.expression
            for step in calls_in(source.expression, *STATISTICS)
            if not calls_in(step.arguments[0], *STATISTICS)
        }:
            found = self._survey(dict.fromkeys(wanted.values(), _moments))
            numbers: dict[Expression, Expression] = {
                step: Number(_statistic(step.function, found[source], source.name), step.function)
                for step, source in wanted.items()
            }
            for variable, source in sources.items():
                if source.expression:
                    sources[variable] = source._replace(expression=substituted(source.expression, numbers))
        return sources

    def _survey(self, wanted: dict[Input, Survey]) -> dict[Input, Any]:
        return self.sweep(partial(_survey_batch, self.columns, wanted), merged) if wanted else {}


def _takes_numbers(function: str, source: Input) -> ValueError:
    return ValueError(f"{function} takes numbers, but column {show(name_of(source.name))} is a category")


def _number(text: Text, source: Input) -> Number:
    """What a text stands for, beside a column of dates or numbers."""
    try:
        value = float(parse_days([text.value], None)[0] if source.kind == "date" else text.value)
    except ValueError:
        value = np.nan
    if not isfinite(value):
        holds = "dates, which are written like 2024-01-31" if source.kind == "date" else "numbers"
        raise ValueError(f"{show(text.value)} is compared with column {show(name_of(source.name))}, of {holds}")
    return Number(value)


def _basis(variable: Variable, found: Distribution) -> Polynomial | Spline | Smooth | None:
    basis, name, degree, distinct = variable.basis, variable.name, variable.degree, len(found.lows)
    if basis is Smooth:
        if distinct < 2:
            raise ValueError(f"smooth({name}) needs two distinct values, and the rows that are used have one")
        return Smooth.of(found, degree or None, variable.curves)
    if basis and distinct <= degree:
        raise ValueError(
            f"{basis.function}({name}, {degree}) needs more than {degree} distinct values,"
            f" and the rows that are used have {distinct}"
        )
    return basis.of(found, degree) if basis else None


def _statistic(function: str, found: Moments, name: str) -> float:
    """The mean or the standard deviation of the values whose moments were found. A constant has no spread at all."""
    value = 0.0
    if found.rows and function == "mean":
        value = found.y.mean
    elif found.rows > 1 and found.y.varying():
        value = sqrt(found.y.variance * found.rows / (found.rows - 1))
    if not isfinite(value) or not (value or function == "mean"):
        raise ValueError(f"{name} cannot be computed, as the {function} of the rows that are used is {value:g}")
    return float(value)


def _survey_batch(columns: ColumnPlan, wanted: dict[Input, Survey], batch: Batch) -> dict[Input, Any]:
    """What is wanted of each input, from the rows that are used and have positive weight."""
    (encoding, rows), _ = columns.encode(batch)
    if (weights := encoding.by_role.get("sample_weight")) is not None:
        rows = np.arange(len(batch))[rows][weights[rows] > 0]
    found = mapped(lambda source: wanted[source](encoding, source, rows), list(wanted), len(batch) >= TALL)
    return dict(zip(wanted, found, strict=True))


def _known_values(encoding: Encoding, source: Input, rows: slice | Indices) -> Floats:
    """An input's values in these rows, but for those that rest on an imputed number."""
    values = encoding.computed_numbers(source) if source.expression else encoding[source]
    encoding.refuse_undefined(rows)
    filled = any_of(encoding.filled[name] for name in source.columns if name in encoding.filled)
    return np.asarray(values[rows] if filled is None else values[rows][~filled[rows]], np.float64)


def _moments(encoding: Encoding, source: Input, rows: slice | Indices) -> Moments:
    values = np.ascontiguousarray(_known_values(encoding, source, rows))
    return MomentsOf(square=False).answer_serially(Block.of(values[:, None], values))


def _distribution(encoding: Encoding, source: Input, rows: slice | Indices) -> Distribution:
    return Distribution.of(_known_values(encoding, source, rows))


def _spellings(encoding: Encoding, source: Input, rows: slice | Indices) -> Spellings:
    text, weights = encoding.computed_text(source), encoding.by_role.get("sample_weight")
    encoding.refuse_undefined(rows)
    assert text.codes is not None
    return Spellings.of(text._replace(codes=text.codes[rows]), None if weights is None else weights[rows])
