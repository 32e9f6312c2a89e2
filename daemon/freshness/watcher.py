"""Watches a vault's folders for saved files. An event is only a hint to look at the disk.

This is the only module that knows watchfiles. It uses a private class, because `watchfiles.watch` can only block and a
query must not. For that reason pyproject.toml gives watchfiles an upper bound.
"""

import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from watchfiles._rust_notify import RustNotify

from ...layers.git.repositories import by_owner
from ...layers.perimeter.admission import Perimeter, Scan
from ...layers.perimeter.file_list import exclude_files, folders_above
from ...vaults.git import Git
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_WATCHED_BARE_FOLDERS
from ...vaults.roots import checkout_of, common_git_folder, file_stamp, git_folder_of, top_level
from ...vaults.state import network_file_system

_MOST_PATHS = 100
"""More saved files than this are left to a sweep."""
_RULE_FILES = (".gitignore", ".git", ".gitmodules", "pyvenv.cfg", "ridgeline.toml")
_MARK_SECONDS = 1.0
_MARK_AGAIN_SECONDS = 0.02
_QUEUES = 2
"""A queue drops an event that arrives while it hands over the others. Two that are read in turn cover each other."""
_TICK_NS = 30_000_000
"""A second change within one tick of the file system's clock could leave a stamp as it is."""
_UNKNOWN = object()


class WatchPlan(NamedTuple):
    """Everything whose change can alter a vault's index. Paths are relative to the root, which is the empty string."""

    folders: frozenset[str]
    """Those to watch."""
    bare_folders: set[str]
    """Those with nothing to index yet, where there are too many to spend the system's watches on."""
    linked_files: list[str]
    """Files with several hard links. An edit is reported only under the name that it used."""
    git_records: list[Path]
    """The files, by absolute paths, in which git keeps what it tracks and what else it ignores."""


class Watcher:
    """Collects the files that change in a vault. Raises OSError if the system will not watch its folders."""

    def __init__(self, root: Path, plan: WatchPlan, scratch: Path) -> None:
        self.folders = plan.folders
        self.changed: set[str] = set()
        """The relative paths that were collected. Whoever indexes them clears it."""
        self.is_broken = False
        """Events were lost, or a folder was replaced and has lost its watch. Only a new watcher will do."""
        self._root = root
        self._outer_rules = _rules_outside(root)
        self._first_surroundings = self._surroundings()
        self._prefix = os.path.join(root, "")
        self._git_records, self._bare_folders, self._linked_files = _Stamps(), _Stamps(), _Stamps()
        self._links_seen: dict[str, int] = {}
        self.follow(plan)
        for leftover in scratch.glob("marks-*"):  # of a daemon that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        self._marks = os.path.realpath(tempfile.mkdtemp(prefix="marks-", dir=scratch))
        self._mark_count = 0
        recursive = sys.platform == "darwin"  # there one watch covers a tree, and many are slow
        paths = [str(root)] if recursive else [os.path.normpath(self._prefix + folder) for folder in self.folders]
        self._queues: list[RustNotify] = []
        try:
            for _ in range(_QUEUES):
                self._queues.append(_new_queue([*paths, self._marks], recursive=recursive))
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
        except _LostTrackError:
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
            raise _LostTrackError
        if not up_to_now:
            return {path for queue in self._queues for path in _take(queue, wait_ms=1)}
        marks = [self._write_mark()]
        return {path for queue in self._queues for path in self._take_until(queue, marks)}

    def _write_mark(self) -> str:
        self._mark_count += 1
        mark = f"{self._marks}/{self._mark_count}"
        try:
            os.close(os.open(mark, os.O_CREAT | os.O_WRONLY, 0o600))
            os.unlink(mark)
        except OSError as error:
            raise _LostTrackError from error
        return mark

    def _take_until(self, queue: RustNotify, marks: list[str]) -> set[str]:
        """Takes events up to one of the marks. A mark's own event can be dropped too, so more marks are added."""
        paths = _take(queue, wait_ms=0)
        began = time.monotonic()
        while paths.isdisjoint(marks):
            waited = time.monotonic() - began
            if waited > _MARK_SECONDS:
                raise _LostTrackError
            if waited > _MARK_AGAIN_SECONDS:
                marks.append(self._write_mark())
            paths |= _take(queue, wait_ms=1)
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
    if os.environ.get("WATCHFILES_FORCE_POLLING", "").lower() not in ("", "false", "disable", "disabled"):
        return "WATCHFILES_FORCE_POLLING is set"
    kind = network_file_system(root)
    return f"a {kind} file system does not report every change" if kind else ""


