import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import line, noisy, python
from threadpoolctl import threadpool_info, threadpool_limits

import gradwalk as gw
from gradwalk._runtime import blas
from gradwalk._runtime.blas import serial_blas
from gradwalk.sklearn import GradientDescentRegressor


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def on_another_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@pytest.fixture(autouse=True)
def three_threads():
    """This also makes the main thread threadpoolctl's controlling thread, as a user's own limit would."""
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no limit to set")
        yield


def test_the_last_one_out_restores_the_limit_while_the_first_lives_on():
    first, second = serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(blas_threads).result() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {3}
        with threadpool_limits(2, "blas"):  # neither thread has kept control
            assert blas_threads() == {2}


def test_overlapping_fits_leave_the_limit_and_have_the_same_bits(rng):
    X, y = noisy(rng, 3000, 130)
    expected = line(gw.fit(X, y))
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: gw.fit(X, y), range(12)))
        assert blas_threads() == {3}
    assert all(np.array_equal(line(model), expected) for model in models)


def partial_fit(X, y):
    estimator = GradientDescentRegressor().partial_fit(X[:400], y[:400]).partial_fit(X[400:], y[400:])
    return estimator.coef_


CALLS = {
    "fit": lambda X, y: gw.fit(X, y).coefficients().to_numpy(),
    "interval": lambda X, y: gw.fit(X, y).predict_interval(X),
    "train": lambda X, y: gw.train(X, y, iterations=400).history,
    "huber train": lambda X, y: gw.train(X, y, iterations=5, loss=gw.Huber(1)).history,
    "hill_climb": lambda X, y: gw.hill_climb(X, y, iterations=50).history,
    "partial_fit": partial_fit,
}


@pytest.mark.parametrize("name", CALLS)
def test_results_have_the_same_bits_whatever_the_limit_and_the_thread(name, rng):
    X, y = noisy(rng, 900, 280)
    results = [CALLS[name](X, y), on_another_thread(lambda: CALLS[name](X, y))]
    with threadpool_limits(1, "blas"):
        expected = CALLS[name](X, y)
    assert all(np.array_equal(result, expected) for result in results)


def test_a_limit_for_each_thread_is_set_and_restored_on_each(monkeypatch):
    class Mkl(threading.local):
        user_api, internal_api, num_threads = "blas", "mkl", 4

        def set_num_threads(self, threads):
            self.num_threads = threads

    def inside_and_after():
        with serial_blas():
            inside = library.num_threads
        return inside, library.num_threads

    library = Mkl()
    monkeypatch.setattr(blas, "_controller", lambda: SimpleNamespace(lib_controllers=[library]))
    with serial_blas():
        assert on_another_thread(inside_and_after) == (1, 4)
    assert inside_and_after() == (1, 4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_fit_gets_its_threads_back():
    code = """
import os, numpy, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
from gradwalk._runtime.blas import serial_blas
threadpoolctl.threadpool_limits(3)
limit = serial_blas()
ThreadPoolExecutor(1).submit(limit.__enter__).result()
if not os.fork():
    print(threadpoolctl.threadpool_info()[0]["num_threads"], flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "3"
