"""How the machine is doing, and the mode that follows from that.

| Mode | What changes |
|---|---|
| NOMINAL | Nothing |
| DEGRADED | One parser process, slower watching, no night |
| FAIL_CLOSED_HALT | No hook adds or records anything, no night runs, and no daemon is started unasked |

Asking and exporting work in every mode, and enforcing hooks still deny.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from ...vaults.errors import RefusedError
from ...vaults.settings import GuardSettings

Mode = Literal["NOMINAL", "DEGRADED", "FAIL_CLOSED_HALT"]

GB = 1e9
_INDEX_BYTES_PER_SOURCE_BYTE = 4  # the index, and its log while it is written
_SPARE_BYTES = 5_000_000
SAMPLE_SECONDS = 5.0
_FAILURES_THAT_DEGRADE = 4
"""In a row. One file that crashes its parser makes two or three."""
_CALM_PERCENT = 40
"""Pressure rises from 0 at this share of RAM in use to 1 at all of it."""
_CLOSE_PERCENT, _OPEN_PERCENT = 91, 73
"""The latch closes at a pressure of 0.85 and opens below 0.55, so that the mode does not flutter."""

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_VERSION_2 = ("memory.max", "memory.current", "inactive_file", "active_file")
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", "total_active_file")


class Readings(NamedTuple):
    """How much memory and disk the machine has left."""

    ram_percent: float
    """In use, of the tightest limit. Cached files do not count, since the system gives them up when asked."""
    free_disk_bytes: int


class Pulse(NamedTuple):
    """One sample of the machine: its readings, and whether the latch on RAM is closed."""

    taken: float
    readings: Readings
    latched: bool

    @property
    def pressure(self) -> float:
        """How short RAM is, from 0 to 1."""
        return min(1.0, max(0.0, (self.readings.ram_percent - _CALM_PERCENT) / (100 - _CALM_PERCENT)))


class Condition(BaseModel):
    """The mode, with its reason."""

    model_config = ConfigDict(defer_build=True)

    mode: Mode
    reason: str = ""
    """Why it is not NOMINAL, and the way out."""


class Vitals:
    """Samples the machine and keeps the last pulse. It is replaced whole, so reading it takes no lock."""

    def __init__(self, read: Callable[[], Readings]) -> None:
        self._read = read
        self._last: Pulse | None = None

    def sample(self) -> Pulse:
        """Takes a new pulse, and opens or closes the latch."""
        readings = self._read()
        limit = _OPEN_PERCENT if self._last and self._last.latched else _CLOSE_PERCENT
        self._last = pulse = Pulse(time.monotonic(), readings, readings.ram_percent >= limit)
        return pulse

    def pulse(self) -> Pulse:
        """The last sample; a new one only where no sampler keeps it fresh."""
        last = self._last
        return last if last and time.monotonic() - last.taken < 2 * SAMPLE_SECONDS else self.sample()


def decide_mode(
    pulse: Pulse, floor: GuardSettings, *, halted: str | None = None, damage: str = "", failures: int = 0
) -> Condition:
    """Decides the mode. `damage` is what is wrong with the journal, and `failures` are the parser's in a row."""
    stops = []
    if halted is not None:
        stops.append(f"automatic work is halted ({halted}); `ridgeline halt --clear` at a terminal resumes")
    if damage:
        stops.append(damage)
    if stops:
        return Condition(mode="FAIL_CLOSED_HALT", reason="; ".join(stops))
    shortfall = below_floor(pulse.readings, floor)
    reasons = [shortfall] if shortfall else []
    if pulse.latched:
        in_use = pulse.readings.ram_percent
        reasons.append(f"{in_use:.0f}% of RAM is in use: close some programs, until it is below {_OPEN_PERCENT}%")
    if failures >= _FAILURES_THAT_DEGRADE:
        reasons.append(
            f"{failures} parser processes failed in a row: `ridgeline index` retries; else reinstall Ridgeline"
        )
    return Condition(mode="DEGRADED" if reasons else "NOMINAL", reason="; ".join(reasons))


def below_floor(readings: Readings, floor: GuardSettings) -> str:
    """How the machine falls short, and what to do about it. Empty if it does not."""
    shortfalls = []
    if readings.ram_percent >= floor.max_ram_percent:
        shortfalls.append(
            f"{readings.ram_percent:.0f}% of RAM is in use and the limit is {floor.max_ram_percent:g}%: "
            "close some programs, or raise `[guards] max_ram_percent`"
        )
    if readings.free_disk_bytes < floor.min_disk_gb * GB:
        shortfalls.append(
            f"{readings.free_disk_bytes / GB:.1f} GB of disk is free and the minimum is {floor.min_disk_gb:g} GB: "
            "free some space, or lower `[guards] min_disk_gb`"
        )
    return "; ".join(shortfalls)


def require_room(readings: Readings, source_bytes: int) -> None:
    """Refuses a first index that would fill the disk."""
    needed = source_bytes * _INDEX_BYTES_PER_SOURCE_BYTE + _SPARE_BYTES
    if needed > readings.free_disk_bytes:
        raise RefusedError(
            f"a first index needs about {needed / GB:.1f} GB and {readings.free_disk_bytes / GB:.1f} GB is free; "
            "free some space, or set `[index] exclude` in ridgeline.toml"
        )


def read_machine(folder: Path) -> Readings:
    """Measures RAM, and the disk that holds `folder` or would hold it."""
    import psutil  # a question to a built index does without it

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
    """The memory control groups of this process, each with the file names of its cgroup version."""
    try:
        lines = membership.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            top = mounted / "memory" if controllers else mounted
            names = _VERSION_1 if controllers else _VERSION_2
            own = Path(path.lstrip("/"))
            yield from ((top / group, names) for group in (own, *own.parents))
