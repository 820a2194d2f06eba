"""The sandwich for rows that are independent, each with its own variance. See MacKinnon and White (1985)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.moments import Moments, MomentsOf
from .._rows.question import Question
from .._runtime.numbers import Floats
from .covariance import ParameterCovariance
from .design import FULL_LEVERAGE, Design
from .scores import ScoredFit, Scores

MOMENTS_CONDITION = 1e5  # up to this, the scores' own moments keep ten digits, and no row need be whitened


class Meat(NamedTuple):
    """The sums of v, a row's squared score, times its whitened coordinates u."""

    slopes: Floats  # Σ v·u·uᵀ
    features: Floats  # Σ v·(x − the design's mean), for each intercept's rows
    intercepts: Floats  # Σ v, likewise

    def covariance(self, design: Design, unit: float) -> ParameterCovariance:
        """The sandwich around this meat, for scores in this unit."""
        per_slope = unit / design.weight
        slopes = self.slopes * per_slope**2
        if not design.has_intercepts:
            return ParameterCovariance.without_intercepts(slopes)
        per_intercept = unit * design.inverse_weights
        centred = self.features - self.intercepts[:, None] * (design.centres[0] - design.mean)
        crossed = centred @ design.basis * (per_slope * per_intercept[:, None])
        return ParameterCovariance.of_independent_levels(slopes, crossed, self.intercepts * per_intercept**2)


@dataclass
class MeatOf(Question[Meat]):
    scores: Callable[[Block], Floats]
    design: Design
    leverage_power: float = 0  # each score is divided by (1 − its row's leverage) to this power
    square = True

    def answer(self, block: Block) -> Meat:
        design, scores = self.design, self.scores(block)
        slopes = np.zeros((design.rank, design.rank))
        for part in design.whitened(block.X):
            score = scores[part.rows]  # a view
            if self.leverage_power:
                leverage = design.leverage(part) * (1 if block.s is None else block.s[part.rows])
                score /= np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.inf) ** self.leverage_power
            scaled = np.multiply(part.u, score[:, None], out=part.u)
            slopes += scaled.T @ scaled
        if not design.has_intercepts:
            return Meat(slopes, np.empty((0, len(design.basis))), np.empty(0))
        kept, levels = design.split(block.X)
        of_rows = levels[0] if levels else np.zeros(len(scores), np.int32)
        sums = label_sums(Block.of(kept), of_rows, len(design.level_weights), scores * scores, design.mean)
        return Meat(slopes, sums.x, sums.total)

    def merge(self, left: Meat, right: Meat) -> Meat:
        return Meat(*map(np.add, left, right))


def meat_of(fit: ScoredFit, leverage_power: float) -> Meat:
    """The meat, from one pass. The kernels' moments are several times faster than whitening each row."""
    design, whitening = fit.curved, fit.solution.whitening
    if leverage_power or design.absorbed or not whitening or whitening.condition >= MOMENTS_CONDITION:
        return fit.source.reduce(MeatOf(fit.scores.of, design, leverage_power))
    return _meat_from(fit.source.map(partial(_weighted_by_squares, fit.scores)).reduce(MomentsOf()), design)


def _weighted_by_squares(scores: Scores, block: Block) -> Block:
    return block.with_weights(np.square(scores.of(block)))


def _meat_from(moments: Moments, design: Design) -> Meat:
    """The meat, from the moments of the rows weighted by their squared scores."""
    if not moments.weight:
        return Meat(np.zeros((design.rank, design.rank)), np.zeros((1, len(design.basis))), np.zeros(1))
    shift = moments.x.mean - design.centres[0]
    whitened = shift @ design.basis
    slopes = design.basis.T @ moments.gram(True) @ design.basis + whitened.T @ whitened
    return Meat(slopes * moments.weight, shift * moments.weight, np.array([moments.weight]))
