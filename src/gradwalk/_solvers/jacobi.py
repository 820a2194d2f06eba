"""The Jacobi preconditioner as a change of coordinates, for FISTA: features are centred and scaled, nothing more."""

import numpy as np

from .._rows.line import Line
from .._rows.questions import hessian_product
from .._runtime.numbers import Floats
from .state import SolverState


class Jacobi:
    """Coordinates v, shape (d + 1,), in which the Hessian's diagonal is the loss's curvature.

    They are the weights in units of their features' spreads, and the prediction at the features' centre.
    """

    def __init__(self, state: SolverState, curvature: float) -> None:
        self.state = state
        self.ridge = 2 * state.penalty.l2_strength / curvature
        diagonal = np.where(state.varying, state.variance + self.ridge, 1)
        self.unit = Line.of(state.varying / np.sqrt(diagonal), state.fit_bias)

    def move(self, v: Floats) -> Line:
        centred = Line(v * self.unit.vector)
        return Line.of(centred.weights, centred.bias - self.state.centre @ centred.weights)

    def coordinates(self, move: Line) -> Floats:
        """The inverse of `move`."""
        unit = self.unit.vector
        v = Line(np.divide(move.vector, unit, out=np.zeros(len(unit)), where=unit > 0))
        return Line.of(v.weights, v.bias + self.state.centre @ move.weights).vector

    def gradient(self, of_loss: Line, of_ridge: Floats) -> Floats:
        """From those for the centred features."""
        return Line.of(of_loss.weights + of_ridge, of_loss.bias).vector * self.unit.vector

    def hessian_product(self, v: Floats) -> Floats:
        """Divided by the curvature. It costs one pass over the rows."""
        move = self.move(v)
        return self.gradient(
            hessian_product(self.state.source, move).centred(self.state.centre), self.ridge * move.weights
        )
