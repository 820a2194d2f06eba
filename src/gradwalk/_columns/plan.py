"""A training table's plan: its recipe, and with it which rows of a batch are used, and as what."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows.blocks import Block
from .._rows.timeline import TIME, Timeline
from .batch import Batch
from .design import ChosenRows, build, joined
from .encoder import Encoding
from .levels import MISSING, Levels
from .recipe import Input, Recipe
from .refusals import refuse
from .roles import Roles
from .row_counts import RowCounts, complete_rows


class Coding(NamedTuple):
    """What decides which categories have a baseline."""

    fit_bias: bool = True
    penalised: bool = False
    features: int = 0  # if the weights are given, whichever coding has this many


@dataclass(frozen=True)
class ColumnPlan:
    """How the table's own columns are read."""

    roles: Roles
    inputs: tuple[Input, ...]  # of the terms and of the target
    labels: dict[str, Levels]  # the groups or clusters, by role
    time: Input | None

    def encode(self, batch: Batch, threaded: bool = False) -> tuple[ChosenRows, RowCounts]:
        """The rows that are used. One of no weight may have a level that is unseen, which then gives it no feature."""
        roles, inputs = self.roles, self.inputs
        encoding = Encoding.for_training(batch, roles, inputs, self.time, threaded)
        refuse(encoding.errors, roles.positions, roles)
        for role, key in roles.labels.items():
            if any(source.levels is self.labels[role] for source in inputs):
                codes = encoding.arrays[key, "category"]
            else:
                codes = self.labels[role].codes(batch.text(key), batch.decimal, roles.rules)
            encoding.by_role[role] = codes
            encoding.lose(key, codes == MISSING)
        return complete_rows(encoding)


@dataclass(frozen=True)
class TablePlan(ColumnPlan):
    """All that a thread or a worker needs to turn a batch into examples."""

    recipe: Recipe
    target: Input
    fit_bias: bool
    timeline: Timeline | None = None

    def encode(self, batch: Batch, threaded: bool = False) -> tuple[ChosenRows, RowCounts]:
        """The rows that are used, with all that is computed from their columns."""
        (encoding, chosen), row_counts = super().encode(batch, threaded)
        computed = (*self.recipe.computed, self.target) if self.target.expression else self.recipe.computed
        encoding.compute(computed, threaded)
        encoding.refuse_undefined(chosen)
        encoding.by_role["y"] = encoding[self.target]
        return ChosenRows(encoding, chosen), row_counts

    def block(self, pieces: list[ChosenRows], first: int = 0, where: str = "") -> Block:
        """The rows of several batches, joined. `first` counts the used rows that come before them."""
        by_role = {
            role: joined([encoding.by_role[role][chosen] for encoding, chosen in pieces])
            for role in pieces[0].encoding.by_role
        }
        y = np.asarray(by_role.pop("y"), np.float64)
        s = np.asarray(by_role.pop("sample_weight"), np.float64) if "sample_weight" in by_role else None
        if self.timeline:
            by_role[TIME] = self.timeline.codes(by_role[TIME])
        return Block.of(build(self.recipe, pieces), y, s, where, first, by_role)

    def label_values(self) -> dict[str, NDArray[Any]]:
        """For each role, the label that each code stands for."""
        values = {role: levels.values() for role, levels in self.labels.items()}
        return values | {TIME: self.timeline.times} if self.timeline else values

    def report(self, row_counts: RowCounts, complete: bool) -> None:
        row_counts.report(complete, self.roles)
