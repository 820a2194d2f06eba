"""`explore`: `train` with its settings on sliders, for a notebook."""

import math
from dataclasses import replace
from functools import partial
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ._api.train import train
from ._columns.options import ColumnOptions
from ._model.model import Model
from ._runtime.errors import needs_extra
from ._runtime.numbers import as_count, as_number
from ._runtime.options import check_names
from .reference import DivergenceError

if TYPE_CHECKING:
    from ._columns.recipe import Input, Recipe
    from .plot._panels import Panel
    from .plot._sample import Sample

MOST_ITERATIONS = 1_000_000  # the slider's end: more would keep the user waiting
MOST_BOXES = 24  # for values to predict from; further columns stay at their typical values
DPI = 130
WHOLE_LABEL = {"description_width": "initial"}


def explore(
    X: Any,
    y: Any = None,
    *,
    iterations: int = 1000,
    lr: float | None = None,
    fit_bias: bool = True,
    **options: Unpack[ColumnOptions],
) -> Any:
    """A widget to try iterations, learning rates and a bias, and watch the walk and a prediction follow.

    The arguments are those of `train`, and set where the controls start.
    """
    with needs_extra("notebook"):
        import ipywidgets as widgets
        import matplotlib  # noqa: F401
    from .plot._panels import arrange
    from .plot._sample import as_trained

    check_names(options, ColumnOptions)
    iterations = max(as_count(iterations, "iterations", MOST_ITERATIONS), 1)
    sample, recipe = as_trained(X, y, options)
    safe = train(sample.X, sample.y, iterations=0).lr or 1
    lr = safe if lr is None else as_number(lr, "lr, the learning rate,", positive=True)

    slider = partial(
        widgets.FloatLogSlider, step=0.05, continuous_update=False, layout={"width": "26em"}, style=WHOLE_LABEL
    )
    count = slider(iterations, min=0, max=math.log10(MOST_ITERATIONS), description="iterations", readout_format=".0f")
    least, most = math.floor(math.log10(min(lr, safe))) - 3, math.ceil(math.log10(max(lr, safe))) + 2
    rate = slider(lr, min=least, max=most, description="learning rate")
    bias = widgets.Checkbox(bool(fit_bias), description="bias", indent=False, layout={"width": "auto"})

    example = _typical(sample, recipe)
    boxes = {column.name: _box(column, example[column.name]) for column in recipe.inputs[:MOST_BOXES]}
    verdict, picture = widgets.HTML(), widgets.Image(format="png")

    def update(_: object = None) -> None:
        values = example | {name: box.value for name, box in boxes.items()}
        settings = {"iterations": round(count.value), "lr": rate.value, "fit_bias": bias.value}
        headline, detail, panels = _outcome(sample, recipe, values, settings)
        verdict.value = f"<b>{escape(headline)}</b><br>{escape(detail)}"
        figure = arrange(panels)
        figure.savefig(png := BytesIO(), format="png", dpi=DPI)
        picture.value, picture.layout.width = png.getvalue(), f"min(100%, {figure.get_figwidth()}in)"

    for control in (count, rate, bias, *boxes.values()):
        control.observe(update, "value")
    update()
    row = partial(widgets.HBox, layout={"flex_flow": "row wrap", "grid_gap": "0 1.5em"})
    return widgets.VBox(
        [row([count, rate, bias]), row([widgets.Label("predict for"), *boxes.values()]), verdict, picture]
    )


def _box(column: "Input", value: Any) -> Any:
    """The control for one column of the row to predict."""
    import ipywidgets as widgets

    kinds = {
        "number": widgets.FloatText,
        "date": partial(widgets.Text, continuous_update=False),
        "category": partial(widgets.Dropdown, options=list(column.levels)),
    }
    box = kinds[column.kind](
        value=value,
        description=escape(column.name).replace("$", "<span>&#36;</span>"),  # or two would make a formula
        layout={"width": f"{10 + 0.6 * len(column.name):.0f}em"},
        style=WHOLE_LABEL,
    )
    box.description_allow_html = True  # not an argument in ipywidgets 7, where a description always is HTML
    return box


def _typical(sample: "Sample", recipe: "Recipe") -> dict[str, Any]:
    """A row to start predicting from: each column's mean, or its first level."""
    means = dict(zip(recipe.features, np.asarray(sample.X.mean(axis=0)).ravel().tolist(), strict=True))

    def value(column: "Input") -> Any:
        if column.levels:
            return column.levels[0]
        mean = means[column.name]
        if column.kind == "date":
            return str(np.datetime64(round(mean), "D"))
        return round(mean) if abs(mean) >= 10 else float(f"{mean:.2g}")

    return {column.name: value(column) for column in recipe.inputs}


def _outcome(
    sample: "Sample", recipe: "Recipe", example: dict[str, Any], settings: dict[str, Any]
) -> tuple[str, str, list["Panel"]]:
    """Train, and return a headline, a sentence and the plots."""
    from .plot._fits import draw_predictions
    from .plot._losses import history
    from .plot._panels import walk_panels

    try:
        model = replace(train(sample.X, sample.y, **settings), table_recipe=recipe)
    except DivergenceError as error:
        advice = f"Each step overshoots further than the last. Keep the rate below {error.max_lr:.5g}."
        return "No prediction: the walk diverges", advice, [partial(history, error)]
    headline, asked = _prediction(model, example)
    detail = f"Loss {model.loss:.6g}. It {model.stop_reason}."
    if sample.note:
        detail += f" It used {sample.note}."
    line: Panel = partial(draw_predictions, model, sample, asked=asked)
    return headline, detail, [line, *walk_panels(model, sample)]


def _prediction(model: Model, example: dict[str, Any]) -> tuple[str, tuple[float, float] | None]:
    """In words, and for one feature as a point on the line."""
    try:
        ((rows, (predicted,), _),) = model.predictor.quietly(example)
    except ValueError as error:  # such as a date that is not one
        return f"No prediction: {error}", None
    if rows.problems:
        return f"No prediction: there is {' and '.join(rows.problems)}", None
    point = (rows.X[0, 0], predicted) if len(model.weights) == 1 else None
    return f"Predicted {model.target}: {predicted:,.6g}", point
