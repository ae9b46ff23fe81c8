"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def usable_cores(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """Quotas count, such as a container's or systemd's: more threads would only be throttled."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas(cgroups, membership)])


def _quotas(cgroups: Path, membership: Path) -> Iterator[int]:
    """Those of the process's own group, and of each group above it."""
    lines = membership.read_text().splitlines() if membership.exists() else []
    entries = (line.split(":", 2) for line in lines)
    groups = {name: group for _, names, group in entries for name in names.split(",")}
    for controller, files in (
        ("", ["cpu.max"]),
        ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
    ):
        own = Path(groups.get(controller, "/").lstrip("/"))
        for folder in (cgroups / controller / group for group in (own, *own.parents)):
            try:
                quota, period = map(int, " ".join((folder / n).read_text() for n in files).split())
            except (OSError, ValueError):  # no such group or controller, or its quota is "max"
                continue
            if quota > 0:
                yield math.ceil(quota / period)
