"""The question that clustered errors ask: the sums of each cluster's scores, and which levels lie within one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.question import Question
from .._runtime.numbers import Floats, Indices
from .covariance import ParameterCovariance
from .design import Design
from .levels import levels_of
from .scores import Scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROLES = ("cluster", "cluster2")  # of a block's labels
TABLE_PER_ROW = 4  # keys up to this many times the rows are numbered through a table, and others by sorting
UNSEEN, SEVERAL = -1, -2  # in place of the cluster that holds a level


class ClusterSums(NamedTuple):
    """For each cluster, the sums of its rows' scores."""

    keys: Indices  # in order
    totals: Floats
    features: Floats  # times x − the design's mean, shape (clusters, k)
    levels: "tuple[csr_array, ...]"  # within each level: for each large category, clusters by levels

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        keys, places = Numbering.of(np.concatenate([self.keys, other.keys]))
        mine, theirs = np.split(places, [len(self.keys)])
        totals, features = np.zeros(len(keys)), np.zeros((len(keys), self.features.shape[1]))
        totals[mine], features[mine] = self.totals, self.features
        totals[theirs] += other.totals
        features[theirs] += other.features
        pairs = zip(self.levels, other.levels, strict=True)
        levels = tuple(_spread(a, mine, len(keys)) + _spread(b, theirs, len(keys)) for a, b in pairs)
        return ClusterSums(keys, totals, features, levels)

    def covariance(self, design: Design, unit: float) -> ParameterCovariance:
        """Σ m·mᵀ, where m is how far a cluster's scores move the parameters."""
        features = self.features
        if design.absorbed:
            centres = (design.centres[0] - design.mean, *design.centres[1:])
            features = features - sum(table @ each for table, each in zip(self.levels, centres, strict=True))
        slopes = features @ (design.basis * (unit / design.weight))
        if not design.has_intercepts:
            return ParameterCovariance.without_intercepts(slopes.T @ slopes)
        totals = self.levels[0] if design.absorbed else self.totals[:, None]
        intercepts = totals * (unit * design.inverse_weights)
        baseline = np.atleast_1d(intercepts @ np.eye(1, len(design.level_weights))[0])  # SciPy drops an axis of one
        variances = (intercepts * intercepts).sum(axis=0)
        return ParameterCovariance(slopes.T @ slopes, intercepts.T @ slopes, variances, intercepts.T @ baseline)


def _spread(table: "csr_array", places: Indices, count: int) -> "csr_array":
    """A sparse matrix's rows, at these rising places among `count`."""
    ends = np.zeros(count + 1, table.indptr.dtype)
    ends[places + 1] = np.diff(table.indptr)
    return type(table)((table.data, table.indices, np.cumsum(ends)), (count, table.shape[1]))


class Numbering(NamedTuple):
    """A numbering of a block's rows by the clusters that occur in it."""

    keys: Indices  # the distinct labels, in order
    places: Indices  # each row's place among them

    @classmethod
    def of(cls, labels: Indices) -> "Numbering":
        if not len(labels) or labels.max() > TABLE_PER_ROW * len(labels):
            return cls(*np.unique(labels, return_inverse=True))
        present = np.zeros(labels.max() + 1, bool)
        present[labels] = True
        return cls(np.flatnonzero(present), labels if present.all() else (np.cumsum(present) - 1)[labels])

    def paired_with(self, other: "Numbering", labels: int) -> "Numbering":
        """The numbering by pairs, whose key is first·labels + second. The second way has this many labels in all."""
        pairs = Numbering.of(self.places.astype(np.int64) * len(other.keys) + other.places)
        first, second = np.divmod(pairs.keys, max(len(other.keys), 1))
        return Numbering(self.keys[first].astype(np.int64) * labels + other.keys[second], pairs.places)


