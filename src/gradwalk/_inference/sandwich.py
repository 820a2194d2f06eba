"""Sandwich errors, from one more pass over the rows: Cov = H⁻¹·(Σ score·scoreᵀ)·H⁻¹.

A row's score is s·ℓ′(r)·x. In a design whitened by the Hessian H, the bread is only a division by Σ s. For least
squares that is the fit's own design. Other losses weight each row by their curvature, which costs a pass of its own.
See White (1980), MacKinnon and White (1985), Huber (1967) and, for quantiles, Powell (1991).
"""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .._objective.losses import QuantileLoss, RowLoss
from .._objective.objective import LEAST_SQUARES
from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.line import Line
from .._rows.moments import Moments, MomentsOf
from .._rows.question import Question
from .._rows.questions import residuals
from .._rows.source import Source
from .._runtime.numbers import Floats
from .._solvers.minimise import minimise
from .._solvers.solution import Solution
from .covariance import ParameterCovariance
from .design import FULL_LEVERAGE, Design
from .quantile_fit import QuantileFit, residual_quantile

MOMENTS_CONDITION = 1e5  # up to this, the scores' own moments keep ten digits, and no row need be whitened
LEAST_CURVATURE = 1e-8  # beside the most. With none, a level whose rows are all outliers would leave the design
TIED = 1e-7  # residuals within this share of the mean loss are all on the line, but for the solver's tolerance
ON_THE_LINE = 1e-4  # beside the bandwidth: a quantile's line passes through a row this near
ONE_SIDED = 1e-12  # a smaller share of the rows above the line is rounding error: there are none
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


class Ingredients(NamedTuple):
    design: Design  # of the rows weighted by the loss's curvature
    scores: Scores


def ingredients(source: Source, solution: Solution, design: Design, rms: float) -> Ingredients | None:
    """None if too few residuals lie near the line to tell the curvature."""
    loss, point, moments = solution.objective.row_loss, solution.point, solution.moments
    typical_gradient = min(rms, loss.kernel.high) if loss.smooth else 1
    scores = Scores(loss, point, (typical_gradient or 1) * moments.weight / moments.counted)
    if loss.quadratic:
        return Ingredients(design, scores)
    if isinstance(loss, QuantileLoss):
        kernel = _kernel(source, solution, loss.q, rms)
        if not kernel or not kernel.bandwidth > TIED * solution.value:
            return None
        curvature, scores = partial(_density, kernel), scores._replace(corner=ON_THE_LINE * kernel.bandwidth)
    else:
        curvature = partial(_within, loss.kernel.high)
    rows = source.map(partial(_reweighted, point, curvature))
    reweighted = minimise(rows, LEAST_SQUARES, solution.fit_bias, tol=1)  # so loose that it only factorises
    curved = Design.of(reweighted.moments, reweighted.whitening, solution.fit_bias) if reweighted.whitening else None
    return Ingredients(curved, scores) if curved and curved.parameters == design.parameters else None


def _within(delta: float, r: Floats) -> Floats:
    return np.where(np.abs(r) <= delta, 1, LEAST_CURVATURE)


class Kernel(NamedTuple):
    bandwidth: float
    on_the_line: float  # how much a row there counts, from 0 to 1


def _density(kernel: Kernel, r: Floats) -> Floats:
    """The pinball loss bends only at zero, so its mean curvature is the residuals' density there, by a Gaussian kernel.

    The fit put some rows on the line. Where they are few, counting them makes a tail's errors too small. Where they are
    many, as with one for each level of a category, the rows near the line tell nothing without them.
    """
    far = math.sqrt(-2 * math.log(LEAST_CURVATURE))
    z = np.minimum(np.abs(r) / kernel.bandwidth, far)
    height = np.where(z <= ON_THE_LINE, max(kernel.on_the_line, LEAST_CURVATURE), np.exp(-z * z / 2))
    return height / (kernel.bandwidth * math.sqrt(2 * math.pi))


def _reweighted(point: Line, curvature: "partial[Floats]", block: Block) -> Block:
    weights = curvature(residuals(block, point))
    return Block.of(block.X, block.y, weights if block.s is None else weights * block.s)


