"""The quadratic model beside large categories: a block factorisation of the Hessian.

With Z the absorbed dummies and the bias, and X the kept features, the *means* G = (ZᵀSZ + ridge)⁻¹ZᵀSX are what the
categories explain of X. Then X − ZG has the Schur complement as its Gram matrix, which is small and dense.
"""

import math

import numpy as np

from ..._kernels import native
from ..._rows.blocks import Block
from ..._rows.categorical_block import Slots
from ..._rows.factor import TSQR, WholeColumns
from ..._rows.line import Line
from ..._rows.moments import Reweighting, row_weights
from ..._rows.question import Source
from ..._rows.questions import hessian_product
from ..._rows.views import Changed
from ..._runtime.numbers import Floats, Indices, Mask
from ..._sources.memory import InMemory
from ..quadratic import QuadraticModel
from ..state import SolverState
from ..whitening import (
    CLEAR_INFLATION,
    FRACTION_ROUNDING,
    GRAM_CONDITION,
    PENALISED_CONDITION,
    QR_ROUNDING,
    SVD_ROUNDING,
    WHOLE_ROUNDING,
    Absorbed,
    Scales,
    Whitening,
    by_cholesky,
)
from . import kept
from .absorbed import AbsorbedBlock, Preconditioning
from .sums import LevelSums, Partition, level_sums

NULL_ROUNDING = 1e-7  # of a null vector's product with a row, in units of the features' spreads


