"""The look that all plots share. It is set on each axes, so matplotlib's global settings stay the user's."""

import math
from collections.abc import Callable, Iterable, Sequence
from textwrap import fill
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend

from .._runtime.numbers import Floats
from .._runtime.text import printable
from ._ticks import short, tidy_ticks

# From Okabe and Ito's palette for colour-blind readers. Marks also differ in shape, so grey print works too.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, CHALK, GREY = "#222222", "#EEEEEE", "#777777"  # INK outlines marks. Lines and text take `ink(ax)`
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "#6A3D9A", "#8C510A", GREY, "#A6A600")
TRANSPARENT = (0, 0, 0, 0)
DASHES: Final = ("-", "-.", ":")  # once the colours have run out

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that $ in a name is a dollar sign

FIGURE = (6.4, 4.4)  # inches, for a plot on its own
PANEL = (4.8, 4.0)  # and for one of several
MOST_ACROSS = 3  # panels
LONGEST_NAME = 32  # characters: longer ones would squeeze the plot
LONGEST_LABEL = 48  # in a legend, which has the plot's whole width
X_LETTERS, Y_LETTERS = 46, 36  # that fit on one line along each axis of a panel
MOST_POINTS = 10_000  # more would only hide each other
MOST_VECTOR_POINTS = 2000  # more are drawn as pixels, to keep an SVG or a PDF small
ROOMY_POINTS = 100  # up to this many get their full size and colour
CELL_WIDTH = 1.25  # of a plot with its labels, over that of its frame before layout
TITLE_GAP = 10  # points between the legend and the title, and under the legend

Panel: TypeAlias = Callable[..., Axes]  # a plot that lacks only `ax=`


class Pen(NamedTuple):
    colour: str
    dashes: Literal["-", "-.", ":"]


def pens(first: str = BLUE) -> list[Pen]:
    """Distinct styles for lines, the easiest to tell apart first."""
    colours = [first, *(colour for colour in PALETTE if colour != first)]
    return [Pen(colour, dashes) for dashes in DASHES for colour in colours]


def is_dark(ax: Axes) -> bool:
    """Whether the axes have a dark ground, as under matplotlib's dark style."""
    return sum(to_rgb(ax.get_facecolor())) < 1.5 and ax.get_facecolor() != TRANSPARENT


def ink(ax: Axes) -> str:
    """The colour of neutral lines and text that shows on these axes."""
    return CHALK if is_dark(ax) else INK


def paper(ax: Axes) -> str:
    """The colour behind `ink`."""
    return "black" if is_dark(ax) else "white"


def star(colour: str = ORANGE) -> dict[str, Any]:
    """The mark of a best point."""
    return {"marker": "*", "markersize": 15, "color": colour, "markeredgecolor": INK, "linestyle": ""}


def axes(ax: Axes | None, height: float = FIGURE[1]) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(FIGURE[0], height), layout="constrained")
    return ax


def scatter(ax: Axes, x: Floats, y: Floats, *, crowded: bool = True) -> None:
    """Draw rows as dots. The more there are, the smaller and fainter, so that their density shows."""
    crowding = max(len(x) / ROOMY_POINTS, 1) if crowded else min(max(len(x) / ROOMY_POINTS, 1), 3)
    ax.scatter(
        x,
        y,
        s=26 / crowding**0.35,
        alpha=0.85 / crowding**0.25,
        color=SKY if is_dark(ax) else BLUE,
        linewidths=0,
        rasterized=len(x) > MOST_VECTOR_POINTS,
        zorder=1.5,
        label="rows",
    )


def finish(ax: Axes, title: str, x: str, y: str, *notes: str) -> Axes:
    """Add the title, the labels, the notes and the legend, which goes above the frame, where it hides no data."""
    lines = [x, *(f"({note})" for note in notes if note)]
    ax.set_xlabel("\n".join(fill(line, X_LETTERS) for line in lines), **PLAIN)
    ax.set_ylabel(fill(y, Y_LETTERS), **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(which="both", labelsize="small")
    tidy_ticks(ax)
    ax.yaxis.get_offset_text().set(x=-0.01, horizontalalignment="right")  # a "1e8" would lie under the legend
    _add_legend(ax)
    _set_title(ax, title, _legend_height(ax))
    return ax


def arrange(panels: Sequence[Panel], new_figure: Callable[..., Figure] = Figure) -> Figure:
    """A figure of the panels, in as few rows as will hold them, filled evenly."""
    rows = math.ceil(len(panels) / MOST_ACROSS)
    columns = math.ceil(len(panels) / rows)
    size = PANEL[0] * columns, PANEL[1] * rows
    figure = new_figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1))
    grid = figure.add_gridspec(rows, columns)
    cells = [figure.add_subfigure(grid[place]) for place in range(len(panels))]  # so long names squeeze only their own
    drawn = [panel(ax=cell.add_subplot()) for panel, cell in zip(panels, cells, strict=True)]
    for first in range(0, len(drawn), columns):
        _align_titles(drawn[first : first + columns])
    return figure


def _align_titles(row: Sequence[Axes]) -> None:
    """Set a row of plots' titles at one height, though the legends under them differ."""
    tallest = max(map(_legend_height, row))
    for ax in row:
        _set_title(ax, ax.get_title("left"), tallest)


def _set_title(ax: Axes, title: str, legend_height: float) -> None:
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", pad=legend_height + TITLE_GAP, **PLAIN)


def _legend_height(ax: Axes) -> float:
    """The legend's height in points, or zero if there is none."""
    legend = ax.get_legend()
    return legend.get_window_extent().height * 72 / ax.figure.dpi if legend else 0


def _add_legend(ax: Axes) -> None:
    """Add the legend, in as few rows as fit across the plot."""
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    beside = ax.yaxis.get_tightbbox()
    room = CELL_WIDTH * ax.bbox.width - (beside.width if beside else 0)
    counts = {math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1)}
    for columns in sorted(counts, reverse=True):
        if _legend(ax, handles, labels, columns).get_window_extent().width <= room:
            return
    legend = _legend(ax, handles, labels, 1)  # still too wide, so let it reach over the tick labels
    legend.set_loc("lower right")
    legend.set_bbox_to_anchor((1, 1))


def _legend(ax: Axes, handles: Iterable[Artist], labels: Iterable[str], columns: int) -> Legend:
    legend = ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderpad=0,
        labelspacing=0.35,
        columnspacing=1,
        handlelength=1.5,
        handletextpad=0.4,
        markerscale=0.8,
        scatteryoffsets=[0.5],
    )
    legend.set_in_layout(False)  # the title's padding makes room
    for text in legend.get_texts():
        text.set(**PLAIN)
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):  # a crowd's dots are too faint to be seen alone
            handle.set(sizes=[24], alpha=0.85)
    return legend


def name(text: str, longest: int = LONGEST_NAME) -> str:
    """A user's name, fit to print. A long one loses its middle, as its end often tells it from its neighbours."""
    text = printable(text)
    if len(text) <= longest:
        return text
    tail = (longest - 1) // 2
    return f"{text[: longest - 1 - tail]}…{text[-tail:]}"


def legend_label(key: object) -> str:
    """A user's word for a line. matplotlib would leave out one that is empty or starts with an underscore."""
    text = name(f"{key:.6g}" if isinstance(key, float) else str(key), LONGEST_LABEL)
    return f" {text}" if text[:1] in ("", "_") else text


def number(value: float) -> str:
    """A number as text, to three digits or to the nearest whole."""
    if 1e7 <= abs(value) < math.inf:
        return short(float(f"{value:.3g}"))
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}").replace("-", "−")
