"""From a table's profile to its plan. It is the same for every source, which has only to `sweep` its batches."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import IntEnum
from functools import partial
from itertools import chain

import numpy as np

from .._io.names import show
from .._plain.spelling import option
from .._rows.timeline import TIME
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats
from .._runtime.text import listed
from .batch import TALL, Batch, ColumnError, Sweep, name_of
from .computed import Learner
from .encoder import Encoding
from .expression import Among, Column, Expression, columns_in, rewritten
from .formula import Formula
from .levels import Levels, Naming, name_levels
from .plan import Coding, ColumnPlan, TablePlan
from .profile import Contents, LeftOut, Profile
from .recipe import Input, Recipe
from .refusals import MOST_REPORTED, refuse
from .roles import Roles
from .row_counts import RowCounts, count_rows
from .terms import check_without_bias, code_terms
from .times import time_input
from .variables import Use


class Likeness(IntEnum):
    """How a target that was given beside the table stands to the column of its name."""

    UNRELATED = 0
    DERIVED = 1  # such as the column's logarithm
    SAME = 2


def make_plan(
    roles: Roles, profile: Profile, sweep: Sweep, coding: Coding, always_count: bool = False
) -> tuple[TablePlan, RowCounts | None]:
    """The plan, and the counts of its rows. Complete numbers need no pass, and have none unless they `always_count`."""
    contents = _contents(roles, profile, sweep)
    fit_bias = coding.fit_bias and (roles.formula is None or roles.formula.has_bias)
    formula, weight = roles.formula and roles.formula.coded(fit_bias), roles.keys.get("sample_weight")
    errors: dict[str, ColumnError] = {}
    targets = _targets(roles, contents)
    own_target = next(source for source in targets.values() if source.name == roles.keys["y"])
    features, left_out = _features(roles, formula, contents, _namesake(roles, own_target, sweep), errors)
    used = _distinct(features.values()) if formula else tuple(features.values())
    inputs = _distinct([*used, *targets.values()]) if formula else (*used, own_target)
    columns, counted = _column_plan(roles, contents, inputs, sweep, errors, always_count)
    row_counts, used = counted or RowCounts(()), columns.inputs[: len(used)]

    target, factors = own_target, {}
    target_inputs: tuple[Input, ...] = ()
    if formula:
        learnt = {source.key: source for source in columns.inputs}
        learner = Learner({use: learnt[source.key] for use, source in (features | targets).items()}, columns, sweep)
        factors = learner.factors(formula.variables)
        if computed := roles.computed_target:
            target = learner.factors([computed])[computed].input
        if target.expression and columns_in(target.expression) != [Column(roles.keys["y"])]:
            target_inputs = tuple(_by_name(learner.inputs[use]) for use in targets)

    terms = partial(code_terms, formula, factors, used, row_counts)
    marks = {source.decimal for source in columns.inputs if source.decimal}
    recipe = Recipe(
        used,
        terms(coding._replace(fit_bias=fit_bias)),
        name_of(roles.keys["y"]),
        roles.names,
        weight if weight in roles.positions else None,
        replace(roles.rules, decimal=marks.pop()) if len(marks) == 1 else roles.rules,
        {name: each.reason for name, each in left_out.items()},
        target_unit=own_target.unit,
        table_notes=profile.notes,
        coverage=row_counts.coverage(used),
        formula=formula.written_out(name_of(roles.keys["y"]), left_out) if formula else None,
        computed_target=_by_name(target) if target.expression else None,
        target_inputs=target_inputs,
    )
    if roles.fits_only_bias and not fit_bias:
        raise ValueError("with no term and no intercept, the formula leaves nothing to fit")
    if not (any(all(factor.width for factor in term) for term in recipe.products) or roles.fits_only_bias):
        raise ValueError("no feature is left: each has a column that is left out, or a category of only one level")
    if formula and not fit_bias:
        check_without_bias(recipe.terms)
    for wider in (Coding(fit_bias=False), Coding(penalised=True)):
        if coding.features and recipe.width < coding.features:
            recipe = replace(recipe, products=terms(wider))
    _warn_of_numbers(roles, used, left_out)
    plan = TablePlan(**vars(columns), recipe=recipe, target=target, fit_bias=fit_bias, timeline=row_counts.timeline)
    return plan, counted


def _distinct(inputs: Iterable[Input]) -> tuple[Input, ...]:
    """The inputs, each once. Only a formula may ask for one twice."""
    return tuple({source.key: source for source in inputs}.values())


def _column_plan(
    roles: Roles,
    contents: Mapping[str, Contents],
    inputs: tuple[Input, ...],
    sweep: Sweep,
    errors: dict[str, ColumnError],
    always_count: bool,
) -> tuple[ColumnPlan, RowCounts | None]:
    """The columns with their levels and means, and the counts of the pass that learnt those, if one was needed."""
    time = time_input(roles.keys[TIME], contents, roles.date_format) if TIME in roles.keys else None
    texts = [*(source.name for source in inputs if source.kind == "category"), *roles.labels.values()]
    namings = {key: contents[key].naming(key in roles.as_text) for key in texts}
    read = chain(roles.keys.values(), (source.name for source in inputs))
    has_gaps = (contents[key].counts.may_cost_rows for key in read if key in contents)
    if not (always_count or roles.impute or namings or time or any(has_gaps)):
        refuse(errors, roles.positions, roles)
        return ColumnPlan(roles, inputs, {}, None), None

    if roles.impute:  # NaN holds the place of each mean
        inputs = tuple(
            each._replace(fill=np.nan) if each.kind != "category" and roles.imputes(each.name) else each
            for each in inputs
        )
    row_counts = sweep(partial(count_rows, roles, inputs, time, namings), RowCounts.merge)
    errors |= row_counts.errors
    if row_counts.rows and (namings or roles.impute):
        inputs = tuple(_learnt(source, roles, namings, row_counts, errors) for source in inputs)
    refuse(errors, roles.positions, roles)
    if not row_counts.rows:
        row_counts.report(roles=roles)
    return ColumnPlan(roles, inputs, _labels(roles, inputs, namings, row_counts), time), row_counts


def _by_name(source: Input) -> Input:
    """The input as a model keeps it, where values that were given beside the table go by their name."""

    def renamed(node: Expression) -> Expression:
        if isinstance(node, Among):
            return replace(node, column=replace(node.column, name=name_of(node.column.name)))
        return replace(node, name=name_of(node.name)) if isinstance(node, Column) else node

    expression = source.expression and rewritten(source.expression, renamed)
    return source._replace(name=name_of(source.name), expression=expression)


def _contents(roles: Roles, profile: Profile, sweep: Sweep) -> dict[str, Contents]:
    """What each column holds, unless that is plain numbers."""

    def understood(profile: Profile) -> dict[str, Contents]:
        irregular = {key: counts for key, counts in profile.columns.items() if not counts.is_plain}
        return {key: Contents(key, counts, profile, roles.rules) for key, counts in irregular.items()}

    contents = understood(profile)
    if mixed := [key for key, found in contents.items() if found.mixed]:
        contents |= understood(sweep(partial(_profile_as_text, mixed), Profile.merge))
    return contents


def _profile_as_text(keys: Iterable[str], batch: Batch) -> Profile:
    return Profile.of(Batch(batch.places, batch.decimal, {key: batch.text(key) for key in keys}), frozenset())


def _targets(roles: Roles, contents: Mapping[str, Contents]) -> dict[Use, Input]:
    """How the target's columns are read. A lone one, like the sample weights, must be numbers."""

    def require_numbers(role: str, part: str) -> None:
        if (key := roles.keys.get(role, "")) in roles.positions and key in contents and not contents[key].amounts:
            raise ValueError(
                f"the {part} {show(key)} does not hold numbers;"
                f" give another as {option(role)}, from {listed([*map(repr, roles.names)], 30)}"
            )

    target, own = roles.computed_target, roles.keys["y"]
    if is_own_numbers := not target or (set(target.uses()) == {Use(own)} and not target.clocks):
        require_numbers("y", "target")
    require_numbers("sample_weight", "sample weight")
    if is_own_numbers or not target:
        return {Use(own): contents[own].as_number() if own in contents else Input(own)}
    targets = {}
    for use in target.uses():
        key = use.column
        verdict = contents[key].decide(roles, False, use.every_level) if key in contents else Input(key)
        if isinstance(verdict, LeftOut):
            raise ValueError(f"the target cannot be computed from column {show(name_of(key))} ({verdict.reason})")
        targets[use] = verdict
    return targets


