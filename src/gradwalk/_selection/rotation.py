"""Ridge regression on wide data, as a problem with no more features than rows.

It sees the scaled and centred rows Z only through ZZᵀ = LLᵀ, whatever the loss. So L, which is square, can stand in.
"""

import operator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._objective.penalties import NO_PENALTY
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.moments import Moments
from .._runtime.numbers import EPSILON, Floats, Indices
from .._runtime.parallel import tree_reduce
from .._sources.memory import InMemory
from .problem import Problem

BAND_NUMBERS = 1 << 17  # of X, scaled at a time: they stay in the second cache
JITTER = 8 * EPSILON  # of the trace, added to the diagonal: centring alone makes ZZᵀ singular


class Rotation(NamedTuple):
    problem: Problem
    block: Block  # its rows, which are dense
    root: Floats  # L

    @classmethod
    def of(cls, problem: Problem, block: Block) -> "Rotation":
        X, centre, per_scale = block.X, problem.centre, problem.varying / problem.scale
        width = max(len(X), BAND_NUMBERS // len(X))
        weightless = _weightless(block)

        def products(first: int) -> Floats:
            band = slice(first, first + width)
            z = X[:, band] - centre[band]
            z *= per_scale[band]
            z[weightless] = 0
            return np.asarray(z @ z.T)

        kernel = tree_reduce(products, range(0, X.shape[1], width), operator.iadd)
        kernel.flat[:: len(X) + 1] += JITTER * kernel.trace() or 1
        return cls(problem, block, np.asarray(np.linalg.cholesky(kernel)))

    def source(self) -> InMemory:
        rotated = Block.of(self.root, self.block.y, self.block.s)
        rotated.labels = self.block.labels
        return InMemory(rotated)

    def rotated(self, source: InMemory, moments: Moments) -> Problem:
        return replace(self.problem, source=source, moments=moments, penalty=NO_PENALTY)

    def unrotated(self, line: Line) -> Line:
        """The line on the features that predicts the same."""
        problem = self.problem
        by_row = np.linalg.solve(self.root.T, line.weights)
        by_row[_weightless(self.block)] = 0
        weights = (by_row @ self.block.X - by_row.sum() * problem.centre) * problem.varying / problem.scale**2
        return Line.of(weights, line.bias - problem.centre @ weights)


def _weightless(block: Block) -> Indices:
    """The rows that may hold anything, and so must not set the size of the jitter."""
    return np.empty(0, np.intp) if block.s is None else np.flatnonzero(block.s == 0)
