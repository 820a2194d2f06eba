"""The sums by level that determine a quadratic beside large categories. They take one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from ..._kernels import native
from ..._linalg.rank import GRAM_CONDITION
from ..._rows.batches import reduce_in_batches
from ..._rows.blocks import Block, TermBlock
from ..._rows.coded import CodedTerm
from ..._rows.grouping import Grouping
from ..._rows.moments import FirstLook, Moments, MomentsOf
from ..._rows.products import Slots, slot_sums
from ..._rows.question import Question, Totals
from ..._rows.questions import TOO_LARGE
from ..._rows.source import Source
from ..._rows.term_matrix import TermMatrix
from ..._runtime.numbers import INT32, Floats, Indices, Mask, packed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Values = TypeVar("Values", Floats, Mask)

SUM_ROUNDING = 1e-13  # of a slot's sums of squares: where they leave less of a slope, they cannot tell how much


class Partition:
    """The d features, parted into those of the absorbed categories, largest first, and the k that are kept.

    The slots are those of the largest category's intercepts, then those of each of its slopes, and then the others'.
    """

    def __init__(self, features: int, absorbed: tuple[Grouping, ...]) -> None:
        """Only the first of the `absorbed` has its slopes absorbed with it."""
        self.features, self.absorbed, self.largest = features, absorbed, absorbed[0]
        self.categories = tuple(each.intercepts for each in absorbed)
        self.further = Slots([len(each) for each in self.categories[1:]])
        runs = (*self.largest.runs, *self.categories[1:])
        self.slots = Slots(
            [self.largest.slots - 1] * len(self.largest.runs) + [len(each) for each in self.categories[1:]]
        )
        self.split = self.slots.count - self.further.count  # where the further categories' slots begin
        self.kept = np.flatnonzero(~self._within(runs))
        self._places = [
            (slice(run.start, run.stop, run.step), slice(span.stop - len(run), span.stop))
            for run, span in zip(runs, self.slots.spans, strict=True)
        ]

    def __reduce__(self) -> tuple[type["Partition"], tuple[int, tuple[Grouping, ...]]]:
        return Partition, (self.features, self.absorbed)

    @property
    def intercept_spans(self) -> list[slice]:
        """The slots of each category's intercepts."""
        return [self.slots.spans[0], *self.slots.spans[len(self.largest.runs) :]]

    def by_slot(self, values: Floats, baseline: float = 0.0) -> Floats:
        """A value for each slot, from one for each feature."""
        of_slots = np.full(self.slots.count, baseline)
        for features, slots in self._places:
            of_slots[slots] = values[features]
        return of_slots

    def by_feature(self, of_kept: Values, of_slots: Values) -> Values:
        """A row for each feature, from those of the kept features and of the slots."""
        values = np.empty((self.features, *of_slots.shape[1:]), of_slots.dtype)
        values[self.kept] = of_kept
        for features, slots in self._places:
            values[features] = of_slots[slots]
        return values

    def terms(self, X: TermMatrix, origins: Floats) -> list[CodedTerm]:
        """The columns of each span of slots, with the slopes' numbers measured from their slots' origins."""
        largest = CodedTerm(self.largest.codes(X), self.largest.slots - 1)
        slopes = [
            largest._replace(values=(slope.values(X) - np.roll(of_slots, -1).take(largest.codes))[None])
            for slope, of_slots in zip(self.largest.slopes, origins, strict=True)
        ]
        return [largest, *slopes, *(X.coded[each.start] for each in self.categories[1:])]

    def is_dummy(self, categories: Sequence[range]) -> Mask:
        """Which of the kept features are levels of these categories."""
        return self._within(categories)[self.kept]

    def _within(self, categories: Sequence[range]) -> Mask:
        within = np.zeros(self.features, bool)
        for each in categories:
            within[each.start : each.stop : each.step] = True
        return within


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
    """All that a quadratic needs of some rows, beside large categories."""

    partition: Partition
    kept: Moments
    origin: Floats  # of the kept features and the target
    slope_origins: Floats  # of each slope's number in each slot of the largest category, shape (q − 1, L)
    gram: Floats  # Σ s·z·zᵀ in each of those slots, for z = (1, the numbers less their origins), shape (q, q, L)
    table: Floats  # Σ s·z·([x, y] − origin, 1) for each slot, shape (slots, k + 2)
    crossings: list["csr_array"]  # for each category but the last: Σ s·z, its slots by those of the further categories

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
        return replace(
            self, kept=self.kept.merge(other.kept), gram=self.gram + other.gram, table=table, crossings=crossings
        )

    def moments(self) -> Moments:
        """The moments of all the features, with only the diagonal of their scatter."""
        partition, kept, weights = self.partition, self.kept, self.weights
        levels, further = self.gram[0, 0], weights[partition.split :]
        spans = (levels, *(further[span] for span in partition.further.spans))
        outside = [each.sum() - each for each in spans]  # Σ s over the rows of the other levels

        # A feature is its level's mean m, plus deviations from that, on the level's rows. It is zero on all others.
        offsets = self.gram[0, 1:] / np.where(levels > 0, levels, 1)
        deviations = np.einsum("iil->il", self.gram[1:, 1:]) - levels * offsets**2
        level_means = self.slope_origins + offsets
        shares = [each / (kept.weight or 1) for each in spans]
        between = [share * others for share, others in zip(shares, outside, strict=True)]
        means = np.concatenate([shares[0], *(shares[0] * level_means), *shares[1:]])
        scatters = np.concatenate(
            [between[0], *(between[0] * level_means**2 + np.maximum(deviations, 0)), *between[1:]]
        )

        def joined(of_kept: Floats, of_slots: Floats) -> Floats:
            return np.append(partition.by_feature(of_kept[:-1], of_slots), of_kept[-1])

        origin, offset = joined(kept.origin, np.zeros(len(means))), joined(kept.offset, means)
        scatter = joined(kept.scatter.diagonal(), scatters)
        return Moments(kept.rows, kept.counted, kept.weight, origin, offset, scatter, kept.log_weight)


