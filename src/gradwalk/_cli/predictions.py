"""Predictions as CSV on stdout, a batch at a time: one line for each input row, in order."""

import io
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._io.frames import to_column
from .._io.writing import csv_cell, csv_lines
from .._model import explanation
from .._model.model import Model
from .._model.predictions import Interval, Predicted, in_blocks
from .._model.report import r2_text
from .._model.scoring import residual_moments, scorable_moments, scores
from .._rows.moments import Moments
from .._runtime.parallel import ordered_map
from .._runtime.text import with_repeats_numbered
from .._sources.new_rows import Targets

if TYPE_CHECKING:
    from .._each.models import Models
    from .._io.sources import File


def _prepare_stdout() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # a file for other programs, whatever the locale


def write_coefficients(models: "Models") -> None:
    """Write the table of coefficients, with a line for each group."""
    names, values = models.table()
    _prepare_stdout()
    sys.stdout.write(",".join(map(csv_cell, [models.key_name, *names])) + "\n")
    sys.stdout.write(csv_lines([to_column([*map(str, models)], models.key_name)], [*values.T.copy()]))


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
    _prepare_stdout()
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
    kept = {f"{name}_input" if name in numbers else name: column for name, column in batch.rows.kept.items()}
    text = csv_lines([*(to_column(column, name) for name, column in kept.items())], [*numbers.values()])
    header = "" if index else ",".join(map(csv_cell, [*kept, *numbers])) + "\n"
    y = batch.rows.y
    return batch, header + text, None if y is None else scorable_moments(batch.fitted - y, y)
