"""The loss on rows that a descent does not learn from, epoch by epoch. It has no penalty."""

import numpy as np

from .._objective.losses import RowLoss
from .._rows.line import Line
from .._rows.moments import moments
from .._rows.questions import LossAt
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices

CANCELLED = 1e-5  # a loss from moments that is below this share of its terms is measured on the rows instead


class Validation:
    def __init__(self, source: Source, loss: RowLoss, by_moments: bool) -> None:
        self.source, self.loss = source, loss
        try:
            self.moments = moments(source, full=by_moments and loss.quadratic)
        except ValueError as error:
            raise ValueError(f"in the validation rows, {error}") from None
        self._losses: list[Floats] = [np.empty(0)]
        self._steps: list[Indices] = [np.empty(0, np.int64)]

    def record(self, lines: Floats, steps: Indices) -> None:
        """Each row of `lines` is the weights and then the bias, after that many updates."""
        losses = self._from_moments(lines) if self.moments.full else np.full(len(lines), np.nan)
        for k in np.flatnonzero(np.isnan(losses)):
            sums = self.source.reduce(LossAt(self.loss, Line(lines[k]), gradient=False))
            losses[k] = sums.loss / sums.weight
        self._losses.append(losses)
        self._steps.append(steps)

    def _from_moments(self, lines: Floats) -> Floats:
        """NaN where too many digits cancel."""
        found, d = self.moments, self.source.columns
        biases = lines[:, d]
        combinations = lines.copy()  # r = [x, y]·combination + b
        combinations[:, d] = -1
        with np.errstate(all="ignore"):  # a diverging descent overflows
            variance = np.einsum("kj,kj->k", combinations @ found.covariance, combinations)
            square = variance + (combinations @ found.mean + biases) ** 2
            trusted = square > CANCELLED * (combinations**2 @ found.variance)
            return np.where(trusted, self.loss.curvature / 2 * square, np.nan)

    @property
    def losses(self) -> Floats:
        return np.concatenate(self._losses)

    @property
    def steps(self) -> Indices:
        return np.concatenate(self._steps)
