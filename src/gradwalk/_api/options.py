"""The groups of options that the trainers take."""

from .._columns.options import ColumnOptions
from ..reference import ObjectiveOptions


class TrainingOptions(ObjectiveOptions, ColumnOptions, total=False):
    """Both groups."""
