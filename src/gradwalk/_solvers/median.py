"""The weighted median of |r|, from histograms that close in on it."""

import math

import numpy as np

from .._rows.line import Line
from .._rows.questions import Bins, Histogram
from .._rows.source import Source
from .state import SolverState

TIE = 1e-13  # sums of weights this near each other are equal, but for rounding
BELOW_RMS = 1000  # how far under the root mean square a median is looked for first


def median_residual(state: SolverState, low: float, high: float, precision: float = 0) -> float:
    """The median of |r|, to a relative `precision`. It is found sooner if it lies between `low` and `high`."""
    while True:
        bins = state.source.reduce(Histogram(state.point, low, high, state.exact))
        (filled,) = (bins.weight > 0).nonzero()
        below = bins.weight[filled].cumsum()
        half = below.item(-1) / 2
        k = int(below.searchsorted(half * (1 - TIE)))
        low, high = bins.smallest.item(filled[k]), bins.largest.item(filled[k])
        if below.item(k) <= half * (1 + TIE):  # half the weight lies on either side
            return (high + bins.smallest.item(filled[k + 1])) / 2
        if not high - low > precision * high:
            return (low + high) / 2


def first_median_residual(state: SolverState, rms: float, precision: float) -> float:
    """The median of |r|, with only their root mean square to go by."""
    return median_residual(state, rms / BELOW_RMS, 2 * rms, precision)


def typical_target(source: Source) -> float:
    """About the median size of the targets that are not zero."""
    bins = source.reduce(Histogram(Line.zero(source.columns), math.ulp(0), math.inf))
    nonzero = Bins(*(column[1:] for column in bins))
    below = np.cumsum(nonzero.weight)
    return float(nonzero.smallest[np.searchsorted(below, below[-1] / 2)]) if below[-1] else 0.0
