"""From a table's profile to its recipe. It is the same for every source, which has only to `sweep` its batches."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._io.cells import Kind
from .._io.names import show, show_all
from .batch import Batch, each, name_of
from .census import Census
from .design import Rows, build, joined
from .encoder import Encoding, any_of, numbers, sample_weights, transformed_rows
from .formula import Call
from .functions import Distribution
from .levels import Levels, Naming, Spellings, name_levels
from .profile import Contents, Counts, Profile
from .recipe import Input, Recipe
from .roles import Roles
from .terms import code_terms

Sweep: TypeAlias = Callable[[Callable[[Batch], Any], Callable[[Any, Any], Any]], Any]  # merges work over all batches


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
class Plan:
    """What each column is. Until the census is in, its categories have no levels, and it has no recipe."""

    roles: Roles
    inputs: tuple[Input, ...]
    target: Input
    namings: dict[str, Naming]  # for each category and label
    labels: dict[str, Levels]  # by role
    recipe: Any = None
    fit_bias: bool = True

    def _numbers(self, batch: Batch) -> Encoding:
        """With the target, the sample weights, and the inputs that are not categories."""
        roles, encoding = self.roles, Encoding(batch)
        for source in encoding.outside_matrix(self.inputs):
            if source.kind != "category":
                encoding.add(source, roles.rules)
        read = {"y": numbers(batch, self.target, roles.rules, remedies="")}
        if "sample_weight" in roles.keys:
            read["sample_weight"] = sample_weights(batch, roles.keys["sample_weight"], roles.rules)
        for role, column in read.items():
            encoding.arrays[role, "role"] = column.values
            if column.missing:
                encoding.missing[roles.keys[role]] = np.isnan(column.values)
        return encoding

    def take_census(self, batch: Batch) -> Census:
        roles, encoding = self.roles, self._numbers(batch)
        texts = {key: batch.text(key) for key in self.namings}
        for key, text in {} if roles.impute else texts.items():
            if (cells := self.namings[key].missing(text.cells)).any() and (rows := text.by_row(cells)).any():
                encoding.missing[key] = rows
        numeric = [source for source in self.inputs if source.kind != "category"] if roles.impute else []
        gaps = {source.name: encoding.missing.pop(source.name) for source in numeric if source.name in encoding.missing}
        lost = any_of(encoding.missing.values())
        used = None if lost is None else ~lost
        weights = encoding.arrays.get(("sample_weight", "role"), used)
        if used is not None and weights is not used:
            weights = np.where(used, weights, 0)
        counted = slice(None) if weights is None else np.flatnonzero(weights > 0)

        categories = {source.name for source in self.inputs if source.kind == "category"}
        spellings = {key: Spellings.of(texts[key], weights) for key in categories}
        spellings |= {f"{role}\0": Spellings.of(texts[key], used) for role, key in roles.labels.items()}
        sums = {source.name: _sums(encoding[source], weights, gaps.get(source.name)) for source in numeric}
        filled = Counter({key: int(np.count_nonzero(rows[counted])) for key, rows in gaps.items()})
        distributions = {}
        for call in {
            call for calls in (roles.formula.products if roles.formula else ()) for call in calls if call.basis
        }:
            for source in self.inputs:
                if source.name == call.column and source.kind != "category":
                    values = transformed_rows(batch, source.name, encoding[source][counted], call.transforms, counted)
                    distributions[call.column, call.transforms] = Distribution.of(values[~np.isnan(values)])
        census = _count(encoding)[1]
        return replace(census, filled=+filled, spellings=spellings, sums=sums, distributions=distributions)

    def encode(self, batch: Batch, threaded: bool = False) -> tuple[Rows, Census]:
        """The rows that are used. One of no weight may have a level that is unseen, which then gives it no feature."""
        encoding = self._numbers(batch)
        categories = [source for source in encoding.outside_matrix(self.inputs) if source.kind == "category"]
        each(lambda source: encoding.add(source, self.roles.rules), categories, threaded)
        for role, key in self.roles.labels.items():
            codes = self.labels[role].codes(batch.text(key), batch.decimal, self.roles.rules)
            encoding.arrays[role, "role"] = codes
            if (codes == -1).any():
                encoding.missing[key] = codes == -1
        chosen, census = _count(encoding)
        return Rows(encoding, chosen), census

    def examples(self, pieces: list[Rows]) -> Examples:
        def column(role: str) -> list[NDArray[Any]]:
            return [encoding.arrays[role, "role"][chosen] for encoding, chosen in pieces]

        key, transforms = self.target.name, self.recipe.target_transforms
        targets = zip(column("y"), pieces, strict=True)
        y = joined(
            [transformed_rows(rows.encoding.batch, key, values, transforms, rows.chosen) for values, rows in targets]
        )
        s = np.asarray(joined(column("sample_weight")), np.float64) if "sample_weight" in self.roles.keys else None
        labels = {role: joined(column(role)) for role in self.labels}
        return Examples(build(self.recipe, pieces), np.asarray(y, np.float64), s, labels)

    def label_values(self) -> dict[str, Any]:
        return {role: levels.values() for role, levels in self.labels.items()}

    def report(self, census: Census, complete: bool) -> None:
        census.report(complete, imputable=not census.missing.keys() <= set(self.roles.keys.values()))


def _count(encoding: Encoding) -> tuple[Any, Census]:
    if (lost := any_of(encoding.missing.values())) is None:
        return slice(None), Census((len(encoding.batch),))
    chosen = np.flatnonzero(~lost)
    missing = Counter({key: int(np.count_nonzero(rows)) for key, rows in encoding.missing.items()})
    return chosen, Census((len(chosen),), len(lost) - len(chosen), missing)


def _sums(values: NDArray[Any], weights: NDArray[Any] | None, missing: NDArray[np.bool_] | None) -> NDArray[Any]:
    if missing is not None:
        values, weights = np.where(missing, 0, values), ~missing if weights is None else np.where(missing, 0, weights)
    if weights is None:
        return np.array([values.sum(dtype=np.float64), len(values)])
    return np.array([np.multiply(values, weights, dtype=np.float64).sum(), weights.sum()])


def make_plan(roles: Roles, profile: Profile, sweep: Sweep, coding: Coding) -> tuple[Plan, Census | None]:
    """The census is None where the profile shows that every row can be used, and all else that a census would."""
    contents = _contents(roles, profile, sweep)
    inputs, left_out = _inputs(roles, contents)
    target = _target(roles, contents)
    texts = [source.name for source in inputs if source.kind == "category"] + [*roles.labels.values()]
    empty = Contents("", Counts(), profile, roles.rules)
    plan = Plan(
        roles, inputs, target, {key: contents.get(key, empty).naming(key in roles.as_text) for key in texts}, {}
    )
    known = _census_from_profile(plan, contents)
    census = known or sweep(plan.take_census, Census.merge)
    if not (known or census.rows):
        plan.report(census, complete=False)

    def complete(source: Input) -> Input:
        if source.kind == "category":
            naming, baseline = plan.namings[source.name], roles.baselines.get(source.name)
            levels = name_levels(
                source.name, census.spellings[source.name], naming, roles.rules, roles.impute, baseline
            )
            if not levels:
                raise ValueError("no row has a positive sample weight")
            return source._replace(levels=levels)
        total, weight = census.sums[source.name]
        return source._replace(fill=float(total / weight) if weight else 0.0)

    inputs = tuple(complete(source) if roles.impute or source.kind == "category" else source for source in inputs)
    labels = {
        role: name_levels(
            name_of(key),
            census.spellings[f"{role}\0"],
            plan.namings[key]._replace(order=None),
            roles.rules,
            roles.impute,
        )
        for role, key in roles.labels.items()
    }
    weight = roles.keys.get("sample_weight")
    fit_bias = coding.fit_bias and (roles.formula is None or roles.formula.has_bias)
    recipe = Recipe(
        inputs,
        code_terms(roles, inputs, census, fit_bias, coding.penalised),
        name_of(target.name),
        roles.names,
        weight if weight in roles.positions else None,
        roles.rules,
        left_out,
        target_transforms=roles.formula.target.transforms if roles.formula and roles.formula.target else (),
        target_unit=target.unit,
    )
    for other in [Coding(fit_bias=False), Coding(penalised=True)] if coding.features else []:
        if recipe.width < coding.features:
            recipe = replace(recipe, products=code_terms(roles, inputs, census, other.fit_bias, other.penalised))
    if not (recipe.products and recipe.width):
        raise ValueError("no feature is left: every category has only one level in the rows that are used")
    return replace(plan, inputs=inputs, labels=labels, recipe=recipe, fit_bias=fit_bias), None if known else census


def _contents(roles: Roles, profile: Profile, sweep: Sweep) -> dict[str, Contents]:
    def understood(profile: Profile) -> dict[str, Contents]:
        irregular = {key: counts for key, counts in profile.columns.items() if any(counts[:5])}
        return {key: Contents(name_of(key), counts, profile, roles.rules) for key, counts in irregular.items()}

    contents = understood(profile)
    if mixed := [key for key, found in contents.items() if found.mixed]:
        contents |= understood(sweep(partial(_profile_as_text, mixed), Profile.merge))
    return contents


def _profile_as_text(keys: Iterable[str], batch: Batch) -> Profile:
    return Profile.of(Batch(batch.places, batch.decimal, {key: batch.text(key) for key in keys}), frozenset())


def _inputs(roles: Roles, contents: dict[str, Contents]) -> tuple[tuple[Input, ...], dict[str, str]]:
    calls: Iterable[Call] = (call for calls in roles.formula.products for call in calls) if roles.formula else ()
    ways = dict.fromkeys(
        [(call.column, call.categorical) for call in calls] or [(name, False) for name in roles.candidates]
    )
    inputs: dict[tuple[str, str], Input] = {}
    left_out = dict.fromkeys(roles.row_names, "row names")
    for name, in_c in ways:
        verdict: Input | str = Input(name)
        if name in contents:
            categorical = in_c or name in roles.categorical
            verdict = contents[name].decide(name in roles.named, categorical, roles.impute, roles.date_format)
        if isinstance(verdict, str):
            left_out[name] = verdict
        else:
            inputs[name, verdict.kind] = verdict
    if not inputs:
        reasons = "".join(f"; {show(name)} is left out ({why})" for name, why in list(left_out.items())[:10])
        advice = "; name a column in features= / --features to use it anyway" if left_out else ""
        raise ValueError(f"no column is left to predict {show(name_of(roles.keys['y']))} from{reasons}{advice}")
    for name in roles.baselines:
        if (name, "category") not in inputs:
            raise ValueError(f"baseline: column {show(name)} is not one of the model's categories; see categorical=")
    return tuple(inputs.values()), left_out


def _target(roles: Roles, contents: dict[str, Contents]) -> Input:
    for role, part, option in (("y", "target", "y= / --target"), ("sample_weight", "sample weight", "sample_weight=")):
        found = contents.get(key := roles.keys.get(role, "\0"))
        if found and key in roles.positions and not found.amounts:
            raise ValueError(
                f"the {part} {show(key)} does not hold numbers;"
                f" choose one with {option} from the columns {show_all(roles.names)}"
            )
    found = contents.get(key := roles.keys["y"])
    return Input(key, unit=found.unit if found else "")


def _census_from_profile(plan: Plan, contents: dict[str, Contents]) -> Census | None:
    roles = plan.roles
    has_basis = roles.formula and any(call.basis for calls in roles.formula.products for call in calls)
    if roles.impute or has_basis or (plan.namings and "sample_weight" in roles.keys):
        return None
    numeric = {source.name for source in plan.inputs if source.kind != "category"}
    numeric |= {plan.target.name, roles.keys.get("sample_weight", "\0")}
    if any(contents[key].counts.missing or contents[key].counts.texts for key in numeric & contents.keys()):
        return None
    spellings = {}
    for key, naming in plan.namings.items():
        found = contents.get(key)
        if not (found and (sketch := found.counts.text) and sketch.whole):
            return None
        if found.tally[Kind.BLANK] or (naming.numeric and found.tally[Kind.MISSING]):
            return None
        spellings[key] = Spellings((sketch.values,), (sketch.counts,))
    return Census((), spellings=spellings | {f"{role}\0": spellings[key] for role, key in roles.labels.items()})
