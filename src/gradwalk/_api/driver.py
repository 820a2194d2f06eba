"""The driver of every fit: from opened data and checked options to a Model."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from .._inference.kinds import ErrorKind, error_kind
from .._model.model import Model
from .._plain.plan import MOST_ITERATIONS
from .._plain.spelling import respelt
from .._runtime.errors import warn
from .._runtime.numbers import as_count, as_number
from .._runtime.options import check_names
from .._selection.choose import Fitted
from .._sources.data import Data
from ..reference import ConvergenceWarning
from .assemble import assemble
from .chosen_terms import formula_calls, with_implied
from .options import FitOptions
from .start import Start, as_start
from .tuning import Tuning


class FitSettings(NamedTuple):
    """The options of a fit that do not concern reading its rows."""

    tuning: Tuning
    errors: ErrorKind
    start: Start | None
    tol: float
    max_iterations: int | None
    own_penalties: bool = False  # whether the formula gives terms their own, or will once they are chosen

    @classmethod
    def checked(
        cls,
        options: Mapping[str, Any],
        start: Start | None = None,
        tol: float | None = None,
        max_iterations: int | None = None,
    ) -> Self:
        """The settings, after every check that needs no row."""
        check_names(options, FitOptions)
        tuning = Tuning.checked(with_implied(options))
        errors = error_kind(options, tuning.objective.row_loss)
        tol = 0.0 if tol is None else as_number(tol, "tol", least=0)
        if max_iterations is not None:
            max_iterations = as_count(max_iterations, "max_iterations", MOST_ITERATIONS)
        return cls(tuning, errors, start, tol, max_iterations, formula_calls(options, "auto", "ridge"))

    @property
    def by_moments(self) -> bool:
        """Whether the rows' moments decide the minimum, so that several fits can share their passes."""
        tuning = self.tuning
        plain = not (tuning.folds or tuning.standardize or self.own_penalties) and tuning.bounds is None
        unlimited = self.start is None and self.max_iterations is None
        return tuning.objective.row_loss.quadratic and plain and unlimited

    def solve(self, data: Data) -> Fitted:
        """The minimum on these rows, with what any cross-validation measured."""
        start = as_start(self.start, data.source.columns, data.fit_bias)
        return self.tuning.fit(data, data.fit_bias, start, self.tol, self.max_iterations)


def fit_data(data: Data, settings: FitSettings, fitted: Fitted | None = None) -> Model:
    """The model of these rows. A caller that has their minimum already gives it as `fitted`."""
    found = (fitted or settings.solve(data))._asdict()
    solution = found.pop("solution")
    if not solution.converged:
        warn(f"fit {respelt(solution.stop_reason)}", ConvergenceWarning)
    return assemble(data, solution, settings.errors, **found)
