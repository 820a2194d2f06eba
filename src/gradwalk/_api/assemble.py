"""A Model, from a solver's result and the rows that it came from."""

import math

from .._model.inference import Uncertainty
from .._model.model import Model
from .._model.scoring import r_squared
from .._solvers.direct import mean_squared_error
from .._solvers.solution import Solution
from .._sources.data import Data


def assemble(data: Data, solution: Solution) -> Model:
    loss, whitening, table = solution.objective.row_loss, solution.whitening, data.table
    uncertainty = None
    if loss.quadratic and not solution.objective.penalty:
        error = 2 * solution.value / loss.curvature
        if whitening and solution.converged:
            uncertainty = Uncertainty.of(solution.moments, whitening.basis, solution.fit_bias, error)
    else:
        error = mean_squared_error(data.source, solution.moments, solution.point)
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
        _gaps=tuple(table.gaps.items()) if table else (),
        _constant=solution.constant,
        _dependent=tuple(map(int, whitening.dependent)) if whitening else (),
        _uncertainty=uncertainty,
        _recipe=table.recipe if table else None,
    )