class Clustering(NamedTuple):
    sums: ClusterSums
    holders: dict[range, Indices]  # for each category, the key of the one cluster that holds each level

    @property
    def nested(self) -> list[range]:
        """The categories whose every level lies within one cluster."""
        return [category for category, holders in self.holders.items() if SEVERAL not in holders]

    def merge(self, other: "Clustering") -> "Clustering":
        def merged(mine: Indices, theirs: Indices) -> Indices:
            return np.select([mine == UNSEEN, (theirs == UNSEEN) | (theirs == mine)], [theirs, mine], SEVERAL)

        holders = {category: merged(mine, other.holders[category]) for category, mine in self.holders.items()}
        return Clustering(self.sums.merge(other.sums), holders)


@dataclass
class ClusteringsOf(Question[list[Clustering]]):
    """The clustering by each way, and then for two ways that by their pairs."""

    scores: Scores
    design: Design
    labels: Mapping[str, int]  # the role of each way, and how many labels it has
    categories: Sequence[range]

    def is_shared(self, block: Block) -> bool:
        return not self.design.slopes  # answers can be as large as blocks, but slopes make the features dense

    def blocks(self, whole: Block) -> list[Block]:
        return [whole] if whole.in_place and not self.design.slopes else super().blocks(whole)

    def answer(self, block: Block) -> list[Clustering]:
        if block.s is not None and not block.s.all():  # a row of no weight is in no cluster
            block = block.take(np.flatnonzero(block.s))
        scores, (X, levels) = self.scores.of(block), self.design.split(block.X)
        kept = Block.of(X)
        kept.threads = block.threads

        def summed(numbering: Numbering, categories: Sequence[range]) -> Clustering:
            features, totals = label_sums(kept, numbering.places, len(numbering.keys), scores, self.design.mean)
            holders = {category: _holders(block, category, numbering) for category in categories}
            tables = tuple(
                _by_level(scores, numbering, of_rows, len(category) + 1, holders.get(category))
                for category, of_rows in zip(self.design.absorbed, levels, strict=True)
            )
            return Clustering(ClusterSums(numbering.keys, totals, features, tables), holders)

        numberings = [Numbering.of(block.labels[role]) for role in self.labels]
        found = [summed(numbering, self.categories) for numbering in numberings]
        if len(numberings) == 2:
            found.append(summed(numberings[0].paired_with(numberings[1], self.labels[ROLES[1]]), ()))
        return found

    def merge(self, left: list[Clustering], right: list[Clustering]) -> list[Clustering]:
        return list(map(Clustering.merge, left, right))


def _holders(block: Block, category: range, numbering: Numbering) -> Indices:
    levels, places = levels_of(block.X, category), np.full(len(category) + 1, UNSEEN, numbering.places.dtype)
    places[levels] = numbering.places
    places[levels[places[levels] != numbering.places]] = SEVERAL
    return np.append(numbering.keys, [SEVERAL, UNSEEN])[places]  # those two count from the end


def _by_level(
    scores: Floats, numbering: Numbering, levels: Indices, count: int, holders: Indices | None
) -> "csr_array":
    """The scores' sums, as a sparse matrix of clusters by levels. For a nested category, no row need be sorted."""
    from scipy.sparse import csr_array

    clusters = numbering.places
    if holders is not None and SEVERAL not in holders:
        seen = np.flatnonzero(holders != UNSEEN)
        scores = np.asarray(np.bincount(levels, scores, count)[seen], np.float64)
        clusters, levels = np.searchsorted(numbering.keys, holders[seen]), seen
    return csr_array((scores, (clusters, levels)), (len(numbering.keys), count))


def nested_parameters(ways: Sequence[Clustering]) -> int:
    """How many parameters the nested categories determine. Each spans its clusters' dummies, which count only once."""
    levels = {each: int(np.count_nonzero(way.holders[each] != UNSEEN)) for way in ways for each in way.nested}
    repeated = sum(max(len(way.nested) - 1, 0) * (len(way.sums.keys) - 1) for way in ways)
    return sum(levels.values()) - len(levels) - repeated
