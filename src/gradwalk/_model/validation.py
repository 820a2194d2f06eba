"""What cross-validation found, as a Model keeps it."""

from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from .._runtime.codec import Shape, Sizes
from .._runtime.numbers import Floats, Indices

if TYPE_CHECKING:
    from pandas import DataFrame


class HeldOut(NamedTuple):
    """How well each row was predicted by a fit that left out its fold, pooled over all rows."""

    loss: float  # the mean loss, without any penalty
    rmse: float
    r2: float
    folds: int


class PenaltySearch(NamedTuple):
    """The penalties that were tried. Each array has an entry for each."""

    searched: tuple[Literal["l1", "l2"], ...]
    l1: Annotated[Floats, Shape("penalties")]
    l2: Annotated[Floats, Shape("penalties")]
    loss: Annotated[Floats, Shape("penalties")]  # held out
    std_error: Annotated[Floats, Shape("penalties")]  # of that loss, by how much the folds differ
    nonzero: Annotated[Indices, Shape("penalties", counts=True)]  # weights, in the fit to all rows

    def frame(self) -> "DataFrame":
        """A table with a row for each penalty."""
        from pandas import DataFrame

        return DataFrame({name: values for name, values in self._asdict().items() if name != "searched"})

    def check(self, sizes: Sizes) -> None:
        """Refuse a saved search whose fields disagree."""
        if self.searched not in (("l1",), ("l2",), ("l1", "l2")):
            raise ValueError("'searched' must list l1, l2 or both")
        if not len(self.nonzero) or self.nonzero.max() > sizes["features"]:
            raise ValueError("'nonzero' must count weights")
