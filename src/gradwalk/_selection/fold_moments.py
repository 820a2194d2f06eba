"""The moments of every fold, from one pass."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from .._plain.spelling import option
from .._rows.blocks import Block
from .._rows.labels import MomentsByLabel
from .._rows.moments import Moments, checked
from .._rows.question import Question
from .._rows.source import Source
from .folds import Folds
from .sample import SampledRows, Sampler


class FoldMoments(NamedTuple):
    folds: Folds
    each: dict[int, Moments]  # of the folds that have any weight
    total: Moments
    sample: SampledRows | None


def fold_moments(source: Source, folds: Folds, full: bool, sampled: bool = False) -> FoldMoments:
    """Each fold's moments and their total, from a first look at the data that also finds any bad value."""
    question = MomentsByLabel(folds.of, folds.count, full, numbered=folds.of_group is None)
    if sampled:
        sampler = Sampler.of(source)
        stacked, parts = source.reduce(_WithSample(question, folds, sampler))
        sample = sampler.merge(parts)
    else:
        stacked, sample = source.reduce(question), None
    found = [stacked[fold] for fold in range(folds.count)]
    total = checked(reduce(Moments.merge, found))
    folds.check_rows(total.rows)
    each = {fold: own for fold, own in enumerate(found) if own.weight}
    if len(each) < 2 + folds.forward:
        left = "span of time but two" if len(each) == 2 else "fold but one"
        raise ValueError(f"{option('sample_weight')} is zero in every {left}, so too few rows can be held out")
    return FoldMoments(folds, each, total, sample)


@dataclass
class _WithSample(Question[tuple[Moments, list[SampledRows]]]):
    """The folds' moments, and the parts of a sample of the rows."""

    moments: MomentsByLabel
    folds: Folds
    sampler: Sampler
    numbered = True

    def __post_init__(self) -> None:
        self.square = self.moments.square

    def blocks(self, whole: Block) -> list[Block]:
        return self.moments.blocks(whole)

    def answer(self, block: Block) -> tuple[Moments, list[SampledRows]]:
        return self.moments.answer(block), [self.sampler.sample(block, self.folds.of(block))]

    def merge(
        self, left: tuple[Moments, list[SampledRows]], right: tuple[Moments, list[SampledRows]]
    ) -> tuple[Moments, list[SampledRows]]:
        parts = left[1] + right[1]
        is_large = sum(len(part.keys) for part in parts) > 2 * self.sampler.count
        return left[0].merge(right[0]), [self.sampler.merge(parts)] if is_large else parts
