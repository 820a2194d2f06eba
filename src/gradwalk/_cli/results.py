"""A model with its tests and predictions: as text for people, or as one JSON object for other programs."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._inference.linear_test import HypothesisTest
from .._model.model import Model
from .._model.report import f_test_text
from .._runtime.text import printable, with_repeats_numbered

Examples: TypeAlias = Sequence[tuple[str, float]]  # each as it was typed, with its prediction

PLAIN = ("bias", "loss", "r2", "iterations", "converged", "rows", "rows_dropped", "left_out", "errors")
FIGURES = ("residual_sd", "residual_df", "adjusted_r2", "within_r2", "aic", "bic")


def as_text(model: Model, tests: Sequence[HypothesisTest], examples: Examples) -> str:
    lines = []
    for test in tests:
        line = f"test of {test.hypothesis}: F {f_test_text(test.F, test.df, test.denominator_df, test.p)}"
        lines.append(
            line + ("" if test.estimate is None else f"; estimate {test.estimate:.8g}, std_error {test.std_error:.6g}")
        )
    for text, value in examples:
        shown = f"{value:.4f}" if 1 <= abs(value) < 1e12 else f"{value:.6g}"
        lines.append(f"{model.target} for {text}: {shown}")
    return "\n".join([model.summary(), "", *map(printable, lines)]) if lines else model.summary()


def as_json(model: Model, tests: Sequence[HypothesisTest], examples: Examples) -> dict[str, Any]:
    result: dict[str, Any] = {"target": model.target}
    result["weights"] = dict(zip(with_repeats_numbered(model.features), model.weights.tolist(), strict=True))
    result |= {name: getattr(model, name) for name in PLAIN + FIGURES}
    if model.validation and len(model.validation.losses):
        result["validation_loss"] = model.validation.losses[-1]
    if model.held_out:
        result["held_out"] = model.held_out._asdict()
    if model.penalty_search:
        result |= {"l1": model.objective.l1, "l2": model.objective.l2}
    if model.errors or np.isnan(model.estimates.values).any():
        columns = model.estimates.columns()
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        result["coefficients"] = {
            name: dict(zip(columns, row, strict=True))
            for name, row in zip(with_repeats_numbered(model.estimates.names), rows, strict=True)
        }
    if tests:
        result["tests"] = [test._asdict() for test in tests]
    if examples:
        result["predictions"] = [value for _, value in examples]
    return {name: _with_nulls(value) for name, value in result.items()}


def _with_nulls(value: Any) -> Any:
    """The value with None for each number in it that is not finite, as JSON has no such numbers."""
    if isinstance(value, dict):
        return {key: _with_nulls(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_nulls, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
