"""How the machine is doing: a pulse that costs nothing to read, a latch on pressure, and the mode that follows."""

import struct
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from .machine import Readings

Mode = Literal["NOMINAL", "DEGRADED", "FAIL_CLOSED_HALT"]

CLOSE_AT, OPEN_BELOW = 0.85, 0.55
SAMPLE_SECONDS = 5.0
FAILURES_THAT_DEGRADE = 4
"""In a row. One file that crashes its parser makes two or three."""
_CALM_PERCENT = 40
_LAYOUT = struct.Struct("<dffQ?")


class Pulse(NamedTuple):
    taken: float
    pressure: float
    ram_percent: float
    free_disk_bytes: int
    latched: bool

    @property
    def readings(self) -> Readings:
        return Readings(self.ram_percent, self.free_disk_bytes)


class Condition(BaseModel):
    mode: Mode
    reason: str = ""
    """Why it is not NOMINAL, and the way out."""


def pressure_of(ram_percent: float) -> float:
    """0 up to 40% of RAM and 1 at 100%: a laptop at 60% is calm, the latch closes at 91% and opens below 73%."""
    return min(1.0, max(0.0, (ram_percent - _CALM_PERCENT) / (100 - _CALM_PERCENT)))


class Vitals:
    """The pulse is replaced whole, so any thread may read it without a lock."""

    def __init__(self, read: Callable[[], Readings]) -> None:
        self._read = read
        self.packed = b""

    def sample(self) -> Pulse:
        readings = self._read()
        pressure = pressure_of(readings.ram_percent)
        was_latched = bool(self.packed) and _LAYOUT.unpack(self.packed)[-1]
        latched = pressure >= (OPEN_BELOW if was_latched else CLOSE_AT)
        self.packed = _LAYOUT.pack(time.monotonic(), pressure, *readings, latched)
        return Pulse(*_LAYOUT.unpack(self.packed))

    def pulse(self) -> Pulse:
        """The last sample; a new one only where no sampler keeps it fresh."""
        last = Pulse(*_LAYOUT.unpack(self.packed)) if self.packed else None
        return last if last and time.monotonic() - last.taken < 2 * SAMPLE_SECONDS else self.sample()


def condition_of(
    pulse: Pulse, *, halted: str | None, damage: str = "", shortfall: str = "", failures: int = 0
) -> Condition:
    """`damage` is what is wrong with the journal, `shortfall` is G4's finding, `failures` the workers' in a row."""
    stops = [f"halted ({halted}); `ridgeline halt --clear` at a terminal resumes"] * (halted is not None)
    if stops := stops + [damage] * bool(damage):
        return Condition(mode="FAIL_CLOSED_HALT", reason="; ".join(stops))
    reasons = [shortfall] * bool(shortfall)
    if pulse.latched:
        reasons.append(
            f"memory pressure is {pulse.pressure:.2f}: background work is slowed until it falls below {OPEN_BELOW}; "
            "close some programs"
        )
    if failures >= FAILURES_THAT_DEGRADE:
        reasons.append(
            f"{failures} parser processes failed in a row: `ridgeline index` retries; else reinstall Ridgeline"
        )
    return Condition(mode="DEGRADED" if reasons else "NOMINAL", reason="; ".join(reasons))
