"""The cores and memory that this process may use, a container's limits included."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def cores(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    limits = [os.cpu_count() or 1]
    if sys.platform == "linux":
        limits = [len(os.sched_getaffinity(0))]
    for folder in _folders("cpu", cgroups, membership):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            if len(numbers := _numbers(folder, *names)) == 2:
                limits.append(math.ceil(numbers[0] / numbers[1]))
    return min(limits)


def memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """In bytes."""
    limits = [int(psutil.virtual_memory().total)]
    for folder in _folders("memory", cgroups, membership):
        limits += _numbers(folder, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def _folders(controller: str, cgroups: Path, membership: Path) -> Iterator[Path]:
    """This process's control groups and those above them, of either version."""
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (cgroups / controllers / up for up in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """`max` and `-1` mean that there is no limit, and are left out."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdecimal()]
