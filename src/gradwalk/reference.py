"""Linear regression by gradient descent in plain Python: the page to read first.

A line predicts x·w + b. It misses its target y by the residual r = x·w + b − y, and training minimises

    Σ s·ℓ(r) / Σ s  +  l1·‖w‖₁  +  l2·‖w‖²

where ℓ is the loss of one row and s is that row's sample weight. The compiled kernels are checked and timed
against this module, which uses the standard library alone and is never optimised.
"""

import math
import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias, TypedDict, Unpack

Vector: TypeAlias = list[float]


@dataclass(frozen=True)
class Huber:
    """r²/2 within `delta` of the line and linear outside it, so that outliers pull less."""

    delta: float

    def __post_init__(self) -> None:
        if not (isinstance(self.delta, Real) and 0 < self.delta < math.inf):
            raise ValueError(f"Huber's delta must be a positive number, not {self.delta!r}")


@dataclass(frozen=True)
class Quantile:
    """The pinball loss: a share `q` of the targets ends up below the line."""

    q: float

    def __post_init__(self) -> None:
        if not (isinstance(self.q, Real) and 0 < self.q < 1):
            raise ValueError(f"a quantile must lie strictly between 0 and 1, not {self.q!r}")


Loss: TypeAlias = str | Huber | Quantile
