"""Clustered errors: the sandwich, with the scores of each cluster's rows added up before they are squared.

Two ways, the covariance is that by the first, plus that by the second, less that by their pairs (Cameron, Gelbach
and Miller, 2011). Each has the factor G/(G − 1)·(n − 1)/(n − k), for its own G clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._model import terms
from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.question import Question
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, Indices
from .._runtime.text import printable
from .._sources.data import Data
from .covariance import ParameterCovariance, Sandwich
from .design import Design, levels_of
from .sandwich import Scores

ROLES = ("cluster", "cluster2")  # of a block's labels
FEW_CLUSTERS = 20  # with fewer, intervals cover markedly less than they claim
TABLE_PER_ROW = 4  # keys up to this many times the rows are numbered through a table, and others by sorting
UNSEEN = -1


class ClusterSums(NamedTuple):
    """For each cluster, the sums of its rows' scores."""

    keys: Indices  # in order
    totals: Floats
    features: Floats  # times x − the design's mean, shape (clusters, k)
    levels: tuple[Any, ...]  # within each level: for each large category, a sparse matrix of clusters by levels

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


def _spread(table: Any, places: Indices, count: int) -> Any:
    """A sparse matrix's rows, at these rising places among `count`."""
    ends = np.zeros(count + 1, table.indptr.dtype)
    ends[places + 1] = np.diff(table.indptr)
    return type(table)((table.data, table.indices, np.cumsum(ends)), (count, table.shape[1]))


def _table(values: Any, rows: Indices, columns: Indices, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)


class Numbering(NamedTuple):
    """Of a block's rows, by the clusters that occur in it."""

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
        """A pair's key is first·labels + second, where the second way has this many labels in all."""
        pairs = Numbering.of(self.places.astype(np.int64) * len(other.keys) + other.places)
        first, second = np.divmod(pairs.keys, max(len(other.keys), 1))
        return Numbering(self.keys[first].astype(np.int64) * labels + other.keys[second], pairs.places)


# For each category whose every level lies within one cluster: that cluster's key, or UNSEEN, for each level.
Homes: TypeAlias = dict[range, Indices]


def _merged_homes(left: Homes, right: Homes) -> Homes:
    def agree(a: Indices, b: Indices) -> bool:
        return bool(((a == b) | (a == UNSEEN) | (b == UNSEEN)).all())

    return {key: np.maximum(left[key], right[key]) for key in left if key in right and agree(left[key], right[key])}


class Clustering(NamedTuple):
    sums: ClusterSums
    homes: Homes


@dataclass
class ClusteringsOf(Question[list[Clustering]]):
    """Each way, and then for two ways their pairs."""

    scores: Scores
    design: Design
    labels: Sequence[int]  # how many there are, each way
    categories: Sequence[range]  # the features of each that may be nested

    def is_shared(self, block: Block) -> bool:
        return True  # answers can be as large as the blocks, so the fewer the better

    def blocks(self, whole: Block) -> list[Block]:
        return [whole] if whole.in_place else super().blocks(whole)

    def answer(self, block: Block) -> list[Clustering]:
        if block.s is not None and not block.s.all():  # a row of no weight is in no cluster
            block = block.take(np.flatnonzero(block.s))
        scores, (X, levels) = self.scores.of(block), self.design.split(block.X)
        kept = Block.of(X)
        kept.threads = block.threads

        def summed(numbering: Numbering, homes: Homes) -> Clustering:
            features, totals = label_sums(kept, numbering.places, len(numbering.keys), scores, self.design.mean)
            tables = tuple(
                _by_level(scores, numbering, of_rows, len(category) + 1, homes.get(category))
                for category, of_rows in zip(self.design.absorbed, levels, strict=True)
            )
            return Clustering(ClusterSums(numbering.keys, totals, features, tables), homes)

        numberings = [Numbering.of(block.labels[role]) for role in ROLES[: len(self.labels)]]
        found = [summed(numbering, self._homes(block, numbering)) for numbering in numberings]
        if len(numberings) == 2:
            found.append(summed(numberings[0].paired_with(numberings[1], self.labels[1]), {}))
        return found

    def _homes(self, block: Block, numbering: Numbering) -> Homes:
        homes = {}
        for category in self.categories:
            if len(numbering.keys) > len(category) + 1:  # some cluster would have no level of its own
                continue
            levels, places = levels_of(block.X, category), np.full(len(category) + 1, UNSEEN, numbering.places.dtype)
            places[levels] = numbering.places
            if np.array_equal(places[levels], numbering.places):
                homes[category] = np.append(numbering.keys, UNSEEN)[places]  # UNSEEN counts from the end
        return homes

    def merge(self, left: list[Clustering], right: list[Clustering]) -> list[Clustering]:
        pairs = zip(left, right, strict=True)
        return [Clustering(a.sums.merge(b.sums), _merged_homes(a.homes, b.homes)) for a, b in pairs]


