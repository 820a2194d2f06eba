"""Older model files, brought up to date one version at a time. What comes out is checked like any other file."""

from collections.abc import Callable

from .._inference.inflation import Inflation
from . import saved
from .saved import Saved


def from_version_1(document: Saved) -> Saved:
    """Version 1 knew only classical errors, and recorded neither the solver nor why a model had no errors.

    Its intervals were for a new row of weight 1, and stay so.
    """
    from .._columns import recipe_file

    recipe = recipe_file.from_version_1(saved.value(document, "recipe", dict))
    document = document | {"version": 2, "solver": None, "absorbed": [], "recipe": recipe}
    if document.get("uncertainty", ...) is None:
        return document | {"why_no_errors": "its file, of format version 1, holds none"}
    uncertainty = saved.value(document, "uncertainty", dict)
    basis = saved.matrix(uncertainty, "basis", len(saved.value(uncertainty, "mean", list)))
    return document | {
        "uncertainty": uncertainty | {"unit_weight_intervals": True},
        "inflation": {"factors": Inflation.of_basis(basis).factors.tolist()},
    }


MIGRATIONS: dict[int, Callable[[Saved], Saved]] = {1: from_version_1}
