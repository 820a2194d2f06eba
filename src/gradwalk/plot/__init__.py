"""Pictures of a descent, and of the line it found. Each draws on `ax`, or on a new figure, and returns it.

`X` and `y` are as for the trainers. With a model and a table, `y` defaults to the model's target.
"""

from .._runtime.errors import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from ._fits import predictions, residuals
from ._losses import history, loss_curve
from ._panels import image_format, save_panels
from ._valley import descent

__all__ = ["descent", "history", "image_format", "loss_curve", "predictions", "residuals", "save_panels"]