def _namesake(roles: Roles, target: Input, sweep: Sweep) -> dict[str, LeftOut]:
    """The column that a series given as y came from, which is no feature.

    Arithmetic keeps a series' name, so 2·x + noise is still called x. The values tell whether it is x's own.
    """
    if (name := roles.namesake) is None:
        return {}
    likeness = sweep(partial(_likeness, roles, name, target), min)
    if likeness == Likeness.SAME:
        if name in roles.named:
            raise ValueError(f"column {show(name)} cannot be a feature, because y holds the same values")
        return {name: LeftOut("the target")}
    wanted = name in roles.named or len(roles.candidates) == 1 or name.isdecimal()
    return {} if wanted or not likeness else {name: LeftOut("the target was made from it", surprising=True)}


def _likeness(roles: Roles, name: str, target: Input, batch: Batch) -> Likeness:
    column = target._replace(name=name)
    try:
        encoding = Encoding.of(batch, [column, target], roles.rules, predicting=False)
    except ValueError:
        return Likeness.DERIVED  # a series of numbers under the name of a column of words or dates
    return likeness_of(encoding[column], encoding[target])


def likeness_of(x: Floats, y: Floats) -> Likeness:
    """How the targets y stand to the column x of their name."""
    if np.array_equal(x, y, equal_nan=True):
        return Likeness.SAME
    pairs = np.column_stack([x[:TALL], y[:TALL]]).astype(np.float64)
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    runs, rises = np.diff(pairs[pairs[:, 0].argsort()], axis=0).T
    monotone = not rises[runs == 0].any() and ((rises >= 0).all() or (rises <= 0).all())
    return Likeness.DERIVED if monotone else Likeness.UNRELATED


