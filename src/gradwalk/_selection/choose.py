"""`fit` with cross-validation: measure the folds, choose any penalties, and fit all the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from .._columns.recipe import Term
from .._model.smearing import Smearing
from .._model.validation import HeldOut, PenaltySearch, ResidualQuantiles
from .._objective.losses import RowLoss
from .._objective.objective import Objective
from .._objective.penalties import NO_PENALTY
from .._rows.line import Line
from .._rows.moments import CANCELLATION
from .._runtime.progress import Progress
from .._solvers import select
from .._solvers.levels.condensed import condenses
from .._solvers.levels.sums import Partition
from .._solvers.minimise import minimise, own_threads
from .._solvers.paths.method import wants_gram
from .._solvers.paths.problem import Lines, Problem, Searched
from .._solvers.row_space import Rotation, RowSpace
from .._solvers.solution import Solution
from .._sources.data import Data
from .folds import Folds
from .grid import flat_fit, grid, is_well_scaled
from .scaling import faint_features, standardized, terms_of
from .search import Search, Trials
from .splits import CrossValidation

MOMENTS_NUMBERS = 5 * select.WIDEST**2  # in all the folds' Gram matrices
ROWS_PER_FEATURE = 4  # with so many, an unpenalised fit's residuals show the size of the noise
RIDGE_SHARES = (1, 0.3, 0.1, 0.01, 1e-4)  # of the best l2 alone, each with a path of l1. The last is all but a lasso
# Each saves passes that would refine digits beyond the tenth: in a fold's fit, and in the last.
FOLD_TOLERANCE, FINAL_TOLERANCE = 1e-14, 1e-20


class Fitted(NamedTuple):
    """The fit to all the rows, with what any cross-validation found."""

    solution: Solution
    held_out: HeldOut | None = None
    penalty_search: PenaltySearch | None = None
    residual_quantiles: ResidualQuantiles | None = None
    smearing: Smearing | None = None  # from a caller that has no rows to give for it


def fit_and_validate(
    data: Data,
    objective: Objective,
    folds: Folds,
    searched: tuple[Searched, ...],
    standardize: bool,
    start: Line | None,
    tol: float,
    max_iterations: int | None,
) -> Fitted:
    """The fit to all the rows and its held-out scores, at the best of any penalties that are `searched`."""
    source, terms, loss = data.source, terms_of(data), objective.row_loss
    folds.check_rows(source.rows)
    any_choice = replace(objective.penalty, l1=1.0) if searched else objective.penalty
    plan = select.select(Objective(loss, any_choice), select.Size.of(source))  # may refuse, early
    affordable = folds.count * source.columns**2 <= MOMENTS_NUMBERS
    # Slopes by level are eliminated, unless a search's many fits can share small Gram matrices that decide them.
    sloped = [each for each in plan.absorbed if each.slopes]
    eliminates = any(not searched or each.slots >= select.LARGE_LEVELS for each in sloped)
    full = affordable and not eliminates and wants_gram(source, searched, absorbed=bool(plan.absorbed))
    is_plain = loss.quadratic and not any_choice and not plan.absorbed
    has_classical_intervals = is_plain and full and source.rows > source.columns + 1
    with own_threads(source), Progress("cross-validation", None, " steps") as progress:
        averaged = terms if any(factor.input.levels for term in terms for factor in term.factors) else ()
        validation = CrossValidation(source, folds, full, averaged, sampled=not has_classical_intervals)
        if full and not all(split.decides_slopes(each) for each in sloped for split in validation.splits):
            full, validation = False, CrossValidation(source, folds, False, averaged, sampled=True)
        penalty = standardized(objective.penalty, terms, validation.total) if standardize else objective.penalty
        whole = Problem(source, validation.total, loss, penalty, data.fit_bias).for_many_passes()

        def refitted(problem: Problem, scoring: RowLoss, starts: Sequence[Line] = ()) -> tuple[HeldOut, list[Line]]:
            """The held-out scores of the lines that `fit` would give each split, and those lines.

            None starts from the whole's line, which has seen the held-out rows: an early stop would stay near it.
            """
            scores, lines = [], []
            for split, own in zip_longest(validation.splits, starts):
                line = split.training(problem).solve(own, tol or FOLD_TOLERANCE * loss.quadratic, max_iterations).point
                scores.append(split.scores(problem.source, Lines.of(line), scoring, precise=True).ravel())
                lines.append(line)
                progress.advance()
            return validation.pooled(*validation.shares @ scores), lines

        if not searched:
            if plan.absorbed:  # as with no folds, since the standard errors depend on which levels were eliminated
                solution = minimise(
                    whole.source,
                    Objective(loss, penalty),
                    data.fit_bias,
                    start=start,
                    tol=tol,
                    max_iterations=max_iterations,
                )
            else:
                solution = whole.solve(start, tol, max_iterations)
            held_out, lines = refitted(whole, solution.objective.row_loss)
            return Fitted(solution, held_out, None, validation.quantiles(lines))

        tried = whole
        if loss.quadratic and plan.absorbed and not full:
            partition = Partition(source.columns, plan.absorbed)
            if condenses(source, partition):
                tried = replace(whole, source=validation.condense(whole.source, partition))
        trials, near = _tried(tried, validation, searched, terms, progress)
        best = trials.best
        chosen = whole.penalised("l1", float(trials.l1[best])).penalised("l2", float(trials.l2[best]))
        one_pass = loss.quadratic and full and not whole.source.small
        solution = chosen.solve(near or start, tol or FINAL_TOLERANCE * one_pass, max_iterations)
        trials.nonzero[best] = np.count_nonzero(solution.point.weights)  # dependent features can share a weight, or not
        held_out, lines = validation.pooled(trials.loss[best], trials.squared_error[best]), trials.lines
        has_cancelled = loss.quadratic and held_out.rmse**2 < CANCELLATION * validation.total.y.variance
        if loss.needs_scale or has_cancelled:  # the search had a delta of its own, or its sums kept too few digits
            validation.splits = [replace(split, held_out_rows=None, training_rows=None) for split in validation.splits]
            held_out, lines = refitted(chosen, solution.objective.row_loss, lines)
        elif not lines:  # it had too many weights to keep
            _, lines = refitted(chosen, loss)
        path = PenaltySearch(searched, trials.l1, trials.l2, trials.loss, trials.std_error, trials.nonzero)
        return Fitted(solution, held_out, path, validation.quantiles(lines))


def _tried(
    whole: Problem, validation: CrossValidation, searched: Sequence[Searched], terms: Sequence[Term], progress: Progress
) -> tuple[Trials, Line | None]:
    """The trials of the searched penalties, and any line that was found on the way to be near the best."""
    whole, loss = _with_delta(whole)
    is_faint = faint_features(terms, whole.source.columns)
    search = Search(whole, validation, loss, "l2", progress, is_well_scaled(whole, is_faint))
    beside, near = [whole.penalty.l2], None
    if "l2" in searched:
        l2_grid, has_curves = grid(whole, "l2", loss, is_faint), any(term.is_smooth for term in terms)
        rotation = _rotation(search)
        ridge = _rotated(search, rotation) if rotation else search
        trials = ridge.in_long_steps(l2_grid) if has_curves and not ridge.method.is_quick else ridge.along(l2_grid)
        l2 = float(trials.l2[trials.best])
        beside = [l2 * share for share in RIDGE_SHARES]
        if rotation and "l1" not in searched:
            near = rotation.unrotated(ridge.whole.penalised("l2", l2).solve().point)
            trials.nonzero[:] = whole.varying.sum()
            trials = trials._replace(lines=list(map(rotation.unrotated, trials.lines)))
    if "l1" in searched:
        l1_grid = grid(whole, "l1", loss, is_faint)
        each = (replace(search, whole=whole.penalised("l2", l2), searched="l1").along(l1_grid) for l2 in beside)
        trials = reduce(Trials.joined, each)
    return trials, near


def _with_delta(whole: Problem) -> tuple[Problem, RowLoss]:
    """The problem to search, and the loss that scores it: Huber losses compare only at one delta.

    With rows to spare, the penalty hardly moves delta, so an unpenalised fit sets it. Else each fit finds its own.
    """
    if not whole.loss.needs_scale:
        return whole, whole.loss
    if whole.moments.counted < ROWS_PER_FEATURE * whole.source.columns:
        return whole, flat_fit(whole).objective.row_loss
    loss = whole.solve().objective.row_loss
    return replace(whole, loss=loss), loss


def _rotation(search: Search) -> Rotation | None:
    """The rotation for a ridge on few rows. It would mix features that l1, bounds or a level's effect tell apart."""
    whole, validation, size = search.whole, search.validation, select.Size.of(search.whole.source)
    worthwhile = size.few_rows and not whole.moments.full and validation.folds.count * size.rows**2 <= MOMENTS_NUMBERS
    if not (worthwhile and search.decomposable and whole.penalty.smooth) or validation.splits[0].terms:
        return None
    return Rotation.of(RowSpace(whole.source, whole.centre), whole.varying / whole.scale**2)


def _rotated(search: Search, rotation: Rotation) -> Search:
    """The same search on the rotated rows."""
    source = rotation.source()
    validation = CrossValidation(source, search.validation.folds, True)
    whole = replace(search.whole, source=source, moments=validation.total, penalty=NO_PENALTY)
    return replace(search, whole=whole, validation=validation)
