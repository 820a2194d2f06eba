"""Dask, on a local cluster of two single-threaded worker processes."""

import re
import time
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
from dask_ml.linear_model import LinearRegression
from distributed import Client, LocalCluster, wait

import gradwalk as gw

from .harness import Target, close, race, show

COLUMNS, CHUNK = 20, 500_000
WEIGHTS = np.linspace(-1, 1, COLUMNS)


def generated(rows):
    rng = da.random.default_rng(0)
    X = rng.standard_normal((rows, COLUMNS), chunks=(CHUNK, COLUMNS))
    return X, X.map_blocks(lambda block: block @ WEIGHTS + 3, drop_axis=1, dtype=float) + rng.standard_normal(
        rows, chunks=CHUNK
    )


def cluster():
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def peak_kilobytes():
    """Linux only. getrusage would report the peak of the process that started this one, if that is higher."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def line(model):
    return np.append(model.weights, model.bias)


def by_dask_ml(X, y):
    model = LinearRegression(solver="lbfgs", C=1e9).fit(X, y)  # its fastest solver here, as good as unpenalised
    return np.append(model.coef_, model.intercept_)


def products(design, y):
    return np.column_stack([design.T @ design, y @ design])[None]


def by_normal_equations(design, y):
    size = design.shape[1]
    each = da.blockwise(
        products,
        "ijk",
        design,
        "il",
        y,
        "i",
        new_axes={"j": size, "k": size + 1},
        concatenate=True,
        adjust_chunks={"i": 1},
        dtype=float,
    )
    total = each.sum(axis=0).compute()
    return np.linalg.solve(total[:, :-1], total[:, -1])


def run():
    with cluster() as workers, Client(workers) as client:
        rows = 2 * psutil.virtual_memory().total // (8 * COLUMNS)
        began = time.perf_counter()
        assert close(1e-3)(np.append(WEIGHTS, 3), line(gw.fit(*generated(rows))))
        size = f"{rows * COLUMNS * 8 / 1e9:.0f} GB generated lazily"
        print(f"  {size}: {time.perf_counter() - began:.0f} s, most of it generating")
        peak = max(client.run(peak_kilobytes).values())
        yield Target(f"Dask `fit`, {size}", "a worker's peak memory", peak * 1024 / 1e6, 1000, " MB", at_most=True)

        X, y = generated(10_000_000)
        design = X.map_blocks(lambda block: np.column_stack([block, np.ones(len(block))]), chunks=(CHUNK, COLUMNS + 1))
        X, y, design = client.persist([X, y, design])
        wait([X, y, design])
        peers = {
            "dask-ml": lambda: by_dask_ml(X, y),
            "lstsq": lambda: da.linalg.lstsq(design, y)[0].compute(),
            "XᵀX": lambda: by_normal_equations(design, y),
        }
        result = show(race("persisted 10M×20", lambda: line(gw.fit(X, y)), peers, close(1e-4)))
        yield Target("Dask `fit`, 10M×20", "dask-ml's LinearRegression", result.ratio(["dask-ml"]), 10)
        yield Target("Dask `fit`, 10M×20", "`dask.array.linalg.lstsq`", result.ratio(["lstsq"]), 2)
        yield Target("Dask `fit`, 10M×20", "NumPy's XᵀX on each chunk", result.ratio(["XᵀX"]), 2)
