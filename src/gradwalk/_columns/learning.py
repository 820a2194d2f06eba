"""What a recipe learns from the rows that are used: each category's levels, means to impute, and distributions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.cells import Kind
from .batch import Batch, name_of
from .encoder import transformed_rows
from .functions import Distribution
from .levels import Naming, Spellings, name_levels
from .plan import TablePlan, complete_rows
from .profile import Contents
from .recipe import Input
from .row_counts import RowCounts
from .texts import Mask

Namings = Mapping[str, Naming]  # by key, for each category and label


def count_rows(plan: TablePlan, namings: Namings, batch: Batch) -> RowCounts:
    """Features learn only from rows of positive weight. Labels are found in every row that is used."""
    roles, encoding = plan.roles, plan.read_numbers(batch)
    texts = {key: batch.text(key).distinct() for key in namings}
    imputed = [source for source in plan.inputs if source.kind != "category"] if roles.impute else []
    holes = {source.name: encoding.missing.pop(source.name) for source in imputed if source.name in encoding.missing}
    if not roles.impute:
        for key, text in texts.items():
            if (cells := namings[key].missing(text.cells)).any() and (rows := text.by_row(cells)).any():
                encoding.missing[key] = rows
    (_, chosen), row_counts = complete_rows(encoding)

    used = weights = None
    if row_counts.rows_dropped:
        used = weights = np.zeros(len(batch), np.bool_)
        used[chosen] = True
    if (given := encoding.by_role.get("sample_weight")) is not None:
        weights = given if used is None else np.where(used, given, 0)
    counted = slice(None) if weights is None else np.flatnonzero(weights > 0)

    categories = [source.name for source in plan.inputs if source.kind == "category"]
    spellings = {key: Spellings.of(texts[key], weights) for key in categories}
    labels = {
        key: spellings[key] if key in spellings and given is None else Spellings.of(texts[key], used)
        for key in roles.labels.values()
    }
    distributions = {}
    for source in plan.inputs if roles.bases else ():
        for name, transforms in roles.bases:
            if source.name == name and source.kind != "category":
                values = transformed_rows(batch, name, encoding[source][counted], transforms, counted)
                distributions[name, transforms] = Distribution.of(values[~np.isnan(values)])
    return replace(
        row_counts,
        filled=+Counter({key: int(np.count_nonzero(rows[counted])) for key, rows in holes.items()}),
        spellings=spellings,
        labels=labels,
        sums={source.name: _sums(encoding[source], weights, holes.get(source.name)) for source in imputed},
        distributions=distributions,
    )


def _sums(values: NDArray[Any], weights: NDArray[Any] | None, missing: Mask | None) -> NDArray[Any]:
    if missing is not None:
        values = np.where(missing, 0, values)
        weights = ~missing if weights is None else np.where(missing, 0, weights)
    if weights is None:
        return np.array([values.sum(dtype=np.float64), len(values)])
    return np.array([np.multiply(values, weights, dtype=np.float64).sum(), weights.sum()])


def counts_from_profile(plan: TablePlan, namings: Namings, contents: Mapping[str, Contents]) -> RowCounts | None:
    """If the profile shows that every row is used, and lists every level, there is nothing more to read."""
    roles = plan.roles
    if roles.impute or roles.bases or (namings and "sample_weight" in roles.keys):
        return None
    numeric = {source.name for source in plan.inputs if source.kind != "category"}
    numeric.update(key for role, key in roles.keys.items() if role not in roles.labels)
    if any(contents[key].counts.missing or contents[key].counts.texts for key in numeric & contents.keys()):
        return None
    spellings = {}
    for key, naming in namings.items():
        found = contents[key]
        if not ((sketch := found.counts.text) and sketch.whole):
            return None
        if found.by_kind[Kind.BLANK] or (naming.numeric and found.by_kind[Kind.MISSING]):
            return None
        spellings[key] = Spellings((sketch.values,), (sketch.counts,))
    return RowCounts((), spellings=spellings, labels=spellings)


def learn(plan: TablePlan, namings: Namings, row_counts: RowCounts) -> TablePlan:
    """With the levels of its categories and labels, and any values to impute."""
    roles = plan.roles

    def learnt(source: Input) -> Input:
        name = source.name
        if source.kind != "category":
            total, weight = row_counts.sums[name]
            return source._replace(fill=float(total / weight) if weight else 0.0)
        baseline = roles.baselines.get(name)
        if levels := name_levels(name, row_counts.spellings[name], namings[name], roles.rules, roles.impute, baseline):
            return source._replace(levels=levels)
        raise ValueError("no row has a positive sample weight")

    inputs = tuple(learnt(source) if roles.impute or source.kind == "category" else source for source in plan.inputs)
    known = {source.name: source.levels for source in inputs if source.levels} if roles.labels else {}
    labels = {}
    for role, key in roles.labels.items():
        in_sorted_order = namings[key].order is None and key not in roles.baselines
        if key in known and in_sorted_order and "sample_weight" not in roles.keys:
            labels[role] = known[key]
        else:
            naming = namings[key]._replace(order=None)
            labels[role] = name_levels(name_of(key), row_counts.labels[key], naming, roles.rules, roles.impute)
    return replace(plan, inputs=inputs, labels=labels)
