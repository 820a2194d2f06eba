"""A model as one JSON object, for other programs."""

import math
from typing import Any

import numpy as np

from .._model.model import Model
from .._runtime.text import with_repeats_numbered

PLAIN = ("bias", "loss", "r2", "iterations", "converged", "rows", "rows_dropped", "left_out", "errors")
FIGURES = ("residual_sd", "residual_df", "adjusted_r2", "within_r2", "aic", "bic")


def as_json(model: Model) -> dict[str, Any]:
    result: dict[str, Any] = {"target": model.target}
    result["weights"] = dict(zip(with_repeats_numbered(model.features), model.weights.tolist(), strict=True))
    result |= {name: getattr(model, name) for name in PLAIN + FIGURES}
    if model.validation and len(model.validation.losses):
        result["validation_loss"] = model.validation.losses[-1]
    if model.held_out:
        result["held_out"] = model.held_out._asdict()
    if model.penalty_search:
        result |= {"l1": model.objective.l1, "l2": model.objective.l2}
    if model.errors or np.isnan(model.estimates.values).any():
        columns = model.estimates.columns()
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        result["coefficients"] = {
            name: {column: cell if math.isfinite(cell) else None for column, cell in zip(columns, row, strict=True)}
            for name, row in zip(with_repeats_numbered(model.estimates.names), rows, strict=True)
        }
    return result
