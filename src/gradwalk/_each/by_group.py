"""The models of the groups, and sending new rows to them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import compress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inference.estimates import LEVEL
from .._model import file
from .._model.model import Model
from .._rows.labels import rows_by_code
from .._runtime.codec import encode
from .._runtime.errors import DataWarning, holding_warnings, warn
from .._runtime.numbers import Floats, Indices
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._sources.data import is_dask, is_table
from .._sources.labels import as_labels, as_python, coded
from .._sources.prediction import as_examples
from .lines import ALONE, GroupLines
from .models import Models, gathered
from .saved import SavedGroup, SavedGrouping, SavedKey

if TYPE_CHECKING:
    from .._columns.recipe import Recipe
    from .stacked import StackedGroups


class GroupFits(NamedTuple):
    """What came of the groups' own fits, by their keys."""

    models: dict[Hashable, Model]
    failed: dict[Hashable, str]
    incomparable: dict[Hashable, list[str]]  # the coefficients that rest on another baseline than the whole table's


class Groups(NamedTuple):
    """The groups that have a model, in order."""

    name: str  # of what they are
    column: Hashable  # that holds their labels, or None
    keys: list[Hashable]
    labels: NDArray[Any]  # the keys, as they were read
    problems: Indices  # each one's number in the stack and among the lines, or ALONE


class ByGroup(Models):
    def __init__(
        self, groups: Groups, fits: GroupFits, lines: GroupLines | None, stacked: "StackedGroups | None"
    ) -> None:
        """A group that has no model among the `fits` gets it from the stack, when it is first asked for."""
        self.key_name, self.column = groups.name, groups.column
        self._labels, self._fits, self._lines, self._stacked = groups.labels, fits, lines, stacked
        self._problems = dict(zip(groups.keys, groups.problems.tolist(), strict=True))
        self._line_numbers = stacked.plain(groups.problems) if stacked else groups.problems
        self._models = dict(fits.models)

    @property
    def failed(self) -> Mapping[Any, str]:
        return MappingProxyType(self._fits.failed)

    def __getitem__(self, key: Hashable) -> Model:
        problem = self._problems[key]
        if self._stacked and key not in self._models:
            self._models.setdefault(key, self._stacked.model(problem))
        return self._models[key]

    def __contains__(self, key: object) -> bool:
        return key in self._problems

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._problems)

    def __len__(self) -> int:
        return len(self._problems)

    def save(self, path: file.PathOrFile) -> None:
        from .tables import as_levels

        shared = self._lines.recipe if self._lines else None
        models = [
            {"key": encode(SavedKey(key)), **file.document_of(self[key], with_recipe=number == ALONE)}
            | encode(SavedGroup(label, number != ALONE, tuple(self._fits.incomparable.get(key, ()))))
            for key, label, number in zip(self, as_levels(self._labels), self._line_numbers.tolist(), strict=True)
        ]
        failed = tuple((SavedKey(key), why) for key, why in self.failed.items())
        grouping = SavedGrouping(self.key_name, None if self.column is None else SavedKey(self.column), failed)
        file.write(path, {"by": encode(grouping), **file.recipe_part(shared), "models": models})

    def recipes(self) -> list["Recipe"]:
        """The models' recipes, with only one for all the lines."""
        alone = self._line_numbers == ALONE
        alone[alone.argmin()] = True
        return [self[key].recipe for key in compress(self, alone)]

    def table(self, statistic: str = "estimate", level: float = LEVEL) -> tuple[list[str], Floats]:
        keys, problems = list(self), self._line_numbers
        in_stack = (problems != ALONE) & bool(self._stacked)
        first = self._stacked.names if self._stacked else []
        others = [keys[position] for position in np.flatnonzero(~in_stack)]
        blanks = [self._fits.incomparable.get(key, ()) for key in others]
        names, of_others = gathered([self[key] for key in others], statistic, level, first, blanks)
        values = np.full((len(keys), len(names)), np.nan)
        values[~in_stack] = of_others
        if self._stacked:
            values[in_stack, : len(first)] = self._stacked.statistic(statistic, problems[in_stack], level)
        return names, values

    def predict(self, X: Any, by: Any = None, *, mean: bool = False) -> Any:
        """Each row's prediction by its group's model. A row whose group has none gives NaN, with a `DataWarning`.

        `by` is a column's name or one label a row. By default it is the column that grouped the training rows.
        For an array, it may also be one label for all the rows.
        """
        if getattr(getattr(X, "index", None), "inferred_type", "") == "string" and not is_table(X):
            X = X.to_dict() if self.column in X.index else X  # a row of a frame
        if is_label(by) and not is_table(X) and by in self:  # one group for all the rows
            return self[by].predict(X, mean=mean)
        by = self.column if by is None else by
        if by is None or (is_label(by) and not is_table(X)):
            raise ValueError("give by, one label a row, to say which group each belongs to")
        if is_dask(X):
            from .._sources.dask import lazily

            if not is_label(by):
                raise ValueError("to predict for a Dask collection, by must name a column of a frame")
            return lazily(X, lambda frame: self.predict(frame, by, mean=mean), 0)
        check_row_order(X, by=by)
        with holding_warnings() as remarks:
            predicted, positions = (self._of_table if is_table(X) else self._of_array)(X, by, mean)
        causes = [remark.message for remark in remarks[:1]]
        if lacking := np.count_nonzero(positions < 0):
            causes.append(f"{lacking:,} belong to no group that has a model")
        unpredicted = np.count_nonzero(np.isnan(predicted))
        if unpredicted and not "".join(causes).startswith(total := f"no prediction for {unpredicted:,} row(s)"):
            causes.insert(0, total)
        if causes:
            warn("; ".join(causes), DataWarning)
        is_one = isinstance(X, Mapping) and all(np.ndim(value) == 0 for value in X.values())
        return float(predicted[0]) if is_one else predicted

    def _of_array(self, X: Any, by: Any, mean: bool) -> tuple[Floats, Indices]:
        """The predictions, and the position of each row's group in this mapping, or −1."""
        rows, _ = as_examples(X, len(self[next(iter(self))].weights))
        distinct, codes = coded(as_labels(by, "by", rows.shape[0]))
        places = {key: position for position, key in enumerate(self)}
        positions = np.array([places.get(key, -1) for key in as_python(distinct)], np.intp)[codes]
        return self._of_groups(rows, positions, rows.__getitem__, mean), positions

    def _of_table(self, X: Any, by: Any, mean: bool) -> tuple[Floats, Indices]:
        """The predictions, and the position of each row's group in this mapping, or −1."""
        from .tables import LabelColumn, as_levels, hold_for

        recipes = self.recipes()
        held = hold_for(recipes, X, [by] if is_label(by) else [])
        positions = LabelColumn.of(held, by, recipes[0].rules).codes(as_levels(self._labels))
        return self._of_groups(held.whole(), positions, held.rows, mean), positions

    def _of_groups(self, X: Any, positions: Indices, take: Callable[[Indices], Any], mean: bool) -> Floats:
        """The predictions for rows whose groups are known. `take` gives some rows of X."""
        keys, numbers = list(self), self._line_numbers
        if mean and self[keys[0]].smearing:  # each model has its own
            numbers = np.full(len(keys), ALONE)
        predicted = np.full(len(positions), np.nan)
        if self._lines:
            predicted = self._lines.predict(X, np.append(numbers, ALONE)[positions])
        for position, rows in rows_by_code(positions, np.flatnonzero(numbers == ALONE)):
            predicted[rows] = self[keys[position]].predict(take(rows), mean=mean)
        return predicted
