"""Clustered errors: the sandwich, with the scores of each cluster's rows added up before they are squared.

Two ways, the covariance is that by the first, plus that by the second, less that by their pairs (Cameron, Gelbach
and Miller, 2011). Each has the factor G/(G − 1)·(n − 1)/(n − k), for its own G clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.question import Question, Source
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, Indices
from .covariance import ParameterCovariance, Sandwich
from .design import Design, levels_of
from .sandwich import Scores

ROLES = ("cluster", "cluster2")  # of a block's labels
FEW_CLUSTERS = 20  # with fewer, intervals cover markedly less than they claim
PAIR = 1 << 32  # a pair of clusters has the key first·PAIR + second
TABLE_PER_ROW = 4  # keys up to this many times the rows are numbered through a table, and others by sorting
UNSEEN = -1


class ClusterSums(NamedTuple):
    """For each cluster, the sums of its rows' scores."""

    keys: Indices  # in order
    totals: Floats
    features: Floats  # times x − the design's mean, shape (clusters, k)
    levels: tuple[Any, ...]  # within each level: for each large category, a sparse matrix of clusters by levels

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        keys = np.union1d(self.keys, other.keys)
        left, right = self._on(keys), other._on(keys)
        levels = tuple(a + b for a, b in zip(left.levels, right.levels, strict=True))
        return ClusterSums(keys, left.totals + right.totals, left.features + right.features, levels)

    def _on(self, keys: Indices) -> "ClusterSums":
        """With zeros for the further clusters among these."""
        if len(keys) == len(self.keys):
            return self
        places = np.searchsorted(keys, self.keys)
        totals, features = np.zeros(len(keys)), np.zeros((len(keys), self.features.shape[1]))
        totals[places], features[places] = self.totals, self.features
        entries = (each.tocoo() for each in self.levels)
        levels = tuple(_table(each.data, places[each.row], each.col, (len(keys), each.shape[1])) for each in entries)
        return ClusterSums(keys, totals, features, levels)


def _table(values: Any, rows: Indices, columns: Indices, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)


def _numbered(labels: Indices) -> tuple[Indices, Indices]:
    """The distinct labels, and each row's place among them."""
    if not len(labels) or labels.max() > TABLE_PER_ROW * len(labels):
        return np.unique(labels, return_inverse=True)
    present = np.zeros(labels.max() + 1, bool)
    present[labels] = True
    return np.flatnonzero(present), labels if present.all() else (np.cumsum(present) - 1)[labels]


def _homes(levels: Indices, count: int, clusters: Indices) -> Indices | None:
    """The cluster that holds each of `count` levels, or None if some level lies in two."""
    homes = np.full(count, UNSEEN, clusters.dtype)
    homes[levels] = clusters
    return homes if np.array_equal(homes[levels], clusters) else None


def _merged_homes(left: Indices | None, right: Indices | None) -> Indices | None:
    if left is None or right is None or ((left != right) & (left != UNSEEN) & (right != UNSEEN)).any():
        return None
    return np.maximum(left, right)


class Clustering(NamedTuple):
    sums: list[ClusterSums]  # each way, then for two ways their pairs
    homes: dict[tuple[int, range], Indices | None]  # by the way and the category


