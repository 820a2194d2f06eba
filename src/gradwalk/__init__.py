"""Linear regression by gradient descent."""

from ._errors import ConvergenceWarning, DataWarning

__version__ = "0.1.0"
__all__ = ["ConvergenceWarning", "DataWarning"]
