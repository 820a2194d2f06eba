"""Predictions as CSV on stdout, a batch at a time: one line for each input row, in order."""

import csv
import io
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model import intervals
from .._model.model import Model
from .._model.scoring import residual_moments, scores
from .._runtime.numbers import Floats
from .._runtime.text import printable

# What a spreadsheet would run as a formula. A signed number is only a number.
FORMULA = re.compile(r"\s*(?![+-]?[\d.,]*(?:[eE][+-]?\d+)?\s*$)[=+\-@]")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # what a terminal would obey


def write_predictions(model: Model, file: Any, keep: Sequence[str], interval: bool) -> str:
    """Returns the scores, if the file holds the target."""
    if interval:
        intervals.covariance_for_intervals(model)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # a file for other programs, whatever the locale
    writer = csv.writer(sys.stdout, lineterminator="\n")
    scored = residual_moments(np.empty(0), np.empty(0))
    rows = predicted = 0
    for index, (batch, bounds) in enumerate(intervals.of_table(model, file, 0.95 if interval else None, keep)):
        numbers = {"prediction": batch.predicted}
        if bounds:
            numbers |= {"low": bounds.low, "high": bounds.high}
        rows += len(batch.predicted)
        predicted += int(np.count_nonzero(~np.isnan(batch.predicted)))
        kept = batch.rows.kept
        if not index:
            writer.writerow([*(_text(f"{name}_input" if name in numbers else name) for name in kept), *numbers])
        texts = [map(_text, column.astype(object).where(column.notna(), "").tolist()) for _, column in kept.items()]
        cells = zip(*texts, *map(_cells, numbers.values()), strict=True)
        if texts or not batch.rows.usable.all():
            writer.writerows(cells)
        else:  # numbers need no quotes, and the writer would take twice as long to find that out
            sys.stdout.write("".join([",".join(row) + "\n" for row in cells]))
        if batch.rows.y is not None:
            scored = scored.merge(batch.moments())
    if not predicted:
        raise ValueError(f"none of the {rows:,} row(s) could be predicted")
    if not scored.rows:
        return ""
    r2, rmse = scores(scored)
    return f"R² {r2:.6f}, RMSE {rmse:.10g}, on the {scored.rows:,} rows that hold {model.target}"


def _cells(values: Floats) -> list[str]:
    cells = list(map(repr, values.tolist()))
    for row in np.flatnonzero(np.isnan(values)):
        cells[row] = ""
    return cells


def _text(cell: object) -> str:
    if isinstance(cell, float):  # a workbook holds the id 1001 as 1001.0
        return str(cell).removesuffix(".0")
    text = CONTROL.sub(lambda match: printable(match[0]), str(cell))
    return f"'{text}" if FORMULA.match(text) else text
