"""The dual variables of an interior-point method, for m terms of the form

    share · max over low ≤ u ≤ high of  u·r − compliance·u²/2.

Each end of the range has a sign, the *slack* that u has left there, and a *multiplier*: the part of r that it takes up.
At the minimum r − compliance·u = Σ sign·multiplier, and slack·multiplier = 0. The method gets there along the central
path, slack·multiplier = μ.
"""

from typing import NamedTuple

import numpy as np

from .._runtime.numbers import Floats

SIGNS = np.array([[1.0], [-1.0]])  # of the high end and the low end
TO_BOUNDARY = 0.9995  # the share of the way to it that a step may go


class StepLengths(NamedTuple):
    primal: float  # for the weights and the multipliers
    dual: float  # for u and the slacks


class BarrierMove(NamedTuple):
    u: Floats
    multipliers: Floats
    longest: StepLengths  # up to 1, that keep every multiplier and slack positive


class Barrier:
    """Its slacks and multipliers have shape (2, m), or (0, m) if the range is infinite, as squared loss's is."""

    def __init__(self, u: Floats, slacks: Floats, r: Floats, mu: float, share: Floats | float, compliance: float = 0.0):
        self.u, self.share, self.compliance = u, share, compliance
        ends = 2 * np.isfinite(slacks).all()
        self.signs, self.slacks = SIGNS[:ends], slacks[:ends]
        self.multipliers = np.maximum(self.signs * r, 0) + mu / 2 / self.slacks
        self.size = ends * float(np.broadcast_to(share, u.shape).sum())  # the gap, were μ 1
        self._linearise()

    def gap(self) -> float:
        """Σ share·slack·multiplier"""
        return self._weighted_product(self.slacks, self.multipliers)

    def gap_after(self, move: BarrierMove, lengths: StepLengths) -> float:
        slacks = self.slacks - self.signs * lengths.dual * move.u
        return self._weighted_product(slacks, self.multipliers + lengths.primal * move.multipliers)

    def _weighted_product(self, left: Floats, right: Floats) -> float:
        return float(np.sum(self.share * np.einsum("ij,ij->j", left, right))) if self.size else 0.0

    def lagrangian(self, r: Floats) -> float:
        """The sum of the terms at this u, which is at most their true sum."""
        return float((self.share * self.u) @ (r - self.compliance / 2 * self.u))

    def _linearise(self) -> None:
        """Find each term's curvature du/dr, which is its weight in the next step's regression."""
        self.ratios = self.multipliers / self.slacks
        self.curvature: Floats | float = 1 / sum(self.ratios, self.compliance)

    def drift(self, r: Floats, mu: float, predictor: BarrierMove | None) -> Floats:
        """The change in u on a step towards μ, were r to stay. A predictor's move gives the second-order term."""
        drift = r - self.compliance * self.u
        self.aims: Floats | float = 0.0  # the multipliers after that step, were the slacks to stay
        if predictor:
            self.aims = (self.signs * predictor.u * predictor.multipliers + mu) / self.slacks
            drift -= self.signs[:, 0] @ self.aims
        drift *= self.curvature
        return drift

    def move(self, u_change: Floats) -> BarrierMove:
        """The move that goes with this change in u, on the step that `drift` was last asked about."""
        slack_used = self.signs * u_change
        multipliers = self.ratios * slack_used
        multipliers -= self.multipliers
        multipliers += self.aims
        slack_used /= self.slacks
        dual = TO_BOUNDARY / slack_used.max(initial=TO_BOUNDARY)
        growth = np.divide(multipliers, self.multipliers, out=slack_used)
        primal = TO_BOUNDARY / -growth.min(initial=-TO_BOUNDARY)
        return BarrierMove(u_change, multipliers, StepLengths(primal, dual))

    def advance(self, move: BarrierMove, lengths: StepLengths) -> None:
        self.u += lengths.dual * move.u
        self.slacks -= self.signs * lengths.dual * move.u
        self.multipliers += lengths.primal * move.multipliers
        self._linearise()