def _by_level(scores: Floats, numbering: Numbering, levels: Indices, count: int, homes: Indices | None) -> Any:
    """The scores' sums, as a sparse matrix of clusters by levels. Given homes, no row need be sorted."""
    shape = len(numbering.keys), count
    if homes is None:
        return _table(scores, numbering.places, levels, shape)
    seen = np.flatnonzero(homes != UNSEEN)
    return _table(np.bincount(levels, scores, count)[seen], np.searchsorted(numbering.keys, homes[seen]), seen, shape)


def _covariance(sums: ClusterSums, design: Design, unit: float) -> ParameterCovariance:
    """Σ m·mᵀ, where m is how far a cluster's scores move the parameters."""
    features = sums.features
    if design.absorbed:
        centres = (design.centres[0] - design.mean, *design.centres[1:])
        features = features - sum(table @ each for table, each in zip(sums.levels, centres, strict=True))
    slopes = features @ (design.basis * (unit / design.weight))
    if not design.has_intercepts:
        return ParameterCovariance.without_intercepts(slopes.T @ slopes)
    totals = sums.levels[0] if design.absorbed else sums.totals[:, None]
    intercepts = totals * (unit * design.inverse_weights)
    baseline = intercepts @ np.eye(1, len(design.level_weights))[0]
    variances = (intercepts * intercepts).sum(axis=0)
    return ParameterCovariance(slopes.T @ slopes, intercepts.T @ slopes, variances, intercepts.T @ baseline)


def _nested_parameters(ways: Sequence[Clustering]) -> int:
    """How many the nested categories determine. Each spans its clusters' dummies, which count only once."""
    levels = {category: int(np.count_nonzero(homes != UNSEEN)) for way in ways for category, homes in way.homes.items()}
    repeated = sum(max(len(way.homes) - 1, 0) * (len(way.sums.keys) - 1) for way in ways)
    return sum(levels.values()) - len(levels) - repeated


def clustered(data: Data, scores: Scores, design: Design, rows: int, names: Sequence[str]) -> Sandwich:
    categories = list(terms.categories(data.table.recipe if data.table else None).values())
    labels = [len(data.labels[role]) for role in ROLES[: len(names)]]
    clusterings = data.source.reduce(ClusteringsOf(scores, design, labels, categories))
    ways = clusterings[: len(names)]
    counts = tuple(len(way.sums.keys) for way in ways)
    for name, count in zip(names, counts, strict=True):
        if count < 2:
            raise ValueError(f"clustered errors need two clusters or more, and there is one in {printable(name)}")
        if count < FEW_CLUSTERS:
            advice = f"with fewer than about {FEW_CLUSTERS}, clustered errors tend to be too small"
            warn(f"only {count} clusters in {printable(name)}: {advice}", DataWarning)

    parameters = max(design.parameters - _nested_parameters(ways), int(design.fit_bias))
    signed = []
    for (sums, _), sign in zip(clusterings, (1, 1, -1), strict=False):
        factor = sign * len(sums.keys) / (len(sums.keys) - 1) * (rows - 1) / (rows - parameters)
        signed.append([factor * part for part in _covariance(sums, design, scores.unit)])
    total = ParameterCovariance(*(np.sum(parts, axis=0) for parts in zip(*signed, strict=True)))
    nested = tuple(category for category in categories if any(category in way.homes for way in ways))
    return Sandwich(f"clustered by {' and '.join(names)}", total, min(counts) - 1, counts, nested)