@dataclass
class SumsByLevel(Question[LevelSums]):
    partition: Partition
    slope_origins: Floats
    first_look: bool = False

    def is_shared(self, block: Block) -> bool:
        return True

    def answer(self, block: Block) -> LevelSums:
        kept = block.of_features(self.partition.kept)
        assert isinstance(kept, TermBlock)
        kept.threads = block.threads
        try:
            moments = (FirstLook() if self.first_look else MomentsOf()).answer(kept)
        except ValueError:
            block.refuse_bad_values()  # by its place among all the features
            raise
        origin = moments.mean.copy()
        for dummies in kept.categories:
            origin[dummies.start : dummies.stop] = 0
        s = None if block.s is None else packed(block.s)
        terms, size = self.partition.terms(block.X, self.slope_origins), len(self.partition.largest.runs)
        table = kept.label_sums(s, origin, terms)
        gram = table[None, None, : self.partition.split, -1].copy() if size == 1 else _gram(block, terms[:size])
        categories = [terms[:size], *([each] for each in terms[size:])]
        crossings = [self._crossing(each, terms[size + k :], s) for k, each in enumerate(categories[:-1])]
        return LevelSums(self.partition, moments, origin, self.slope_origins, gram, table, crossings)

    def merge(self, left: LevelSums, right: LevelSums) -> LevelSums:
        return left.merge(right)

    def _crossing(self, terms: list[CodedTerm], later: list[CodedTerm], s: Floats | None) -> "csr_array":
        """Σ s·z where each slot of one category's terms meets each slot of the categories after it."""
        from scipy import sparse

        further = self.partition.further
        others = native.Columns([each.codes for each in later], [at + 1 for at in further.baselines[-len(later) :]])
        order, slot_ends = RowsBySlot.of(terms[0])
        tables = []
        for term in terms:
            factors = s if term.values is None else term.values[0] * (1 if s is None else s)
            columns, values = np.empty(len(order) * len(later), INT32), np.empty(len(order) * len(later))
            ends = slot_ends.copy()
            native.cross_rows(order, factors, others, np.full(further.count, -1, np.int64), ends, columns, values)
            used = ends[-1]
            ends = ends.astype(INT32) if used <= np.iinfo(INT32).max else ends
            tables.append(sparse.csr_array((values[:used], columns[:used], ends), (len(ends) - 1, further.count)))
        return tables[0] if len(tables) == 1 else sparse.vstack(tables, format="csr")


