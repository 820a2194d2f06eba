"""Student's t distribution, and Fisher's F.

With many degrees of freedom each is a short series around the normal distribution. That spares a command the import of
SciPy, which takes as long as reading 50 MB.
"""

import math

import numpy as np

from .._runtime.numbers import Floats, as_number

NEARLY_NORMAL = 5000  # degrees of freedom: from here, the series agree with SciPy to ten digits in any tail


def two_sided_p(t: Floats, df: int) -> Floats:
    """The share of the distribution that lies further from zero than each t."""
    if df < NEARLY_NORMAL:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(df, -np.abs(t)))
    # Hill's normalising transformation (CACM algorithm 395). Past |t| = 100, p is below the smallest float.
    y = (df - 0.5) * np.log1p(np.minimum(np.abs(t), 100) ** 2 / df)
    b = 48 * (df - 0.5) ** 2
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y**2 + 100 + b) + y + 3
    z = (1 + correction / b) * np.sqrt(y)
    return np.array([math.erfc(each) for each in (z / math.sqrt(2)).tolist()])


def critical_t(level: float, df: int) -> float:
    """The t within which a share `level` of the distribution lies."""
    if not 0 < as_number(level, "level") < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95; not {level!r}")
    tail = (1 - float(level)) / 2
    if df < NEARLY_NORMAL:
        from scipy.special import stdtrit

        return -float(stdtrit(df, tail))
    from statistics import NormalDist

    z = -NormalDist().inv_cdf(tail)
    cornish_fisher = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return math.fsum(term / float(df) ** power for power, term in enumerate(cornish_fisher))


def f_test_p(F: float, count: int, df: int) -> float:
    """The share of the F distribution, on `count` and `df` degrees of freedom, that lies above F."""
    if df < NEARLY_NORMAL or not 0 < F < math.inf:
        from scipy.special import fdtrc

        return float(fdtrc(count, df, F))
    # It is the incomplete beta function I(x; a, count / 2), built up from b = 0 or from Student's b = 1/2 by
    # I(x; a, b + 1) = I(x; a, b) + x^a (1 − x)^b Γ(a + b) / (Γ(a) Γ(b + 1)).
    a, odds = df / 2, count * F / df
    log_x, log_rest = -math.log1p(odds), -math.log1p(1 / odds)
    start, log_first = 0.0, a * log_x
    if count % 2:
        start = float(two_sided_p(np.sqrt([count * F]), df)[0])
        log_gamma_ratio = math.log(a) / 2 - 1 / (8 * a) + 1 / (192 * a**3)  # of Γ(a + 1/2) to Γ(a)
        log_first += log_rest / 2 + log_gamma_ratio - math.lgamma(1.5)
    b = count % 2 / 2 + np.arange(count // 2)
    log_terms = np.cumsum([log_first, *(log_rest + np.log((a + b) / (b + 1)))])[:-1]
    return min(start + float(np.exp(log_terms).sum()), 1.0)
