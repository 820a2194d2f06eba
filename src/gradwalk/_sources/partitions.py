"""A Dask collection's partitions, each with the same rows of any other columns, and work merged over them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import delayed

from .._rows.arrays import as_array
from .._runtime.pairing import check_row_order, index_of
from .alignment import IndexComparison, Lineage, Risk, unverifiable

FAN_IN = 8  # results merged in one task
NUMERIC = ("y", "sample_weight")  # other columns beside X may hold labels of any kind

Result = TypeVar("Result")
Reply: TypeAlias = tuple[Any, dict[str, IndexComparison]]  # a result, and X's index against each column's that has one


class MisalignedError(ValueError):
    """Partitions that were taken to match turned out to differ in length."""


class PartitionList:
    """The runs of rows of one collection, in order, each a Dask `Delayed`. Values in memory are one plain run."""

    def __init__(self, values: Any, *, optimise: bool = False) -> None:
        self.is_lazy = is_dask_collection(values)
        self.runs: list[Any] = [values]
        self.lengths: Sequence[int] | None = None if self.is_lazy else (_length(values),)
        if self.is_lazy:
            runs = whole_rows(values).to_delayed(optimize_graph=optimise)
            self.runs = list(runs.ravel() if is_array(values) else runs)
            if is_array(values) and not np.isnan(values.shape[0]):
                self.lengths = values.chunks[0]

    def cut(self, lengths: Sequence[int]) -> list[Any]:
        """The same rows, in runs of these lengths. Dask's own `rechunk` would lose the index."""
        assert self.lengths is not None
        bounds = pairwise(accumulate(lengths, initial=0))
        if not self.is_lazy:
            return [delayed(_slice(self.runs[0], start, stop), traverse=False) for start, stop in bounds]
        if tuple(lengths) == tuple(self.lengths):
            return self.runs
        starts, runs = np.array([0, *accumulate(self.lengths)]), []
        for start, stop in bounds:
            first = min(int(starts.searchsorted(start, "right")), len(self.runs)) - 1
            last = max(int(starts.searchsorted(stop, "left")), first + 1)
            slices = [
                delayed(_slice)(self.runs[at], max(start - starts[at], 0), stop - starts[at])
                for at in range(first, last)
            ]
            runs.append(delayed(_concatenate)(*slices))
        return runs


class RowNumbering(NamedTuple):
    """A second step for each partition's result, which is told how many rows were used before its own."""

    used: Callable[[Any], int]  # the rows of a result
    finish: Callable[[Any, int], Any]
    known: Sequence[int] | None = None  # the same counts, so that no partition need wait for those before it


