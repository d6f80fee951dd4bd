"""The cores and memory that this process may use, in a container too."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    cores = os.process_cpu_count() or 1
    quotas = [-(-int(quota) // int(period)) for quota, period in _container_limits("cpu.max")]
    return min([cores, *quotas])


def usable_memory() -> int:
    limits = _container_limits("memory.max") + _container_limits("memory/memory.limit_in_bytes")
    return min(
        [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(int(limit) for (limit,) in limits)]
    )


@cache
def _container_limits(name: str) -> list[list[str]]:
    """The limit of this name in our control group and each one above it."""
    limits = []
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition(":")[2])
        for folder in (group, *group.parents):
            with suppress(OSError):
                limits.append(Path(f"/sys/fs/cgroup{folder}/{name}").read_text().split())
    return [limit for limit in limits if limit[0] != "max"]
