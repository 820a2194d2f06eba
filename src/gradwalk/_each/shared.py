"""The groups that one pass solved together."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._api.assemble import assemble
from .._inference.coefficients import BIAS, LEVEL
from .._inference.kinds import ErrorKind
from .._inference.t_tests import t_tests
from .._model.model import Model
from .._rows.blocks import Block
from .._rows.labels import rows_by_code
from .._runtime.numbers import Floats, Indices, Mask
from .._runtime.text import unnamed_features
from .._solvers.stacked import Stack
from .._sources.data import Data
from .._sources.memory import InMemory
from .models import TableFacts

if TYPE_CHECKING:
    from .._columns.recipe import Recipe
    from .labels import Losses


@dataclass(frozen=True)
class Shared:
    """Each group is a problem of the stack, and becomes a Model only when it is asked for."""

    stack: Stack
    recipe: "Recipe | None"
    losses: "Losses | None"

    def model(self, problem: int) -> Model:
        rows_dropped = int(self.losses.rows[problem]) if self.losses else 0
        table = TableFacts(self.recipe, rows_dropped, self.losses.of_label(problem) if self.losses else {})
        no_rows = InMemory(Block.of(np.empty((0, self.stack.weights.shape[1]))))  # the moments say all that is needed
        solution = self.stack.solution(problem)
        return assemble(Data(no_rows, table), solution, ErrorKind())

    def names(self) -> list[str]:
        features = self.recipe.features if self.recipe else unnamed_features(self.stack.weights.shape[1])
        return [BIAS, *features] if self.stack.fit_bias else list(features)

    def knows(self, statistic: str, problems: Indices) -> Mask:
        """For which of these `statistic` needs no Model. A constant feature takes one, to tell which errors remain."""
        if statistic == "estimate":
            return np.ones(len(problems), bool)
        return np.asarray(self.stack.varying[problems].all(axis=1) & (not self.stack.objective.penalty))

    def statistic(self, statistic: str, problems: Indices) -> Floats:
        """A row for each problem, and a column for each of `names`."""
        stack = self.stack
        weights = stack.weights[problems]
        values = np.column_stack([stack.bias[problems], weights]) if stack.fit_bias else weights
        if statistic == "estimate":
            return values
        dfs = stack.moments.counted[problems] - values.shape[1]
        noise = stack.value[problems] * (2 / stack.objective.row_loss.curvature) / dfs  # σ² / Σ s
        errors = np.sqrt(self._inverse_diagonal(problems) * noise[:, None])
        for df, rows in rows_by_code(dfs, np.unique(dfs)):
            found = t_tests(values[rows].ravel(), errors[rows].ravel(), df, LEVEL)
            values[rows] = found[statistic].reshape(len(rows), -1)
        return values

    def _inverse_diagonal(self, problems: Indices) -> Floats:
        """Of each problem's mean of x·xᵀ, where x begins with a 1 for any bias."""
        moments, fit_bias = self.stack.moments, self.stack.fit_bias
        mean = (moments.origin + moments.offset)[problems, :-1]
        gram = moments.scatter[problems, :-1, :-1] / moments.weight[problems, None, None]
        if not fit_bias:
            gram += mean[:, :, None] * mean[:, None]
        spread = np.sqrt(gram.diagonal(axis1=1, axis2=2))
        inverse = np.linalg.inv(gram / spread[:, :, None] / spread[:, None])  # of the correlations
        of_weights = inverse.diagonal(axis1=1, axis2=2) / spread**2
        of_bias = 1 + np.einsum("ki,kij,kj->k", mean / spread, inverse, mean / spread)
        return np.column_stack([of_bias, of_weights]) if fit_bias else np.asarray(of_weights)
