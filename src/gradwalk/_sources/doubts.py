"""The one warning about new rows: those that have no prediction, and those whose prediction should not be trusted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import floor
from typing import TYPE_CHECKING

import numpy as np

from .._plain.spelling import option
from .._rows.new_block import UNDEFINED, NewBlock
from .._runtime.errors import DataWarning, warn
from .._runtime.text import listed, printable

if TYPE_CHECKING:
    from .._columns.recipe import Recipe


@dataclass
class Doubts:
    """What is wrong with the new rows so far, as counts of rows."""

    recipe: "Recipe | None"
    rows: int = 0
    unusable: int = 0
    problems: Counter[str] = field(default_factory=Counter)  # the unusable rows, by cause
    outlying: Counter[str] = field(default_factory=Counter)  # the usable rows, by column, as in a NewBlock
    absent: Counter[str] = field(default_factory=Counter)

    def add(self, block: NewBlock) -> None:
        self.rows += len(block.usable)
        if block.problems:
            self.problems += block.problems
            self.unusable += int(np.count_nonzero(~block.usable))
        for counts, masks in ((self.outlying, block.outlying), (self.absent, block.absent)):
            counts.update({name: int(np.count_nonzero(rows & block.usable)) for name, rows in masks.items()})

    def warn(self) -> None:
        """Give the warning, if there is anything to say."""
        sentences = []
        if self.unusable:
            causes = listed([f"{cause} ({count:,})" for cause, count in self.problems.items()])
            sentences.append(f"no prediction for {self.unusable:,} row(s): {causes}{self._remedy()}")
        if departures := list(self._departures()):
            sentences.append(f"doubtful predictions: {listed(departures)}")
        if sentences:
            warn(printable("; ".join(sentences)), DataWarning)

    def _remedy(self) -> str:
        """Advice to impute, unless that was done already, or cannot be because the model is of bare arrays."""
        if not self.recipe or self.recipe.by_position or self.recipe.imputes:
            return ""
        if all(cause.endswith(UNDEFINED) for cause in self.problems):
            return ""
        return f"; a model trained with {option('impute', True)} predicts them"

    def _departures(self) -> Iterator[str]:
        """A phrase for each column in which the rows are unlike those of training."""
        if not ((self.outlying or self.absent) and self.recipe and (coverage := self.recipe.coverage)):
            return
        dates = {source.name for source in self.recipe.inputs if source.kind == "date"}
        levels = {source.name: len(source.levels) for source in self.recipe.inputs if source.kind == "category"}
        for name, count in (+self.outlying).items():
            ends = coverage.range_of(name)
            low, high = (np.datetime64(floor(end), "D") if name in dates else f"{end:.6g}" for end in ends)
            yield f"{name!r} is far outside its training range ({low} to {high}) in {count:,} row(s)"
        for name, count in (+self.absent).items():
            if coverage.is_surprising(name, levels.get(name, 0), count, self.rows):
                fault, usual = "missing or unseen" if name in levels else "missing", coverage.missing_share(name)
                yield f"{name!r} is {fault} in {count:,} of {self.rows:,} row(s) ({usual:.0%} were missing in training)"
