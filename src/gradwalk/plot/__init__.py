"""Pictures of a descent, and of the line it found. Each draws on `ax`, or on a new figure, and returns it.

`X` and `y` are as for the trainers. With a model and a table, `y` defaults to the model's target.
"""

from .._runtime.errors import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from ._descent import descent
from ._effects import effects
from ._history import history
from ._influence import influence
from ._loss_curve import loss_curve
from ._panels import image_format, save_panels
from ._penalty_path import penalty_path
from ._predictions import predictions
from ._residuals import qq, residuals
from ._terms import coefficients, importance

__all__ = [
    "coefficients",
    "descent",
    "effects",
    "history",
    "image_format",
    "importance",
    "influence",
    "loss_curve",
    "penalty_path",
    "predictions",
    "qq",
    "residuals",
    "save_panels",
]