class Partitions:
    """X, with any named columns `beside` it cut at the same rows. These may be Dask's, or in memory."""

    def __init__(self, X: Any, beside: Mapping[str, Any]) -> None:
        if not hasattr(type(X), "to_delayed"):
            raise ValueError(f"X must be a Dask array or data frame, not a {type(X).__name__}")
        self.X, self.beside = X, beside
        self._lists = {name: PartitionList(_as_rows(values, name)) for name, values in beside.items()}
        local = {name: each.runs[0] for name, each in self._lists.items() if not each.is_lazy}
        check_row_order(None, **local)
        # Optimising reads only the columns that are used. But optimised apart, X and y would share no work.
        self._X = PartitionList(X, optimise=len(local) == len(beside))
        self._risks = {name: self._risk(name, column) for name, column in self._lists.items()}
        self._columns = {name: column.runs for name, column in self._lists.items()}
        # Counting unknown lengths costs a pass, so first trust that as many partitions means the same rows.
        if local or any(map(self._is_cut_otherwise, self._lists.values())):
            self._cut_to_match()

    def gather(
        self, work: Callable[..., Any], merge: Callable[[Result, Result], Result], numbering: RowNumbering | None = None
    ) -> Result:
        """Merge `work(where, X, **beside)` over the partitions in order, in a tree, on the current scheduler."""
        result: Result
        try:
            result, comparisons = self._tree(work, merge, numbering).compute()
        except MisalignedError:
            self._cut_to_match()
            result, comparisons = self._tree(work, merge, numbering).compute()
        for name, comparison in comparisons.items():
            comparison.check(name, self._risks[name])
        return result

    def _tree(self, work: Callable[..., Any], merge: Callable[[Any, Any], Any], numbering: RowNumbering | None) -> Any:
        """The `Reply` of all the partitions, as a `Delayed`."""
        level = self._each(partial(_reply, work, self._risks))
        if numbering:  # unknown counts are passed along within the one computation, so that no partition is read twice
            used, finish, known = numbering
            counts = known or map(delayed(lambda reply: used(reply[0])), level[:-1])
            finished = delayed(lambda reply, first_row: (finish(reply[0], first_row), reply[1]))
            level = list(map(finished, level, accumulate(counts, initial=0)))
        merge_all = delayed(partial(reduce, partial(_merge, merge)), traverse=False)
        while len(level) > 1:
            level = [merge_all(level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        return level[0]

    def _each(self, work: Callable[..., Any]) -> list[Any]:
        """`work(where, X, **beside)` for each partition, as a `Delayed`."""
        task = delayed(work, traverse=False)
        return [
            task(f"partition {at}", X, **{name: runs[at] for name, runs in self._columns.items()})
            for at, X in enumerate(self._X.runs)
        ]

    def rows_where(self, choose: Callable[..., Any]) -> tuple[Any, dict[str, Any]]:
        """X and each column beside it, as lazy collections of the rows in the mask `choose(where, X, **beside)`."""
        masks = self._each(choose)

        def chosen(runs: list[Any], whole: Any) -> Any:
            return _collection(list(map(delayed(_take), runs, masks)), without_rows(whole))

        beside = {name: chosen(runs, self.beside[name]) for name, runs in self._columns.items()}
        return chosen(self._X.runs, self.X), beside

    @property
    def lengths(self) -> Sequence[int] | None:
        """The lengths of X's partitions, if they are known."""
        return self._X.lengths

    def _risk(self, name: str, column: PartitionList) -> Risk:
        """The risk that the column's rows are not X's. One that no index could rule out is refused at once."""
        values = self.beside[name]
        risk = Lineage.of(self._X.runs[0]).risk(Lineage.of(column.runs[0]) if column.is_lazy else Lineage())
        indexed = not is_array(values) if column.is_lazy else index_of(values) is not None
        if risk is Risk.SHUFFLED_APART and (is_array(self.X) or not indexed):
            raise unverifiable(name)
        return risk

    def _is_cut_otherwise(self, column: PartitionList) -> bool:
        if self._X.lengths is None or column.lengths is None:
            return len(column.runs) != len(self._X.runs)
        return column.lengths != self._X.lengths

    def _cut_to_match(self) -> None:
        """Cut every column at X's rows. One pass finds all the lengths that are unknown."""
        if unknown := [each for each in (self._X, *self._lists.values()) if each.lengths is None]:
            counted = delayed([list(map(delayed(_length), each.runs)) for each in unknown]).compute()
            for each, lengths in zip(unknown, counted, strict=True):
                each.lengths = tuple(lengths)
        lengths = self._X.lengths or ()
        for name, column in self._lists.items():
            if (rows := sum(column.lengths or ())) != sum(lengths):
                raise ValueError(f"lengths differ: X has {sum(lengths)} rows, but {name} has {rows}")
            self._columns[name] = column.cut(lengths)


def _reply(work: Callable[..., Any], risks: Mapping[str, Risk], where: str, X: Any, **beside: Any) -> Reply:
    comparisons = {}
    for name, values in beside.items():
        if _length(values) != _length(X):
            raise MisalignedError(f"lengths differ in {where}")
        if index_of(X) is not None and index_of(values) is not None:
            comparisons[name] = IndexComparison.of(X.index, values.index, risks[name])
    return work(where, X, **beside), comparisons


def _merge(merge: Callable[[Any, Any], Any], left: Reply, right: Reply) -> Reply:
    return merge(left[0], right[0]), {name: each.merge(right[1][name]) for name, each in left[1].items()}


def is_array(collection: Any) -> bool:
    """Whether a Dask collection is an array, as against a frame or a series."""
    return hasattr(collection, "chunks") and not hasattr(type(collection), "divisions")


def whole_rows(collection: Any) -> Any:
    return collection.rechunk({1: -1}) if is_array(collection) and collection.ndim > 1 else collection


def without_rows(values: Any) -> Any:
    """An empty array, series or frame of the same type. Nothing is computed."""
    if not is_dask_collection(values):
        return values.iloc[:0] if index_of(values) is not None else np.asarray(values[:1])[:0]
    if is_array(values):
        return np.empty((0, *values.shape[1:]), values.dtype)
    from dask.dataframe.dispatch import make_meta

    return make_meta(values)  # type: ignore[no-untyped-call]


def _collection(pieces: list[Any], empty: Any) -> Any:
    """Delayed runs of rows as one Dask collection, of the same type as `empty`."""
    if index_of(empty) is not None:
        import dask.dataframe as dd

        return dd.from_delayed(pieces, empty, verify_meta=False)
    import dask.array as da

    arrays = [da.from_delayed(piece, (np.nan, *empty.shape[1:]), meta=empty) for piece in pieces]  # type: ignore[no-untyped-call]
    return da.concatenate(arrays, allow_unknown_chunksizes=True)  # type: ignore[no-untyped-call]


def _take(values: Any, chosen: Any) -> Any:
    return (values if index_of(values) is not None or np.ndim(values) > 1 else np.asarray(values))[chosen]


def _as_rows(values: Any, name: str) -> Any:
    """The values, with lists of numbers made an array."""
    is_plain = name in NUMERIC and index_of(values) is None and not is_dask_collection(values)
    return as_array(values, name) if is_plain else values


def _length(values: Any) -> int:
    return int(values.shape[0]) if getattr(values, "shape", None) else len(values)


def _slice(values: Any, start: int, stop: int) -> Any:
    return values[start:stop] if index_of(values) is None else values.iloc[start:stop]


def _concatenate(*pieces: Any) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    if index_of(pieces[0]) is not None:
        return pd.concat(pieces)
    module: Any = np.ma if any(map(np.ma.isMaskedArray, pieces)) else np
    return module.concatenate(pieces)
