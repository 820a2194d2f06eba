"""Questions about several targets beside the same features."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._kernels import native
from .._runtime.numbers import Floats
from .blocks import Block, DenseBlock
from .moments import FirstLook, Moments
from .question import Question

NEAR_ZERO = 1e4  # a mean square under this many variances cancels too little for centring a copy to repay its time
FEW_TARGETS = 16  # up to so many, or as many as the features, their products with each other cost next to nothing
CACHED_TARGETS = 1 << 15  # numbers centred at a time: they stay in the cache until they are used


class Targets(Question[Floats]):
    """Each row's own."""

    def answer(self, block: Block) -> Floats:
        return np.asarray(block.y, np.float64)

    def merge(self, left: Floats, right: Floats) -> Floats:
        return np.concatenate([left, right])


class _TwoArrays(NamedTuple):
    left: Any
    right: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.left.shape[1] + self.right.shape[1]


class _SideBySide(DenseBlock):
    """A block whose features are the columns of two arrays. Only its moments may be asked for."""

    __slots__ = ()
    X: _TwoArrays

    def _view(self, y: Any, s: Any) -> native.Rows:
        left, right = (native.DenseRows(each, None, None) for each in self.X)
        return native.SideBySideRows(left, right, y, s)

    def _bad_cell(self) -> None:
        """Not looked for: each target's own fit can name it."""


@dataclass
class JointMoments(Question[Moments]):
    """The moments of [x, Y], for Y of shape (n, k ≥ 2). Those of one target with another may be left out."""

    Y: Any
    square = True

    def answer(self, block: Block) -> Moments:
        n, d = block.X.shape
        Y = self.Y[block.first : block.first + n]
        if isinstance(block.X, np.ndarray) and Y.shape[1] <= max(d, FEW_TARGETS):
            wide = _SideBySide(_TwoArrays(block.X, Y[:, :-1]), Y[:, -1], block.s)
            if wide.in_place:
                return FirstLook().answer(wide)
        return self._by_products(block, Y)

    def _by_products(self, block: Block, Y: Any) -> Moments:
        """The features' own moments, and then their matrix product with the targets."""
        alone = FirstLook().answer(block)
        (n, d), k = block.X.shape, Y.shape[1]
        s = np.ones(n) if block.s is None else block.s
        X = block.X if isinstance(block.X, np.ndarray) else block.X.tocsr()
        far = isinstance(X, np.ndarray) and (alone.x.mean_square > NEAR_ZERO * alone.x.variance).any()
        x_origin = alone.origin[:d] * far
        origin = s @ Y / (alone.weight or 1)
        sums, squares, products = np.zeros(k), np.zeros(k), np.zeros((d, k))
        height = max(CACHED_TARGETS // k, d)
        with np.errstate(all="ignore"):
            for rows in (slice(first, first + height) for first in range(0, n, height)):
                centred = Y[rows] - origin
                weighted = centred if block.s is None else centred * s[rows, None]
                sums += s[rows] @ centred
                squares += np.einsum("ij,ij->j", weighted, centred)
                products += (X[rows] - x_origin if far else X[rows]).T @ weighted
            offset = sums / (alone.weight or 1)
            scatter = np.zeros((d + k, d + k))
            scatter[:d, :d] = alone.scatter[:d, :d]
            scatter[:d, d:] = products - np.outer(alone.origin[:d] - x_origin + alone.offset[:d], sums)
            scatter[d:, :d] = scatter[:d, d:].T
            scatter[d:, d:] = np.diag(squares - sums * offset)
        origin, offset = np.append(alone.origin[:d], origin), np.append(alone.offset[:d], offset)
        return Moments(n, alone.counted, alone.weight, origin, offset, scatter, alone.log_weight)

    def merge(self, left: Moments, right: Moments) -> Moments:
        with np.errstate(all="ignore"):
            return left.merge(right)


def of_target(joint: Moments, features: int, target: int) -> Moments:
    kept = np.append(np.arange(features), features + target)
    origin, offset, scatter = joint.origin[kept], joint.offset[kept], joint.scatter[kept].take(kept, axis=1)
    return Moments(joint.rows, joint.counted, joint.weight, origin, offset, scatter, joint.log_weight)
