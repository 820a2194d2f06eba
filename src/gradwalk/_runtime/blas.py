"""Holding BLAS to one thread. Its own threads would spin against ours, and change the bits of a result.

MKL, and OpenBLAS on OpenMP, have a limit for each calling thread. Other libraries have one for the whole process:
the first caller in lowers it, and the last one out, on whichever thread, restores it.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold the BLAS libraries that are loaded now to one thread. SciPy has its own, so import it first."""
    with ExitStack() as on_exit:
        with _shared.lock:
            _shared.users[threading.get_ident()] += 1
            on_exit.callback(_shared.leave)
            for library in _controller().lib_controllers:
                if library.user_api != "blas" or (threads := library.num_threads) == 1:
                    continue
                if _is_per_thread(library):
                    on_exit.callback(library.set_num_threads, threads)
                    library.set_num_threads(1)
                else:
                    _shared.lowered[library.filepath] = library, threads
                    _set_for_process(library, 1)
        yield


class _SharedLimit:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users: Counter[int] = Counter()  # how many times each thread has entered
        self.lowered: dict[str, tuple[Any, int]] = {}  # each library, by its file, with the threads that it had

    def leave(self) -> None:
        with self.lock:
            self.users -= Counter([threading.get_ident()])
            self._restore_if_unused()

    def after_fork_in_child(self) -> None:
        """Forget the other threads, which are gone and will never leave."""
        survivor = threading.get_ident()
        self.users = +Counter({survivor: self.users[survivor]})
        self.lock.release()
        self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        while self.lowered and not self.users:
            _, (library, threads) = self.lowered.popitem()
            if library.num_threads == 1:  # else the user has set another limit meanwhile
                _set_for_process(library, threads)


def _controller() -> Any:
    from threadpoolctl import get_cached_controller

    return get_cached_controller()


def _is_per_thread(library: Any) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and os.name != "nt"  # Visual C++'s OpenMP has one limit
    return bool(library.internal_api == "mkl")


def _set_for_process(library: Any, threads: int) -> None:
    """Set a process's limit. threadpoolctl heeds only OpenBLAS's *controlling thread*, so take a turn at being it."""
    library.set_num_threads(threads)
    if library.num_threads != threads and library.internal_api == "openblas":
        library.clear_controlling_thread(force=True)
        library.set_num_threads(threads)
    with _controller().select(user_api=[]).limit():  # limits nothing, but leaving it hands control back
        pass


_shared = _SharedLimit()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_shared.lock.acquire, after_in_parent=_shared.lock.release, after_in_child=_shared.after_fork_in_child
    )
