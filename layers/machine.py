"""What the system says about memory and disk, container limits included."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_VERSION_2 = ("memory.max", "memory.current", "inactive_file", "active_file")
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", "total_active_file")


class Readings(NamedTuple):
    ram_percent: float
    """In use, of the tightest limit. Cached files do not count, since the system gives them up when asked."""
    free_disk_bytes: int


def read_machine(folder: Path) -> Readings:
    """The disk is the one that holds `folder`, or would hold it."""
    existing = next(above for above in (folder, *folder.parents) if above.exists())
    memory = psutil.virtual_memory()
    shares = [1 - memory.available / memory.total, *container_shares()]
    return Readings(100 * max(shares), shutil.disk_usage(existing).free)


def container_shares(mounted: Path = _CGROUPS, membership: Path = _OWN_CGROUPS) -> Iterator[float]:
    """The share in use of each memory limit that holds this process."""
    for folder, (limit_file, usage_file, *cache_keys) in _groups(mounted, membership):
        with suppress(OSError, ValueError, ZeroDivisionError):  # no such group here, or its limit reads `max`
            limit = int((folder / limit_file).read_text())
            words = (folder / "memory.stat").read_text().split()
            cached = sum(int(value) for key, value in zip(words[::2], words[1::2], strict=True) if key in cache_keys)
            yield (int((folder / usage_file).read_text()) - cached) / limit


def _groups(mounted: Path, membership: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    try:
        lines = membership.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            top, names = (mounted / "memory", _VERSION_1) if controllers else (mounted, _VERSION_2)
            own = Path(path.lstrip("/"))
            yield from ((top / group, names) for group in (own, *own.parents))
