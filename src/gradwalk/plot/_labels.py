"""Text beside points: inside the frame, clear of other text, and over as little else as can be."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import Bbox

from .._runtime.numbers import Floats
from ._style import INK, PLAIN, SKY, ink, paper

DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))  # the preferred first
NEAR, FAR, FARTHEST = 8, 26, 48  # points from a label to what it names. All but a near one get a leader line.
LETTER_WIDTH, LINE_HEIGHT = 0.62, 1.5  # in ems, with some air
HORIZONTAL = {1: "left", 0: "center", -1: "right"}  # the alignment of text that lies in each direction
VERTICAL = {1: "bottom", 0: "center", -1: "top"}


class PointLabel(NamedTuple):
    text: str
    x: float
    y: float


class Placement(NamedTuple):
    right: int
    up: int
    distance: float
    box: Bbox  # in points


def place_labels(ax: Axes, labels: Iterable[PointLabel], drawn: Floats) -> None:
    """Write each label that has room, the first in the best place. `drawn` holds points to avoid, shape (m, 2).

    Set the scales and the limits first.
    """
    labels = list(labels)
    ax.get_xlim(), ax.get_ylim()  # settles any limits that are still to be worked out
    scale = 72 / ax.figure.dpi
    frame = Bbox(ax.bbox.get_points() * scale)
    drawn = ax.transData.transform(drawn) * scale
    anchors = ax.transData.transform(np.reshape([(label.x, label.y) for label in labels], (-1, 2))) * scale
    taken: list[Bbox] = []
    for own, (label, anchor) in enumerate(zip(labels, anchors, strict=True)):
        others = np.delete(anchors, own, axis=0)  # a label as near to one of these would seem to be its
        free = [
            place
            for place in _places(label.text, anchor)
            if frame.count_contains(place.box.get_points()) == 2
            and not place.box.count_overlaps(taken)
            and not place.box.padded(NEAR).count_contains(others)
        ]
        if free:
            best = min(free, key=lambda place: (place.distance, place.box.count_contains(drawn)))
            taken.append(best.box)
            _write(ax, label, best)


def single_out(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    """Mark rows that are to be named, and leave room for their names."""
    ax.plot(x, y, "o", markersize=6, color=SKY, markeredgecolor=INK, label=label)
    ax.margins(0.07)


def _places(text: str, anchor: Floats) -> Iterator[Placement]:
    em = FontProperties(size="small").get_size_in_points()
    lines = text.split("\n")
    half = np.array([LETTER_WIDTH * max(map(len, lines)), LINE_HEIGHT * len(lines)]) * em / 2
    for distance in (NEAR, FAR, FARTHEST):
        for right, up in DIRECTIONS:
            along_each = distance / np.hypot(right, up)
            centre = anchor + np.array([right, up]) * (along_each + half)
            yield Placement(right, up, distance, Bbox([centre - half, centre + half]))


def _write(ax: Axes, label: PointLabel, place: Placement) -> None:
    along_each = place.distance / np.hypot(place.right, place.up)
    leader = {"arrowstyle": "-", "color": ink(ax), "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
    ax.annotate(
        label.text,
        (label.x, label.y),
        (place.right * along_each, place.up * along_each),
        textcoords="offset points",
        horizontalalignment=HORIZONTAL[place.right],
        verticalalignment=VERTICAL[place.up],
        arrowprops=leader if place.distance > NEAR else None,
        fontsize="small",
        color=ink(ax),
        bbox={"boxstyle": "round,pad=0.15", "facecolor": paper(ax), "alpha": 0.8, "linewidth": 0},
        in_layout=False,
        zorder=6 + NEAR / place.distance,  # over the leader lines of farther labels
        **PLAIN,
    )
