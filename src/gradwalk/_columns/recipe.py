"""The recipe: how a table's columns become a model's features. It is saved with the model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise, product
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .._runtime.text import listed
from .arithmetic import evaluate, fault, inverse
from .batch import Rules
from .coverage import Coverage
from .expression import STATISTICS, Expression, Number, Reading, columns_in, is_call, walk
from .functions import Polynomial, Spline
from .levels import NO_LEVELS, Levels
from .smooth import Smooth

FEW_LEFT_OUT = 3  # columns with one reason: more share a note
BLANK_LEVEL = "(missing)"  # how a feature's name shows the level of missing values
NUDGE = 1e-6  # of a fitted value: far enough to show which way its inverse runs, and near enough to cross no pole
FEW_CURVE_WEIGHTS = 20  # a summary lists so many; with more it ranks the terms instead


class Input(NamedTuple):
    """One column that the model uses, read in one way; or a value that is computed from such columns."""

    name: str
    kind: Reading = "number"
    levels: Levels = NO_LEVELS
    style: str | None = None  # how its dates are written
    unit: str = ""  # that its numbers are written with
    fill: float | None = None  # what a missing number or date becomes
    decimal: str | None = None  # the mark that its own text showed, where the table had none
    zone: str | None = None  # dates are in UTC if None; else by the clock, which is this zone's if they have one
    expression: Expression | None = None  # how it is computed

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that it is made from."""
        if not self.expression:
            return (self.name,)
        return tuple(dict.fromkeys(each.name for each in columns_in(self.expression)))

    @property
    def key(self) -> tuple[Expression | str, Reading]:
        """What tells it from a recipe's other inputs."""
        return self.expression or self.name, self.kind


class Factor(NamedTuple):
    """An input, as it enters a term."""

    input: Input
    basis: Polynomial | Spline | Smooth | None = None
    full: bool = False  # every level of a category has a feature, so none is the baseline
    indicator: bool = False  # not the number, but whether it is missing
    fixed: bool = False  # a fixed effect, which stands after a formula's bar
    penalty: float = 1.0  # the factor that ridge() puts on the term's l2

    @property
    def columns(self) -> tuple[str, ...]:
        return self.input.columns

    @property
    def name(self) -> str:
        name, basis = self.input.name, self.basis
        if basis:
            size = basis.most_pieces if isinstance(basis, Smooth) else basis.width
            return f"{basis.function}({name}, {size})" if size else f"{basis.function}({name})"
        return f"{name}={BLANK_LEVEL}" if self.indicator else name

    @property
    def width(self) -> int:
        if self.input.kind == "category":
            return max(len(self.input.levels) - (not self.full), 0)
        return self.basis.width if self.basis else 1

    def features(self) -> list[str]:
        name = self.name
        if self.input.kind == "category":
            return [f"{name}={level or BLANK_LEVEL}" for level in self.input.levels[0 if self.full else 1 :]]
        return [f"{name}[{j + 1}]" for j in range(self.width)] if self.basis else [name]


class Term(NamedTuple):
    """The product of some factors: a run of features that belong together."""

    name: str
    factors: tuple[Factor, ...]
    features: range  # their positions among the weights

    @property
    def kind(self) -> str:
        """One of number, date, category, indicator (of missing values), basis (a curve) and interaction."""
        first = self.factors[0]
        if len(self.factors) > 1:
            return "interaction"
        return "indicator" if first.indicator else "basis" if first.basis else first.input.kind

    @property
    def fixed(self) -> bool:
        """Whether it stands after the bar: a fixed effect, or a slope for each level of one."""
        return any(factor.fixed for factor in self.factors)

    @property
    def penalty(self) -> float:
        """The factor on its l2. No penalty shrinks a fixed effect."""
        return 0.0 if self.fixed else prod(factor.penalty for factor in self.factors)

    @property
    def is_smooth(self) -> bool:
        """Whether it is a penalised curve or surface."""
        return any(isinstance(factor.basis, Smooth) for factor in self.factors)

    @property
    def is_categorical(self) -> bool:
        """Whether it is a category, or a product of categories alone."""
        return all(factor.input.kind == "category" for factor in self.factors)

    @property
    def is_curved(self) -> bool:
        """Whether a factor has a basis, such as a spline's."""
        return any(factor.basis for factor in self.factors)

    @property
    def levels(self) -> Sequence[str]:
        """All the levels of a category. Its features are the last of them."""
        return self.factors[0].input.levels if self.kind == "category" else ()

    @property
    def baseline(self) -> str | None:
        """The level that has no feature, if there is one."""
        return (self.levels[0] or BLANK_LEVEL) if self.levels and not self.factors[0].full else None

    def feature_names(self) -> list[str]:
        """The names of the features. As in R, the first factor varies fastest."""
        if len(self.factors) == 1:
            return self.factors[0].features()
        return [":".join(names[::-1]) for names in product(*(factor.features() for factor in self.factors[::-1]))]


