"""Several targets beside the same features. Time and memory grow with the targets times the features."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._runtime.numbers import Floats, packed
from .blocks import Block
from .moments import FAR_ORIGIN, RECENTRINGS, Moments, checked
from .question import Question
from .sizes import USUAL_BLOCK
from .source import Source

SPARE_LINES = 3  # the kernel works on up to four targets at once


def with_target(source: Source, y: Floats) -> Source:
    """The same rows with another target, which has a value for each of them."""
    return source.map_once(partial(_with_target, y))


def _with_target(y: Floats, block: Block) -> Block:
    return block.with_targets(y[block.first : block.first + block.X.shape[0]])


class TargetSums(NamedTuple):
    """Sums over the rows for each of k columns t, beside the centred features x."""

    with_features: Floats  # Σ s·t·x, shape (k, d)
    totals: Floats  # Σ s·t
    squares: Floats  # Σ s·t²


@dataclass
class _TargetProducts(Question[Floats]):
    Y: Floats
    origin: Floats  # of the features and the block's own target, and then of Y
    lines: Floats | None

    def is_shared(self, block: Block) -> bool:
        return block.stored() is block  # or else its features are spelt out, a few rows at a time

    def blocks(self, whole: Block) -> list[Block]:
        n, d = whole.X.shape
        return whole.split() if self.is_shared(whole) else whole.parts(n * d // USUAL_BLOCK)

    def answer(self, block: Block) -> Floats:
        Y = self.Y[block.first : block.first + block.X.shape[0]]
        targets = native.DenseRows(Y, None, None)
        targets = targets if targets.readable else native.DenseRows(packed(Y), None, None)
        out = np.empty((Y.shape[1], block.X.shape[1] + 3))
        native.target_products(block.open(block.y, block.s), targets, self.origin, self.lines, out)
        return out

    def merge(self, left: Floats, right: Floats) -> Floats:
        return left + right


def target_sums(source: Source, known: Moments, Y: Floats, origin: Floats, weights: Floats | None = None) -> TargetSums:
    """The sums for t = Y − origin − (x − known.origin)·weights, from one pass. By default the weights are zero."""
    lines = None if weights is None else np.pad(-weights, [(0, SPARE_LINES), (0, 2)])
    sums = source.reduce(_TargetProducts(Y, np.append(known.origin, origin), lines))
    totals = sums[:, -2]
    return TargetSums(sums[:, :-3] - np.outer(totals, known.offset[:-1]), totals, sums[:, -1])


class TargetMoments(NamedTuple):
    """The moments of the features, and of each target beside them."""

    features: Moments
    origin: Floats
    sums: TargetSums

    @classmethod
    def of(cls, source: Source, features: Moments, Y: Floats) -> "TargetMoments":
        origin = np.median(Y[[0, len(Y) // 2, -1]], axis=0)
        for _ in range(RECENTRINGS):
            found = cls(features, origin, target_sums(source, features, Y, origin))
            offset = found.sums.totals / features.weight
            if not (far := found.sums.squares > FAR_ORIGIN * (found.sums.squares - found.sums.totals * offset)).any():
                break
            origin = origin + offset * far
        return found

    def of_target(self, target: int) -> Moments:
        with_features, total, square = (each[target] for each in self.sums)
        offset = total / self.features.weight
        scatter = np.append(with_features, square - total * offset)
        return checked(self.features.with_target(self.origin[target], offset, scatter))
