"""The sandwich for rows that are independent, each with its own variance. See MacKinnon and White (1985).

Its meat is made of sums of v·(u, 1)(u, 1)ᵀ, where v is a row's squared score and u its whitened coordinates.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.moments import MomentsOf
from .._rows.question import Totals
from .._rows.source import Source
from .._runtime.numbers import Floats
from .covariance import ParameterCovariance
from .design import FULL_LEVERAGE, Design
from .scores import ScoredFit

MOMENTS_CONDITION = 1e5  # up to this, the scores' own moments keep ten digits, and no row need be whitened


def sandwich_of_rows(fit: ScoredFit, leverage_power: float) -> ParameterCovariance:
    """The uncorrected covariance, from one pass. The kernels' moments are several times faster than whitening rows."""
    design = fit.curved
    if leverage_power or design.absorbed or fit.condition >= MOMENTS_CONDITION:
        return sandwich_by_whitening(fit.source, fit.scores.of, design, leverage_power)
    meat, shares = whitened_products(fit.source, fit.scores.squared, design, design.mean), design.inverse_shares
    return ParameterCovariance.independent(meat[:-1, :-1], meat[-1:, :-1] * shares, meat[-1, -1] * shares**2)


def sandwich_by_whitening(
    source: Source, scores: Callable[[Block], Floats], design: Design, leverage_power: float = 0
) -> ParameterCovariance:
    """The covariance for these scores, each divided by (1 − its row's leverage) to this power."""
    slopes, *by_level = source.reduce(Totals(partial(_meat, scores, design, leverage_power), square=True))
    if not by_level:
        return ParameterCovariance.without_intercepts(slopes)
    (features, totals), shares = by_level, design.inverse_shares
    crossed = (features - totals[:, None] * (design.centres[0] - design.mean)) @ design.basis
    return ParameterCovariance.independent(slopes, crossed * shares[:, None], totals * shares**2)


def _meat(scores_of: Callable[[Block], Floats], design: Design, power: float, block: Block) -> list[Floats]:
    """Σ v·u·uᵀ; and, if the intercepts have errors, Σ v·(x − the design's mean) and Σ v over the rows of each."""
    scores, slopes = scores_of(block), np.zeros((design.rank, design.rank))
    for part in design.whitened(block.X):
        score = scores[part.rows]  # a view
        if power:
            leverage = design.leverage(part) * (1 if block.s is None else block.s[part.rows])
            score /= np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.inf) ** power
        scaled = np.multiply(part.u, score[:, None], out=part.u)
        slopes += scaled.T @ scaled
    if not design.has_intercepts:
        return [slopes]
    kept, levels = design.split(block.X)
    of_rows = levels[0] if levels else np.zeros(len(scores), np.int32)
    return [slopes, *label_sums(Block.of(kept), of_rows, len(design.level_weights), scores * scores, design.mean)]


def whitened_products(source: Source, weights: Callable[[Block], Floats], design: Design, centre: Floats) -> Floats:
    """Σ v·(u, 1)(u, 1)ᵀ, for any weights v and for u = (x − one centre)·basis, from the kept features' moments."""
    rows = source.map(partial(_kept, weights, design), columns=len(centre) if design.absorbed else None)
    moments, basis = rows.reduce(MomentsOf()), design.basis
    mean = np.append((moments.mean[:-1] - centre) @ basis, 1)
    about_mean = np.pad(basis.T @ moments.scatter[:-1, :-1] @ basis, (0, 1))
    return np.asarray(about_mean + moments.weight * np.outer(mean, mean))


def _kept(weights: Callable[[Block], Floats], design: Design, block: Block) -> Block:
    return Block.of(design.split(block.X)[0], block.y, weights(block))
