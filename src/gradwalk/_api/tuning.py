"""The options of `fit` that shape or choose its penalty, and measure it on held-out rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._columns.recipe import Recipe
from .._inference.levels import categories
from .._objective.objective import Objective
from .._objective.penalties import Penalty
from .._plain.spelling import option
from .._rows.line import Line
from .._rows.moments import Moments, moments
from .._runtime.numbers import Mask
from .._selection.average_effects import TermArray
from .._selection.choose import CrossValidation, Fitted, fit_and_validate
from .._selection.folds import Folds
from .._solvers import select
from .._solvers.minimise import minimise
from .._solvers.paths.problem import Searched
from .._sources.data import Data
from .bounds import as_bounds

AUTO, DEFAULT_FOLDS = "auto", 5
MOST_FOLDS = 100_000  # each is a fit of its own


class Tuning(NamedTuple):
    """The checked options of the loss, the penalty and the cross-validation."""

    objective: Objective  # with zero for each penalty that is searched
    searched: tuple[Searched, ...]
    standardize: bool
    folds: int | None
    bounds: Any

    @classmethod
    def checked(cls, options: Mapping[str, Any]) -> "Tuning":
        """The options, checked as far as they can be before any row is read."""
        l1, l2, cv = options.get("l1", 0.0), options.get("l2", 0.0), options.get("cv")
        searched: tuple[Searched, ...] = ()
        if _is_auto(l1, "l1"):
            l1, searched = 0.0, ("l1",)
        if _is_auto(l2, "l2"):
            l2, searched = 0.0, (*searched, "l2")
        objective = Objective.checked(options.get("loss", "squared"), l1, l2, in_fit=True)
        standardize = options.get("standardize")
        if standardize is not None and not isinstance(standardize, bool | np.bool_):
            raise ValueError(f"{option('standardize')} must be True, False or None, not {standardize!r:.60}")
        if cv is None and searched:
            cv = DEFAULT_FOLDS
        folds = None if cv is None else _as_folds(cv)
        if options.get("groups") is not None and not folds:
            advice = f"give {option('cv')}, or {option('l1', AUTO)}"
            raise ValueError(f"{option('groups')} keeps rows together in the folds of a cross-validation: {advice}")
        if options.get("groups") is not None and options.get("time") is not None:
            raise ValueError(
                f"give {option('time')} to predict later rows or {option('groups')} to predict new groups, not both:"
                " a group's rows cannot share a fold if they lie in different spans of time"
            )
        if standardize is None:
            standardize = bool(searched)
        scaled = bool(standardize and (searched or objective.penalty))
        return cls(objective, searched, scaled, folds, options.get("bounds"))

    def fit(self, data: Data, fit_bias: bool, start: Line | None, tol: float, max_iterations: int | None) -> Fitted:
        """The minimum of the objective on these data, after any cross-validation."""
        source, objective, known = data.source, self.objective, None
        if not source.columns and (objective.penalty or self.searched):  # y ~ 1 has no weight to shrink
            plain = self._replace(objective=Objective(objective.row_loss, Penalty()), searched=(), standardize=False)
            return plain.fit(data, fit_bias, start, tol, max_iterations)
        recipe = data.table.recipe if data.table else None
        if self.bounds is not None:
            bounds = as_bounds(self.bounds, source.columns, recipe)
            objective = replace(objective, penalty=replace(objective.penalty, bounds=bounds))
        if (objective.penalty or self.searched) and recipe and recipe.has_own_penalties:
            factors = recipe.by_feature([term.penalty for term in recipe.terms])
            objective = replace(
                objective, penalty=replace(objective.penalty, scale=objective.penalty.scale * factors**0.5)
            )
        if self.folds:
            folds, is_level = folds_of(self.folds, data), _is_level(data)
            terms = (
                list(map(TermArray.of, recipe.terms)) if recipe and any(each.levels for each in recipe.inputs) else []
            )
            scaled = partial(_standardized, recipe, is_level) if self.standardize else None
            is_smooth = _is_smooth(data)
            is_faint = is_level | is_smooth
            request = CrossValidation(
                objective, fit_bias, folds, self.searched, is_faint, terms, scaled, start, tol, max_iterations
            )
            return fit_and_validate(source, request._replace(has_curves=bool(is_smooth.any())))
        if self.standardize:
            plan = select.select(objective, select.Size.of(source))
            found = moments(source, full=plan.gram and not plan.trials)
            objective = Objective(objective.row_loss, _standardized(recipe, _is_level(data), objective.penalty, found))
            known = found if found.full else None
        return Fitted(
            minimise(source, objective, fit_bias, start=start, tol=tol, max_iterations=max_iterations, known=known)
        )


def _is_auto(strength: object, name: str) -> bool:
    if isinstance(strength, str) and strength != AUTO:
        raise ValueError(f'{option(name)} must be a number or "auto", not {strength!r:.60}')
    return isinstance(strength, str)


def _as_folds(cv: object) -> int:
    if not isinstance(cv, int | float | np.integer) or not 2 <= cv <= MOST_FOLDS or cv % 1:
        allowed = f"a whole number from 2 to {MOST_FOLDS:,}"
        raise ValueError(f"{option('cv')} is the number of folds, {allowed}, not {cv!r:.60}")
    return int(cv)


def folds_of(count: int, data: Data) -> Folds:
    """Spans of time, or else folds that keep each group's rows together, or each cluster's of the coarser way."""
    if data.timeline:
        return Folds.in_time(count, data.timeline)
    roles = ["groups"] if "groups" in data.labels else [way for way in ("cluster", "cluster2") if way in data.labels]
    if not roles:
        return Folds(count)
    groups, role = min((len(data.labels[role]), role) for role in roles)
    return Folds.of_groups(count, groups, role)


def _is_level(data: Data) -> Mask:
    """Which features are the levels of a category."""
    is_level = np.zeros(data.source.columns, bool)
    for levels in (term.features for term in categories(data.table.recipe if data.table else None)):
        is_level[levels.start : levels.stop] = True
    return is_level


def _is_smooth(data: Data) -> Mask:
    """Which features are those of a smooth curve or surface."""
    recipe = data.table.recipe if data.table else None
    if not recipe or recipe.plain_names:
        return np.zeros(data.source.columns, bool)
    return recipe.by_feature([term.is_smooth for term in recipe.terms]) > 0


def _standardized(recipe: Recipe | None, is_level: Mask, penalty: Penalty, found: Moments) -> Penalty:
    """The penalty on standardised features. Levels are not scaled, as the rarest would then be penalised least.

    Nor are a smooth curve's features, whose sizes are its penalty. A number that multiplies them scales them all alike.
    """
    variances = np.where(found.x.varying() & ~is_level, found.x.variance, 1)
    for term in recipe.terms if recipe and not recipe.plain_names else ():
        if term.is_smooth:
            has_unit = any(not (factor.basis or factor.input.levels) for factor in term.factors)
            largest = found.x.variance[term.features].max(initial=0)
            variances[term.features] = largest if has_unit and largest else 1
    return replace(penalty, scale=penalty.scale * np.sqrt(variances))
