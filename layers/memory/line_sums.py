"""Checksums of single lines, by which cited code is followed through an edit without a copy of it."""

import zlib
from typing import NamedTuple

MOST_LINES = 300
"""A longer citation keeps no checksums of its own lines."""
LINE_SUMS_PATTERN = r"^(?:[0-9a-f]{0,12}:[0-9a-f]{0,1200}:[0-9a-f]{0,12})?$"

_NEIGHBOURS = 3
_DIGITS = 4


class LineSums(NamedTuple):
    """A short checksum for each line of some code, and for a few lines around it. Blank lines have none."""

    above: list[str]
    code: list[str]
    below: list[str]

    def packed(self) -> str:
        """The checksums as a citation stores them."""
        return ":".join(map("".join, self)) if len(self.code) <= MOST_LINES else ""


def line_sum(line: str) -> str:
    """The short checksum of one line, whatever its indentation."""
    return f"{zlib.crc32(line.strip().encode()):08x}"[:_DIGITS]


def sums_of(lines: list[str], start: int, end: int) -> LineSums:
    """The checksums of lines `start` to `end` of a file."""
    above = [line for line in lines[: start - 1] if line.strip()][-_NEIGHBOURS:]
    code = [line for line in lines[start - 1 : end] if line.strip()]
    below = [line for line in lines[end:] if line.strip()][:_NEIGHBOURS]
    return LineSums(*(list(map(line_sum, part)) for part in (above, code, below)))


def unpack(packed: str) -> LineSums | None:
    """The checksums that a citation stores, if it has any."""
    if not packed:
        return None
    parts = ([part[at : at + _DIGITS] for at in range(0, len(part), _DIGITS)] for part in packed.split(":"))
    return LineSums(*parts)
