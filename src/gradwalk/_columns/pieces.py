"""B-splines as polynomial pieces, in which a row has only a few values however many knots there are."""

from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._rows.coded import Basis, CodedTerm
from .._runtime.numbers import Floats, packed

POWERS = 4  # of each piece's polynomials: they are cubic at most
KEPT_CURVES = 1024  # whose pieces are remembered, so that a model works them out once and not for each batch


class Pieces(NamedTuple):
    """The B-splines that are not zero between each two knots, and beyond the first and the last.

    Each is a polynomial in u = (x − start) / length. Piece 0 lies below the first knot.
    """

    knots: Floats
    starts: Floats
    lengths: Floats
    coefficients: Floats  # shape (pieces, POWERS, B-splines in a piece), the constant first

    @classmethod
    def of(cls, knots: Floats, degree: int, *, flat: bool) -> "Pieces":
        """By the recurrence of Cox and de Boor. Beyond the ends they are `flat`, or else go straight on."""
        starts, lengths, count = knots[:-1], np.diff(knots), len(knots) - 1
        padded = np.pad(knots, degree, "edge")
        inner = np.zeros((count, POWERS, degree + 1))
        inner[:, 0, 0] = 1
        for order in range(1, degree + 1):
            lower, inner = inner, np.zeros_like(inner)
            for j in range(order):
                low, high = padded[degree - order + j + 1 :][:count], padded[degree + j + 1 :][:count]
                rising = lower[:, :, j] * ((starts - low) / (high - low))[:, None]
                rising[:, 1:] += lower[:, :-1, j] * (lengths / (high - low))[:, None]
                inner[:, :, j + 1] += rising
                inner[:, :, j] += lower[:, :, j] - rising
        below, above = np.zeros((2, 1, POWERS, degree + 1))
        below[0, 0], above[0, 0] = inner[0, 0], inner[-1].sum(axis=0)
        if not flat:
            below[0, 1], above[0, 1] = inner[0, 1], np.arange(POWERS) @ inner[-1]
        return cls(knots, np.append(knots[0], knots), np.pad(lengths, 1, "edge"), np.concatenate([below, inner, above]))

    def term(self, x: Floats, basis: Floats) -> CodedTerm:
        """The features at these numbers. `basis` has a row for each B-spline, and a column for each feature."""
        count = self.coefficients.shape[2]
        codes, values = np.empty(len(x), np.int32), np.empty((count, len(x)))
        native.evaluate_pieces(packed(x), *self, codes, values)
        return CodedTerm(codes, basis.shape[1], values, tuple(range(count)), (Basis(0, basis),))
