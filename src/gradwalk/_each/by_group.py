"""The models of the groups, and sending new rows to them."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from .._model.model import Model
from .._rows.blocks import Block
from .._rows.labels import rows_by_code
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, Indices
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import listed, printable
from .._sources.data import is_dask, is_table
from .._sources.labels import as_labels, coded
from .._sources.prediction import as_examples
from .models import Models, gathered
from .shared import Shared

if TYPE_CHECKING:
    from .._columns.levels import Levels
    from .._columns.recipe import Recipe
    from .._io.held import HeldTable


class ByGroup(Models):
    def __init__(
        self, by: Any, entries: dict[Hashable, Model | int], shared: Shared | None, failed: dict[Hashable, str]
    ) -> None:
        """An entry that is a number is a problem of `shared`. `by` is as `fit_each` took it."""
        name = by if is_label(by) else getattr(by, "name", None)
        column = name if is_label(name) and name != "" and (name is by or hasattr(by, "to_frame")) else None
        self._column, self._entries, self._shared, self._failed = column, entries, shared, failed
        self.key_name = "group" if column is None else str(column)
        self._made: dict[int, Model] = {}

    @property
    def failed(self) -> Mapping[Any, str]:
        return MappingProxyType(self._failed)

    def __getitem__(self, key: Hashable) -> Model:
        entry = self._entries[key]
        if isinstance(entry, Model):
            return entry
        assert self._shared
        return self._made.get(entry) or self._made.setdefault(entry, self._shared.model(entry))

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _problems(self) -> Indices:
        """Of each group in turn; −1 for one that was fitted alone."""
        return np.array([entry if type(entry) is int else -1 for entry in self._entries.values()], np.intp)

    def _alone(self) -> list[Model]:
        return [entry for entry in self._entries.values() if isinstance(entry, Model)]

    def table(self, statistic: str = "estimate") -> tuple[list[str], Floats]:
        if not self._shared:
            return super().table(statistic)
        problems, first = self._problems(), self._shared.names()
        known = (problems >= 0) & self._shared.knows(statistic, problems)
        labels = list(self)
        names, alone = gathered([self[labels[at]] for at in np.flatnonzero(~known)], statistic, first)
        values = np.full((len(self), len(names)), np.nan)
        values[~known] = alone
        values[known, : len(first)] = self._shared.statistic(statistic, problems[known])
        return names, values

    def predict(self, X: Any, by: Any = None) -> Any:
        """Each row by its group's model. A row whose group has none gives NaN, with a `DataWarning`.

        `by` is a column's name or one label a row. By default it is the column that grouped the training rows.
        For an array, it may also be one label for all the rows.
        """
        if getattr(getattr(X, "index", None), "inferred_type", "") == "string" and not is_table(X):
            X = X.to_dict() if self._column in X.index else X  # a row of a frame
        if is_label(by) and not is_table(X) and by in self:  # one group for all the rows
            return self[by].predict(X)
        by = self._column if by is None else by
        if by is None or (is_label(by) and not is_table(X)):
            raise ValueError("give by, one label a row, to say which group each belongs to")
        if is_dask(X):
            from .._sources.dask import lazily

            if not is_label(by):
                raise ValueError("to predict for a Dask collection, by must name a column of a frame")
            return lazily(X, lambda frame: self.predict(frame, by), 0)
        check_row_order(X, by=by)
        with warnings.catch_warnings(record=True, action="always") as caught:
            predicted, codes = self._for_table(X, by) if is_table(X) else self._for_rows(X, by)
        causes = [str(each.message) for each in caught[:1]]
        causes += [f"{lacking:,} belong to no group that has a model"] if (lacking := int((codes < 0).sum())) else []
        if unpredicted := int(np.isnan(predicted).sum()):
            causes[:0] = [f"no prediction for {unpredicted:,} row(s)"]
        if causes:
            warn("; ".join(causes), DataWarning)
        is_one = isinstance(X, Mapping) and all(np.ndim(value) == 0 for value in X.values())
        return float(predicted[0]) if is_one else predicted

    def _codes(self, by: Any, rows: int) -> Indices:
        """Each row's position in this mapping, or −1."""
        distinct, codes = coded(as_labels(by, "by", rows))
        places = {key: at for at, key in enumerate(self)}
        return np.array([places.get(label, -1) for label in distinct.tolist()], np.intp)[codes]

    def _for_rows(self, X: Any, by: Any) -> tuple[Floats, Indices]:
        models = list(self._entries)
        rows, _ = as_examples(X, len(self[models[0]].weights))
        codes = self._codes(by, rows.shape[0])
        predicted = np.full(len(codes), np.nan)
        self._by_shared(rows, codes, predicted)
        for code, chosen in rows_by_code(codes, self._needing_models()):
            predicted[chosen] = self[models[code]].predict(rows[chosen])
        return predicted, codes

    def _for_table(self, X: Any, by: Any) -> tuple[Floats, Indices]:
        from .._columns.new_rows import encode
        from .labels import hold_for

        recipe = None if self._shared is None else self._shared.recipe or self[next(iter(self))].recipe
        recipes = [*([recipe] if recipe else []), *(model.recipe for model in self._alone())]
        held = hold_for(recipes, X, [by] if is_label(by) else [])
        codes = self._column_codes(held, by, recipes[0]) if is_label(by) else self._codes(by, len(held))
        predicted = np.full(len(held), np.nan)
        first = 0
        problems: Counter[str] = Counter()
        for rows in encode(recipe, held.whole(), features_only=True) if recipe else ():
            problems += rows.problems
            part = slice(first, first + len(rows.usable))
            first = part.stop
            self._by_shared(rows.X, np.where(rows.usable, codes[part], -1), predicted[part])
        if problems:
            warn(printable(listed([f"{cause} ({count:,})" for cause, count in problems.items()])), DataWarning)
        predicted = recipe.restore(predicted) if recipe else predicted
        models = list(self._entries)
        for code, chosen in rows_by_code(codes, self._needing_models()):
            predicted[chosen] = self[models[code]].predict(held.rows(chosen))
        return predicted, codes

    def _column_codes(self, held: "HeldTable", by: Any, recipe: "Recipe") -> Indices:
        from .labels import label_codes, labels_as_batches

        batches = labels_as_batches(held, by, recipe.rules)
        return np.maximum(label_codes(self._levels(), batches, recipe.rules), -1)

    def _levels(self) -> "Levels":
        from .._columns.levels import Levels
        from .._io.arrow import from_texts

        return Levels(
            from_texts([str(key).removesuffix(".0") if type(key) is float else str(key) for key in self]), True
        )

    def _needing_models(self) -> Indices:
        """The groups whose own Model must predict. With a constant feature, it warns of a row where that differs."""
        problems = self._problems()
        partial = np.any(~self._shared.stack.varying[problems], axis=1) if self._shared else True
        return np.flatnonzero((problems < 0) | partial)

    def _by_shared(self, X: Any, codes: Indices, out: Floats) -> None:
        if not self._shared:
            return
        stack, problems = self._shared.stack, np.append(self._problems(), -1)[codes]
        weights = stack.weights[problems]
        if isinstance(X, np.ndarray):
            Block.of(X).refuse_bad_values()
            products = np.einsum("ij,ij->i", X, weights)
        else:
            products = np.asarray(X.tocsr().multiply(weights).sum(axis=1)).ravel()
        np.add(products, stack.bias[problems], out=out, where=problems >= 0)
