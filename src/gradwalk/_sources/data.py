"""Whatever the user passed, opened as a source of rows. Heavy libraries load only if the input needs them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from .._columns.options import ColumnOptions
from .._io.names import show
from .._plain.spelling import option
from .._rows.arrays import as_column, as_matrix
from .._rows.blocks import Block
from .._rows.source import Source
from .._rows.timeline import TIME, Timeline
from .._runtime.pairing import check_row_order
from .labels import as_labels, coded, label_options
from .memory import InMemory
from .table import table_source

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

COLUMN_OPTIONS = ColumnOptions.__annotations__


def is_dask(X: object) -> bool:
    return hasattr(X.__class__, "__dask_graph__")


def is_file(X: Any) -> bool:
    """Whether X is a path, a list that looks like paths, or what `scan` returns. No file reader is loaded."""
    if isinstance(X, list | tuple):
        return bool(X) and _are_paths(X)
    return isinstance(X, str | os.PathLike) or type(X).__module__ == "gradwalk._io.sources"


def is_table(X: Any) -> bool:
    """Whether X has named columns: files, a dict of columns, a list of dicts, a frame, or any Arrow stream."""
    kind = type(X)
    if kind in (list, tuple):
        return bool(X) and type(X[0]) not in (list, float, int) and (isinstance(X[0], Mapping) or _are_paths(X))
    if kind is np.ndarray or kind is float or kind is int:
        return False
    if hasattr(kind, "tocsr"):  # SciPy's dictionary of keys is a dict too
        return False
    if kind is dict or any(hasattr(kind, name) for name in ("columns", "read_next_batch", "to_batches", "fetchall")):
        return True
    if kind.__module__ == "gradwalk._io.table":
        return True
    is_stream = hasattr(kind, "__arrow_c_stream__") and not hasattr(kind, "__array__")  # and not one column
    return is_stream or isinstance(X, Mapping) or is_file(X)


def _are_paths(items: Sequence[Any]) -> bool:
    """Whether these look like paths. Bare words or numerals are far more often numbers gone wrong."""
    return all(isinstance(item, str | os.PathLike) for item in items) and any(
        not isinstance(item, str) or os.path.exists(item) or os.path.splitext(item)[1][1:2].isalpha() for item in items
    )


def named_as_table(X: Any, y: Any) -> Any:
    """X as a frame if it is a named column beside its targets, and otherwise as it is."""
    return X.to_frame() if hasattr(type(X), "to_frame") and X.name not in (None, "") and y is not None else X


def array_source(X: Any, y: Any, sample_weight: Any) -> InMemory:
    """The source of a bare matrix, with its checked targets and weights."""
    check_row_order(X, y=y, sample_weight=sample_weight)
    X = as_matrix(X)
    if not (n := X.shape[0]):
        raise ValueError("X has no rows")
    if y is None or isinstance(y, str):
        raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
    s = None if sample_weight is None else as_column(sample_weight, "sample_weight", n)
    return InMemory(Block.of(X, as_column(y, "y", n), s))


class TableFindings(Protocol):
    """What reading a table's columns found out."""

    @property
    def recipe(self) -> "Recipe | None": ...
    @property
    def rows_dropped(self) -> int: ...
    @property
    def missing_counts(self) -> Mapping[str, int]: ...


class TableFacts(NamedTuple):
    """The findings for one model's part of a table that was read for several."""

    recipe: "Recipe | None"
    rows_dropped: int = 0
    missing_counts: Mapping[str, int] = {}


@dataclass
class Data:
    """Training rows. Leaving the `with` block frees any temporary file."""

    source: Source
    table: TableFindings | None = None
    fit_bias: bool = True  # as it was asked for, unless a formula has no intercept
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # role → the label that each code stands for
    # For Dask: from a role and a label's code, a lazy X of those rows and its part of what was given beside it
    rows_labelled: Callable[[str, int], tuple[Any, dict[str, Any]]] | None = None
    timeline: Timeline | None = None  # if the rows have times
    close: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def refuse_formula_as_data(X: Any, y: Any) -> None:
    """Tell the right order to a caller who put the formula first, as in R and statsmodels."""
    if not (isinstance(X, str) and "~" in X) or os.path.exists(X):
        return
    is_followed_by_table = os.path.exists(y) if isinstance(y, str) else hasattr(y, "columns") or isinstance(y, dict)
    if is_followed_by_table or "~ " in X:
        raise ValueError(f"{show(X)} is a formula: the table comes first, and then {option('formula', X)}")


def open_data(
    X: Any, y: Any, options: Mapping[str, Any], *, fit_bias: bool = True, complete: bool = False, features: int = 0
) -> Data:
    """The training rows in X, as a source with its labels and what reading found out.

    A table's rows with missing values are left out with a warning, or are an error if it must be `complete`.
    How categories are coded depends on `fit_bias` and on any penalty in the `options`, or on a number of `features`
    that is known already.
    """
    refuse_formula_as_data(X, y)
    sample_weight, labels, fit_bias = options.get("sample_weight"), label_options(options), bool(fit_bias)
    columns = {name: value for name, value in options.items() if name in COLUMN_OPTIONS and value is not None}
    if columns.get("impute") is False:
        del columns["impute"]
    X = named_as_table(X, y)
    table = is_table(X)
    if columns and not table:
        raise ValueError(f"{option(min(columns))} applies to the columns of a table, and X is not one")
    if not (table or is_dask(X)):
        source = array_source(X, y, sample_weight)
        if not labels:
            return Data(source, None, fit_bias)
        check_row_order(X, y=y, **labels)
        distinct, codes = {}, {}
        for role, values in labels.items():
            distinct[role], codes[role] = coded(as_labels(values, role, int(source.rows)))
        source.whole.labels = codes
        timeline = Timeline(distinct[TIME], np.bincount(codes[TIME])) if TIME in codes else None
        return Data(InMemory(source.whole), None, fit_bias, distinct, timeline=timeline)

    from .._columns.plan import Coding

    given = {role: value for role, value in {"y": y, "sample_weight": sample_weight}.items() if value is not None}
    coding = Coding(fit_bias, penalised=bool(options.get("l1") or options.get("l2")), features=features)
    if is_dask(X):
        from .dask import OnCluster

        cluster = OnCluster(X, given | labels, columns, coding, complete)
        return Data(cluster, cluster, cluster.fit_bias, cluster.labels, cluster.rows_labelled, cluster.timeline)

    from .._columns.training import prepare

    check_row_order(X, **given, **labels)
    training = prepare(X, given | labels, columns, coding, complete)
    try:
        plan, rows = training.plan, table_source(training)
        return Data(rows, training, plan.fit_bias, plan.label_values(), None, plan.timeline, training.close)
    except BaseException:
        training.close()
        raise
