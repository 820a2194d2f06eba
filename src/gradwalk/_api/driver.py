"""The driver of every fit: from opened data and checked options to a Model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._inference.kinds import ErrorKind, error_kind
from .._model.model import Model
from .._objective.objective import Objective
from .._plain.numbers import as_count, as_number
from .._plain.plan import MOST_ITERATIONS
from .._plain.spelling import option, respelt
from .._rows.moments import moments
from .._runtime.errors import warn
from .._runtime.options import check_names
from .._selection.choose import Fitted, fit_and_validate
from .._selection.folds import Folds
from .._selection.scaling import standardized, terms_of
from .._solvers import select
from .._solvers.minimise import minimise
from .._solvers.paths.problem import Searched
from .._solvers.solution import Solution
from .._sources.data import Data
from ..reference import ConvergenceWarning
from .assemble import assemble
from .bounds import as_bounds
from .chosen_terms import AUTO, formula_calls, with_implied
from .options import FitOptions
from .start import Start, as_start

DEFAULT_FOLDS = 5
MOST_FOLDS = 100_000  # each is a fit of its own
PENALTIES: tuple[Searched, ...] = ("l1", "l2")


class FitSettings(NamedTuple):
    """The options of a fit that do not concern reading its rows."""

    objective: Objective  # with zero for each penalty that is searched
    searched: tuple[Searched, ...]
    standardize: bool
    folds: int | None
    bounds: Any
    own_penalties: bool  # whether the formula gives terms their own, or will once they are chosen
    errors: ErrorKind
    start: Start | None
    tol: float
    max_iterations: int | None

    @classmethod
    def checked(
        cls,
        options: Mapping[str, Any],
        start: Start | None = None,
        tol: float | None = None,
        max_iterations: int | None = None,
    ) -> Self:
        """The settings, after every check that needs no row."""
        check_names(options, FitOptions)
        options, own_penalties = with_implied(options), formula_calls(options, "auto", "ridge")
        l1, l2, searched = options.get("l1", 0.0), options.get("l2", 0.0), PENALTIES[:0]
        if isinstance(l1, str) or isinstance(l2, str):
            searched = tuple(name for name in PENALTIES if _is_auto(options.get(name), name))
            l1, l2 = 0.0 if "l1" in searched else l1, 0.0 if "l2" in searched else l2
        objective = Objective.checked(options.get("loss", "squared"), l1, l2, in_fit=True)
        standardize = options.get("standardize")
        if standardize is not None and not isinstance(standardize, bool | np.bool_):
            raise ValueError(f"{option('standardize')} must be True, False or None, not {standardize!r:.60}")
        scaled = bool(searched if standardize is None else standardize and (searched or objective.penalty))
        folds, errors = _as_folds(options, bool(searched)), error_kind(options, objective.row_loss)
        tol = 0.0 if tol is None else as_number(tol, "tol", least=0)
        if max_iterations is not None:
            max_iterations = as_count(max_iterations, "max_iterations", MOST_ITERATIONS)
        bounds = options.get("bounds")
        return cls(objective, searched, scaled, folds, bounds, own_penalties, errors, start, tol, max_iterations)

    @property
    def by_moments(self) -> bool:
        """Whether the rows' moments decide the minimum, so that several fits can share their passes."""
        plain = not (self.folds or self.standardize or self.own_penalties) and self.bounds is None
        return self.objective.row_loss.quadratic and plain and self.start is None and self.max_iterations is None

    def solve(self, data: Data) -> Fitted:
        """The minimum on these rows, with what any cross-validation measured."""
        source, objective, known = data.source, self.objective, None
        if not source.columns and (objective.penalty or self.searched):  # y ~ 1 has no weight to shrink
            return self._replace(objective=Objective(objective.row_loss), searched=(), standardize=False).solve(data)
        start, tol, limit = as_start(self.start, source.columns, data.fit_bias), self.tol, self.max_iterations
        recipe = data.table.recipe if data.table else None
        if self.bounds is not None:
            bounds = as_bounds(self.bounds, source.columns, recipe)
            objective = replace(objective, penalty=replace(objective.penalty, bounds=bounds))
        if recipe and (objective.penalty or self.searched) and recipe.has_own_penalties:
            scale = objective.penalty.scale * recipe.by_feature([term.penalty for term in recipe.terms]) ** 0.5
            objective = replace(objective, penalty=replace(objective.penalty, scale=scale))
        if self.folds:
            folds = Folds.for_data(self.folds, data)
            return fit_and_validate(data, objective, folds, self.searched, self.standardize, start, tol, limit)
        if self.standardize:
            plan = select.select(objective, select.Size.of(source))
            found = moments(source, full=plan.gram and not plan.trials)
            objective = replace(objective, penalty=standardized(objective.penalty, terms_of(data), found))
            known = found if found.full else None
        return Fitted(
            minimise(source, objective, data.fit_bias, start=start, tol=tol, max_iterations=limit, known=known)
        )


def fit_data(data: Data, settings: FitSettings, fitted: Fitted | None = None) -> Model:
    """The model of these rows. A caller that has their minimum already gives it as `fitted`."""
    solution, held_out, search, quantiles, smearing = fitted or settings.solve(data)
    warn_if_short(solution)
    parts = {"held_out": held_out, "penalty_search": search, "residual_quantiles": quantiles, "smearing": smearing}
    return assemble(data, solution, settings.errors, **parts)


def warn_if_short(solution: Solution) -> None:
    """Warn of a fit that did not reach the minimum."""
    if not solution.converged:
        warn(f"fit {respelt(solution.stop_reason)}", ConvergenceWarning)


def _is_auto(strength: object, name: str) -> bool:
    if isinstance(strength, str) and strength != AUTO:
        raise ValueError(f'{option(name)} must be a number or "auto", not {strength!r:.60}')
    return isinstance(strength, str)


def _as_folds(options: Mapping[str, Any], needed: bool) -> int | None:
    """The number of folds, if there are any, after checking the options that shape them."""
    cv = options.get("cv")
    if cv is not None and (not isinstance(cv, int | float | np.integer) or not 2 <= cv <= MOST_FOLDS or cv % 1):
        allowed = f"a whole number from 2 to {MOST_FOLDS:,}"
        raise ValueError(f"{option('cv')} is the number of folds, {allowed}, not {cv!r:.60}")
    if options.get("groups") is not None:
        if not (cv or needed):
            advice = f"give {option('cv')}, or {option('l1', AUTO)}"
            raise ValueError(f"{option('groups')} keeps rows together in the folds of a cross-validation: {advice}")
        if options.get("time") is not None:
            raise ValueError(
                f"give {option('time')} to predict later rows or {option('groups')} to predict new groups, not both:"
                " a group's rows cannot share a fold if they lie in different spans of time"
            )
    return int(cv) if cv else DEFAULT_FOLDS if needed else None
