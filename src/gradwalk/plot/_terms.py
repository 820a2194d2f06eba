"""A model's terms, one to a line: their coefficients with intervals, and their importance."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame, Series

from .._inference.estimates import BIAS
from .._model.model import Model
from .._runtime.numbers import as_count
from .._runtime.text import listed
from ._runs import Labels, OneOrMoreModels, differences, labelled
from ._style import BLUE, GREY, LONGEST_NAME, PALETTE, PLAIN, axes, finish, name, number

MOST_LINES = 20  # by default: more do not fit a page
LINE_HEIGHT, MARGINS = 0.22, 1.5  # inches, for a figure of our own
MOST_LISTED = 3  # terms, in a note
MARKERS = "osD^v<>PX"
SPREAD = 0.7  # the share of a line's height over which several models' marks are set apart
_CURVE = re.compile(r"smooth\(([^(),]+)(?:, \d+)?\)")  # of one column, which alone stands for it in a long name


def coefficients(
    model: OneOrMoreModels,
    *,
    features: str | Sequence[str] | None = None,
    most: int = MOST_LINES,
    label: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Each weight with its 95% interval, if it has one, for a model, or a list or a dict of them.

    `features` chooses the lines: features, whole terms such as a category, or "(bias)". By default it
    leaves out the bias and any category of over `most` weights. If over `most` remain, it keeps the strongest.
    """
    given, models = zip(*labelled(model, label), strict=True)
    defaults = differences(models) if len(models) > 1 else [_interval_of(models[0])]
    tables = [each.coefficients() for each in models]
    terms, most = _terms(models), as_most(most)
    if features is None:
        terms, too_large = _by_default(terms, most)
    else:
        terms, too_large = _chosen(terms, [features] if isinstance(features, str) else features), []
    count = len({feature for members in terms.values() for feature in members})
    shown = _strongest(terms, models, tables, most)

    ax = axes(ax, MARGINS + LINE_HEIGHT * (len(shown) + 1) * max(len(models) / 2, 1))
    ax.axvline(0, color=GREY, linewidth=0.8)
    for place, table in enumerate(tables):
        colour, marker = PALETTE[place % len(PALETTE)], MARKERS[place % len(MARKERS)]
        shift = SPREAD * ((place + 0.5) / len(models) - 0.5)
        rows, heights = table.reindex(shown), np.arange(len(shown)) + shift
        if "low" in rows:
            ax.hlines(heights, rows["low"], rows["high"], color=colour, linewidth=1.6)
        ax.plot(rows["estimate"], heights, marker, color=colour, markersize=4.5, label=given[place] or defaults[place])
    if len(models) == 1:
        _write_estimates(ax, rows)
    _name_lines(ax, shown)
    ax.grid(axis="y", alpha=0.25)

    targets = {each.recipe.response for each in models}
    x = f"change in {name(targets.pop())} per unit" if len(targets) == 1 else "weight"
    if any("low" in table for table in tables) and (len(models) > 1 or given[0]):  # else the legend says so
        x += ", with 95% intervals"
    cut = f"the strongest {len(shown)} of {count:,} weights" if len(shown) < count else ""
    omitted = f"too large to show: {listed(list(map(name, too_large)), MOST_LISTED)}" if too_large else ""
    any_blank = any(table["estimate"][table.index.isin(shown)].isna().any() for table in tables)
    blank = "no mark where the data cannot decide" if any_blank else ""
    return finish(ax, "Coefficients", x, "", cut, omitted, blank)