def _sums_of_numbers(block: Block, numbers: list[Floats], labels: list[CodedTerm]) -> Floats:
    """Σ s·z·(1, numbers) for each slot of the labels, shape (1 + numbers, slots)."""
    rows = Block.of(TermMatrix(numbers, len(block.y)))
    rows.threads = block.threads
    sums, _ = slot_sums(rows.open(None, block.s), np.zeros(len(numbers) + 1), labels)
    if not np.isfinite(sums).all():
        block.refuse_bad_values()
        raise ValueError(TOO_LARGE)
    return sums.T[[-1, *range(len(numbers))]]


def _gram(block: Block, terms: list[CodedTerm]) -> Floats:
    numbers = [term.values[0] for term in terms if term.values is not None]
    return _sums_of_numbers(block, numbers, terms).reshape(len(terms), len(terms), -1)


def _slope_sums(grouping: Grouping, block: Block) -> Floats:
    """Σ s, and then Σ s·t for each slope's number t, in each slot of a category."""
    category = CodedTerm(grouping.codes(block.X), grouping.slots - 1)
    return _sums_of_numbers(block, [slope.values(block.X) for slope in grouping.slopes], [category])


def level_sums(
    source: Source, partition: Partition, slope_origins: Floats | None = None, *, first_look: bool = False
) -> LevelSums:
    """The sums. Slopes are measured from their levels' means, which takes a pass, unless their origins are given."""
    largest = partition.largest
    if slope_origins is None:
        slope_origins = np.zeros((len(largest.slopes), largest.slots))
        if largest.slopes and largest.intercepts:  # with no intercept to take up a mean, a slope turns about zero
            totals = Totals(partial(_slope_sums, largest), shared=True)
            weights, *sums = reduce_in_batches(source, totals, partition.split)
            np.divide(sums, weights, out=slope_origins, where=weights > 0)
    question = SumsByLevel(partition, slope_origins, first_look)
    return reduce_in_batches(source, question, partition.slots.count * (len(partition.kept) + 2))


def _unmixed_gram(partition: Partition, slope_origins: Floats, triangle: Floats, block: Block) -> Floats:
    """Σ s·u·uᵀ in each slot of the largest category, where z = Tᵀu for the slot's unit upper `triangle` T."""
    terms = partition.terms(block.X, slope_origins)[: len(triangle)]
    u = [1.0 if term.values is None else term.values[0] for term in terms]
    for k, j in combinations(range(len(terms)), 2):
        u[j] -= triangle[k, j].take(terms[0].codes + 1) * u[k]  # in place, in the term
    return _gram(block, terms)


def slot_roots(source: Source, sums: LevelSums) -> Floats:
    """For each slot, R with RᵀR its `gram`, shape (q, q, L).

    Sums lose the digits of nearly dependent slopes. Then what each leaves of the others is measured on the rows.
    """
    triangle, pivots = _factorised(sums.gram)
    if len(pivots) > 2 and (pivots * GRAM_CONDITION < np.einsum("iil->il", sums.gram)).any():
        unmixed = Totals(partial(_unmixed_gram, sums.partition, sums.slope_origins, triangle), shared=True)
        correction, pivots = _factorised(np.array(reduce_in_batches(source, unmixed, triangle.size)))
        triangle = np.einsum("ikl,kjl->ijl", correction, triangle)
    return np.asarray(np.sqrt(pivots)[:, None] * triangle)


def _factorised(gram: Floats) -> tuple[Floats, Floats]:
    """For each slot, a unit upper triangle T and pivots with gram = Tᵀ·diag(pivots)·T. Rounding alone is no pivot."""
    left, triangle, pivots = gram.copy(), np.zeros(gram.shape), np.zeros(gram.shape[1:])
    for j in range(len(gram)):
        real = left[j, j] > SUM_ROUNDING * gram[j, j]
        pivots[j], triangle[j, j] = left[j, j] * real, 1
        triangle[j, j + 1 :] = left[j, j + 1 :] / np.where(real, left[j, j], np.inf)
        left -= triangle[j, :, None] * triangle[j] * pivots[j]
    return triangle, pivots
