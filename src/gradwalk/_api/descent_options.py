"""The options of a descent, in Python and in the shell."""

from typing import Annotated, Any, TypedDict

from .._plain.terms import Adam, Momentum, Optimizer
from .._runtime.options import Flag, read_count, read_number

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


class ScheduleOptions(TypedDict, total=False):
    """How the updates are made."""

    standardize: Annotated[bool, Flag("descend on features of zero mean and unit variance")]
    batch_size: Annotated[int | None, Flag("rows for each update (default: all)", "B", read_count)]
    epochs: Annotated[int | None, Flag("passes over the rows, in place of --iterations", "N", read_count)]
    shuffle: Annotated[bool, Flag("draw a new order of the rows for each epoch (default: yes)")]
    seed: Annotated[int, Flag("of that order, and of the rows held back (default: 0)", "N", read_count)]
    optimizer: Annotated[Optimizer, Flag(OPTIMIZERS, "NAME", _read_optimizer)]
    decay: Annotated[float, Flag("make the rate lr / (1 + K·t) at update t", "K", read_number)]


class ValidationOptions(TypedDict, total=False):
    validation: Annotated[Any, Flag("a share of the rows to hold back, or a file of others", "SHARE", _read_validation)]
