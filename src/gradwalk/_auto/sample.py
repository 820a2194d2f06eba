"""The search's sample, from a *survey*: the rows as they are opened while `auto(…)` stands for its plain columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._columns.expression import quoted
from .._columns.recipe import Recipe, Term
from .._io import clock
from .._rows.blocks import Block
from .._rows.coded import CodedTerm
from .._rows.moments import moments
from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import Floats, Indices
from .._selection.folds import Folds
from .._selection.sample import Sampler
from .._selection.splits import CrossValidation
from .._sources.data import Data
from .._sources.memory import InMemory
from .candidates import MOST_LEVELS, Candidate, Part, Predictor, levels, standardized

SAMPLE_ROWS = 50_000  # more would find only terms that take under a thousandth off the error
TIME_ZONES = 0.05  # standard deviations: a column this near the time in every row is that time, by some clock
YEAR = 365.25
CYCLE_DAYS: dict[Part, float] = {"hour": 1, "weekday": 7, "week": YEAR, "month": YEAR}
LEAST_CYCLES = 1.25  # in the rows, for a calendar part: with fewer it would only stand in for the trend
# A trend has so many pieces a year, which cannot follow the seasons; or, if the seasons are not known, so many in all.
PIECES_A_YEAR, SHORT_TREND, LONGEST_TREND = 2, 12, 24


class Sample(NamedTuple):
    """Some rows, and the terms that they may be given."""

    y: Floats  # standardised
    s: Floats  # which add up to the number of equal rows that would be as precise
    labels: Mapping[str, Indices]
    folds: Folds
    predictors: list[Predictor]
    given: list[CodedTerm]  # the terms that the user wrote
    written: Collection[str]  # the text of those terms

    def features(self, terms: Iterable[Candidate]) -> TermMatrix:
        """The features of these terms, and then those of the given ones."""
        return TermMatrix([*(term.features for term in terms), *self.given], len(self.y))

    def validation(self, terms: Iterable[Candidate]) -> CrossValidation:
        """The folds' moments of those features."""
        rows = Block.of(self.features(terms), self.y, self.s)
        rows.labels = self.labels
        return CrossValidation(InMemory(rows), self.folds, True)


def draw(
    survey: Data, recipe: Recipe, folds: Folds, searched: Collection[str], given: Iterable[Term], written: list[str]
) -> Sample:
    """The sample, with the predictors of the `searched` columns, and the features of the terms that are `given`."""
    count = moments(survey.source, full=False).counted
    folds.check_rows(count)
    sampler = Sampler(folds, SAMPLE_ROWS, count)
    rows = sampler.joined(survey.source.reduce(sampler))
    n = len(rows.y)
    X = rows.X if isinstance(rows.X, TermMatrix) else TermMatrix(list(rows.X.T), n)
    in_time = survey.timeline.times[rows.labels[folds.role]] if survey.timeline else None
    predictors = [
        predictor
        for term in recipe.terms
        if is_plain(term) and term.factors[0].input.name in searched
        for predictor in _predictors(term, X, in_time)
        if np.ptp(predictor.values) > 0
    ]
    s = np.ones(n) if rows.s is None else np.asarray(rows.s / rows.s.max(), np.float64)
    s *= s.sum() / (s @ s)
    features = [each for term in given for each in _features(term, X)]
    return Sample(standardized(rows.y), s, rows.labels, folds, predictors, features, written)


def is_plain(term: Term) -> bool:
    """Whether a term is one column as it is, or says where that is missing."""
    first, *others = term.factors
    return not (others or first.basis or first.input.expression or first.fixed)


def _predictors(term: Term, X: TermMatrix, in_time: Floats | None) -> Iterator[Predictor]:
    """The ways to read a column. `in_time` has each row's time, if the folds go by that."""
    source, first = term.factors[0].input, term.features.start
    name, text = source.name, quoted(source.name)
    if source.kind == "category":
        yield Predictor(text, name, "category", X.coded[first].codes)
        return
    values = X.numbers[first]
    if term.factors[0].indicator:
        yield Predictor(text, name, "missing", values)
        return
    days = np.ptp(values) if source.kind == "date" else 0
    parts = [part for part, cycle in CYCLE_DAYS.items() if days > LEAST_CYCLES * cycle]
    if in_time is not None and np.ptp(standardized(values) - standardized(in_time)) < TIME_ZONES:
        pieces = min(round(PIECES_A_YEAR * days / YEAR), LONGEST_TREND) if "month" in parts else SHORT_TREND
        yield Predictor(text, name, "trend", values, pieces)
    else:
        yield Predictor(text, name, "date" if days else "number", values)
    for part in parts:
        yield Predictor(f"{part}({text})", name, part, getattr(clock, part)(values).astype(np.intp))


def _features(term: Term, X: TermMatrix) -> Iterator[CodedTerm]:
    """A user's term as the search fits it. A large category has its rare levels pooled, and other wide terms wait."""
    coded = X.coded.get(term.features.start) if term.features else None
    if coded and coded.is_category:
        yield levels(coded.codes)
    elif coded and coded.width <= MOST_LEVELS:
        yield coded
    elif not coded:
        yield from (CodedTerm.of_numbers(standardized(X.numbers[feature])[None]) for feature in term.features)
