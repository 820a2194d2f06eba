"""What each leading term adds to a prediction, in the user's units: a curve, a bar for each level, or a map."""

from collections.abc import Sequence
from functools import partial
from itertools import starmap
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from .._model.effects import Dimension, Effect, dimensions_of, effect_of
from .._model.model import Model
from .._runtime.text import listed
from ._style import BLUE, GREY, PLAIN, VERMILION, arrange, finish, legend_label, name, number, pens
from ._terms import as_most
from ._ticks import ShortFormatter, label_dates, short

MOST_EFFECTS = 6  # by default
MOST_NAMED, MOST_ORDERED = 15, 60  # levels along one side: of names, and of numbers, which need not all be written
MOST_CURVES, CURVES_ON_LEVELS = 7, 3  # along numbers, and along ordered levels. More would tangle, so make a map
COLOURED_SPREADS = 8  # times its importance: a map's strongest colour, so that empty corners do not bleach the rest
MOST_LABELS = 12  # along a side of ordered levels
NEGLIGIBLE = 1e-5  # beside the largest importance: such a term is not worth a panel, unless it is named
SKEWED = 0.05  # of a column's largest value: with most points below it, an even axis would squeeze them
LONGEST_TITLE, LONGEST_LEVEL = 44, 20  # characters


def effects(
    model: Model,
    *,
    terms: str | Sequence[str] | None = None,
    most: int = MOST_EFFECTS,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """A figure with a panel for each of the `most` important terms, or for the named `terms`. It needs no rows.

    A panel shows the term's column of `model.explain`. `ax` is the axes to draw on, one for each panel.
    """
    given = [] if ax is None else list(np.ravel(np.array(ax, object)))
    chosen = leading(model, len(given) or as_most(most)) if terms is None else _named(model, terms)
    if not chosen:
        raise ValueError("there is no effect to draw: no term moves this model's predictions")
    panels = [partial(draw_effect, model, numbers) for numbers in chosen]
    if ax is None:
        from matplotlib import pyplot

        return arrange(panels, pyplot.figure)
    if len(given) < len(chosen):
        raise ValueError(f"ax has {len(given)} axes, for {len(chosen)} terms: give one for each")
    for panel, each in zip(panels, given, strict=False):
        panel(ax=each)
    figure: Figure = given[0].figure.figure  # which is above any subfigure
    return figure


def leading(model: Model, most: int) -> list[list[int]]:
    """The numbers of each panel's terms, the most important first. Terms of the same columns, like x and x², share."""
    spreads = model.spreads()
    groups: dict[frozenset[Dimension], list[int]] = {}
    for term in np.argsort(-spreads, kind="stable").tolist():
        if spreads[term] > NEGLIGIBLE * spreads.max():
            groups.setdefault(frozenset(dimensions_of(model, model.recipe.terms[term])), []).append(term)
    return list(groups.values())[:most]


def _named(model: Model, terms: str | Sequence[str]) -> list[list[int]]:
    asked, known = [terms] if isinstance(terms, str) else list(terms), model.term_names
    if unknown := [repr(each) for each in asked if each not in known]:
        raise ValueError(f"terms: there is no {listed(unknown)}. The terms are {listed(list(map(name, known)))}")
    if not asked:
        raise ValueError("terms is empty: name some, or leave it out")
    return [[known.index(each)] for each in asked]


def draw_effect(model: Model, terms: Sequence[int], *, ax: Axes) -> Axes:
    """Draw the sum of the terms with these numbers, which all vary with the same things."""
    effect = effect_of(model, terms)
    title = effect.name if len(effect.name) <= LONGEST_TITLE else " × ".join(each.name for each in effect.dimensions)
    effect, notes = _trimmed(effect)
    on_target = f"effect on {name(model.recipe.response)}"
    if len(effect.dimensions) == 1 and effect.dimensions[0].has_levels:
        x, y = _bars(ax, effect, on_target)
    elif _has_curves(effect):
        x, y = _curves(ax, effect), on_target
    else:
        x, y = _map(ax, effect, on_target, COLOURED_SPREADS * model.spreads()[list(terms)].sum())
    return finish(ax, name(title, LONGEST_TITLE), x, y, *notes)


def _has_curves(effect: Effect) -> bool:
    """Whether x has an order, and any second dimension has few enough values for a curve each."""
    across = effect.dimensions[0]
    most = MOST_CURVES if not across.has_levels else CURVES_ON_LEVELS if _is_sequence(across) else 0
    return all(len(points) <= most for points in effect.points[1:])


def _trimmed(effect: Effect) -> tuple[Effect, list[str]]:
    """The effect along two dimensions at most, x first, with the leading levels of many; and notes of what was cut."""
    order = sorted(range(len(effect.points)), key=lambda axis: _turn(effect.dimensions[axis], effect.points[axis]))
    dimensions, points = [effect.dimensions[axis] for axis in order], [effect.points[axis] for axis in order]
    values, notes = effect.values.transpose(order), []
    while len(dimensions) > 2:
        held, choices = dimensions.pop(), points.pop()
        strongest = int(_strengths(values, -1).argmax())
        values = values[..., strongest]
        where = ", where it is strongest" if len(choices) > 1 else ""
        notes.append(f"at {name(held.name)} = {_spelt(held, choices[strongest])}{where}")
    for axis, dimension in enumerate(dimensions):
        count = len(points[axis])
        if dimension.has_levels and not _is_sequence(dimension):
            kept = np.argsort(-_strengths(values, axis), kind="stable")[:MOST_NAMED]
            kept = kept[np.argsort(-values[kept], kind="stable")] if values.ndim == 1 else np.sort(kept)
            points[axis], values = points[axis][kept], values.take(kept, axis)
            if len(kept) < count:
                notes.append(f"the strongest {len(kept)} of {count:,} levels of {name(dimension.name)}")
    return Effect(effect.name, dimensions, points, values), notes


def _turn(dimension: Dimension, points: Any) -> tuple[bool, bool, bool, int]:
    """The order of dimensions: numbers of many values, then ordered levels, then the rest; the longest first."""
    is_range = not dimension.has_levels and len(points) > MOST_CURVES
    is_named = dimension.has_levels and not _is_sequence(dimension)
    return len(points) == 1, not is_range, is_named, -len(points)


def _is_sequence(dimension: Dimension) -> bool:
    """Whether it has levels that are all shown, in their own order."""
    return dimension.has_levels and len(dimension.source.levels) <= MOST_ORDERED and dimension.is_ordered


def _strengths(values: Any, axis: int) -> Any:
    """The sum of squares of each slice across an axis."""
    return np.nansum(np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1) ** 2, axis=1)


