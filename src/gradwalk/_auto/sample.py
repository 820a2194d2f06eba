"""The search's sample, from a *survey*: the rows as they are opened while `auto(…)` stands for its plain columns."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from .._columns.expression import quoted
from .._columns.recipe import Recipe, Term
from .._io import clock
from .._rows.blocks import Block
from .._rows.coded import CodedTerm
from .._rows.moments import moments
from .._rows.question import Question
from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import Floats
from .._selection.folds import Folds
from .._sources.data import Data
from .candidates import MOST_LEVELS, Part, Predictor, levels, standardized
from .sums import Sample, spans

SAMPLE_ROWS = 50_000  # more would find only terms that take under a thousandth off the error
RUN = 4  # rows are sampled so many together, so that the share need not be one in a whole number
TIME_ZONES = 0.05  # standard deviations: a column this near the time in every row is that time, by some clock
YEAR = 365.25
CYCLE_DAYS: dict[Part, float] = {"hour": 1, "weekday": 7, "week": YEAR, "month": YEAR}
LEAST_CYCLES = 1.25  # in the rows, for a calendar part: with fewer it would only stand in for the trend
# A trend has so many pieces a year, which cannot follow the seasons; or, if the seasons are not known, so many in all.
PIECES_A_YEAR, SHORT_TREND, LONGEST_TREND = 2, 12, 24


@dataclass
class _EvenSample(Question[list[Block]]):
    """RUN rows of every `period`. Which they are depends on their numbers alone, and so not on the source."""

    period: int
    numbered = True

    def answer(self, block: Block) -> list[Block]:
        chosen = Folds(self.period).of(block) < RUN
        return [block.take(np.flatnonzero(chosen if block.s is None else chosen & (block.s > 0)))]

    def merge(self, left: list[Block], right: list[Block]) -> list[Block]:
        return left + right


def draw(survey: Data, recipe: Recipe, folds: Folds, searched: Collection[str], given: Collection[Term]) -> Sample:
    """The sample, with the predictors of the `searched` columns, and the features of the terms that are `given`."""
    count = moments(survey.source, full=False).counted
    folds.check_rows(count)
    period = math.ceil(RUN * count / SAMPLE_ROWS)
    rows = Block.joined(survey.source.reduce(_EvenSample(max(period, RUN))))
    of_rows = folds.of(rows)
    rows = rows.take(np.argsort(of_rows, kind="stable"))
    present, sizes = np.unique(of_rows, return_counts=True)
    trains = np.array([folds.trains(present, fold) for fold in present])

    n = len(of_rows)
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
    bias = CodedTerm(np.zeros(n, np.int32), 1)
    features = [bias, *(each for term in given for each in _features(term, X))]
    return Sample(standardized(rows.y), s, spans(sizes), trains, predictors, features)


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
