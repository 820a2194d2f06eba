"""Coefficients that one row, or one cluster, alone identifies.

If some combination of the features is zero outside one cluster, the fit leaves that cluster no residual along it. The
sandwich then sees none of the noise in a coefficient that takes part, and its error would be far too small. Such a
combination makes the meat singular, so the rows are asked again only where it is.

Each mask here has the bias first, and then the weights.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from .._linalg.rank import gram_spectrum
from .._rows.blocks import Block
from .._rows.labels import LabelSums, label_sums
from .._rows.question import Totals
from .._runtime.numbers import EPSILON, Floats, Indices, Mask
from .clusters import Clustering
from .covariance import ParameterCovariance
from .design import FULL_LEVERAGE, Design, alone_with
from .independent import sandwich_by_whitening, whitened_products
from .levels import levels_of
from .scores import ScoredFit

NEARLY_SINGULAR = 1e-6  # an eigenvalue of the meat, for each row. More would only ask the rows more often
NEGLIGIBLE = 1e-9  # a smaller share of a variance is rounding error
GRAM_ROUNDING = 100 * EPSILON  # times the features' condition: the error of a Gram matrix once it is whitened
MOST_ROUNDING = 1e-4  # allowing more would take errors from coefficients that a few clusters identify


def in_levels(fit: ScoredFit, levels: Mapping[range, Mask]) -> Mask:
    """The coefficients that rest on these levels of each category. All of a category's rest on its baseline."""
    lone = np.zeros(1 + fit.design.features, bool)
    for category, chosen in levels.items():
        lone[1:][category.start : category.stop] |= chosen[1:] | chosen[0]
        lone[_intercept(fit)] |= chosen[0]
    return lone


def _intercept(fit: ScoredFit) -> Indices:
    """The coefficients that move the whole line: the bias or, with none, the levels of the first category."""
    if fit.design.fit_bias or not fit.categories:
        return np.zeros(1, np.intp)
    return np.array([1 + j for j in fit.categories[0].features])


def in_rows(fit: ScoredFit, of_rows: ParameterCovariance) -> Mask:
    """The coefficients that change with the target of a row of leverage 1, given the sandwich of independent rows."""
    design, whitening, lone = fit.design, fit.solution.whitening, in_levels(fit, fit.singletons.levels)
    if design.has_intercepts:
        emptied = fit.singletons.levels.get(design.absorbed[0], False) if design.absorbed else False
        unscored = np.linalg.eigvalsh(of_rows.given_intercepts()) < NEARLY_SINGULAR * fit.rows
        if np.count_nonzero(unscored) + np.count_nonzero(emptied) <= fit.singletons.rows:  # each accounts for one
            return lone
    if whitening and whitening.absorbed and not design.has_leverage:  # leverage takes one large category at most
        means, weights, within = alone_with(whitening.absorbed, 0)
        whitened = design.basis.T @ within[:-1, :-1] @ design.basis
        basis = design.basis @ gram_spectrum(whitened, np.ones(design.rank), NEGLIGIBLE).basis
        centres = (means[:, :-1], *map(np.zeros_like, design.centres[1:]))
        design = replace(design, fit_bias=True, basis=basis, centres=centres, level_weights=weights, lines=None)
    # The classical variances again, were there noise only in those rows.
    part = sandwich_by_whitening(fit.data.source, partial(_noise_at_full_leverage, design), design)
    whole = ParameterCovariance.classical(design, design.weight)
    return lone | (part.variances(design) > NEGLIGIBLE * whole.variances(design))


def _noise_at_full_leverage(design: Design, block: Block) -> Floats:
    """Scores that are those of even noise in each row of leverage 1, and zero in the others."""
    s = 1.0 if block.s is None else block.s
    return np.where(s * design.in_one_block(design.leverage, block.X) >= FULL_LEVERAGE, np.sqrt(s / design.weight), 0)


