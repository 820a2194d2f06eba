"""Which levels of further large categories the data determine.

Levels that no row links fall into connected groups. Adding a constant to one category's effects in a group, and
taking it from the other's, changes no prediction. See Abowd, Creecy and Kramarz (2002).
"""

import numpy as np
from scipy.sparse import csr_array

from ..._kernels import native
from ..._rows.categorical import INT32
from ..._rows.categorical_block import Slots
from ..._runtime.numbers import Floats, Mask, packed
from .diagonal import Diagonal


def determined(slots: Slots, crossings: list[csr_array], largest: Diagonal, weights: Floats, ridge: Floats) -> Mask:
    """The slots that get weights. In each connected group that nothing holds still, one level stays at zero.

    That is exact for two categories. A third is compared with each earlier one alone, which may miss some.
    """
    held = ridge > 0
    free = (ridge < np.inf) & (weights + ridge > 0)
    spans_constant = bool(largest.bias_inverse) or not np.diff(crossings[0].indptr)[largest.tie > 0].any()
    tied = [largest.tie > 0, *(held[span] for span in slots.spans)]
    for k, span in enumerate(slots.spans):
        if not held[span].all():
            earlier = zip(crossings[: k + 1], tied, strict=False)
            found = [_redundant(crossing, rows, span.start, held[span], spans_constant) for crossing, rows in earlier]
            free[span] &= ~max(found, key=np.count_nonzero)
    return free


def _redundant(crossing: csr_array, tied: Mask, start: int, held: Mask, spans_constant: bool) -> Mask:
    """The first level of each group that is free to shift, for the category whose columns begin at `start`."""
    groups = np.arange(len(held) + 1, dtype=INT32)  # the last stands for the `tied` rows, which move together
    ends, columns = packed(crossing.indptr, np.int64), packed(crossing.indices, INT32)
    native.connect(ends, columns, tied.view(np.uint8), start, groups)
    redundant: Mask = groups == np.arange(len(groups))
    redundant[groups[:-1][held]] = False
    if not spans_constant:  # then tied levels cannot move, as all the others would have to make up for it
        redundant[groups[-1]] = False
    return redundant[:-1]
