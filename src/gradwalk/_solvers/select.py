"""Which method `fit` runs. docs/how-it-works.md has the same choices as a table."""

import math
from enum import StrEnum
from typing import NamedTuple

from .._objective.objective import Objective
from .._objective.penalties import Penalty
from .._plain.spelling import option
from .._rows.grouping import Grouping
from .._rows.source import Source

WIDEST = 4096  # features for which a d×d matrix is made: 134 MB, and seconds to factorise
TRIAL_FEATURES = 500  # above this, a method with no d×d matrix may be done before one could be factorised
FEW_ROWS_FEATURES = 128  # above this, n×n systems repay their setting up, if there are fewer rows than features
HUBER_ROWS = 500  # the most rows for n×n systems under Huber loss, whose other methods take cheaper steps
FACTORISATION_PASSES = 400  # on sparse rows, conjugate gradients get a trial if d³ is over this many passes' work
TRIAL_STEPS = 300  # the limit of such a trial: about what making and factorising the matrix would cost
# On dense rows: a k×k matrix costs a pass for every so many of k, and its factor one for every so many of k³ / stored.
GRAM_PER_PASS, FACTOR_PER_PASS = 16, 8
DUAL_PASSES = 24  # what the dual form costs beyond those two: a centred copy, and products with it
DUAL_ROWS = 150  # up to this many rows, the dual form is quicker than the few steps that an easy problem needs
INTERIOR_STEPS = 2000  # choosing Huber's delta takes a dozen runs, of a dozen steps each
LARGE_LEVELS = 100  # from which a category is absorbed. With fewer, its dense matrix costs next to nothing
ALL_ERRORS = 2048  # up to this many features only the largest category is absorbed, so the rest have standard errors
NUMBERS_SHARE = 1 / 3  # of so few features: with more that are neither levels nor their slopes, one Gram is quicker
# A further category of up to this many levels stays in the dense block, so that it has standard errors. That is while
# the means of such levels, by the levels of all the others, take no more than this many numbers.
MEDIUM_LEVELS, MOST_MEANS = 256, 1 << 25


class Method(StrEnum):
    DIRECT = "direct"
    COORDINATE_DESCENT = "coordinate descent"
    NEWTON = "Newton"
    SMOOTHED_NEWTON = "smoothed Newton"
    CONJUGATE_GRADIENTS = "conjugate gradients"
    WORKING_SET = "working set"
    FISTA = "FISTA"
    DUAL = "dual"
    ELIMINATION = "block elimination"
    INTERIOR_POINT = "interior point"


class Size(NamedTuple):
    """The shape of a source, which is all that the choice of a method knows of the data."""

    rows: float  # infinite where it is not known in advance
    features: int
    stored: float  # numbers in X
    categories: tuple[range, ...] = ()  # the features of each that X holds as codes
    groupings: tuple[Grouping, ...] = ()  # the same with their slopes, where a formula tells those

    @classmethod
    def of(cls, source: Source) -> "Size":
        return cls(source.rows, source.columns, source.stored, source.categories, source.groupings)

    @property
    def dense(self) -> bool:
        return self.stored == self.rows * self.features < math.inf

    @property
    def few_rows(self) -> bool:
        """Whether n×n systems are the cheaper kind."""
        return self.dense and self.rows < self.features and self.rows <= WIDEST and self.features > FEW_ROWS_FEATURES


class Trial(NamedTuple):
    """A method that needs no d×d matrix. If it does not converge within these steps, the next one starts afresh."""

    method: Method
    steps: int = TRIAL_STEPS


class MethodPlan(NamedTuple):
    """The method that is sure to serve, and any quicker ones to try before it."""

    method: Method
    gram: bool  # whether it needs the full moments
    trials: tuple[Trial, ...] = ()  # to try first
    absorbed: tuple[Grouping, ...] = ()  # the categories to eliminate, largest first


