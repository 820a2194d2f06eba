"""The quadratic model beside large categories, by a block factorisation of the Hessian."""

import math

import numpy as np

from ..._kernels import native
from ..._linalg.rank import GRAM_CONDITION, PENALISED_CONDITION
from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.moments import Reweighting, row_weights
from ..._rows.questions import hessian_product
from ..._rows.source import Source
from ..._runtime.numbers import Floats, Indices
from ..._sources.memory import InMemory
from ..quadratic import QuadraticModel
from ..state import SolverState
from ..whitening import Absorbed, Whitening
from . import kept
from .absorbed import AbsorbedBlock, Preconditioning
from .complement import SchurComplement
from .sums import LevelSums, Partition, level_sums

NULL_ROUNDING = 1e-7  # of a null vector's product with a row, in units of the features' spreads


class EliminatedModel(QuadraticModel):
    def __init__(
        self,
        state: SolverState,
        partition: Partition,
        sums: LevelSums,
        curvature: float,
        own_curvature: Floats,
        *,
        rows: Source | None = None,
        needed: Preconditioning | None = None,
    ) -> None:
        """`own_curvature` is each weight's own second derivative. An infinite one holds it still.

        `curvature` is the loss's on a row of weight 1, and `rows` are those summed, if they are not the state's.
        """
        moments = sums.moments(partition) if rows else state.moments
        super().__init__(state, moments, curvature * moments.weight / state.moments.weight)
        self.partition, self.sums, self.rows, self.own_curvature = partition, sums, rows or state.source, own_curvature
        ridge = own_curvature / self.curvature
        slot_ridge = partition.by_slot(ridge * moments.weight, baseline=np.inf)
        self.block = AbsorbedBlock(partition, sums, slot_ridge, state.fit_bias, needed or Preconditioning())
        self.complement = SchurComplement(partition, sums, self.block, state.fit_bias)

        kept_ridge = ridge[partition.kept]
        movable = (kept_ridge < np.inf) & (state.varying[partition.kept] | (kept_ridge > 0))
        limit = PENALISED_CONDITION if rows or state.penalty else GRAM_CONDITION  # only errors need every digit
        self.directions = kept.directions(self.complement, self.rows, kept_ridge, movable, limit)
        self.condition = native.inflation(self.directions.basis, self.complement.variance[:-1]) if len(movable) else 1

    def least_squares(self) -> tuple[Line, float]:
        """The minimum of the mean squared residual plus the ridge, and its value."""
        origin, means, within = self.complement.origin, self.complement.means, self.complement.within
        whitened = within[-1, :-1] @ self.directions.basis
        slopes = self.directions.basis @ whitened
        effects = means[:, -1] - means[:, :-1] @ slopes
        bias = effects[0] + (origin[-1] - origin[:-1] @ slopes)
        line = Line.of(self.partition.by_feature(slopes, self.block.less_bias(effects)), bias)
        return line, float(within[-1, -1] - whitened @ whitened)

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        partition, basis, means = self.partition, self.directions.basis, self.complement.means[:, :-1]
        by_slot = partition.by_slot(gradient) * self.block.free
        by_slot[0] = -by_slot[1 : self.block.split].sum()  # the bias's gradient, which is their sum, is zero
        effects = self.block.solve(by_slot[:, None])[:, 0] * self.moments.weight
        slopes = basis @ ((gradient[partition.kept] - by_slot @ means) @ basis)
        move = partition.by_feature(slopes, self.block.less_bias(effects - means @ slopes)) / -self.curvature
        return move, abs(float(gradient @ move)) / 2

    def reweighted(self, reweighting: Reweighting) -> "EliminatedModel":
        """Only for rows that have been gathered."""
        assert isinstance(self.state.source, InMemory)
        whole = self.state.source.whole
        rows = InMemory(Block.of(whole.X, whole.y, row_weights(whole, reweighting)))
        return self.of_rows(rows, reweighting.loss.curvature, self.own_curvature)

    def of_rows(self, rows: Source, curvature: float, own_curvature: Floats) -> "EliminatedModel":
        """With other sample weights. They cannot change the rank, so what this model leaves out stays out."""
        own_curvature = np.where(self.own_curvature < np.inf, own_curvature, np.inf)
        own_curvature[self.absorbed_features()] = np.inf
        sums = self.sums if rows is self.state.source else level_sums(rows, self.partition)
        needed = self.block.needed
        return EliminatedModel(self.state, self.partition, sums, curvature, own_curvature, rows=rows, needed=needed)

    def absorbed_features(self) -> Indices:
        """Those that vary, but add nothing to the categories. Their weights stay at zero."""
        absorbed = self.partition.by_feature(self.directions.absorbed, ~self.block.free)
        return np.flatnonzero(absorbed & self.state.varying)

    def as_whitening(self) -> Whitening:
        partition, block = self.partition, self.block
        means = tuple(self.complement.means[span, :-1] for span in partition.slots.spans)
        rank, columns = int(block.free.sum()) + self.state.fit_bias, self.absorbed_features()
        weights = self.sums.weights[: block.split]
        means = (means[0] + self.complement.origin[:-1], *means[1:])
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
