"""`compare`: the same descent on the kernels and on the reference, for agreement and for speed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, Unpack

import numpy as np

from . import reference
from ._api.chosen_terms import refuse_own_penalties
from ._api.functions import loss_and_gradient
from ._api.options import DescentOptions
from ._api.start import as_start
from ._api.train import as_plan, train
from ._kernels import ISA
from ._model.model import Model
from ._model.report import Report
from ._objective.objective import Objective
from ._rows.blocks import Block
from ._rows.line import Line
from ._rows.moments import moments
from ._rows.question import Totals
from ._runtime.numbers import EPSILON, Floats
from ._runtime.options import check_names
from ._sources.data import open_data

# The reference's time for a row is about that of `features + ROW_COST` multiplications, a quarter of a
# microsecond each. These budgets hold a pass to a tenth of a second, and the descent to about ten.
ROW_COST, PASS_BUDGET, WALK_BUDGET = 6, 400_000, 40_000_000
UPDATE_COST = 4  # in rows: what an update costs the reference beside its batch
# Near an exact fit the reference's own rounding is all that is left of the loss. A difference of that size, 4ε of
# the terms in a residual, is to count as the 1e-9 within which the two sides agree.
ROUNDING_ALLOWANCE = 8e9 * EPSILON
TIMING_SECONDS, LEAST_TIMINGS, MOST_TIMINGS = 0.02, 3, 500  # more would steady the ratios, and keep the user waiting


@dataclass(frozen=True, repr=False)
class Comparison:
    """How far the kernels' descent differs from the reference's, and how long each took."""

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
        """The speed-up of the whole descent, which also gains from iterating on moments."""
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
    iterations: int | None = None,
    lr: float | None = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    **options: Unpack[DescentOptions],
) -> Comparison:
    """Run `train` and `reference.train` alike, and report how far they differ and how long each took.

    On input too large for the reference, both get fewer rows or iterations, and the result says so.
    """
    check_names(options, DescentOptions)
    plan = as_plan(iterations, options)
    refuse_own_penalties(options)
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        total = moments(data.source, full=False).rows
        point = as_start(start, data.source.columns, data.fit_bias)
        row_cost = data.source.columns + ROW_COST
        count = min(max(PASS_BUDGET // row_cost, 2), total)
        head = Block.joined(*data.source.reduce(Totals(partial(_first_rows, count))))
    plan = plan.for_rows(count)
    asked = plan.iterations
    update_cost = (plan.batch_size + UPDATE_COST * plan.stochastic) * row_cost
    iterations = min(asked, max(WALK_BUDGET // update_cost, 1))
    cuts = []
    if count < total:
        cuts.append(f"the first {count:,} of {total:,} rows")
    if iterations < asked:
        cuts.append(f"{iterations:,} of {asked:,} iterations")

    X, y = np.ascontiguousarray(head.head(count)), np.array(head.y[:count], np.float64)
    if not X.shape[1]:  # arrays must have a column, and one of zeros leaves the bias to descend alone
        X, point = np.zeros((len(y), 1)), point and Line.of(np.zeros(1), point.bias)
    rows, targets = X.tolist(), y.tolist()
    objective = Objective.checked(**options).options
    ours = {name: value for name, value in objective.items() if name in options}
    theirs = dict(ours)
    if head.s is not None:
        ours["sample_weight"], theirs["sample_weight"] = np.array(head.s[:count], np.float64), head.s[:count].tolist()

    shared = plan._replace(iterations=iterations, epochs=None)._asdict()
    del shared["rows"]
    shared |= {"fit_bias": data.fit_bias, "start": (point.weights, point.bias) if point else None}
    model = train(X, y, lr=lr, **shared, **ours)
    began = perf_counter()
    twin = reference.train(rows, targets, lr=model.lr, **shared, **theirs)
    reference_seconds = perf_counter() - began
    reference_pass = _seconds(lambda: reference.loss_and_gradient(rows, targets, twin.weights, twin.bias, **theirs))
    native_pass = _seconds(lambda: loss_and_gradient(X, y, model.weights, model.bias, **ours))

    return Comparison(
        max_difference=_largest_difference(model, twin, X, y),
        reference_seconds=reference_seconds,
        native_seconds=_seconds(lambda: train(X, y, lr=model.lr, **shared, **ours)),
        kernel_speedup=reference_pass / native_pass,
        target=data.table.recipe.response if data.table and data.table.recipe else "y",
        rows=count,
        iterations=iterations,
        note=f"Too large for the reference, so both sides ran {' and '.join(cuts)}." if cuts else "",
    )


def _first_rows(count: int, block: Block) -> tuple[list[Block]]:
    """Those of the block's rows that may be among the first so many."""
    return ([block.take(np.arange(min(count - block.first, len(block.y))))],)


def _largest_difference(model: Model, twin: reference.Result, X: Floats, y: Floats) -> float:
    """The largest difference: in a coefficient, relative to the largest; or in a loss, relative to itself."""
    expected = np.array([*twin.weights, twin.bias])
    in_line = np.abs(np.append(model.weights, model.bias) - expected).max() / (np.abs(expected).max() or 1)
    residual_terms = np.abs(X) @ np.abs(model.weights) + abs(model.bias) + np.abs(y)
    allowance = ROUNDING_ALLOWANCE * np.sqrt(np.mean(residual_terms**2)) or 1
    roots, expected_roots = np.sqrt(model.history), np.sqrt(twin.history)
    in_history = 2 * np.abs(roots - expected_roots) / (expected_roots + allowance)
    return float(in_history.max(initial=in_line))


def _seconds(call: Callable[[], object]) -> float:
    """The median of a few runs."""
    times: list[float] = []
    while len(times) < LEAST_TIMINGS or (len(times) < MOST_TIMINGS and sum(times) < TIMING_SECONDS):
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return sorted(times)[len(times) // 2]
