"""A plan: what each column of a training table is, and so which rows of a batch can be used, and as what."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .batch import Batch, each
from .design import ChosenRows, build, joined
from .encoder import Encoding, any_of, numbers, sample_weights, transformed_rows
from .levels import MISSING, Levels
from .recipe import Input
from .roles import Roles
from .row_counts import RowCounts


class Examples(NamedTuple):
    """Rows to train on."""

    X: Any
    y: NDArray[Any]
    s: NDArray[Any] | None
    labels: dict[str, NDArray[np.int32]]


class Coding(NamedTuple):
    """What decides which categories have a baseline."""

    fit_bias: bool = True
    penalised: bool = False
    features: int = 0  # if the weights are given, whichever coding has this many


@dataclass(frozen=True)
class TablePlan:
    """Until the rows are counted, its categories have no levels, and it has neither labels nor a recipe."""

    roles: Roles
    inputs: tuple[Input, ...]
    target: Input
    labels: dict[str, Levels] = field(default_factory=dict)  # by role
    recipe: Any = None
    fit_bias: bool = True

    def read_numbers(self, batch: Batch) -> Encoding:
        """The target, the sample weights, and the inputs that are not categories."""
        roles, encoding = self.roles, Encoding(batch)
        for source in encoding.outside_matrix(self.inputs):
            if source.kind != "category":
                encoding.add(source, roles.rules)
        read = {"y": numbers(batch, self.target, roles.rules, remedies="")}
        if "sample_weight" in roles.keys:
            read["sample_weight"] = sample_weights(batch, roles.keys["sample_weight"], roles.rules)
        for role, column in read.items():
            encoding.by_role[role] = column.values
            if column.missing:
                encoding.missing[roles.keys[role]] = np.isnan(column.values)
        return encoding

    def encode(self, batch: Batch, threaded: bool = False) -> tuple[ChosenRows, RowCounts]:
        """The rows that are used. One of no weight may have a level that is unseen, which then gives it no feature."""
        rules, encoding = self.roles.rules, self.read_numbers(batch)
        categories = [source for source in self.inputs if source.kind == "category"]
        each(lambda source: encoding.add(source, rules), categories, threaded)
        for role, key in self.roles.labels.items():
            if any(source.levels is self.labels[role] for source in categories):
                encoding.by_role[role] = encoding.arrays[key, "category"]
                continue
            encoding.by_role[role] = self.labels[role].codes(batch.text(key), batch.decimal, rules)
            if (missing := encoding.by_role[role] == MISSING).any():
                encoding.missing[key] = missing
        return complete_rows(encoding)

    def examples(self, pieces: list[ChosenRows]) -> Examples:
        def column(role: str) -> NDArray[Any]:
            return np.asarray(joined([encoding.by_role[role][chosen] for encoding, chosen in pieces]))

        key, transforms = self.target.name, self.recipe.target_transforms
        targets = [
            transformed_rows(encoding.batch, key, encoding.by_role["y"][chosen], transforms, chosen)
            for encoding, chosen in pieces
        ]
        y = np.asarray(joined(targets), np.float64)
        s = np.asarray(column("sample_weight"), np.float64) if "sample_weight" in self.roles.keys else None
        return Examples(build(self.recipe, pieces), y, s, {role: column(role) for role in self.labels})

    def label_values(self) -> dict[str, Any]:
        return {role: levels.values() for role, levels in self.labels.items()}

    def report(self, row_counts: RowCounts, complete: bool) -> None:
        row_counts.report(complete, imputable=not row_counts.missing.keys() <= set(self.roles.keys.values()))


def complete_rows(encoding: Encoding) -> tuple[ChosenRows, RowCounts]:
    if (lost := any_of(encoding.missing.values())) is None:
        return ChosenRows(encoding, slice(None)), RowCounts((len(encoding.batch),))
    chosen = np.flatnonzero(~lost)
    missing = Counter({key: int(np.count_nonzero(rows)) for key, rows in encoding.missing.items()})
    return ChosenRows(encoding, chosen), RowCounts((len(chosen),), len(lost) - len(chosen), missing)
