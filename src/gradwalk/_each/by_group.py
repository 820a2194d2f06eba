"""The models of the groups, and sending new rows to them."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._model import file
from .._model.model import Model
from .._plain.spelling import option
from .._rows.labels import rows_by_code
from .._runtime.codec import encode
from .._runtime.errors import DataWarning, holding_warnings, warn
from .._runtime.numbers import Floats, Indices
from .._runtime.options import is_frame, is_label
from .._runtime.pairing import PandasRow, check_row_order
from .._runtime.text import printable
from .._sources.data import is_dask, is_table
from .._sources.labels import as_labels, as_python, coded
from .._sources.prediction import as_examples
from .fitter import NAMED_IN_WARNINGS
from .lines import ALONE, GroupLines
from .models import Models, TablePart
from .saved import SavedGroup, SavedGrouping, SavedKey

if TYPE_CHECKING:
    from .._columns.recipe import Recipe
    from .stacked import StackedGroups


def only_column(columns: Sequence[Any]) -> Any:
    """The one column, or column's name, that was given as `by`."""
    if len(columns) != 1:
        advice = "join them into one, or give one label a row"
        raise ValueError(f"{option('by')} takes one column, not {len(columns)}: {advice}")
    return columns[0]


def flattened(by: Any) -> Any:
    """`by` as it is or, if it is a frame or a matrix, its only column."""
    if isinstance(by, list | tuple) and by and isinstance(by[0], list | np.ndarray):
        by = np.array(by, object)
    if is_frame(by):
        return by[only_column(getattr(by, "column_names", by.columns))]
    return only_column(by.T) if getattr(by, "ndim", 1) == 2 else by


@dataclass(eq=False, repr=False)
class ByGroup(Models):
    """A model for each group of rows."""

    key_name: str
    column: Hashable  # that holds the groups' labels, or None
    _models: dict[Hashable, Model | int]  # a group in the stack has its problem's number, until it is first asked for
    _labels: NDArray[Any]  # the keys, as they were read
    _failed: dict[Hashable, str]
    _incomparable: Mapping[Hashable, Collection[str]]  # coefficients with another baseline than the whole table's
    _line_numbers: Indices  # each group's, or ALONE
    _lines: GroupLines | None
    _stacked: "StackedGroups | None" = None

    @property
    def failed(self) -> Mapping[Any, str]:
        return MappingProxyType(self._failed)

    def __getitem__(self, key: Hashable) -> Model:
        if isinstance(model := self._models[key], int):
            assert self._stacked
            model = self._models[key] = self._stacked.model(model)
        return model

    def save(self, path: file.PathOrFile) -> None:
        from .tables import as_levels

        models = [
            {"key": encode(SavedKey(key)), **file.document_of(self[key], with_recipe=number == ALONE)}
            | encode(SavedGroup(label, number != ALONE, tuple(self._incomparable.get(key, ()))))
            for key, label, number in zip(self, as_levels(self._labels), self._line_numbers.tolist(), strict=True)
        ]
        failed = tuple((SavedKey(key), why) for key, why in self.failed.items())
        grouping = SavedGrouping(self.key_name, None if self.column is None else SavedKey(self.column), failed)
        shared = file.recipe_part(self._lines.recipe if self._lines else None)
        file.write(path, {"by": encode(grouping), **shared, "models": models})

    def recipes(self) -> list["Recipe"]:
        """The models' recipes, with only one for all the lines."""
        alone = self._line_numbers == ALONE
        alone[alone.argmin()] = True
        return [self[key].recipe for key in compress(self, alone)]

    def _parts_of_table(self, statistic: str, level: float) -> Iterator[TablePart]:
        keys, in_stack = list(self), (self._line_numbers != ALONE) & bool(self._stacked)
        if self._stacked:
            values = self._stacked.statistic(statistic, self._line_numbers[in_stack], level)
            yield TablePart(np.argwhere(in_stack), self._stacked.names, values)
        for row in np.flatnonzero(~in_stack).tolist():
            yield TablePart.of(row, self[keys[row]], statistic, level, self._incomparable.get(keys[row], ()))

    def predict(self, X: Any, by: Any = None, *, mean: bool = False) -> Any:
        """Each row's prediction by its group's model. A row whose group has none gives NaN, with a `DataWarning`.

        `by` is a column's name or one label a row. By default it is the column that grouped the training rows.
        For an array, it may also be one label for all the rows.
        """
        if getattr(getattr(X, "index", None), "inferred_type", "") == "string" and not is_table(X):
            X = PandasRow(X.to_dict()) if self.column in X.index else X  # a row of a frame
        if is_label(by) and not is_table(X) and by in self:  # one group for all the rows
            return self[by].predict(X, mean=mean)
        by = self.column if by is None else flattened(by)
        if by is None or (is_label(by) and not is_table(X)):
            raise ValueError("give by, one label a row, to say which group each belongs to")
        if is_dask(X):
            from .._sources.dask import lazily, with_dates_settled

            if not is_label(by):
                raise ValueError("to predict for a Dask collection, by must name a column of a frame")
            X = with_dates_settled(X, self.recipes()[0])
            return lazily(X, lambda frame: self.predict(frame, by, mean=mean), 0)
        check_row_order(X, by=by)
        with holding_warnings() as remarks:
            predicted, positions = (self._of_table if is_table(X) else self._of_array)(X, by, mean)
        causes = [remark.message for remark in remarks[:NAMED_IN_WARNINGS]]
        if untold := remarks[NAMED_IN_WARNINGS:]:
            causes.append(f"{len(untold):,} more warning(s)")
        if lacking := np.count_nonzero(positions < 0):
            causes.append(f"{lacking:,} belong to no group that has a model")
        unpredicted = np.count_nonzero(np.isnan(predicted))
        if unpredicted and (total := f"no prediction for {unpredicted:,} row(s)") not in "".join(causes):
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
            with holding_warnings() as remarks:
                predicted[rows] = self[keys[position]].predict(take(rows), mean=mean)
            for message, category in remarks:
                warn(printable(f"for {keys[position]}: {message}"), category)
        return predicted
