"""The explorer's controls and pictures, and the wiring between them."""

from functools import partial
from html import escape
from io import BytesIO
from typing import Any

import ipywidgets as widgets
from traitlets import CUnicode

from .._plain.spelling import speller
from .._plain.terms import Adam, Momentum, Optimizer
from .._runtime.text import listed
from ..plot._style import Panel, arrange, name
from .dial import Dial
from .experiment import ExampleColumn, Experiment, Settings, Verdict

MOST_BOXES = 24  # for values to predict from; further columns stay at their typical values
MOST_CHOICES = 200  # in a list of levels. A larger category gets a box to type in.
SLOWEST, FASTEST = 1e-3, 1e2  # the ends of the rate's slider, over a safe rate
MOST_LISTED = 100  # columns that have no box
DPI = 130
WORKING = "Working…"
CONTROLS = {"lr": "learning rate", "batch_size": "batch size", "fit_bias": "bias"}  # others bear their option's name
WHOLE_LABEL = {"description_width": "initial"}
WRAPPING = {"flex_flow": "row wrap", "grid_gap": "0 1.5em"}
PICTURE = {"flex": "1 1 330px", "min_width": "0", "max_width": "480px", "object_fit": "contain", "margin": "0"}
OPTIMIZERS: tuple[Optimizer, ...] = (None, Momentum(), Momentum(nesterov=True), Adam())


class Box(widgets.Text):  # type: ignore[misc]
    """A box for text that code may also set to a number. The browser's own number box would drop a comma."""

    value = CUnicode().tag(sync=True)


class View:
    def __init__(self, experiment: Experiment, start: Settings, most_iterations: int) -> None:
        self.experiment = experiment
        safe = experiment.safe_rate(start)  # which also checks the settings
        lr, rows = start.lr or safe, experiment.rows
        self.iterations = Dial("iterations", start.iterations, (1, most_iterations), whole=True)
        self.rate = Dial("learning rate", lr, (SLOWEST * min(lr, safe), FASTEST * max(lr, safe)), whole=False)
        self.batch = Dial("batch size", min(start.batch_size or rows, rows), (1, rows), whole=True)
        self.dials = self.iterations, self.rate, self.batch
        self.optimizers = {str(each or "plain"): each for each in (*OPTIMIZERS, start.optimizer)}
        self.optimizer = widgets.Dropdown(
            options=list(self.optimizers),
            value=str(start.optimizer or "plain"),
            description="optimizer",
            style={"description_width": "6.5em"},
        )
        self.automatic = _checkbox("automatic rate", start.lr is None)
        self.standardize = _checkbox("standardize", start.standardize)
        self.bias = _checkbox("bias", experiment.fit_bias)
        if reason := experiment.why_bias_is_fixed():
            self.bias.disabled, self.bias.description = True, f"bias ({reason})"
        self.boxes = {column.input.name: _box(column) for column in experiment.columns[:MOST_BOXES]}
        self.status, self.verdict = widgets.Label(), widgets.HTML()
        self.pictures = widgets.HBox(layout={"flex_flow": "row wrap", "align_items": "flex-start"})
        self._images: list[widgets.Image] = []
        self._updating = False

        switches = self.optimizer, self.standardize, self.bias, self.automatic
        example = widgets.Label("predict for"), *self.boxes.values(), widgets.HTML(_other_columns(experiment))
        lines = (widgets.HBox(line, layout=WRAPPING) for line in ([*switches, self.status], example))
        self.widget = widgets.VBox([*(dial.row for dial in self.dials), *lines, self.verdict, self.pictures])

        self.rate.on_change(self._rate_moved)
        for dial in (self.iterations, self.batch):
            dial.on_change(self.update)
        for control in (*switches, *self.boxes.values()):
            control.observe(self.update, "value")
        self.update()

    def settings(self) -> Settings:
        return Settings(
            iterations=int(self.iterations.value),
            lr=None if self.automatic.value else self.rate.value,
            fit_bias=self.bias.value,
            optimizer=self.optimizers[self.optimizer.value],
            batch_size=int(self.batch.value) if self.batch.value < self.experiment.rows else None,
            standardize=self.standardize.value,
        )

    def update(self, _: object = None) -> None:
        if self._updating:
            return
        self._updating = True  # moving the rate's slider below must not start another run
        self.status.value = WORKING
        usual_spelling = speller.set(_as_control)
        try:
            self._show(self._run(self.settings()))
        except Exception as error:  # a widget has nowhere to raise it, and the last run must not seem to be this one
            self._show(Verdict("Not run", [str(error) or type(error).__name__], []))
        finally:
            speller.reset(usual_spelling)
            self.status.value, self._updating = "", False

    def _run(self, settings: Settings) -> Verdict:
        """The outcome of these settings, after moving the rate's slider to suit them."""
        safe = self.experiment.safe_rate(settings)
        self.rate.reach(safe / 10, safe * 10)
        if settings.lr is None:
            self.rate.set(safe)
        return self.experiment.run(settings, {column: box.value for column, box in self.boxes.items()})

    def _rate_moved(self, _: object) -> None:
        if self._updating:
            return
        if self.automatic.value:
            self.automatic.value = False  # which updates
        else:
            self.update()

    def _show(self, outcome: Verdict) -> None:
        details = outcome.details
        try:
            self._draw(outcome.panels)
        except Exception as error:
            self._draw([])
            details = [*details, f"The pictures could not be drawn: {error}"]
        self.verdict.value = f"<b>{_html(outcome.headline)}</b><br>" + "<br>".join(map(_html, details))

    def _draw(self, panels: list[Panel]) -> None:
        """Show each panel as an image, so that they wrap. Images are reused, as the browser keeps every widget."""
        while len(self._images) < len(panels):
            self._images.append(widgets.Image(format="png", layout=PICTURE))
        for image, panel in zip(self._images, panels, strict=False):
            arrange([panel]).savefig(png := BytesIO(), format="png", dpi=DPI)
            image.value = png.getvalue()
        self.pictures.children = self._images[: len(panels)]


