"""How well predictions match their targets, added up batch by batch."""

import math

import numpy as np

from .._rows.blocks import Block
from .._rows.moments import CONSTANT, Moments, MomentsOf
from .._runtime.numbers import Floats, require_finite
from .._sources.memory import InMemory

MET = 100  # times a constant target's rounding, in squares: a smaller error meets it


def r_squared(error: float, moments: Moments) -> float:
    """1 − mean squared error / the target's variance. A constant target scores 1 if it is met, else 0."""
    variance, rounding = moments.y.variance, CONSTANT * moments.y.mean_square
    return 1 - error / variance if variance > rounding else float(error <= MET * rounding)


def residual_moments(residuals: Floats, y: Floats) -> Moments:
    """The moments of the residuals and the targets, which merge across batches."""
    try:
        return InMemory(Block.of(residuals[:, None], y)).reduce(MomentsOf(False))
    except ValueError:
        require_finite(y, "y")
        raise


def scorable_moments(residuals: Floats, y: Floats) -> Moments:
    """The moments of the residuals and the targets, over the rows that have both."""
    missing = np.isnan(residuals)
    return residual_moments(residuals[~missing], y[~missing]) if missing.any() else residual_moments(residuals, y)


def scores(moments: Moments) -> tuple[float, float]:
    """R² and the root mean squared error."""
    if not moments.rows:
        raise ValueError("there is no row with both a prediction and a target to score")
    error = float(moments.mean_square[0])
    return r_squared(error, moments), math.sqrt(error)
