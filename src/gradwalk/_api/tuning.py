"""The options of `fit` that shape or choose its penalty, and measure it on held-out rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._model.terms import by_level, categories
from .._model.validation import HeldOut, PenaltySearch
from .._objective.objective import Objective
from .._objective.penalties import Penalty
from .._rows.line import Line
from .._rows.moments import Moments, moments
from .._runtime.numbers import Indices
from .._solvers import select
from .._solvers.minimise import minimise
from .._solvers.solution import Solution
from .._sources.data import Data

if TYPE_CHECKING:
    from .._selection.problem import Searched

AUTO, DEFAULT_FOLDS = "auto", 5
MOST_FOLDS = 100_000  # each is a fit of its own


class Fitted(NamedTuple):
    solution: Solution
    held_out: HeldOut | None = None
    penalty_search: PenaltySearch | None = None


class Tuning(NamedTuple):
    objective: Objective  # with zero for each penalty that is searched
    searched: "tuple[Searched, ...]"
    standardize: bool
    folds: int | None
    grouped: bool
    bounds: Any

    @classmethod
    def checked(cls, options: Mapping[str, Any]) -> "Tuning":
        """All that can be checked before any row is read."""
        l1, l2, cv = options.get("l1", 0.0), options.get("l2", 0.0), options.get("cv")
        searched: tuple[Searched, ...] = ()
        if _is_auto(l1, "l1"):
            l1, searched = 0.0, ("l1",)
        if _is_auto(l2, "l2"):
            l2, searched = 0.0, (*searched, "l2")
        objective = Objective.checked(options.get("loss", "squared"), l1, l2, in_fit=True)
        standardize = options.get("standardize")
        if standardize is not None and not isinstance(standardize, bool | np.bool_):
            raise ValueError(f"standardize must be True, False or None, not {standardize!r:.60}")
        if cv is None and searched:
            cv = DEFAULT_FOLDS
        folds = None if cv is None else _as_folds(cv)
        grouped = options.get("groups") is not None
        if grouped and not folds:
            raise ValueError('groups keeps rows together in the folds of a cross-validation: give cv, or l1="auto"')
        if standardize is None:
            standardize = bool(searched)
        scaled = bool(standardize and (searched or objective.penalty))
        return cls(objective, searched, scaled, folds, grouped, options.get("bounds"))

    def fit(self, data: Data, fit_bias: bool, start: Line | None, tol: float, max_iterations: int | None) -> Fitted:
        source, objective, known = data.source, self.objective, None
        if self.bounds is not None:
            from .bounds import as_bounds

            bounds = as_bounds(self.bounds, source.columns, data.table.recipe if data.table else None)
            objective = replace(objective, penalty=replace(objective.penalty, bounds=bounds))
        if self.folds:
            from .._selection.average_effects import TermArray
            from .._selection.choose import CrossValidation, fit_and_validate
            from .._selection.folds import GROUPS, Folds

            folds = Folds.of_groups(self.folds, len(data.labels[GROUPS])) if self.grouped else Folds(self.folds)
            levels, recipe = _levels(data), data.table.recipe if data.table else None
            terms = list(map(TermArray.of, recipe.terms)) if recipe and by_level(recipe) else []
            scaled = partial(_standardized, levels) if self.standardize else None
            request = CrossValidation(
                objective, fit_bias, folds, self.searched, levels, terms, scaled, start, tol, max_iterations
            )
            return Fitted(*fit_and_validate(source, request))
        if self.standardize:
            plan = select.select(objective, select.Size.of(source))
            found = moments(source, full=plan.gram and not plan.trials)
            objective = Objective(objective.row_loss, _standardized(_levels(data), objective.penalty, found))
            known = found if found.full else None
        return Fitted(
            minimise(source, objective, fit_bias, start=start, tol=tol, max_iterations=max_iterations, known=known)
        )


def _is_auto(strength: object, name: str) -> bool:
    if isinstance(strength, str) and strength != AUTO:
        raise ValueError(f'{name} must be a number or "auto", not {strength!r:.60}')
    return isinstance(strength, str)


def _as_folds(cv: Any) -> int:
    if not isinstance(cv, int | float | np.integer) or not 2 <= cv <= MOST_FOLDS or cv % 1:
        raise ValueError(f"cv is the number of folds, a whole number from 2 to {MOST_FOLDS:,}, not {cv!r:.60}")
    return int(cv)


def _levels(data: Data) -> list[Indices]:
    """For each category, the features that are its levels."""
    return [np.arange(each.start, each.stop) for each in categories(data.table.recipe if data.table else None).values()]


def _standardized(levels: list[Indices], penalty: Penalty, found: Moments) -> Penalty:
    """Levels stay as they are: scaled, the rarest would be penalised least. So do constants, which have no spread."""
    x = found.x
    scale = np.sqrt(np.where(x.varying(), x.variance, 1))
    for features in levels:
        scale[features] = 1
    return replace(penalty, scale=scale)
