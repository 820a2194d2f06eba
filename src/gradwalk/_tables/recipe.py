"""The recipe: how a table's columns become a model's features. It is saved with the model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from sys import float_info
from typing import Any, NamedTuple, Self

from .._runtime.cached import cached_property
from .dates import ORDERS
from .limits import MAX_LEVELS
from .names import key, show


class Input(NamedTuple):
    """One column that the model uses."""

    name: str
    kind: str = "number"  # or "category" or "date"
    levels: tuple[str, ...] = ()  # of a category; the first is the baseline, and has no feature
    order: str | None = None  # of day and month, for dates like 01/02/2024

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.levels else [self.name]


@dataclass(frozen=True)
class Recipe:
    inputs: tuple[Input, ...]
    target: str
    columns: tuple[str, ...]  # all those of the training table, to place the columns of a file with no header
    weight: str | None = None  # the column of sample weights
    missing: tuple[float, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict, hash=False)  # column → reason
    by_position: bool = False  # the names are ours, so a table may use others

    @classmethod
    def plain(cls, features: Iterable[str], target: str) -> Self:
        """The recipe of a model that was trained on bare arrays."""
        names = tuple(features)
        return cls(tuple(map(Input, names)), target, (*names, target), by_position=True)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(feature for each in self.inputs for feature in each.features)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every feature is a column's numbers, as they are."""
        return not self.missing and all(each.kind == "number" for each in self.inputs)

    @cached_property
    def level_numbers(self) -> dict[str, dict[str, int]]:
        """For each column of categories, the number of each level, by its key."""
        categories = (each for each in self.inputs if each.levels)
        return {each.name: {key(level): i for i, level in enumerate(each.levels)} for each in categories}

    def to_json(self) -> dict[str, Any]:
        return {
            "inputs": [_input_to_json(each) for each in self.inputs],
            "target": self.target,
            "columns": list(self.columns),
            "weight": self.weight,
            "missing": list(self.missing),
            "left_out": dict(self.left_out),
            "by_position": self.by_position,
        }

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        _check(isinstance(saved, dict) and saved.keys() == cls.__dataclass_fields__.keys(), "set of fields")
        _check(isinstance(saved["inputs"], list) and saved["inputs"], "inputs")
        inputs = tuple(map(_input_from_json, saved["inputs"]))
        target, columns, weight, missing, left_out, by_position = (
            saved[name] for name in ("target", "columns", "weight", "missing", "left_out", "by_position")
        )
        names = {each.name for each in inputs}
        _check(isinstance(target, str), "target")
        _check(_is_texts(columns) and len(names) == len(inputs) and names <= set(columns), "columns")
        _check(weight is None or weight in columns, "weight")
        _check(isinstance(missing, list) and all(map(_is_finite, missing)), "missing")
        _check(isinstance(left_out, dict) and _is_texts([*left_out, *left_out.values()]), "left_out")
        _check(isinstance(by_position, bool), "by_position")
        return cls(inputs, target, tuple(columns), weight, tuple(map(float, missing)), dict(left_out), by_position)


def _input_to_json(each: Input) -> dict[str, Any]:
    details: dict[str, dict[str, Any]] = {
        "category": {"levels": list(each.levels)},
        "date": {"order": each.order},
    }
    return {"name": each.name, "kind": each.kind, **details.get(each.kind, {})}


def _input_from_json(saved: Any) -> Input:
    match saved:
        case {"name": str(name), "kind": "number"} if len(saved) == 2:
            return Input(name)
        case {"name": str(name), "kind": "date", "order": order} if len(saved) == 3 and order in (
            None,
            *ORDERS,
        ):
            return Input(name, "date", order=order)
        case {"name": str(name), "kind": "category", "levels": levels} if len(saved) == 3 and _is_texts(levels):
            distinct = len(set(map(key, levels)) - {""}) == len(levels)
            _check(distinct and 0 < len(levels) <= MAX_LEVELS, f"levels of {show(name)}")
            return Input(name, "category", tuple(levels))
    raise _malformed("inputs")


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= float_info.max


def _check(valid: object, part: str) -> None:
    if not valid:
        raise _malformed(part)


def _malformed(part: str) -> ValueError:
    return ValueError(f"the model's column recipe is malformed in its {part}")
