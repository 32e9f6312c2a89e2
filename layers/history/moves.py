"""Where a repository's files went: renamed, moved or copied, in any commit or not yet committed.

The commits are gone through once, newest first, and what they tell is kept beside the index. Where git cannot compare
contents, as in a partial clone, a file is rather taken to have moved than not.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from ...vaults.git import Git, GitError
from ...vaults.index.location import prepare_index
from ...vaults.limits import MAX_HISTORY_COMMITS
from ...vaults.roots import key_of
from ...vaults.state import index_folder, load_model, save_model
from ...vaults.tiers import Tier
from ..git.repositories import Repository, changed_files
from ..indexing.visible_files import VisibleFiles
from .commits import is_partial_clone, log_of, project_paths, shallow_commits

NOTE = re.compile(r"\.(?:md[xc]?|markdown|mdown|mkd|[qr]md|re?st|te?xt|adoc|asciidoc|org|ipynb|pdf)$", re.IGNORECASE)
"""The files whose past versions are read, since they may have given themselves a tier."""
_BRANCHES = "--ignore-missing", "HEAD", "--branches", "--remotes"
_RAW_LOG = (
    *("--raw", "--no-abbrev", "--format=%H", "--no-relative", "--ignore-missing"),
    *("--diff-merges=first-parent", "--diff-filter=ADRC", "-l5000"),
)
_BATCH = 1000
_COPIES_BATCH = 10
_EMPTY_BLOBS = ("e69de29bb2d1", "473a0f4c3be8")
_ROW = re.compile(r"\n?:\d+ \d+ (\w+) (\w+) ([A-Z])")


class Move(NamedTuple):
    """A file's content came to lie under another name."""

    old: str
    new: str
    commit: str


class _Findings(BaseModel):
    """What the commits told. Paths are the project's."""

    model_config = ConfigDict(defer_build=True)

    tips: list[str] = Field(default_factory=list)
    shallow: list[str] = Field(default_factory=list)
    pending: list[str] = Field(default_factory=list)
    moves: set[Move] = Field(default_factory=set)
    added: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Each commit's new files whose origin was not sought yet, with their blobs."""
    deleted: dict[str, dict[str, str]] = Field(default_factory=dict)
    """The same of the files that each commit deleted."""
    last_tiers: dict[str, Tier] = Field(default_factory=dict)
    """The private tiers that deleted notes had given themselves."""


class _Row(NamedTuple):
    status: str
    old: str
    new: str
    blob: str


