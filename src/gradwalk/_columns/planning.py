"""From a table's profile to its plan. It is the same for every source, which has only to `sweep` its batches."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from .._io.names import show, show_all
from .batch import Batch, name_of
from .learning import count_rows, counts_from_profile, learn
from .plan import Coding, TablePlan
from .profile import Contents, Profile
from .recipe import Input, Recipe
from .roles import Roles
from .row_counts import RowCounts
from .terms import code_terms

Sweep: TypeAlias = Callable[[Callable[[Batch], Any], Callable[[Any, Any], Any]], Any]  # merges work over all batches


def make_plan(roles: Roles, profile: Profile, sweep: Sweep, coding: Coding) -> tuple[TablePlan, RowCounts | None]:
    """The counts are None if no pass was needed for them, as nothing in the profile could cost a row."""
    contents = _contents(roles, profile, sweep)
    target = _target(roles, contents)
    inputs, left_out = _inputs(roles, contents)
    plan = TablePlan(roles, inputs, target)
    texts = [*(source.name for source in inputs if source.kind == "category"), *roles.labels.values()]
    namings = {key: contents[key].naming(key in roles.as_text) for key in texts}
    known = counts_from_profile(plan, namings, contents)
    row_counts = known or sweep(partial(count_rows, plan, namings), RowCounts.merge)
    if not (known or row_counts.rows):
        plan.report(row_counts, complete=False)
    plan = learn(plan, namings, row_counts)

    formula, weight = roles.formula, roles.keys.get("sample_weight")
    fit_bias = coding.fit_bias and (formula is None or formula.has_bias)
    recipe = Recipe(
        plan.inputs,
        code_terms(roles, plan.inputs, row_counts, fit_bias, coding.penalised),
        name_of(target.name),
        roles.names,
        weight if weight in roles.positions else None,
        roles.rules,
        left_out,
        target_transforms=formula.target.transforms if formula and formula.target else (),
        target_unit=target.unit,
    )
    if not (recipe.products and recipe.width):
        raise ValueError("no feature is left: each has a column that is left out, or a category of only one level")
    for wider in (Coding(fit_bias=False), Coding(penalised=True)):
        if recipe.width < coding.features:
            recipe = replace(
                recipe, products=code_terms(roles, plan.inputs, row_counts, wider.fit_bias, wider.penalised)
            )
    return replace(plan, recipe=recipe, fit_bias=fit_bias), None if known else row_counts


def _contents(roles: Roles, profile: Profile, sweep: Sweep) -> dict[str, Contents]:
    """Of every column that holds more than plain numbers."""

    def understood(profile: Profile) -> dict[str, Contents]:
        irregular = {key: counts for key, counts in profile.columns.items() if not counts.is_plain}
        return {key: Contents(name_of(key), counts, profile, roles.rules) for key, counts in irregular.items()}

    contents = understood(profile)
    if mixed := [key for key, found in contents.items() if found.mixed]:
        contents |= understood(sweep(partial(_profile_as_text, mixed), Profile.merge))
    return contents


def _profile_as_text(keys: Iterable[str], batch: Batch) -> Profile:
    return Profile.of(Batch(batch.places, batch.decimal, {key: batch.text(key) for key in keys}), frozenset())


def _inputs(roles: Roles, contents: dict[str, Contents]) -> tuple[tuple[Input, ...], dict[str, str]]:
    """The columns that are used, and the reason for each that is not. A formula may use one both bare and in C()."""
    if roles.formula:
        uses = list(dict.fromkeys((call.column, call.categorical) for call in roles.formula.calls))
    else:
        uses = [(name, False) for name in roles.candidates]
    inputs: dict[tuple[str, str], Input] = {}
    left_out = dict.fromkeys(roles.row_names, "row names")
    for name, declared in uses:
        verdict: Input | str = Input(name)
        if name in contents:
            categorical = declared or name in roles.categorical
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
        key = roles.keys.get(role)
        if key in roles.positions and key in contents and not contents[key].amounts:
            raise ValueError(
                f"the {part} {show(key)} does not hold numbers;"
                f" choose one with {option} from the columns {show_all(roles.names)}"
            )
    key = roles.keys["y"]
    return Input(key, unit=contents[key].unit if key in contents else "")
