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
from .._plain.spelling import option
from .._rows.timeline import TIME
from .._runtime.cached import cached_property
from .._runtime.options import is_label
from .batch import Batch, Rules, beside, load, name_of
from .expression import Column, substituted
from .formula import Formula, parse
from .variables import Variable

_INDEX_NAME = re.compile(r"|Unnamed: 0(?:\.\d+)*|__index_level_\d+__")  # a saved index, as others read it back
_HINT = re.compile("id|row|no|#|dat|dt|dob|stamp|fecha").search  # one search clears a wide table's lowered names
_OWNERS = "customer|cust|client|user|member|order|product|item|patient|person|student|subject|employee|record|object"
_UNITS = r"[^n]\w?|n[^or]?|inch|inches|mil|mils|microns?|min|max|avg|mean"  # ID mm is an inner diameter
_ID_NAME = re.compile(
    rf"(?:.* )?(?:{_OWNERS}|u|uu)?id|id (?!(?:{_UNITS})$).*|row ?(?:id|no|num|number|names?)|(?:s|sl|sr|serial) ?no"
)
_COUNTER_NAMES = ("no", "row", "#")  # NO may be a gas, and a row may be a theatre's


def _words(name: str) -> str:
    return re.sub(r"[^\w#]+|_+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower() if _HINT(name.lower()) else ""


def says_id(name: str) -> bool:
    """Whether a name plainly stands for an id, as Id, customer_id and No. do, and paid, ID_mm and NO do not."""
    return bool(_ID_NAME.fullmatch(_words(name))) or name.strip().lower() == "no."


def may_say_id(name: str) -> bool:
    """Whether a name stands for an id, at least if the column counts the rows."""
    return says_id(name) or _words(name) in _COUNTER_NAMES


@dataclass(frozen=True)
class Roles:
    """What the names and the options say of a table's columns, before any row is read."""

    names: tuple[str, ...]  # of all the table's columns
    positions: dict[str, int]  # of those to read
    keys: dict[str, str]  # role → key, for "y", "sample_weight", "time" and each kind of label
    candidates: tuple[str, ...]  # for features
    named: frozenset[str]  # the candidates that the user asked for
    categorical: frozenset[str]
    sketched: frozenset[str]  # numbers here may be ids or dates
    row_names: tuple[str, ...]
    formula: Formula | None
    computed_target: Variable | None  # its columns are named by their keys
    baselines: dict[str, object]
    rules: Rules
    date_format: str | None
    impute: bool
    dropped: frozenset[str]  # by the user
    namesake: str | None  # the candidate that has the name of a series given as y

    @classmethod
    def of(
        cls, names: Sequence[str], given: Mapping[str, object], options: Mapping[str, Any], index: Sequence[str] = ()
    ) -> "Roles":
        """The roles in a table. `given` has a column's name or values for each; the `index` is used only if named."""
        columns = Names(tuple(names))
        keys = {role: _key(columns, role, value) for role, value in given.items()}
        features = [columns.spelling(name) for name in _listed(options.get("features"))]
        categorical = [columns.spelling(name) for name in _listed(options.get("categorical"))]
        dropped = {columns.all[at] for name in _listed(options.get("drop")) for at in _all(columns, name)}
        parsed = None if options.get("formula") is None else parse(options["formula"])
        target = parsed.target_on(columns) if parsed else None
        displaced = {columns.all[at] for name in (target.columns if target else ()) for at in columns.matches(name)}
        target = _settle_target(target, parsed.right_names, columns, keys) if parsed and target else None
        if "y" not in keys:
            spare = [name for name in columns.all if name not in dropped and name not in keys.values()]
            if not spare:
                raise ValueError("the table has no column to be the target")
            keys["y"] = columns.spelling(spare[-1])
        if keys["y"] == keys.get("sample_weight"):
            raise ValueError(f"column {show(keys['y'])} cannot be both the target and the sample weights")

        listed = options.get("features") is not None
        taken = {key for role, key in keys.items() if role != TIME}  # the time may be a feature too
        unwanted = dropped | displaced | (taken - {*features, *categorical})
        candidates = [name for name in (features if listed else columns.all) if name not in unwanted]
        indexes = (name for name in candidates if name in index or _INDEX_NAME.fullmatch(name))
        row_names = () if listed else tuple(name for name in indexes if name not in categorical)
        candidates = [name for name in candidates if name not in row_names] if row_names else candidates
        named = set(features)
        if formula := parsed.on(columns, candidates) if parsed else None:
            row_names = tuple(name for name in row_names if formula.dotted is not None and name not in formula.named)
            candidates = [name for variable in formula.variables for name in variable.columns]
            named |= formula.named
        for role, part in (("y", f"the target (choose another with {option('y')})"), ("sample_weight", "the weights")):
            if keys.get(role) in (*named, *categorical, *(formula.searched if formula else ())):
                raise ValueError(f"column {show(keys[role])} cannot be a feature, because it is {part}")

        in_target = [key for key in target.columns if key == name_of(key)] if target else []
        named.update(in_target)
        read = [*candidates, *in_target, *(key for key in keys.values() if key == name_of(key))]
        unsure = [*candidates, keys[TIME]] if TIME in keys else candidates
        hinted = [name for name in unsure if name not in categorical] if _HINT("\n".join(unsure).lower()) else []
        own_name = _series_name(given.get("y"))
        return cls(
            tuple(columns.all),
            {name: columns.position(name) for name in read},
            keys,
            tuple(dict.fromkeys(candidates)),
            frozenset(named),
            frozenset(categorical),
            frozenset(name for name in hinted if says_date(name) or (may_say_id(name) and name not in named)),
            row_names,
            formula,
            target,
            _baselines(columns, options.get("baseline"), formula.variables if formula else []),
            rules_of(options.get("missing")),
            _of_type(options, "date_format", str, 'a format like "%d/%m/%Y"'),
            bool(_of_type(options, "impute", bool, "True or False")),
            frozenset(dropped),
            own_name if own_name in candidates else None,
        )

    @cached_property
    def labels(self) -> dict[str, str]:
        """The keys of the columns that label rows with their groups or clusters, by role."""
        return {role: key for role, key in self.keys.items() if role not in ("y", "sample_weight", TIME)}

    @cached_property
    def as_text(self) -> frozenset[str]:
        """The columns to take as they are written."""
        in_formula = (use.column for variable in self.variables for use in variable.uses() if use.categorical)
        return self.categorical.union(self.labels.values(), in_formula)

    @cached_property
    def variables(self) -> list[Variable]:
        """Those of the formula, and its target if that is computed."""
        return [*(self.formula.variables if self.formula else ()), *filter(None, [self.computed_target])]

    @cached_property
    def searched(self) -> frozenset[str]:
        """The columns in the formula's auto(), which takes dates too."""
        return frozenset(self.formula.searched if self.formula else ())

    @cached_property
    def clocks(self) -> frozenset[str]:
        """The columns whose dates are read by the clock, and not in UTC."""
        return self.searched.union(*(variable.clocks for variable in self.variables))

    @cached_property
    def in_functions(self) -> set[str]:
        """The columns that a formula takes a function of, which should be numbers."""
        functions = (each for each in self.variables if each.basis or not (each.is_bare or each.fixed))
        return {name for variable in functions for name in variable.columns}

    @cached_property
    def target_keys(self) -> list[str]:
        return self.computed_target.columns if self.computed_target else [self.keys["y"]]

    @property
    def fits_only_bias(self) -> bool:
        """Whether the formula asks for no term, as y ~ 1 does."""
        return bool(self.formula and not self.formula.products and self.formula.dotted is None)

    def imputes(self, key: str) -> bool:
        """Whether this column's missing values are filled in. Those that the target is made from never are."""
        return self.impute and key not in self.target_keys

    def load(self, chunk: Chunk, threaded: bool = False) -> Batch:
        return load(chunk, self.positions, self.rules, self.as_text, self.sketched, threaded)


def _key(columns: Names, role: str, value: object) -> str:
    if role == "y" and isinstance(value, str) and "~" in value and not columns.matches(value):
        raise ValueError(f"there is no column {show(value)}; a formula is given as {option('formula', value)}")
    if is_label(value):
        return columns.spelling(value)
    return beside(role, (role == "y" and hasattr(value, "to_frame") and _series_name(value)) or role)


def _series_name(values: object) -> str | None:
    """The name of a series, or of a frame's only column."""
    if hasattr(type(values), "columns"):
        names = [*getattr(values, "column_names" if hasattr(type(values), "column_names") else "columns")]
    else:
        names = [getattr(values, "name", None)] if hasattr(values, "to_frame") else []
    return str(names[0]) if len(names) == 1 and names[0] not in (None, "") else None


def _settle_target(target: Variable, on_right: set[str], columns: Names, keys: dict[str, str]) -> Variable | None:
    """Enter the target's own column in `keys`: the first that is no feature. The target is returned if computed."""
    own = Column(min(target.columns, key=on_right.__contains__))
    if "y" in keys and keys["y"] != name_of(keys["y"]):
        keys["y"] = beside("y", own.name)
    elif keys.setdefault("y", columns.spelling(own.name)) not in target.columns:
        raise ValueError(f"the formula's target is {show(target.name)}, but {option('y')} names {show(keys['y'])}")
    if keys["y"] not in target.columns:
        target = target._replace(expression=substituted(target.expression, {own: Column(keys["y"])}))
    return None if target.is_bare else target


def _listed(names: object) -> list[Any]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else [*names]


def _all(columns: Names, name: object) -> list[int]:
    return columns.matches(name) or [columns.position(name)]


def _of_type(options: Mapping[str, Any], name: str, kind: type, wanted: str) -> Any:
    value = options.get(name)
    value = bool(value) if isinstance(value, np.bool_) else value
    if value is not None and (not isinstance(value, kind) or (kind is str and "%" not in str(value))):
        raise ValueError(f"{option(name)} must be {wanted}, not {show(value)}")
    return value


def _baselines(columns: Names, baseline: object, variables: Iterable[Variable]) -> dict[str, object]:
    if baseline is not None and not isinstance(baseline, Mapping):
        raise ValueError(
            f"{option('baseline')} must map columns to levels, like {{'region': 'north'}}, not {show(baseline)}"
        )
    levels = {columns.spelling(column): level for column, level in (baseline or {}).items()}
    chosen = {name: str(level) for name, level in levels.items()}
    for variable in (each for each in variables if each.baseline is not None):
        if (other := chosen.setdefault(variable.name, variable.baseline or "")) != variable.baseline:
            raise ValueError(f"{show(variable.name)} has two baselines, {show(other)} and {show(variable.baseline)}")
        if variable.is_bare:
            levels.setdefault(variable.name, variable.baseline)
    return levels


def rules_of(missing: object) -> Rules:
    """The rules for these missing codes. Text that is a number stands for that number, however it is written."""
    numbers, texts = set(), set()
    for code in _listed(missing):
        try:
            number = float(code)
        except (TypeError, ValueError, OverflowError):
            number = float("nan")
        if isfinite(number) and "_" not in str(code):
            numbers.add(number)
        elif isinstance(code, str):
            texts.add(code.strip())
        else:
            raise ValueError(f"{option('missing')} must be a finite number or a text, or several, not {show(missing)}")
    return Rules(tuple(sorted(numbers)), tuple(sorted(texts)))
