"""Text beside points: inside the frame, clear of other text, and over as little else as can be."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import Bbox

from .._runtime.numbers import Floats
from ._style import PLAIN, ink, paper

DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))  # the preferred first
NEAR, FAR, FARTHEST = 8, 26, 48  # points from a label to what it names. All but a near one get a leader line.
LETTER_WIDTH, LINE_HEIGHT = 0.62, 1.5  # in ems, with some air
HORIZONTAL = {1: "left", 0: "center", -1: "right"}  # the alignment of text that lies in each direction
VERTICAL = {1: "bottom", 0: "center", -1: "top"}


class Placement(NamedTuple):
    direction: tuple[int, int]
    distance: float
    box: Bbox  # in points


def place_labels(ax: Axes, texts: Iterable[str], points: Floats, drawn: Floats) -> None:
    """Write each point's text if it has room, the first in the best place. `drawn` holds points to avoid, shape (m, 2).

    Set the scales and the limits first.
    """
    ax.get_xlim(), ax.get_ylim()  # settles any limits that are still to be worked out
    scale = 72 / ax.figure.dpi
    frame = Bbox(ax.bbox.get_points() * scale)
    anchors, drawn = ax.transData.transform(points) * scale, ax.transData.transform(drawn) * scale
    taken: list[Bbox] = []
    for own, text in enumerate(texts):
        others = np.delete(anchors, own, axis=0)  # a label as near to one of these would seem to be its
        free = [
            place
            for place in _places(text, anchors[own])
            if frame.count_contains(place.box.get_points()) == 2
            and not place.box.count_overlaps(taken)
            and not place.box.padded(NEAR).count_contains(others)
        ]
        if free:
            best = min(free, key=lambda place: (place.distance, place.box.count_contains(drawn)))
            taken.append(best.box)
            _write(ax, text, points[own], best)


def _places(text: str, anchor: Floats) -> Iterator[Placement]:
    em = FontProperties(size="small").get_size_in_points()
    lines = text.split("\n")
    half = np.array([LETTER_WIDTH * max(map(len, lines)), LINE_HEIGHT * len(lines)]) * em / 2
    for distance in (NEAR, FAR, FARTHEST):
        for direction in DIRECTIONS:
            centre = anchor + np.array(direction) * (distance / np.hypot(*direction) + half)
            yield Placement(direction, distance, Bbox([centre - half, centre + half]))


def _write(ax: Axes, text: str, point: Floats, place: Placement) -> None:
    (right, up), along_each = place.direction, place.distance / np.hypot(*place.direction)
    leader = {"arrowstyle": "-", "color": ink(ax), "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
    ax.annotate(
        text,
        tuple(point),
        (right * along_each, up * along_each),
        textcoords="offset points",
        horizontalalignment=HORIZONTAL[right],
        verticalalignment=VERTICAL[up],
        arrowprops=leader if place.distance > NEAR else None,
        fontsize="small",
        color=ink(ax),
        bbox={"boxstyle": "round,pad=0.15", "facecolor": paper(ax), "alpha": 0.8, "linewidth": 0},
        in_layout=False,
        zorder=6 + NEAR / place.distance,  # over the leader lines of farther labels
        **PLAIN,
    )