def _kernel(source: Source, solution: Solution, q: float, rms: float) -> Kernel | None:
    """As wide as a window that holds the residuals from quantile q − h to q + h, by Hall and Sheather's h.

    The quantiles are those of the rows off the line. A row on it for each coefficient could fill the whole window.
    """
    normal = NormalDist()
    x, confidence = normal.inv_cdf(q), normal.inv_cdf(0.975)
    h = (1.5 * confidence**2 * normal.pdf(x) ** 2 / (2 * x * x + 1) / solution.moments.counted) ** (1 / 3)
    h = min(h, 0.9 * min(q, 1 - q))
    fit = QuantileFit.of(source, solution, q)
    off = 1 - fit.on
    if not 0 < fit.below < off * (1 - ONE_SIDED):
        return None
    above = off - fit.below
    reach = min(h * off, 0.9 * fit.below, 0.9 * above)
    shares = (fit.below - reach, 1 - above + reach)
    low, high = (residual_quantile(source, solution.point, share, rms) for share in shares)
    return Kernel(NARROWING * (high - low) / math.sqrt(12), min(fit.on / (2 * h), 1))


class Meat(NamedTuple):
    """With v a row's squared score and u its whitened coordinates."""

    slopes: Floats  # Σ v·u·uᵀ
    features: Floats  # Σ v·(x − the design's mean), for each intercept's rows
    intercepts: Floats  # Σ v, likewise


@dataclass
class MeatOf(Question[Meat]):
    scores: Scores
    design: Design
    jackknife: bool  # HC3: each residual as it would be were its row left out of the fit
    square = True

    def answer(self, block: Block) -> Meat:
        design, scores = self.design, self.scores.of(block)
        slopes = np.zeros((design.rank, design.rank))
        for part in design.whitened(block.X):
            score = scores[part.rows]  # a view
            if self.jackknife:
                leverage = design.leverage(part) * (1 if block.s is None else block.s[part.rows])
                score /= np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.inf)
            scaled = np.multiply(part.u, score[:, None], out=part.u)
            slopes += scaled.T @ scaled
        if not design.has_intercepts:
            return Meat(slopes, np.empty((0, len(design.basis))), np.empty(0))
        kept, levels = design.split(block.X)
        of_rows = levels[0] if levels else np.zeros(len(scores), np.int32)
        sums = label_sums(Block.of(kept), of_rows, len(design.level_weights), scores * scores, design.mean)
        return Meat(slopes, sums.x, sums.total)

    def merge(self, left: Meat, right: Meat) -> Meat:
        return Meat(*map(np.add, left, right))


def _weighted_by_squares(scores: Scores, block: Block) -> Block:
    return Block.of(block.X, block.y, np.square(scores.of(block)))


def _meat_from(moments: Moments, design: Design) -> Meat:
    """From the moments of the rows, weighted by their squared scores."""
    if not moments.weight:
        return Meat(np.zeros((design.rank, design.rank)), np.zeros((1, len(design.basis))), np.zeros(1))
    shift = moments.x.mean - design.centres[0]
    whitened = shift @ design.basis
    slopes = design.basis.T @ moments.gram(True) @ design.basis + whitened.T @ whitened
    return Meat(slopes * moments.weight, shift * moments.weight, np.array([moments.weight]))


def heteroskedastic(
    source: Source, solution: Solution, scores: Scores, design: Design, kind: str
) -> ParameterCovariance:
    """HC1 or HC3: the rows are independent, and each may have its own variance."""
    assert solution.whitening
    rows = solution.moments.counted
    if kind == "HC1" and not design.absorbed and solution.whitening.condition < MOMENTS_CONDITION:
        meat = _meat_from(source.map(partial(_weighted_by_squares, scores)).reduce(MomentsOf()), design)
    else:
        meat = source.reduce(MeatOf(scores, design, kind == "HC3"))
    unit = scores.unit * math.sqrt(rows / (rows - design.parameters) if kind == "HC1" else 1)
    per_slope = unit / design.weight
    slopes = meat.slopes * per_slope**2
    if not design.has_intercepts:
        return ParameterCovariance.without_intercepts(slopes)
    per_intercept = unit * design.inverse_weights
    centred = meat.features - meat.intercepts[:, None] * (design.centres[0] - design.mean)
    crossed = centred @ design.basis * (per_slope * per_intercept[:, None])
    return ParameterCovariance.of_independent_levels(slopes, crossed, meat.intercepts * per_intercept**2)
