"""What every sandwich is made from: Cov = H⁻¹·(Σ score·scoreᵀ)·H⁻¹.

A row's score is s·ℓ′(r)·x. In a design whitened by the Hessian H, the bread is only a division by Σ s. For least
squares that is the fit's own design. Other losses weight each row by their curvature, which costs a pass of its own.
Sandwiches are summed with no such division, and in the scores' own unit; `ScoredFit.scale` makes up for both.
See White (1980), Huber (1967) and, for quantiles, Powell (1991).
"""

import math
from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._objective.losses import QuantileLoss, RowLoss
from .._objective.objective import LEAST_SQUARES
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Totals
from .._rows.questions import residuals
from .._rows.source import Source
from .._runtime.numbers import Floats
from .._solvers.minimise import minimise
from .._solvers.solution import Solution
from .._sources.data import Data
from .design import Design
from .levels import Singletons, categories, without_singletons
from .quantile_fit import residual_quantile, shares_on_each_side

if TYPE_CHECKING:
    from .._columns.recipe import Term

LEAST_CURVATURE = 1e-8  # beside the most. With none, a level whose rows are all outliers would leave the design
TIED = 1e-7  # residuals within this share of the mean loss are all on the line, but for the solver's tolerance
AT_THE_CORNER = 1e-4  # beside the bandwidth: a quantile's line passes through a row this near
NARROWING = 0.8  # of the usual bandwidth. Uneven noise peaks sharply: more would flatten that, and less is noisier


class Scores(NamedTuple):
    """Each row's s·ℓ′(r) in units of `unit`, so that their squares neither overflow nor underflow."""

    loss: RowLoss
    point: Line
    unit: float
    corner: float = 0.0  # a residual this small is at the loss's corner, where the gradient counts as zero

    def of(self, block: Block) -> Floats:
        scores = residuals(block, self.point)
        if self.loss.quadratic:
            scores *= 1 / self.unit
        else:
            scores = self.loss.gradient(scores) * (np.abs(scores) > self.corner) / self.unit
        return scores if block.s is None else np.multiply(scores, block.s, out=scores)

    def squared(self, block: Block) -> Floats:
        return np.square(self.of(block))

    def weighted_squares(self, block: Block) -> list[float]:
        """Σ s·ℓ′(r)², in the gradient's own units."""
        in_own_units = self._replace(unit=1)
        return [float(in_own_units.of(block) @ in_own_units.of(block.with_weights(None)))]


class ScoredFit(NamedTuple):
    """A fit, as a kind of standard error sees it. Its `source`, `rows` and `parameters` leave out the singletons."""

    data: Data
    solution: Solution
    design: Design
    curved: Design  # that of the rows weighted by the loss's curvature
    scores: Scores
    categories: "list[Term]"
    singletons: Singletons
    source: Source
    rows: int
    parameters: int

    @property
    def condition(self) -> float:
        return self.solution.whitening.condition if self.solution.whitening else 1

    @property
    def least_parameters(self) -> int:
        """How many parameters surely lie outside the categories: the bias, and each other independent feature's."""
        whitening, of_categories = self.solution.whitening, [term.features for term in self.categories]
        assert whitening
        uncounted = np.concatenate([self.solution.constant, whitening.dependent, *of_categories])
        return self.design.fit_bias + len(np.setdiff1d(self.design.kept, uncounted))

    @property
    def scale(self) -> float:
        """The factor that takes a sandwich to the coefficients' own units."""
        return (self.scores.unit / self.curved.weight) ** 2

    def even_noise(self) -> float:
        """Σ s·ℓ′(r)² / (n − k) over the mean curvature. Under even noise, the covariance is this times H⁻¹."""
        (squares,) = self.source.reduce(Totals(self.scores.weighted_squares))
        return float(squares / (self.rows - self.parameters) * self.design.weight / self.curved.weight)


def scored(data: Data, solution: Solution, design: Design, rms: float) -> ScoredFit | None:
    """The fit with its scores, or None if too few residuals lie near the line to tell the curvature."""
    loss, point, moments = solution.objective.row_loss, solution.point, solution.moments
    typical_gradient = min(rms, loss.kernel.high) if loss.smooth else 1
    scores = Scores(loss, point, (typical_gradient or 1) * moments.weight / moments.counted)
    terms = categories(data.table.recipe if data.table else None)
    source, singletons = without_singletons(data.source, terms)
    counts = int(moments.counted) - singletons.rows, design.parameters - singletons.rows
    fit = ScoredFit(data, solution, design, design, scores, terms, singletons, source, *counts)
    if loss.quadratic:
        return fit
    if isinstance(loss, QuantileLoss):
        bandwidth, on_the_line = _kernel(fit, loss.q, rms)
        if not bandwidth > TIED * solution.value:
            return None
        curvature, scores = partial(_density, bandwidth, on_the_line), scores._replace(corner=AT_THE_CORNER * bandwidth)
    else:
        curvature = partial(_within, loss.kernel.high)
    rows = data.source.map(partial(_reweighted, point, curvature))
    reweighted = minimise(rows, LEAST_SQUARES, solution.fit_bias, tol=1)  # so loose that it only factorises
    curved = Design.of(reweighted.moments, reweighted.whitening, solution.fit_bias) if reweighted.whitening else None
    return fit._replace(curved=curved, scores=scores) if curved and curved.parameters == design.parameters else None


def _within(delta: float, r: Floats) -> Floats:
    """The curvature of Huber's loss at each residual."""
    return np.where(np.abs(r) <= delta, 1, LEAST_CURVATURE)


def _density(bandwidth: float, on_the_line: float, r: Floats) -> Floats:
    """Each row's part in the residuals' density at zero, by a Gaussian kernel: the pinball loss's mean curvature.

    The fit put some rows on the line. Where they are few, counting them makes a tail's errors too small. Where they are
    many, as with one for each level of a category, the rows near the line tell nothing without them.
    """
    far = math.sqrt(-2 * math.log(LEAST_CURVATURE))
    z = np.minimum(np.abs(r) / bandwidth, far)
    height = np.where(z <= AT_THE_CORNER, max(on_the_line, LEAST_CURVATURE), np.exp(-z * z / 2))
    return height / (bandwidth * math.sqrt(2 * math.pi))


def _reweighted(point: Line, curvature: Callable[[Floats], Floats], block: Block) -> Block:
    weights = curvature(residuals(block, point))
    return block.with_weights(weights if block.s is None else weights * block.s)


def _kernel(fit: ScoredFit, q: float, rms: float) -> tuple[float, float]:
    """The kernel's bandwidth, and how much a row on the line counts in it, from 0 to 1.

    It is as wide as the window of residuals from quantile q − h to q + h, by Hall and Sheather's h. The quantiles are
    those of the rows off the line. A row on it for each coefficient could fill the whole window.
    """
    normal = NormalDist()
    x, confidence = normal.inv_cdf(q), normal.inv_cdf(0.975)
    h = (1.5 * confidence**2 * normal.pdf(x) ** 2 / (2 * x * x + 1) / fit.rows) ** (1 / 3)
    h = min(h, 0.9 * min(q, 1 - q))
    below, on, above = shares_on_each_side(fit.source, fit.solution)
    if not (below and above):
        return 0, 0
    reach = min(h * (1 - on), 0.9 * below, 0.9 * above)
    shares = (below - reach, 1 - above + reach)
    low, high = (residual_quantile(fit.source, fit.solution.point, share, rms) for share in shares)
    return NARROWING * (high - low) / math.sqrt(12), min(on / (2 * h), 1)
