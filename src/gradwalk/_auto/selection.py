"""A fit of some terms to the sample, which tunes their strengths and drops those that earn nothing."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import Floats
from .candidates import Candidate
from .ridge import Ridge, Validation
from .screening import Residuals
from .sums import BIAS, FoldSums

UPDATES = 3  # of the strengths. Each takes a factorisation, and the fit hardly depends on their digits
# The held-out gain that a term needs, in standard errors. Noise in the folds should not cost a weak main effect.
MAIN_GAIN, PRODUCT_GAIN = -0.5, 1.0

Bar: TypeAlias = Callable[[Candidate, Collection[Candidate]], float]  # the evidence that a term needs among those kept


class Selection(NamedTuple):
    """The terms that stayed."""

    strengths: dict[Candidate, float]
    evidence: dict[Candidate, float]
    error: float  # held out
    weights: Floats  # for each place in the sums
    noise: float
    sums: FoldSums

    def residuals(self) -> Residuals:
        sample = self.sums.sample
        z = TermMatrix([sample.y, *sample.given, *(term.features for term in self.sums.terms)], len(sample.y))
        return Residuals(sample, -(z @ self.weights), self.noise)


def select(sums: FoldSums, start: Mapping[Candidate, float], bar: Bar) -> Selection:
    """The fit of these terms from these strengths. Each is then looked at once, the weakest first, and may go."""
    sums = sums.with_terms(list(start))
    total, places = sums.products.sum(axis=0), sums.terms
    strengths = np.ones(len(total))
    strengths[BIAS] = 0
    for term, strength in start.items():
        strengths[places[term]] = strength
    for _ in range(UPDATES):
        strengths = Ridge(total, strengths, len(places)).best_strengths(places.values())

    ridge, validation = Ridge(total, strengths, len(places)), Validation(sums, strengths)
    errors = validation.errors()
    kept = {term: ridge.evidence(place) for term, place in places.items()}
    for term in sorted(kept, key=lambda term: kept[term] - bar(term, places)):
        kept[term] = ridge.evidence(places[term])
        if any(term.subject < other.subject for other in kept):  # a product reads best beside its margins
            continue
        without = validation.errors(places[term])
        if kept[term] < bar(term, kept) or not _predicts(term, without - errors):
            ridge.drop(places[term])
            validation.drop(places[term])
            errors = without
            del kept[term]
    tuned = {term: strengths.item(places[term].start) for term in kept}
    return Selection(tuned, kept, float(errors.sum()), ridge.weights, ridge.noise, sums)


def shrunk_alike(sums: FoldSums, terms: list[Candidate]) -> Selection:
    """The fit of all these terms under one strength, with none dropped."""
    sums = sums.with_terms(terms)
    total = sums.products.sum(axis=0)
    together = slice(len(total) - sum(term.width for term in terms), len(total))
    strengths = np.ones(len(total))
    strengths[BIAS] = 0
    for _ in range(2 * UPDATES):
        strengths = (ridge := Ridge(total, strengths)).best_strengths([together])
    error = float(Validation(sums, strengths).errors().sum())
    return Selection(dict.fromkeys(terms, 1.0), {}, error, ridge.weights, ridge.noise, sums)


def _predicts(term: Candidate, gains: Floats) -> bool:
    """Whether a term lowers the folds' errors by enough.

    A trend need not. It says little of the future, but without it other terms would be bent to follow the past.
    """
    if not term.is_product and term.predictors[0].part == "trend":
        return True
    std_error = gains.std(ddof=1) * math.sqrt(len(gains)) if len(gains) > 1 else 0
    return bool(gains.sum() >= std_error * (PRODUCT_GAIN if term.is_product else MAIN_GAIN))
