"""Opens a file's bytes, as the disk or git has them. This runs in a parser process, so it imports nothing heavy."""

from typing import NamedTuple

from ..perimeter.admitted import Admitted, Skipped
from ..perimeter.release import Released, release
from ..tiers import Tier


class Blob(NamedTuple):
    """A file's bytes, with the rules that apply to its path."""

    admitted: Admitted
    data: bytes
    default_tier: Tier


def open_blob(blob: Blob, structure: bool) -> Released | Skipped:
    """Parses a blob. The names that it mentions are dropped: they are most of an outline and serve only the index."""
    opened = release(*blob, structure=structure)
    if isinstance(opened, Released):
        opened.document.outline.mentions.clear()
    return opened
