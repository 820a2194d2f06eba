"""Features of zero mean and unit variance, as a view: z = (x − centre)·factor is never stored."""

import numpy as np

from .._kernels import native
from .._plain.rates import CONSTANT_COLUMN
from .._rows.line import Line
from .._rows.moments import Moments
from .._runtime.numbers import Mask


def varies(found: Moments) -> Mask:
    """Which features vary by more than their rounding."""
    varying: Mask = found.x.variance > (CONSTANT_COLUMN * found.x.mean) ** 2
    return varying


class Standardization:
    """Centring needs an intercept to take up the centres: the bias, or an unpenalised constant column.

    Beside a bias, a constant column becomes zeros. Without one it becomes ones.
    """

    def __init__(self, found: Moments, fit_bias: bool, penalised: bool) -> None:
        x, d = found.x, len(found.x.mean)
        varying = varies(found)
        constant = np.flatnonzero(~varying & (x.mean != 0))
        # Both have shape (d + 1,). Their last entries leave the bias, or in moments the target, as it is.
        self.centre, self.factor = Line.zero(d), Line.of(np.zeros(d), 1)
        self.factor.weights[varying] = 1 / np.sqrt(x.variance[varying])
        self.intercept = d
        if fit_bias:
            self.centre.weights[:] = x.mean
        else:
            self.factor.weights[constant] = 1 / x.mean[constant]
            if len(constant) and not penalised:
                self.intercept = int(constant[0])
                self.centre.weights[varying] = x.mean[varying]
        self.kernel = native.Scaling(self.centre.vector, self.factor.vector, self.intercept)
        self.deviation = np.divide(1, self.factor.weights, out=np.zeros(d), where=self.factor.weights != 0)

    def point(self, line: Line) -> Line:
        """The standardized coefficients that predict as this line does."""
        point = Line.of(line.weights * self.deviation, line.bias)
        point.vector[self.intercept] += line.weights @ self.centre.weights
        return point

    def moments(self, found: Moments) -> Moments:
        factor = self.factor.vector
        mean = (found.mean - self.centre.vector) * factor
        scatter = found.scatter * factor * (factor[:, None] if found.full else factor)
        return Moments(found.rows, found.counted, found.weight, mean, np.zeros(len(mean)), scatter)
