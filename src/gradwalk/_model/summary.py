"""What a model's summary says: facts about the fit, notes that qualify it, and the coefficients."""

from typing import TYPE_CHECKING

from .._runtime.text import listed
from . import coefficients
from .report import Report

if TYPE_CHECKING:
    from .model import Model

EXACT_R2 = 1 - 1e-12  # above this, a fit to real measurements is too good to be true


def summarise(model: "Model") -> Report:
    return Report(_facts(model), coefficients.names(model), coefficients.columns(model), _notes(model))


def _facts(model: "Model") -> dict[str, str]:
    rows = f"{model.rows:,} used"
    if model.rows_dropped:
        columns = listed([column for column, _ in model.missing_counts])
        rows += f", {model.rows_dropped:,} dropped for missing values in {columns}"
    facts = {"target": model.target, "rows": rows, "loss": f"{model.loss:.10g} ({model.objective})"}
    facts["R²"] = f"{model.r2:.6f}"
    facts["RMSE"] = f"{model.rmse:.10g}"
    facts["descent"] = model.stop_reason
    return facts


def _notes(model: "Model") -> list[str]:
    def named(positions: tuple[int, ...]) -> str:
        return listed([model.features[j] for j in positions])

    notes = [f"Left out {column}: {reason}." for column, reason in model.left_out.items()]
    if model.constant:
        notes.append(f"Constant, so given weight 0: {named(model.constant)}.")
    if model.dependent:
        notes.append(f"Linearly dependent, so predictions hold but single weights do not: {named(model.dependent)}.")
    if model.r2 > EXACT_R2 and model.rows > len(model.weights) + 1 and model.weights.any():
        notes.append("The fit is exact: a column may hold the answer, or be computed from it.")
    if model.why_no_errors:
        notes.append(f"No standard errors: {model.why_no_errors}.")
    return notes
