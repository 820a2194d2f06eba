"""All of a fit's rows in memory, for the methods that keep a number for each."""

from dataclasses import replace

import numpy as np

from .._objective.losses import HALF_SQUARED
from .._rows.line import Line
from .._rows.questions import residuals
from .._runtime.numbers import Floats, packed
from .._runtime.threads import thread_count
from .._sources.memory import InMemory
from .state import SolverState


class GatheredRows:
    """The rows of positive weight, which become the state's source."""

    def __init__(self, state: SolverState) -> None:
        block = state.source.collect()
        if block.s is not None and not block.s.all():
            block = block.take(np.flatnonzero(block.s))
        block = block.with_targets(packed(block.y)).with_weights(None if block.s is None else packed(block.s))
        self.state, self.block, self._without_targets = state, block, block.with_targets(np.zeros(len(block.y)))
        block.threads = self._without_targets.threads = thread_count()
        self.shares: Floats | float = (1 if block.s is None else block.s) / state.moments.weight
        state.source = InMemory(block)

    def residuals(self, point: Line) -> Floats:
        return residuals(self.block, point, exact=self.state.exact)

    def predictions(self, line: Line) -> Floats:
        return residuals(self._without_targets, line, exact=self.state.exact)

    def gradient(self, slopes: Floats) -> Line:
        """Σ share·slope·(x − centre, 1): the gradient of a loss that has this slope on each row."""
        as_targets = replace(self.state, source=InMemory(self.block.with_targets(slopes)), best=None)
        return as_targets.measure(HALF_SQUARED, Line.zero(self.state.source.columns)).gradient * -1
