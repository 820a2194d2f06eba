"""A fit of some terms to the sample, which tunes their strengths and drops those that earn nothing."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from .._rows.line import Line
from .._runtime.numbers import Floats
from .candidates import Candidate
from .ridge import FoldFits, Ridge
from .sample import Sample
from .screening import Residuals, spans

UPDATES = 3  # of the strengths. Each takes a factorisation, and the fit hardly depends on their digits
# The held-out gain that a term needs, in standard errors. Noise in the folds should not cost a weak main effect.
MAIN_GAIN, PRODUCT_GAIN = -0.5, 1.0

Bar: TypeAlias = Callable[[Candidate, Collection[Candidate]], float]  # the evidence that a term needs among those kept


class Selection(NamedTuple):
    """The terms that stayed."""

    strengths: dict[Candidate, float]
    evidence: dict[Candidate, float]
    error: float  # held out
    sample: Sample
    tried: list[Candidate]
    line: Line  # on the features of the terms that were tried
    noise: float

    def residuals(self) -> Residuals:
        """What the fit leaves of the targets."""
        predictions = self.sample.features(self.tried) @ self.line.weights + self.line.bias
        return Residuals(self.sample, self.sample.y - predictions, self.noise)


def select(sample: Sample, start: Mapping[Candidate, float], bar: Bar) -> Selection:
    """The fit of these terms from these strengths. Each is then looked at once, the weakest first, and may go."""
    validation, places = sample.validation(start), dict(zip(start, spans(start), strict=True))
    total = validation.total
    strengths = np.ones(len(total.mean))
    for term, strength in start.items():
        strengths[places[term]] = strength
    for _ in range(UPDATES):
        strengths = Ridge(total, strengths, len(places)).best_strengths(places.values())

    ridge, by_fold = Ridge(total, strengths, len(places)), FoldFits(validation, strengths)
    errors = by_fold.errors()
    kept = {term: ridge.evidence(place) for term, place in places.items()}
    for term in sorted(kept, key=lambda term: kept[term] - bar(term, places)):
        kept[term] = ridge.evidence(places[term])
        if any(term.subject < other.subject for other in kept):  # a product reads best beside its margins
            continue
        without = by_fold.errors(places[term])
        if kept[term] < bar(term, kept) or not _predicts(term, without - errors):
            for fit in (ridge, *by_fold.fits):
                fit.drop(places[term])
            errors = without
            del kept[term]
    tuned = {term: strengths.item(places[term].start) for term in kept}
    return Selection(tuned, kept, float(errors.sum()), sample, list(start), ridge.line(), ridge.noise)


def error_if_shrunk_alike(sample: Sample, terms: list[Candidate]) -> float:
    """The held-out error of all these terms under one strength, with none dropped."""
    validation, together = sample.validation(terms), slice(sum(term.width for term in terms))
    strengths = np.ones(len(validation.total.mean))
    for _ in range(2 * UPDATES):
        strengths = Ridge(validation.total, strengths).best_strengths([together])
    return float(FoldFits(validation, strengths).errors().sum())


def _predicts(term: Candidate, gains: Floats) -> bool:
    """Whether a term lowers the folds' errors by enough.

    A trend need not. It says little of the future, but without it other terms would be bent to follow the past.
    """
    if not term.is_product and term.predictors[0].part == "trend":
        return True
    std_error = gains.std(ddof=1) * math.sqrt(len(gains)) if len(gains) > 1 else 0
    return bool(gains.sum() >= std_error * (PRODUCT_GAIN if term.is_product else MAIN_GAIN))
