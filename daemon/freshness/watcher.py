"""Watches a vault's folders for saved files. An event is only a hint to look at the disk."""

import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from watchfiles._rust_notify import RustNotify

from ...vaults.roots import file_stamp
from ...vaults.state import network_file_system
from .watch_plan import WatchPlan, rules_outside

# The system's file events. This is the only module that knows watchfiles.
#
# It uses a private class, because `watchfiles.watch` can only block and a query must not. For that reason
# pyproject.toml gives watchfiles an upper bound.


class LostTrackError(Exception):
    """Events may be missing."""


class EventQueue:
    """Collects the paths that change in some folders. Raises OSError if the system will not watch them."""

    def __init__(self, folders: list[str], *, recursive: bool) -> None:
        try:
            self._notify = RustNotify(
                folders,
                debug=False,
                force_polling=False,
                poll_delay_ms=0,
                recursive=recursive,
                ignore_permission_denied=False,  # True would hide every error, the watch limit among them
            )
        except (RuntimeError, UnicodeError) as error:
            raise OSError(str(error)) from error

    def take(self, wait_ms: int) -> set[str]:
        """The absolute paths that changed since the last call. An event that arrives meanwhile can be dropped."""
        try:
            events = self._notify.watch(debounce_ms=0, step_ms=wait_ms, timeout_ms=1, stop_event=None)
        except (OSError, RuntimeError) as error:
            raise LostTrackError from error
        if isinstance(events, str):  # the word "timeout"
            return set()
        return {path for _, path in events}

    def close(self) -> None:
        """Ends the watch."""
        self._notify.close()


def polling_is_forced() -> bool:
    """Whether the user has told watchfiles not to rely on events."""
    return os.environ.get("WATCHFILES_FORCE_POLLING", "false").lower() not in ("", "false", "disable", "disabled")


# Notices changes that the system sends no event for, by looking at the disk.

_TICK_NS = 30_000_000
"""A second change within one tick of the file system's clock could leave a stamp as it is."""
_UNKNOWN = object()


class Stamps:
    """Some files or folders, each with its stamp as it was at the last look."""

    def __init__(self) -> None:
        self._seen: dict[str, object] = {}

    def follow(self, paths: Iterable[str]) -> None:
        """Sets the absolute paths to look at. A new one counts as changed, since nobody saw it before."""
        self._seen = {path: self._seen.get(path, _UNKNOWN) for path in paths}

    def take_changed(self) -> list[str]:
        """The paths that have changed since the last call."""
        changed, now = [], time.time_ns()
        for path, before in self._seen.items():
            try:
                status = os.lstat(path)
            except OSError:
                stamp, is_settled = None, True
            else:
                stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                is_settled = abs(now - status.st_ctime_ns) > _TICK_NS
            if stamp != before:
                changed.append(path)
                self._seen[path] = stamp if is_settled else _UNKNOWN
        return changed


# Watches a vault's folders for saved files. An event is only a hint to look at the disk.

_MOST_PATHS = 100
_RULE_FILES = (".gitignore", ".git", ".gitmodules", "pyvenv.cfg", "ridgeline.toml")
_MARK_SECONDS = 1.0
_MARK_AGAIN_SECONDS = 0.02
_QUEUES = 2
"""A queue drops an event that arrives while it hands over the others. Two that are read in turn cover each other."""


class Watcher:
    """Collects the files that change in a vault. Raises OSError if the system will not watch its folders."""

    def __init__(self, root: Path, plan: WatchPlan, scratch: Path) -> None:
        self.folders = plan.folders
        self.changed: set[str] = set()
        """The relative paths that were collected. Whoever indexes them clears it."""
        self.is_broken = False
        """Events were lost, or a folder was replaced and has lost its watch. Only a new watcher will do."""
        self._root = root
        self._outer_rules = rules_outside(root)
        self._first_surroundings = self._surroundings()
        self._prefix = os.path.join(root, "")
        self._git_records, self._bare_folders, self._linked_files = Stamps(), Stamps(), Stamps()
        self._links_seen: dict[str, int] = {}
        self.follow(plan)
        for leftover in scratch.glob("marks-*"):  # of a daemon that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        self._marks = os.path.realpath(tempfile.mkdtemp(prefix="marks-", dir=scratch))
        self._mark_count = 0
        recursive = sys.platform == "darwin"  # there one watch covers a tree, and many are slow
        paths = [str(root)] if recursive else [os.path.normpath(self._prefix + folder) for folder in self.folders]
        self._queues: list[EventQueue] = []
        try:
            for _ in range(_QUEUES):
                self._queues.append(EventQueue([*paths, self._marks], recursive=recursive))
        except OSError:
            self.close()
            raise

    def follow(self, plan: WatchPlan) -> None:
        """Takes up a later plan for the same folders."""
        self._git_records.follow(map(str, plan.git_records))
        self._bare_folders.follow(self._prefix + path for path in plan.bare_folders)
        self._linked_files.follow(self._prefix + path for path in plan.linked_files)

    def collect(self, *, up_to_now: bool) -> bool:
        """Adds new events to `changed`, and says whether indexing those files is enough. If not, sweep.

        With `up_to_now`, it writes a mark and waits for the mark's event, which follows all earlier ones. It then also
        looks at what has no watch.
        """
        try:
            paths = self._relative(self._take_events(up_to_now))
        except LostTrackError:
            self.is_broken = True
            return False
        self.changed |= paths
        if not self.folders.isdisjoint(paths):
            self.is_broken = True
        with_wider_effect = [path for path in paths if self._affects_other_files(path)]
        with_wider_effect += self._git_records.take_changed()
        if up_to_now:
            with_wider_effect += self._bare_folders.take_changed()
            self.changed.update(path.removeprefix(self._prefix) for path in self._linked_files.take_changed())
        return not (self.is_broken or with_wider_effect or len(self.changed) > _MOST_PATHS)

    def close(self) -> None:
        """Ends the watch."""
        for queue in self._queues:
            queue.close()
        shutil.rmtree(self._marks, ignore_errors=True)

    def _affects_other_files(self, path: str) -> bool:
        """Whether it is a rule, a folder, or a new hard link, whose other names only a sweep finds."""
        if path.rpartition("/")[2] in _RULE_FILES:
            return True
        try:
            status = os.lstat(self._prefix + path)
        except OSError:
            self._links_seen.pop(path, None)
            return False
        if stat.S_ISDIR(status.st_mode):
            return True
        if status.st_nlink <= 1 or self._links_seen.get(path) == status.st_ino:
            return False
        self._links_seen[path] = status.st_ino
        return True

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
    kind = network_file_system(root)
    return f"a {kind} file system does not report every change" if kind else ""
