"""The groups that one pass solves together. Each becomes a Model only when it is asked for."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np

from .._api.assemble import LEAST_LOSS_SHARE
from .._api.driver import FitSettings, fit_data
from .._inference.covariance import CLASSICAL
from .._inference.estimates import BIAS
from .._inference.student import t_tests
from .._model.model import Model
from .._model.smearing import Smearing
from .._rows.blocks import Block
from .._rows.labels import MomentsByLabel
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices
from .._runtime.text import unnamed_features, with_repeats_numbered
from .._selection.choose import Fitted
from .._solvers.stacked import MOST_FEATURES, Stack
from .._sources.data import Data, TableFacts
from .._sources.memory import InMemory
from .lines import ALONE, GroupLines

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

BY = "by"  # the role of the groups' labels
LOSS_MARGIN = 100  # over LEAST_LOSS_SHARE, as a group has no rows on which to check its scores
MOMENTS_COPIES = 3  # making and merging a part's moments costs as much as so many copies of them


class _NoRows(Source):
    """Stands for a group's rows, which are not kept. The stack solves only groups whose moments say all."""

    def reduce(self, question: object) -> NoReturn:
        raise AssertionError("a stacked group's model must come from its moments alone")


@dataclass(frozen=True)
class StackedGroups:
    """Each group is a problem of the stack, numbered by its label's code."""

    stack: Stack
    settings: FitSettings
    lines: GroupLines
    dropped: Mapping[str | None, Indices]  # as `dropped_rows` counts them
    smearings: Smearing | None  # of every problem, if the target's transform can be undone

    @classmethod
    def solve(cls, data: Data, settings: FitSettings) -> Self | None:
        """The groups of these rows, or None if the options or the columns need a fit for each."""
        objective, table = settings.objective, data.table
        recipe = table.recipe if table else None
        together = settings.by_moments and objective.penalty.smooth and settings.errors.name == CLASSICAL
        if not together or data.source.columns > MOST_FEATURES or (recipe and _depends_on_rows(recipe)):
            return None
        count, dropped = len(data.labels[BY]), {}
        if table and table.rows_dropped:
            from .._columns.training import Training
            from .tables import dropped_rows

            if not isinstance(table, Training):
                return None
            dropped = dropped_rows(table, BY)
        moments = _in_few_parts(data.source, count).reduce(MomentsByLabel(BY, count))
        stack = Stack.solve(moments, objective, data.fit_bias)
        lines = GroupLines(recipe, stack.weights, stack.bias)
        smearings = _smearings(data.source, lines) if recipe and recipe.inverse else None
        return cls(stack, settings, lines, dropped, smearings)

    def problems(self) -> Indices:
        """Each group's problem, or ALONE where the moments hold too few digits for its line or its scores."""
        stack = self.stack
        with np.errstate(all="ignore"):
            loss = stack.value - stack.objective.l2 * np.einsum("kj,kj->k", stack.weights, stack.weights)
            solved = stack.solved & (loss > LOSS_MARGIN * LEAST_LOSS_SHARE * stack.value)
        return np.where(solved | stack.undetermined, np.arange(len(solved)), ALONE)

    def failures(self, keys: Sequence[Hashable], problems: Indices) -> dict[Hashable, str]:
        """Why each of these groups that has too few rows has no model."""
        rows, coefficients = self.stack.moments.rows, len(self.names)
        positions = np.flatnonzero((problems != ALONE) & self.stack.undetermined[problems])
        return {keys[at]: too_few_rows(int(rows[problems[at]]), coefficients) for at in positions.tolist()}

    def plain(self, problems: Indices) -> Indices:
        """These problems, with ALONE for each of which only the Model knows what the data leave open."""
        return np.where(self.stack.varying[problems].all(axis=1), problems, ALONE)

    def model(self, problem: int) -> Model:
        lost = {name: int(counts[problem]) for name, counts in self.dropped.items() if counts[problem]}
        table = TableFacts(self.lines.recipe, lost.get(None, 0), {key: n for key, n in lost.items() if key is not None})
        fitted = Fitted(self.stack.solution(problem), smearing=self.smearings and self.smearings.of_label(problem))
        return fit_data(Data(_NoRows(), table), self.settings, fitted)

    @property
    def names(self) -> list[str]:
        """The name of each coefficient: the bias, if it was fitted, and then the weights."""
        recipe, weights, _ = self.lines
        features = recipe.features if recipe else unnamed_features(weights.shape[1])
        return with_repeats_numbered([BIAS, *features] if self.stack.fit_bias else features)

    def statistic(self, name: str, problems: Indices, level: float) -> Floats:
        """One column of `Model.coefficients`, as a row for each of these problems, in which every feature varies."""
        stack, first = self.stack, 0 if self.stack.fit_bias else 1
        estimates = np.column_stack([stack.bias, stack.weights])[problems, first:]
        if name == "estimate":
            return estimates
        if stack.objective.penalty:
            return np.nan * estimates
        df = stack.moments.counted[problems, None] - estimates.shape[1]
        mean_square = 2 * stack.value[problems, None] / stack.objective.row_loss.curvature
        return t_tests(estimates, np.sqrt(mean_square / df * stack.inverse_gram[problems, first:]), df, level)[name]


def too_few_rows(rows: int, coefficients: int) -> str:
    """The reason that a group with fewer rows than coefficients has no model."""
    return f"{rows:,} row(s) for {coefficients:,} coefficients"


def _smearings(source: Source, lines: GroupLines) -> Smearing:
    """The smearing of each line, from a pass that keeps only the residuals."""
    found = source.map(partial(_as_residuals, lines), columns=1).collect()
    weights = np.ones(len(found.X)) if found.s is None else found.s.astype(np.float64)
    return Smearing(found.X[:, 0], weights).gauss_rules(found.labels[BY], len(lines.bias))


def _as_residuals(lines: GroupLines, block: Block) -> Block:
    """The rows with one feature: y − the prediction of their own problem, or 0 if that was not solved."""
    residuals = np.nan_to_num(block.y - lines.fitted(block, block.labels[BY]), posinf=0, neginf=0)
    return block.changed(residuals[:, None], block.y, block.s)


def _depends_on_rows(recipe: "Recipe") -> bool:
    """Whether a group's own rows could give other features, as they do for levels, fills, scales, knots and ids."""
    from .._columns.roles import may_say_id

    plain = all(term.kind in ("number", "date") for term in recipe.terms) and not recipe.uses_statistics
    return not plain or any(source.fill is not None or may_say_id(source.name) for source in recipe.inputs)


def _in_few_parts(source: Source, groups: int) -> Source:
    """The same rows, collected if that costs less than the moments that each part would have for every group."""
    if not source.collected and source.rows < np.inf:
        numbers = len(source.chunks()) * groups * (source.columns + 2) ** 2
        if MOMENTS_COPIES * numbers > source.stored:
            return InMemory(source.collect())
    return source
