"""What a model's summary says: facts about the fit, notes that qualify it, and the coefficients."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from .._inference import wald
from .._inference.covariance import CoefficientCovariance
from .._inference.estimates import BIAS, LEVEL
from .._plain.spelling import respelt
from .._runtime.text import listed
from .record import FitRecord
from .report import NumberTable, Report, f_test_text, r2_text

if TYPE_CHECKING:
    from .._columns.recipe import Term

EXACT_R2 = 1 - 1e-12  # above this, a fit to real measurements is too good to be true
MOST_ROWS = 200  # of coefficients shown; `coefficients()` and --json have them all
MOST_ZEROS = 20  # of a lasso's weights that are listed. More would bury those that it kept
MOST_TERMS = 40  # of a model of curves; `importance()` has them all
MOST_LEVELS = 50  # of a category that is shown in full. More would bury the other terms


def summarise(model: FitRecord) -> Report:
    """The report on a model. A fixed effect or a large category gets one line, and a lasso's many zeros get none."""
    shown = np.zeros(1 + len(model.weights), bool)  # the bias, then the features
    shown[0 if model.fit_bias else 1 :][model.estimates.listed] = True
    unlisted = []
    if model.objective.l1 and (zeros := np.count_nonzero(model.weights[shown[1:]] == 0)) > MOST_ZEROS:
        shown[1:] &= model.weights != 0
        unlisted.append(f"{zeros:,} weights are zero, and are not shown.")
    terms = model.table_recipe.terms if model.table_recipe else ()
    for term in terms if model.is_shaped else ():
        if term.is_curved or (len(term.features) > 1 and not model.coefficient_covariance):
            shown[1:][term.features.start : term.features.stop] = False
    by_level = [term for term in terms if any(factor.input.levels for factor in term.factors)]
    for term in sorted(by_level, key=lambda term: -len(term.features)):
        levels = term.features
        count = np.count_nonzero(shown[1:][levels.start : levels.stop])
        if count >= MOST_LEVELS or (count > 1 and np.count_nonzero(shown) > MOST_ROWS):
            shown[1:][levels.start : levels.stop] = False
            unlisted.append(_in_one_line(model, term))
    unlisted += [_in_one_line(model, term) for term in terms if term.fixed]
    rows = np.flatnonzero(shown)
    if len(rows) > MOST_ROWS:
        unlisted.append(f"{len(rows) - MOST_ROWS:,} more coefficients are not shown.")
    rows = rows[:MOST_ROWS]
    names = [model.features[row - 1] if row else BIAS for row in rows]
    columns = model.estimates.columns(rows if model.fit_bias else rows - 1)
    labels = {bound: f"{LEVEL:.0%} {bound}" for bound in ("low", "high")}
    columns = {labels.get(name, name): values for name, values in columns.items()}
    ranking = [_by_importance(model)] if model.is_shaped else []
    return Report(_facts(model), _notes(model), [*ranking, NumberTable(names, columns, unlisted)])


def _by_importance(model: FitRecord) -> NumberTable:
    """The leading terms, each with its importance and its number of weights."""
    terms, spreads = model.recipe.terms, model.spreads()
    order = np.argsort(-spreads, kind="stable")[:MOST_TERMS]
    columns = {"importance": spreads[order], "weights": [len(terms[term].features) for term in order]}
    unlisted = [f"{len(terms) - MOST_TERMS:,} lesser terms are not shown."] if len(terms) > MOST_TERMS else []
    meaning = f"A term's importance is the standard deviation of its effect on {model.recipe.response}."
    return NumberTable([terms[term].name for term in order], columns, [*unlisted, meaning])


def _in_one_line(model: FitRecord, term: "Term") -> str:
    """A term's size, and the range of those of its weights that the data decide."""
    weights = model.estimates.values[model.fit_bias :][term.features.start : term.features.stop]
    decided = weights[~np.isnan(weights)]
    noun = "slopes" if term.fixed else "features"
    count = f"{len(term.levels):,} levels" if term.levels else f"{len(term.features):,} {noun}"
    found = f"weights from {decided.min():.6g} to {decided.max():.6g}" if len(decided) else "with no estimates"
    if not term.fixed:
        return f"{term.name}: {count}, {found}"
    blank = f", {len(weights) - len(decided):,} of them undecided" if 0 < len(decided) < len(weights) else ""
    return f"{term.name}: fixed effect, {count}{blank}, {found}"


