"""Variance inflation factors: 1 / (1 − R²) of each feature on all the others."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from .._rows.moments import Moments
from .._runtime.codec import Shape
from .._runtime.numbers import Floats
from .design import Design


class Inflation(NamedTuple):
    factors: Annotated[Floats, Shape("features")]  # zero where it is not known, and arbitrary for a dependent feature

    @classmethod
    def of(cls, design: Design, moments: Moments) -> Self:
        """Var(x)·(A⁻¹)ⱼⱼ, where basis·basisᵀ inverts the features' covariance A."""
        variance, inverse = moments.x.about_centre(design.fit_bias), (design.basis * design.basis).sum(axis=1)
        if not design.absorbed:
            return cls(variance * inverse)
        factors = np.zeros(design.features)
        factors[design.kept] = variance[design.kept] * inverse
        return cls(factors)

    @classmethod
    def of_basis(cls, basis: Floats) -> Self:
        """The factors from the basis alone, whose pseudo-inverse holds the variances. A row's scale plays no part."""
        length = np.linalg.norm(basis, axis=1)
        scaled = basis / np.where(length > 0, length, 1)[:, None]
        return cls((np.linalg.pinv(scaled) ** 2).sum(axis=0))
