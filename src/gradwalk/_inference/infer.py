"""From a solver's result and its rows to all that can be said of the line."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._linalg.rank import gram_spectrum
from .._plain.spelling import option
from .._rows.line import Line
from .._runtime.blas import serial_blas
from .._runtime.errors import DataWarning, warn
from .._solvers.solution import Solution
from .._sources.data import Data
from .aliasing import Aliasing
from .covariance import ChiSquare, CoefficientCovariance, ParameterCovariance
from .design import MOST_FEATURES, Design, alone_with
from .inflation import Inflation
from .kinds import ErrorKind, Robust
from .levels import categories
from .scores import scored
from .span import Span

NO_VARIANCE = 1e-10  # the share of a feature's variance that rounding in the sums by level could leave
ONLY_ROBUST = 'Huber and quantile fits have them only with errors="HC1" or cluster'
PENALISED = "a penalty or bounds bias the weights, so the usual formulas do not hold"
NO_CURVATURE = "too few distinct residuals lie near the line to tell how firmly it is held"


class Inference(NamedTuple):
    """What the training rows say of a line."""

    line: Line  # the solver's, but that absorbed features have given way
    dependent: tuple[int, ...]
    absorbed: tuple[int, ...] = ()
    covariance: CoefficientCovariance | None = None
    why_no_errors: str | None = None
    span: Span | None = None
    inflation: Inflation | None = None


def infer(data: Data, solution: Solution, mean_square: float, kind: ErrorKind | None) -> Inference:
    """What the rows decide, and how firmly. `mean_square` is the residuals'. A descent asks for no `kind` of errors."""
    whitening, line, recipe = solution.whitening, solution.point, data.table.recipe if data.table else None
    dependent, absorbed = tuple(whitening.dependent.tolist()) if whitening else (), ()
    if solution.objective.penalty:  # it decides whatever the data leave open
        return Inference(line, dependent, why_no_errors=PENALISED)
    if kind is None:
        return Inference(line, dependent, why_no_errors="only fit gives them")

    design = Design.of(solution.moments, whitening, solution.fit_bias) if whitening else None
    residual_df = _residual_df(solution, design, warns=recipe is not None)
    if not design and residual_df < 0:  # a wide fit does not find out which features are dependent
        dependent = tuple(np.setdiff1d(np.arange(len(line.weights)), solution.constant).tolist())
    aliasing = None
    if design and dependent and (residual_df > 0 or design.absorbed):
        aliasing = Aliasing.of(solution, design, categories(recipe))
    if aliasing:
        dependent, absorbed = tuple(aliasing.dependent.tolist()), tuple(aliasing.absorbed.tolist())
        line = _given_way(solution, aliasing)

    covariance, why_not = None, _why_no_errors(solution, design, residual_df, kind)
    if design and not why_not:
        noise, null = mean_square * solution.moments.weight / residual_df, aliasing.null if aliasing else None
        covariance = CoefficientCovariance(design.trimmed(), noise, residual_df, solution.moments.log_weight, null)
        if isinstance(kind, Robust):
            covariance = _with_sandwich(covariance, kind, data, solution, design, math.sqrt(mean_square))
            why_not = None if covariance else NO_CURVATURE
        elif len(design.absorbed) == 2 and design.fit_bias and not design.slopes:
            covariance = replace(covariance, added_by_levels=_added_by_levels(solution, design, mean_square))
    inflation = Inflation.of(design, solution.moments) if design else None
    return Inference(line, dependent, absorbed, covariance, why_not, Span.of(solution, aliasing), inflation)


def _residual_df(solution: Solution, design: Design | None, *, warns: bool) -> int:
    """The rows of positive weight, less the parameters. With no design, each varying feature counts as one."""
    rows, varying = int(solution.moments.counted), len(solution.point.weights) - len(solution.constant)
    residual_df = rows - (design.parameters if design else varying + solution.fit_bias)
    if warns and residual_df <= 0:
        cause = f"there are no more rows ({rows:,}) than coefficients, so the line passes through them all"
        advice = f"Add rows, use fewer columns, or give {option('l1')} or {option('l2')}"
        warn(f"{cause} and its R² means nothing. {advice}", DataWarning)
    return residual_df


def _given_way(solution: Solution, aliasing: Aliasing) -> Line:
    """The line with the same predictions, and no weight on absorbed features."""
    line, centre = solution.point, solution.moments.x.mean * solution.fit_bias
    weights = aliasing.given_way(line.weights)
    return Line.of(weights, line.bias + centre @ (line.weights - weights))


def _why_no_errors(solution: Solution, design: Design | None, residual_df: int, kind: ErrorKind) -> str | None:
    """The reason that a fit has no errors of this kind, or None if it has."""
    if residual_df <= 0:
        return "there are no more rows than coefficients"
    if not design or len(design.basis) > MOST_FEATURES:
        return f"there are over {MOST_FEATURES:,} features outside large categories"
    if not solution.converged:
        return "the fit did not converge"
    if not (kind.any_loss or solution.objective.row_loss.quadratic):
        return ONLY_ROBUST
    return None


def _with_sandwich(
    classical: CoefficientCovariance, kind: Robust, data: Data, solution: Solution, design: Design, rms: float
) -> CoefficientCovariance | None:
    """The covariance with robust errors, or None if the loss's curvature cannot be told."""
    with serial_blas():  # even for few features, whitening many rows at a time would start its threads
        if not (fit := scored(data, solution, design, rms)):
            return None
        sandwich = kind.sandwich(fit)
        noise = classical.residual_variance if fit.scores.loss.quadratic else fit.even_noise()
    design = fit.curved.trimmed()
    if not design.has_intercepts:
        sandwich = sandwich._replace(parameters=ParameterCovariance.without_intercepts(sandwich.parameters.slopes))
    return replace(classical, design=design, residual_variance=noise, sandwich=sandwich)


def _added_by_levels(solution: Solution, design: Design, mean_square: float) -> tuple[ChiSquare, ...]:
    """For each of two large categories, how much the sum of squares would grow in a fit with only the other."""
    assert solution.whitening
    assert solution.whitening.absorbed
    large, added = solution.whitening.absorbed, []
    spread = np.sqrt(np.where(large.moments.x.varying(), large.moments.x.variance, np.inf))
    for other in (1, 0):
        _, weights, within = alone_with(large, other)
        basis = gram_spectrum(within[:-1, :-1] / spread / spread[:, None], np.ones(len(spread)), NO_VARIANCE).basis
        explained = np.square(within[-1, :-1] / spread @ basis).sum()
        lost = design.parameters - np.count_nonzero(weights) - basis.shape[1]
        added.append(ChiSquare(float(within[-1, -1] - explained - mean_square) * design.weight, max(int(lost), 0)))
    return tuple(added)
