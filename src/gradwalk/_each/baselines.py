"""One baseline for each category in all the groups: the level that it has in the whole table.

A group with no row of that level compares its other levels with one of its own. Its coefficients that depend on the
choice do not belong in a column beside the other groups'.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._columns.recipe import Factor, Input, Recipe
from .._inference.estimates import BIAS
from .._io.names import Names
from .._model.model import Model
from .._runtime.numbers import Indices
from .._sources.data import is_dask
from .tables import LabelColumn, hold_for


class Baselines(NamedTuple):
    whole: Recipe  # of all the groups' rows together

    def _levels_in(self, rows: Any, category: Input) -> Indices:
        """The levels that a group's rows have, as their distinct codes in the whole table."""
        if is_dask(rows):
            rows = rows[[rows.columns[self.whole.columns.index(category.name)]]].drop_duplicates().compute()
        codes = LabelColumn.of(hold_for([self.whole], rows), category.name, self.whole.rules).codes(category.levels)
        return np.unique(codes[codes >= 0])

    def usable(self, asked: Mapping[Any, object], rows: Any) -> dict[Any, object]:
        """The part of the option `baseline` that applies to a group: it has that level, and another."""
        names = Names(self.whole.columns)
        categories = {each.name: each for each in self.whole.inputs if each.levels}
        levels = {name: self._levels_in(rows, categories[names.spelling(name)]) for name in asked}
        return {name: level for name, level in asked.items() if len(levels[name]) > 1 and 0 in levels[name]}

    def lacking(self, model: Model, rows: Any) -> set[str]:
        """The categories whose baseline is not among the rows of this group's model."""
        own = {each.name: each.levels for each in model.recipe.inputs if each.levels}

        def has_baseline(category: Input) -> bool:
            if category.name not in own:  # it has one level here, which the model does not record
                return 0 in self._levels_in(rows, category)
            return 0 in LabelColumn.of_values(own[category.name][:1], self.whole.rules).codes(category.levels)

        return {category.name for category in self.whole.inputs if category.levels and not has_baseline(category)}

    def incomparable(
        self, models: Mapping[Hashable, Model], lacking: Mapping[Hashable, set[str]]
    ) -> dict[Hashable, list[str]]:
        """For each model, the coefficients that rest on another baseline, given the categories that it is `lacking`.

        A category that varies within no group, such as a store's region, has no baseline in any model.
        """
        compared = {name for model in models.values() for term in model.recipe.products for name in _contrasted(term)}
        return {key: self._resting_on(lacking[key] & compared, model) for key, model in models.items()}

    def _resting_on(self, categories: set[str], model: Model) -> list[str]:
        """The coefficients that would change with these categories' baselines.

        They are those of each term that holds such a category, and of the terms that give its value at the baseline:
        the bias for `size`, and `x` for `x:size`.
        """
        affected = [term for term in self.whole.products if categories & _contrasted(term)]
        names = [BIAS] if any(_is_within((), term) for term in affected) else []
        for own in model.recipe.terms:
            if any(_is_within(own.factors, term) for term in affected):
                names += own.feature_names()
        return names


def _contrasted(factors: Sequence[Factor]) -> set[str]:
    """The categories of a term whose levels are compared with a baseline."""
    return {factor.name for factor in factors if factor.input.levels and not factor.full and factor.width}


def _is_within(part: Sequence[Factor], term: Sequence[Factor]) -> bool:
    """Whether a term has the same numbers as another, and no category with a baseline that the other lacks."""
    numbers = [{factor.name for factor in factors if not factor.input.levels} for factors in (part, term)]
    return numbers[0] == numbers[1] and _contrasted(part) <= {factor.name for factor in term}
