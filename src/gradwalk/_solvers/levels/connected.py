"""Which levels of further large categories the data determine.

Levels that no row links fall into connected groups. Adding a constant to one category's effects in a group, and
taking it from the other's, changes no prediction. See Abowd, Creecy and Kramarz (2002).
"""

import numpy as np
from scipy.sparse import csr_array

from ..._kernels import native
from ..._rows.products import Slots
from ..._runtime.numbers import INT32, Floats, Indices, Mask, packed
from .diagonal import BlockDiagonal


def determined(
    slots: Slots, crossings: list[csr_array], largest: BlockDiagonal, weights: Floats, ridge: Floats
) -> Mask:
    """The slots that get weights. In each connected group that nothing holds still, one level stays at zero.

    That is exact for two categories. A further one is compared with the two earlier ones that part it most finely.
    What takes three at once is left for `Crossed` to find.
    """
    held = ridge > 0
    free = (ridge < np.inf) & (weights + ridge > 0)
    follows_bias = largest.tie[: largest.slots] > 0  # the crossing's further rows, which are of slopes, join nothing
    spans_constant = bool(largest.bias_inverse) or not np.diff(crossings[0].indptr)[: largest.slots][follows_bias].any()
    tied = [follows_bias, *(held[span] for span in slots.spans)]
    for k, span in enumerate(slots.spans):
        if not held[span].all():
            earlier = zip(crossings[: k + 1], tied, strict=False)
            found = [_groups(crossing, rows, span.start, held[span], spans_constant) for crossing, rows in earlier]
            free[span] &= ~_redundant(found)
    return free


def _redundant(groupings: list[Indices]) -> Mask:
    """The levels to hold at zero, so that no group of these groupings can shift.

    Under two groupings a level is an edge between a group of each. Those of a spanning forest fix all the rest.
    """
    levels = np.arange(count := len(groupings[0]))
    finest, *others = sorted(groupings, key=lambda groups: -np.count_nonzero(groups == levels))
    if not others or np.count_nonzero(others[0] == levels) < 2:
        return np.asarray(finest == levels)
    from scipy.sparse.csgraph import minimum_spanning_tree

    # The node `count` stands for every group that cannot shift, and the second grouping's nodes follow it.
    ends = np.stack([finest, np.where(others[0] < count, others[0] + count + 1, count)])
    ends, firsts = np.unique(ends, axis=1, return_index=True)
    forest = minimum_spanning_tree(csr_array((firsts + 1, tuple(ends.astype(INT32))), (2 * count + 1,) * 2))
    return np.isin(levels + 1, forest.data)


def _groups(crossing: csr_array, tied: Mask, start: int, held: Mask, spans_constant: bool) -> Indices:
    """For each level of the category at `start`, the first of its group; or their number, if that cannot shift."""
    groups = np.arange(len(held) + 1, dtype=INT32)  # the last stands for the `tied` rows, which move together
    ends, columns = packed(crossing.indptr, np.int64), packed(crossing.indices, INT32)
    native.connect(ends, columns, tied.view(np.uint8), start, groups)
    shifts = np.ones(len(groups), bool)
    shifts[groups[:-1][held]] = False
    if not spans_constant:  # then tied levels cannot move, as all the others would have to make up for it
        shifts[groups[-1]] = False
    return np.where(shifts[groups[:-1]], groups[:-1], len(held))
