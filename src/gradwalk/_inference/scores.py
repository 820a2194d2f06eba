"""What every sandwich is made from: Cov = H⁻¹·(Σ score·scoreᵀ)·H⁻¹.

A row's score is s·ℓ′(r)·x. In a design whitened by the Hessian H, the bread is only a division by Σ s. For least
squares that is the fit's own design. Other losses weight each row by their curvature, which costs a pass of its own.
Sandwiches are summed with no such division, and in the scores' own unit; `ScoredFit.scale` makes up for both.
See White (1980), Huber (1967) and, for quantiles, Powell (1991).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from .._objective.losses import QuantileLoss, RowLoss
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Totals
from .._rows.questions import residuals
from .._rows.source import Source
from .._runtime.numbers import Floats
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
SECANT_SHARE = 0.25  # of a far row's secant. Over a level, secants add up to a few times its true curvature
PRIOR_ROWS = 8  # near the line, for a level's own density to count as much as all the rows'. Fewer are too noisy

Curvature: TypeAlias = Callable[[Floats], Floats]  # of the loss, at each residual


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
    def scale(self) -> float:
        """The factor that takes a sandwich to the coefficients' own units."""
        return (self.scores.unit / self.curved.weight) ** 2

    def even_noise(self) -> float:
        """Σ s·ℓ′(r)² / (n − k) over the mean curvature. Under even noise, the covariance is this times H⁻¹."""
        (squares,) = self.source.reduce(Totals(self.scores.weighted_squares))
        curvature = self.curved.level_weights.sum() / self.design.level_weights.sum()
        return float(squares / (self.rows - self.parameters) / curvature)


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
        width, on_the_line, density = _kernel(fit, loss.q, rms)
        if not width > TIED * solution.value:
            return None
        curvature, scores = partial(_density, width, on_the_line), scores._replace(corner=AT_THE_CORNER * width)
    else:
        width = loss.kernel.high
        curvature = partial(_within, width)

    def design_by(weighted: Callable[[Block], Block]) -> Design | None:
        return Design.of_rows(data.source.map(weighted), solution.fit_bias)

    curved = design_by(partial(_reweighted, point, curvature))
    if curved and curved.has_leverage:  # otherwise no level has an error
        floored = design_by(partial(_floored, scores, curvature, width, curved))
        curved = floored and design_by(partial(_raised, point, curvature, curved, floored))
    if not curved or curved.parameters != design.parameters:
        return None
    if isinstance(loss, QuantileLoss) and curved.absorbed and curved.has_intercepts:
        one_row = moments.weight / moments.counted / (width * math.sqrt(2 * math.pi))
        curved = _pooled(curved, density * design.level_weights, PRIOR_ROWS * one_row)
    return fit._replace(curved=curved, scores=scores)


def _pooled(curved: Design, expected: Floats, prior: float) -> Design:
    """The design with each level's curvature drawn down towards that `expected` from the density of all the rows.

    The kernel narrows as levels are added, until a level's row on the line would seem to hold its intercept exactly.
    """
    own = curved.level_weights
    return replace(curved, level_weights=np.minimum(own, expected * (own + prior) / (expected + prior)))


def _floored(scores: Scores, curvature: Curvature, width: float, curved: Design, block: Block) -> Block:
    """The rows weighted by their curvature or, where too few lie near the line to hold it, by a part of their secant.

    A row's score moves the line there by leverage·s·ℓ′(r). It cannot truly move it by more than r, so where it would,
    as in a level whose rows are all far from the line, the curvature is too low. The secant s·ℓ′(r) / r never vanishes.
    """
    secant = np.abs(scores.of(block)) * scores.unit / np.maximum(np.abs(residuals(block, scores.point)), width)
    overshoot = np.maximum(secant * curved.in_one_block(curved.leverage, block.X), 1)
    floor = SECANT_SHARE * secant * (1 - 1 / overshoot)
    return _reweighted(scores.point, curvature, block, floor)


def _raised(point: Line, curvature: Curvature, curved: Design, floored: Design, block: Block) -> Block:
    """The rows weighted by their curvature, times the factor by which the floor lowers their leverage.

    A level then has the floor's weight, but on its nearest rows. On far rows it would seem to hold the slopes too.
    """
    before, after = (design.in_one_block(design.leverage, block.X) for design in (curved, floored))
    rows = _reweighted(point, curvature, block)
    return rows.with_weights(rows.s * np.divide(before, after, out=np.ones(len(after)), where=after > 0))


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


def _reweighted(point: Line, curvature: Curvature, block: Block, floor: Floats | float = 0) -> Block:
    weights = curvature(residuals(block, point))
    return block.with_weights(np.maximum(weights if block.s is None else weights * block.s, floor))


def _kernel(fit: ScoredFit, q: float, rms: float) -> tuple[float, float, float]:
    """The kernel's bandwidth; how much a row on the line counts in it, from 0 to 1; and the other rows' density.

    It is as wide as the window of residuals from quantile q − h to q + h, by Hall and Sheather's h. The quantiles are
    those of the rows off the line. A row on it for each coefficient could fill the whole window.
    """
    normal = NormalDist()
    x, confidence = normal.inv_cdf(q), normal.inv_cdf(0.975)
    h = (1.5 * confidence**2 * normal.pdf(x) ** 2 / (2 * x * x + 1) / fit.rows) ** (1 / 3)
    h = min(h, 0.9 * min(q, 1 - q))
    below, on, above = shares_on_each_side(fit.source, fit.solution)
    if not (below and above):
        return 0, 0, 0
    reach = min(h * (1 - on), 0.9 * below, 0.9 * above)
    shares = (below - reach, 1 - above + reach)
    low, high = (residual_quantile(fit.source, fit.solution.point, share, rms) for share in shares)
    density = 2 * reach / (1 - on) / (high - low) if high > low else 0
    return NARROWING * (high - low) / math.sqrt(12), min(on / (2 * h), 1), density