def _as_control(option: str, value: object) -> str:
    """An option as the controls on the screen name it."""
    if option == "lr" and value is None:
        return "“automatic rate” ticked"
    control = f"“{CONTROLS.get(option, option)}”"
    if isinstance(value, bool):
        return f"{control} {'ticked' if value else 'unticked'}"
    return f"{control} at {value:,}" if isinstance(value, int | float) else control


def _other_columns(experiment: Experiment) -> str:
    """HTML that says which columns have no box: those held at their typical values, and those left out."""
    held = [f"{name(column.input.name)} = {name(column.typical)}" for column in experiment.columns[MOST_BOXES:]]
    left_out = [f"{name(column)} ({reason})" for column, reason in experiment.left_out.items()]
    lists = {"Held fixed, at the mean or the commonest level": held, "Left out of the model": left_out}
    lines = [_html(f"{title}: {listed(names, MOST_LISTED)}.") for title, names in lists.items() if names]
    return f'<div style="font-size: smaller; line-height: 1.4">{"<br>".join(lines)}</div>'


def _checkbox(description: str, value: bool) -> widgets.Checkbox:
    return widgets.Checkbox(value, description=description, indent=False, layout={"width": "auto"})


def _box(column: ExampleColumn) -> widgets.Widget:
    """The control for one column of the row to predict."""
    kind: Any = partial(Box, continuous_update=False)
    if 0 < len(column.input.levels) <= MOST_CHOICES:
        kind = partial(widgets.Dropdown, options=column.input.levels)
    text = name(column.input.name)
    layout = {"width": f"{10 + 0.6 * len(text):.0f}em", "max_width": "98%"}
    box = kind(value=column.typical, description=_html(text), layout=layout, style=WHOLE_LABEL)
    box.description_allow_html = True  # not an argument in ipywidgets 7, where a description always is HTML
    return box


def _html(text: str) -> str:
    return escape(text).replace("$", "<span>&#36;</span>")  # or two would make a formula