@dataclass
class ClusteringOf(Question[Clustering]):
    scores: Scores
    design: Design
    ways: int
    categories: Sequence[range]  # the features of each that may be nested

    def is_shared(self, block: Block) -> bool:
        return True  # answers can be as large as the blocks, so the fewer the better

    def answer(self, block: Block) -> Clustering:
        labels = [block.labels[role] for role in ROLES[: self.ways]]
        if block.s is not None and not block.s.all():  # a row of no weight is in no cluster
            counted = np.flatnonzero(block.s)
            block = Block.of(block.X[counted], block.y[counted], block.s[counted])
            labels = [each[counted] for each in labels]
        scores = self.scores.of(block)
        X, codes = self.design.split(block.X)
        kept = Block.of(X)
        kept.threads = block.threads
        levels = dict(zip(self.design.absorbed, codes, strict=True))
        groupings = [_numbered(each) for each in labels]

        homes: dict[tuple[int, range], Indices | None] = {}
        for way, (keys, _) in enumerate(groupings):
            for category in self.categories:
                homes[way, category] = None
                if len(keys) <= len(category) + 1:  # else some cluster would have no level of its own
                    found = levels[category] if category in levels else levels_of(block.X, category)
                    homes[way, category] = _homes(found, len(category) + 1, labels[way])

        if self.ways == 2:
            (first_keys, first), (second_keys, second) = groupings
            pairs, places = _numbered(first.astype(np.int64) * len(second_keys) + second)
            first, second = np.divmod(pairs, max(len(second_keys), 1))
            groupings.append((first_keys[first].astype(np.int64) * PAIR + second_keys[second], places))

        sums = []
        for way, (keys, places) in enumerate(groupings):
            tables = []
            for category, found in levels.items():
                shape = (len(keys), len(category) + 1)
                if (home := homes.get((way, category))) is None:
                    tables.append(_table(scores, places, found, shape))
                else:  # the same table, with no sorting of rows
                    seen = np.flatnonzero(home != UNSEEN)
                    by_level = np.bincount(found, scores, shape[1])
                    tables.append(_table(by_level[seen], np.searchsorted(keys, home[seen]), seen, shape))
            features, totals = label_sums(kept, places, len(keys), scores, self.design.mean)
            sums.append(ClusterSums(keys, totals, features, tuple(tables)))
        return Clustering(sums, homes)

    def merge(self, left: Clustering, right: Clustering) -> Clustering:
        homes = {key: _merged_homes(left.homes[key], right.homes[key]) for key in left.homes}
        return Clustering(list(map(ClusterSums.merge, left.sums, right.sums)), homes)


def _covariance(sums: ClusterSums, design: Design, unit: float) -> ParameterCovariance:
    """Σ m·mᵀ, where m is how far a cluster's scores move the parameters."""
    features = sums.features
    if design.absorbed:
        centres = (design.centres[0] - design.mean, *design.centres[1:])
        features = features - sum(table @ each for table, each in zip(sums.levels, centres, strict=True))
    slopes = features @ (design.basis * (unit / design.weight))
    if not design.has_intercepts:
        return ParameterCovariance(slopes.T @ slopes, np.empty((0, design.rank)), np.empty(0), np.empty(0))
    totals = sums.levels[0] if design.absorbed else sums.totals[:, None]
    intercepts = totals * (unit * design.inverse_weights)
    baseline = intercepts @ np.eye(1, len(design.level_weights))[0]
    variances = (intercepts * intercepts).sum(axis=0)
    return ParameterCovariance(slopes.T @ slopes, intercepts.T @ slopes, variances, intercepts.T @ baseline)


def _nested_parameters(homes: dict[tuple[int, range], Indices | None], counts: Sequence[int]) -> int:
    """How many the nested categories determine. Each spans its clusters' dummies, which count only once."""
    parameters = 0
    for category in {category for (_, category), home in homes.items() if home is not None}:
        seen = (
            np.count_nonzero(home != UNSEEN) for key, home in homes.items() if key[1] == category and home is not None
        )
        parameters += int(next(seen)) - 1
    for way, count in enumerate(counts):
        nested = sum(home is not None for key, home in homes.items() if key[0] == way)
        parameters -= max(nested - 1, 0) * (count - 1)
    return parameters


def clustered(
    source: Source, scores: Scores, design: Design, rows: int, names: Sequence[str], categories: Sequence[range]
) -> Sandwich:
    sums, homes = source.reduce(ClusteringOf(scores, design, len(names), categories))
    counts = tuple(len(each.keys) for each in sums[: len(names)])
    for name, count in zip(names, counts, strict=True):
        if count < 2:
            raise ValueError(f"clustered errors need two clusters or more, and {name} has one")
        if count < FEW_CLUSTERS:
            advice = f"with fewer than about {FEW_CLUSTERS}, clustered errors tend to be too small"
            warn(f"only {count} clusters in {name}: {advice}", DataWarning)

    parameters = max(design.parameters - _nested_parameters(homes, counts), int(design.fit_bias))
    total = None
    for each, sign in zip(sums, (1, 1, -1), strict=False):
        factor = sign * len(each.keys) / (len(each.keys) - 1) * (rows - 1) / (rows - parameters)
        parts = [factor * part for part in _covariance(each, design, scores.unit)]
        total = parts if total is None else list(map(np.add, total, parts))
    assert total
    nested = sorted(
        {category for (_, category), home in homes.items() if home is not None}, key=lambda each: each.start
    )
    kind = f"clustered by {' and '.join(names)}"
    return Sandwich(kind, ParameterCovariance(*total), min(counts) - 1, counts, tuple(nested))
