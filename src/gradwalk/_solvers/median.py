"""The weighted median of |r|, from histograms that close in on it."""

import numpy as np

from .._rows.question import Source
from .._rows.questions import Histogram
from .._runtime.numbers import Floats


def median_residual(source: Source, point: Floats, low: float, high: float, precision: float = 0) -> float:
    """To a relative `precision`. It need not lie between `low` and `high`, but is found sooner if it does."""
    while True:
        bins = source.reduce(Histogram(point, low, high))
        weights, smallest, largest = bins[bins[:, 0] > 0].T
        below = np.cumsum(weights)
        half = below[-1] / 2
        k = np.searchsorted(below, half * (1 - 1e-13))
        if below[k] <= half * (1 + 1e-13):  # a tie: half the weight lies on either side
            return float(largest[k] + smallest[k + 1]) / 2
        low, high = float(smallest[k]), float(largest[k])
        if not high - low > precision * high:
            return (low + high) / 2


def typical_target(source: Source) -> float:
    """About the median size of the targets that are not zero."""
    weights, smallest, _ = source.reduce(Histogram(np.zeros(source.columns + 1), 5e-324, np.inf))[1:].T
    below = np.cumsum(weights)
    return float(smallest[np.searchsorted(below, below[-1] / 2)]) if below[-1] else 0.0
