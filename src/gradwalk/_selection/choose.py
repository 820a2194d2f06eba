"""`fit` with cross-validation: measure the folds, choose any penalties, and fit all the rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._model.scoring import r_squared
from .._model.smearing import Smearing
from .._model.validation import HeldOut, PenaltySearch, ResidualQuantiles
from .._objective.losses import RowLoss
from .._objective.objective import Objective
from .._objective.penalties import NO_PENALTY, Penalty
from .._rows.labels import rows_by_code
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.source import Source
from .._runtime.numbers import Mask
from .._runtime.progress import Progress
from .._solvers import select
from .._solvers.minimise import own_threads
from .._solvers.paths.method import wants_gram
from .._solvers.paths.problem import Lines, Problem, Searched
from .._solvers.row_space import Rotation, RowSpace
from .._solvers.solution import Solution
from .average_effects import TermArray
from .fold_moments import FoldMoments, fold_moments
from .folds import Folds
from .grid import flat_fit, grid, least_variance
from .sample import SampledRows
from .search import Search, Trials
from .splits import Split, splits

MOMENTS_NUMBERS = 5 * select.WIDEST**2  # in all the folds' Gram matrices
ROWS_PER_FEATURE = 4  # with so many, an unpenalised fit's residuals show the size of the noise
RIDGE_SHARES = (1, 0.3, 0.1, 0.01, 1e-4)  # of the best l2 alone, each with a path of l1. The last is all but a lasso
WORST_SCALING = 1e10  # of the features' variances. Past it, a decomposition would lose the smaller to rounding
# Each saves passes that would refine digits beyond the tenth: in a fold's fit, and in the last.
FOLD_TOLERANCE, FINAL_TOLERANCE = 1e-14, 1e-20


class CrossValidation(NamedTuple):
    """What `fit` is asked to validate."""

    objective: Objective  # with zero for each penalty that is searched
    fit_bias: bool
    folds: Folds
    searched: tuple[Searched, ...]
    is_faint: Mask  # for each feature, whether it is a level or part of a smooth, of which the least hardly matter
    terms: Sequence[TermArray]  # all the model's, if a category is in any
    scaled: Callable[[Penalty, Moments], Penalty] | None  # standardises the penalty, if that is wanted
    start: Line | None
    tol: float
    max_iterations: int | None
    has_curves: bool = False  # whether any term is smooth, so that l2 sets how smooth


class Fitted(NamedTuple):
    """The fit to all the rows, with what any cross-validation found."""

    solution: Solution
    held_out: HeldOut | None = None
    penalty_search: PenaltySearch | None = None
    residual_quantiles: ResidualQuantiles | None = None
    smearing: Smearing | None = None  # from a caller that has no rows to give for it


def fit_and_validate(source: Source, request: CrossValidation) -> Fitted:
    """The fit to all the rows and its held-out scores, at the best of any penalties that are searched."""
    request.folds.check_rows(source.rows)
    any_choice = replace(request.objective.penalty, l1=1.0) if request.searched else request.objective.penalty
    plan = select.select(replace(request.objective, penalty=any_choice), select.Size.of(source))  # may refuse, early
    affordable = request.folds.count * source.columns**2 <= MOMENTS_NUMBERS
    full = affordable and wants_gram(source, request.searched, absorbed=bool(plan.absorbed))
    with own_threads(source), Progress("cross-validation", None, " steps") as progress:
        is_plain = request.objective.row_loss.quadratic and not any_choice and not plan.absorbed
        has_classical_intervals = is_plain and full and source.rows > source.columns + 1
        by_fold = fold_moments(source, request.folds, full, sampled=not has_classical_intervals)
        total = by_fold.total
        loss, penalty = request.objective.row_loss, request.objective.penalty
        penalty = request.scaled(penalty, total) if request.scaled else penalty
        whole = Problem(source, total, loss, penalty, request.fit_bias).for_many_passes()
        if request.searched:
            return _choose(whole, by_fold, request, progress)
        solution = whole.solve(request.start, request.tol, request.max_iterations)
        each = splits(whole, by_fold, request.terms)
        held_out, lines = _held_out(each, solution, request, progress)
        return Fitted(solution, held_out, None, _quantiles(each, lines, by_fold.sample))


def _held_out(
    each: list[Split], solution: Solution, request: CrossValidation, progress: Progress
) -> tuple[HeldOut, list[Line]]:
    """The held-out scores, under the solution's loss, of the lines that `fit` would give each split; and the lines."""
    loss = solution.objective.row_loss
    tol = request.tol or (FOLD_TOLERANCE if loss.quadratic else 0)
    sums, lines = np.zeros(2), []
    for split in each:
        # Not from the whole's line, which has seen the held-out rows: a tie or an early stop would stay near it.
        line = split.training.solve(None, tol, request.max_iterations).point
        sums += split.held_out.weight * np.ravel(split.scores(Lines.of(line), loss, precise=True))
        lines.append(line)
        del split.training  # with its moments
        progress.advance()
    mean_loss, squared_error = sums / sum(split.held_out.weight for split in each)
    return _pooled(mean_loss, squared_error, each), lines


