"""Work that needs Python, on several cores, with results that do not depend on how many there are.

The kernels, BLAS and pandas' parser release the GIL, so plain threads are enough. OpenMP would hang after a fork.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, reduce
from typing import TYPE_CHECKING, Any, TypeVar

from .._kernels import native

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

# Read once, as BLAS does: starting a Dask cluster sets it to 1 in the user's own process, for the workers to inherit.
_SHARED = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()


def thread_count() -> int:
    """GRADWALK_THREADS, else OMP_NUM_THREADS, else the cores this process may use."""
    if ours := native.environment(b"GRADWALK_THREADS").strip():
        if not ours.isdecimal() or int(ours) < 1:
            raise ValueError(f"GRADWALK_THREADS must be a positive whole number, not {ours!r}")
        return int(ours)
    if _SHARED.isdecimal() and int(_SHARED) > 0:
        return int(_SHARED)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "gradwalk")


def fold(work: Callable[[Item], Result], items: Sequence[Item], merge: Callable[[Result, Result], Result]) -> Result:
    """Merge `work(item)` over all items in a binary tree, whose shape depends on their number alone.

    The calling thread works too, so it sees Ctrl-C after each item. The first item's error wins.
    """
    if len(items) == 1:
        return work(items[0])
    todo = deque(enumerate(items))
    waiting: dict[tuple[int, int], Result] = {}  # (first item, items covered) → a result without its sibling
    errors: dict[int, Exception] = {}
    lock = threading.Lock()

    def drain() -> None:
        while True:
            try:
                first, item = todo.popleft()
            except IndexError:
                return
            try:
                result, span = work(item), 1
                while True:
                    with lock:
                        if (first ^ span, span) not in waiting:
                            waiting[first, span] = result
                            break
                        other = waiting.pop((first ^ span, span))
                    result = merge(other, result) if first & span else merge(result, other)
                    first, span = first & ~span, 2 * span
            except Exception as error:
                errors[first] = error
                todo.clear()

    threads = thread_count()
    helpers = [_pool(threads).submit(drain) for _ in range(min(threads, len(items)) - 1)]
    try:
        drain()
    finally:
        todo.clear()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]
    return reduce(merge, (waiting[key] for key in sorted(waiting)))


def stream(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on the pool, reading only as far ahead as keeps every thread busy."""
    threads = min(thread_count(), 4)  # each holds some 50 MB of a file, so this bounds the memory
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(_pool(threads).submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


class _BlasLimit:
    """BLAS's thread count is global: the first caller in lowers it, and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_limit = _BlasLimit()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on its caller's thread. Its own threads would spin against ours, and change the bits."""
    shared = _limit
    with shared.lock:
        if not shared.users:
            shared.limit = _blas().limit(limits=1, user_api="blas")
        shared.users += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.users -= 1
            if not shared.users:
                shared.limit.restore_original_limits()


def _forget_threads() -> None:
    global _limit
    _limit = _BlasLimit()
    _pool.cache_clear()
    native.forget_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def interruptibly(factorise: Callable[[Any], Result], matrix: Any) -> Result:
    """Run a LAPACK call that may take long on another thread, so that this one can see Ctrl-C."""
    if matrix.size < 500_000:
        return factorise(matrix)
    pool = _pool.__wrapped__(1)
    try:
        return pool.submit(factorise, matrix).result()
    finally:
        pool.shutdown(wait=False)
