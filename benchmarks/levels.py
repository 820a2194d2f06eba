"""Large categories, from a pandas frame to a fitted model. All the data is generated."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

import gradwalk as gw

from . import r
from .harness import Target, close, geometric_mean, race, seconds, show

NUMBERS = [f"x{j}" for j in range(6)]
MIXED = [(1000, 20), (20_000, 20), (40_000, 2000, 20)]
SLOPES = (200, 2000, 20_000)
GLUM_LEVELS = 5000  # it makes a dense Hessian, which takes minutes and gigabytes beyond this


def table(codes, seed=0):
    """Numbers that go with the levels' effects, so that leaving a category out would show."""
    rng = np.random.default_rng(seed)
    effects = sum(rng.standard_normal(each.max() + 1)[each] for each in codes)
    columns = {name: rng.standard_normal(len(effects)) + 0.3 * effects for name in NUMBERS}
    y = sum(rng.standard_normal() * x for x in columns.values()) + effects + rng.standard_t(5, len(effects))
    return pd.DataFrame(columns | {f"c{k}": pd.Categorical(each) for k, each in enumerate(codes)} | {"y": y})


def mixed(rows, levels):
    rng = np.random.default_rng(1)
    return table([rng.integers(0, count, rows) for count in levels])


def workers_and_firms(rows=1_000_000, workers=40_000, firms=3000):
    rng = np.random.default_rng(2)
    worker = rng.integers(0, workers, rows)
    moves = (rng.random(rows) < 0.03) * rng.choice([-3, -2, -1, 1, 2, 3], rows)
    return table([worker, (rng.integers(0, firms, workers)[worker] + moves) % firms])


def with_trends(rows, levels):
    """Prices and years in their own units, with a trend for each level."""
    rng = np.random.default_rng(3)
    level, year = rng.integers(0, levels, rows), rng.integers(1990, 2021, rows).astype(float)
    effects = rng.standard_normal(levels)[level] + 0.1 * rng.standard_normal(levels)[level] * (year - 2005)
    price = rng.normal(50, 10, rows) + effects
    y = 0.3 * price + effects + rng.standard_t(5, rows)
    return pd.DataFrame({"price": price, "year": year, "c0": pd.Categorical(level), "y": y})


def ours(frame, **options):
    return gw.fit(frame, "y", **options).weights[: len(NUMBERS)]


def by_pyfixest(frame, demeaner):
    import pyfixest

    formula = f"y ~ {' + '.join(NUMBERS)} | {' + '.join(frame.filter(like='c'))}"
    lean = {"copy_data": False, "store_data": False, "lean": True, "fixef_rm": "none"}
    return pyfixest.feols(formula, frame, vcov="iid", demeaner=demeaner, **lean).coef().to_numpy()


def by_glum(frame):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="normal", alpha=0, drop_first=True)
    return model.fit(frame.drop(columns="y"), frame["y"]).coef_[: len(NUMBERS)]


def against_peers(job, frame, *, alternating=True, glum=False):
    from pyfixest import LsmrDemeaner, MapDemeaner

    peers = {"pyfixest, LSMR": lambda: by_pyfixest(frame, LsmrDemeaner())}
    if alternating:
        peers["pyfixest, MAP"] = lambda: by_pyfixest(frame, MapDemeaner())
    if glum:
        peers["glum"] = lambda: by_glum(frame)
    return show(race(job, lambda: ours(frame), peers, close(1e-6))).ratio()


def against_fixest(job, frame, formula):
    """The estimates and their classical errors, with R's fixest on two threads."""

    def by_gradwalk():
        table = gw.fit(frame, formula=formula).coefficients()
        return table.estimate.to_numpy(), table.std_error.to_numpy()

    fit = f"fit <- fixest::feols({formula}, rows, vcov = 'iid', nthreads = 2, notes = FALSE)"
    with r.session(frame) as evaluate:
        peers = {"R's fixest": lambda: evaluate(f"{fit}; c(coef(fit), fixest::se(fit))")}
        return show(race(job, by_gradwalk, peers, close(1e-6))).ratio()


