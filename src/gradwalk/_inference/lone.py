"""Coefficients that one row, or one cluster, alone identifies.

If some combination of the features is zero outside one cluster, the fit leaves that cluster no residual along it. The
sandwich then sees none of the noise in a coefficient that takes part, and its error would be far too small. Such a
combination makes the meat singular, so the rows are asked again only where it is.

Each mask here has the bias first, and then the weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.moments import MomentsOf
from .._rows.question import SQUARE_ROWS, Question
from .._runtime.numbers import EPSILON, Floats, Indices, Mask
from .clusters import Clustering
from .covariance import ParameterCovariance
from .design import FULL_LEVERAGE, Design, alone_with
from .independent import Meat, MeatOf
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


def in_rows(fit: ScoredFit, meat: Meat) -> Mask:
    """The coefficients that change with the target of some row whose leverage is 1."""
    design, lone = fit.design, in_levels(fit, fit.singletons.levels)
    if design.has_intercepts and _nullity(fit, meat) <= fit.singletons.rows:  # each of those accounts for one
        return lone
    whitening = fit.solution.whitening
    if whitening and whitening.absorbed and not design.has_leverage:  # leverage takes one large category at most
        means, weights, within = alone_with(whitening.absorbed, 0)
        basis = design.basis @ _whitening(design.basis.T @ within[:-1, :-1] @ design.basis)[0]
        design = replace(design, basis=basis, centres=(means[:, :-1], *map(np.zeros_like, design.centres[1:])))
        design = replace(design, fit_bias=True, level_weights=weights, lines=None)
    # The classical variances again, were there noise only in those rows.
    meat = fit.data.source.reduce(MeatOf(partial(_noise_at_full_leverage, design), design))
    whole = ParameterCovariance.classical(design, 1).variances(design)
    return lone | (meat.covariance(design, 1).variances(design) > NEGLIGIBLE * whole)


def _nullity(fit: ScoredFit, meat: Meat) -> int:
    """How many independent combinations have no score. The intercepts' block is diagonal, and is eliminated first."""
    design, (slopes, crossed, intercepts, _) = fit.curved, meat.covariance(fit.curved, fit.curved.weight)
    emptied = fit.singletons.levels.get(design.absorbed[0], False) if design.absorbed else False
    noisy = intercepts > 0
    values = np.linalg.eigvalsh(slopes - crossed[noisy].T @ (crossed[noisy] / intercepts[noisy, None]))
    return int(np.count_nonzero(values < NEARLY_SINGULAR * fit.rows) + np.count_nonzero(emptied))


def _noise_at_full_leverage(design: Design, block: Block) -> Floats:
    s = 1.0 if block.s is None else block.s
    leverage = s * np.concatenate([np.empty(0), *map(design.leverage, design.whitened(block.X))])
    return np.where(leverage >= FULL_LEVERAGE, np.sqrt(s), 0)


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
    sums = (way.sums.features + np.outer(way.sums.totals, design.mean - centre)) @ design.basis
    sums = np.column_stack([sums, way.sums.totals])[:, :count]
    has_zero_sums = fit.scores.loss.quadratic  # other losses stop short of that, or have a corner
    if not design.rank or (has_zero_sums and np.linalg.eigvalsh(sums.T @ sums)[0] > NEARLY_SINGULAR * fit.rows):
        return lone

    t = np.random.default_rng(0).random(len(fit.data.labels[role]))
    questions = (TiltedGramOf(design, centre, role, t**power, nested) for power in range(3))
    plain, first, second = (fit.source.reduce(each).within()[:count, :count] / design.weight for each in questions)
    condition = fit.solution.whitening.condition if fit.solution.whitening else 1
    rounding = min(max(GRAM_ROUNDING * condition, NEGLIGIBLE), MOST_ROUNDING)
    basis, of_singletons = _whitening(plain, rounding)
    means, vectors = np.linalg.eigh(basis.T @ first @ basis)
    vectors = basis @ vectors
    variances = np.einsum("ij,ij->j", vectors, second @ vectors) - means**2
    # Two clusters whose t nearly agree give a tiny variance too, but a mean that is neither's.
    pairs = zip(means, variances, strict=True)
    is_lone = [variance < rounding and np.abs(t - mean).min() < rounding for mean, variance in pairs]
    directions = np.linalg.qr(np.hstack([of_singletons, vectors[:, np.flatnonzero(is_lone)]])).Q
    loadings = np.vstack([np.append(-centre @ design.basis, 1), np.pad(design.basis, [(0, 0), (0, 1)])])[:, :count]
    takes_part = np.square(loadings @ directions).sum(axis=1) > rounding * np.square(loadings).sum(axis=1)
    lone[_intercept(fit)] |= takes_part[0]
    lone[1 + design.kept] |= takes_part[1:]
    return lone


class TiltedGram(NamedTuple):
    """Sums over the rows, each weighted by its cluster's factor, of v = ((x − centre)·basis, 1)."""

    products: Floats  # Σ s·v·vᵀ
    by_level: Floats  # Σ s·v in each level of a nested category, if there is one

    def within(self) -> Floats:
        """The products about the levels' means."""
        seen = self.by_level[self.by_level[:, -1] > 0]
        return np.asarray(self.products - seen.T @ (seen / seen[:, -1:]))


@dataclass
class TiltedGramOf(Question[TiltedGram]):
    design: Design
    centre: Floats
    role: str
    factors: Floats  # one for each cluster
    nested: range | None

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(max(SQUARE_ROWS * len(self.centre), len(self.nested or ())))

    def answer(self, block: Block) -> TiltedGram:
        basis, weights = self.design.basis, self.factors[block.labels[self.role]] * (1 if block.s is None else block.s)
        kept = Block.of(self.design.split(block.X)[0], block.y, weights)
        moments, by_level = MomentsOf().answer(kept), np.empty((0, self.design.rank + 1))
        mean = np.append((moments.x.mean - self.centre) @ basis, 1)
        products = np.pad(basis.T @ moments.scatter[:-1, :-1] @ basis, (0, 1)) + moments.weight * np.outer(mean, mean)
        if self.nested:
            sums = label_sums(kept, levels_of(block.X, self.nested), len(self.nested) + 1, weights, self.centre)
            by_level = np.column_stack([sums.x @ basis, sums.total])
        return TiltedGram(products, by_level)

    def merge(self, left: TiltedGram, right: TiltedGram) -> TiltedGram:
        return TiltedGram(*map(np.add, left, right))


def _whitening(gram: Floats, rounding: float = NEGLIGIBLE) -> tuple[Floats, Floats]:
    """A basis that whitens a Gram matrix of whitened coordinates, and the directions in which it is zero."""
    values, vectors = np.linalg.eigh(gram)
    real = values > rounding
    return vectors[:, real] / np.sqrt(values[real]), vectors[:, ~real]