class Moves:
    """The moves in one repository. Raises GitError if git cannot list its commits."""

    def __init__(self, visible: VisibleFiles, prefix: str, is_private: Callable[[str], bool], deadline: float) -> None:
        """Reads new commits until `deadline`. Copies are slow to find, so only those to private places are sought."""
        home, root, self._folder = visible.home, visible.root, visible.root / prefix
        self._visible = visible
        self._git, self._lenient_git = Git(self._folder), Git(self._folder, or_nothing=True)
        self._in_project = project_paths(Repository(self._folder, prefix))
        name = f"moves-v2-{key_of(self._folder)}.json"
        self._found = (home and load_model(index_folder(home, root) / name, _Findings)) or _Findings()
        self.unsought = 0
        """How many commits added a private file whose origin there was no time to seek."""
        if self._read_new_commits(deadline) | self._find_copies(is_private, deadline) and home:
            with suppress(OSError):
                save_model(prepare_index(home, root).with_name(name), self._found)
        self.pending = frozenset(self._found.pending)
        """The older commits that there was no time for."""
        self.last_tiers = self._found.last_tiers
        self.by_old_name: dict[str, list[Move]] = defaultdict(list)
        for move in self._found.moves:
            self.by_old_name[move.old].append(move)
        self._descendants: dict[str, set[str]] = {}

    def came_after(self, commit: str, move: Move) -> bool:
        """Whether a commit is known to build on the one that made a move."""
        if move.commit not in self._descendants:
            listed = self._lenient_git.text("rev-list", "--ancestry-path", f"^{move.commit}", *_BRANCHES, "--")
            self._descendants[move.commit] = set(listed.split())
        return commit in self._descendants[move.commit]

    def removers(self, path: str) -> list[str]:
        """The commits that deleted a file, or moved it away."""
        return self._deleters.get(path, []) + [move.commit for move in self.by_old_name.get(path, ())]

    @cached_property
    def _deleters(self) -> dict[str, list[str]]:
        commits = defaultdict(list)
        for commit, paths in self._found.deleted.items():
            for path in paths:
                commits[path].append(commit)
        return commits

    def _read_new_commits(self, deadline: float) -> bool:
        tips = sorted(self._git.text("rev-list", "--no-walk", *_BRANCHES, "--").split())
        shallow = sorted(shallow_commits(self._folder))
        if shallow != self._found.shallow:
            self._found = _Findings(shallow=shallow)
        found = self._found
        if tips == found.tips and not found.pending:
            return False
        asked = "".join(f"{name}\n" for name in (*tips, *(f"^{tip}" for tip in found.tips)))
        options = "--ignore-missing", "--date-order", f"-{MAX_HISTORY_COMMITS}", "--stdin"
        found.pending[:0] = self._git.text("rev-list", *options, "--", stdin=asked).split()
        found.tips = tips
        while found.pending:
            self._read_batch(found.pending[:_BATCH])
            del found.pending[:_BATCH]
            if time.monotonic() > deadline:
                break
        return True

    def _read_batch(self, names: list[str]) -> None:
        found, gone_notes = self._found, []
        commits, is_exact = self._rows(names, "-M30%")
        for commit, rows in commits.items():
            added, deleted = ({row.old: row.blob for row in rows if row.status == status} for status in "AD")
            found.added |= {commit: added} if added else {}
            found.deleted |= {commit: deleted} if deleted else {}
            found.moves.update(Move(row.old, row.new, commit) for row in rows if row.status == "R")
            old_notes = {path: blob for path, blob in deleted.items() if NOTE.search(path)}
            for new in filter(NOTE.search, added) if old_notes else ():  # any of them may become private by itself
                found.moves.update(Move(old, new, commit) for old in _sources(new, added, old_notes, is_exact))
            gone_notes += old_notes.items()
        git = self._lenient_git if is_partial_clone(self._folder) else self._git
        blobs = git.blobs([blob for _, blob in gone_notes])
        for (path, _), data in zip(gone_notes, blobs, strict=False):
            tier = self._visible.declared_tier(path, data or b"", None, Tier.SEMI_PRIVATE)
            if tier > found.last_tiers.get(path, Tier.SEMI_PRIVATE):
                found.last_tiers[path] = tier

    def _find_copies(self, is_private: Callable[[str], bool], deadline: float) -> bool:
        """Finds where the private files came from, and where those came from. Says whether it had to look."""
        found, looked = self._found, False
        private = set(filter(is_private, {move.new for move in found.moves}.union(*found.added.values())))
        while private:
            while sources := {move.old for move in found.moves if move.new in private} - private:
                private |= sources
            wanted = [commit for commit, added in found.added.items() if not private.isdisjoint(added)]
            self.unsought = len(wanted)
            if not wanted or (looked and time.monotonic() > deadline):
                break
            self._find_sources(wanted[:_COPIES_BATCH], private)
            looked = True
        return looked

    def _find_sources(self, names: list[str], private: set[str]) -> None:
        found = self._found
        commits, is_exact = self._rows(names, "-C", "--find-copies-harder")
        once_held = defaultdict(list)  # a file may be deleted in one commit, and come back in another
        for path, blob in chain.from_iterable(map(dict.items, found.deleted.values())):
            once_held[blob].append(path)
        for commit in names:
            added, rows = found.added[commit], commits.get(commit, ())
            found.moves.update(Move(row.old, row.new, commit) for row in rows if row.status in "RC")
            for new in private.intersection(added):
                olds = once_held[added[new]] + _sources(new, added, found.deleted.get(commit, {}), is_exact)
                found.moves.update(Move(old, new, commit) for old in olds)
                del added[new]

    def _rows(self, names: list[str], *comparing: str) -> tuple[dict[str, list[_Row]], bool]:
        """The files that these commits added, deleted and moved, and whether git had the contents to compare."""
        try:
            return self._parse(log_of(self._git, names, *_RAW_LOG, *comparing)), True
        except GitError:
            if not is_partial_clone(self._folder):
                raise
        return self._parse(log_of(self._lenient_git, names, *_RAW_LOG, "--no-renames")), False  # it may lack the trees

    def _parse(self, log: str) -> dict[str, list[_Row]]:
        commits: dict[str, list[_Row]] = {}
        rows: list[_Row] = []
        fields = iter(log.split("\0"))
        for field in fields:
            if row := _ROW.match(field):
                old = self._in_project(next(fields))
                new = self._in_project(next(fields)) if row[3] in "RC" else old
                blob = row[1] if row[3] == "D" else row[2]
                if not blob.startswith(_EMPTY_BLOBS):  # all empty files are alike
                    rows.append(_Row(row[3], old, new, blob))
            elif field.strip():
                rows = commits[field.strip()] = []
        return commits


class LooseMoves:
    """The moves that no commit tells of: those not committed yet, and those to where git ignores files.

    Private files are not opened to compare them, so these are guesses. Raises GitError if git cannot tell.
    """

    def __init__(self, repository: Repository, is_private: Callable[[str], bool]) -> None:
        folder, prefix = repository
        changes = {prefix + path: change for path, change in changed_files(folder).items()}
        self._deleted = {path for path, change in changes.items() if change == "deleted"}
        self._new = [path for path, change in changes.items() if change == "new"]
        ignored = Git(folder).untracked("--ignored", "--directory")
        self._by_file_name, self._ignored = defaultdict(list), {}
        for path in self._new:
            self._by_file_name[basename(path)].append(path)
        for entry in ignored:
            if is_private(f"{prefix}{entry}*" if entry.endswith("/") else prefix + entry):
                for path in _files_at(folder, entry):
                    self._by_file_name[basename(path)].append(prefix + path)
                    self._ignored[entry, Path(path).suffix] = prefix + path

    def of(self, gone: str, is_traced: bool) -> list[str]:
        """Where a file that is gone may be now. If no commit tells, any ignored private file of its type may be it."""
        alike = [] if is_traced else [path for (_, end), path in self._ignored.items() if end == Path(gone).suffix]
        return self._by_file_name[basename(gone)] + alike + (self._new if gone in self._deleted else [])


def _sources(new: str, added: dict[str, str], deleted: dict[str, str], were_compared: bool) -> list[str]:
    """Which of a commit's deleted files a new one may be: one of the same content, else of the same name, else any."""
    same = [old for old, blob in deleted.items() if blob == added[new]]
    same = same or [old for old in deleted if basename(old) == basename(new)]
    return same if same or were_compared else list(deleted)


def _files_at(folder: Path, entry: str) -> list[str]:
    if not entry.endswith("/"):
        return [entry]
    return [
        Path(above, name).relative_to(folder).as_posix()
        for above, _, names in os.walk(folder / entry)
        for name in names
    ]
