"""Work that needs Python, on a thread pool, with results that do not depend on how many threads there are.

The kernels, BLAS and the parsers release the GIL, so plain threads are enough. OpenMP would hang after a fork.
Where no thread can be started, or the interpreter is shutting down, the caller does the work itself.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .blas import serial_blas
from .threads import thread_count

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

MOST_READERS = 4  # each holds tens of megabytes of a file, so this bounds the memory
QUICK_FACTORISATION = 500_000  # numbers in a matrix: LAPACK is done with fewer before Ctrl-C is missed

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Task(Generic[Result]):
    """A call that is made once, by the first thread to claim it. So it is made even if the pool has no thread."""

    def __init__(self, call: Callable[[], Result]) -> None:
        context = copy_context()  # so that warnings are held, and options spelt, as the caller has them
        self._unclaimed: list[Callable[[], Result]] = [lambda: context.run(call)]
        self._finished = threading.Event()
        self._results: list[Result] = []
        self._error: BaseException | None = None

    def offer(self, threads: int) -> "_Task[Result]":
        if not sys.is_finalizing():
            with suppress(RuntimeError):  # no thread to be had
                _pool(threads).submit(self.run)
        return self

    def run(self) -> None:
        try:
            call = self._unclaimed.pop()
        except IndexError:
            return
        try:
            self._results.append(call())
        except BaseException as error:
            self._error = error
        finally:
            self._finished.set()

    def cancel(self) -> None:
        self._unclaimed.clear()

    def wait(self) -> Result:
        self._finished.wait()
        if self._error:
            raise self._error
        return self._results.pop()  # a pool with no threads keeps its tasks for ever

    def result(self) -> Result:
        self.run()
        return self.wait()


@cache
def _pool(threads: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "gradwalk")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def tree_reduce(
    work: Callable[[Item], Result], items: Sequence[Item], merge: Callable[[Result, Result], Result]
) -> Result:
    """Merge `work(item)` over all items in a binary tree, whose shape depends on their number alone.

    The calling thread works too, so it sees Ctrl-C after each item. The first item's error wins.
    """
    if len(items) == 1:
        return work(items[0])
    todo = deque(enumerate(items))
    waiting: dict[tuple[int, int], Result] = {}  # (first item, items covered) → a result without its sibling
    errors: dict[int, Exception] = {}
    lock = threading.Lock()

    def climb(first: int, result: Result) -> None:
        """Merge a result with its sibling, and that with its own, until one is not ready."""
        span = 1
        while True:
            sibling = first ^ span
            with lock:
                if (sibling, span) not in waiting:
                    waiting[first, span] = result
                    return
                other = waiting.pop((sibling, span))
            result = merge(other, result) if sibling < first else merge(result, other)
            first = min(first, sibling)
            span *= 2

    def drain() -> None:
        while True:
            try:
                position, item = todo.popleft()
            except IndexError:
                return
            try:
                climb(position, work(item))
            except Exception as error:
                errors[position] = error
                todo.clear()

    threads = thread_count()
    workers = [_Task(drain).offer(threads) for _ in range(min(threads, len(items)) - 1)]
    try:
        drain()
    finally:
        todo.clear()
    for worker in workers:
        worker.result()
    if errors:
        raise errors[min(errors)]
    return reduce(merge, (waiting[key] for key in sorted(waiting)))


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on the pool, reading only as far ahead as keeps every thread busy."""
    threads = min(thread_count(), MOST_READERS)
    running: deque[_Task[Result]] = deque()
    try:
        for item in items:
            running.append(_Task(partial(work, item)).offer(threads))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for task in running:
            task.cancel()


def interruptibly(factorise: Callable[[Any], Result], matrix: Any) -> Result:
    """Run a LAPACK call that may take long on another thread, so that this one can see Ctrl-C."""
    if matrix.size < QUICK_FACTORISATION or sys.is_finalizing():
        return factorise(matrix)
    task = _Task(partial(serial_blas()(factorise), matrix))
    try:
        threading.Thread(target=task.run, name="gradwalk").start()
    except RuntimeError:  # no thread to be had
        task.run()
    return task.wait()
