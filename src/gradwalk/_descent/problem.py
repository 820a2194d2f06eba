"""An objective on some rows, seen in the coordinates that a descent moves in, and how sharply it curves there."""

import math
from functools import partial

import numpy as np

from .._kernels import native
from .._linalg.lanczos import largest_eigenvalue
from .._objective.objective import Objective
from .._objective.penalties import Penalty
from .._plain.rates import CONSTANT_COLUMN, Axes
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.moments import Moments, moments
from .._rows.products import OWN_PRODUCTS
from .._rows.question import Totals
from .._rows.questions import LossAt, hessian_product
from .._rows.source import Source
from .._runtime.numbers import Floats
from .._solvers.select import WIDEST
from .standardization import Standardization, varies

FREE_GRAM = 48  # features: up to here the d×d moments take hardly longer than reading the rows
SMALL_GRAM = 300  # features: up to here their memory is of no account
GRAM_MEMORY = 0.05  # of the rows' own, for all the copies of wider ones
GRAM_COPIES, BLAS_GRAM_COPIES = 6, 15  # the most at one time, where our kernels make them and where BLAS does
FEATURES_A_PASS = 12  # the d×d moments cost as much as one pass for the gradient for each so many features
LANCZOS_PASSES = 20  # that they save in finding the Lipschitz constant


def gram_repays(source: Source, passes: int) -> bool:
    """Whether d×d moments that save so many passes are worth making, and their few copies are small."""
    d = source.columns
    if d <= FREE_GRAM:
        return True
    copies = GRAM_COPIES if d <= OWN_PRODUCTS else BLAS_GRAM_COPIES
    small = d <= SMALL_GRAM or (d <= WIDEST and copies * 8 * d * d <= GRAM_MEMORY * source.stored * source.itemsize)
    return small and source.stored >= d * d and FEATURES_A_PASS * passes >= d


class DescentProblem:
    """An objective on a source's rows, in the coordinates that the descent moves in.

    It has the `Curvatures` that choose a rate. `found` is the moments of the rows as they are,
    and `moments` those of the features that the descent sees.
    """

    def __init__(self, source: Source, found: Moments, objective: Objective, fit_bias: bool, standardize: bool) -> None:
        self.source, self.objective, self.fit_bias = source, objective, fit_bias
        self.loss, self.l2, self.features = objective.row_loss, objective.l2, source.columns
        self.quadratic, self.smooth = self.loss.quadratic, self.loss.smooth
        self.scaling = Standardization(found, fit_bias, bool(objective.penalty)) if standardize else None
        self._set_moments(found)
        self.kernel_scaling = self.scaling.kernel if self.scaling else None
        self._lipschitz: float | None = None

    def _set_moments(self, found: Moments) -> None:
        self.found = found
        self.moments = self.scaling.moments(found) if self.scaling else found

    @property
    def mean_weight(self) -> float:
        return float(self.found.weight / self.found.rows)

    @property
    def in_users_units(self) -> Objective:
        """The objective. Its penalty is on the weights that the descent moves, which may be standardized ones."""
        if not (self.scaling and self.objective.penalty):
            return self.objective
        return Objective(self.loss, Penalty(self.objective.l1, self.l2, scale=np.abs(self.scaling.deviation)))

    def point(self, line: Line) -> Line:
        """A line in the user's units, in the descent's coordinates."""
        return self.scaling.point(line) if self.scaling else line

    def value(self, line: Line) -> float:
        """The objective at a line in the user's units."""
        if self.quadratic and not line.vector.any():
            return self.loss.curvature / 2 * float(self.found.y.mean_square)
        sums = self.source.reduce(LossAt(self.loss, line, gradient=False))
        return sums.loss / sums.weight + self.objective.penalty.value(self.point(line).weights)

    def lipschitz(self, harmless: float = 0.0) -> float:
        """The Hessian's largest eigenvalue; or anything below `harmless`, if it is."""
        if self._lipschitz is not None:
            return self._lipschitz
        trace = self.mean_row_lipschitz() + 2 * self.l2
        if trace < harmless:
            return trace
        if not self.found.full and gram_repays(self.source, LANCZOS_PASSES):
            self._set_moments(moments(self.source))
        if self.found.full:
            largest = self._lipschitz_from_moments(harmless)
        else:
            largest = largest_eigenvalue(self._hessian_times, self.features + 1, harmless=harmless)
        if largest >= harmless:
            self._lipschitz = largest
        return largest

    def _lipschitz_from_moments(self, harmless: float) -> float:
        d, curvature = self.features, self.loss.curvature
        mean = Line.of(self.moments.x.mean, self.fit_bias).vector
        covariance = self.moments.gram(True)
        # Gershgorin's bound for the covariance, plus the one eigenvalue of the means' product.
        bound = curvature * float(np.abs(covariance).sum(axis=1).max(initial=0) + mean @ mean) + 2 * self.l2
        if bound < harmless:
            return bound
        hessian = np.outer(mean, mean)
        hessian[:d, :d] += covariance
        hessian.flat[: -1 : d + 2] += 2 * self.l2 / curvature
        return curvature * float(np.linalg.eigvalsh(hessian)[-1])

    def _hessian_times(self, vector: Floats) -> Floats:
        given = Line(vector)
        direction = Line.of(given.weights, given.bias * self.fit_bias)
        if self.scaling:
            self.scaling.kernel.unscale(direction.vector)
        product = hessian_product(self.source, direction)
        if self.scaling:
            self.scaling.kernel.scale(product.vector)
        product *= self.loss.curvature
        return Line.of(product.weights + 2 * self.l2 * given.weights, product.bias * self.fit_bias).vector

    def row_lipschitz(self) -> float:
        """The largest curvature of any one row's loss."""
        (by_block,) = self.source.reduce(Totals(partial(_largest_square, self.kernel_scaling, self.fit_bias)))
        return self.loss.curvature * float(max(by_block)) / self.mean_weight

    def mean_row_lipschitz(self) -> float:
        return self.loss.curvature * float(sum(self.moments.x.mean_square.tolist()) + self.fit_bias)

    def axes(self) -> Axes:
        seen, curvature = self.moments, self.loss.curvature
        ridge = 2 * self.l2 / curvature
        least, most = native.axis_curvatures(seen.mean, seen.variance, ridge, self.fit_bias, CONSTANT_COLUMN)
        return Axes(curvature * least, curvature * most)

    def varying_columns(self) -> int:
        return int(np.count_nonzero(varies(self.found)))

    def typical_weight(self) -> float:
        largest_square = max(float(self.moments.x.mean_square.max()), self.fit_bias)
        return math.sqrt(self.found.y.mean_square / largest_square) if largest_square else 0.0


def _largest_square(scaling: native.Scaling | None, fit_bias: bool, block: Block) -> tuple[list[float]]:
    """The most that s·‖z‖² is for any of a block's rows, with the bias's 1 as part of z."""
    return ([native.largest_square(block.open(block.y, block.s), scaling, fit_bias)],)
