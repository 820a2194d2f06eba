"""Variance inflation factors: 1 / (1 − R²) of each feature on all the others."""

from typing import NamedTuple, Self

import numpy as np

from .._model import saved
from .._model.saved import Saved
from .._rows.moments import Moments
from .._runtime.numbers import Floats
from .design import Design


class Inflation(NamedTuple):
    factors: Floats  # one a feature; zero where it is not known. It means nothing for a dependent one

    @classmethod
    def of(cls, design: Design, moments: Moments) -> Self:
        """Var(x)·(A⁻¹)ⱼⱼ, where basis·basisᵀ inverts the features' covariance A."""
        variance = moments.x.about_centre(design.fit_bias)
        inverse = np.einsum("ij,ij->i", design.basis, design.basis)
        if not design.absorbed:
            return cls(variance * inverse)
        factors = np.zeros(design.features)
        factors[design.kept] = variance[design.kept] * inverse
        return cls(factors)

    @classmethod
    def of_basis(cls, basis: Floats) -> Self:
        """From the basis alone, whose pseudo-inverse holds the variances. Scaling a row changes no factor."""
        length = np.linalg.norm(basis, axis=1)
        scaled = basis / np.where(length > 0, length, 1)[:, None]
        return cls((np.linalg.pinv(scaled) ** 2).sum(axis=0))

    def to_json(self) -> Saved:
        return {"factors": self.factors}

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        return cls(saved.vector(part, "factors", shape.features))
