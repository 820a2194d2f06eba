import os

import numpy as np
import pytest
from oracles import noisy, python

from gradwalk._runtime.parallel import tree_reduce

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.parametrize("count", [1, 2, 5, 8, 13])
def test_the_merge_tree_is_the_same_on_any_threads(count, monkeypatch):
    trees = set()
    for threads in "127":
        monkeypatch.setenv("GRADWALK_THREADS", threads)
        trees.add(tree_reduce(str, range(count), "({} {})".format))
    (tree,) = trees
    assert tree.replace("(", "").replace(")", "").split() == [*map(str, range(count))]


@pytest.mark.parametrize(
    "when",
    [
        "threading.stack_size(1 << 46); work()",  # no thread can have such a stack
        "atexit.register(work)",
        "work(); atexit.register(work)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()",
    ],
)
@posix
def test_work_runs_inline_where_no_thread_can_start(when, rng, tmp_path):
    X, y = noisy(rng, 60_000, 6)
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X, y]), delimiter=",")
    code = f"""
import atexit, threading, numpy as np, gradwalk as gw
import pandas  # which cannot itself be imported at shutdown
def work():
    X = np.random.default_rng(0).integers(0, 9, (3000, 801))
    print(gw.fit(X[:, 1:], X[:, 0]).bias, gw.fit({str(tmp_path / "rows.csv")!r}).bias)
"""
    expected = python(code + "work()", GRADWALK_THREADS="3")
    assert python(code + when, GRADWALK_THREADS="3").splitlines() == [expected] * when.count("work")