def in_clusters(fit: ScoredFit, way: Clustering, role: str) -> Mask:
    """The coefficients that take part in a combination which is zero outside one cluster.

    Give each cluster a random number t, and let Gₚ be the Gram matrix of the rows weighted by tᵖ. Such a combination is
    an eigenvector of G₁ against G₀. It is told from the others by the variance of t over its rows, which is zero.
    """
    design = fit.design
    lone = in_levels(fit, fit.singletons.levels) | in_levels(fit, {key: at >= 0 for key, at in way.holders.items()})
    nested = next((category for category in design.absorbed if category in way.nested), None)
    # The coordinates are the slopes, and then a constant if neither they nor a nested category's levels hold it.
    is_centred = design.fit_bias or any(term.features in design.absorbed for term in fit.categories[:1])
    count, centre = design.rank + (is_centred and not nested), design.mean * is_centred
    totals = way.sums.levels[0].sum(axis=1)
    sums = (way.sums.features + np.outer(totals, design.mean - centre)) @ design.basis
    sums = np.column_stack([sums, totals])[:, :count]
    has_zero_sums = fit.scores.loss.quadratic  # other losses stop short of that, or have a corner
    if not design.rank or (has_zero_sums and np.linalg.eigvalsh(sums.T @ sums)[0] > NEARLY_SINGULAR * fit.rows):
        return lone

    rounding = min(max(GRAM_ROUNDING * fit.condition, NEGLIGIBLE), MOST_ROUNDING)
    t = np.random.default_rng(0).random(len(fit.data.labels[role]))
    grams = [whitened_products(fit.source, partial(_tilted, role, t**power), design, centre) for power in range(3)]
    if nested:  # take out the levels' means. All of a level's rows have one t
        features, weights = fit.source.reduce(Totals(partial(_level_sums, design, centre, nested), square=True))
        by_level, seen = np.column_stack([features @ design.basis, weights]), weights > 0
        for power, gram in enumerate(grams):
            gram -= by_level[seen].T * (t[way.holders[nested][seen]] ** power / weights[seen]) @ by_level[seen]
    directions = _within_one_cluster([gram[:count, :count] / design.weight for gram in grams], t, rounding)
    loadings = np.vstack([np.append(-centre @ design.basis, 1), np.pad(design.basis, [(0, 0), (0, 1)])])[:, :count]
    takes_part = np.square(loadings @ directions).sum(axis=1) > rounding * np.square(loadings).sum(axis=1)
    lone[_intercept(fit)] |= takes_part[0]
    lone[1 + design.kept] |= takes_part[1:]
    return lone


def _within_one_cluster(grams: list[Floats], t: Floats, rounding: float) -> Floats:
    """An orthonormal basis of the combinations that are zero outside one cluster, from G₀, G₁ and G₂."""
    plain, first, second = grams
    spectrum = gram_spectrum(plain, np.ones(len(plain)), rounding)  # singletons have no weight, and leave a null space
    means, vectors = np.linalg.eigh(spectrum.basis.T @ first @ spectrum.basis)
    vectors = spectrum.basis @ vectors
    variances = np.einsum("ij,ij->j", vectors, second @ vectors) - means**2
    # Two clusters whose t nearly agree give a tiny variance too, but a mean that is neither's.
    lone = [k for k in np.flatnonzero(variances < rounding) if np.abs(t - means[k]).min() < rounding]
    return np.linalg.qr(np.hstack([spectrum.null, vectors[:, lone]])).Q


def _tilted(role: str, factors: Floats, block: Block) -> Floats:
    """Each row's weight times its cluster's factor."""
    return factors[block.labels[role]] * (1 if block.s is None else block.s)


def _level_sums(design: Design, centre: Floats, category: range, block: Block) -> LabelSums:
    kept, _ = design.split(block.X)
    return label_sums(Block.of(kept), levels_of(block.X, category), len(category) + 1, block.s, centre)
