# Threads that never touch Python, and share out the pieces of one job at a time.
#
# Waking a sleeping thread takes longer than a pass over a megabyte, and passes come in runs. So an idle
# helper keeps trying its lock for a moment before it sleeps on it.

import os
from contextlib import suppress

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_start_new_thread, PyThread_type_lock,
)
from libc.stdlib cimport getenv

cdef extern from "hints.h" nogil:
    int give_way()
    int current_core()
    unsigned long thread_id()

cdef enum:
    MOST_THREADS = 64
    TRIES = 10_000  # about a third of a millisecond

ctypedef void (*Work)(void* task, Py_ssize_t piece, Py_ssize_t thread) noexcept nogil

cdef struct ThreadPool:
    Py_ssize_t threads  # counting the caller, which is thread 0
    PyThread_type_lock busy, queue
    PyThread_type_lock[MOST_THREADS] start, done  # signals: held until given
    unsigned long[MOST_THREADS] ids
    int core  # the caller's, which the helpers keep off
    Work work
    void* task
    Py_ssize_t front, back  # the pieces still to do

cdef ThreadPool pool


def environment(const char* name):
    """An environment variable, or "". `os.environ.get` takes a microsecond, which is a tenth of a small pass."""
    cdef const char* value = getenv(name)
    return value.decode("utf-8", "replace") if value else ""


def forget_threads():
    """Have the helpers started afresh, as a forked child has none of them."""
    pool.threads = 0


cdef PyThread_type_lock new_lock(bint held) except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if not lock:
        raise MemoryError
    if held:
        PyThread_acquire_lock(lock, WAIT_LOCK)
    return lock


cdef Py_ssize_t spawn(Py_ssize_t threads) except -1:
    """Start any helpers that are missing. Returns how many threads there are to use, if the system allows fewer."""
    if not pool.threads:
        pool.busy, pool.queue, pool.threads, pool.core = new_lock(False), new_lock(False), 1, -1
    while pool.threads < min(threads, <Py_ssize_t> MOST_THREADS):
        pool.start[pool.threads], pool.done[pool.threads] = new_lock(True), new_lock(True)
        if <int> PyThread_start_new_thread(serve, <void*> pool.threads) == -1:
            PyThread_free_lock(pool.start[pool.threads])  # every pass will try again
            PyThread_free_lock(pool.done[pool.threads])
            break
        take(pool.done[pool.threads])
        pool.threads, pool.core = pool.threads + 1, -1
    if pool.core != current_core():
        keep_off(current_core())
    return min(threads, pool.threads)


cdef int keep_off(int core) except -1:
    """Keep the helpers off the caller's core, where Linux may wake one and leave it waiting with another core idle."""
    cdef Py_ssize_t k
    pool.core = core
    with suppress(OSError):
        allowed = os.sched_getaffinity(0)
        for k in range(1, pool.threads):
            os.sched_setaffinity(pool.ids[k], allowed - {core} or allowed)
    return 0


cdef void take(PyThread_type_lock lock) noexcept nogil:
    cdef int tries
    for tries in range(1, TRIES):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
        if tries % 32 == 0:
            give_way()
    PyThread_acquire_lock(lock, WAIT_LOCK)


cdef void drain(Py_ssize_t thread) noexcept nogil:
    """Do pieces until none is left. Threads start at both ends, so that two meet the same rows on every pass."""
    cdef Py_ssize_t piece
    while True:
        take(pool.queue)
        if pool.front == pool.back:
            PyThread_release_lock(pool.queue)
            return
        if thread % 2:
            piece = pool.back = pool.back - 1
        else:
            piece, pool.front = pool.front, pool.front + 1
        PyThread_release_lock(pool.queue)
        pool.work(pool.task, piece, thread)


cdef void serve(void* number) noexcept nogil:
    cdef Py_ssize_t thread = <Py_ssize_t> number
    pool.ids[thread] = thread_id()
    while True:
        PyThread_release_lock(pool.done[thread])
        take(pool.start[thread])
        drain(thread)


cdef void parallel_for(Work work, void* task, Py_ssize_t pieces, Py_ssize_t threads) noexcept nogil:
    """Do every piece, on that many spawned threads; or alone, if another caller has them."""
    cdef Py_ssize_t k
    if threads < 2 or not PyThread_acquire_lock(pool.busy, NOWAIT_LOCK):
        for k in range(pieces):
            work(task, k, 0)
        return
    pool.work, pool.task, pool.front, pool.back = work, task, 0, pieces
    for k in range(1, threads):
        PyThread_release_lock(pool.start[k])
    drain(0)
    for k in range(1, threads):
        if not PyThread_acquire_lock(pool.start[k], NOWAIT_LOCK):  # take back a signal that was never seen
            take(pool.done[k])
    PyThread_release_lock(pool.busy)
