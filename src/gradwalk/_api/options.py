"""The groups of options that the trainers take, in Python and in the shell."""

from typing import Annotated, Any, Literal, TypedDict, cast

from .._columns.options import ColumnOptions
from .._inference.kinds import KIND_NAMES, ErrorsName
from .._runtime.options import Flag, read_count, read_number
from ..reference import Huber, Loss, Quantile
from .bounds import collect_bounds, read_bound
from .descent_options import ScheduleOptions, ValidationOptions


def _read_loss(text: str) -> Loss:
    name, _, number = text.lower().replace("half-squared", "half_squared").partition(":")
    if name in ("squared", "half_squared", "huber") and not number:
        return cast(Loss, name)
    if name in ("huber", "quantile") and number:
        return Huber(read_number(number)) if name == "huber" else Quantile(read_number(number))
    raise ValueError(f"{text!r} is not squared, half_squared, huber, huber:DELTA or quantile:Q")


def _read_strength(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else read_number(text)


class LossOptions(TypedDict, total=False):
    """What each row adds to the objective."""

    loss: Annotated[Loss, Flag("squared (default), half_squared, huber, huber:DELTA or quantile:Q", read=_read_loss)]
    sample_weight: Annotated[Any, Flag("how much each row counts", "COLUMN")]


class PenaltyOptions(TypedDict, total=False):
    """Penalties of a given strength."""

    l1: Annotated[float, Flag("penalty on the weights' absolute values", read=read_number)]
    l2: Annotated[float, Flag("penalty on the weights' squares", read=read_number)]


class ErrorOptions(TypedDict, total=False):
    """Which standard errors to give."""

    errors: Annotated[ErrorsName | None, Flag(f"standard errors: {KIND_NAMES}; the first is the default", "KIND")]
    lags: Annotated[int | None, Flag("for HAC errors, how far the noise's correlation reaches", "N", read_count)]
    cluster: Annotated[Any, Flag("cluster the errors by one column, or two", "COLUMN", collect=list, commas=True)]


class TuningOptions(TypedDict, total=False):
    """Penalties that `fit` may choose, bounds, and cross-validation."""

    l1: Annotated[
        float | Literal["auto"], Flag("penalty on the weights' absolute values, or auto", read=_read_strength)
    ]
    l2: Annotated[float | Literal["auto"], Flag("penalty on the weights' squares, or auto", read=_read_strength)]
    standardize: Annotated[bool | None, Flag("penalise as if every number had unit variance; the default with auto")]
    bounds: Annotated[
        Any,
        Flag(
            "the range of all weights, or of a column's; 0: is non-negative",
            "[COLUMN=]LOW:HIGH",
            read_bound,
            collect_bounds,
        ),
    ]
    cv: Annotated[int | None, Flag("measure the error on held-out rows, by cross-validation", "FOLDS", read_count)]
    groups: Annotated[Any, Flag("keep the rows with one label in one fold", "COLUMN")]
    time: Annotated[Any, Flag("dates or numbers that order the rows: folds are predicted from earlier rows", "COLUMN")]


class TrainingOptions(LossOptions, PenaltyOptions, ColumnOptions, total=False):
    """What is minimised, and on which columns."""


class DescentOptions(TrainingOptions, ScheduleOptions, total=False):
    """The options of `compare`, which are those of `train` that the reference has too."""


class TrainOptions(DescentOptions, ValidationOptions, total=False):
    """The options of `train`."""


class FitOptions(LossOptions, TuningOptions, ErrorOptions, ColumnOptions, total=False):
    """The options of `fit`."""
