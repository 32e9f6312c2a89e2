"""Keeps large files in their parsed form, so that `read` and `fold` need not parse them again.

The index has each file as it was indexed. Memory has those that were opened lately. Both go by the digest of the
file's bytes and rules, so neither can be stale.
"""

import marshal
import threading
import zlib

from cachetools import LRUCache

from ...vaults.tiers import Tier
from ..parsing.outline import Alias, Document, Import, Outline, Symbol
from ..perimeter.release import Released

LARGE_FILE_BYTES = 50_000
"""A smaller file is parsed in a few hundredths of a second."""
_CACHED_CHARS = 10_000_000
_MARSHAL_VERSION = 4


def pack(released: Released) -> bytes:
    """A parsed file as the index stores it. The names that it mentions are left out: they serve only the search."""
    kind, text, outline, dreams, front_matter = released.document
    rows = [list(map(tuple, each)) for each in (outline.symbols, outline.imports, outline.aliases)]
    remarks = outline.error_line, outline.problem, outline.approximate
    values = kind, text, rows, remarks, dreams, front_matter, int(released.tier), released.injections
    return zlib.compress(marshal.dumps(values, _MARSHAL_VERSION), 1)


def unpack(packed: bytes) -> Released:
    """The reverse of `pack`."""
    kind, text, rows, remarks, dreams, front_matter, tier, injections = marshal.loads(zlib.decompress(packed))
    symbols, imports, aliases = rows
    error_line, problem, approximate = remarks
    outline = Outline(
        symbols=list(map(Symbol._make, symbols)),
        imports=list(map(Import._make, imports)),
        aliases=list(map(Alias._make, aliases)),
        error_line=error_line,
        problem=problem,
        approximate=approximate,
    )
    return Released(Document(kind, text, outline, dreams, front_matter), Tier(tier), injections)


class RecentFiles:
    """The large files that were opened lately, each under its path and digest. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: LRUCache[tuple[str, bytes], Released] = LRUCache(_CACHED_CHARS, getsizeof=_characters)

    def get(self, path: str, digest: bytes) -> Released | None:
        """The parsed form of this version of a file, if it is kept."""
        with self._lock:
            return self._files.get((path, digest))

    def keep(self, path: str, digest: bytes, released: Released) -> None:
        """Keeps a parsed file, unless it would fill the cache by itself."""
        if _characters(released) <= _CACHED_CHARS:
            with self._lock:
                self._files[path, digest] = released


def _characters(released: Released) -> int:
    return len(released.document.text)
