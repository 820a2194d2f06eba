"""Tick labels that are short, and far enough apart to read: 250k, not 250000."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import AutoLocator, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter

SUFFIXES = ("", "k", "M", "B", "T")  # for each power of 1,000
LEAST_SHORTENED = 10_000  # so that a year stays a year
MOST_DIGITS = 4  # of a shortened label. Ticks that need more get matplotlib's offset.
LABEL_ROOM = 1.5  # what a label needs along the x axis, over the three ems that matplotlib allows it
MOST_INTERVALS = 8
LEAST_DECADES = 0.8  # a shorter logarithmic axis might hold only one of 1, 2 and 5, so it is labelled evenly
FEW_DECADES = 3  # a logarithmic axis this short is also labelled at 2 and 5


class ShortFormatter(ScalarFormatter):
    """matplotlib's own labels, unless they are large and a suffix shortens them all with no loss."""

    shortened = False

    def format_ticks(self, values: list[float]) -> list[str]:
        labels = super().format_ticks(values)
        largest = max(map(abs, values), default=0)
        exact = all(math.isclose(value, float(f"{value:.{MOST_DIGITS}g}"), rel_tol=1e-14) for value in values)
        self.shortened = exact and LEAST_SHORTENED <= largest < 1000 ** len(SUFFIXES)
        return list(map(short, values)) if self.shortened else labels

    def get_offset(self) -> str:
        return "" if self.shortened else super().get_offset()


class SpacedLocator(MaxNLocator):
    """As many ticks as the axis has room to label, at the size that it has when drawn."""

    def __init__(self, integer: bool = False) -> None:
        super().__init__(steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1 if integer else 2)

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        room = self.axis.get_tick_space() / LABEL_ROOM
        self.set_params(nbins=min(max(int(room), 2), MOST_INTERVALS))
        return super().__call__()


def tidy_ticks(ax: Axes) -> None:
    """Replace matplotlib's default ticks. Any that a plot or the user has chosen stay."""
    if type(ax.xaxis.get_major_locator()) is AutoLocator:
        ax.xaxis.set_major_locator(SpacedLocator())
    for axis in (ax.xaxis, ax.yaxis):
        if type(axis.get_major_formatter()) is ScalarFormatter:
            axis.set_major_formatter(ShortFormatter())


def label_logarithmic(axis: Axis, low: float, high: float) -> None:
    """Put plain numbers on a logarithmic axis that spans few decades, where powers of ten would be too few."""
    decades = math.log10(high) - math.log10(low)
    if decades >= FEW_DECADES:
        return
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if decades >= LEAST_DECADES else SpacedLocator())
    axis.set_major_formatter(short)
    axis.set_minor_formatter(NullFormatter())


def label_dates(axis: Axis) -> None:
    """Put dates on an axis of days since 1970, as matplotlib counts them too."""
    axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def short(value: float, _position: object = None) -> str:
    """A number with a suffix, such as 250k. As a tick formatter, it is given the tick's position too."""
    power = int(math.log10(abs(value)) // 3) if abs(value) >= 1000 else 0
    text = f"{value / 1000**power:g}{SUFFIXES[power]}" if power < len(SUFFIXES) else f"{value:g}"
    return text.replace("-", "−")
