"""Wald tests that several weights are all zero, by the model's own errors: F = wᵀ·Cov(w)⁻¹·w / their number.

Of weights that depend on others, only the combinations that the data decide are tested. That is the test of leaving
their features out of the fit, and it has as many degrees of freedom as that would lose.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._model.terms import terms
from .._runtime.blas import serial_blas
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from . import coefficients
from .covariance import CoefficientCovariance
from .student import f_test_p

if TYPE_CHECKING:
    from .._model.model import Model

SINGULAR = 1e-10  # a variance this small beside the largest is zero, as when there are fewer clusters than weights
WITHIN_SPAN = 1 - 1e-10  # the cosine above which a combination of weights lies in the span of the rows


class FTest(NamedTuple):
    F: float  # NaN where the data cannot decide
    df: int
    p: float


def _test(statistic: float, count: int, covariance: CoefficientCovariance) -> FTest:
    F = statistic / count if count else math.nan
    return FTest(F, count, f_test_p(F, count, covariance.df))


class _Tester:
    def __init__(self, model: "Model", covariance: CoefficientCovariance) -> None:
        self.model, self.covariance = model, covariance
        self.decided = coefficients.estimable(model)[1:]

    def varying(self, features: Indices) -> Indices:
        return features[~np.isin(features, self.model.constant)]

    @cached_property
    def span(self) -> tuple[Floats, Floats] | None:
        """An orthonormal basis of the estimable combinations of weights·scale, and that scale.

        The fit's own basis spans them once the dependent features are standardised. No other design's does.
        """
        model, design = self.model, self.covariance.design
        nested = self.covariance.sandwich and self.covariance.sandwich.nested
        if not model.span or design.absorbed or nested or not model.objective.row_loss.quadratic:
            return None
        length, precision = np.linalg.norm(design.basis, axis=1), model.span.precision
        scale = 1 / np.where(precision > 0, np.sqrt(precision), np.where(length > 0, length, 1))
        return np.linalg.qr(design.basis * scale[:, None])[0], scale

    def test(self, features: Indices) -> FTest:
        """Of varying features outside large categories."""
        design, weights = self.covariance.design, self.model.weights[features]
        loadings = design.basis[np.searchsorted(design.kept, features)]
        if not self.decided[features].all():
            if not self.span:
                return _test(math.nan, len(features), self.covariance)
            orthonormal, scale = self.span
            directions, cosines, _ = np.linalg.svd(orthonormal[features], full_matrices=False)
            combinations = directions[:, cosines > WITHIN_SPAN].T * scale[features]
            loadings, weights = combinations @ loadings, combinations @ weights
        statistic = _of_combinations(self.covariance, loadings, weights) if len(weights) else math.nan
        return _test(statistic, len(weights), self.covariance)


def of_terms(model: "Model") -> dict[str, FTest]:
    covariance = model.covariance_for("tests")
    tester, tests = _Tester(model, covariance), {}
    with serial_blas():
        for name, term in terms(model.recipe).items():
            features = np.arange(term.start, term.stop)
            if term not in covariance.design.absorbed:
                tests[name] = tester.test(tester.varying(features))
                continue
            statistic = _of_levels(covariance, model.weights[features]) if tester.decided[features].all() else math.nan
            tests[name] = _test(statistic, len(term), covariance)
    return tests


def overall(model: "Model", covariance: CoefficientCovariance) -> FTest:
    """Of all the weights or, where the errors do not reach so far, of as many as they do."""
    design = covariance.design
    if model.fit_bias and not covariance.sandwich:
        explained = max(model.r2, 0) / (1 - model.r2) if model.r2 < 1 else math.inf if model.rmse else math.nan
        return _test(explained * covariance.residual_df, design.parameters - 1, covariance)
    tester = _Tester(model, covariance)
    features = tester.varying(design.kept)
    with serial_blas():
        if not tester.decided[features].all() and not tester.span:
            features = features[tester.decided[features]]
        return tester.test(features)


def _of_combinations(covariance: CoefficientCovariance, loadings: Floats, weights: Floats) -> float:
    """These weights are loadings·z. With loadingsᵀ = QR the test is of Qᵀz, whose covariance is well conditioned."""
    orthonormal, triangle = np.linalg.qr(loadings.T)
    if triangle.shape[0] < len(weights) or not triangle.diagonal().all():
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
