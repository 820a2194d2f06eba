"""The minimum of a quadratic plus an l1 penalty, within bounds, with exact zeros.

The method is the kernels' active set, which also follows paths of penalties: a fit is a path of length one. The
penalty's corners lie along the axes, which whitening would mix, so features are only scaled.
"""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._objective.penalties import Penalty
from .._rows.moments import Moments, Reweighting
from .._runtime.numbers import EPSILON, Floats, Mask
from .._runtime.parallel import interruptibly
from .gram import rewhiten, whiten
from .quadratic import QuadraticModel
from .state import SolverState
from .whitening import Whitening

# Along the flattest direction that floats can hold, a gradient this small hides 1e-10 of a squared loss.
NEGLIGIBLE_GRADIENT = 1e-13
# Of l1 on a scaled feature, beside the target's spread. Above the first, no direction that H rounds away can matter;
# below the second, the jitter on H would drown the slope of l1 along a null direction.
FIRM_L1, FAINT_L1 = 1e-5, 1e-7
LASSO_CONDITION = 1e7  # leaves H the digits for an active-set method, even once rows are reweighted
GRADIENT_ROUNDING = 8 * EPSILON  # beside its largest entry: a violation below this is none
NULL_VALUE = 3e-14  # a singular value of unit columns that is all rounding


class UnitLasso(NamedTuple):
    """A lasso for the weights v = unit·w, whose Hessian H has a unit diagonal."""

    hessian: Floats
    unit: Floats
    per_unit: Floats  # 1 / unit; or zero for a constant feature, which so has no gradient
    terms: tuple[Floats, Floats, Floats]  # for each of v: its l1, its lower bound and its upper bound

    @classmethod
    def of(cls, moments: Moments, fit_bias: bool, varying: Mask, penalty: Penalty, curvature: float) -> "UnitLasso":
        gram = moments.gram(fit_bias)
        diagonal = gram.diagonal() + 2 * penalty.l2_strength / curvature
        varying = varying & (diagonal > 0)
        unit = np.sqrt(np.where(varying, diagonal, 1))
        per_unit = varying / unit
        hessian = np.multiply(gram, per_unit, order="C")
        hessian *= per_unit[:, None]
        np.fill_diagonal(hessian, 1)
        lower, upper = penalty.bounds or (-math.inf, math.inf)
        return cls(hessian, unit, per_unit, (penalty.l1_strength / curvature / unit, lower * unit, upper * unit))


class LassoModel(QuadraticModel):
    """The quadratic model for a penalty with corners.

    Where H has too few digits for directions that l1 is too weak to rule out, it works with H's `factors`.
    """

    def __init__(self, state: SolverState, moments: Moments, curvature: float) -> None:
        super().__init__(state, moments, curvature)
        self.factors: Whitening | None = None
        self.lasso = UnitLasso.of(moments, state.fit_bias, state.varying, state.penalty, curvature)

    def factorise_if_needed(self) -> None:
        """A direction of singular value σ has a gradient of at most σ·rms(y), so l1 holds the weaker ones at zero."""
        state, (l1, _, _) = self.state, self.lasso.terms
        spread = math.sqrt(self.moments.y.about_centre(state.fit_bias))
        weakest_l1 = l1[state.varying].min(initial=math.inf)
        if weakest_l1 >= FIRM_L1 * spread:
            return
        factors = whiten(state, state.penalty.ridge(self.curvature))
        self.condition = factors.condition
        singular = len(factors.dependent) > 0
        if factors.condition > LASSO_CONDITION or (singular and 0 < weakest_l1 < FAINT_L1 * spread):
            self.factors = factors._replace(root=factors.square_root())

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        penalty, (_, unit, per_unit, (l1, lower, upper)) = self.state.penalty, self.lasso
        start = np.where(per_unit > 0, w, penalty.within_bounds(np.zeros(len(w))))  # a constant's weight is at rest
        now = start * unit
        best = now.copy()
        if self.factors is None:
            rise = self._minimise_by_hessian(best, gradient * per_unit / self.curvature)
        else:
            rise = self._minimise_by_root(best, gradient / self.curvature, self.factors)

        move = np.where(best == 0, -w, start - w + (best - now) / unit)
        if penalty.bounds:  # exactly to them, as to zero
            move = np.where(best == lower, penalty.bounds.lower - w, move)
            move = np.where(best == upper, penalty.bounds.upper - w, move)
        return move, abs(rise + float(l1.dot(abs(best) - abs(now)))) * self.curvature

    def _minimise_by_hessian(self, v: Floats, gradient: Floats) -> float:
        """Move v to the minimum, and return the rise of the quadratic. Sweeps alone may get there."""
        state, hessian, start = self.state, self.lasso.hessian, v.copy()
        value = min(state.value / self.curvature, self.moments.y.variance) if state.loss.quadratic else 0
        noise = GRADIENT_ROUNDING * abs(gradient).max()
        active_set = native.ActiveSet(hessian, self.lasso.terms, v, gradient.copy(), noise)
        if not interruptibly(lambda _: active_set.sweep(1, NEGLIGIBLE_GRADIENT * math.sqrt(value)), hessian):
            _trace_once(active_set, hessian)
        change = v - start
        return float(change.dot(gradient + hessian.dot(change) / 2))

    def _minimise_by_root(self, v: Floats, gradient: Floats, factors: Whitening) -> float:
        """The same for the quadratic written as ‖R·Δ + residual‖²/2, with H = RᵀR."""
        root, residual, start = factors.square_root() * self.lasso.per_unit, gradient @ factors.basis, v.copy()
        columns = np.ascontiguousarray(np.hstack([root.T, NULL_VALUE * np.eye(len(v))]))
        noise = GRADIENT_ROUNDING * float(np.hypot.reduce(residual, initial=0))
        padded, basis = np.append(residual, np.zeros(len(v))), np.empty(columns.shape)
        _trace_once(native.RootActiveSet(columns, self.lasso.terms, v, residual @ root, noise, padded, basis), columns)
        change = root @ (v - start)
        return float(change @ (residual + change / 2))

    def reweighted(self, reweighting: Reweighting) -> QuadraticModel:
        model = LassoModel(self.state, *self.reweighted_moments(reweighting))
        if self.factors:
            ridge = self.state.penalty.ridge(model.curvature)
            model.factors = rewhiten(self.state, self.factors, model.moments, ridge, reweighting)
        return model


def _trace_once(active_set: native.ActiveSet, matrix: Floats) -> None:
    """Follow a path of one penalty, on another thread if the matrix is large enough to keep Ctrl-C waiting."""
    interruptibly(lambda _: active_set.trace(np.ones(1), np.empty((1, len(matrix)))), matrix)
