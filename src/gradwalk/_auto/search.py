"""The search: rounds in which promising terms join the model, and those that earn nothing leave it.

Every line, coarse curve and category is tried first. Finer curves and codes follow, and then products: pairs, and pairs
times a third. Evidence (see `ridge`) sets each term's strength, and the held-out error has the last word on what stays.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter

from .._runtime.progress import Progress
from .candidates import Candidate
from .sample import Sample
from .screening import RESOLUTIONS, Prospect, Residuals, resolutions
from .selection import Selection, error_if_shrunk_alike, select

COARSE = 8  # pieces of a curve at first
PRODUCT_ROUNDS = 3
# Time goes as the cube of the features: so many in the first round, so many new in a later one, and so many in all.
FIRST_FEATURES, NEW_FEATURES, MOST_FEATURES = 900, 450, 1000
PAIRED = 24  # the leading predictors, of which every pair is ranked
PARENTS, THIRDS = 4, 12  # the leading pairs, and the leading predictors that they are multiplied by
MEASURED = 16  # products in a round
LEAST_GAIN = 0.005  # of the squared error: a round that promises or brings less is the last
# The evidence that a curve needs beside its line; and that a line with outliers needs beside its curve, which is safer.
BENDING, EXTRAPOLATING = 3, 5
ROWS_A_FEATURE = 1.5  # in the first round, at least: with fewer, tuning so many strengths would fit the noise
FEW_TERMS = 20  # a model with fewer asks more of each, as a needless one would stand out
FEW_ROWS = 20  # for each feature: with more, an effect that matters stands out by itself
CLEAR_GAIN = 10  # rows' worth of squared error, which chance seldom gives
LEVEL_STRENGTH = 10.0  # to start from, as if a level's effect were a third of the noise. Other terms start from 1

_ERROR, _WORTH = attrgetter("error"), attrgetter("worth")


def search(sample: Sample, progress: Progress) -> dict[Candidate, float]:
    """The terms that earn their place, each with the strength of its ridge."""
    nothing = select(sample, {}, lambda *_: 0)
    best = _first_round(nothing)
    progress.advance()
    left = best.residuals()
    best = min(nothing, _grown(best, *_promising(best, left, left.ranked(_refinements(sample)))), key=_ERROR)
    for _ in range(PRODUCT_ROUNDS):
        progress.advance()
        before, left = best, best.residuals()
        new, bar = _promising(best, left, _products(best, left))
        if 2 * sum(each.evidence for each in new) < LEAST_GAIN * sample.s.sum():
            break
        best = min(best, _grown(best, new, bar), key=_ERROR)
        if best.error > (1 - LEAST_GAIN) * before.error:
            break
    # With few rows, many effects may be real though none stands out, and a plain ridge is then better.
    plain = [each for each in _main_effects(sample, COARSE) if each.straight or each.predictors[0].is_category]
    rows = sample.s.sum()
    has_few_rows = rows / FEW_ROWS < sum(term.width for term in plain) <= MOST_FEATURES
    if has_few_rows and error_if_shrunk_alike(sample, plain) * (1 + CLEAR_GAIN / rows) < best.error:
        return dict.fromkeys(plain, 1.0)
    return best.strengths


def _main_effects(sample: Sample, pieces: int | None) -> list[Candidate]:
    """Each predictor's line, curve or levels, but for those that the user wrote. A trend's line would run away."""
    lines = [Candidate((each,), straight=True) for each in sample.predictors if not each.is_category]
    shapes = [Candidate((each,), pieces) for each in sample.predictors if each.is_category or each.can_bend]
    lines = [line for line in lines if line.predictors[0].part != "trend"]
    return [each for each in lines + shapes if each.text not in sample.written]


def _refinements(sample: Sample) -> list[Candidate]:
    """Fine curves, numbers as codes, and a second chance for other main effects."""
    again = [each for each in _main_effects(sample, None) if not (each.straight and each.predictors[0].has_outliers)]
    return again + [Candidate((codes,)) for each in sample.predictors if (codes := each.as_codes())]


def _first_round(nothing: Selection) -> Selection:
    """The main effects. Of m tried, the kth best needs evidence of log(m/k), which keeps out all but a little noise."""
    sample, start = nothing.sample, {}
    room = min(FIRST_FEATURES, max(len(sample.y) / ROWS_A_FEATURE, len(sample.predictors)))
    prospects = nothing.residuals().ranked(_main_effects(sample, COARSE))
    for term, *_ in sorted(prospects, key=lambda each: (each.candidate.straight, each.worth), reverse=True):
        if term.width <= room:
            start[term] = LEVEL_STRENGTH if term.predictors[0].is_category else 1.0
            room -= term.width

    def bar(term: Candidate, kept: Collection[Candidate]) -> float:
        subjects, has_outliers = Counter(each.subject for each in kept), term.predictors[0].has_outliers
        margin = EXTRAPOLATING * has_outliers if term.straight else BENDING * (not has_outliers)
        has_rival = subjects[term.subject] > 1
        by_rank = math.log(len(sample.predictors) / len(subjects)) + math.log(max(FEW_TERMS / len(subjects), 1))
        return by_rank + margin * has_rival

    return select(sample, start, bar)


def _products(model: Selection, left: Residuals) -> Iterator[Prospect]:
    """The prospects of pairs of the leading predictors, and of the leading pairs times a third."""
    sample = model.sample
    evidence = dict.fromkeys(sample.predictors, 0.0)
    for term, of_term in model.evidence.items():
        for predictor in term.predictors:
            evidence[predictor] = evidence.get(predictor, 0) + of_term
    # A formula cannot name an indicator. In time, a week's products would be only a memory of the training rows.
    barred = ("missing", "week") if sample.folds.forward else ("missing",)
    leading = [each for each in sorted(evidence, key=evidence.__getitem__, reverse=True) if each.part not in barred]
    terms = sorted(model.evidence, key=model.evidence.__getitem__, reverse=True)
    if len(leading) > 1:
        yield from left.products([(each,) for each in leading[:PAIRED]], leading[:PAIRED], RESOLUTIONS[-1])
    if pairs := [term.predictors for term in terms if len(term.predictors) == 2]:
        yield from left.products(pairs[:PARENTS], leading[:THIRDS], RESOLUTIONS[1])


def _promising(model: Selection, left: Residuals, prospects: Iterable[Prospect]) -> tuple[list[Prospect], float]:
    """The best of the prospects, each measured on what those before it leave; and the worth that they had to show."""
    widths = {term.subject: term.width for term in model.strengths}
    wider = sorted(
        (each for each in prospects if each.candidate.width > widths.get(each.candidate.subject, 0)), key=_WORTH
    )
    bar = _bar(model, len(wider))
    best_of_subject = {each.candidate.subject: each for each in wider if each.worth > bar}
    room = min(NEW_FEATURES, MOST_FEATURES - sum(widths.values()))
    new, products = [], 0
    for prospect in sorted(best_of_subject.values(), key=_WORTH, reverse=True):
        term = prospect.candidate
        products += term.is_product
        if products > MEASURED:
            break
        freed = widths.get(term.subject, 0)
        shapes = resolutions(term.predictors) if term.is_product else [term]
        best = left.best_of([each for each in shapes if freed < each.width <= freed + room], prospect)
        if best and best.worth + left.feature_cost * freed > bar:
            left.take_out(best)
            new.append(best)
            room -= best.candidate.width - freed
    return new, bar


def _bar(model: Selection, tried: int) -> float:
    """The worth that a new term needs, where the best of those tried shows about log(tried) by chance.

    The more curves a model has, and above all the more products, the likelier it is that another is real.
    """
    products = sum(term.is_product for term in model.strengths)
    curves = sum(not (term.straight or term.is_product) and term.predictors[0].can_bend for term in model.strengths)
    return 1 + max(math.log((1 + tried) / ((1 + curves) * (1 + products) ** 2)), 0)


def _grown(model: Selection, new: list[Prospect], bar: float) -> Selection:
    """The fit with these terms too. Of terms with one subject the widest stays, at the weakest of their strengths."""
    strengths = model.strengths | {each.candidate: each.strength for each in new}
    widest = {term.subject: term for term in sorted(strengths, key=attrgetter("width"))}
    weakest = {term.subject: strengths[term] for term in sorted(strengths, key=strengths.__getitem__, reverse=True)}
    # Among other terms, a new one must keep half of what it had to promise.
    bars = {each.candidate.subject: (bar + each.evidence - each.worth) / 2 for each in new}
    bars |= {term.subject: 0 for term in model.strengths}
    return select(
        model.sample, {term: weakest[subject] for subject, term in widest.items()}, lambda term, _: bars[term.subject]
    )
