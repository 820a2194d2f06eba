"""How a penalty treats each kind of feature. Those of numbers have units, and those of levels and curves have none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._columns.recipe import Term
from .._objective.penalties import Penalty
from .._rows.moments import Moments
from .._runtime.numbers import Mask
from .._sources.data import Data


def terms_of(data: Data) -> Sequence[Term]:
    """The terms of these rows; or none, if each feature is a column's numbers as they are."""
    recipe = data.table.recipe if data.table else None
    return recipe.terms if recipe and not recipe.plain_names else ()


def faint_features(terms: Sequence[Term], features: int) -> Mask:
    """Which features are levels or parts of a smooth curve, of which the least hardly matter."""
    is_faint = np.zeros(features, bool)
    for term in terms:
        is_faint[term.features.start : term.features.stop] = term.is_categorical or term.is_smooth
    return is_faint


def standardized(penalty: Penalty, terms: Sequence[Term], found: Moments) -> Penalty:
    """The penalty on standardised features. Levels are not scaled, as the rarest would then be penalised least.

    Nor are a smooth curve's features, whose sizes are its penalty. A number that multiplies them scales them all alike.
    """
    variances = np.where(found.x.varying() & ~faint_features(terms, len(found.x.mean)), found.x.variance, 1)
    for term in terms:
        if term.is_smooth and any(not (factor.basis or factor.input.levels) for factor in term.factors):
            variances[term.features] = found.x.variance[term.features].max(initial=0) or 1
    return replace(penalty, scale=penalty.scale * np.sqrt(variances))
