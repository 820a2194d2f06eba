import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from oracles import line, noisy, python
from scipy import sparse

import gradwalk as gw
from gradwalk._runtime.threads import cpu_quota, thread_count

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.parametrize(
    ("shape", "storage"),
    [((150_001, 7), np.asarray), ((3001, 200), np.asfortranarray), ((90_001, 4), sparse.csr_array)],
)
def test_results_have_the_same_bits_on_any_threads(shape, storage, rng, monkeypatch):
    X, y = noisy(rng, *shape)
    X, results = storage(X), set()
    for threads in "125":
        monkeypatch.setenv("GRADWALK_THREADS", threads)
        parts = *gw.loss_and_gradient(X, y, np.ones(shape[1])), gw.train(X, y, iterations=9).history
        results.add(np.hstack([*parts, line(gw.fit(X, y)), line(gw.fit(X, y, loss="huber"))]).tobytes())
    assert len(results) == 1


def test_where_the_thread_count_comes_from(monkeypatch):
    monkeypatch.delenv("GRADWALK_THREADS", raising=False)
    code = "import os, gradwalk; os.environ['OMP_NUM_THREADS'] = '1'; print(gradwalk._runtime.threads.thread_count())"
    assert python(code, OMP_NUM_THREADS="3,1") == "3"  # as at import, whatever Dask sets later
    monkeypatch.setenv("GRADWALK_THREADS", "5")
    assert thread_count() == 5
    monkeypatch.setenv("GRADWALK_THREADS", "many")
    with pytest.raises(ValueError, match="GRADWALK_THREADS"):
        thread_count()


def test_python_cpu_count_and_the_quota_limit_the_threads(monkeypatch):
    for name in ("GRADWALK_THREADS", "OMP_NUM_THREADS", "PYTHON_CPU_COUNT"):
        monkeypatch.delenv(name, raising=False)
    code = "from gradwalk._runtime import threads; {}; print(threads.thread_count())"
    assert python(code.format("pass"), PYTHON_CPU_COUNT="7") == "7"
    assert python(code.format("threads.cpu_quota = lambda: 0.5")) == "1"


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, np.inf),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "max 100000"}, 2),
        ("4:cpuset:/\n3:cpu,cpuacct:/docker/1f", {"cpu,cpuacct/cpu.cfs_quota_us": "50000\n"}, 0.5),
        ("3:cpu,cpuacct:/\n0::/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, np.inf),
        ("", {}, np.inf),
    ],
)
def test_the_quota_of_a_control_group(groups, files, quota, tmp_path):
    for name, text in (files | {"own": groups, "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(str(tmp_path / "own"), str(tmp_path)) == quota


def test_fitting_from_several_threads_and_joblib_workers(rng):
    X, y = noisy(rng, 100_000, 5)
    expected = line(gw.fit(X, y))
    with ThreadPoolExecutor(6) as pool:
        models = list(pool.map(lambda _: gw.fit(X, y), range(24)))
    models += joblib.Parallel(n_jobs=2)(joblib.delayed(gw.fit)(X, y) for _ in range(2))
    assert all(np.array_equal(line(model), expected) for model in models)


@posix
def test_fitting_after_fork():
    code = """
import multiprocessing, numpy as np, gradwalk as gw
X = np.random.default_rng(0).random((300_000, 3))
def bias(_): return gw.fit(X[:, 1:], X[:, 0]).bias
first = bias(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(bias, range(2)) == [first] * 2)
"""
    assert python(code, GRADWALK_THREADS="2") == "True"


@posix
def test_forking_while_another_thread_fits():
    code = """
import os, signal, threading, numpy as np, gradwalk as gw
X = np.random.default_rng(0).random((30_000, 3))
def fit(): return gw.fit(X[:, 1:], X[:, 0]).bias
def keep_fitting():
    while True: fit()
first, codes = fit(), set()
threading.Thread(target=keep_fitting, daemon=True).start()
for _ in range(100):
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(fit() != first)
    codes.add(os.waitpid(child, 0)[1])
print(codes, flush=True)
os._exit(0)
"""
    assert python(code, GRADWALK_THREADS="2") == "{0}"


@posix
@pytest.mark.parametrize(
    "call",
    [
        "gw.train(X[:30, :1], y[:30], iterations=10**9)",
        "gw.train(X[:30], y[:30], iterations=10**9, loss=gw.Huber(1))",
        "gw.train(X, y, iterations=10**9, loss=gw.Huber(1))",
        "gw.hill_climb(X, y, iterations=10**9, step=1e-9)",
        "while True: gw.fit(X, y, loss=gw.Quantile(0.5), l1=0.01)",
        "from scipy import sparse; X = sparse.csr_array(X.reshape(-1, 500))\nwhile True: gw.fit(X, y[:8000])",
        "while True: gw.fit(X.reshape(200, -1), y[:200], l1=1e-4)",
    ],
)
def test_ctrl_c_stops_calls_that_would_run_for_minutes(call):
    code = f"""
import signal, numpy as np, gradwalk as gw
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y = np.random.rand(200_000, 20), np.random.rand(200_000)
print(gw.fit, flush=True)
{call}
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=20)[1]
        finally:
            child.kill()
