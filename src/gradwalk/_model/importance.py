"""How much each term moves the predictions: the standard deviation, over the training rows, of what it adds to them."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._objective.losses import SQUARED
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.questions import mean_loss
from .._rows.source import Source
from .._runtime.numbers import Floats
from . import saved
from .terms import categories, terms

if TYPE_CHECKING:
    from pandas import Series

    from .._columns.recipe import Recipe


class Importance(NamedTuple):
    spreads: Floats  # one for each term
    names: tuple[str, ...] | None = None  # of the terms, unless they are the features

    @classmethod
    def of(cls, source: Source, moments: Moments, weights: Floats, recipe: "Recipe | None") -> "Importance":
        alone = np.abs(weights) * np.sqrt(moments.x.variance)
        if recipe is None or recipe.plain_names:
            return cls(alone)
        spreads, of_levels = {}, categories(recipe)
        for name, features in terms(recipe).items():
            part = slice(features.start, features.stop)
            if len(features) <= 1:
                spreads[name] = alone[part].sum()
            elif name in of_levels:
                spreads[name] = _spread_of_levels(moments.x.mean[part], weights[part])
            else:
                spreads[name] = _spread(source, moments, weights, part)
        return cls(np.array(list(spreads.values())), tuple(spreads))

    def ranked(self, features: tuple[str, ...]) -> "Series[float]":
        from pandas import Index, Series

        spreads = Series(self.spreads, Index(self.names or features, name="term"), name="importance")
        return spreads.sort_values(ascending=False, kind="stable")

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_json(cls, part: saved.Saved, shape: saved.Shape) -> "Importance":
        names = saved.optional(part, "names", list)
        if names is None:
            return cls(saved.vector(part, "spreads", shape.features))
        if not names or not all(type(name) is str for name in names):
            raise ValueError("'names' must list the terms")
        return cls(saved.vector(part, "spreads", len(names)), tuple(names))


def _spread_of_levels(shares: Floats, effects: Floats) -> float:
    """Any baseline has the rest of the rows, and an effect of zero."""
    average = float(shares @ effects)
    return math.sqrt(np.maximum(shares, 0) @ (effects - average) ** 2 + max(1 - shares.sum(), 0) * average**2)


def _spread(source: Source, moments: Moments, weights: Floats, part: slice) -> float:
    w = weights[part]
    if moments.full:
        return math.sqrt(max(float(w @ moments.scatter[part, part] @ w) / moments.weight, 0))
    line = Line.of(np.zeros(len(weights)), -moments.x.mean[part] @ w)
    line.weights[part] = w
    return math.sqrt(mean_loss(source, SQUARED, line, targets=False).value)
