"""Rows that a model is applied to, from any kind of data, as a stream of blocks of its features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._rows.arrays import as_column
from .._rows.new_block import NewBlock
from .._rows.question import Answer
from .._runtime.numbers import Floats
from .._runtime.options import is_label
from .._runtime.pairing import PandasRow, check_row_order
from .._runtime.text import unnamed_features
from .data import is_dask, is_table
from .doubts import Doubts
from .prediction import as_examples

if TYPE_CHECKING:
    from .._columns.recipe import Recipe


class Targets(Enum):
    """What stands for the `y` of new rows where targets are not required."""

    UNREAD = auto()  # nor are the sample weights read
    IF_PRESENT = auto()


@dataclass(eq=False)
class NewRows:
    """An array, a sparse matrix, a table, files or a Dask collection, to be read as a model's features.

    `y` and `sample_weight` each name a column, or hold one number a row. None stands for the column that training
    used, which for the weights need not be there. A float is the weight of every row.
    """

    X: Any
    features: int
    recipe: "Recipe | None" = None  # None for a model of bare arrays
    y: Any = Targets.UNREAD
    sample_weight: Any = None
    keep: Sequence[str] = ()  # a table's columns, to be copied as they are written

    def __post_init__(self) -> None:
        if is_dask(self.X):
            from .dask import with_dates_settled

            self.X = with_dates_settled(self.X, self.recipe)
        elif self.recipe and hasattr(type(self.X), "to_frame"):
            self.X = _series_as_table(self.X, self.recipe)
        self._is_table = is_table(self.X)

    def __iter__(self) -> Iterator[NewBlock]:
        """The blocks, at least one, and then one warning for all the unusable and doubtful rows. Not for Dask."""
        doubts = Doubts(self.recipe)
        for block in self.quietly():
            doubts.add(block)
            yield block
        doubts.warn()

    def quietly(self) -> Iterator[NewBlock]:
        """The blocks, with no warning about their rows."""
        blocks = self._of_table() if self._is_table else iter([self._of_array()])
        beside = self._beside()
        return self._with_columns(blocks, beside) if beside else blocks

    def reduce(self, answer: Callable[[NewBlock], Answer], merge: Callable[[Answer, Answer], Answer]) -> Answer:
        """The blocks' answers, merged in order. Those of a Dask collection are made where its partitions are."""
        if not is_dask(self.X):
            return reduce(merge, map(answer, self))
        from .partitions import Partitions

        beside = {name: values for name, values in self._beside().items() if type(values) is not float}
        partition = self._without_rows(beside)
        return Partitions(self.X, beside).gather(
            lambda _, X, **given: replace(partition, X=X, **given).reduce(answer, merge), merge
        )

    def per_row(self, measure: Callable[[Self], Sequence[Floats]], count: int) -> list[Any]:
        """The `count` arrays that `measure` makes of the rows: floats for one example, and lazy columns for Dask."""
        if not is_dask(self.X):
            columns = list(measure(self))
            is_one_example = len(columns[0]) == 1 and self._is_one_example()
            return [float(column[0]) for column in columns] if is_one_example else columns
        from .dask import lazily

        if any(type(values) is not float for values in self._beside().values()):
            raise ValueError("for Dask, give one frame that holds any targets and weights as columns, and name them")
        partition = self._without_rows({})
        return [
            lazily(self.X, lambda X, at=at: measure(replace(partition, X=X))[at], self.features)  # type: ignore[misc]
            for at in range(count)
        ]

    def _without_rows(self, beside: Mapping[str, Any]) -> Self:
        """A copy that is small enough to send to a cluster's workers."""
        emptied: dict[str, Any] = dict.fromkeys(["X", *beside])
        return replace(self, **emptied)

    def _is_one_example(self) -> bool:
        if self._is_table:
            return isinstance(self.X, Mapping) and all(np.ndim(value) == 0 for value in self.X.values())
        return as_examples(self.X, self.features)[1]

    def _beside(self) -> dict[str, Any]:
        """Whichever of y and sample_weight are given as numbers."""
        given = {"y": self.y, "sample_weight": self.sample_weight}
        return {
            name: values
            for name, values in given.items()
            if not (values is None or type(values) is Targets or self._is_column(values))
        }

    def _is_column(self, given: object) -> bool:
        """Whether a given target or weight names a column. Beside a table, a whole number does."""
        if given is None or type(given) in (Targets, float) or not is_label(given):
            return False
        return isinstance(given, str) or self._is_table

    def _of_array(self) -> NewBlock:
        if self.y is None or self._is_column(self.y):
            raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
        if self._is_column(self.sample_weight):
            raise ValueError("sample_weight names a column, but X is not a table: give one number a row")
        rows, _ = as_examples(self.X, self.features)
        return NewBlock(rows, np.ones(rows.shape[0], bool))

    def _of_table(self) -> Iterator[NewBlock]:
        from .._columns.new_rows import new_blocks
        from .._columns.recipe import Recipe

        recipe = self.recipe or Recipe.plain(unnamed_features(self.features), "y")
        target = recipe.target if self.y is None else self.y if self._is_column(self.y) else None
        weight = self.sample_weight if self._is_column(self.sample_weight) else None
        features_only = self.y is Targets.UNREAD
        return new_blocks(recipe, self.X, y=target, sample_weight=weight, keep=self.keep, features_only=features_only)

    def _with_columns(self, blocks: Iterator[NewBlock], beside: Mapping[str, Any]) -> Iterator[NewBlock]:
        """The blocks, each with its share of the numbers that were given beside X."""
        check_row_order(self.X, **beside)
        columns = {name: self._checked(name, values) for name, values in beside.items()}
        lengths = {name: len(values) for name, values in columns.items() if type(beside[name]) is not float}
        stop = 0
        for block in blocks:
            count = len(block.usable)
            start, stop = stop, stop + count
            if any(length < stop for length in lengths.values()):
                continue  # only to count the rows, for the error below
            share = {
                name: values[start:stop] if name in lengths else values.repeat(count)
                for name, values in columns.items()
            }
            yield replace(block, y=share.get("y", block.y), s=share.get("sample_weight", block.s))
        for name in lengths:
            as_column(columns[name], name, stop)  # refuses a length that differs

    def _checked(self, name: str, values: Any) -> Floats:
        """Targets on the fitted scale, or sample weights."""
        values = np.atleast_1d(values) if np.isscalar(values) else values
        if name == "y" and self.recipe and self.recipe.target_unit and np.asarray(values).dtype.kind == "m":
            values = np.asarray(values) / np.timedelta64(1, "D")  # a duration is days
        column = as_column(values, name, np.size(values))
        if name == "y":
            return self.recipe.on_fitted_scale(column) if self.recipe else column
        if (negative := column < 0).any():
            raise ValueError(f"sample_weight has a negative value at row {negative.argmax()}")
        return column


def _series_as_table(X: Any, recipe: "Recipe") -> Any:
    """A Series as a table, if it is a column of the model's or is one row with text for labels. Else it is an array."""
    if any(X.name == column.name for column in recipe.inputs):
        return X.to_frame()
    is_row = getattr(getattr(X, "index", None), "inferred_type", "") == "string"
    return PandasRow(X.to_dict()) if is_row and (recipe.width > 1 or recipe.features[0] in X.index) else X
