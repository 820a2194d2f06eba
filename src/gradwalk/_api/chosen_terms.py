"""Opening the rows of a fit whose formula may have `auto(…)`. It is replaced by an ordinary formula first."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from .._runtime.errors import holding_warnings, warn
from .._selection.folds import Folds
from .._sources.data import Data, TableFacts, open_data

AUTO = "auto"
SEARCH_FOLDS = 5  # at most, as each takes an inverse in every round


def formula_calls(options: Mapping[str, Any], *functions: str) -> bool:
    """Whether the options have a formula that uses any of these functions."""
    text = options.get("formula")
    if not (isinstance(text, str) and any(name in text for name in functions)):
        return False
    from .._columns.formula import parse

    return parse(text).calls(*functions)


def with_implied(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options, with those that their formula implies where they are not given."""
    if not formula_calls(options, "auto", "ridge"):
        return options
    implied = {"l2": AUTO, "impute": True} if formula_calls(options, "auto") else {"l2": AUTO}
    return {**options, **{name: value for name, value in implied.items() if options.get(name) is None}}


def refuse_own_penalties(options: Mapping[str, Any]) -> None:
    """Refuse a formula that only `fit` can follow."""
    if formula_calls(options, "auto", "ridge"):
        raise ValueError("auto() and ridge() give each term a penalty of its own, which a descent cannot take: use fit")


def open_to_fit(X: Any, y: Any, options: Mapping[str, Any], fit_bias: bool) -> AbstractContextManager[Data]:
    """The training rows, with any terms chosen. They are opened as they would be had the user written those terms."""
    opener = _open_and_choose if formula_calls(options, "auto") else open_data
    return opener(X, y, with_implied(options), fit_bias=fit_bias)


@contextmanager
def _open_and_choose(X: Any, y: Any, options: Mapping[str, Any], *, fit_bias: bool) -> Iterator[Data]:
    """The rows under the formula that a search chooses on a first reading of them."""
    from .._auto.choose import choose_terms
    from .._columns.formula import parse
    from .._io.held import readable_twice

    X = readable_twice(X)
    # Under a penalty, every level has a feature, as the search wants.
    with holding_warnings() as remarks, open_data(X, y, {**options, "l2": AUTO}, fit_bias=fit_bias) as survey:
        choice = choose_terms(survey, Folds.for_data(min(int(options.get("cv") or SEARCH_FOLDS), SEARCH_FOLDS), survey))
    given = options.get("baseline") or {}
    baselines = {name: level for name, level in given.items() if str(name) not in choice.left_out}
    has_target = parse(options["formula"]).target is not None  # if not, its name might be taken for a column's
    options = {**options, "formula": choice.formula if has_target else choice.right_side, "baseline": baselines or None}
    for message, category in remarks:
        if "rows for missing values" not in message:  # the next reading tells of those that it drops
            warn(message, category)
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        assert data.table
        assert data.table.recipe
        recipe = replace(data.table.recipe, formula=choice.formula, left_out=choice.left_out)
        yield replace(data, table=TableFacts(recipe, data.table.rows_dropped, data.table.missing_counts))
