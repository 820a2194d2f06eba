"""From the user's choice of columns and a tally of each, to a recipe."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any, Self

from .._columns.options import ColumnOptions
from .._runtime.options import check_names, is_label
from .blocks import TARGET, WEIGHT, Block, load
from .chunks import Chunk
from .names import Names, show, show_all
from .recipe import Input, Recipe
from .tallies import Tally

_INDEX_NAME = re.compile(r"|Unnamed: 0(?:\.\d+)*|__index_level_\d+__")  # a saved index, as others read it back


@dataclass(frozen=True)
class Choice:
    """The part that each column is to play, as far as the names and options tell."""

    names: tuple[str, ...]
    roles: dict[str, int]  # positions of the candidate features by name, and of TARGET and WEIGHT
    target: str
    asked_for: bool  # the features were listed
    categorical: frozenset[str]
    missing: tuple[float, ...]
    row_names: tuple[str, ...]

    @classmethod
    def of(cls, names: Iterable[str], y: Any, weight: Any, options: ColumnOptions) -> Self:
        """`y` and `weight` are each None, a column's label, or values from outside the table."""
        check_names(options, ColumnOptions)
        columns = Names(tuple(names))
        roles = {role: columns.position(label) for role, label in ((TARGET, y), (WEIGHT, weight)) if is_label(label)}
        features = [columns.spelling(label) for label in _listed(options.get("features"))]
        categorical = frozenset(map(columns.spelling, _listed(options.get("categorical"))))
        dropped = {columns.all[i] for label in _listed(options.get("drop")) for i in _all(columns, label)}
        if y is None:
            free = [i for i, name in enumerate(columns.all) if i != roles.get(WEIGHT) and name not in dropped]
            if not free:
                raise ValueError("the table has no column to be the target")
            roles[TARGET] = free[-1]
        if WEIGHT in roles and roles[WEIGHT] == roles.get(TARGET):
            raise ValueError(f"column {show(weight)} cannot be both the target and the sample weights")
        taken = {columns.all[position]: role for role, position in roles.items()}
        for name in (*features, *categorical):
            if name in taken:
                part = "the target (choose another with y= / --target)" if taken[name] == TARGET else "the weights"
                raise ValueError(f"column {show(name)} cannot be a feature, because it is {part}")
        for name in taken:
            columns.position(name)  # refuses two columns of that name

        asked_for = options.get("features") is not None
        candidates = [n for n in (features if asked_for else columns.all) if n not in taken and n not in dropped]
        row_names = () if asked_for else tuple(filter(_INDEX_NAME.fullmatch, candidates))
        roles = {name: columns.position(name) for name in candidates if name not in row_names} | roles
        outside = getattr(y, "name", None)
        target = columns.all[roles[TARGET]] if TARGET in roles else "y" if outside in (None, "") else str(outside)
        return cls(
            tuple(columns.all),
            roles,
            target,
            asked_for,
            categorical,
            _codes(options.get("missing")),
            row_names,
        )

    def recipe(self, inputs: Iterable[Input], left_out: Mapping[str, str]) -> Recipe:
        left_out = {**dict.fromkeys(self.row_names, "row names"), **left_out}
        if not (inputs := tuple(inputs)):
            reasons = "".join(f"; {show(name)} is left out ({why})" for name, why in list(left_out.items())[:10])
            advice = "; name a column in features= / --features to use it anyway" if left_out else ""
            raise ValueError(f"no column is left to predict {show(self.target)} from{reasons}{advice}")
        weight = self.names[self.roles[WEIGHT]] if WEIGHT in self.roles else None
        return Recipe(inputs, self.target, self.names, weight, self.missing, left_out)

    def load(self, chunk: Chunk, unread: Iterable[int] = ()) -> Block:
        skipped = set(unread)
        roles = {role: position for role, position in self.roles.items() if position not in skipped}
        return load(chunk, self.names, roles, self.missing, self.categorical)


@dataclass(frozen=True)
class Survey:
    """What some rows hold. Surveys merge, in any grouping, into that of the whole table."""

    choice: Choice
    tallies: dict[str, Tally]

    @classmethod
    def of(cls, choice: Choice, block: Block) -> Self:
        return cls(choice, {role: Tally.of(block, role) for role in block.columns})

    def merge(self, other: "Survey") -> "Survey":
        merged = {
            role: tally.merge(other.tallies[role]) if role in other.tallies else tally
            for role, tally in self.tallies.items()
        }
        return Survey(self.choice, merged)

    def has_gaps(self, recipe: Recipe) -> bool:
        """Whether any row may be incomplete in the columns that the recipe uses."""
        roles = (TARGET, WEIGHT, *(each.name for each in recipe.inputs))
        return any(self.tallies[role].has_gaps for role in roles if role in self.tallies)

    def crowded(self) -> list[str]:
        """The features that no further rows could make usable. Raises now if one will be refused."""
        choice = self.choice
        features = () if choice.asked_for else (role for role in self.tallies if role not in (TARGET, WEIGHT))
        roles = [role for role in features if self.tallies[role].crowded]
        for role in roles:
            self.tallies[role].decide(False, role in choice.categorical)
        return roles

    def recipe(self) -> Recipe:
        choice = self.choice
        inputs, left_out = [], {}
        for role, part, option in (
            (TARGET, "target", "y= / --target"),
            (WEIGHT, "sample weight", "sample_weight="),
        ):
            if (tally := self.tallies.get(role)) and not tally.numeric:
                if tally.spoilt or role not in choice.roles:
                    raise tally.stray_error(usable_otherwise=False)
                raise ValueError(
                    f"the {part} {show(tally.name)} does not hold numbers;"
                    f" choose one with {option} from the columns {show_all(choice.names)}"
                )
        for role, tally in self.tallies.items():
            if role not in (TARGET, WEIGHT):
                verdict = tally.decide(choice.asked_for, role in choice.categorical)
                if isinstance(verdict, Input):
                    inputs.append(verdict)
                else:
                    left_out[role] = verdict
        return choice.recipe(inputs, left_out)


def _listed(labels: Any) -> list[Any]:
    return (
        [] if labels is None else [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else [*labels]
    )


def _all(columns: Names, label: object) -> list[int]:
    return columns.matches(label) or [columns.position(label)]


def _codes(missing: Any) -> tuple[float, ...]:
    try:
        codes = {float(code) for code in _listed(missing)}
        if all(map(isfinite, codes)):
            return tuple(sorted(codes))
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"missing must be a finite number or several, not {show(missing)}")