def _features(
    roles: Roles,
    formula: Formula | None,
    contents: Mapping[str, Contents],
    excluded: Mapping[str, LeftOut],
    errors: dict[str, ColumnError],
) -> tuple[dict[Use, Input], dict[str, LeftOut]]:
    """The columns that are used, and the reason for each that is not. A formula may use one in several ways."""
    uses = {use: None for each in formula.variables for use in each.uses()} if formula else map(Use, roles.candidates)
    features: dict[Use, Input] = {}
    left_out = dict.fromkeys(roles.row_names, LeftOut("row names", usable=True))
    for use in uses:
        name = use.column
        verdict = excluded.get(name) or Input(name)
        if name in contents and name not in excluded:
            try:
                verdict = contents[name].decide(roles, use.categorical or name in roles.categorical, use.every_level)
            except ColumnError as error:
                errors[name] = error
                continue
        if isinstance(verdict, LeftOut):
            left_out[name] = verdict
        else:
            features[use] = verdict
    if not (features or errors or roles.fits_only_bias):
        reasons = "".join(f"; {show(name)} is left out ({each.reason})" for name, each in [*left_out.items()][:10])
        usable = [name for name, each in left_out.items() if each.usable]
        advice = f"; give {option('features', usable[:1])} to use that column anyway" if usable else ""
        raise ValueError(f"no column is left to predict {show(name_of(roles.keys['y']))} from{reasons}{advice}")
    for name in roles.baselines:
        kinds = {source.kind for source in features.values() if source.name == name}
        if "category" not in kinds and name not in errors:
            declared = option("categorical", [*sorted(roles.categorical), name])
            advice = f"; give {declared} to make it one" if "number" in kinds else ""
            raise ValueError(f"{option('baseline')}: column {show(name)} is not one of the model's categories{advice}")
    return features, left_out


def _warn_of_numbers(roles: Roles, inputs: Iterable[Input], left_out: Mapping[str, LeftOut]) -> None:
    """Warn of the columns of numbers that were left out on a guess."""
    if guessed := [name for name, each in left_out.items() if each.surprising]:
        wanted = {*guessed, *(source.name for source in inputs)}
        features = option("features", [name for name in roles.candidates if name in wanted])
        features = features if len(wanted) <= MOST_REPORTED else f"name what you want in {option('features')}"
        columns = ", ".join(f"{show(name)} ({left_out[name].reason})" for name in guessed)
        dropped = option("drop", [*sorted(roles.dropped), *guessed])
        warn(f"left out {columns}; give {dropped} if that is right, or {features} if not", DataWarning)


def _learnt(
    source: Input, roles: Roles, namings: Mapping[str, Naming], row_counts: RowCounts, errors: dict[str, ColumnError]
) -> Input:
    """The input with its levels, or with the mean to impute."""
    name = source.name
    if source.kind != "category":
        if source.fill is None:
            return source
        total, weight = row_counts.sums[name]
        return source._replace(fill=float(total / weight) if weight else 0.0)
    spellings, baseline = row_counts.spellings[name], roles.baselines.get(name)
    try:
        levels = name_levels(name, spellings, namings[name], roles.rules, roles.imputes(name), baseline)
    except ColumnError as error:
        errors[name] = error
        return source
    if not levels:
        raise ValueError("no row has a positive sample weight")
    return source._replace(levels=levels)


def _labels(
    roles: Roles, inputs: Iterable[Input], namings: Mapping[str, Naming], row_counts: RowCounts
) -> dict[str, Levels]:
    """The sorted groups or clusters of each role. A column that is a category too shares its levels if it can."""
    labels = {}
    for role, key in roles.labels.items():
        alike = namings[key].order is None and key not in roles.baselines and "sample_weight" not in roles.keys
        shared = [source.levels for source in inputs if alike and source.name == key and source.levels]
        naming = namings[key]._replace(order=None)
        labels[role] = shared[0] if shared else name_levels(name_of(key), row_counts.labels[key], naming, roles.rules)
    return labels
