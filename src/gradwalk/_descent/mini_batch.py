"""Updates by the gradient of a few rows at a time, epoch after epoch.

Rows in memory are shuffled whole. A larger file is visited one pool at a time, and each pool draws its rows from chunks
all along the file, so that a batch is a fair sample even if the file is sorted.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from .._kernels import native
from .._plain.plan import DescentPlan
from .._rows.blocks import Block
from .._rows.source import Chunk, Source
from .._runtime.numbers import Indices
from .._runtime.progress import Progress
from .problem import DescentProblem
from .run import WORK_A_CALL, DescentRun
from .validation import ValidationScorer

ROW_OVERHEAD = 10  # what a row costs beside its multiplications
LAZY_COST = 4  # of an entry in a lazy update, where a feature in an ordinary update costs 1
LAZY_SHIFT = 32  # a mean over its deviation. Lazy centring loses the digits of its square, so no more than three
POOL_CHUNKS = 32  # that a pool draws on, at least: more make a fairer sample, and may have to be read more often
POOL_BYTES = 64 << 20  # of a pool. While the next is put together, memory holds three times this
STRIP = 61  # rows that go to one pool together: a prime, so as not to keep step with a cycle in the rows


def _pools(source: Source) -> Sequence[Chunk]:
    """Loaders that between them give each row once.

    Chunks at even distances make a group. A group that is too large for one pool is dealt in strips among several.
    """
    chunks = source.chunks()
    if len(chunks) == 1:
        return chunks
    groups = max(len(chunks) // POOL_CHUNKS, 1)
    shares = math.ceil(source.itemsize * (source.stored + source.rows) / groups / POOL_BYTES)

    def share_of(chunk: Chunk, share: int) -> Block:
        block = chunk()
        n = block.X.shape[0]
        rows = (np.arange(share * STRIP, n, shares * STRIP)[:, None] + np.arange(STRIP)).ravel()
        return block.take(rows[rows < n])

    def pool(group: int, share: int) -> Block:
        return Block.joined([share_of(chunk, share) for chunk in chunks[group::groups]], by_rows=True)

    return [partial(pool, group, share) for group in range(groups) for share in range(shares)]


def _is_lazy(problem: DescentProblem, plan: DescentPlan, gatherer: native.Gatherer) -> bool:
    """Whether an update of sparse rows is to touch only their entries."""
    if gatherer.dense or plan.optimizer or problem.objective.l1 or gatherer.largest_shift > LAZY_SHIFT:
        return False
    entries = plan.batch_size * problem.source.stored / plan.rows
    return plan.batch_size == 1 or LAZY_COST * entries < problem.features


def advance(run: DescentRun, progress: Progress, validation: ValidationScorer | None) -> None:
    """Make all the run's updates."""
    problem, plan, descent = run.problem, run.plan, run.descent
    loaders = _pools(problem.source) if plan.shuffle else problem.source.chunks()
    shuffler, chunk_order = native.Shuffler(plan.seed), np.arange(len(loaders), dtype=np.int64)

    @lru_cache(maxsize=1)
    def load(chunk: int) -> tuple[native.Gatherer, int, Indices | None]:
        """A chunk's rows, their number, and the order in which they were last visited."""
        block = loaders[chunk]()
        rows = block.open(block.y, block.s)
        order = np.arange(rows.n, dtype=np.int64) if plan.shuffle else None
        return native.Gatherer(rows, problem.kernel_scaling, problem.mean_weight), rows.n, order

    gatherer, _, _ = load(0)
    lazy = _is_lazy(problem, plan, gatherer)
    kind = native.DenseBatches if gatherer.dense else native.LazyBatches if lazy else native.SparseBatches
    batches = kind(descent, problem.loss.kernel, plan.batch_size, gatherer)
    row_cost = problem.source.stored / plan.rows + ROW_OVERHEAD + (0 if lazy else problem.features / plan.batch_size)
    rows_a_call = 1 + int(WORK_A_CALL / row_cost)

    def run_epoch() -> None:
        """Run one epoch, or as much of it as there are updates left for."""
        if plan.shuffle:
            shuffler.shuffle(chunk_order)
        for gatherer, rows, order in map(load, chunk_order.tolist()):
            if order is not None:
                shuffler.shuffle(order)
            for first in range(0, rows, rows_a_call):
                before = descent.done
                batches.feed(gatherer, order, first, min(first + rows_a_call, rows))
                progress.advance(descent.done - before)
                if not descent.has_updates_left:
                    return
        batches.end_epoch()

    del gatherer  # so that its chunk can be freed
    while descent.has_updates_left:
        run_epoch()
        if validation and not descent.finished:
            validation.record(run.line().vector[None], np.array([descent.done]))
    if not descent.finished:
        run.step_on_all_rows()
