"""`compare`: the same walk on the kernels and on the reference, for agreement and for speed."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Unpack

import numpy as np

from . import reference
from ._api.functions import loss_and_gradient
from ._api.options import TrainingOptions
from ._api.start import MOST_ITERATIONS
from ._api.train import train
from ._kernels import ISA
from ._model.report import Report
from ._objective.objective import Objective
from ._rows.moments import moments
from ._rows.questions import Head
from ._runtime.numbers import EPSILON, as_count
from ._runtime.options import check_names
from ._sources.data import open_data

# The reference's time for a row is about that of `features + ROW_COST` multiplications, a quarter of a
# microsecond each. These budgets hold a pass to a tenth of a second, and the walk to about ten.
ROW_COST, PASS_BUDGET, WALK_BUDGET = 6, 400_000, 40_000_000


@dataclass(frozen=True, repr=False)
class Comparison:
    max_difference: float  # the largest relative one, over the weights, the bias and the history
    reference_seconds: float
    native_seconds: float
    kernel_speedup: float  # of one loss_and_gradient, which is the same algorithm on both sides
    target: str
    rows: int
    iterations: int
    note: str  # what was cut down to suit the reference, if anything

    @property
    def speedup(self) -> float:
        """Of the whole walk, which also gains from iterating on moments."""
        return self.reference_seconds / self.native_seconds

    def _report(self) -> Report:
        facts = {
            "target": self.target,
            "walk": f"{self.iterations:,} iterations on {self.rows:,} rows",
            "largest difference": f"{self.max_difference:.1e} (relative: weights, bias and history)",
            "reference": f"{self.reference_seconds * 1000:,.3f} ms (plain Python)",
            "kernels": f"{self.native_seconds * 1000:,.3f} ms ({ISA})",
            "speed-up, whole walk": f"{self.speedup:,.{int(self.speedup < 100)}f}x",
            "speed-up, one pass": f"{self.kernel_speedup:,.1f}x (one loss_and_gradient over the rows)",
        }
        return Report(facts, notes=[self.note] if self.note else [])

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def compare(
    X: Any,
    y: Any = None,
    *,
    iterations: int = 1000,
    lr: float | None = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    **options: Unpack[TrainingOptions],
) -> Comparison:
    """Run `train` and `reference.train` alike, and report how far they differ and how long each took.

    On input too large for the reference, both get fewer rows or iterations, and the result says so.
    """
    check_names(options, TrainingOptions)
    asked = as_count(iterations, "iterations", MOST_ITERATIONS)
    with open_data(X, y, options) as data:
        total = moments(data.source, full=False).rows
        cost = data.source.columns + ROW_COST
        head = data.source.reduce(Head(max(PASS_BUDGET // cost, 2)))
    iterations = min(asked, max(WALK_BUDGET // (len(head.y) * cost), 1))
    cuts = []
    if len(head.y) < total:
        cuts.append(f"the first {len(head.y):,} of {total:,} rows")
    if iterations < asked:
        cuts.append(f"{iterations:,} of {asked:,} iterations")

    X, y = np.ascontiguousarray(head.X), head.y.copy()
    rows, targets = X.tolist(), y.tolist()
    objective = Objective.checked(**options).options
    ours = {name: value for name, value in objective.items() if name in options}
    theirs = dict(ours)
    if options.get("sample_weight") is not None:
        ours["sample_weight"], theirs["sample_weight"] = head.s.copy(), head.s.tolist()

    walk: dict[str, Any] = {"iterations": iterations, "lr": lr, "fit_bias": fit_bias, "start": start}
    model = train(X, y, **walk, **ours)
    walk["lr"] = model.lr
    began = perf_counter()
    twin = reference.train(rows, targets, **walk, **theirs)
    reference_seconds = perf_counter() - began

    point, expected = np.append(model.weights, model.bias), np.array([*twin.weights, twin.bias])
    difference = np.abs(point - expected).max() / (np.abs(expected).max() or 1)
    # Near an exact fit the reference's own rounding is all that is left of the loss: allow for it.
    size = np.sqrt(np.mean((np.abs(X) @ np.abs(point[:-1]) + abs(point[-1]) + np.abs(y)) ** 2))
    roots, expected = np.sqrt(model.history), np.sqrt(twin.history)
    in_history = 2 * np.abs(roots - expected) / (expected + (8e9 * EPSILON * size or 1))

    return Comparison(
        max_difference=float(in_history.max(initial=difference)),
        reference_seconds=reference_seconds,
        native_seconds=_seconds(lambda: train(X, y, **walk, **ours)),
        kernel_speedup=_seconds(lambda: reference.loss_and_gradient(rows, targets, twin.weights, twin.bias, **theirs))
        / _seconds(lambda: loss_and_gradient(X, y, model.weights, model.bias, **ours)),
        target=data.table.recipe.target if data.table and data.table.recipe else "y",
        rows=len(head.y),
        iterations=iterations,
        note=f"Too large for the reference, so both sides ran {' and '.join(cuts)}." if cuts else "",
    )


def _seconds(call: Callable[[], object]) -> float:
    """The median of three runs, or of as many as fit in 20 ms."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 500 and sum(times) < 0.02):
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return sorted(times)[len(times) // 2]
