"""G4, the hardware floor: whether the machine has the memory and the disk for our work."""

from ..layers.vitals import Readings
from ..vaults.errors import RefusedError
from ..vaults.settings import GuardSettings

_GB = 1e9
_INDEX_BYTES_PER_SOURCE_BYTE = 4  # the index, and its log while it is written
_SPARE_BYTES = 5_000_000


def below_floor(readings: Readings, floor: GuardSettings) -> str:
    """How the machine falls short, and what to do about it. Empty if it does not."""
    shortfalls = []
    if readings.ram_percent >= floor.max_ram_percent:
        shortfalls.append(
            f"{readings.ram_percent:.0f}% of RAM is in use and the limit is {floor.max_ram_percent:g}%: "
            "close some programs, or raise `[guards] max_ram_percent`"
        )
    if readings.free_disk_bytes < floor.min_disk_gb * _GB:
        shortfalls.append(
            f"{readings.free_disk_bytes / _GB:.1f} GB of disk is free and the floor is {floor.min_disk_gb:g} GB: "
            "free some space, or lower `[guards] min_disk_gb`"
        )
    return "; ".join(shortfalls)


def require_room(readings: Readings, source_bytes: int) -> None:
    """Refuses a first index that would fill the disk."""
    needed = source_bytes * _INDEX_BYTES_PER_SOURCE_BYTE + _SPARE_BYTES
    if needed > readings.free_disk_bytes:
        raise RefusedError(
            f"a first index needs about {needed / _GB:.1f} GB and {readings.free_disk_bytes / _GB:.1f} GB is free; "
            "free some space, or set `[index] exclude` in ridgeline.toml"
        )
