"""Cheap stand-ins for the inverse of the Hessian A + ridge, for conjugate gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._linalg.cholesky import inverse_root_by_halves
from .._rows.blocks import Block
from .._rows.question import Question
from .._runtime.numbers import Floats
from .state import SolverState

Preconditioner: TypeAlias = Callable[[Floats], Floats]  # on the weights, shape (d,)

SAMPLED_ROWS = 6  # for each feature. Each step then gains a factor of about this in the gap; more costs d³ each
SINGLE_JITTER = 1e-5  # on the unit diagonal: above float32's rounding, so that the factor exists
SAMPLE_PARTS = 2  # the fewest that are shared among threads


def diagonal(state: SolverState) -> Preconditioner:
    """Jacobi's. But with few dense rows most directions share the ridge's curvature, which scaling would spread.

    The n others then share the Hessian's trace.
    """
    ridge = state.penalty.ridge(state.loss.curvature)
    source, curvature = state.source, state.variance
    if ridge is not None and source.rows < source.columns and source.stored == source.rows * source.columns:
        curvature = np.full(source.columns, np.sum(state.variance / ridge) / source.rows) * ridge
    inverse = state.varying / np.where(state.varying, curvature if ridge is None else curvature + ridge, 1)
    return lambda gradient: inverse * gradient


def sampled(state: SolverState) -> Preconditioner | None:
    """From the correlations among evenly spaced rows, in float32, and the variances among all."""
    ridge = state.penalty.ridge(state.loss.curvature)
    total = state.variance if ridge is None else state.variance + ridge
    unit = state.varying / np.sqrt(np.where(state.varying, total, 1))
    spacing = max(1, int(state.source.rows) // (SAMPLED_ROWS * state.source.columns))
    matrix = state.source.reduce(SampledGram(spacing, state.centre, unit))
    among_sample = matrix.diagonal()
    rescale = np.sqrt(state.variance * unit**2 / np.where(among_sample > 0, among_sample, math.inf), dtype=np.float32)
    matrix *= rescale
    matrix *= rescale[:, None]
    np.fill_diagonal(matrix, 1 + SINGLE_JITTER)
    if (basis := inverse_root_by_halves(matrix)) is None:
        return None

    def apply(gradient: Floats) -> Floats:
        scaled = unit * gradient
        size = float(np.abs(scaled).max()) or 1  # keeps it within float32's range
        return np.asarray(basis @ ((scaled / size).astype(np.float32) @ basis) * (size * unit))

    return apply


@dataclass
class SampledGram(Question[Any]):
    """ZᵀZ in float32, for Z = √s·(x − centre)·unit at every `spacing`th row."""

    spacing: int
    centre: Floats
    unit: Floats

    def blocks(self, whole: Block) -> list[Block]:
        return whole.parts(max(SAMPLE_PARTS, whole.X.shape[0] // (4 * self.spacing * len(self.unit))))

    def answer(self, block: Block) -> Any:
        X = block.X[:: self.spacing]
        X = X if isinstance(X, np.ndarray) else X.toarray()
        z = np.subtract(X, self.centre, out=np.empty_like(X, np.float32), casting="same_kind")
        z *= self.unit.astype(np.float32)
        if block.s is not None:
            z *= np.sqrt(block.s[:: self.spacing, None], dtype=np.float32)
        return z.T @ z

    def merge(self, left: Any, right: Any) -> Any:
        return left + right
