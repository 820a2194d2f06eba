"""What a plot holds, read back from its axes."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text


def new_axes(width=6.4, height=4.4):
    return Figure((width, height), layout="constrained").add_subplot()


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label().startswith(label))
    return found.get_xydata()


def points(ax):
    return np.asarray(ax.collections[0].get_offsets())


def labels(ax):
    return {text.get_text(): text.xy for text in ax.texts}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    """The labels within the frame."""
    axis.figure.draw_without_rendering()
    low, high = sorted(axis.get_view_interval())
    return [label for at, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True) if low <= at <= high]


def illegible(ax):
    """Texts that leave the figure, and pairs that overlap."""
    FigureCanvasAgg(ax.figure).draw()
    titles = [child for child in ax.get_children() if isinstance(child, Text)]
    entries = ax.get_legend().get_texts() if ax.get_legend() else []
    texts = [*titles, *entries, ax.xaxis.label, ax.yaxis.label, *ticks(ax.xaxis), *ticks(ax.yaxis)]
    boxes = [(text.get_text(), Text.get_window_extent(text)) for text in texts if text.get_text()]
    page = ax.figure.bbox.padded(1)
    clipped = [text for text, box in boxes if page.count_contains(box.get_points()) < 2]
    return clipped + [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.padded(-0.5).overlaps(other)]
