"""The options of one call, checked once, and the separate fits that are made with them."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._api.fit import fit
from .._api.tuning import Tuning
from .._inference.kinds import ErrorKind
from .._model.model import Model
from .._runtime.errors import warn
from .._runtime.options import is_label
from .._runtime.text import listed, printable
from .._sources.labels import label_options

if TYPE_CHECKING:
    from .._io.held import HeldTable

NAMED_IN_WARNINGS = 5  # of the models that gave the same one


@dataclass
class Request:
    options: Mapping[str, Any]  # of the groups that `fit` takes
    arguments: Mapping[str, Any]  # those that its signature names
    tuning: Tuning
    errors: ErrorKind
    _warned: dict[type[Warning], dict[Hashable, str]] = field(default_factory=dict)

    @property
    def by_moments(self) -> bool:
        """Whether the rows' moments are all that a fit needs."""
        tuning, arguments = self.tuning, self.arguments
        plain = not (tuning.folds or tuning.standardize) and tuning.bounds is None
        unlimited = arguments["start"] is None and arguments["max_iterations"] is None
        return tuning.objective.row_loss.quadratic and plain and unlimited

    def given(self, y: Any, by: Any = None) -> dict[str, Any]:
        """For each role, a column's name or one value a row."""
        roles = {"y": y, "sample_weight": self.options.get("sample_weight"), "by": by} | label_options(self.options)
        return {role: values for role, values in roles.items() if values is not None}

    def fit(self, key: Hashable, X: Any, y: Any, **changed: Any) -> Model:
        """Its warnings are kept, to be given once for all the models."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = fit(X, y, **self.arguments, **{**self.options, **changed})
        for each in caught:
            self._warned.setdefault(each.category, {})[key] = str(each.message)
        return model

    def warn(self, kept: Mapping[Hashable, Any], *, but_for: str | None = None) -> None:
        """One warning of each kind, for the models that were `kept`. Messages that hold `but_for` are left out."""
        for category, messages in self._warned.items():
            if keys := [key for key in messages if key in kept and not (but_for and but_for in messages[key])]:
                others = listed([*map(str, keys[1:])], NAMED_IN_WARNINGS)
                also = f" ({len(keys) - 1:,} more warned: {others})" if others else ""
                warn(printable(f"for {keys[0]}: {messages[keys[0]]}{also}"), category)


def hold(table: Any, given: Mapping[str, Any], options: Mapping[str, Any], also: list[Any]) -> "HeldTable":
    """Read the columns that a fit would, and those `also` named."""
    from .._columns.roles import Roles, rules_of
    from .._io.held import HeldTable
    from .._io.names import Names
    from .._io.sources import open_table
    from .._io.table import Expected, Wanted

    with open_table(table, Expected(missing=frozenset(rules_of(options.get("missing")).missing_texts))) as opened:
        roles, names = Roles.of(opened.names, given, options), Names(tuple(opened.names))
        read = {*roles.positions.values(), *(names.position(name) for name in also if is_label(name))}
        as_text = {roles.positions[name] for name in roles.as_text if name in roles.positions}
        return HeldTable(opened, Wanted(as_text, set(range(len(opened.names))) - read))


def dropping(options: Mapping[str, Any], names: list[Any]) -> dict[str, Any]:
    """The `drop` option, with these columns too."""
    dropped = options.get("drop")
    return {"drop": [*(() if dropped is None else [dropped] if is_label(dropped) else dropped), *names]}
