"""From a formula with `auto(…)` to one without."""

from collections.abc import Collection
from itertools import starmap
from typing import NamedTuple

import numpy as np

from .._columns.expression import written
from .._columns.formula import parse
from .._runtime.blas import serial_blas
from .._runtime.progress import Progress
from .._selection.folds import Folds
from .._sources.data import Data
from .candidates import Candidate
from .sample import draw, is_plain
from .search import search

UNUSED = "no gain on held-out rows"
SLIGHT_SHRINKING = 0.02  # of a line's weight: its own penalty is not worth writing for less


class Choice(NamedTuple):
    """What the search chose."""

    target: str  # as a formula writes it
    right_side: str  # with its ~
    left_out: dict[str, str]  # column → reason

    @property
    def formula(self) -> str:
        return f"{self.target} {self.right_side}"


def choose_terms(survey: Data, folds: Folds) -> Choice:
    """The survey's formula, with the best terms for the columns of its `auto(…)` in the place of that."""
    assert survey.table
    recipe = survey.table.recipe
    assert recipe
    if not survey.fit_bias:
        raise ValueError("auto() needs an intercept, as the curves that it chooses are centred; keep the intercept")
    parsed = parse(recipe.formula)
    searched, written_terms = parsed.searched_and_written()
    only_searched = searched - parsed.bare_names
    given = [term for term in recipe.terms if not (is_plain(term) and term.factors[0].input.name in only_searched)]
    sample = draw(survey, recipe, folds, searched, given, written_terms)
    with serial_blas(), Progress("choosing terms", None, " rounds") as progress:
        strengths = search(sample, progress)

    if all(term.straight for term in strengths):  # one ridge on standardised lines is plainer, and as good
        strengths = dict.fromkeys(strengths, 1.0)
    elif any(each.can_bend for term in strengths if not term.straight for each in term.predictors):
        strengths = dict(starmap(_flat_beyond, strengths.items()))
    terms = _to_write(strengths, [each.name for each in recipe.inputs])
    texts = written_terms + [_with_penalty(term, strengths[term], sample.s.sum()) for term in terms]
    bar = f" | {written(parsed.fixed)}" if parsed.fixed else ""

    used = {each.column for term in terms for each in term.predictors}
    used |= {name for term in given for factor in term.factors for name in factor.columns}
    unused = {each.name: UNUSED for each in recipe.inputs if each.name not in used}
    assert parsed.target
    return Choice(written(parsed.target), f"~ {' + '.join(texts) or 1}{bar}", recipe.left_out | unused)


def _flat_beyond(term: Candidate, strength: float) -> tuple[Candidate, float]:
    """A line as a curve of one piece, with the same shrinking. Where other effects bend, it may not go on for ever."""
    predictor = term.predictors[0]
    if not (term.straight and predictor.can_bend):
        return term, strength
    half_range = float(np.ptp(predictor.standardized)) / 2  # the curve's feature runs from −1 to 1
    return Candidate(term.predictors, 1), strength / half_range**2


def _to_write(chosen: Collection[Candidate], columns: list[str]) -> list[Candidate]:
    """The terms in the order of their columns, main effects first.

    A column brings its own indicator of missing values. So an indicator is written, as its column, only if it is alone.
    """
    used = {each.column for term in chosen for each in term.predictors if each.part != "missing"}
    terms = [term for term in chosen if term.predictors[0].part != "missing" or term.predictors[0].column not in used]
    return sorted(terms, key=lambda term: (len(term.predictors), columns.index(term.predictors[0].column), term.text))


def _with_penalty(term: Candidate, strength: float, rows: float) -> str:
    """A term's text. Its factor is the strength itself, so the best `l2` is about one over the rows."""
    if strength == 1 or (term.straight and strength < SLIGHT_SHRINKING * rows):
        return term.text
    rounded = float(f"{strength:.2g}")
    return f"ridge({term.text}, {rounded:g})"
