"""Few rows that stand for many under squared loss, which sees only their sums and products."""

import numpy as np

from ..._rows.blocks import Block
from ..._rows.coded import CodedTerm
from ..._rows.source import Source
from ..._rows.term_matrix import TermColumns, TermMatrix
from ..._sources.memory import InMemory
from .sums import SUM_ROUNDING, LevelSums, Partition

LEAST_SAVING = 2  # times fewer numbers in X, which repay the passes for the sums


def condenses(source: Source, partition: Partition) -> bool:
    """Whether there is one absorbed category, with no slopes, and its levels' means are far fewer than the rows."""
    is_plain = len(partition.absorbed) == 1 and not partition.largest.slopes
    width = len(partition.kept) + 1
    return is_plain and LEAST_SAVING * (partition.slots.count + 2 * width) * width <= source.stored


def condensed(sums: LevelSums) -> Source:
    """Rows with these sums: one at each level's means.

    The heaviest level has pairs about its means instead, which carry all the variation within levels.
    """
    slots, levels = np.flatnonzero(sums.weights), sums.partition.largest.intercepts
    slots = slots[np.argsort(sums.weights[slots], kind="stable")]
    s = sums.weights[slots]
    means = sums.table[slots, :-1] / s[:, None]
    deviations = means - (sums.kept.mean - sums.origin)
    within = sums.kept.scatter - deviations.T * s @ deviations
    sizes = np.sqrt(np.maximum(sums.kept.scatter.diagonal(), 0))
    values, vectors = np.linalg.eigh(within / np.outer(*[np.where(sizes > 0, sizes, np.inf)] * 2))
    arms = vectors.T * sizes * np.sqrt(np.where(values > SUM_ROUNDING, values, 0) * len(values) / s[-1])[:, None]

    *numbers, y = (sums.origin + np.vstack([means[:-1], means[-1] + arms, means[-1] - arms])).T
    copies = np.append(np.ones(len(s) - 1, int), 2 * len(arms))
    category = CodedTerm(slots.repeat(copies) - 1, len(levels))
    columns: list[TermColumns] = [*numbers[: levels.start], category, *numbers[levels.start :]]
    rows = Block.of(TermMatrix(columns, len(y)), y.copy(), (s / copies).repeat(copies))
    return InMemory(rows, sums.partition.absorbed)
