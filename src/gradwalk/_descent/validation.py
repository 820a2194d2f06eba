"""The loss on rows that a descent does not learn from, epoch by epoch. It has no penalty."""

import numpy as np

from .._objective.losses import RowLoss
from .._rows.line import Line
from .._rows.moments import moments
from .._rows.questions import LossAt
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices


class ValidationScorer:
    """The losses of a descent's lines on the rows that are held back."""

    def __init__(self, source: Source, loss: RowLoss, by_moments: bool) -> None:
        self.source, self.loss = source, loss
        try:
            self.moments = moments(source, full=by_moments and loss.quadratic)
        except ValueError as error:
            raise ValueError(f"in the validation rows, {error}") from None
        self._losses: list[Floats] = [np.empty(0)]
        self._steps: list[Indices] = [np.empty(0, np.int64)]

    def record(self, lines: Floats, steps: Indices) -> None:
        """Note the loss of each line, which is the weights and then the bias after that many updates."""
        losses = np.full(len(lines), np.nan)
        if self.moments.full:
            with np.errstate(all="ignore"):  # a diverging descent overflows
                losses = self.loss.curvature / 2 * self.moments.residual(lines).trusted_mean_square()
        for k in np.flatnonzero(np.isnan(losses)):
            sums = self.source.reduce(LossAt(self.loss, Line(lines[k]), gradient=False))
            losses[k] = sums.loss / sums.weight
        self._losses.append(losses)
        self._steps.append(steps)

    def until(self, updates: int) -> tuple[Floats, Indices]:
        """The losses and their steps, as far as so many updates, as a divergent run is cut short."""
        losses, steps = np.concatenate(self._losses), np.concatenate(self._steps)
        return losses[steps <= updates], steps[steps <= updates]
