"""What the fits of one call share: their options, and one warning of each kind."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._api.chosen_terms import open_to_fit, with_implied
from .._api.driver import FitSettings, fit_data
from .._model.model import Model
from .._runtime.errors import Remark, holding_warnings, warn
from .._runtime.options import is_label
from .._runtime.text import listed, printable
from .._sources.data import Data, open_data
from .._sources.labels import label_options

NAMED_IN_WARNINGS = 5  # of the models that gave the same one


@dataclass(frozen=True)
class Fitter:
    """Opens and fits some rows with the call's options, as `fit` would, and holds back the warnings."""

    options: Mapping[str, Any]
    fit_bias: bool
    settings: FitSettings
    remarks: dict[Hashable, list[Remark]] = field(default_factory=dict)  # by the model's key

    def roles(self, y: Any, by: Any = None) -> dict[str, Any]:
        """For each role that is given, a column's name or one value a row."""
        roles = {"y": y, "sample_weight": self.options.get("sample_weight"), "by": by} | label_options(self.options)
        return {role: values for role, values in roles.items() if values is not None}

    def with_options(self, **changed: Any) -> Self:
        """A fitter that reads its rows by other options. Its warnings are held with this one's."""
        return replace(self, options={**self.options, **changed})

    def dropping(self, names: Sequence[Hashable]) -> Self:
        """A fitter that also leaves out these columns."""
        dropped = self.options.get("drop")
        earlier = [] if dropped is None else [dropped] if is_label(dropped) else dropped
        return self.with_options(drop=[*earlier, *names]) if names else self

    def open(self, X: Any, y: Any) -> Data:
        return open_data(X, y, with_implied(self.options), fit_bias=self.fit_bias)

    def fit(self, key: Hashable, X: Any, y: Any) -> Model:
        with holding_warnings() as self.remarks[key], open_to_fit(X, y, self.options, self.fit_bias) as data:
            return fit_data(data, self.settings)

    def warn(self, keys: Collection[Hashable], *, but_for: str | None = None) -> None:
        """Give one warning of each kind, for the models of these keys. Leave out messages that hold `but_for`."""
        by_category: dict[type[Warning], dict[Hashable, list[str]]] = {}
        for key, remarks in self.remarks.items():
            for message, category in remarks:
                if key in keys and not (but_for and but_for in message):
                    by_category.setdefault(category, {}).setdefault(key, []).append(message)
        for category, messages in by_category.items():
            first, *others = messages
            also = f" ({len(others):,} more warned: {listed([*map(str, others)], NAMED_IN_WARNINGS)})" if others else ""
            warn(printable(f"for {first}: {'; '.join(messages[first])}{also}"), category)
