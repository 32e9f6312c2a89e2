"""What the system tells of changes in a folder. An event is only a hint to look at the disk."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

import psutil
from watchfiles._rust_notify import RustNotify  # `watchfiles.watch` can only block, and a query must not

from ..layers.perimeter.admission import Perimeter, Scan
from ..layers.perimeter.file_list import IGNORED, exclude_files
from ..vaults.git import run_git
from ..vaults.roots import file_stamp, top_level

_MARK_SECONDS = 1.0
_MARK_AGAIN_SECONDS = 0.02
_LISTENERS = 2
"""watchfiles drops an event that arrives while it hands over the others. Two that are read in turn cover each other."""
_SILENT_SYSTEMS = (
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


class LostTrackError(Exception):
    """Events may be missing."""


class Watcher:
    """Watches just the folders given. Raises OSError if the system will not."""

    def __init__(self, root: Path, folders: Collection[str], scratch: Path) -> None:
        self.folders = frozenset(folders)
        self._root, self._outer_rules = root, _rules_outside(root)
        self._began_in = self._surroundings()
        self._base = os.path.join(root, "")
        self._marks = os.path.realpath(tempfile.mkdtemp(prefix="marks-", dir=scratch))
        self._marked = 0
        recursive = sys.platform == "darwin"  # there one watch covers a tree, and many are slow
        paths = [str(root)] if recursive else [os.path.normpath(self._base + folder) for folder in folders]
        self._listeners: list[RustNotify] = []
        try:
            for _ in range(_LISTENERS):
                self._listeners.append(RustNotify([*paths, self._marks], False, False, 0, recursive, True))
        except (OSError, RuntimeError, UnicodeError) as error:
            self.close()
            if isinstance(error, OSError):
                raise
            raise OSError(str(error)) from error

    def changes(self, *, up_to_now: bool) -> set[str]:
        """Relative paths. With `up_to_now`, we write a mark and wait for its event, which follows all earlier ones."""
        if self._surroundings() != self._began_in:
            raise LostTrackError
        if not up_to_now:
            return self._relative({path for each in self._listeners for path in _take(each, step_ms=1)})
        marks = [self._mark()]
        return self._relative({path for each in self._listeners for path in self._take_until(each, marks)})

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        shutil.rmtree(self._marks, ignore_errors=True)

    def _mark(self) -> str:
        self._marked += 1
        mark = f"{self._marks}/{self._marked}"
        try:
            os.close(os.open(mark, os.O_CREAT | os.O_WRONLY, 0o600))
            os.unlink(mark)
        except OSError as error:
            raise LostTrackError from error
        return mark

    def _take_until(self, listener: RustNotify, marks: list[str]) -> set[str]:
        """A mark's own event can be dropped too, so more are added. Any of them will do."""
        seen, began = _take(listener, step_ms=0), time.monotonic()
        while seen.isdisjoint(marks):
            if (waited := time.monotonic() - began) > _MARK_SECONDS:
                raise LostTrackError
            if waited > _MARK_AGAIN_SECONDS:
                marks.append(self._mark())
            seen |= _take(listener, step_ms=1)
        return seen

    def _surroundings(self) -> list[object]:
        """What changes without an event. A watch stays with its folder when a folder above is moved away."""
        return [(file_stamp(self._root) or (None,))[-1], *map(file_stamp, self._outer_rules)]

    def _relative(self, paths: set[str]) -> set[str]:
        ours = (f"{path}/"[len(self._base) : -1] for path in paths if f"{path}/".startswith(self._base))
        return {path for path in ours if path.rpartition("/")[0] in self.folders}


def _take(listener: RustNotify, step_ms: int) -> set[str]:
    try:
        found = listener.watch(0, step_ms, 1, None)
    except (OSError, RuntimeError) as error:
        raise LostTrackError from error
    return set() if isinstance(found, str) else {path for _, path in found}


def why_unwatchable(root: Path) -> str:
    """Empty where events can be trusted."""
    if os.environ.get("WATCHFILES_FORCE_POLLING", "false").lower() not in ("", "false", "disable", "disabled"):
        return "WATCHFILES_FORCE_POLLING is set"
    mounts = [each for each in psutil.disk_partitions(all=True) if root.is_relative_to(each.mountpoint)]
    kind = max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else ""
    return f"a {kind} file system does not report every change" if kind.startswith(_SILENT_SYSTEMS) else ""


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
    """git also calls a folder ignored when only its present files are, so it is asked about the folder itself."""
    closed = {path[:-1]: reason for path, reason in scan.skipped if path.endswith("/")}
    ignored = {path for path, reason in closed.items() if reason == IGNORED}
    if not ignored or not top_level(root):
        return set(closed)
    asked = b"".join(os.fsencode(f"./{path}") + b"\0" for path in ignored)
    answer = os.fsdecode(run_git(root, "check-ignore", "-z", "--stdin", "--no-index", stdin=asked) or b"")
    return closed.keys() - ignored | {path.removeprefix("./") for path in answer.split("\0") if path}
