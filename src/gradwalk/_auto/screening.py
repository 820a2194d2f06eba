"""What each candidate would add to a fit, judged by the fit's residuals alone.

As in FAST (Lou, Caruana, Gehrke and Hooker 2013), one pass gives the table of residuals for every pair. That ranks the
candidates, as if their features were uncorrelated. The best are then measured one by one, each by a fit of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._rows.coded import CodedTerm
from .._rows.products import feature_table
from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import Floats
from .candidates import Candidate, Predictor
from .ridge import STRONGEST, WEAKEST
from .sample import Sample

RESOLUTIONS = (2, 5, 10, 18)  # the pieces that a curve in a product may have
WIDEST_PRODUCT = 400  # features
# A feature takes time, and must bring so much evidence, and so much more for each row: about 0.005% of the error.
FEATURE_COST, COST_A_ROW = 0.03, 2e-5
CLIPPED = 3  # standard deviations of the residuals, so that a few outliers cannot call for a term
PRIOR_VARIANCES = 4.0 ** np.arange(-2, 7)[:, None]  # to rank at, beside the noise in a term's best-known weight
COARSER = 6  # times fewer features than the ranking preferred: such a term is not worth measuring
STRENGTH_STEP = 6  # between the strengths that a term is measured at


class Prospect(NamedTuple):
    """A candidate, with the evidence that it promises at its best strength."""

    candidate: Candidate
    evidence: float
    worth: float  # that, less the cost of its features
    strength: float
    weights: Floats | None = None  # of its own fit, once it is measured


class Residuals:
    """What a fit leaves of the sample's targets."""

    def __init__(self, sample: Sample, values: Floats, noise: float) -> None:
        self._s, self._ones = sample.s, [CodedTerm(np.zeros(len(values), np.int32), 1)]
        self._values = values.clip(-CLIPPED * noise**0.5, CLIPPED * noise**0.5)
        self._values -= np.average(self._values, weights=sample.s)
        self._noise = max(np.average(self._values**2, weights=sample.s), noise / 2)
        self.feature_cost = FEATURE_COST + COST_A_ROW * len(values)

    def ranked(self, candidates: Sequence[Candidate]) -> Iterator[Prospect]:
        """The prospect of each of these terms."""
        if candidates:
            sums, squares = self._tables([each.features for each in candidates], self._ones)
            for candidate, span in zip(candidates, spans(candidates), strict=True):
                yield self._estimated(candidate, sums[span], squares[span])

    def products(
        self, parents: Sequence[tuple[Predictor, ...]], others: Sequence[Predictor], pieces: int
    ) -> Iterator[Prospect]:
        """The prospects of each parent times each other predictor, at every resolution up to so many pieces.

        A coarser curve has the first few of a finer one's features, near enough, so one table serves them all.
        """
        down, across = [Candidate(each, pieces) for each in parents], [Candidate((each,), pieces) for each in others]
        sums, squares = self._tables([each.features for each in down], [each.features for each in across])
        rows, columns = (zip(side, spans(side), strict=True) for side in (down, across))
        seen = set()
        for (parent, row), (other, column) in product(rows, columns):
            subject, predictors = parent.subject | other.subject, parent.predictors + other.predictors
            if subject in seen or not all(map(predictors[-1].can_multiply, parent.predictors)):
                continue
            seen.add(subject)
            shape = [factor.width for factor in parent.factors + other.factors]
            cells = [each[row, column].reshape(shape, order="F") for each in (sums, squares)]
            for candidate in resolutions(predictors, pieces):
                first = tuple(slice(factor.width) for factor in candidate.factors)
                yield self._estimated(candidate, cells[0][first], cells[1][first])

    def _tables(self, down: Sequence[CodedTerm], across: Sequence[CodedTerm]) -> tuple[Floats, Floats]:
        """Σ s·r·f·g, and about Σ s·f²·g², for each feature f down and g across."""
        squares = feature_table([*map(_squared, down)], [*map(_squared, across)], self._s)
        return feature_table(down, across, self._s * self._values), squares

    def _estimated(self, candidate: Candidate, sums: Floats, squares: Floats) -> Prospect:
        """A term's prospect from its part of the tables, as if its features were uncorrelated."""
        variances = PRIOR_VARIANCES / (squares.max() or 1.0)
        growth = 1 + variances * squares.ravel()
        evidence = (variances * sums.ravel() ** 2 / (self._noise * growth) - np.log(growth)).sum(axis=1) / 2
        best = evidence.argmax()
        return self._prospect(candidate, evidence.item(best), 1 / variances.item(best))

    def _prospect(self, candidate: Candidate, evidence: float, strength: float) -> Prospect:
        return Prospect(candidate, evidence, evidence - self.feature_cost * candidate.width, strength)

    def best_of(self, shapes: Sequence[Candidate], ranked: Prospect) -> Prospect | None:
        """The best measured prospect among these resolutions of one term, coarsest first."""
        best = None
        for shape in shapes:
            if COARSER * shape.width < min(ranked.candidate.width, WIDEST_PRODUCT / 4):
                continue
            tried = self._measured(shape, (best or ranked).strength)
            if best and tried.worth < best.worth:
                break
            best = tried
            if best.worth < best.evidence / 2:  # a finer one is unlikely to repay its features
                break
        return best

    def _measured(self, candidate: Candidate, strength: float) -> Prospect:
        """The prospect of a term's own fit, at the best strength that steps from this one find."""
        terms = [candidate.features]
        gram = feature_table(terms, terms, self._s)
        sums = feature_table(terms, self._ones, self._s * self._values).ravel()

        def at(strength: float) -> Prospect:
            factor = cho_factor(gram / strength + np.eye(len(gram)), check_finite=False)
            weights = cho_solve(factor, sums, check_finite=False) / strength
            evidence = sums @ weights / (2 * self._noise) - np.log(factor[0].diagonal()).sum()
            return self._prospect(candidate, evidence, strength)._replace(weights=weights)

        best = at(strength)
        for step in (1 / STRENGTH_STEP, STRENGTH_STEP):
            while (
                WEAKEST < best.strength * step < STRONGEST
                and (tried := at(best.strength * step)).worth > best.worth + 1
            ):
                best = tried
            if best.strength != strength:
                break
        return best

    def take_out(self, measured: Prospect) -> None:
        """Subtract a term's own fit, so that a like term is not chosen for the same pattern."""
        assert measured.weights is not None
        self._values = self._values - TermMatrix([measured.candidate.features], len(self._s)) @ measured.weights


def resolutions(predictors: tuple[Predictor, ...], most_pieces: int = RESOLUTIONS[-1]) -> list[Candidate]:
    """The different products of these predictors that are not too wide, coarsest first."""
    each = [Candidate(predictors, pieces) for pieces in RESOLUTIONS if pieces <= most_pieces]
    by_width = {candidate.width: candidate for candidate in reversed(each)}
    return [by_width[width] for width in sorted(by_width) if width <= WIDEST_PRODUCT]


def spans(terms: Iterable[Candidate]) -> list[slice]:
    """The features of each term."""
    return [slice(*pair) for pair in pairwise(accumulate((term.width for term in terms), initial=0))]


def _squared(term: CodedTerm) -> CodedTerm:
    """The squares of a term's features, with a curve's drawn straight between its knots."""
    if term.bases:
        return term._replace(bases=tuple(basis._replace(matrix=basis.matrix**2) for basis in term.bases))
    return term if term.values is None else term._replace(values=term.values**2)
