"""Find out how many cores and how much memory this process may use."""

import contextlib
import math
import os
import sys
from pathlib import Path

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> float:
    """Return the bytes of memory that all our processes may use together: the machine's memory, or
    its container's limit if that is lower. Infinite if unknown."""
    if not hasattr(os, "sysconf"):
        return math.inf
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            version_2 = _CGROUPS / level / "memory.max"
            version_1 = _CGROUPS / controllers / level / "memory.limit_in_bytes"
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((version_1 if controllers else version_2).read_text()))
    return min(limits)


def address_space() -> float:
    """Return the bytes of memory that each single process may map, as limited by `ulimit -v` and
    `ulimit -d`. Infinite if there is no limit."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=math.inf)