def _spelt(dimension: Dimension, point: Any) -> str:
    if dimension.has_levels:
        return name(dimension.level_names([point])[0], LONGEST_LEVEL)
    return str(np.datetime64(int(point), "D")) if dimension.kind == "date" else number(point)


def _places(dimension: Dimension, points: Any) -> Any:
    return np.arange(len(points)) if dimension.has_levels else points


def _curves(ax: Axes, effect: Effect) -> str:
    """Draw one curve, or one for each level of a second dimension. Returns the label of x."""
    x = _places(effect.dimensions[0], effect.points[0])
    ax.axhline(0, color=GREY, linewidth=0.8)
    if len(effect.dimensions) == 1:
        ax.plot(x, effect.values, color=BLUE, linewidth=2)
    else:
        by, codes = effect.dimensions[1], effect.points[1]
        for code, values, pen in zip(codes, effect.values.T, pens(), strict=False):
            level = _spelt(by, code)
            label = legend_label(f"{name(by.name, LONGEST_LEVEL)} = {level}" if code == codes[0] else level)
            ax.plot(x, values, color=pen.colour, linewidth=1.6, label=label)
    ax.grid(alpha=0.25)
    return _mark(ax.xaxis, effect.dimensions[0], effect.points[0])


def _bars(ax: Axes, effect: Effect, on_target: str) -> tuple[str, str]:
    """Draw a bar for each level: standing if they are in order, and else lying. Returns the labels of x and y."""
    (dimension,), (codes,), values = effect.dimensions, effect.points, effect.values
    places, colours = np.arange(len(codes)), np.where(values < 0, BLUE, VERMILION).tolist()
    if _is_sequence(dimension):
        ax.bar(places, values, color=colours)
        ax.axhline(0, color=GREY, linewidth=0.8)
        return _mark(ax.xaxis, dimension, codes), on_target
    ax.barh(places, values, height=0.7, color=colours)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.invert_yaxis()
    return on_target, _mark(ax.yaxis, dimension, codes)


def _map(ax: Axes, effect: Effect, on_target: str, reach: float) -> tuple[str, str]:
    """Draw a pair's effect as colours, from white for none as far as `reach`. Returns the labels of x and y."""
    pairs = list(zip(effect.dimensions, effect.points, strict=True))
    places, largest = starmap(_places, pairs), np.nan_to_num(np.abs(effect.values)).max()
    reach = min(largest, reach) or 1
    cells = ax.pcolormesh(*places, effect.values.T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True)
    scale = ax.figure.colorbar(cells, ax=ax, format=ShortFormatter(), extend="both" if largest > reach else "neither")
    scale.set_label(on_target, **PLAIN)
    scale.ax.tick_params(labelsize="small")
    if effect.dimensions[1].has_levels:
        ax.invert_yaxis()
    return _mark(ax.xaxis, *pairs[0]), _mark(ax.yaxis, *pairs[1])


def _mark(axis: Axis, dimension: Dimension, points: Any) -> str:
    """Put a dimension's levels or dates along an axis, and return its label."""
    if dimension.has_levels:
        is_across = isinstance(axis, XAxis)
        step = ceil(len(points) / (MOST_LABELS if is_across else MOST_NAMED))
        step = step if _is_sequence(dimension) else 1
        labels = [_spelt(dimension, code) for code in points[::step]]
        crowded = is_across and len(labels) * max(map(len, labels)) > LONGEST_TITLE
        axis.set_ticks(range(0, len(points), step), labels, rotation=90 * crowded, **PLAIN)
    elif dimension.kind == "date":
        label_dates(axis)
    elif len(points) <= MOST_CURVES:
        axis.set_ticks(points)
    elif points[0] >= 0 and 0 < np.median(points) < SKEWED * points[-1]:
        _stretch(axis, points)
    unit = dimension.source.unit.strip("%") if dimension.kind == "number" else ""
    return name(dimension.name) + (f" ({name(unit)})" if unit else "")


def _stretch(axis: Axis, points: Any) -> None:
    """Make an axis logarithmic, but for a straight stretch from zero to about the lowest tenth of the points."""
    ax, straight = axis.axes, 10 ** np.floor(np.log10(np.quantile(points[points > 0], 0.1)))
    set_scale, set_limits = (ax.set_xscale, ax.set_xlim) if axis is ax.xaxis else (ax.set_yscale, ax.set_ylim)
    set_scale("symlog", linthresh=straight, linscale=0.5)
    set_limits(points[0], points[-1])
    axis.set_major_formatter(short)
