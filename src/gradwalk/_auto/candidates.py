"""The terms that the search may choose, each with its text in a formula and its features on the sample."""

from dataclasses import dataclass, field
from functools import reduce
from math import prod
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._columns.functions import Distribution
from .._columns.smooth import Smooth
from .._rows.coded import BASELINE, CodedTerm
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices

MOST_LEVELS = 320  # of a category in the search, which pools the rarer ones. The fit that follows has them all
ROWS_A_CODE = 5  # on average, at least, for whole numbers to be tried as a category
FAR_OUT = 6  # standard deviations: a column with a value beyond has outliers
TREND_PIECES = 2  # in a product, which a few late rows would otherwise bend

Part: TypeAlias = Literal["number", "date", "trend", "missing", "category", "hour", "weekday", "week", "month"]


@dataclass(frozen=True, eq=False)
class Predictor:
    """One way to read a column: as numbers, as the codes of a category or a calendar part, or as whether it is missing.

    The numbers of the time that orders the rows are a *trend*, whose curve has a set number of pieces.
    """

    text: str  # in a formula
    column: str
    part: Part
    values: NDArray[Any]  # numbers, or codes
    trend_pieces: int | None = None
    _features: dict[int | None, CodedTerm] = field(default_factory=dict)

    @property
    def is_category(self) -> bool:
        return self.part not in ("number", "date", "trend", "missing")

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution.of(self.values)

    @property
    def can_bend(self) -> bool:
        """Whether it has numbers of enough distinct values for a curve."""
        return not self.is_category and len(self.distribution.lows) > 2

    @cached_property
    def standardized(self) -> Floats:
        return standardized(self.values)

    @property
    def has_outliers(self) -> bool:
        return self.can_bend and abs(self.standardized).max() > FAR_OUT

    def as_codes(self) -> "Predictor | None":
        """The category that these numbers may really be, such as stores or postcodes."""
        if self.part != "number" or not 2 < len(distinct := self.distribution.lows) <= len(self.values) / ROWS_A_CODE:
            return None
        if np.count_nonzero(distinct % 1) > 1:  # one fraction may be the mean that was imputed
            return None
        return Predictor(f"C({self.text})", self.column, "category", distinct.searchsorted(self.values))

    def can_multiply(self, other: "Predictor") -> bool:
        """Whether their product says anything new. Within one column, only the parts of a date can."""
        parts = {self.part, other.part}
        return self.column != other.column or (len(parts) == 2 and not parts.isdisjoint(("hour", "weekday")))

    def features(self, pieces: int | None = None) -> CodedTerm:
        """A category's levels, or a curve of so many pieces."""
        pieces = None if self.is_category else pieces
        if pieces not in self._features:
            made = (
                levels(self.values) if self.is_category else Smooth.of(self.distribution, pieces).columns(self.values)
            )
            self._features[pieces] = made
        return self._features[pieces]

    def written(self, pieces: int | None = None) -> str:
        """The text of those features in a formula."""
        if self.is_category:
            return self.text
        if pieces is None or not self.can_bend:
            return f"smooth({self.text})"
        return f"smooth({self.text}, {pieces})"


def standardized(values: Floats) -> Floats:
    """The values with a mean of zero and, unless they are all alike, a variance of one."""
    centred = values - values.mean()
    centred /= abs(centred).max() or 1  # squaring without it could overflow
    return np.asarray(centred / (centred.std() or 1))


def levels(codes: Indices) -> CodedTerm:
    """A feature for each of the commonest levels."""
    counts = np.bincount(codes + 1)[1:]
    kept = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_LEVELS)]
    recoded = np.full(len(counts) + 1, BASELINE, np.int32)  # BASELINE counts from the end
    recoded[kept] = np.arange(len(kept))
    return CodedTerm(recoded[codes], len(kept))


@dataclass(frozen=True)
class Candidate:
    """A term: one predictor's straight line, or a product of curves and categories."""

    predictors: tuple[Predictor, ...]
    pieces: int | None = None  # of each curve; None for the default
    straight: bool = False

    @property
    def is_product(self) -> bool:
        return len(self.predictors) > 1

    def _pieces_of(self, predictor: Predictor) -> int | None:
        if predictor.part != "trend":
            return self.pieces
        return TREND_PIECES if self.is_product else predictor.trend_pieces

    @property
    def text(self) -> str:
        """The term as a formula writes it."""
        if self.straight:
            return self.predictors[0].text
        return ":".join(each.written(self._pieces_of(each)) for each in self.predictors)

    @cached_property
    def factors(self) -> list[CodedTerm]:
        if self.straight:
            return [CodedTerm.of_numbers(self.predictors[0].standardized[None])]
        return [each.features(self._pieces_of(each)) for each in self.predictors]

    @cached_property
    def width(self) -> int:
        return prod(factor.width for factor in self.factors)

    @cached_property
    def features(self) -> CodedTerm:
        return reduce(CodedTerm.times, self.factors)

    @cached_property
    def subject(self) -> frozenset[Predictor]:
        """What it is a function of. Of two terms with one subject, such as a line and a curve, the model needs one."""
        return frozenset(self.predictors)
