"""A Model, from a solver's result and the rows that it came from."""

import math
from typing import Any

from .._inference.design import Design
from .._inference.inflation import Inflation
from .._inference.kinds import ErrorKind, has_no_rows_to_spare, standard_errors
from .._inference.quantile_fit import QuantileFit
from .._inference.span import Span
from .._model.decomposition import Decomposition
from .._model.model import Model
from .._model.scoring import r_squared
from .._objective.losses import QuantileLoss
from .._rows.source import Source
from .._runtime.errors import DataWarning, warn
from .._solvers.direct import mean_squared_error
from .._solvers.solution import Solution
from .._sources.data import Data

LEAST_LOSS_SHARE = 1e-4  # of the objective: with less, taking the penalty off would leave too few digits
NO_ROWS_TO_SPARE = (
    "there are no more rows ({rows:,}) than coefficients, so the line passes through them all and its R² means "
    "nothing. Add rows, use fewer columns, or give l1 or l2"
)


def _mean_squared_residual(source: Source, solution: Solution) -> float:
    loss, penalty = solution.objective.row_loss, solution.objective.penalty
    if loss.quadratic:
        of_loss = solution.value - penalty.value(solution.point.weights)
        if not penalty or of_loss > LEAST_LOSS_SHARE * solution.value:
            return 2 * of_loss / loss.curvature
    return mean_squared_error(source, solution.moments, solution.point)


def assemble(data: Data, solution: Solution, kind: ErrorKind | None = None, **parts: Any) -> Model:
    """`kind` is the errors that `fit` was asked for. A descent has none, as it need not end at the minimum.

    `parts` are the fields of a Model that only some trainers have.
    """
    loss, whitening, table = solution.objective.row_loss, solution.whitening, data.table
    recipe = table.recipe if table else None
    error = _mean_squared_residual(data.source, solution)
    by_data_alone = kind is not None and not solution.objective.penalty  # a penalty decides what the data leave open
    design = Design.of(solution.moments, whitening, solution.fit_bias) if by_data_alone and whitening else None
    if by_data_alone and recipe and has_no_rows_to_spare(solution, design):
        warn(NO_ROWS_TO_SPARE.format(rows=solution.moments.counted), DataWarning)
    errors = standard_errors(data, solution, design, error, kind)
    absorbed = tuple(map(int, whitening.absorbed.columns)) if whitening and whitening.absorbed else ()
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
        table_recipe=recipe,
        missing_counts=tuple(table.missing_counts.items()) if table else (),
        constant=solution.constant,
        dependent=tuple(map(int, whitening.dependent)) if whitening else (),
        absorbed=absorbed,
        coefficient_covariance=errors.covariance,
        why_no_errors=errors.why_not,
        span=Span.of(solution) if by_data_alone else None,
        inflation=Inflation.of(design, solution.moments) if design else None,
        quantile_fit=QuantileFit.of(data.source, solution, loss.q) if isinstance(loss, QuantileLoss) else None,
        decomposition=Decomposition.of(data.source, solution.moments, solution.point.weights, recipe, absorbed),
        **parts,
    )