def fixest_targets(rows=1_000_000):
    if not r.has_package("fixest"):
        print("  R's fixest is the peer for fixed effects. Rscript lacks it, so those rows are skipped", flush=True)
        return
    for levels in SLOPES:
        job = f"a slope for each of {levels:,} levels"
        yield Target(job, "R's fixest", against_fixest(job, with_trends(rows, levels), "y ~ price | c0[year]"), 1.5)
    levels = (rows // 5, rows // 50, 30)
    job, formula = " + ".join(f"{count:,}" for count in levels), f"y ~ {' + '.join(NUMBERS)} | c0 + c1 + c2"
    yield Target(f"{2 * rows:,} rows, {job}", "R's fixest", against_fixest(job, mixed(2 * rows, levels), formula), 2.5)


def is_huber_minimum(frame, model):
    """No peer fits this, so check the gradient: for each number, and within each level."""
    delta = model.objective.loss.delta
    gradient = (model.predict(frame) - frame.y).clip(-delta, delta) / delta
    by_number, by_level = gradient @ frame[NUMBERS] / len(frame), gradient.groupby(frame.c0, observed=True).mean()
    return max(by_number.abs().max(), by_level.abs().max()) < 1e-8


def huber_against_squared(levels):
    frame = mixed(200_000, [levels])
    squared, huber = (seconds(lambda loss=loss: ours(frame, loss=loss)) for loss in ("squared", "huber"))
    assert is_huber_minimum(frame, gw.fit(frame, "y", loss="huber"))
    print(f"  {levels:,} levels: Huber {huber * 1000:.0f} ms, squared {squared * 1000:.1f} ms", flush=True)
    return huber / squared


def huber_with_slopes(rows=200_000, levels=4000):
    frame, formula = with_trends(rows, levels), "y ~ price + year*c0"
    assert gw.fit(frame, formula=formula, loss="huber").converged
    squared, huber = (seconds(partial(gw.fit, frame, formula=formula, loss=loss)) for loss in ("squared", "huber"))
    print(f"  {levels:,} slopes: Huber {huber * 1000:.0f} ms, squared {squared * 1000:.1f} ms", flush=True)
    return huber / squared


def megabytes_beyond_the_data():
    """In a process of its own, on Linux, where the peak can be reset."""
    script = "from benchmarks.levels import print_peak; print_peak()"
    return float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)


def print_peak(**options):
    def megabytes(field):
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024

    frame = mixed(10_000_000, [1_000_000, 20])
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before = megabytes("VmRSS")
    ours(frame, **options)
    print(megabytes("VmHWM") - before)


def run():
    ratios = [
        against_peers(
            " + ".join(f"{count:,}" for count in levels), mixed(1_000_000, levels), glum=levels[0] <= GLUM_LEVELS
        )
        for levels in MIXED
    ]
    peers = "the fastest of pyfixest's demeaners and glum"
    yield Target("1M rows with large categories, geometric mean", peers, geometric_mean(ratios), 4)
    yield Target("the same, the worst", peers, min(ratios), 1.5)
    moving = against_peers("workers and firms", workers_and_firms(), alternating=False)
    yield Target("workers and firms, 3% moving nearby", "pyfixest with LsmrDemeaner", moving, 1.5)
    for levels in (4000, 40_000):
        yield Target(
            f"Huber with {levels:,} levels", "our squared fit", huber_against_squared(levels), 15, at_most=True
        )
    yield Target(
        "Huber with a slope for each of 4,000 levels", "our squared fit", huber_with_slopes(), 15, at_most=True
    )
    yield from fixest_targets()
    if sys.platform == "linux":
        yield Target(
            "10M rows with 1M levels", "memory beyond the data", megabytes_beyond_the_data(), 2000, " MB", True
        )
