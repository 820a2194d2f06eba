"""A Model, from a solver's result and the rows that it came from."""

import math

import numpy as np

from .._model.covariance import MOST_FEATURES, CoefficientCovariance
from .._model.design import Design
from .._model.model import Model
from .._model.scoring import r_squared
from .._solvers.direct import mean_squared_error
from .._solvers.solution import Solution
from .._sources.data import Data


def assemble(data: Data, solution: Solution) -> Model:
    loss, whitening, table = solution.objective.row_loss, solution.whitening, data.table
    if loss.quadratic and not solution.objective.penalty:
        error = 2 * solution.value / loss.curvature
    else:
        error = mean_squared_error(data.source, solution.moments, solution.point)
    why_no_errors = _why_no_errors(solution)
    return Model(
        weights=solution.point.weights,
        bias=solution.point.bias,
        objective=solution.objective,
        solver=solution.solver,
        loss=solution.value,
        history=solution.history,
        path=solution.path,
        path_steps=solution.path_steps,
        iterations=len(solution.history),
        converged=solution.converged,
        stop_reason=solution.stop_reason,
        rows=solution.moments.rows,
        rows_dropped=table.rows_dropped if table else 0,
        fit_bias=solution.fit_bias,
        r2=r_squared(error, solution.moments),
        rmse=math.sqrt(error),
        lr=solution.lr,
        table_recipe=table.recipe if table else None,
        missing_counts=tuple(table.gaps.items()) if table else (),
        constant=solution.constant,
        dependent=tuple(map(int, whitening.dependent)) if whitening else (),
        coefficient_covariance=None if why_no_errors else _classical(solution, error),
        why_no_errors=why_no_errors,
    )


def _why_no_errors(solution: Solution) -> str | None:
    whitening, features = solution.whitening, len(solution.point.weights)
    if solution.objective.penalty:
        return "a penalty or bounds bias the weights, so the usual formulas do not hold"
    if solution.moments.counted <= (whitening.basis.shape[1] if whitening else features) + solution.fit_bias:
        return "there are no more rows than coefficients"
    if features > MOST_FEATURES:
        return f"there are over {MOST_FEATURES:,} features"
    if not whitening:
        return "only fit gives them"
    if not solution.converged:
        return "the fit did not converge"
    if not solution.objective.row_loss.quadratic:
        return "the loss is not squared"
    return None


def _classical(solution: Solution, error: float) -> CoefficientCovariance:
    assert solution.whitening
    moments, fit_bias = solution.moments, solution.fit_bias
    design = Design(moments.x.mean * fit_bias, np.ascontiguousarray(solution.whitening.basis), moments.weight, fit_bias)
    residual_df = moments.counted - design.parameters
    return CoefficientCovariance(design, error * moments.weight / residual_df, residual_df)
