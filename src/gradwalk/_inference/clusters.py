"""The question that clustered errors ask: the sums of each cluster's scores, and which levels lie within one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.labels import label_sums
from .._rows.question import Question
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices
from .._sources.labels import coded
from .covariance import ParameterCovariance
from .design import Design
from .levels import levels_of
from .scores import Scores

ROWS_PER_CLUSTER = 8  # in a block, at least: with fewer, merging the answers costs more than making them
UNSEEN, SEVERAL = -1, -2  # in place of the cluster that holds a level


@dataclass(frozen=True)
class ScoreSums:
    """The sums of some clusters' scores. Each matrix has a row for each cluster."""

    features: Floats  # times x − the design's mean
    levels: tuple[Matrix, ...]  # within each level: sparse for each large category or, with none, one dense column

    @classmethod
    def of(cls, block: Block, scores: Floats, design: Design, clusters: Indices, count: int) -> Self:
        """The sums for rows whose clusters are numbered from 0 to below `count`."""
        kept, levels = design.split(block.X)
        features, totals = label_sums(Block.of(kept), clusters, count, scores, design.mean)
        shapes = [(count, len(category) + 1) for category in design.absorbed]
        tables = tuple(_sparse(scores, clusters, each, shape) for each, shape in zip(levels, shapes, strict=True))
        return cls(features, tables or (totals[:, None],))

    def map(self, change: Callable[..., Matrix], *others: "ScoreSums") -> "ScoreSums":
        """The result of a function on each matrix, which also takes the same matrix of any others."""
        features, *levels = map(change, *((each.features, *each.levels) for each in (self, *others)))
        return ScoreSums(features, tuple(levels))

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, clusters: slice) -> "ScoreSums":
        return self.map(lambda matrix: matrix[clusters])

    def __add__(self, other: "ScoreSums") -> "ScoreSums":
        return self.map(add, other)

    def covariance(self, design: Design) -> ParameterCovariance:
        """Σ m·mᵀ, where m is how far a cluster's scores move the parameters."""
        features = self.features
        if design.absorbed:
            centres = (design.centres[0] - design.mean, *design.centres[1:])
            features = features - sum(table @ each for table, each in zip(self.levels, centres, strict=True))
        slopes = features @ design.basis
        if not design.has_intercepts:
            return ParameterCovariance.without_intercepts(slopes.T @ slopes)
        intercepts = self.levels[0] * design.inverse_shares
        baseline = np.atleast_1d(intercepts @ np.eye(1, len(design.level_weights))[0])  # SciPy drops an axis of one
        variances = (intercepts * intercepts).sum(axis=0)
        return ParameterCovariance(slopes.T @ slopes, intercepts.T @ slopes, variances, intercepts.T @ baseline)


def _sparse(values: Floats, rows: Indices, columns: Indices, shape: tuple[int, int]) -> Matrix:
    """The sparse matrix that holds the sum of the values at each place."""
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)


class Clustering(NamedTuple):
    """What the rows say of one way of clustering them."""

    keys: Indices  # the codes of the clusters that occur, in order
    sums: ScoreSums
    holders: dict[range, Indices]  # for each category, the key of the one cluster that holds each level

    @property
    def nested(self) -> list[range]:
        """The categories whose every level lies within one cluster."""
        return [category for category, holders in self.holders.items() if SEVERAL not in holders]

    def merge(self, other: "Clustering") -> "Clustering":
        keys, _ = coded(np.concatenate([self.keys, other.keys]))
        holders = {category: _joint_holders(mine, other.holders[category]) for category, mine in self.holders.items()}
        return Clustering(keys, self._among(keys) + other._among(keys), holders)

    def _among(self, keys: Indices) -> ScoreSums:
        """The sums with a row for each of these keys, which include its own."""
        if (count := len(self.keys)) == len(keys):
            return self.sums
        placing = _sparse(np.ones(count), keys.searchsorted(self.keys), np.arange(count), (len(keys), count))
        return self.sums.map(lambda matrix: placing @ matrix)


@dataclass
class ClusteringsOf(Question[list[Clustering]]):
    """The clustering by each way, and then for two ways that by their pairs."""

    scores: Scores
    design: Design
    labels: Mapping[str, int]  # the role of each way, and how many labels it has
    categories: Sequence[range]

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(ROWS_PER_CLUSTER * math.prod(self.labels.values()))

    def answer(self, block: Block) -> list[Clustering]:
        block = counted_rows(block)
        scores, ways = self.scores.of(block), [block.labels[role] for role in self.labels]

        def summed(labels: Indices, categories: Sequence[range]) -> Clustering:
            keys, clusters = coded(labels)
            holders = {category: _holders(block, category, labels) for category in categories}
            return Clustering(keys, ScoreSums.of(block, scores, self.design, clusters, len(keys)), holders)

        found = [summed(labels, self.categories) for labels in ways]
        if len(ways) == 2:
            found.append(summed(np.ravel_multi_index(ways, tuple(self.labels.values())), ()))
        return found

    def merge(self, left: list[Clustering], right: list[Clustering]) -> list[Clustering]:
        return list(map(Clustering.merge, left, right))


def counted_rows(block: Block) -> Block:
    """The rows of positive weight. The others are in no cluster, and take no time."""
    return block if block.s is None or block.s.all() else block.take(np.flatnonzero(block.s))


def _holders(block: Block, category: range, labels: Indices) -> Indices:
    """For each level of a category, the one label that all its rows have."""
    levels = levels_of(block.X, category).astype(np.intp)  # or each look-up would convert them
    holders = np.full(len(category) + 1, UNSEEN, labels.dtype)
    holders[levels] = labels
    holders[levels[holders[levels] != labels]] = SEVERAL
    return holders


def _joint_holders(first: Indices, second: Indices) -> Indices:
    return np.select([first == UNSEEN, (second == UNSEEN) | (second == first)], [second, first], SEVERAL)


def nested_parameters(source: Source, ways: Sequence[Clustering]) -> int:
    """How many parameters the nested categories determine, beyond a constant. Several may overlap in any way."""
    holders = {category: way.holders[category] for way in ways for category in way.nested}
    if len(holders) < 2:
        return sum(int(np.count_nonzero(each != UNSEEN)) - 1 for each in holders.values())
    features = np.sort(np.concatenate(list(holders)))
    alone = source.map(partial(_of_features, features), columns=len(features))
    starts = {each: int(features.searchsorted(each.start)) for each in source.categories if each in holders}
    alone.categories = tuple(range(start, start + len(each)) for each, start in starts.items())
    design = Design.of_rows(alone, fit_bias=True)
    assert design
    return design.parameters - 1


def _of_features(features: Indices, block: Block) -> Block:
    return Block.of(block.X[:, features], block.y, block.s)
