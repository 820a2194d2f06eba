"""A category together with the terms that give each of its levels a slope. No level's features meet another's."""

from typing import NamedTuple

import numpy as np

from .._runtime.numbers import Floats, Indices
from .term_matrix import TermMatrix


class Slope(NamedTuple):
    """A number times a category. Its features stand for the category's last levels, as a baseline may have none."""

    term: int  # the first feature of its term, which may hold several slopes
    value: int  # which of that term's values in a row it is
    first: int  # its own first feature
    step: int  # from one level's feature to the next's
    levels: int

    @property
    def features(self) -> range:
        return range(self.first, self.first + self.levels * self.step, self.step)

    def values(self, X: TermMatrix) -> Floats:
        """The number in each row."""
        values = X.coded[self.term].values
        assert values is not None
        return np.asarray(values[self.value])


class Grouping(NamedTuple):
    """The features that belong to single levels of one category. It has a *slot* for each, and one for a baseline."""

    intercepts: range  # the category's own features. There are none where the levels have only slopes
    slopes: tuple[Slope, ...] = ()
    fixed: bool = False  # whether it is a fixed effect, whose weights need no errors

    @property
    def runs(self) -> tuple[range, ...]:
        """The features of the intercepts, and then of each slope."""
        return self.intercepts, *(slope.features for slope in self.slopes)

    @property
    def features(self) -> int:
        return sum(map(len, self.runs))

    @property
    def slots(self) -> int:
        return 1 + (len(self.intercepts) or self.slopes[0].levels)

    def codes(self, X: TermMatrix) -> Indices:
        """Each row's slot, less one."""
        if self.intercepts:
            return X.coded[self.intercepts.start].codes
        return X.coded[self.slopes[0].term].codes // np.int32(self.slopes[0].step)
