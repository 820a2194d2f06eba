"""How many threads to use."""

import math
import os
from contextlib import suppress
from functools import cache

from .._kernels import native

OWN_CGROUPS, CGROUP_ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"


def _count_in(text: str) -> int | None:
    return int(text) if text.strip().isdecimal() and int(text) > 0 else None


# Read once, as BLAS does: starting a Dask cluster sets it to 1 in the user's own process, for the workers to inherit.
_OPENMP_COUNT = _count_in(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])
_PYTHON_COUNT = _count_in(os.environ.get("PYTHON_CPU_COUNT", ""))  # Python itself reads it only from 3.13


def thread_count() -> int:
    """GRADWALK_THREADS, OMP_NUM_THREADS or PYTHON_CPU_COUNT, else the cores that this process may keep busy."""
    if ours := native.environment(b"GRADWALK_THREADS").strip():
        if not (count := _count_in(ours)):
            raise ValueError(f"GRADWALK_THREADS must be a positive whole number, not {ours!r}")
        return count
    return _OPENMP_COUNT or _PYTHON_COUNT or _usable_cores()


def _usable_cores() -> int:
    if hasattr(os, "process_cpu_count"):  # it heeds -X cpu_count too
        cores = os.process_cpu_count() or 1
    else:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


@cache
def cpu_quota(own_cgroups: str = OWN_CGROUPS, root: str = CGROUP_ROOT) -> float:
    """The cores' worth of time that Linux allows this process: the least over its control groups and their parents."""
    quota = math.inf
    with suppress(OSError, ValueError):
        for line in _text_of(own_cgroups).splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):  # version 2 names no controller
                continue
            # A container may see its own group at the root, under a name that it cannot open.
            names = group.rstrip("/").split("/")
            for depth in range(1, len(names) + 1):
                quota = min(quota, _quota_of(os.path.join(root, controllers, *names[:depth])))
    return quota


def _quota_of(group: str) -> float:
    with suppress(OSError, ValueError):
        if os.path.exists(f"{group}/cpu.max"):
            allowed, period = _text_of(f"{group}/cpu.max").split()
        else:
            allowed, period = _text_of(f"{group}/cpu.cfs_quota_us"), _text_of(f"{group}/cpu.cfs_period_us")
        if _count_in(allowed):  # no limit is "max" or -1
            return int(allowed) / int(period)
    return math.inf


def _text_of(path: str) -> str:
    with open(path, "rb") as stream:
        return os.fsdecode(stream.read())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=native.forget_threads)
