"""From a file to a model or to predictions, mostly as whole processes: time and peak memory. The data are generated."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import polars as pl

import gradwalk as gw

from .harness import Target, close, linear_data, race, show

# Each peer's script prints the weights of the columns x0, x1, …, or writes predictions as CSV.
SCIKIT_LEARN = """
import sys, pandas as pd
from sklearn.linear_model import LinearRegression
table = pd.read_csv(sys.argv[1])
print(LinearRegression().fit(table.drop(columns="y"), table["y"]).coef_.tolist())
"""
POLARS_OLS = """
import sys, polars as pl, polars_ols
table = pl.read_csv(sys.argv[1])
fit = pl.col("y").least_squares.ols(*table.columns[:-1], add_intercept=True, mode="coefficients", solve_method="chol")
print(list(table.select(fit).item().values())[:-1])
"""
GLUM = """
import sys, polars as pl
from glum import GeneralizedLinearRegressor
scan = pl.scan_csv if sys.argv[1].endswith(".csv") else pl.scan_parquet
table = scan(sys.argv[1]).drop("id", "date").cast({"region": pl.Categorical, "shop": pl.Categorical}).collect()
model = GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(table.drop("y"), table["y"].to_numpy())
print([float(weight) for name, weight in zip(model.feature_names_, model.coef_) if name.startswith("x")])
"""
POLARS_PREDICT = """
import json, sys, polars as pl
scan = pl.scan_csv if sys.argv[1].endswith(".csv") else pl.scan_parquet
model = json.loads(sys.argv[2])
terms, levels = [], {}
for feature, weight in model["weights"].items():
    name, _, level = feature.partition("=")
    if level:
        levels.setdefault(name, {})[level] = weight
    else:
        terms.append(pl.col(name) * weight)
terms += [pl.col(name).replace_strict(weights, default=0.0) for name, weights in levels.items()]
scan(sys.argv[1]).select(prediction=sum(terms) + model["bias"]).sink_csv(sys.stdout.buffer)
"""
# A small launcher measures its child's memory: one of ours would start with this process's peak.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def output(*words):
    return subprocess.run([sys.executable, *map(os.fspath, words)], capture_output=True, check=True).stdout


def numbers(rows, columns):
    X, y = linear_data(rows, columns)
    return pl.DataFrame(X, [f"x{i}" for i in range(columns)], orient="row").with_columns(y=y)


def mixed(rows):
    """An id, a date, two categories and eight columns of numbers."""
    rng = np.random.default_rng(1)
    region, shop = rng.integers(5, size=rows), rng.integers(50, size=rows)
    labels = pl.DataFrame(
        {
            "id": "C" + pl.Series(10**7 + rng.permutation(rows)).cast(str),
            "date": pl.Series(rng.integers(18_000, 20_000, rows)).cast(pl.Date).cast(str),
            "region": pl.Series(["north", "south", "east", "west", "centre"]).gather(region),
            "shop": "shop" + pl.Series(shop).cast(str),
        }
    )
    return labels.hstack(numbers(rows, 7).with_columns(pl.col("y") + region + 0.1 * shop).select(pl.all().round(6)))


def saved(table, path):
    if path.suffix == ".csv":
        table.write_csv(path, float_precision=6)
    else:
        table.write_parquet(path)
    return path


def fitted(path, *flags):
    return json.loads(output("-m", "gradwalk", "fit", path, "--json", *flags))


def fitting(job, path, peer, script, wanted):
    def ours():
        return [weight for name, weight in fitted(path)["weights"].items() if name.startswith("x")]

    result = race(job, ours, {peer: lambda: json.loads(output("-c", script, path))}, close(1e-6))
    return Target(f"`gradwalk fit`, {job}", peer, show(result).ratio(), wanted)


def predicting(job, path):
    model = path.with_name("model.json")
    weights = json.dumps(fitted(path, "--save", model))

    def written(name, *words):
        with open(path.with_name(name), "wb") as stream:
            subprocess.run([sys.executable, *words], stdout=stream, stderr=subprocess.DEVNULL, check=True)
        return path.with_name(name)

    result = race(
        f"predict, {job}",
        lambda: written("ours.out", "-m", "gradwalk", "predict", model, path),
        {"Polars": lambda: written("peer.out", "-c", POLARS_PREDICT, path, weights)},
        lambda *files: close(1e-12)(*(pl.read_csv(file)["prediction"].to_numpy() for file in files)),
    )
    return Target(f"`gradwalk predict`, {job}", "Polars", show(result).ratio(), 1)


def wide(job, path, read):
    peer = f"pandas' {read.__name__}, then `fit`"
    result = race(job, lambda: gw.fit(path).weights, {peer: lambda: gw.fit(read(path)).weights}, close(1e-6))
    return Target(f"`fit`, {job}", peer, show(result).ratio(), 0.8)


def cost(job, path, megabytes, seconds=None):
    if seconds:
        output("-m", "gradwalk", "fit", path)  # untimed, as in a race
    began = time.perf_counter()
    peak = int(output("-c", PEAK, sys.executable, "-m", "gradwalk", "fit", path))
    taken = time.perf_counter() - began
    measured = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    yield Target(f"`gradwalk fit`, {job}", "peak memory", measured, megabytes, " MB", at_most=True)
    if seconds:
        yield Target(f"`gradwalk fit`, {job}", "time", taken, seconds, " s", at_most=True)


def ten_times(path):
    """The same rows, ten times over."""
    with open(path.with_name("large.csv"), "wb") as large:
        for copy in range(10):
            with open(path, "rb") as source:
                if copy:
                    source.readline()
                shutil.copyfileobj(source, large)
    return path.with_name("large.csv")


def with_stray_cell(path):
    sheet = (book := openpyxl.Workbook()).active
    for row in [("x", "y"), *((i, i % 7) for i in range(30))]:
        sheet.append(row)
    sheet["C1048576"] = "note"
    book.save(path)
    return path


def run():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PYTHONPYCACHEPREFIX=folder):
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # each contender runs from bytecode, however it was installed
        csv, parquet = Path(folder, "table.csv"), Path(folder, "table.parquet")
        yield fitting("30-row CSV", saved(numbers(30, 10), csv), "pandas and scikit-learn", SCIKIT_LEARN, 2)
        csv.write_text(csv.read_text() + "\n" * 10_000_000 + csv.read_text().partition("\n")[2])
        yield from cost("ten million blank lines", csv, 400, 1)
        yield from cost("a stray cell in a workbook", with_stray_cell(Path(folder, "book.xlsx")), 400, 1)

        saved(numbers(1_620_000, 12), csv)
        yield fitting("200 MB CSV of numbers", csv, "Polars and polars-ols", POLARS_OLS, 1.2)
        yield predicting("200 MB CSV of numbers", csv)
        yield from cost("2 GB CSV", large := ten_times(csv), 300)
        large.unlink()
        yield predicting("1 GB CSV of numbers", large := ten_times(saved(numbers(810_000, 12), csv)))
        large.unlink()

        table = mixed(1_800_000)
        for job, path in (("200 MB mixed CSV", csv), ("the same as Parquet", parquet)):
            yield fitting(job, saved(table, path), "Polars and glum", GLUM, 3)
            yield predicting(job, path)

        yield wide("400×9,000 Parquet", saved(numbers(400, 8_999), parquet), pd.read_parquet)
        yield wide("100×50,000 CSV", saved(numbers(100, 49_999), csv), pd.read_csv)