def plan_watch(perimeter: Perimeter, scan: Scan) -> WatchPlan:
    """Covers every folder in which a file could be admitted, empty ones too."""
    root = perimeter.root
    too_large = (each.path for each in scan.skipped if each.cause is SkipCause.TOO_LARGE)
    innermost = {path.rpartition("/")[0] for path in (*scan.admitted, *too_large, *scan.missing)}
    in_use = {"", *(above for folder in innermost for above in folders_above(f"{folder}/"))}
    checkouts, open_folders = {checkout_of(root)}, set()
    for folder, names in _open_folders(perimeter, _closed_folders(root, scan)):
        open_folders.add(folder)
        if ".gitignore" in names or "ridgeline.toml" in names:  # an edit would not change the folder's stamp
            in_use.add(folder)
        if ".git" in names:
            checkouts.add(root / folder)
    in_use -= {folder for folder in in_use - open_folders if not _is_watchable(root, folder)}
    bare = open_folders - in_use
    if len(bare) <= MAX_WATCHED_BARE_FOLDERS:
        in_use, bare = in_use | bare, set()
    linked = [each.path for each in scan.admitted.values() if each.links > 1]
    return WatchPlan(frozenset(in_use), bare, linked, [file for top in checkouts for file in _git_records(top)])


class _LostTrackError(Exception):
    """Events may be missing."""


class _Stamps:
    """Files or folders for which no event comes, each with its stamp as it was at the last look."""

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


def _new_queue(folders: list[str], *, recursive: bool) -> RustNotify:
    try:  # to ignore a denied permission would hide every error, the watch limit among them
        return RustNotify(
            folders,
            debug=False,
            force_polling=False,
            poll_delay_ms=0,
            recursive=recursive,
            ignore_permission_denied=False,
        )
    except (RuntimeError, UnicodeError) as error:
        raise OSError(str(error)) from error


def _take(queue: RustNotify, wait_ms: int) -> set[str]:
    """The absolute paths that changed since the last call."""
    try:
        events = queue.watch(debounce_ms=0, step_ms=wait_ms, timeout_ms=1, stop_event=None)
    except (OSError, RuntimeError) as error:
        raise _LostTrackError from error
    return set() if isinstance(events, str) else {path for _, path in events}  # a word, such as "timeout"


def _rules_outside(root: Path) -> list[Path]:
    """The ignore files that apply to `root` and lie in no watched folder, and the settings that can name another."""
    top = checkout_of(root)
    above = [folder / ".gitignore" for folder in root.parents if folder.is_relative_to(top)]
    home = Path(os.path.expanduser("~"))
    settings = [home / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git", "config")]
    if shared := common_git_folder(root):
        settings.append(shared / "config")
    return exclude_files(top) + above + settings


def _git_records(top: Path) -> list[Path]:
    own = git_folder_of(top)
    return [own / "index", own / "config", own / "info" / "exclude"] if own else []


def _open_folders(perimeter: Perimeter, closed: set[str]) -> Iterator[tuple[str, set[str]]]:
    """The folders that no rule keeps out, each with the names in it."""
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(perimeter.root / folder) as found:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in found}
        except OSError:
            continue
        yield folder, set(entries)
        below = (f"{folder}/{name}" if folder else name for name, is_folder in entries.items() if is_folder)
        pending += [path for path in below if path not in closed and _is_utf8(path) and perimeter.may_enter(path)]


def _is_watchable(root: Path, folder: str) -> bool:
    return _is_utf8(folder) and os.path.isdir(root / folder)


def _is_utf8(path: str) -> bool:
    """Other names are never admitted, and watchfiles cannot take them."""
    return path.encode(errors="ignore").decode() == path


def _closed_folders(root: Path, scan: Scan) -> set[str]:
    """The folders that a scan left out whole, but for submodules, which a checkout may fill at any moment.

    git also calls a folder ignored when only its present files are, so it is asked about the folder itself.
    """
    folders = (each for each in scan.skipped if each.path.endswith("/"))
    closed = {each.path[:-1]: each.cause for each in folders if each.cause is not SkipCause.NOT_CHECKED_OUT}
    ignored = {path for path, cause in closed.items() if cause is SkipCause.IGNORED}
    if not ignored or not top_level(root):
        return set(closed)
    confirmed = set()
    for owner, paths in by_owner(root, ignored).items():  # git refuses a question about a path in a submodule
        answer = Git(owner.folder, or_nothing=True).ignored((f"./{owner.inside(path)}" for path in paths), "--no-index")
        confirmed.update(owner.prefix + path.removeprefix("./") for path in answer)
    return (closed.keys() - ignored) | confirmed
