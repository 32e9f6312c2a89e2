"""Starts a new worktree's index from that of another worktree, since they hold mostly the same files."""

import os
from contextlib import closing, suppress
from pathlib import Path

import apsw

from ..roots import same_place_in_worktrees
from ..state import BUSY_MILLISECONDS
from .locations import index_file
from .reader import DAMAGE, IndexReader


def seed_from_sibling(home: Path, root: Path, file: Path) -> None:
    """Fills an empty index with a sibling's, so that its first sweep parses only the files that differ."""
    candidates = [index_file(home, other) for other in same_place_in_worktrees(root)]
    indexes = [index for index in candidates if index.exists()]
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
