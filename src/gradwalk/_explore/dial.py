"""A logarithmic slider with a box beside it, which shows its number and takes one as people type it."""

import math
from collections.abc import Callable

import ipywidgets as widgets

from .typed import read_typed

STEP = 0.05  # of the slider, in decades
WIDEST = (1e-100, 1e100)  # that a typed number may stretch the slider to


class Dial:
    """A control for a positive number. The slider's own readout is hidden, as it reads "20,000" as 20."""

    def __init__(self, description: str, value: float, ends: tuple[float, float], *, whole: bool) -> None:
        self.ends, self.whole = ends, whole
        self.slider = widgets.FloatLogSlider(
            value,
            min=math.log10(ends[0]),
            max=max(math.log10(ends[1]), math.log10(ends[0]) + STEP),  # a slider needs some length
            step=STEP,
            description=description,
            readout=False,
            continuous_update=False,
            layout={"flex": "1 1 14em", "max_width": "26em", "width": "auto"},
            style={"description_width": "6.5em"},
        )
        self.box = widgets.Text(self._text(), continuous_update=False, layout={"width": "8em", "flex": "none"})
        self.remark = widgets.Label()
        self._reading = False
        self.row = widgets.HBox([self.slider, self.box, self.remark], layout={"flex_flow": "row wrap"})
        self.slider.observe(self._show, "value")
        self.box.observe(self._read, "value")

    @property
    def value(self) -> float:
        return min(round(self.slider.value), self.ends[1]) if self.whole else float(f"{self.slider.value:.6g}")

    def set(self, value: float) -> None:
        self.reach(value, value)
        self.slider.value = value

    def reach(self, low: float, high: float) -> None:
        """Lengthen the slider, if it does not span these."""
        if low < self.ends[0]:
            self.slider.min = math.floor(math.log10(low))
        if high > self.ends[1]:
            self.slider.max = math.ceil(math.log10(high))
        self.ends = min(low, self.ends[0]), max(high, self.ends[1])

    def on_change(self, react: Callable[[object], None]) -> None:
        self.slider.observe(react, "value")

    def _text(self) -> str:
        return f"{self.value:,.0f}" if self.whole else f"{self.value:.6g}"

    def _show(self, _: object) -> None:
        if not self._reading:  # the user may be typing again by the time that an answer would reach the box
            self.box.value = self._text()

    def _read(self, _: object) -> None:
        self.remark.value = ""
        if self.box.value == self._text():
            return
        low, high = self.ends if self.whole else WIDEST
        try:
            value, self.remark.value = read_typed(self.box.value, whole=self.whole)
            if not low <= value <= high:
                raise ValueError(f"give a number from {low:,} to {high:,}")
        except ValueError as error:
            complaint = str(error).replace("$", "")  # a label would typeset what stands between two
            self.remark.value = f"{complaint}; it stays at {self._text()}"
            return
        self._reading = True
        try:
            self.set(value)
        finally:
            self._reading = False
