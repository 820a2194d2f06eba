"""Predictions as CSV on stdout, a batch at a time: one line for each input row, in order."""

import io
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TextIO

import numpy as np

from .._io.arrow import RawColumn
from .._io.frames import to_column
from .._io.writing import csv_cell, csv_lines
from .._model import explanation
from .._model.intervals import Interval
from .._model.model import Model
from .._model.predictions import Predicted, in_blocks
from .._model.report import r2_text
from .._model.scoring import residual_moments, scorable_moments, scores
from .._rows.moments import Moments
from .._runtime.numbers import Floats
from .._runtime.parallel import ordered_map
from .._runtime.text import with_repeats_numbered
from .._sources.new_rows import Targets

if TYPE_CHECKING:
    from .._each.models import Models
    from .._io.sources import File


def prepare_stdout() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # a file for other programs, whatever the locale


def write_coefficients(models: "Models", stream: TextIO) -> None:
    """Write the table of coefficients, with a line for each group."""
    names, values = models.table()
    prepare_stdout()
    stream.write(",".join(map(csv_cell, [models.key_name, *names])) + "\n")
    stream.write(csv_lines([to_column([*map(str, models)], models.key_name)], [*values.T.copy()]))


def write_predictions_of_each(models: "Models", file: "File", keep: Sequence[str], by: str | None, mean: bool) -> None:
    """Write a line for each row: the prediction of its group's model, or one for each target."""
    from .._each.by_group import ByGroup
    from .._each.tables import hold_for, names_for

    recipes = models.recipes()
    if isinstance(models, ByGroup):
        label = models.column if by is None else by
        if label is None:
            raise ValueError("give --by, the column that says which group each row belongs to")
        held = hold_for(recipes, file, [*keep, label])
        numbers = {"prediction": models.predict(held.whole(), label, mean=mean)}
    elif by is None:
        held = hold_for(recipes, file, keep)
        numbers = dict(zip(map(str, models), models.predict(held.whole(), mean=mean).T.copy(), strict=True))
    else:
        raise ValueError("--by is for a model of each group, and these are for targets")
    positions = {name: names_for(recipes[0], held.whole()).position(name) for name in keep}
    prepare_stdout()
    stop = 0
    for index, chunk in enumerate(held.chunks):
        rows = slice(stop, stop := stop + len(chunk))
        kept = {name: chunk.column(position) for name, position in positions.items()}
        sys.stdout.write(_as_csv(kept, {name: values[rows] for name, values in numbers.items()}, header=not index))
    if np.isnan([*numbers.values()]).all():
        raise ValueError(f"none of the {stop:,} row(s) could be predicted")


def write_predictions(
    model: Model,
    file: "File",
    keep: Sequence[str],
    interval: Interval | None,
    weight: str | None,
    explain: bool,
    mean: bool,
) -> str:
    """Write a line for each row, and return the scores in words if the file holds the target."""
    if interval:
        interval.check(model)
    prepare_stdout()
    scored = residual_moments(np.empty(0), np.empty(0))
    rows = predicted = 0
    batches = in_blocks(model, model.new_rows(file, Targets.IF_PRESENT, weight, keep), interval, mean)
    for batch, text, moments in ordered_map(partial(_written, model if explain else None), enumerate(batches)):
        sys.stdout.write(text)
        rows += len(batch.values)
        predicted += int(np.count_nonzero(~np.isnan(batch.values)))
        scored = scored.merge(moments) if moments else scored
    if not predicted:
        raise ValueError(f"none of the {rows:,} row(s) could be predicted")
    if not scored.rows:
        return ""
    r2, rmse = scores(scored)
    scale = f", on the scale of {model.recipe.response}" if model.recipe.computed_target else ""
    return f"R² {r2_text(r2)}, RMSE {rmse:.10g}, on the {scored.rows:,} rows that hold {model.target}{scale}"


def _written(explained: Model | None, numbered: tuple[int, Predicted]) -> tuple[Predicted, str, Moments | None]:
    """A batch, its lines, and the moments that score it. The first batch starts with the header."""
    index, batch = numbered
    numbers = dict(zip(("prediction", "low", "high"), (batch.values, *batch.bounds), strict=False))
    if explained:
        names = with_repeats_numbered([*numbers, *explanation.names(explained)])[len(numbers) :]
        numbers |= zip(names, explanation.of_block(explained, batch.rows).T, strict=True)
    text, y = _as_csv(batch.rows.kept, numbers, header=not index), batch.rows.y
    return batch, text, None if y is None else scorable_moments(batch.fitted - y, y)


def _as_csv(kept: Mapping[str, RawColumn], numbers: Mapping[str, Floats], header: bool) -> str:
    """Columns that are copied, and then the numbers."""
    names = [f"{name}_input" if name in numbers else name for name in kept]
    lines = csv_lines([to_column(column, name) for name, column in kept.items()], [*numbers.values()])
    return ",".join(map(csv_cell, [*names, *numbers])) + "\n" + lines if header else lines
