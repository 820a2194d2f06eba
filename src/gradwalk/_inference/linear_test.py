"""Wald's test of linear hypotheses, by the model's own errors: F = dᵀ·Cov(d)⁻¹·d / df, for d = R·estimates − values."""

import math
from typing import NamedTuple

import numpy as np

from .._io.names import show
from .._runtime.blas import serial_blas
from .._runtime.numbers import Floats, Indices
from .._runtime.text import printable
from .covariance import CoefficientCovariance
from .design import MOST_FEATURES
from .estimates import Estimates
from .hypotheses import Hypothesis
from .student import f_test_p
from .wald import Tester, standardised

REPEATED = 1e-12  # an equation this near to a combination of the others, beside its size, adds nothing to them
NO_NOISE = "its estimates have a singular covariance, as with more equations than clusters, or with an exact fit"
TIED_LEVELS = "the covariance between these levels of a large category is not kept"


class HypothesisTest(NamedTuple):
    """The result of `Model.test`."""

    hypothesis: str
    F: float
    df: int  # how many independent equations were tested
    denominator_df: int
    p: float
    estimate: float | None = None  # for one equation: its left side less its right, without their constants
    std_error: float | None = None


class _UndecidedError(Exception):
    """Why the data cannot decide a hypothesis."""


def wald_test(text: str, estimates: Estimates, covariance: CoefficientCovariance) -> HypothesisTest:
    """The test of the hypothesis in this text, or a ValueError if the data cannot decide it."""
    hypothesis = Hypothesis.read(text, estimates)
    test = _of_equations if hypothesis.matrix.any() or hypothesis.values.any() else _of_terms
    try:
        with serial_blas():
            return test(text, hypothesis, estimates, covariance)
    except _UndecidedError as cause:
        raise ValueError(printable(f"the data cannot decide {show(text)}: {cause}")) from None


def _of_terms(
    text: str, hypothesis: Hypothesis, estimates: Estimates, covariance: CoefficientCovariance
) -> HypothesisTest:
    """The test of leaving whole terms out of the fit."""
    _refuse_lone(1 + np.concatenate(hypothesis.terms), estimates)
    tester = Tester(estimates, covariance)
    F, df, p = tester.f_test(tester.of_terms(hypothesis.terms))
    if not df:
        raise _UndecidedError("the other terms explain all that it could")
    if math.isnan(F):
        raise _UndecidedError(TIED_LEVELS if {*hypothesis.terms} & {*covariance.design.absorbed} else NO_NOISE)
    return HypothesisTest(text, F, df, covariance.df, p)


def _of_equations(
    text: str, hypothesis: Hypothesis, estimates: Estimates, covariance: CoefficientCovariance
) -> HypothesisTest:
    """The test of some equations, with one more for each weight of any whole term."""
    coefficients, matrix, values, terms = hypothesis
    if len(zeros := [1 + j for term in terms for j in term]) > MOST_FEATURES:
        raise ValueError(f"a term of over {MOST_FEATURES:,} weights can be tested only alone")
    matrix = np.vstack([matrix, np.equal.outer(zeros, coefficients)])
    matrix, values = _independent(matrix, np.pad(values, (0, len(zeros))))
    _refuse_arbitrary(coefficients, matrix, estimates)
    loadings, among, spread = covariance.in_parameters(coefficients[1:] - 1)
    named = matrix.any(axis=0)
    loadings = matrix[:, named] @ loadings[named]
    estimate = matrix @ np.append(estimates.bias, estimates.weights)[coefficients]
    if np.isnan(loadings).any():
        raise _UndecidedError("with so many levels, the covariances of the bias and of large categories are not kept")
    if np.isnan(among).any():
        raise _UndecidedError(TIED_LEVELS)
    unit = np.where(spread > 0, spread, np.inf)
    _, distances = standardised(loadings * spread, estimate - values, among / unit / unit[:, None])
    if math.isnan(F := float(np.mean(distances**2))):
        raise _UndecidedError(NO_NOISE)
    test = HypothesisTest(text, F, len(matrix), covariance.df, f_test_p(F, len(matrix), covariance.df))
    if test.df > 1:
        return test
    return test._replace(estimate=estimate.item(), std_error=math.sqrt(loadings[0] @ among @ loadings[0]))


def _independent(matrix: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The equations, without any that follow from the others."""
    from scipy.linalg import qr

    scaled = matrix / np.maximum(np.abs(matrix).max(axis=1, keepdims=True), math.ulp(0))
    triangle, order = qr(scaled.T, mode="r", pivoting=True)
    kept = np.sort(order[: np.count_nonzero(np.abs(triangle.diagonal()) > REPEATED)])
    solution = np.linalg.lstsq(matrix[kept], values[kept], rcond=None)[0]
    repeats = np.setdiff1d(order, kept)
    if not np.allclose(matrix[repeats] @ solution, values[repeats], atol=REPEATED * np.abs(values).max()):
        raise ValueError("the equations of this hypothesis cannot all be true")
    return matrix[kept], values[kept]


def _refuse_lone(coefficients: Indices, estimates: Estimates) -> None:
    if len(lone := coefficients[estimates.lone[coefficients]]):
        raise _UndecidedError(f"one row, cluster or time alone identifies {estimates.named(lone)}")


def _refuse_arbitrary(coefficients: Indices, matrix: Floats, estimates: Estimates) -> None:
    """Refuse an equation whose two sides would differ under other weights that make the same predictions."""
    _refuse_lone(coefficients[matrix.any(axis=0)], estimates)
    for equation in matrix:
        if len(arbitrary := coefficients[(equation != 0) & ~estimates.testable[coefficients]]):
            factors = np.zeros(1 + len(estimates.weights))
            factors[coefficients] = equation
            if not (estimates.span and estimates.span.decides(factors[0], factors[1:])):
                raise _UndecidedError(f"{estimates.named(arbitrary)} cannot be told from other coefficients")