@dataclass(frozen=True)
class Recipe:
    inputs: tuple[Input, ...]  # the columns that the terms are made from
    products: tuple[tuple[Factor, ...], ...]  # each term's factors
    target: str  # its column
    columns: tuple[str, ...]  # all those of the training table, to place the columns of a file with no header
    weight: str | None = None  # the column of sample weights
    rules: Rules = field(default_factory=Rules)
    left_out: dict[str, str] = field(default_factory=dict, hash=False)  # column → reason
    by_position: bool = False  # the names are ours, so a table may use others
    target_unit: str = ""
    table_notes: tuple[str, ...] = ()  # sentences about rows that were passed over in reading
    coverage: Coverage | None = field(default=None, compare=False)  # None for bare arrays, and in older files
    formula: str | None = None
    computed_target: Input | None = None  # what was fitted, if not the target's column as it is
    target_inputs: tuple[Input, ...] = ()  # its columns, unless they are the target's own numbers alone

    @classmethod
    def plain(cls, features: Iterable[str], target: str) -> Self:
        """The recipe of a model that was trained on bare arrays."""
        names = tuple(features)
        inputs = tuple(map(Input, names))
        return cls(inputs, tuple((Factor(each),) for each in inputs), target, (*names, target), by_position=True)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        ends = accumulate((prod(factor.width for factor in factors) for factors in self.products), initial=0)
        numeric = {each.name for each in self.inputs if not each.levels}

        def name(factor: Factor) -> str:
            """A column that is used both as numbers and as a category needs two names."""
            return f"C({factor.name})" if factor.input.levels and factor.name in numeric else factor.name

        names = (":".join(map(name, factors)) for factors in self.products)
        return tuple(map(Term, names, self.products, (range(*pair) for pair in pairwise(ends))))

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """The factors of all the terms; or none if the features are plain, to spare a wide table a search of them."""
        return () if self.plain_names else tuple(factor for factors in self.products for factor in factors)

    @cached_property
    def computed(self) -> tuple[Input, ...]:
        """The factors' inputs that are no columns."""
        return tuple({each.input.key: each.input for each in self.factors if each.input.expression}.values())

    @cached_property
    def categories(self) -> tuple[Input, ...]:
        """The inputs whose levels have weights. A column that is only compared with a text is not among them."""
        return tuple({each.input.key: each.input for each in self.factors if each.input.levels}.values())

    @cached_property
    def plain_names(self) -> tuple[str, ...] | None:
        """The features' columns, if each feature is a column's numbers as they are."""
        names = tuple(each.name for each in self.inputs if each.kind == "number")
        as_they_are = self.products == tuple([((each, None, False, False, False, 1.0),) for each in self.inputs])
        return names if as_they_are and len(names) == len(self.inputs) else None

    @cached_property
    def width(self) -> int:
        """How many features there are. Unlike `features`, it makes no names."""
        return len(self.plain_names) if self.plain_names else sum(len(term.features) for term in self.terms)

    @property
    def first_fixed(self) -> int:
        """The first feature of the fixed effects, which come last; or the width, if there are none."""
        has_fixed = any(factor.fixed for factor in self.factors)
        return next(term.features.start for term in self.terms if term.fixed) if has_fixed else self.width

    @cached_property
    def features(self) -> tuple[str, ...]:
        return self.plain_names or tuple(name for term in self.terms for name in term.feature_names())

    @cached_property
    def trusted(self) -> Floats | None:
        """The least and the greatest value of each input that a new row may have with no warning: shape (2, inputs)."""
        if not self.coverage:
            return None
        trusted = self.coverage.trusted([each.name for each in self.inputs])
        if dates := {at: each.name for at, each in enumerate(self.inputs) if each.kind == "date"}:
            numeric = (each for each in self.factors if not (each.input.levels or each.indicator))
            trends = {name for factor in numeric for name in factor.columns}
            trusted[:, [at for at, name in dates.items() if name not in trends]] = [[-np.inf], [np.inf]]  # cycles only
        return trusted

    @property
    def is_shaped(self) -> bool:
        """Whether its terms are penalised as shapes, or its curves have more weights than anyone would read."""
        curves = [] if self.plain_names else [term for term in self.terms if term.is_curved]
        is_large = sum(len(term.features) for term in curves) > FEW_CURVE_WEIGHTS
        return is_large or self.has_own_penalties or any(term.is_smooth for term in curves)

    def by_feature(self, by_term: Sequence[float]) -> NDArray[Any]:
        """A value for each feature, from one for each term."""
        return np.repeat(by_term, [len(term.features) for term in self.terms])

    @property
    def has_own_penalties(self) -> bool:
        """Whether any term is in ridge(), or is a fixed effect."""
        return not self.plain_names and any(term.penalty != 1 for term in self.terms)

    @property
    def imputes(self) -> bool:
        """Whether missing values and unseen levels are filled in."""
        return any(each.levels.shares is not None if each.levels else each.fill is not None for each in self.inputs)

    @property
    def uses_statistics(self) -> bool:
        """Whether a recipe that was just made holds a mean or a deviation of its rows, as scale(x) does."""
        trees = (each.expression for each in (*self.computed, self.computed_target) if each and each.expression)
        return any(isinstance(node, Number) and node.name in STATISTICS for tree in trees for node in walk(tree))

    @property
    def response(self) -> str:
        """What was fitted, such as log(price)."""
        return self.computed_target.name if self.computed_target else self.target

    @property
    def transform(self) -> Expression | None:
        """The tree that computes what was fitted."""
        return self.computed_target.expression if self.computed_target else None

    @cached_property
    def inverse(self) -> Expression | None:
        """The tree that turns a fitted value, for which its column stands, back into the target's own unit."""
        return inverse(self.transform) if self.transform and not self.target_inputs else None

    @property
    def is_logarithmic(self) -> bool:
        """Whether what was fitted is a logarithm, which predictions undo."""
        return bool(self.transform and self.inverse and is_call(self.transform, "log", "log1p", "log2", "log10"))

    def on_fitted_scale(self, targets: Floats, place: Callable[[int], str] | None = "y, row {}".format) -> Floats:
        """The target's own numbers on the fitted scale. One that has none is an error at its `place`, or else NaN."""
        if not (expression := self.transform):
            return targets
        if self.target_inputs:
            raise ValueError(f"the columns of the target {self.response} must be in the table, and not given beside it")
        fitted: Floats = evaluate(expression, lambda _: np.asarray(targets, np.float64))
        if place and (wrong := ~np.isfinite(fitted) & ~np.isnan(targets)).any():
            row = int(wrong.argmax())
            raise ValueError(f"{place(row)}: {fault(expression, lambda _: np.float64(targets[row]))[1]}")
        return np.where(np.isfinite(fitted), fitted, np.nan)

    def restore(self, fitted: Floats) -> Floats:
        """Fitted values, back in the target's own unit if it can be inverted."""
        restored: Floats = evaluate(self.inverse, lambda _: fitted) if self.inverse else fitted
        return restored

    def restore_bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """An interval's ends, restored. The inverse of 1/y swaps them, and leaves one open if they straddle zero."""
        if not self.inverse:
            return low, high
        low, high = np.nan_to_num([low, high], nan=np.nan)  # an open end is restored as the largest number
        ends, middle = np.array([self.restore(low), self.restore(high)]), self.restore(low / 2 + high / 2)
        if (beyond := np.isnan(ends) & ~np.isnan(ends[::-1])).any():  # the inverse's domain, so that end is open
            inside = np.where(beyond[0], high, low)
            rises = self.restore(inside + NUDGE * np.abs(inside)) >= self.restore(inside)
            ends = np.where(beyond, np.where(rises, np.inf, -np.inf) * [[-1], [1]], ends)
        low, high = np.minimum(*ends), np.maximum(*ends)
        below, above = middle < low, middle > high
        return np.select([below, above], [-np.inf, high], low), np.select([below, above], [low, np.inf], high)

    @property
    def notes(self) -> list[str]:
        """What a reader of the model should know of its columns."""
        notes = list(self.table_notes)
        for reason, entries in groupby(self.left_out.items(), itemgetter(1)):
            columns = [column for column, _ in entries]
            subjects = columns if len(columns) <= FEW_LEFT_OUT else [listed(columns)]
            notes += [f"Left out {names}: {reason}." for names in subjects]
        contrasted = [each.input for each in self.factors if each.input.levels and not (each.full or each.fixed)]
        if baselines := dict.fromkeys(f"{each.name}={each.levels[0] or BLANK_LEVEL}" for each in contrasted):
            notes.append(f"Baselines: {listed(list(baselines), len(baselines))}.")
        for each in self.inputs:
            if each.levels and each.levels.merged:
                notes.append(f"Merged spellings in {each.name}, such as {', '.join(each.levels.merged)}.")
        if units := [f"{each.name} in {each.unit}" for each in self.inputs if each.unit.strip("%")]:
            notes.append(f"Units: {listed(units)}.")
        if not self.rules.whole_percent and (shares := [each.name for each in self.inputs if each.unit == "%"]):
            notes.append(f"Percentages, where 1 is 100%: {listed(shares)}.")
        if filled := [factor.input.name for factor in self.factors if factor.indicator]:
            notes.append(f"Missing values imputed with the mean: {listed(filled)}.")
        if self.computed_target and not self.inverse:
            notes.append(f"The target {self.response} cannot be inverted, so it is predicted as computed.")
        elif self.computed_target:
            notes.append(
                f"The loss, R² and other scores are on the scale of {self.response}."
                f" Predictions and intervals are in the unit of {self.target}."
            )
        return notes
