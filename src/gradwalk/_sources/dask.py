"""Dask collections as a source. Each partition runs the same kernels, and only answers travel."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .._rows.arrays import as_column, as_matrix
from .._rows.blocks import Block
from .._rows.question import Answer, Question
from .._runtime.options import is_label
from .._tables import Census, Recipe, Survey, complete_rows, survey
from .partitions import Partitions, is_array, whole_rows

Result = TypeVar("Result")


class OnCluster:
    """The source. Its first pass also counts the rows that have gaps."""

    itemsize = 8
    small = False
    resident: Block | None = None
    rows = stored = float("inf")

    def __init__(self, X: Any, y: Any, sample_weight: Any, columns: Mapping[str, Any], complete: bool) -> None:
        self.recipe: Recipe | None = None
        self.census: Census | None = None
        self.complete = complete
        given = {"y": y, "sample_weight": sample_weight}
        beside = {name: values for name, values in given.items() if not (values is None or is_label(values))}
        self.partitions = Partitions(X, beside)
        if is_array(X) or X.ndim == 1:
            if is_label(sample_weight):
                raise ValueError("sample_weight must be a single column, one number a row")
            if "y" not in beside:
                raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
            if not 1 <= X.ndim <= 2:
                raise ValueError(f"X must be rows of features, with 1 or 2 dimensions; it has {X.ndim}")
            self.columns = int(X.shape[1]) if X.ndim == 2 else 1
            self._block: Callable[..., tuple[Block, Census]] = _array_block
        else:
            labels = {
                name: _spare_label(X, values, name) if name in beside else values for name, values in given.items()
            }
            self.recipe = self._survey(X, labels, columns)
            self.columns = len(self.recipe.features)
            self._block = partial(_frame_block, self.recipe, labels)

    def _survey(self, X: Any, labels: dict[str, Any], columns: Mapping[str, Any]) -> Recipe:
        """Numeric dtypes settle the recipe. Text takes a pass to find its levels, and with gaps one more."""
        look = partial(_survey, labels, columns)
        unused = {*np.ravel(columns.get("drop", ()))}
        if "categorical" not in columns and all(
            dtype.kind in "fiu" for dtype in X.dtypes.drop(unused, errors="ignore")
        ):
            return look("", X._meta, **{name: np.empty(0) for name in self.partitions.beside}).recipe()
        found = self.partitions.gather(look, Survey.merge)
        if not found.has_gaps(recipe := found.recipe()):
            return recipe
        count = partial(_frame_block, recipe, labels)
        return self.partitions.gather(lambda *at, **part: count(*at, **part)[1], Census.merge).narrow(recipe)

    def reduce(self, question: Question[Answer]) -> Answer:
        answer: Answer
        answer, census = self.partitions.gather(partial(_ask, question, self._block), partial(_merge, question))
        if not self.census:
            self.census = census
            census.report(self.complete)
        return answer

    @property
    def rows_dropped(self) -> int:
        return self.census.rows_dropped if self.census else 0

    @property
    def gaps(self) -> Mapping[str, int]:
        return self.census.gaps if self.census else {}

    def close(self) -> None:
        """Nothing is held."""


def _spare_label(X: Any, values: Any, role: str) -> str:
    """A name for a column given beside the frame: its own, if it is a series and the frame lacks that name."""
    label = values.name if hasattr(values, "to_frame") and isinstance(values.name, str) else role
    while label in X.columns:
        label += "_"
    return label


def _joined(labels: dict[str, Any], X: pd.DataFrame, beside: dict[str, Any]) -> pd.DataFrame:
    return X.assign(**{labels[name]: as_column(values, name, len(X)) for name, values in beside.items()})


def _survey(labels: dict[str, Any], columns: Mapping[str, Any], where: str, X: Any, **beside: Any) -> Survey:
    return survey(_joined(labels, X, beside), **labels, where=where, **columns)


def _frame_block(recipe: Recipe, labels: dict[str, Any], where: str, X: Any, **beside: Any) -> tuple[Block, Census]:
    rows, census = complete_rows(recipe, _joined(labels, X, beside), where)
    return Block.of(*rows, f" of {where}"), census


def _array_block(where: str, X: Any, **beside: Any) -> tuple[Block, Census]:
    X = as_matrix(X)
    y, *s = (as_column(values, name, X.shape[0]) for name, values in sorted(beside.items(), reverse=True))
    return Block.of(X, y, s[0] if s else None, f" of {where}"), Census(X.shape[0])


def _ask(
    question: Question[Answer], make: Callable[..., tuple[Block, Census]], where: str, X: Any, **beside: Any
) -> tuple[Answer, Census]:
    block, census = make(where, X, **beside)
    question = deepcopy(question)  # arrays that came off the network may not be aligned
    return question.answer_serially(block), census  # the worker's other threads have partitions of their own


def _merge(
    question: Question[Answer], left: tuple[Answer, Census], right: tuple[Answer, Census]
) -> tuple[Answer, Census]:
    return question.merge(left[0], right[0]), left[1].merge(right[1])


def gather(X: Any, y: Any, work: Callable[[Any, Any], Result], merge: Callable[[Result, Result], Result]) -> Result:
    """Merge `work(X, y)` over partitions. `y` may be None or a column's name."""
    if y is None or is_label(y):
        return Partitions(X, {}).gather(lambda _, X: work(X, y), merge)
    return Partitions(X, {"y": y}).gather(lambda _, X, y: work(X, y), merge)


def lazily(X: Any, predict: Callable[[Any], Any], features: int) -> Any:
    """A lazy array or series of one number a row."""
    if (X.ndim == 1 and features > 1) or (is_array(X) and X.ndim == 2 and X.shape[1] != features):
        raise ValueError(f"X must have {features} column(s), one for each weight; its shape is {X.shape}")
    if is_array(X):
        return whole_rows(X).map_blocks(predict, drop_axis=[1] * (X.ndim - 1), meta=np.empty(0))
    return X.map_partitions(
        lambda frame: pd.Series(predict(frame), frame.index, name="prediction"),
        meta=("prediction", "float64"),
    )
