"""Whole processes, from a CSV file to a model: time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .harness import Target, close, linear_data, race, show

SCRIPT = """
import sys, pandas as pd
from sklearn.linear_model import LinearRegression
table = pd.read_csv(sys.argv[1])
model = LinearRegression().fit(table.iloc[:, :-1], table.iloc[:, -1])
print([*model.coef_.tolist(), float(model.intercept_)])
"""
# A small launcher measures its child's memory: one of ours would start with this process's peak.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def output(*words):
    return subprocess.run([sys.executable, *map(os.fspath, words)], capture_output=True, check=True).stdout


def write_table(path, rows, copies=1):
    X, y = linear_data(rows, 10)
    table = pd.DataFrame(np.column_stack([X, y]), columns=[*"abcdefghij", "target"])
    header, _, body = table.to_csv(index=False, float_format="%.6f").partition("\n")
    with open(path, "w") as stream:
        stream.writelines([header, "\n", *[body] * copies])
    return path


def against_script(job, path):
    def ours():
        result = json.loads(output("-m", "gradwalk", "fit", path, "--json"))
        return [*result["weights"].values(), result["bias"]]

    script = {"read_csv and LinearRegression": lambda: json.loads(output("-c", SCRIPT, path))}
    return Target(f"`gradwalk fit`, {job}", *script, show(race(job, ours, script, close(1e-9))).ratio(), 2)


def peak_memory(job, path):
    peak = int(output("-c", PEAK, sys.executable, "-m", "gradwalk", "fit", path))
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Target(f"`gradwalk fit`, {job}", "peak memory", megabytes, 300, " MB", at_most=True)


def run():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        yield against_script("30-row CSV", write_table(path, 30))
        yield against_script("200 MB CSV", write_table(path, 191_000, 10))
        yield peak_memory("200 MB CSV", path)
        yield peak_memory("2 GB CSV", write_table(path, 191_000, 100))
