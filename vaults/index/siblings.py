"""The worktrees of one repository hold mostly the same files, so a new one starts from a sibling's index."""

import os
from contextlib import closing, suppress
from pathlib import Path

import apsw

from ..roots import same_place_in_worktrees
from .locations import index_file
from .reader import DAMAGE, IndexReader
from .writer import BUSY_MILLISECONDS


def seed_from_sibling(home: Path, root: Path, file: Path) -> None:
    """Fills an empty index with a sibling's, so that its first sweep parses only the files that differ."""
    indexes = [index for other in same_place_in_worktrees(root) if (index := index_file(home, other)).exists()]
    for index in sorted(indexes, key=lambda index: -index.stat().st_mtime):
        with suppress(apsw.BusyError, apsw.CantOpenError, *DAMAGE):
            with closing(IndexReader(index)) as reader:
                if not reader.meta()["complete"]:
                    continue
            _copy(index, file)
            return


def _copy(index: Path, file: Path) -> None:
    source = apsw.Connection(str(index), flags=apsw.SQLITE_OPEN_READONLY)
    with closing(source), closing(apsw.Connection(str(file))) as copy:
        for connection in (source, copy):
            connection.set_busy_timeout(BUSY_MILLISECONDS)
        with copy.backup("main", source, "main") as backup:
            backup.step()
        fresh = {"epoch": os.urandom(8).hex(), "complete": 0, "forced": 0}
        with copy:
            copy.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", fresh.items())
