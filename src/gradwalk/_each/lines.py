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
    """The lines of some groups that share one recipe."""

    recipe: "Recipe | None"
    weights: Floats  # shape (lines, features)
    bias: Floats

    def predict(self, X: object, numbers: Indices) -> Floats:
        """Each row's prediction by the line of its own number. It is NaN where that is ALONE."""
        fitted, stop = np.full(len(numbers), np.nan), 0
        for new in NewRows(X, self.weights.shape[1], self.recipe):
            rows, block = slice(stop, stop := stop + len(new.usable)), Block.of(new.X)
            block.refuse_bad_values()
            np.copyto(fitted[rows], self.fitted(block, numbers[rows]), where=new.usable & (numbers[rows] != ALONE))
        return self.recipe.restore(fitted) if self.recipe else fitted

    def fitted(self, block: Block, numbers: Indices) -> Floats:
        """The value of each row's own line, on the fitted scale."""
        products: Floats = np.einsum("ij,ij->i", block.head(len(numbers)), self.weights[numbers])
        return products + self.bias[numbers]
