"""A Dask collection's partitions, each with the same rows of any other columns, and work merged over them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import delayed

from .._rows.arrays import as_array
from .._runtime.pairing import check_row_order, index_of
from .alignment import Doubt, IndexComparison, Lineage, unverifiable

FAN_IN = 8  # results merged in one task
NUMERIC = ("y", "sample_weight")  # other columns beside X may hold labels of any kind

Result = TypeVar("Result")


class MisalignedError(ValueError):
    """Partitions that were taken to match turned out to differ in length."""


class PartitionList:
    """The runs of rows of one collection, in order, each a Dask `Delayed`."""

    def __init__(self, collection: Any, *, optimise: bool = False) -> None:
        collection = whole_rows(collection)
        pieces = collection.to_delayed(optimize_graph=optimise)
        self.delayed: list[Any] = list(pieces.ravel() if is_array(collection) else pieces)
        self.lengths: Sequence[int] | None = None
        if is_array(collection) and not np.isnan(collection.shape[0]):
            self.lengths = collection.chunks[0]

    def cut(self, lengths: Sequence[int]) -> list[Any]:
        """The same rows, in pieces of these lengths. Dask's own `rechunk` would lose the index."""
        assert self.lengths is not None
        if tuple(lengths) == tuple(self.lengths):
            return self.delayed
        starts = np.array([0, *accumulate(self.lengths)])
        pieces = []
        for start, stop in _bounds(lengths):
            first = min(int(starts.searchsorted(start, "right")), len(self.delayed)) - 1
            last = max(int(starts.searchsorted(stop, "left")), first + 1)
            slices = [
                delayed(_slice)(self.delayed[at], max(start - starts[at], 0), stop - starts[at])
                for at in range(first, last)
            ]
            pieces.append(delayed(_concatenate)(*slices))
        return pieces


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
        self._lazy = {name: PartitionList(values) for name, values in beside.items() if is_dask_collection(values)}
        self._local = {name: _in_memory(values, name) for name, values in beside.items() if name not in self._lazy}
        check_row_order(None, **self._local)
        # Optimising reads only the columns that are used. But optimised apart, X and y would share no work.
        self._X = PartitionList(X, optimise=not self._lazy)
        self._doubts = self._find_doubts(X)
        # Counting unknown lengths costs a pass, so first trust that as many partitions means the same rows.
        if self._local or any(self._is_cut_otherwise(column) for column in self._lazy.values()):
            self._columns = self._cut_to_match()
        else:
            self._columns = {name: column.delayed for name, column in self._lazy.items()}

    def gather(
        self, work: Callable[..., Any], merge: Callable[[Result, Result], Result], numbering: RowNumbering | None = None
    ) -> Result:
        """Merge `work(where, X, **beside)` over the partitions in order, in a tree, on the current scheduler."""
        try:
            reply = self._compute(work, merge, numbering)
        except MisalignedError:
            self._columns = self._cut_to_match()
            reply = self._compute(work, merge, numbering)
        for name, comparison in reply.comparisons.items():
            comparison.check(name, self._doubts[name])
        return reply.result

    def _compute(
        self, work: Callable[..., Result], merge: Callable[[Result, Result], Result], numbering: RowNumbering | None
    ) -> "Reply[Result]":
        run = delayed(partial(_run, work, self._doubts), traverse=False)
        level = [
            run(f"partition {at}", X, {name: pieces[at] for name, pieces in self._columns.items()})
            for at, X in enumerate(self._X.delayed)
        ]
        if numbering:
            finish = delayed(partial(_finish, numbering.finish), traverse=False)
            level = list(map(finish, level, _first_rows(level, numbering)))
        merge_all = delayed(partial(reduce, partial(_merge, merge)), traverse=False)
        while len(level) > 1:
            level = [merge_all(level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        reply: Reply[Result] = level[0].compute()
        return reply

    def rows_where(self, choose: Callable[..., Any]) -> tuple[Any, dict[str, Any]]:
        """X and each column beside it, as lazy collections of the rows in the mask `choose(where, X, **beside)`."""
        masks = [
            delayed(choose)(f"partition {at}", X, **{name: pieces[at] for name, pieces in self._columns.items()})
            for at, X in enumerate(self._X.delayed)
        ]

        def chosen(pieces: list[Any], whole: Any) -> Any:
            return _collection(list(map(delayed(_take), pieces, masks)), without_rows(whole))

        beside = {name: chosen(pieces, self.beside[name]) for name, pieces in self._columns.items()}
        return chosen(self._X.delayed, self.X), beside

    @property
    def lengths(self) -> Sequence[int] | None:
        """The lengths of X's partitions, if they are known."""
        return self._X.lengths

    def _find_doubts(self, X: Any) -> dict[str, Doubt]:
        """Refuses at once a column that no index could vouch for."""
        doubts = {}
        lineage = Lineage.of(self._X.delayed[0]) if self.beside else Lineage()
        for name, values in self.beside.items():
            lazy = self._lazy.get(name)
            doubts[name] = lineage.doubt(Lineage.of(lazy.delayed[0]) if lazy else Lineage())
            indexed = not is_array(values) if lazy else index_of(values) is not None
            if doubts[name] is Doubt.SHUFFLED_APART and (is_array(X) or not indexed):
                raise unverifiable(name)
        return doubts

    def _is_cut_otherwise(self, column: PartitionList) -> bool:
        if self._X.lengths is None or column.lengths is None:
            return len(column.delayed) != len(self._X.delayed)
        return column.lengths != self._X.lengths

    def _count(self, *others: PartitionList) -> Sequence[int]:
        """The lengths of X's partitions. One pass finds them and any others' that are unknown."""
        unknown = [pieces for pieces in (self._X, *others) if pieces.lengths is None]
        if not unknown:
            return self._X.lengths or ()
        counted = delayed([[delayed(_length)(piece) for piece in pieces.delayed] for pieces in unknown]).compute()
        for pieces, lengths in zip(unknown, counted, strict=True):
            pieces.lengths = tuple(lengths)
        return self._X.lengths or ()

    def _cut_to_match(self) -> dict[str, list[Any]]:
        lengths = self._count(*self._lazy.values())
        columns = {}
        for name in self.beside:
            lazy = self._lazy.get(name)
            rows = sum(lazy.lengths or ()) if lazy else _length(self._local[name])
            if rows != sum(lengths):
                raise ValueError(f"lengths differ: X has {sum(lengths)} rows, but {name} has {rows}")
            if lazy:
                columns[name] = lazy.cut(lengths)
            else:
                slices = (_slice(self._local[name], start, stop) for start, stop in _bounds(lengths))
                columns[name] = [delayed(piece, traverse=False) for piece in slices]
        return columns


class Reply(NamedTuple, Generic[Result]):
    """What comes back from some partitions."""

    result: Result
    comparisons: dict[str, IndexComparison]  # for each column that has an index, if X has one


def _run(
    work: Callable[..., Result], doubts: Mapping[str, Doubt], where: str, X: Any, beside: dict[str, Any]
) -> Reply[Result]:
    comparisons = {}
    for name, values in beside.items():
        if _length(values) != _length(X):
            raise MisalignedError(f"lengths differ in {where}")
        if index_of(X) is not None and index_of(values) is not None:
            comparisons[name] = IndexComparison.of(X.index, values.index, doubts[name])
    return Reply(work(where, X, **beside), comparisons)


def _first_rows(replies: list[Any], numbering: RowNumbering) -> Iterable[Any]:
    """Unknown counts are passed along within the one computation, so that no partition is read twice."""
    count = delayed(partial(_used, numbering.used), traverse=False)
    return accumulate(numbering.known or map(count, replies[:-1]), initial=0)


def _used(used: Callable[[Any], int], reply: Reply[Any]) -> int:
    return used(reply.result)


def _finish(finish: Callable[[Any, int], Result], reply: Reply[Any], first_row: int) -> Reply[Result]:
    return Reply(finish(reply.result, first_row), reply.comparisons)


def _merge(merge: Callable[[Result, Result], Result], left: Reply[Result], right: Reply[Result]) -> Reply[Result]:
    comparisons = {name: each.merge(right.comparisons[name]) for name, each in left.comparisons.items()}
    return Reply(merge(left.result, right.result), comparisons)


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


def _in_memory(values: Any, name: str) -> Any:
    return as_array(values, name) if name in NUMERIC and index_of(values) is None else values


def _bounds(lengths: Sequence[int]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(lengths, initial=0)))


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
