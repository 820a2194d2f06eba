"""Timing contenders fairly, and printing what was found."""

import math
import signal
import statistics
import time
import warnings
from dataclasses import dataclass, field

import numpy as np

CAP = 20  # seconds for one call of a peer
PAUSE = 0.25  # seconds between contenders, for idle BLAS and OpenMP threads to stop spinning
FAR_BEHIND, WORTH_SAVING = 2, 0.1  # times the fastest peer's time, and seconds


class TooSlowError(Exception):
    pass


def _too_slow(*_):
    raise TooSlowError


def capped(call, cap=CAP):
    """The call's result, or None if it runs past the cap. Compiled code is stopped once it returns."""
    signal.signal(signal.SIGALRM, _too_slow)
    signal.alarm(cap)
    try:
        with warnings.catch_warnings(action="ignore"):
            return call()
    except TooSlowError:
        return None
    finally:
        signal.alarm(0)


def once(call):
    began = time.perf_counter()
    capped(call)
    return time.perf_counter() - began


def seconds(call, budget=0.4):
    """The median over at least three runs, and as many more as fit the budget."""
    time.sleep(PAUSE)
    times = []
    with warnings.catch_warnings(action="ignore"):
        while len(times) < 3 or (sum(times) < budget and len(times) < 5000):
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
    return statistics.median(times)


@dataclass
class Race:
    """One job's times. A peer stopped at the cap counts as taking that long; one with another answer is out."""

    job: str
    ours: float
    peers: dict = field(default_factory=dict)
    remarks: dict = field(default_factory=dict)

    def fastest(self, among=None):
        return min((name for name in self.peers if among is None or name.startswith(tuple(among))), key=self.peers.get)

    def ratio(self, among=None):
        return self.peers[self.fastest(among)] / self.ours

    def row(self):
        """A line of the tables in docs/benchmarks.md."""
        peer = self.fastest()
        return (
            f"| {self.job} | {duration(self.ours)} | {peer} | {duration(self.peers[peer])} | {figure(self.ratio())}× |"
        )


SHOWN = []  # the races that have been run


def race(job, ours, peers, agree, only_fastest=False):
    """A first, untimed call warms each contender up, and `agree(ours, theirs)` checks its result.

    A peer may be a list of calls from loose to tight tolerance: the first that agrees is timed. Where
    `only_fastest` counts, a peer that is far behind another, even when warm, is left there.
    """
    expected = ours()
    result = Race(job, seconds(ours))
    for name, calls in peers.items():
        for call in calls if isinstance(calls, list) else [calls]:
            began = time.perf_counter()
            if (found := capped(call)) is None:
                result.peers[f"{name}, stopped unfinished"] = CAP
                break
            far = max(FAR_BEHIND * min(result.peers.values(), default=CAP), WORTH_SAVING) if only_fastest else CAP
            if time.perf_counter() - began > far and (again := once(call)) > far:
                result.remarks[name] = f"{duration(again)} or more, one run"
                break
            if agree(expected, found):
                result.peers[name] = seconds(call)
                break
        else:
            result.remarks[name] = f"less accurate, {duration(seconds(call))}"
    return result


def close(tolerance):
    """Agreement of numbers, or tuples of them, relative to the largest."""

    def agree(ours, theirs):
        ours, theirs = (np.hstack(side if isinstance(side, tuple) else [side]) for side in (ours, theirs))
        return np.abs(ours - theirs).max() <= tolerance * np.abs(ours).max()

    return agree


def normal_equations(X, y, s=None):
    """The weights and the bias by a plain solve of XᵀX: quick, but it loses digits on offset or dependent columns."""
    weighted = X if s is None else X * s[:, None]
    sums, total = (np.ones(len(y), X.dtype) if s is None else s) @ X, len(y) if s is None else s.sum()
    y_mean = np.average(y, weights=s)
    w = np.linalg.solve(weighted.T @ X - np.outer(sums, sums / total), y @ weighted - sums * y_mean)
    return w, float(y_mean - sums @ w / total)


def linear_data(rows, columns, seed=0, dtype=np.float64, order="C"):
    """Standard normal features, and a linear target with noise of deviation 1."""
    rng = np.random.default_rng(seed)
    X = np.asarray(rng.standard_normal((rows, columns), dtype=dtype), order=order)
    return X, (X @ rng.standard_normal(columns).astype(dtype) + 3 + rng.standard_normal(rows)).astype(dtype)


def shape(rows, columns):
    def short(count):
        for size, letter in ((10**6, "M"), (1000, "k")):
            if count >= 10 * size or (size > 1000 and count >= size):
                return f"{count / size:.3g}{letter}"
        return str(count)

    return f"{short(rows)}×{short(columns)}"


def duration(time_taken):
    size, unit = (1, "s") if time_taken >= 1 else (1e-3, "ms") if time_taken >= 1e-3 else (1e-6, "µs")
    return f"{time_taken / size:.3g} {unit}"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def geometric_mean(values):
    return math.exp(statistics.fmean(map(math.log, values)))


@dataclass
class Target:
    """A line of the final table."""

    job: str
    against: str
    measured: float
    wanted: float | None  # None for a figure that is only reported
    unit: str = "×"
    at_most: bool = False

    @property
    def met(self):
        return self.measured <= self.wanted if self.at_most else self.measured >= self.wanted

    def row(self):
        if self.wanted is None:
            return f"| {self.job} | {self.against} | {figure(self.measured)}{self.unit} | | |"
        wanted = f"{'≤' if self.at_most else '≥'} {self.wanted:,g}{self.unit}"
        verdict = "met" if self.met else "**missed**"
        return f"| {self.job} | {self.against} | {figure(self.measured)}{self.unit} | {wanted} | {verdict} |"


def show(result):
    """Print a race as it ends, and hand it on."""
    SHOWN.append(result)
    others = [f"{name} {duration(taken)}" for name, taken in sorted(result.peers.items(), key=lambda peer: peer[1])]
    others += [f"{name} ({remark})" for name, remark in result.remarks.items()]
    ratio = f"{result.ratio():.2f}×" if result.peers else "-"
    print(f"  {result.job:<34} {duration(result.ours):>9} {ratio:>9}  {', '.join(others)}", flush=True)
    return result
