"""Opens a file as git has it. This runs in a parser process, so it imports nothing heavy."""

from typing import NamedTuple

from ..perimeter.opening import Admitted, Skipped
from ..perimeter.release import Released, release
from ..perimeter.tiers import Tier


class Blob(NamedTuple):
    admitted: Admitted
    data: bytes
    default_tier: Tier


def open_blob(blob: Blob, structure: bool) -> Released | Skipped:
    return release(*blob, structure=structure)