class EliminatedModel(QuadraticModel):
    def __init__(
        self,
        state: SolverState,
        partition: Partition,
        sums: LevelSums,
        curvature: float,
        stiffness: Floats,
        *,
        rows: Source | None = None,
        needed: Preconditioning | None = None,
    ) -> None:
        """`stiffness` is each weight's own second derivative. An infinite one holds it still.

        `curvature` is the loss's on a row of weight 1, and `rows` are those summed, if they are not the state's.
        """
        moments = sums.moments(partition) if rows else state.moments
        super().__init__(state, moments, curvature * moments.weight / state.moments.weight)
        self.partition, self.sums, self.rows, self.stiffness = partition, sums, rows or state.source, stiffness
        ridge, weight = stiffness / self.curvature, moments.weight
        self.slot_ridge, self.kept_ridge = partition.by_slot(ridge * weight, np.inf), ridge[partition.kept]
        self.block = AbsorbedBlock(partition, sums, self.slot_ridge, state.fit_bias, needed or Preconditioning())

        self.origin = sums.kept.mean * state.fit_bias  # from here on, the target follows the kept features
        table = sums.about(self.origin)[:, :-1]
        self.means = self.block.solve(table)
        total = sums.kept.covariance + (0 if state.fit_bias else np.outer(sums.kept.mean, sums.kept.mean))
        self.within = total - table.T @ self.means / weight
        self.variance = total.diagonal()
        self.directions = self._whiten(GRAM_CONDITION if not (rows or state.penalty) else PENALISED_CONDITION)
        self.condition = native.inflation(self.directions.basis, self.variance[:-1]) if len(self.kept_ridge) else 1

    def _whiten(self, limit: float) -> kept.Directions:
        movable = (self.kept_ridge < np.inf) & (self.state.varying[self.partition.kept] | (self.kept_ridge > 0))
        ridge, none = np.where(movable, self.kept_ridge, 0), np.zeros(len(movable), bool)
        if not movable.any():
            return kept.Directions(np.zeros((len(movable), 0)), none, none)
        matrix, variance = self.within[:-1, :-1] + np.diag(ridge), self.variance[:-1] + ridge
        if found := by_cholesky(matrix[np.ix_(movable, movable)]):
            basis = np.zeros((len(movable), movable.sum()))
            basis[movable] = found.basis
            sound = native.inflation(basis, variance) < limit
            if sound and native.inflation(basis, self.sums.kept.x.mean_square) < CLEAR_INFLATION:
                return kept.Directions(basis, none, none)
        careful = self._whiten_carefully(matrix, variance, ridge, movable)
        return careful._replace(absorbed=careful.absorbed & movable, dependent=careful.dependent & movable)

    def _whiten_carefully(self, matrix: Floats, variance: Floats, ridge: Floats, movable: Mask) -> kept.Directions:
        """The dummies first, so that it is a number which gives way to them."""
        small = [each for each in self.state.source.categories if each not in self.partition.absorbed]
        is_dummy = np.isin(self.partition.kept, [feature for each in small for feature in each])
        of_dummies = kept.of_dummies(matrix, variance, movable & is_dummy)
        numbers = np.flatnonzero(~is_dummy)
        if not len(numbers):
            return of_dummies
        # Each number, less what the dummies explain of it.
        remainder = -of_dummies.basis @ (of_dummies.basis.T @ matrix[:, numbers])
        remainder[numbers, np.arange(len(numbers))] = 1
        slots = Slots([len(each) for each in small])
        self._refine_means(self._partialled(remainder, is_dummy, slots), remainder, numbers, of_dummies.basis, ridge)
        root = self._root(self._partialled(remainder, is_dummy, slots), remainder, ridge)

        x, spread = self.sums.kept.x, np.sqrt(variance[numbers])
        noise = np.maximum(QR_ROUNDING * np.sqrt(x.variance[numbers]), SVD_ROUNDING * math.sqrt(len(movable)) * spread)
        scales = Scales(spread, np.where(ridge[numbers] > 0, spread, np.sqrt(x.mean_square[numbers])), noise)
        of_numbers = kept.of_numbers(root, scales.rounding(), movable[numbers])
        if (of_numbers.dependent & movable[numbers]).any() and (
            scales.rounding(WHOLE_ROUNDING) < scales.rounding()
        ).any():
            whole = self.rows.reduce(kept.OfNumbers(WholeColumns(), kept.unchanged_numbers, len(numbers)))
            rounding = scales.rounding(np.where(whole, WHOLE_ROUNDING, FRACTION_ROUNDING))
            of_numbers = kept.of_numbers(root, rounding, movable[numbers])
        absorbed, dependent = of_dummies.absorbed.copy(), of_dummies.dependent.copy()
        absorbed[numbers], dependent[numbers] = of_numbers.absorbed, of_numbers.dependent
        return kept.Directions(np.hstack([of_dummies.basis, remainder @ of_numbers.basis]), absorbed, dependent)

    def _partialled(self, remainder: Floats, is_dummy: Mask, small: Slots) -> kept.Partialled:
        of_kept = np.zeros((small.count, remainder.shape[1]))
        of_kept[small.levels] = -remainder[is_dummy]
        return kept.Partialled(self.partition, self.origin[:-1] @ remainder, self.means[:, :-1] @ remainder, of_kept)

    def _refine_means(
        self, partialled: kept.Partialled, remainder: Floats, numbers: Indices, dummies_basis: Floats, ridge: Floats
    ) -> None:
        """Explain what is left of the numbers once more, so that only their own rounding remains. In place."""
        left = level_sums(Changed(self.rows, partialled), self.partition)
        by_slot = left.table[:, numbers] + np.outer(left.weights, left.origin[numbers])
        pull = np.where(self.block.free, self.slot_ridge, 0)[:, None] * self._less_bias(partialled.of_absorbed)
        by_slot -= pull
        by_slot[0] += pull[: self.block.split].sum(axis=0)
        self.means[:, numbers] += self.block.solve(by_slot)
        gradient = left.kept.gram(self.state.fit_bias)[:, numbers] + ridge[:, None] * remainder
        gradient -= self.means[:, :-1].T @ by_slot / self.moments.weight
        remainder -= dummies_basis @ (dummies_basis.T @ gradient)

    def _root(self, partialled: kept.Partialled, remainder: Floats, ridge: Floats) -> Floats:
        """R with RᵀR = the Schur complement for these combinations of the kept features, from the rows."""
        count = remainder.shape[1]
        of_rows = self.rows.reduce(kept.OfNumbers(TSQR(np.zeros(count + 1)), partialled.numbers_alone, count))
        penalised = self.block.free & (self.slot_ridge > 0)
        of_levels = np.sqrt(self.slot_ridge[penalised, None]) * self._less_bias(partialled.of_absorbed)[penalised]
        root = np.vstack([of_rows.matrix[:, :count], of_levels]) / math.sqrt(self.moments.weight)
        return np.vstack([root, np.sqrt(ridge[:, None]) * remainder])

    def _less_bias(self, effects: Floats) -> Floats:
        weights = effects.copy()
        weights[: self.block.split] -= effects[0]
        return weights

    def least_squares(self) -> tuple[Line, float]:
        """The minimum of the mean squared residual plus the ridge, and its value."""
        whitened = self.within[-1, :-1] @ self.directions.basis
        slopes = self.directions.basis @ whitened
        effects = self.means[:, -1] - self.means[:, :-1] @ slopes
        bias = effects[0] + (self.origin[-1] - self.origin[:-1] @ slopes)
        line = Line.of(self.partition.by_feature(slopes, self._less_bias(effects)), bias)
        return line, float(self.within[-1, -1] - whitened @ whitened)

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        partition, basis, means = self.partition, self.directions.basis, self.means[:, :-1]
        by_slot = partition.by_slot(gradient) * self.block.free
        by_slot[0] = -by_slot[1 : self.block.split].sum()  # the bias's gradient, which is their sum, is zero
        effects = self.block.solve(by_slot[:, None])[:, 0] * self.moments.weight
        slopes = basis @ ((gradient[partition.kept] - by_slot @ means) @ basis)
        move = partition.by_feature(slopes, self._less_bias(effects - means @ slopes)) / -self.curvature
        return move, abs(float(gradient @ move)) / 2

    def reweighted(self, reweighting: Reweighting) -> "EliminatedModel":
        """Only for rows that have been gathered."""
        assert isinstance(self.state.source, InMemory)
        whole = self.state.source.whole
        rows = InMemory(Block.of(whole.X, whole.y, row_weights(whole, reweighting)))
        return self.of_rows(rows, reweighting.loss.curvature, self.stiffness)

    def of_rows(self, rows: Source, curvature: float, stiffness: Floats) -> "EliminatedModel":
        """With other sample weights. They cannot change the rank, so what this model leaves out stays out."""
        stiffness = np.where(self.stiffness < np.inf, stiffness, np.inf)
        stiffness[self.absorbed_features()] = np.inf
        sums = self.sums if rows is self.state.source else level_sums(rows, self.partition)
        needed = self.block.needed
        return EliminatedModel(self.state, self.partition, sums, curvature, stiffness, rows=rows, needed=needed)

    def absorbed_features(self) -> Indices:
        """Those that vary, but add nothing to the categories. Their weights stay at zero."""
        absorbed = self.partition.by_feature(self.directions.absorbed, ~self.block.free)
        return np.flatnonzero(absorbed & self.state.varying)

    def as_whitening(self) -> Whitening:
        partition, block = self.partition, self.block
        means = tuple(self.means[span, :-1] for span in partition.slots.spans)
        rank, columns = int(block.free.sum()) + self.state.fit_bias, self.absorbed_features()
        weights = self.sums.weights[: block.split]
        means = (means[0] + self.origin[:-1], *means[1:])
        absorbed = Absorbed(partition.kept, partition.absorbed, means, weights, rank, columns)
        dependent = np.union1d(partition.kept[self.directions.dependent], columns)
        null = self._null_mixture(dependent) if len(dependent) else None
        return Whitening(self.directions.basis, self.condition, dependent, null, absorbed=absorbed)

    def _null_mixture(self, dependent: Indices) -> Floats:
        """A random move of the dependent weights, less all of it that changes the predictions."""
        move = np.zeros(self.partition.features)
        move[dependent] = np.random.default_rng(0).uniform(1, 2, len(dependent))
        move[dependent] /= np.sqrt(self.state.variance[dependent])
        size = np.abs(move[dependent] * np.sqrt(self.state.variance[dependent])).sum()
        gradient = hessian_product(self.rows, Line.of(move, -self.centre @ move)).centred(self.centre)
        move += self.weights_step(move, gradient.weights * self.curvature)[0]
        return np.asarray(move[:, None] / (NULL_ROUNDING * math.sqrt(size)))
