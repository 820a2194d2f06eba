"""Each coefficient's t test and confidence interval."""

import numpy as np

from .._runtime.numbers import Floats
from .student import critical_t, two_sided_p


def t_tests(estimate: Floats, error: Floats, df: int, level: float) -> dict[str, Floats]:
    """The columns of a table of coefficients."""
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has errors of zero
        t = np.where(estimate == 0, 0 * error, estimate / error)
    margin = critical_t(level, df) * error
    bounds = {"low": estimate - margin, "high": estimate + margin}
    return {"estimate": estimate, "std_error": error, "t": t, "p": two_sided_p(t, df)} | bounds
