"""Several plots as one image, with no display and no pyplot."""

import os
from contextlib import suppress
from functools import partial
from typing import Any

from .._model.model import Model
from .._runtime.errors import holding_warnings
from .._runtime.output import IMAGE_FILE, Path, writing
from ._descent import descent, is_planar
from ._effects import MOST_EFFECTS, draw_effect, leading
from ._history import history
from ._influence import draw_influence, measure_influence
from ._penalty_path import penalty_path
from ._predictions import predictions
from ._residuals import qq, residuals
from ._runs import Outcome, has_walk, model_of
from ._sample import RowSample, as_seen_by
from ._style import Panel, arrange
from ._terms import coefficients, importance

DPI = 150
MOST_LINES = 15  # of coefficients or terms: all that a panel has room for


def image_format(path: Path) -> str:
    """The format that the file's name asks for: "png", "svg" or "pdf"."""
    suffix = os.path.splitext(path)[1][1:].lower()
    if suffix not in ("png", "svg", "pdf"):
        raise ValueError(f"cannot write the image {os.fspath(path)!r}: its name must end in .png, .svg or .pdf")
    return suffix


def save_panels(path: Path, model: Outcome, X: Any, y: Any = None, *, sample_weight: Any = None) -> None:
    """Write the predictions and the residuals, and then the way that a descent took or the checks of a fit.

    A model of many curves starts with its leading effects instead. For a `DivergenceError`, it writes the blow-up.
    """
    kind = image_format(path)
    with holding_warnings():  # training has told of the missing values
        figure = arrange(_panels(model, X, y, sample_weight))
    with writing(path, IMAGE_FILE) as stream:
        figure.savefig(stream, format=kind, dpi=DPI)


def _panels(outcome: Outcome, X: Any, y: Any, sample_weight: Any) -> list[Panel]:
    if not isinstance(outcome, Model):
        run = outcome.model
        return walk_panels(outcome, as_seen_by(run, X, y, sample_weight) if run and is_planar(run) else None)
    sample = as_seen_by(outcome, X, y, sample_weight)
    rows: list[Panel] = [partial(draw, outcome, sample) for draw in (predictions, residuals)]
    if has_walk(outcome) and (outcome.schedule or outcome.solver == "hill climbing"):
        return rows + walk_panels(outcome, sample)
    if outcome.is_shaped and outcome.recipe.coverage:
        effects = [partial(draw_effect, outcome, terms) for terms in leading(outcome, MOST_EFFECTS)]
        return [*effects, partial(importance, outcome, most=MOST_LINES), *rows]
    panels: list[Panel] = [*rows, partial(qq, outcome, sample), partial(coefficients, outcome, most=MOST_LINES)]
    if len(outcome.recipe.terms) > 1:
        panels.append(partial(importance, outcome, most=MOST_LINES))
    if outcome.penalty_search:
        panels.append(partial(penalty_path, outcome))
    with suppress(ValueError):  # only least squares has it, and not an exact fit
        panels.append(partial(draw_influence, outcome, measure_influence(outcome, X, y, sample_weight)))
    return panels


def walk_panels(outcome: Outcome, sample: RowSample | None) -> list[Panel]:
    """The history and, if it can be drawn, the descent."""
    model = model_of(outcome)
    if sample and model and is_planar(model):
        return [partial(history, outcome), partial(descent, outcome, sample)]
    return [partial(history, outcome)]
