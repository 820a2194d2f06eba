"""What `fit_each` returns."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._inference.estimates import LEVEL
from .._inference.student import as_level
from .._model import file
from .._model.model import Model
from .._model.report import without_mathematics
from .._runtime.codec import encode
from .._runtime.numbers import Floats, Indices
from .._runtime.text import listed, printable, with_repeats_numbered
from .._sources.data import is_dask, is_table
from .saved import SavedKey

if TYPE_CHECKING:
    from pandas import DataFrame

    from .._columns.recipe import Recipe

MOST_SHOWN = 30  # models or coefficients, in a notebook
STATISTICS = ("estimate", "std_error", "t", "p", "low", "high")


class TablePart(NamedTuple):
    """One statistic of some models that have the same coefficients."""

    rows: Indices | int  # the models' positions, as a column
    names: list[str]
    values: Floats

    @classmethod
    def of(cls, row: int, model: Model, statistic: str, level: float, blank: Collection[str] = ()) -> Self:
        """One model's part, with NaN for the coefficients that are to be left `blank`."""
        names = with_repeats_numbered(model.estimates.names)
        values = model.estimates.columns(level=level).get(statistic, np.nan)
        return cls(row, names, np.where([name in blank for name in names], np.nan, values))


class Models(Mapping[Any, Model]):
    """A read-only mapping of ordinary models."""

    key_name: str  # what the keys are
    _models: Mapping[Hashable, object]

    def __contains__(self, key: object) -> bool:
        return key in self._models

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    @property
    def failed(self) -> Mapping[Any, str]:
        """Why each group that has no model could not be fitted."""
        return MappingProxyType({})

    def coefficients(self, statistic: str = "estimate", level: float = LEVEL) -> "DataFrame":
        """A row for each model, and a column for each coefficient. It is NaN where a model's rows cannot decide one.

        `statistic` is any column of `Model.coefficients`, such as "std_error". `level` is that of "low" and "high".
        """
        from pandas import DataFrame, Index

        if statistic not in STATISTICS:
            raise ValueError(f"statistic must be one of {', '.join(STATISTICS)}, not {statistic!r:.60}")
        names, values = self.table(statistic, as_level(level))
        return DataFrame(values, Index(list(self), name=self.key_name), names, copy=False)

    def table(self, statistic: str = "estimate", level: float = LEVEL) -> tuple[list[str], Floats]:
        """The coefficients' names, and a row of their values for each model."""
        parts = list(self._parts_of_table(statistic, level))
        names = list(dict.fromkeys(name for _, own, _ in parts for name in own))
        places, table = {name: place for place, name in enumerate(names)}, np.full((len(self), len(names)), np.nan)
        for rows, own, values in parts:
            table[rows, [places[name] for name in own]] = values
        return names, table

    def _parts_of_table(self, statistic: str, level: float) -> Iterator[TablePart]:
        return (TablePart.of(row, model, statistic, level) for row, model in enumerate(self.values()))

    @abstractmethod
    def predict(self, X: Any, *, mean: bool = False) -> Any: ...

    @abstractmethod
    def save(self, path: file.PathOrFile) -> None:
        """Write all the models as one JSON file, which `load` opens."""

    def recipes(self) -> list["Recipe"]:
        """How the models read a table."""
        return [model.recipe for model in self.values()]

    def __repr__(self) -> str:
        failed = f"; {len(self.failed):,} could not be fitted" if self.failed else ""
        return printable(f"{len(self):,} models, one for each {self.key_name}: {listed([*map(str, self)])}{failed}")

    def _repr_html_(self) -> str:
        table = self.coefficients().to_html(
            max_rows=MOST_SHOWN, max_cols=MOST_SHOWN, na_rep="-", float_format="{:.6g}".format, border=0
        )
        return without_mathematics(f"<p>{escape(repr(self))}</p>{table}")


@dataclass(eq=False, repr=False)
class ByTarget(Models):
    """A model for each target."""

    _models: dict[Hashable, Model]
    key_name = "target"

    def __getitem__(self, key: Hashable) -> Model:
        return self._models[key]

    def save(self, path: file.PathOrFile) -> None:
        models = [{"key": encode(SavedKey(key)), **file.document_of(model)} for key, model in self.items()]
        file.write(path, {"by": None, "models": models})

    def predict(self, X: Any, *, mean: bool = False) -> Any:
        """A column of predictions for each target, in order; for one example, a value for each."""
        if is_dask(X):
            from .._sources.dask import side_by_side

            return side_by_side({key: model.predict(X, mean=mean) for key, model in self.items()})
        if is_table(X) and not isinstance(X, Mapping):
            from .tables import hold_for

            X = hold_for(self.recipes(), X).whole()
        return np.stack([model.predict(X, mean=mean) for model in self.values()], axis=-1)
