"""A table as the trainers see it, for tests of its columns."""

import numpy as np

from gradwalk._columns import training
from gradwalk._columns.plan import Coding


def prepare(table, y=None, sample_weight=None, **options):
    given = {role: value for role, value in {"y": y, "sample_weight": sample_weight}.items() if value is not None}
    return training.prepare(table, given, options, Coding())


def dense(X):
    return X if isinstance(X, np.ndarray) else X.toarray()


def gather(prepared):
    """X, y and the sample weights of all the parts."""
    blocks = (part() for part in prepared.parts)
    X, y, weights = zip(*((block.X, block.y, block.s) for block in blocks), strict=True)
    return np.concatenate([*map(dense, X)]), np.concatenate(y), None if weights[0] is None else np.concatenate(weights)
