"""Run the named suites, or all of them, and print each job's times and the table of targets."""

import os
import sys
from importlib import import_module

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would hold the peers' BLAS back
    os.environ.pop(name, None)
os.environ["OMP_PROC_BIND"] = "FALSE"  # or importing adelie would hold the process, and every contender, to one core

SUITES = [
    "gradients",
    "walks",
    "stochastic",
    "fits",
    "wide",
    "each",
    "paths",
    "quantiles",
    "errors",
    "levels",
    "formulas",
    "auto",
    "frames",
    "files",
    "cluster",
    "corners",
]

if __name__ == "__main__":
    from .harness import SHOWN

    targets = []
    for suite in sys.argv[1:] or SUITES:
        print(f"{suite}: the job, gradwalk's time, the fastest peer's over it, and each peer's", flush=True)
        targets += import_module(f"benchmarks.{suite}").run()
    print("\n| job | gradwalk | fastest peer | its time | ratio |\n|---|--:|---|--:|--:|")
    print("\n".join(race.row() for race in SHOWN if race.peers))
    print("\n| job | against | measured | target | |\n|---|---|--:|--:|---|")
    print("\n".join(target.row() for target in targets))