def _quantiles(each: Sequence[Split], lines: list[Line], sample: SampledRows | None) -> ResidualQuantiles | None:
    """The quantiles of the sampled rows' residuals, each from the line that left it out."""
    if sample is None:
        return None
    by_fold = {split.side.fold: (split, line) for split, line in zip(each, lines, strict=True)}
    found = [np.empty(0)]
    for fold, rows in rows_by_code(sample.folds, list(by_fold)):
        split, line = by_fold[fold]
        found.append(split.residuals(line, sample.block.take(rows)))
    residuals = np.concatenate(found)
    return ResidualQuantiles.of(residuals, sample.block.s is not None) if len(residuals) > 1 else None


def _pooled(loss: float, squared_error: float, each: Sequence[Split]) -> HeldOut:
    """The scores of all the held-out rows. R² compares their errors with their own variance."""
    moments = (
        reduce(Moments.merge, (split.held_out for split in each))
        if each[0].side.folds.forward
        else each[0].whole.moments
    )
    return HeldOut(float(loss), math.sqrt(squared_error), float(r_squared(squared_error, moments)), len(each))


def _choose(whole: Problem, by_fold: FoldMoments, request: CrossValidation, progress: Progress) -> Fitted:
    """The fit at the penalties of lowest held-out loss."""
    searching, loss = _with_delta(whole)
    search = Search(
        searching, splits(searching, by_fold, request.terms), loss, progress, _is_well_scaled(whole, request.is_faint)
    )
    start = request.start
    if "l2" in request.searched:
        rotation = _rotation(searching, request.folds) if search.decomposable and not request.terms else None
        ridge = _rotated_search(rotation, search, request.folds) if rotation else search
        l2_grid = grid(searching, "l2", loss, request.is_faint)
        trials = ridge.along("l2", l2_grid, whole.penalty.l1, may_stride=request.has_curves)
        l2 = float(trials.l2[search.best(trials)])
        if rotation and "l1" not in request.searched:
            start = rotation.unrotated(ridge.whole.penalised("l2", l2).solve().point)
            trials.nonzero[:] = whole.varying.sum()
            if rotated := ridge.best_lines.get((0.0, l2)):
                search.best_lines[0.0, l2] = list(map(rotation.unrotated, rotated))
    if "l1" in request.searched:
        l1_grid = grid(searching, "l1", loss, request.is_faint)
        beside = [l2 * share for share in RIDGE_SHARES] if "l2" in request.searched else [whole.penalty.l2]
        trials = reduce(Trials.joined, (search.along("l1", l1_grid, other) for other in beside))

    best = search.best(trials)
    chosen = whole.penalised("l1", float(trials.l1[best])).penalised("l2", float(trials.l2[best]))
    one_pass = loss.quadratic and whole.moments.full and not whole.source.small
    solution = chosen.solve(start, request.tol or (FINAL_TOLERANCE if one_pass else 0.0), request.max_iterations)
    trials.nonzero[best] = np.count_nonzero(solution.point.weights)  # dependent features can share a weight, or not

    losses = search.pooled(trials)
    lines = search.best_lines.get((trials.l1[best], trials.l2[best]))
    if whole.loss.needs_scale or not lines:  # the search had a delta of its own, or too many weights to keep
        held_out, lines = _held_out(splits(chosen, by_fold, request.terms), solution, request, progress)
    if not whole.loss.needs_scale:
        held_out = _pooled(losses[best], float(search.shares @ trials.squared_error[:, best]), search.splits)
    path = PenaltySearch(request.searched, trials.l1, trials.l2, losses, search.std_errors(trials), trials.nonzero)
    return Fitted(solution, held_out, path, _quantiles(search.splits, lines, by_fold.sample))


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


def _is_well_scaled(whole: Problem, is_faint: Mask) -> bool:
    """Whether the penalised features' variances are alike enough for one decomposition to serve every l2."""
    variances = whole.variance[whole.shrunk] / whole.scale[whole.shrunk] ** 2
    return not len(variances) or bool(
        variances.max() < WORST_SCALING * least_variance(variances, is_faint[whole.shrunk])
    )


def _rotation(whole: Problem, folds: Folds) -> Rotation | None:
    """The rotation for a ridge on few rows. It would mix features that l1, bounds or a level's effect tell apart."""
    size = select.Size.of(whole.source)
    worthwhile = size.few_rows and not whole.moments.full and folds.count * size.rows**2 <= MOMENTS_NUMBERS
    if not (worthwhile and whole.penalty.smooth):
        return None
    return Rotation.of(RowSpace(whole.source, whole.centre), whole.varying / whole.scale**2)


def _rotated_search(rotation: Rotation, search: Search, folds: Folds) -> Search:
    """The same search on the rotated rows."""
    source = rotation.source()
    by_fold = fold_moments(source, folds, True)
    rotated = replace(search.whole, source=source, moments=by_fold.total, penalty=NO_PENALTY)
    return replace(search, whole=rotated, splits=splits(rotated, by_fold, ()), best_lines={})
