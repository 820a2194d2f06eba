"""The look that all plots share. It is set on each axes, so matplotlib's global settings stay the user's."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from .._runtime.text import printable

# From Okabe and Ito's palette for colour-blind readers. Marks also differ in shape, so grey print works too.
BLUE, VERMILION, ORANGE, INK = "#0072B2", "#D55E00", "#E69F00", "#222222"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that $ in a name is a dollar sign
STAR: dict[str, Any] = {
    "marker": "*",
    "markersize": 15,
    "color": ORANGE,
    "markeredgecolor": INK,
    "linestyle": "",
}
PANEL = (4.8, 4.0)  # inches
LONGEST_NAME = 32


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6.4, 4.4), layout="constrained")
    return ax


def finish(ax: Axes, title: str, x: str, y: str, note: str = "") -> Axes:
    """Name everything. The legend goes between the title and the frame, where it can hide no data."""
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", pad=24, **PLAIN)
    ax.set_xlabel(f"{x}\n({note})" if note else x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")
    ax.yaxis.get_offset_text().set(x=-0.01, horizontalalignment="right")  # a "1e8" would lie under the legend
    legend = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        frameon=False,
        fontsize="small",
        borderpad=0,
        columnspacing=1,
        handlelength=1.5,
        handletextpad=0.4,
        markerscale=0.8,
        scatteryoffsets=[0.5],
    )
    legend.set_in_layout(False)  # the title's padding has made room
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):  # a crowd's dots are too faint to be seen alone
            handle.set(sizes=[24], alpha=0.85)
    return ax


def name(text: str) -> str:
    text = printable(text)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def number(value: float) -> str:
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}").replace("-", "−")
