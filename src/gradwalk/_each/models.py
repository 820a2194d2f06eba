"""What `fit_each` returns."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._inference import coefficients
from .._model.model import Model
from .._runtime.numbers import Floats
from .._runtime.text import listed, printable
from .._sources.data import is_dask, is_table

if TYPE_CHECKING:
    from pandas import DataFrame

    from .._columns.recipe import Recipe

STATISTICS = ("estimate", "std_error", "t", "p", "low", "high")


class TableFacts(NamedTuple):
    """What reading found out, for one model's rows."""

    recipe: "Recipe | None"
    rows_dropped: int
    missing_counts: Mapping[str, int]

    def close(self) -> None:
        """Nothing is held."""


class Models(Mapping[Any, Model]):
    """A read-only mapping of ordinary models."""

    key_name = "target"

    @property
    def failed(self) -> Mapping[Any, str]:
        """Why each group that has no model could not be fitted."""
        return MappingProxyType({})

    def coefficients(self, statistic: str = "estimate") -> "DataFrame":
        """A row for each model, and a column for each coefficient. It is NaN where a model has no such feature.

        `statistic` is any column of `Model.coefficients`, such as "std_error".
        """
        from pandas import DataFrame, Index

        names, values = self.table(statistic)
        return DataFrame(values, Index(list(self), name=self.key_name), names, copy=False)

    def table(self, statistic: str = "estimate") -> tuple[list[str], Floats]:
        """The same, as the names and their values."""
        return gathered(list(self.values()), statistic)

    @abstractmethod
    def predict(self, X: Any) -> Any: ...

    def __repr__(self) -> str:
        failed = f"; {len(self.failed):,} could not be fitted" if self.failed else ""
        return printable(f"{len(self):,} models, one for each {self.key_name}: {listed([*map(str, self)])}{failed}")


def gathered(models: Sequence[Model], statistic: str, first: Sequence[str] = ()) -> tuple[list[str], Floats]:
    if statistic not in STATISTICS:
        raise ValueError(f"statistic must be one of {', '.join(STATISTICS)}, not {statistic!r:.60}")
    each = [coefficients.names(model) for model in models]
    places = {name: at for at, name in enumerate(dict.fromkeys([*first, *(name for names in each for name in names)]))}
    values = np.full((len(models), len(places)), np.nan)
    for row, model, names in zip(values, models, each, strict=True):
        row[[places[name] for name in names]] = coefficients.columns(model).get(statistic, np.nan)
    return list(places), values


class ByTarget(Models):
    def __init__(self, models: dict[Hashable, Model]) -> None:
        self._models = models

    def __getitem__(self, key: Hashable) -> Model:
        return self._models[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def predict(self, X: Any) -> Any:
        """A column for each target, in order; for one example, a value for each."""
        if is_dask(X):
            from .._sources.dask import side_by_side

            return side_by_side({key: model.predict(X) for key, model in self.items()})
        if is_table(X) and not isinstance(X, Mapping):
            from .labels import hold_for

            X = hold_for([model.recipe for model in self.values()], X).whole()
        return np.stack([model.predict(X) for model in self.values()], axis=-1)
