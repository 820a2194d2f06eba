"""The sums by level that determine a quadratic beside large categories. They take one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from ..._kernels import native
from ..._rows.batches import reduce_in_batches
from ..._rows.blocks import Block, TermBlock
from ..._rows.coded import CodedTerm
from ..._rows.moments import FirstLook, Moments, MomentsOf
from ..._rows.products import Slots
from ..._rows.question import Question
from ..._rows.source import Source
from ..._runtime.numbers import INT32, Floats, Indices, Mask, packed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Values = TypeVar("Values", Floats, Mask)


class Partition:
    """The d features, parted into the absorbed categories, largest first, and the k that are kept."""

    def __init__(self, features: int, absorbed: tuple[range, ...]) -> None:
        self.features, self.absorbed = features, absorbed
        self.slots = Slots([len(each) for each in absorbed])
        self.further = Slots([len(each) for each in absorbed[1:]])
        self.spans = dict(zip(absorbed, self.slots.spans, strict=True))  # the slots of each category's features
        self.kept = np.flatnonzero(~self._within(absorbed))

    def __reduce__(self) -> tuple[type["Partition"], tuple[int, tuple[range, ...]]]:
        return Partition, (self.features, self.absorbed)

    def by_slot(self, values: Floats, baseline: float = 0.0) -> Floats:
        """A value for each slot, from one for each feature."""
        return np.concatenate([part for each in self.absorbed for part in ([baseline], values[each.start : each.stop])])

    def by_feature(self, of_kept: Values, of_slots: Values) -> Values:
        """A value for each feature, from those of the kept features and of the slots."""
        values = np.empty(self.features, of_slots.dtype)
        values[self.kept] = of_kept
        for each, span in self.spans.items():
            values[each.start : each.stop] = of_slots[span][1:]
        return values

    def is_dummy(self, categories: Sequence[range]) -> Mask:
        """Which of the kept features are levels of these categories."""
        return self._within(categories)[self.kept]

    def _within(self, categories: Sequence[range]) -> Mask:
        within = np.zeros(self.features, bool)
        for each in categories:
            within[each.start : each.stop] = True
        return within


def category_of(block: Block, features: range) -> CodedTerm:
    """The codes that stand for these features."""
    category: CodedTerm = block.X.coded[features.start]
    return category


class RowsBySlot(NamedTuple):
    """The rows of each slot of a category, which are order[ends[slot]:ends[slot + 1]]."""

    order: Indices
    ends: Indices

    @classmethod
    def of(cls, category: CodedTerm) -> "RowsBySlot":
        order, ends = np.empty(len(category.codes), np.int64), np.zeros(category.width + 3, np.int64)
        native.group_by_slot(category.codes, ends, order)
        return cls(order, ends[:-1])


@dataclass
class LevelSums:
    partition: Partition
    kept: Moments
    origin: Floats  # of the kept features and the target
    table: Floats  # Σ s·([x, y] − origin, 1) for each slot, shape (slots, k + 2)
    crossings: list["csr_array"]  # for each category but the last: Σ s, its slots by those of the further categories

    @property
    def weights(self) -> Floats:
        return np.ascontiguousarray(self.table[:, -1])

    def about(self, origin: Floats) -> Floats:
        """The table for another origin."""
        table: Floats = self.table[:, -1:] * np.append(self.origin - origin, 0)
        table += self.table
        return table

    def merge(self, other: "LevelSums") -> "LevelSums":
        if self.kept.weight < other.kept.weight:  # the heavier's origin is the nearer
            return other.merge(self)
        table = other.about(self.origin)
        table += self.table
        crossings = [mine + theirs for mine, theirs in zip(self.crossings, other.crossings, strict=True)]
        return LevelSums(self.partition, self.kept.merge(other.kept), self.origin, table, crossings)

    def moments(self) -> Moments:
        """The moments of all the features, with only the diagonal of their scatter."""
        partition, kept, weights = self.partition, self.kept, self.weights
        totals = np.concatenate([np.full_like(weights[span], weights[span].sum()) for span in partition.slots.spans])
        shares = weights / (kept.weight or 1)

        def joined(of_kept: Floats, of_slots: Floats) -> Floats:
            return np.append(partition.by_feature(of_kept[:-1], of_slots), of_kept[-1])

        origin, offset = joined(kept.origin, np.zeros(len(shares))), joined(kept.offset, shares)
        scatter = joined(kept.scatter.diagonal(), shares * (totals - weights))
        return Moments(kept.rows, kept.counted, kept.weight, origin, offset, scatter, kept.log_weight)


@dataclass
class SumsByLevel(Question[LevelSums]):
    partition: Partition
    first_look: bool = False

    def is_shared(self, block: Block) -> bool:
        return True

    def answer(self, block: Block) -> LevelSums:
        kept = block.of_features(self.partition.kept)
        assert isinstance(kept, TermBlock)
        kept.threads = block.threads
        absorbed = [category_of(block, each) for each in self.partition.absorbed]
        try:
            moments = (FirstLook() if self.first_look else MomentsOf()).answer(kept)
        except ValueError:
            block.refuse_bad_values()  # by its place among all the features
            raise
        origin = moments.mean.copy()
        for dummies in kept.categories:
            origin[dummies.start : dummies.stop] = 0
        s = None if block.s is None else packed(block.s)
        crossings = [self._crossing(absorbed, k, s) for k in range(len(absorbed) - 1)]
        return LevelSums(self.partition, moments, origin, kept.label_sums(s, origin, absorbed), crossings)

    def merge(self, left: LevelSums, right: LevelSums) -> LevelSums:
        return left.merge(right)

    def _crossing(self, absorbed: list[CodedTerm], k: int, s: Floats | None) -> "csr_array":
        """Σ s where each slot of the k-th category meets each slot of those after it."""
        from scipy import sparse

        further, later = self.partition.further, absorbed[k + 1 :]
        others = native.Columns([each.codes for each in later], [start + 1 for start in further.baselines[k:]])
        order, ends = RowsBySlot.of(absorbed[k])
        columns, values = np.empty(len(order) * len(later), INT32), np.empty(len(order) * len(later))
        native.cross_rows(order, s, others, np.full(further.count, -1, np.int64), ends, columns, values)
        used = ends[-1]
        ends = ends.astype(INT32) if used <= np.iinfo(INT32).max else ends
        return sparse.csr_array((values[:used], columns[:used], ends), shape=(len(ends) - 1, further.count))


def level_sums(source: Source, partition: Partition, *, first_look: bool = False) -> LevelSums:
    question = SumsByLevel(partition, first_look)
    if source.collected:
        return source.reduce(question)
    return reduce_in_batches(source, question, partition.slots.count * (len(partition.kept) + 2))
