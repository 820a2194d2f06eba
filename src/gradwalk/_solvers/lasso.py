"""The minimum of a quadratic plus an l1 penalty, within bounds, with exact zeros: an active-set method.

Coordinate sweeps find which weights are free, and their signs. With signs fixed the penalty is linear, so one
solve finishes what, on correlated features, sweeps alone would approach only slowly. It stops on the KKT
conditions. See Osborne, Presnell and Turlach (2000). Features are scaled so that the Hessian H has a unit diagonal.
"""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._runtime.numbers import EPSILON, Floats, Indices
from .._runtime.parallel import interruptibly
from .whitening import by_cholesky

KKT_MARGIN = 1e-10  # by which a gradient may pass l1, relatively, before it counts as a violation
ROUNDS = 100  # two or three are usual; callers measure again and go on from wherever this ends
GUESSED_FEATURES = range(16, 1500)  # with fewer the sweeps leave little to guess, and more would keep Ctrl-C waiting
LEAST_SWEEPS, FEATURES_A_SWEEP = 40, 8  # so many sweeps, and one more for so many features, cost about one solve
FIRST_JITTER = 4 * EPSILON  # for each free weight: what is added to the diagonal of their block of H
JITTER_GROWTH = 100  # of that, until a singular block has a Cholesky factor
GRADIENT_ROUNDING = 8 * EPSILON  # beside its largest entry: a violation below this is none
GRAM_ROUNDING = 1e-11  # of H's entries, generously: more would only slow the search for the free weights
NULL_VALUE = 3e-14  # a singular value of unit columns that is all rounding
CLEAR_CONDITION = 1e10  # of a block of H: below it, a step by its Cholesky factor, refined once by R, has ten digits


class Corners(NamedTuple):
    """The part of the objective that is not smooth. Each has shape (k,)."""

    l1: Floats
    lower: Floats
    upper: Floats


class GramQuadratic:
    """gradient·Δ + ΔᵀHΔ/2, followed as Δ grows. It never changes an array in place."""

    def __init__(self, hessian: Floats, gradient: Floats) -> None:
        self.hessian, self.gradient = hessian, gradient

    def sweep(self, corners: Corners, w: Floats, enough: float) -> bool:
        most = LEAST_SWEEPS + len(w) // FEATURES_A_SWEEP
        self.gradient = self.gradient.copy()
        return native.sweep(self.hessian, *corners, w, self.gradient, enough, most)

    def guess_free_weights(self, corners: Corners, w: Floats) -> None:
        """By the paths' compiled method. It has fewer digits, but saves a factorisation for each weight it drops."""
        at_zero = self.gradient - self.hessian @ w
        guess = np.empty((1, len(w)))
        native.ActiveSet(self.hessian, at_zero, *corners, w.copy()).trace(np.ones(1), guess)
        step = guess[0] - w
        if self.rise(step) + corners.l1 @ (np.abs(guess[0]) - np.abs(w)) + self.rounding(step) < 0:
            self.move(step)
            w[:] = guess[0]

    def newton_step(self, free: Indices, linear: Floats) -> Floats:
        """To the minimum over the free weights, with a linear term added.

        Rounding can leave a singular block indefinite, and a plain solve would then climb. Once it is definite,
        the step along a null direction lowers the l1 term, and so ends at a corner.
        """
        block = self.hessian[np.ix_(free, free)]
        jitter = FIRST_JITTER * len(free)
        while True:
            block.flat[:: len(free) + 1] += jitter
            if whitening := by_cholesky(block):
                return -whitening.basis @ ((self.gradient[free] + linear) @ whitening.basis)
            if jitter > 1:
                raise np.linalg.LinAlgError("the Hessian is not finite")
            jitter *= JITTER_GROWTH

    def rise(self, step: Floats) -> float:
        return float(step @ (self.gradient + self.hessian @ step / 2))

    def rounding(self, step: Floats) -> float:
        """Of the rise: a long step's terms cancel."""
        return GRAM_ROUNDING * float(np.abs(step).sum()) ** 2

    def move(self, step: Floats) -> None:
        self.gradient = self.gradient + self.hessian @ step