def select(objective: Objective, size: Size, gram: bool | None = None) -> MethodPlan:
    """The methods for this problem. A caller that has the moments says whether they hold a `gram` matrix."""
    loss, penalty = objective.row_loss, objective.penalty
    if not penalty.elastic_net:
        return _for_own_proximal_step(objective)
    wide = size.features > WIDEST if gram is None else not gram
    absorbed = _to_absorb(size) if (size.categories or size.groupings) and not gram else ()
    # Quantile loss needs a factorisation of all that lies outside the largest.
    counted = size.features - sum(each.features for each in (absorbed if loss.smooth else absorbed[:1]))
    if absorbed and counted <= WIDEST:
        return MethodPlan(Method.ELIMINATION, False, absorbed=absorbed)
    if loss.quadratic:
        method = _for_squared_loss(penalty, wide)
        return MethodPlan(method, not wide, _squared_trials(penalty, size, wide) if gram is None else ())

    interior = gram is None and size.few_rows and bool(penalty) and not penalty.bounds
    trials = (Trial(Method.INTERIOR_POINT, INTERIOR_STEPS),) if interior else ()
    if loss.smooth:
        return MethodPlan(Method.FISTA if wide else Method.NEWTON, not wide, trials if size.rows <= HUBER_ROWS else ())
    if not wide:
        return MethodPlan(Method.SMOOTHED_NEWTON, True, trials)
    if interior:
        return MethodPlan(Method.INTERIOR_POINT, False)
    besides = " outside the largest category" if absorbed else ""
    raise ValueError(f"quantile loss takes at most {WIDEST:,} features{besides}, and there are {counted:,}")


def _for_own_proximal_step(objective: Objective) -> MethodPlan:
    """FISTA alone knows a penalty by its proximal step."""
    name = objective.penalty.tag
    if not objective.row_loss.smooth:
        raise ValueError(f"the {name} penalty needs squared or Huber loss, not {objective.row_loss}")
    if objective.bounds:
        raise ValueError(f"the {name} penalty cannot be combined with {option('bounds')}")
    return MethodPlan(Method.FISTA, False)


def _to_absorb(size: Size) -> tuple[Grouping, ...]:
    """The categories to absorb, largest first. Only the first takes its slopes with it."""
    groupings = sorted(size.groupings or map(Grouping, size.categories), key=lambda each: -each.features)
    large = [each for each in groupings if each.slots >= LARGE_LEVELS]
    fixed = [each for each in groupings if each.fixed]
    if size.features <= ALL_ERRORS:
        numbers = size.features - sum(map(len, size.categories)) - sum(map(len, large[0].runs[1:] if large else ()))
        return tuple(large if large and numbers <= NUMBERS_SHARE * size.features else fixed)[:1]
    if not large:
        return ()
    further = [each for each in large[1:] if each.intercepts]
    medium = [each for each in further if len(each.intercepts) <= MEDIUM_LEVELS]
    if size.features * sum(len(each.intercepts) for each in medium) <= MOST_MEANS:
        further = [each for each in further if each not in medium]
    if further:  # their method takes in a small category for less than the dense block does
        further += [each for each in fixed if each.intercepts and each not in (large[0], *further)]
    return large[0], *(each._replace(slopes=()) for each in further)


def _for_squared_loss(penalty: Penalty, wide: bool) -> Method:
    if penalty.smooth:
        return Method.CONJUGATE_GRADIENTS if wide else Method.DIRECT
    return Method.WORKING_SET if wide else Method.COORDINATE_DESCENT


def _matrix_passes(side: float, stored: float) -> int:
    """How many passes over dense rows cost as much as making and factorising a square matrix with this side."""
    return int(side / GRAM_PER_PASS + side**3 / stored / FACTOR_PER_PASS)


def _squared_trials(penalty: Penalty, size: Size, wide: bool) -> tuple[Trial, ...]:
    if penalty.smooth and penalty and size.few_rows:
        steps = DUAL_PASSES + _matrix_passes(size.rows, size.stored)
        first = [Trial(Method.CONJUGATE_GRADIENTS, steps)] if size.rows > DUAL_ROWS else []
        return *first, Trial(Method.DUAL)
    if wide or size.features <= TRIAL_FEATURES:
        return ()
    if not penalty.smooth:
        return (Trial(Method.WORKING_SET),)
    if penalty and size.dense:
        return (Trial(Method.CONJUGATE_GRADIENTS, _matrix_passes(size.features, size.stored)),)
    # Conjugate gradients give no standard errors, so try them only where there would be none.
    no_errors = bool(penalty) or size.rows <= size.features
    slow_factor = size.features**3 > FACTORISATION_PASSES * size.stored
    return (Trial(Method.CONJUGATE_GRADIENTS),) if no_errors and slow_factor else ()
