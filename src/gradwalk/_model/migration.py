"""Older model files, brought up to date one version at a time. What comes out is checked like any other file."""

from collections.abc import Callable

from .saved import Saved


def from_version_1(document: Saved) -> Saved:
    """Version 1 knew only classical errors, and recorded neither the solver nor why a model had no errors."""
    if "uncertainty" not in document:
        raise ValueError("'uncertainty' is missing")
    added = {
        "solver": None,
        "why_no_errors": None if document["uncertainty"] else "the file, of format version 1, holds none",
    }
    return document | added | {"version": 2}


MIGRATIONS: dict[int, Callable[[Saved], Saved]] = {1: from_version_1}