class RootQuadratic(GramQuadratic):
    """The same as ‖R·Δ + residual‖²/2, for H = RᵀR. R holds the directions that are too weak for H's digits."""

    def __init__(self, hessian: Floats, root: Floats, residual: Floats) -> None:
        super().__init__(hessian, residual @ root)
        self.root, self.residual = root, residual
        self.null = np.empty((0, len(hessian)))  # orthonormal rows v with R·v = 0, from the last SVD

    def sweep(self, corners: Corners, w: Floats, enough: float) -> bool:
        """Only to free the weights that violate the KKT conditions."""
        before = w.copy()
        native.sweep(self.hessian, *corners, w, self.gradient.copy(), 0, 1)
        self.move(w - before)
        return False

    def guess_free_weights(self, corners: Corners, w: Floats) -> None:
        """H has too few digits for that."""

    def newton_step(self, free: Indices, linear: Floats) -> Floats:
        """An SVD costs twenty Cholesky factors, so it is made only where neither the last one nor H will do."""
        self.null = _confined(self.null, free)
        null = self.null[:, free]
        if (slide := _slide(null, linear)) is not None:
            return slide
        # The objective is flat along those directions, so to give them curvature changes no step.
        whitening = by_cholesky(self.hessian[np.ix_(free, free)] + null.T @ null)
        if whitening and whitening.condition < CLEAR_CONDITION:
            basis, root = whitening.basis, self.root[:, free]
            rough = -basis @ ((self.gradient[free] + linear) @ basis)
            return np.asarray(rough - basis @ (((self.residual + root @ rough) @ root + linear) @ basis))

        left, values, right = interruptibly(np.linalg.svd, self.root[:, free])
        rank = int((values > NULL_VALUE).sum())
        self.null = np.zeros((len(free) - rank, len(self.hessian)))
        self.null[:, free] = right[rank:]
        if (slide := _slide(right[rank:], linear)) is not None:
            return slide
        left, values, right = left[:, :rank], values[:rank], right[:rank]
        step: Floats = -((self.residual @ left + right @ linear / values) / values) @ right
        return step

    def rise(self, step: Floats) -> float:
        change = self.root @ step
        return float(change @ (self.residual + change / 2))

    def rounding(self, step: Floats) -> float:
        error = NULL_VALUE * float(np.abs(step).sum())
        return error * (error + float(np.linalg.norm(self.residual)))

    def move(self, step: Floats) -> None:
        self.residual = self.residual + self.root @ step
        self.gradient = self.residual @ self.root


def _slide(null: Floats, linear: Floats) -> Floats | None:
    """A step down the linear term that changes no prediction, and is long enough to reach a corner."""
    along_null = null @ linear @ null
    if np.linalg.norm(along_null) <= NULL_VALUE * np.linalg.norm(linear):
        return None
    return np.asarray(-along_null / np.abs(along_null).max() / NULL_VALUE)


def _confined(null: Floats, free: Indices) -> Floats:
    """Orthonormal combinations of these rows that move only the free weights. Each other weight may cost one."""
    for held in np.setdiff1d(np.flatnonzero(null.any(axis=0)), free):
        if (length := np.linalg.norm(null[:, held])) > NULL_VALUE:
            mirror = null[:, held] / length  # Householder's, which gathers this column into the first row
            mirror[0] += math.copysign(1, mirror[0])
            null = null[1:] - np.outer(mirror[1:], mirror @ null / abs(mirror[0]))
        null[:, held] = 0
    return null


def lasso(quadratic: GramQuadratic, corners: Corners, start: Floats, enough: float) -> Floats:
    """The w within bounds that minimises quadratic(w − start) + Σ l1·|w|. It moves the quadratic there.

    If sweeps alone bring every KKT violation below `enough`, no solve follows.
    """
    w = start.copy()
    noise = GRADIENT_ROUNDING * np.abs(quadratic.gradient).max(initial=0)
    for rounds in range(ROUNDS):
        if quadratic.sweep(corners, w, enough):
            break
        if not rounds and len(w) in GUESSED_FEATURES:
            quadratic.guess_free_weights(corners, w)
        while not _solve_keeping_signs(quadratic, corners, w):
            pass
        if native.is_held(*corners, w, quadratic.gradient, KKT_MARGIN, noise):
            break
    return w


def _solve_keeping_signs(quadratic: GramQuadratic, corners: Corners, w: Floats) -> bool:
    """Move the free weights to their optimum. False if some reached a corner on the way, and stay there."""
    l1, lower, upper = corners
    free = np.flatnonzero((lower < w) & (w < upper) & ((w != 0) | (l1 == 0)))
    linear = l1 * np.sign(w)
    step = np.zeros(len(w))
    step[free] = quadratic.newton_step(free, linear[free]) if len(free) else 0
    lowest = np.where(linear > 0, np.maximum(lower, 0), lower)
    highest = np.where(linear < 0, np.minimum(upper, 0), upper)
    projected = np.clip(w + step, lowest, highest)
    crossing = projected != w + step
    if not crossing.any():
        w += step
        quadratic.move(step)
        return True

    reach = np.full(len(w), np.inf)
    reach[crossing] = (projected - w)[crossing] / step[crossing]
    stopped = np.where(reach == reach.min(), projected, np.clip(w + reach.min() * step, lowest, highest))

    def rise(point: Floats) -> float:
        return quadratic.rise(point - w) + float(linear @ (point - w))

    # Stopping at the first corner is sure to help. Stopping each weight at its own often helps more.
    best = projected if rise(projected) + quadratic.rounding(projected - w) < rise(stopped) else stopped
    quadratic.move(best - w)
    w[:] = best
    return False
