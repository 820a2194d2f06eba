"""Which method `fit` runs. docs/how-it-works.md has the same choices as a table."""

from enum import StrEnum
from typing import NamedTuple

from .._objective.objective import Objective

WIDEST = 4096  # features for which a d×d matrix is made: 134 MB, and seconds to factorise
TRIAL_FEATURES = 500  # above this, a method with no matrix may be done before one could be factorised
FACTORISATION_PASSES = 400  # conjugate gradients get a trial if d³ is over this many passes' work


class Method(StrEnum):
    DIRECT = "direct"
    COORDINATE_DESCENT = "coordinate descent"
    NEWTON = "Newton"
    SMOOTHED_NEWTON = "smoothed Newton"
    CONJUGATE_GRADIENTS = "conjugate gradients"
    WORKING_SET = "working set"
    FISTA = "FISTA"


class Size(NamedTuple):
    rows: float  # infinite where it is not known in advance
    features: int
    stored: float  # numbers in X


class Plan(NamedTuple):
    method: Method
    gram: bool  # whether it needs the full moments
    trial: Method | None = None  # to try first, with no Gram matrix, for as long as it may be the quicker


def select(objective: Objective, size: Size, gram: bool | None = None) -> Plan:
    """`gram` says whether there is a Gram matrix, where the caller has the moments already."""
    loss, penalty = objective.row_loss, objective.penalty
    wide = size.features > WIDEST if gram is None else not gram
    if not loss.smooth:
        if wide:
            raise ValueError(f"quantile loss takes at most {WIDEST:,} features, and there are {size.features:,}")
        return Plan(Method.SMOOTHED_NEWTON, gram=True)
    if not loss.quadratic:
        return Plan(Method.FISTA, gram=False) if wide else Plan(Method.NEWTON, gram=True)
    if wide:
        return Plan(Method.CONJUGATE_GRADIENTS if penalty.smooth else Method.WORKING_SET, gram=False)

    worth_a_trial = gram is None and size.features > TRIAL_FEATURES
    if not penalty.smooth:
        return Plan(Method.COORDINATE_DESCENT, gram=True, trial=Method.WORKING_SET if worth_a_trial else None)
    # Conjugate gradients give no standard errors, so try them only where there would be none.
    no_errors = bool(penalty) or size.rows <= size.features
    if worth_a_trial and no_errors and size.features**3 > FACTORISATION_PASSES * size.stored:
        return Plan(Method.DIRECT, gram=True, trial=Method.CONJUGATE_GRADIENTS)
    return Plan(Method.DIRECT, gram=True)
