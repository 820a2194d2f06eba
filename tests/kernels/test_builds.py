import os
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import python

from gradwalk._kernels import BUILDS, ISA


@pytest.mark.parametrize("build", [build for build in BUILDS if build != ISA])
def test_the_other_builds_agree_too(build):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "-pno:cacheprovider",
        *map(Path(__file__).with_name, ["test_agreement.py", "test_passes.py"]),
    ]
    done = subprocess.run(command, env=os.environ | {"GRADWALK_ISA": build}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_an_unknown_build_is_refused():
    with pytest.raises(AssertionError, match="GRADWALK_ISA is 'sve'"):
        python("import gradwalk", GRADWALK_ISA="sve")


def test_subnormals_survive_import():
    assert python("import gradwalk as gw; tiny = 5e-324; print(tiny * 2, gw.predict(tiny, 4))") == "1e-323 2e-323"


def test_textbook_calls_on_arrays_load_nothing_heavy():
    code = """
import sys, gradwalk as gw
x, y = [1, 2, 3, 4], [2, 4, 7, 8]
print(gw.train(x, y).predict(5), gw.hill_climb(x, y), gw.loss(x, y, 1), gw.fit(x, y).bias, file=sys.stderr)
print({"pandas", "scipy", "matplotlib", "sklearn", "dask", "tqdm"} & set(sys.modules))
"""
    assert python(code) == "set()"


@pytest.mark.skipif(not os.environ.get("GRADWALK_HUGE"), reason="needs 9 GB of memory; set GRADWALK_HUGE=1")
@pytest.mark.parametrize("order", "CF")
def test_more_than_two_billion_elements(order):
    import numpy as np

    import gradwalk as gw

    rows = 2**21 + 3
    X = np.ones((rows, 1024), np.float32, order)
    X[-1, -1] = 1001
    assert gw.loss(X, np.full(rows, 1024.0), np.ones(1024)) == 1000**2 / rows
