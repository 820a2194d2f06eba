"""The groups of options that the trainers take, in Python and in the shell."""

from typing import Annotated, Any, Literal, cast

from .._columns.options import ColumnOptions
from .._inference.kinds import KIND_NAMES, ErrorsName
from .._plain.terms import Adam, Huber, Loss, Momentum, Optimizer, Quantile
from .._runtime.options import Flag, read_count, read_number
from .bounds import collect_bounds, read_bound

OPTIMIZERS = "plain, momentum[:BETA], nesterov[:BETA] or adam[:BETA1,BETA2,EPS]"


def _read_optimizer(text: str) -> Optimizer:
    name, _, rest = text.lower().partition(":")
    numbers = [read_number(number) for number in rest.split(",")] if rest else []
    if name in ("plain", "sgd") and not numbers:
        return None
    if name in ("momentum", "nesterov") and len(numbers) <= 1:
        return Momentum(numbers[0] if numbers else Momentum.beta, nesterov=name == "nesterov")
    if name == "adam" and len(numbers) <= 3:
        return Adam(*numbers)
    raise ValueError(f"{text!r} is not {OPTIMIZERS}")


def _read_validation(text: str) -> float | str:
    """A share of the rows, or the name of a file."""
    try:
        return float(text)
    except ValueError:
        return text


def _read_loss(text: str) -> Loss:
    name, _, number = text.lower().replace("half-squared", "half_squared").partition(":")
    if name in ("squared", "half_squared", "huber") and not number:
        return cast(Loss, name)
    if name in ("huber", "quantile") and number:
        return Huber(read_number(number)) if name == "huber" else Quantile(read_number(number))
    raise ValueError(f"{text!r} is not squared, half_squared, huber, huber:DELTA or quantile:Q")


def _read_strength(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else read_number(text)


class LossOptions(ColumnOptions, total=False):
    """Which columns are used, and what each row adds to the objective."""

    loss: Annotated[Loss, Flag("squared (default), half_squared, huber, huber:DELTA or quantile:Q", read=_read_loss)]
    sample_weight: Annotated[Any, Flag("how much each row counts", "COLUMN")]


class TrainingOptions(LossOptions, total=False):
    """What is minimised, under penalties of a given strength."""

    l1: Annotated[float, Flag("penalty on the weights' absolute values", read=read_number)]
    l2: Annotated[float, Flag("penalty on the weights' squares", read=read_number)]


class DescentOptions(TrainingOptions, total=False):
    """The options of `compare`, which are those of `train` that the reference has too."""

    standardize: Annotated[bool, Flag("descend on features of zero mean and unit variance")]
    batch_size: Annotated[int | None, Flag("rows for each update (default: all)", "B", read_count)]
    epochs: Annotated[int | None, Flag("passes over the rows, in place of --iterations", "N", read_count)]
    shuffle: Annotated[bool, Flag("draw a new order of the rows for each epoch (default: yes)")]
    seed: Annotated[int, Flag("of that order, and of the rows held back (default: 0)", "N", read_count)]
    optimizer: Annotated[Optimizer, Flag(OPTIMIZERS, "NAME", _read_optimizer)]
    decay: Annotated[float, Flag("make the rate lr / (1 + K·t) at update t", "K", read_number)]


class TrainOptions(DescentOptions, total=False):
    """The options of `train`."""

    validation: Annotated[Any, Flag("a share of the rows to hold back, or a file of others", "SHARE", _read_validation)]


class FitOptions(LossOptions, total=False):
    """The options of `fit`."""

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
    errors: Annotated[ErrorsName | None, Flag(f"standard errors: {KIND_NAMES}; the first is the default", "KIND")]
    lags: Annotated[int | None, Flag("for HAC errors, how far the noise's correlation reaches", "N", read_count)]
    cluster: Annotated[Any, Flag("cluster the errors by one column, or two", "COLUMN", collect=list, commas=True)]
