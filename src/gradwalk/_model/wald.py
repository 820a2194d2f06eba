"""Wald tests that several weights are all zero, by the model's own errors: F = wᵀ·Cov(w)⁻¹·w / their number."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._runtime.blas import serial_blas
from .._runtime.numbers import Floats, Indices
from . import coefficients
from .covariance import CoefficientCovariance
from .terms import terms

if TYPE_CHECKING:
    from .model import Model

SINGULAR = 1e-10  # a variance this small beside the largest is zero, as when there are fewer clusters than weights


class FTest(NamedTuple):
    F: float  # NaN where the data cannot decide
    df: int
    p: float


def _test(statistic: float, count: int, covariance: CoefficientCovariance) -> FTest:
    from scipy.special import fdtrc

    F = statistic / count if count else math.nan
    return FTest(F, count, float(fdtrc(count, covariance.df, F)))


def of_terms(model: "Model") -> dict[str, FTest]:
    covariance = model.covariance_for("tests")
    decided = coefficients.estimable(model)[1:]
    varying = np.ones(len(decided), bool)
    varying[list(model.constant)] = False
    tests = {}
    with serial_blas():
        for name, term in terms(model.recipe).items():
            features = term.start + np.flatnonzero(varying[term.start : term.stop])
            if not decided[features].all() or not len(features):
                statistic = math.nan
            elif term in covariance.design.absorbed:
                statistic = _of_levels(covariance, model.weights[term.start : term.stop])
            else:
                statistic = _of_kept(covariance, features, model.weights[features])
            tests[name] = _test(statistic, len(features), covariance)
    return tests


def overall(model: "Model", covariance: CoefficientCovariance) -> FTest:
    """Classically, of all that the features add to the bias. Else of estimable weights outside large categories."""
    design = covariance.design
    if model.fit_bias and not covariance.sandwich:
        explained = max(model.r2, 0) / (1 - model.r2) if model.r2 < 1 else math.inf if model.rmse else math.nan
        return _test(explained * covariance.residual_df, design.parameters - 1, covariance)
    features = design.kept[coefficients.estimable(model)[1 + design.kept]]
    with serial_blas():
        statistic = _of_kept(covariance, features, model.weights[features]) if len(features) else math.nan
    return _test(statistic, len(features), covariance)


def _of_kept(covariance: CoefficientCovariance, features: Indices, weights: Floats) -> float:
    """These weights are B·z. With Bᵀ = QR the test is that of Qᵀz, whose covariance is well conditioned."""
    loadings = covariance.design.basis[np.searchsorted(covariance.design.kept, features)]
    orthonormal, triangle = np.linalg.qr(loadings.T)
    if triangle.shape[0] < len(features) or not triangle.diagonal().all():
        return math.nan
    size = np.abs(triangle).max(axis=0)  # so that the weights' units play no part in the pivoting
    slopes = np.linalg.solve((triangle / size).T, weights / size)
    if covariance.sandwich:
        variances, axes = np.linalg.eigh(orthonormal.T @ covariance.parameters.slopes @ orthonormal)
        slopes = slopes @ axes
    else:
        variances = np.full(len(slopes), covariance.residual_variance / covariance.design.weight)
    return float((slopes * slopes / variances).sum()) if variances.min() > SINGULAR * variances.max() else math.nan


def _of_levels(covariance: CoefficientCovariance, weights: Floats) -> float:
    """That the levels of a large category all have one line, with no matrix of levels by levels.

    Their lines at x = 0 are μ − M·z, for whitened centres M. With C = Cov(μ, z), the covariance of those is
    diag(Var μ) + U·K·Uᵀ, where U = [M, C] and K = [[Cov z, −I], [−I, 0]], which Woodbury's identity inverts.
    """
    design, clustered = covariance.design, covariance.sandwich and covariance.sandwich.clusters
    if clustered or not design.has_intercepts:
        return math.nan
    slopes, crossed, variances, _ = covariance.parameters
    (centres,) = design.centres
    lines = np.append(0, weights)
    if design.fit_bias:
        centres = centres - np.average(centres, axis=0, weights=design.level_weights)
    else:  # the baseline's line is held at zero
        centres, crossed, variances, lines = centres[1:], crossed[1:], variances[1:], lines[1:]
    if not variances.min() > SINGULAR * np.median(variances):
        return math.nan
    identity = np.eye(design.rank)
    U = np.hstack([centres @ design.basis, crossed])
    K = np.block([[slopes, -identity], [-identity, 0 * identity]])
    scaled = U / variances[:, None]
    vectors = np.column_stack([lines, np.ones(len(lines))])
    correction = np.linalg.solve(np.eye(len(K)) + K @ U.T @ scaled, K @ scaled.T @ vectors)
    (whole, shared), (_, common) = vectors.T @ (vectors / variances[:, None] - scaled @ correction)
    return float(whole - shared * shared / common if design.fit_bias else whole)
