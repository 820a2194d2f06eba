"""What every group of keyword options shares."""

from collections.abc import Mapping
from typing import Any


def is_label(value: object) -> bool:
    """Whether this names a column, as against holding its values."""
    return isinstance(value, str) or not (value is None or hasattr(value, "__len__"))


def check_names(options: Mapping[str, object], group: Any) -> None:
    """Refuse a misspelt option, as Python does for an ordinary signature."""
    if unknown := options.keys() - group.__annotations__.keys():
        raise TypeError(f"unexpected option {min(unknown)!r}; choose from {', '.join(group.__annotations__)}")
