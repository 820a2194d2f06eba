"""Many lines on the same features, which are applied to new rows all at once."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._runtime.numbers import Floats, Indices
from .._sources.new_rows import NewRows

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

ALONE = -1  # in place of the number of a line or a problem, for a group that needs a Model of its own


class GroupLines(NamedTuple):
    recipe: "Recipe | None"
    weights: Floats  # shape (lines, features)
    bias: Floats

    def predict(self, X: object, numbers: Indices) -> Floats:
        """Each row's prediction by the line of its own number. It is NaN where that is ALONE."""
        fitted, stop = np.full(len(numbers), np.nan), 0
        for block in NewRows(X, self.weights.shape[1], self.recipe):
            rows = slice(stop, stop := stop + len(block.usable))
            weights, bias = self.weights[numbers[rows]], self.bias[numbers[rows]]
            if isinstance(block.X, np.ndarray):
                Block.of(block.X).refuse_bad_values()
                products = np.einsum("ij,ij->i", block.X, weights)
            else:
                products = np.asarray(block.X.tocsr().multiply(weights).sum(axis=1)).ravel()
            np.add(products, bias, out=fitted[rows], where=block.usable & (numbers[rows] != ALONE))
        return self.recipe.restore(fitted) if self.recipe else fitted
