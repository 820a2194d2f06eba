"""The part that each column is to play, as far as the names and the options tell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from .._io.dates import says_date
from .._io.names import Names, show
from .._io.table import Chunk
from .._runtime.cached import cached_property
from .._runtime.options import is_label
from .batch import Batch, Rules, beside, load, name_of
from .formula import Call, Formula, parse
from .profile import says_id

_INDEX_NAME = re.compile(r"|Unnamed: 0(?:\.\d+)*|__index_level_\d+__")  # a saved index, as others read it back
_HINT = re.compile("id|row|no|#|dat|dt|dob|stamp|fecha", re.I).search  # one search clears a wide table's names


@dataclass(frozen=True)
class Roles:
    names: tuple[str, ...]  # of all the table's columns
    positions: dict[str, int]  # of those to read
    keys: dict[str, str]  # role → key, for "y", "sample_weight" and each kind of label
    candidates: tuple[str, ...]  # for features
    named: frozenset[str]  # the candidates that the user asked for
    categorical: frozenset[str]
    sketched: frozenset[str]  # numbers here may be ids or dates
    row_names: tuple[str, ...]
    formula: Formula | None
    baselines: dict[str, Any]
    rules: Rules
    date_format: str | None
    impute: bool

    @classmethod
    def of(cls, names: Sequence[str], given: Mapping[str, Any], options: Mapping[str, Any]) -> "Roles":
        """`given` has, for each role, a column's name or values from beside the table."""
        columns = Names(tuple(names))
        keys = {role: _key(columns, role, value) for role, value in given.items()}
        features = [columns.spelling(label) for label in _listed(options.get("features"))]
        categorical = [columns.spelling(label) for label in _listed(options.get("categorical"))]
        dropped = {columns.all[at] for label in _listed(options.get("drop")) for at in _all(columns, label)}
        formula = None if options.get("formula") is None else parse(options["formula"])
        if formula and formula.target:
            dropped |= _settle_target(formula.target, columns, keys)
        if "y" not in keys:
            spare = [name for name in columns.all if name not in dropped and name not in keys.values()]
            if not spare:
                raise ValueError("the table has no column to be the target")
            keys["y"] = columns.spelling(spare[-1])
        if keys["y"] == keys.get("sample_weight"):
            raise ValueError(f"column {show(keys['y'])} cannot be both the target and the sample weights")

        listed = options.get("features") is not None
        unwanted = dropped | set(keys.values()).difference(features, categorical)
        candidates = [name for name in (features if listed else columns.all) if name not in unwanted]
        row_names = () if listed else tuple(filter(_INDEX_NAME.fullmatch, candidates))
        candidates = [name for name in candidates if name not in row_names] if row_names else candidates
        named = set(features)
        if formula:
            formula = formula.on(columns, candidates)
            row_names = row_names if formula.has_dot else ()
            candidates = [call.column for call in formula.calls]
            named |= formula.named
        for role, part in (("y", "the target (choose another with y= / --target)"), ("sample_weight", "the weights")):
            if keys.get(role) in (*named, *categorical):
                raise ValueError(f"column {show(keys[role])} cannot be a feature, because it is {part}")

        read = [*candidates, *(key for key in keys.values() if key == name_of(key))]
        hinted = [name for name in candidates if name not in categorical] if _HINT("\n".join(candidates)) else []
        return cls(
            tuple(columns.all),
            {name: columns.position(name) for name in read},
            keys,
            tuple(dict.fromkeys(candidates)),
            frozenset(named),
            frozenset(categorical),
            frozenset(name for name in hinted if says_date(name) or (says_id(name) and name not in named)),
            row_names,
            formula,
            _baselines(columns, options.get("baseline")),
            rules_of(options.get("missing")),
            _of_type(options, "date_format", str, 'a format like "%d/%m/%Y"'),
            bool(_of_type(options, "impute", bool, "True or False")),
        )

    @cached_property
    def labels(self) -> dict[str, str]:
        return {role: key for role, key in self.keys.items() if role not in ("y", "sample_weight")}

    @cached_property
    def as_text(self) -> frozenset[str]:
        """The columns to take as they are written."""
        in_c = [call.column for call in self.formula.calls if call.categorical] if self.formula else []
        return self.categorical.union(self.labels.values(), in_c)

    @cached_property
    def bases(self) -> set[tuple[str, tuple[str, ...]]]:
        """The columns under a poly or a spline, each with the transforms that come first."""
        return {(call.column, call.transforms) for call in self.formula.calls if call.basis} if self.formula else set()

    def load(self, chunk: Chunk, threaded: bool = False) -> Batch:
        return load(chunk, self.positions, self.rules, self.as_text, self.sketched, threaded)


def _key(columns: Names, role: str, value: Any) -> str:
    if is_label(value):
        return columns.spelling(value)
    name = getattr(value, "name", None) if role == "y" and hasattr(value, "to_frame") else None
    return beside(role, role if name in (None, "") else str(name))


def _settle_target(target: Call, columns: Names, keys: dict[str, str]) -> set[str]:
    """Values of y from beside the table take the name that the formula gives them. Returns a column they displace."""
    if "y" in keys and keys["y"] != name_of(keys["y"]):
        keys["y"] = beside("y", target.column)
        return {columns.all[at] for at in columns.matches(target.column)}
    column = columns.spelling(target.column)
    if keys.setdefault("y", column) != column:
        raise ValueError(f"the formula's target is {show(column)}, but y= / --target names {show(keys['y'])}")
    return set()


def _listed(labels: Any) -> list[Any]:
    if labels is None:
        return []
    return [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else [*labels]


def _all(columns: Names, label: object) -> list[int]:
    return columns.matches(label) or [columns.position(label)]


def _of_type(options: Mapping[str, Any], name: str, kind: type, wanted: str) -> Any:
    value = options.get(name)
    value = bool(value) if isinstance(value, np.bool_) else value
    if value is not None and (not isinstance(value, kind) or (kind is str and "%" not in str(value))):
        raise ValueError(f"{name} must be {wanted}, not {show(value)}")
    return value


def _baselines(columns: Names, baseline: Any) -> dict[str, Any]:
    if baseline is not None and not isinstance(baseline, Mapping):
        raise ValueError(f"baseline must map columns to levels, like {{'region': 'north'}}, not {show(baseline)}")
    return {columns.spelling(column): level for column, level in (baseline or {}).items()}


def rules_of(missing: Any) -> Rules:
    """Text that is a number, as the shell gives it, stands for that number however it is written."""
    numbers, texts = set(), set()
    for code in _listed(missing):
        try:
            number = float(code)
        except (TypeError, ValueError, OverflowError):
            number = float("nan")
        if isfinite(number):
            numbers.add(number)
        elif isinstance(code, str):
            texts.add(code.strip())
        else:
            raise ValueError(f"missing must be a finite number or a text, or several, not {show(missing)}")
    return Rules(tuple(sorted(numbers)), tuple(sorted(texts)))
