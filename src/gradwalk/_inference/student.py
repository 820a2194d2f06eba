"""Tests by Student's t and Fisher's F. SciPy is slow to import, so it loads only when one is asked for."""

import numpy as np

from .._runtime.numbers import Floats, Indices, as_number


def as_level(level: float) -> float:
    """The level of an interval, once it is checked."""
    if not 0 < as_number(level, "level") < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95; not {level!r}")
    return float(level)


def critical_t(level: float, df: int | Indices) -> Floats:
    """The t within which a share `level` of the distribution lies."""
    from scipy.special import stdtrit

    return -np.asarray(stdtrit(df, (1 - as_level(level)) / 2), np.float64)


def t_tests(estimate: Floats, error: Floats, df: int | Indices, level: float) -> dict[str, Floats]:
    """The columns of a table of coefficients: each estimate with its error, t, two-sided p and interval."""
    from scipy.special import stdtr

    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has errors of zero
        t = np.where(estimate == 0, 0 * error, estimate / error)
    margin = critical_t(level, df) * error
    bounds = {"low": estimate - margin, "high": estimate + margin}
    return {"estimate": estimate, "std_error": error, "t": t, "p": 2 * stdtr(df, -np.abs(t))} | bounds


def f_test_p(F: float, count: int, df: int) -> float:
    """The share of the F distribution, on `count` and `df` degrees of freedom, that lies above F."""
    from scipy.special import fdtrc

    return float(fdtrc(count, df, F))
