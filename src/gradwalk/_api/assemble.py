"""A Model, from a solver's result and the rows that it came from."""

import math
from typing import Any

from .._inference.infer import infer
from .._inference.kinds import ErrorKind
from .._inference.quantile_fit import QuantileFit
from .._model.decomposition import Decomposition
from .._model.model import Model
from .._model.scoring import r_squared
from .._model.smearing import Smearing
from .._objective.losses import QuantileLoss
from .._rows.source import Source
from .._solvers.direct import mean_squared_error
from .._solvers.solution import Solution
from .._sources.data import Data

LEAST_LOSS_SHARE = 1e-4  # of the objective: with less, taking the penalty off would leave too few digits


def _mean_squared_residual(source: Source, solution: Solution) -> float:
    """Σ s·r² / Σ s, from the objective's value where that keeps enough digits."""
    loss, penalty = solution.objective.row_loss, solution.objective.penalty
    if loss.quadratic:
        of_loss = solution.value - penalty.value(solution.point.weights)
        if not penalty or of_loss > LEAST_LOSS_SHARE * solution.value:
            return 2 * of_loss / loss.curvature
    return mean_squared_error(source, solution.moments, solution.point)


def assemble(data: Data, solution: Solution, kind: ErrorKind | None = None, **parts: Any) -> Model:
    """The Model of a solution, with its scores and whatever inference holds for it.

    `kind` is the errors that `fit` was asked for. A descent has none, as it need not end at the minimum.
    `parts` are the fields of a Model that only some trainers have.
    """
    loss, table = solution.objective.row_loss, data.table
    recipe = table.recipe if table else None
    error = _mean_squared_residual(data.source, solution)
    inferred = infer(data, solution, error, kind)
    absorbed = None if solution.objective.penalty or kind is None else inferred.absorbed  # None if none was looked for
    if recipe and recipe.inverse and not parts.get("smearing"):
        parts["smearing"] = Smearing.of(data.source, inferred.line)
    return Model(
        weights=inferred.line.weights,
        bias=inferred.line.bias,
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
        dependent=inferred.dependent,
        absorbed=inferred.absorbed,
        coefficient_covariance=inferred.covariance,
        why_no_errors=inferred.why_no_errors,
        span=inferred.span,
        inflation=inferred.inflation,
        quantile_fit=QuantileFit.of(data.source, solution, loss.q) if isinstance(loss, QuantileLoss) else None,
        decomposition=Decomposition.of(data.source, solution.moments, inferred.line.weights, recipe, absorbed),
        **parts,
    )