def _facts(model: FitRecord) -> dict[str, str]:
    rows = f"{model.rows:,} used"
    if model.rows_dropped:
        columns = listed([column for column, _ in model.missing_counts])
        rows += f", {model.rows_dropped:,} dropped for missing values in {columns}"
    facts = {
        "target": model.table_recipe.response if model.table_recipe else model.target,
        "rows": rows,
        "loss": f"{model.loss:.10g} ({model.objective})",
    }
    facts |= _quality(model) | _validation(model)
    if model.coefficient_covariance:
        facts |= _inference(model, model.coefficient_covariance)
    if model.validation and len(model.validation.losses):
        facts["validation"] = str(model.validation)
    facts["descent"] = respelt(model.stop_reason)
    return facts


def _quality(model: FitRecord) -> dict[str, str]:
    if quantile := model.quantile_fit:
        below = f"{quantile.below:.1%} of rows" + (f", and {quantile.on:.1%} on it" if quantile.on >= 0.0005 else "")
        return {"pseudo-R²": f"{r2_text(quantile.pseudo_r2)} (against the best constant)", "below the line": below}
    which = "" if model.fit_bias else " (centred: against the target's mean, though there is no bias)"
    facts = {"R²": f"{r2_text(model.r2)}{which}"}
    if model.adjusted_r2 is not None:
        facts["adjusted R²"] = r2_text(model.adjusted_r2)
    elif model.held_out and model.objective.row_loss.quadratic:
        residual_df = model.rows - np.count_nonzero(model.weights) - model.fit_bias
        if residual_df > 0:
            adjusted = 1 - (1 - model.r2) * (model.rows - 1) / residual_df
            facts["adjusted R²"] = f"{r2_text(adjusted)} (for the weights that are not zero)"
    if model.within_r2 is not None:
        facts["within R²"] = r2_text(model.within_r2)
    facts["RMSE"] = f"{model.rmse:.10g}"
    if model.residual_sd is not None:
        facts["residual SD"] = f"{model.residual_sd:.10g} on {model.residual_df:,} degrees of freedom"
    return facts


def _validation(model: FitRecord) -> dict[str, str]:
    facts = {}
    if held_out := model.held_out:
        scores = f"R² {r2_text(held_out.r2)}, RMSE {held_out.rmse:.6g}, loss {held_out.loss:.6g}"
        facts["held-out"] = f"{scores} ({held_out.folds:,}-fold cross-validation)"
    if search := model.penalty_search:
        kept = f"{np.count_nonzero(model.weights):,} of {len(model.weights):,} weights are not zero"
        facts["penalty"] = f"{' and '.join(search.searched)} by held-out loss, the best of {len(search.loss):,}; {kept}"
    return facts


def _inference(model: FitRecord, covariance: CoefficientCovariance) -> dict[str, str]:
    facts = {} if model.aic is None else {"AIC": f"{model.aic:.2f}", "BIC": f"{model.bic:.2f}"}
    facts["errors"] = covariance.kind
    if covariance.sandwich and covariance.sandwich.clusters:
        facts["errors"] += f" ({' and '.join(f'{count:,}' for count in covariance.sandwich.clusters)} clusters)"
    if covariance.sandwich and covariance.sandwich.lags is not None:
        facts["errors"] += f" (Newey–West, to lag {covariance.sandwich.lags:,})"
    test = wald.overall(model.estimates, covariance, model.r2)
    if not math.isnan(test.F):
        name = "F test" if test.df >= covariance.design.parameters - model.fit_bias else "F test, in part"
        name = "within F test" if model.estimates.has_bar else name
        facts[name] = f_test_text(test.F, test.df, covariance.df, test.p)
    return facts


def _notes(model: FitRecord) -> list[str]:
    def named(positions: tuple[int, ...]) -> str:
        return listed([model.features[j] for j in positions])

    def in_table(positions: Iterable[int]) -> tuple[int, ...]:
        return tuple(j for j in positions if not model.estimates.unlisted[1 + j])

    notes = list(model.table_recipe.notes) if model.table_recipe else []
    if constant := in_table(model.constant):
        held = model.objective.bounds and model.weights[list(constant)].any()
        weight = "the weight nearest 0 that the bounds allow" if held else "weight 0"
        notes.append(f"Constant, so given {weight}: {named(constant)}.")
    if absorbed := in_table(model.absorbed):
        notes.append(f"Absorbed by the categories, which leave nothing to estimate: {named(absorbed)}.")
    if dependent := in_table(sorted({*model.dependent} - {*model.absorbed})):
        notes.append(f"Linearly dependent, so predictions hold but single weights do not: {named(dependent)}.")
    if model.r2 > EXACT_R2 and model.rows > len(model.weights) + 1 and model.weights.any():
        notes.append("The fit is exact: a column may hold the answer, or be computed from it.")
    if model.why_no_errors:
        notes.append(f"No standard errors: {respelt(model.why_no_errors)}.")
    return notes + model.estimates.notes()
