"""Watches a vault's folders for saved files. An event is only a hint to look at the disk."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

import psutil

from ..layers.perimeter.admission import Perimeter, Scan
from ..layers.perimeter.file_list import exclude_files
from ..layers.skip_causes import SkipCause
from ..vaults.git import run_git
from ..vaults.roots import file_stamp, top_level
from .file_events import EventQueue, LostTrackError, polling_is_forced

_MOST_PATHS = 100
_RULE_FILES = (".gitignore", ".git", ".gitmodules", "pyvenv.cfg")
_MARK_SECONDS = 1.0
_MARK_AGAIN_SECONDS = 0.02
_QUEUES = 2
"""A queue drops an event that arrives while it hands over the others. Two that are read in turn cover each other."""
_UNRELIABLE_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "9p",
    "drvfs",
    "vboxsf",
    "fuse.sshfs",
    "fuse.grpcfuse",
    "afs",
    "ceph",
    "lustre",
)


class Watcher:
    """Collects the files that change in the given folders. Raises OSError if the system will not watch them."""

    def __init__(self, root: Path, folders: Collection[str], scratch: Path) -> None:
        self.folders = frozenset(folders)
        self.changed: set[str] = set()
        """The relative paths that were collected. Whoever indexes them clears it."""
        self.is_broken = False
        """Events were lost, or a folder was replaced and has lost its watch. Only a new watcher will do."""
        self._root = root
        self._outer_rules = _rules_outside(root)
        self._first_surroundings = self._surroundings()
        self._prefix = os.path.join(root, "")
        for leftover in scratch.glob("marks-*"):  # of a daemon that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        self._marks = os.path.realpath(tempfile.mkdtemp(prefix="marks-", dir=scratch))
        self._mark_count = 0
        recursive = sys.platform == "darwin"  # there one watch covers a tree, and many are slow
        paths = [str(root)] if recursive else [os.path.normpath(self._prefix + folder) for folder in folders]
        self._queues: list[EventQueue] = []
        try:
            for _ in range(_QUEUES):
                self._queues.append(EventQueue([*paths, self._marks], recursive=recursive))
        except OSError:
            self.close()
            raise

    def collect(self, *, up_to_now: bool) -> bool:
        """Adds new events to `changed`, and says whether indexing those files is enough. If not, sweep.

        With `up_to_now`, it writes a mark and waits for the mark's event, which follows all earlier ones.
        """
        try:
            paths = self._relative(self._take_events(up_to_now))
        except LostTrackError:
            self.is_broken = True
            return False
        self.changed |= paths
        if not self.folders.isdisjoint(paths):
            self.is_broken = True
        return not (self.is_broken or len(self.changed) > _MOST_PATHS or any(map(self._affects_other_files, paths)))

    def close(self) -> None:
        """Ends the watch."""
        for queue in self._queues:
            queue.close()
        shutil.rmtree(self._marks, ignore_errors=True)

    def _affects_other_files(self, path: str) -> bool:
        return path.rpartition("/")[2] in _RULE_FILES or os.path.isdir(self._root / path)

    def _take_events(self, up_to_now: bool) -> set[str]:
        if self._surroundings() != self._first_surroundings:
            raise LostTrackError
        if not up_to_now:
            return {path for queue in self._queues for path in queue.take(wait_ms=1)}
        marks = [self._write_mark()]
        return {path for queue in self._queues for path in self._take_until(queue, marks)}

    def _write_mark(self) -> str:
        self._mark_count += 1
        mark = f"{self._marks}/{self._mark_count}"
        try:
            os.close(os.open(mark, os.O_CREAT | os.O_WRONLY, 0o600))
            os.unlink(mark)
        except OSError as error:
            raise LostTrackError from error
        return mark

    def _take_until(self, queue: EventQueue, marks: list[str]) -> set[str]:
        """Takes events up to one of the marks. A mark's own event can be dropped too, so more marks are added."""
        paths = queue.take(wait_ms=0)
        began = time.monotonic()
        while paths.isdisjoint(marks):
            waited = time.monotonic() - began
            if waited > _MARK_SECONDS:
                raise LostTrackError
            if waited > _MARK_AGAIN_SECONDS:
                marks.append(self._write_mark())
            paths |= queue.take(wait_ms=1)
        return paths

    def _surroundings(self) -> list[object]:
        """What changes without an event. A watch stays with its folder when a folder above is moved away."""
        root_stamp = file_stamp(self._root)
        root_inode = root_stamp[-1] if root_stamp else None
        return [root_inode, *map(file_stamp, self._outer_rules)]

    def _relative(self, paths: set[str]) -> set[str]:
        """Those of `paths` that lie in a watched folder, relative to the root. The root is the empty string."""
        inside = (path[len(self._prefix) :] for path in paths if f"{path}/".startswith(self._prefix))
        return {path for path in inside if path.rpartition("/")[0] in self.folders}


def why_unwatchable(root: Path) -> str:
    """The reason why a folder's events cannot be trusted, or an empty string."""
    if polling_is_forced():
        return "WATCHFILES_FORCE_POLLING is set"
    mounts = [each for each in psutil.disk_partitions(all=True) if root.is_relative_to(each.mountpoint)]
    kind = max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else ""
    return f"a {kind} file system does not report every change" if kind.startswith(_UNRELIABLE_FILE_SYSTEMS) else ""


def folders_to_watch(perimeter: Perimeter, scan: Scan) -> set[str]:
    """Every folder in which a new file could be admitted, empty ones too. The root is the empty string."""
    closed = _closed_folders(perimeter.root, scan)
    found, pending = {path.rpartition("/")[0] for path in scan.admitted}, [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(perimeter.root / folder) as entries:
                names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        except OSError:
            continue
        found.add(folder)
        below = (f"{folder}/{name}" if folder else name for name in names)
        pending += [path for path in below if path not in closed and path.isprintable() and perimeter.may_enter(path)]
    return found


def _rules_outside(root: Path) -> list[Path]:
    """The ignore files that apply to `root` and lie in no watched folder."""
    top = top_level(root) or root
    return exclude_files(top) + [folder / ".gitignore" for folder in root.parents if folder.is_relative_to(top)]


def _closed_folders(root: Path, scan: Scan) -> set[str]:
    """The folders that a scan left out whole.

    git also calls a folder ignored when only its present files are, so it is asked about the folder itself.
    """
    closed = {each.path[:-1]: each.cause for each in scan.skipped if each.path.endswith("/")}
    ignored = {path for path, cause in closed.items() if cause is SkipCause.IGNORED}
    if not ignored or not top_level(root):
        return set(closed)
    asked = b"".join(os.fsencode(f"./{path}") + b"\0" for path in ignored)
    answer = os.fsdecode(run_git(root, "check-ignore", "-z", "--stdin", "--no-index", stdin=asked) or b"")
    confirmed = {path.removeprefix("./") for path in answer.split("\0") if path}
    return (closed.keys() - ignored) | confirmed