def importance(model: Model, *, most: int = MOST_LINES, ax: Axes | None = None) -> Axes:
    """The `most` terms that move the predictions most, as `model.importance()` ranks them."""
    ranked = model.importance()
    shown = ranked.iloc[: as_most(most)]
    ax = axes(ax, MARGINS + LINE_HEIGHT * (len(shown) + 1))
    bars = ax.barh(np.arange(len(shown)), shown, height=0.7, color=BLUE)
    ax.bar_label(bars, list(map(number, shown)), padding=3, fontsize="small")
    ax.set_xlim(0, 1.15 * max(shown, default=0) or 1)  # room for the longest bar's figure
    _name_lines(ax, [_CURVE.sub(r"\1", term) if len(term) > LONGEST_NAME else term for term in shown.index])

    note = f"the largest {len(shown)} of {len(ranked):,} terms" if len(shown) < len(ranked) else ""
    x = f"standard deviation of its effect on {name(model.recipe.response)}"
    return finish(ax, "Importance of each term", x, "", note)


def as_most(most: int) -> int:
    if not (count := as_count(most, "most", np.iinfo(int).max)):
        raise ValueError("most must be 1 or more, not 0")
    return count


def _interval_of(model: Model) -> str:
    return f"95% interval: {name(model.errors)}" if model.errors else "no standard errors for this fit"


def _terms(models: Sequence[Model]) -> dict[str, list[str]]:
    """The features of each term, over all the models."""
    members: dict[str, dict[str, None]] = (
        {BIAS: {BIAS: None}} if any(not model.estimates.unlisted[0] for model in models) else {}
    )
    for model in models:
        for term in (term for term in model.recipe.terms if not term.fixed):
            members.setdefault(term.name, {}).update(dict.fromkeys(model.features[j] for j in term.features))
    return {term: list(features) for term, features in members.items() if features}


def _by_default(terms: dict[str, list[str]], most: int) -> tuple[dict[str, list[str]], list[str]]:
    """The terms to show, and the names of any that alone would fill the plot. The bias often dwarfs all else."""
    terms = {term: features for term, features in terms.items() if term != BIAS} or terms
    small = {term: features for term, features in terms.items() if len(features) <= most} or terms
    return small, [term for term in terms if term not in small]


def _chosen(terms: dict[str, list[str]], asked: Sequence[str]) -> dict[str, list[str]]:
    known = {feature: [feature] for features in terms.values() for feature in features} | terms
    if unknown := [repr(each) for each in asked if each not in known]:
        raise ValueError(f"features: there is no {listed(unknown)}. The terms are {listed(list(map(name, terms)))}")
    if not len(asked):
        raise ValueError("features is empty: name some, or leave it out")
    return {each: known[each] for each in asked}


def _strongest(
    terms: dict[str, list[str]], models: Sequence[Model], tables: Sequence[DataFrame], most: int
) -> list[str]:
    """At most `most` features, in the terms' order."""
    names = list(dict.fromkeys(feature for features in terms.values() for feature in features))
    if len(names) <= most:
        return names
    tested = all("t" in table for table in tables)
    strengths = [table["t"].abs() for table in tables] if tested else list(map(_effects, models))
    strength = np.max([each.reindex(names).fillna(0) for each in strengths], axis=0)
    return [names[j] for j in np.sort(np.argsort(-strength, kind="stable")[:most])]


def _effects(model: Model) -> "Series[float]":
    """Sizes that do not depend on the features' units: each term's importance, shared out by its weights."""
    sizes = np.abs(model.weights)
    with suppress(ValueError):  # a model saved by 0.1.0 has no importance
        ranked = model.importance()
        for term in model.recipe.terms:
            own = sizes[term.features.start : term.features.stop]
            if own.any():
                own *= ranked[term.name] / own.max()
    return Series(sizes, model.features)


def _write_estimates(ax: Axes, rows: DataFrame) -> None:
    """Write each estimate beside the frame. On an axis shared by all units, a small weight would look like zero."""
    style: dict[str, Any] = {"textcoords": "offset points", "verticalalignment": "center", "fontsize": "small"}
    for height, estimate in enumerate(rows["estimate"]):
        text = "" if np.isnan(estimate) else number(estimate)
        ax.annotate(text, (1, height), (4, 0), xycoords=("axes fraction", "data"), **style)


def _name_lines(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), list(map(name, names)), **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)  # the first at the top
    ax.tick_params(axis="y", length=0)
