"""The order of the rows in each epoch. The kernels have the same algorithm, so a seed means the same everywhere."""

from collections.abc import Iterator

from .plan import WORD, DescentPlan


def uniform_numbers(seed: int) -> Iterator[float]:
    """Numbers from 0 up to 1, by SplitMix64 (Steele, Lea and Flood 2014)."""
    state = int(seed)
    while True:
        state = (state + 0x9E3779B97F4A7C15) % WORD
        bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % WORD
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % WORD
        yield ((bits ^ bits >> 31) >> 11) / 2**53


def shuffle(order: list[int], uniform: Iterator[float]) -> None:
    """Fisher–Yates: each place in turn takes one of the rows that are left."""
    for i in range(len(order) - 1):
        chosen = i + int(next(uniform) * (len(order) - i))
        order[i], order[chosen] = order[chosen], order[i]


def batches(plan: DescentPlan) -> Iterator[list[int]]:
    """The row numbers of each batch, epoch after epoch. An epoch's last batch may be short."""
    order = list(range(plan.rows))
    uniform = uniform_numbers(plan.seed)
    while True:
        if plan.shuffle and plan.stochastic:
            shuffle(order, uniform)
        for first in range(0, plan.rows, plan.batch_size):
            yield order[first : first + plan.batch_size]
