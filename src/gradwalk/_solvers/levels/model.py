"""The quadratic model beside large categories, by a block factorisation of the Hessian."""

import math

import numpy as np

from ..._kernels import native
from ..._linalg.rank import GRAM_CONDITION, PENALISED_CONDITION
from ..._rows.line import Line
from ..._rows.source import Source
from ..._runtime.numbers import EPSILON, Floats, Indices
from ..._sources.memory import InMemory
from ..quadratic import TOL_MARGIN, BarrierModel, Step
from ..select import ALL_ERRORS
from ..state import SolverState
from ..whitening import Absorbed, LevelLines, Whitening
from . import kept
from .absorbed import AbsorbedBlock, SchurComplement
from .sums import LevelSums, level_sums

NULL_ROUNDING = 1e-7  # of a null vector's product with a row, in units of the features' spreads
ACCURACY = 1e-12  # the relative error that the sums may leave in the line. Less costs a pass


class AbsorbedModel(BarrierModel):
    """The model that solves for the levels' effects by their sums, and for the kept features on what those leave."""

    def __init__(
        self,
        state: SolverState,
        rows: Source,
        sums: LevelSums,
        curvature: float,
        own_curvature: Floats,
        plain: "AbsorbedModel | None" = None,
    ) -> None:
        """`sums` are of the `rows`, which are the state's own unless this is a `plain` model reweighted.

        `curvature` is the loss's on a row of weight 1, and `own_curvature` each weight's. Infinity holds it still.
        """
        moments, partition = sums.moments() if plain else state.moments, sums.partition
        super().__init__(state, moments, curvature * moments.weight / state.moments.weight)
        self.partition, self.sums, self.own_curvature = partition, sums, own_curvature
        ridge = own_curvature / self.curvature
        slot_ridge = partition.by_slot(ridge * moments.weight, baseline=np.inf)
        self.block: AbsorbedBlock = AbsorbedBlock(
            rows, sums, slot_ridge, state.fit_bias, plain.block if plain else None
        )
        self.complement = SchurComplement(sums, self.block, state.fit_bias)

        kept_ridge = ridge[partition.kept]
        movable = (kept_ridge < np.inf) & (state.varying[partition.kept] | (kept_ridge > 0))
        limit = PENALISED_CONDITION if plain or state.penalty else GRAM_CONDITION  # only errors need every digit
        self.directions = kept.directions(self.complement, rows, kept_ridge, movable, limit)
        of_kept = native.inflation(self.directions.basis, self.complement.variance[:-1]) if len(movable) else 1
        self.condition = max(of_kept, self.block.largest.condition)

    def step_by_moments(self, point: Line) -> Step:
        """The step to the minimum, cut back to any bounds. Its gain is unknown."""
        slopes = self.directions.basis @ (self.complement.within[-1, :-1] @ self.directions.basis)
        return Step(self.line_for(slopes) - point, math.inf)

    def line_for(self, slopes: Floats) -> Line:
        """The line with these weights on the kept features, and the best for the levels, cut back to any bounds."""
        origin, means = self.complement.origin, self.complement.means
        effects = means[:, -1] - means[:, :-1] @ slopes
        weights = self.partition.by_feature(slopes, self.block.weights(effects))
        allowed = self.state.penalty.within_bounds(weights)
        bias = self.block.bias(effects) + (origin[-1] - origin[:-1] @ slopes) + self.centre @ (weights - allowed)
        return Line.of(allowed, bias)

    def trusted_value(self) -> float | None:
        """The objective after that step, if the sums' rounding has left it and the line their digits."""
        state, within = self.state, self.complement.within
        whitened = within[-1, :-1] @ self.directions.basis
        error = float(within[-1, -1] - whitened @ whitened)
        size = self.complement.variance @ np.append(state.point.weights[self.partition.kept], 1) ** 2  # what cancels
        allowed = max(ACCURACY, state.tol / TOL_MARGIN)
        accurate = max(EPSILON * self.condition, state.gradient_rounding) < allowed and EPSILON * size < allowed * error
        return self.curvature / 2 * error if accurate else None

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        partition, basis, means = self.partition, self.directions.basis, self.complement.means[:, :-1]
        by_slot = self.block.gradient(partition.by_slot(gradient))
        effects = self.block.solve(by_slot[:, None])[:, 0] * self.moments.weight
        slopes = basis @ ((gradient[partition.kept] - by_slot @ means) @ basis)
        move = partition.by_feature(slopes, self.block.weights(effects - means @ slopes)) / -self.curvature
        return move, abs(float(gradient @ move)) / 2

    def with_curvatures(self, of_rows: Floats | float, of_weights: Floats) -> "AbsorbedModel":
        """Other curvatures cannot change the rank, so what this model leaves out stays out."""
        of_weights = np.where(self.own_curvature < np.inf, of_weights, np.inf)
        of_weights[self.absorbed_features()] = np.inf
        if isinstance(of_rows, float):
            return AbsorbedModel(self.state, self.state.source, self.sums, of_rows, of_weights, self)
        block = self.state.source.collect()
        rows = InMemory(block.with_weights(of_rows if block.s is None else of_rows * block.s))
        return AbsorbedModel(self.state, rows, level_sums(rows, self.partition), 1.0, of_weights, self)

    def absorbed_features(self) -> Indices:
        """The features that vary, but add nothing to the categories. Their weights stay at zero."""
        absorbed = self.partition.by_feature(self.directions.absorbed, ~self.block.free)
        return np.flatnonzero(absorbed & self.state.varying)

    def as_whitening(self) -> Whitening:
        """The factorisation, as standard errors need it."""
        partition, largest = self.partition, self.partition.largest
        dependent = np.union1d(partition.kept[self.directions.dependent], self.absorbed_features())
        if largest.slopes and not largest.fixed and partition.features <= ALL_ERRORS:
            return self._of_all_features(dependent)
        null = self._null_mixture(dependent) if len(dependent) else None
        return Whitening(self.directions.basis, self.condition, dependent, null, absorbed=self._absorbed())

    def _absorbed(self) -> Absorbed:
        """What the categories explain, as standard errors need it."""
        partition, largest = self.partition, self.block.largest
        means = [self.complement.means[span, :-1] for span in partition.intercept_spans]
        means[0] = means[0] + self.complement.origin[:-1]
        table, weights = self.sums.about(self.sums.kept.mean), largest.gram[0, 0]
        sums = [table[span] for span in partition.intercept_spans]
        if not partition.largest.intercepts:  # the bias serves all its levels, as if they were one
            means[0], sums[0], weights = means[0][:1], sums[0].sum(axis=0)[None], weights.sum()[None]
        return Absorbed(
            kept=partition.kept,
            features=partition.categories,
            means=tuple(means),
            weights=weights,
            rank=int(self.block.free.sum()) + bool(largest.bias_inverse),
            columns=self.absorbed_features(),
            within=self.complement.within[:-1, :-1],
            moments=self.sums.kept,
            sums=tuple(sums),
            slopes=partition.largest.slopes,
            lines=self._level_lines() if partition.largest.slopes else None,
        )

    def _level_lines(self) -> LevelLines:
        largest = self.block.largest
        means = self.complement.means[largest.slots : self.block.split, :-1]
        return LevelLines(largest.origins, means.reshape(*largest.origins.shape, means.shape[1]), largest.roots())

    def _of_all_features(self, dependent: Indices) -> Whitening:
        """A basis for the levels' features too, with which their slopes have every kind of error and test."""
        partition, block, basis = self.partition, self.block, self.directions.basis
        roots = block.largest.roots()
        slots, size = roots.shape[:2]
        own = np.einsum("lij,lm->iljm", roots[:, :, :-1], np.eye(slots)).reshape(size * slots, -1)[:, block.free]
        effects = np.column_stack([own, roots[:, :, -1].T.ravel()]) if block.largest.bias_inverse else own
        if self.state.fit_bias:  # the features are centred, so the direction of a constant goes
            effects = effects @ np.linalg.qr((self.sums.weights @ effects)[:, None], "complete").Q[:, 1:]
        effects = np.hstack([effects * math.sqrt(self.moments.weight), -self.complement.means[:, :-1] @ basis])
        whole = partition.by_feature(
            np.pad(basis, [(0, 0), (effects.shape[1] - basis.shape[1], 0)]), block.weights(effects)
        )
        condition = native.inflation(whole, self.state.variance)
        if not len(dependent):
            return Whitening(whole, condition)
        null = np.hstack([self._null_mixture(each) for each in dependent[:, None]])
        takes_part = np.abs(null).max(axis=1) * np.sqrt(self.state.variance) > 1
        return Whitening(whole, condition, np.flatnonzero(takes_part), null)

    def _null_mixture(self, dependent: Indices) -> Floats:
        """A random move of the dependent weights, less all of it that changes the predictions."""
        move = np.zeros(self.partition.features)
        move[dependent] = np.random.default_rng(0).uniform(1, 2, len(dependent))
        move[dependent] /= np.sqrt(self.state.variance[dependent])
        size = np.abs(move[dependent] * np.sqrt(self.state.variance[dependent])).sum()
        for _ in range(2 if self.partition.largest.slopes else 1):  # offsets of slopes magnify the first rounding
            gradient = self.state.hessian_product(Line.of(move, 0))
            move += self.weights_step(move, gradient.weights * self.curvature)[0]
        return np.asarray(move[:, None] / (NULL_ROUNDING * math.sqrt(size)))
