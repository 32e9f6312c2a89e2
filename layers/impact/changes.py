"""Which symbols differ between a commit and the working tree, and which files changed with them before."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.git import Git
from ..git.repositories import by_owner, changed_files, repositories_in
from ..git.worktree import repository_top
from ..history.commits import changed_symbols, versions_at
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..redaction.redact import MARK
from ..text.decoding import split_lines, storable

_COMMITS_SEARCHED, _COMMITS_COMPARED, _MOST_PATHS = 2000, 100, 20
_WIDEST_COMMIT = 30
"""A commit of more files than this says little of which belong together."""


class FileChange(NamedTuple):
    """What changed in one file that may be shown."""

    path: str
    symbols: list[str]
    """Changed or new."""
    removed: list[str]
    top_level: bool
    """Whether lines outside every symbol changed."""
    doubt: str = ""
    """Why more may have changed than that."""
    doubted: tuple[str, ...] = ()
    """The symbols that may have. An empty name is the top level."""


class TreeChanges(NamedTuple):
    """The files that differ from a commit."""

    files: list[FileChange]
    unread: list[str]
    """Those that were not compared: not text, or past the limit."""
    private: list[str]
    """Those that must not be named."""

    @property
    def left_out(self) -> int:
        """How many files differ beside `files`."""
        return len(self.unread) + len(self.private)


def changes_since(visible: VisibleFiles, commit: str, most_files: int) -> TreeChanges:
    """Compares the working tree with `commit`, new files and submodules included. Raises BadInputError outside git."""
    differing = changed_files(visible.root, commit)
    if not differing and repository_top(visible.root) is None and not repositories_in(visible.root):
        raise BadInputError(
            f"{visible.root} is in no git repository, so what changed cannot be told; name the code instead"
        )
    return _compare_all(visible, commit, list(differing), most_files)


def changes_of_branch(visible: VisibleFiles, base: str, most_files: int) -> TreeChanges:
    """All that differs from where HEAD parted from `base`. In a folder of clones, each that has `base` is compared."""
    root, base = visible.root, re.sub(r"\.\.\.?(?:HEAD|@)?\Z", "", base)  # `main...HEAD`, as `git diff` takes it
    if ".." in base:
        raise BadInputError(f"{base[:100]} is a range; give one branch or commit, which is compared with HEAD")
    if repository_top(root):
        return changes_since(visible, parting_commit(root, base), most_files)
    found = repositories_in(root)
    clones = [
        each for each in found if not any(each != outer and each.prefix.startswith(outer.prefix) for outer in found)
    ]
    commits = [_merge_base(clone.folder, base) for clone in clones]
    if not any(commits):
        raise _unknown_base(base)
    whole = TreeChanges([], [], [])
    for clone, commit in zip(clones, commits, strict=True):
        paths = [clone.prefix + path for path in changed_files(clone.folder, commit or "HEAD")]
        for gathered, more in zip(whole, _compare_all(visible, commit or "HEAD", paths, most_files), strict=True):
            gathered.extend(more)  # pyright: ignore[reportArgumentType]
    return whole


def parting_commit(root: Path, base: str) -> str:
    """Where HEAD parted from `base`, so that what `base` has gained since is no part of the change."""
    if commit := _merge_base(root, base):
        return commit
    raise _unknown_base(base)


def changed_together(root: Path, paths: list[str]) -> dict[str, float]:
    """For each file, the share of the latest commits to some of `paths` that changed it too. Empty without history."""
    shares = {}
    for owner, owned in by_owner(root, paths[:_MOST_PATHS]).items():
        options = "-z", "--name-only", "--full-diff", "--no-renames", "--no-merges", "--relative", "--format=%x00/"
        commits = "--ignore-missing", f"-{_COMMITS_COMPARED}", "HEAD", f"^HEAD~{_COMMITS_SEARCHED}"
        pathspecs = [f":(literal){owner.inside(path)}" for path in owned]
        git = Git(owner.folder, or_nothing=True)
        log = os.fsdecode(git.output("log", *options, *commits, "--", *pathspecs)) if repository_top(git.folder) else ""
        changed = [each.lstrip("\n").split("\0")[:-1] for each in log.split("\0/\0")]
        changed = [files for files in changed if 0 < len(files) <= _WIDEST_COMMIT]
        counts = Counter(path for files in changed for path in files)
        shares |= {owner.prefix + path: count / (len(changed) + 1) for path, count in counts.items()}
    return shares


def supposed_change(path: str, document: Document, named: list[str], start: int, end: int | None) -> FileChange:
    """The change of the named symbols, with all that is in them. Without any, of the lines from `start` to `end`."""
    symbols = document.outline.symbols
    if named:
        inside = tuple(f"{name}." for name in named)
        members = [symbol.qualified for symbol in symbols if symbol.qualified.startswith(inside)]
        return FileChange(path, list(dict.fromkeys(named + members)), [], top_level=False)
    lines = split_lines(document.text)
    owners = [""] * len(lines)
    for symbol in symbols:  # an inner one comes later, and so wins
        owners[symbol.lead - 1 : symbol.end] = [symbol.qualified] * (symbol.end - symbol.lead + 1)
    touched = [owners[index] for index in range(len(lines))[start - 1 : end] if lines[index].strip()]
    names = [name for name in dict.fromkeys(touched) if name]
    return FileChange(path, names, [], top_level="" in touched)


def _merge_base(folder: Path, base: str) -> str:
    git = Git(folder)
    commit = git.commit_named(base)
    return commit and git.text("merge-base", commit, "HEAD")


def _unknown_base(base: str) -> BadInputError:
    return BadInputError(f"{base} names no commit that shares history with HEAD; give a branch, a tag or a hash")


def _compare_all(visible: VisibleFiles, commit: str, differing: list[str], most_files: int) -> TreeChanges:
    named = [path for path in differing if visible.shows(visible.tier_by_name(path)) and path == storable(path)]
    visible.prepare(named[:most_files])
    paths = [path for path in named[:most_files] if visible.view(path).state in ("text", "missing")]
    before = versions_at(visible, commit, paths)
    files, private = [], set(differing) - set(named)
    for path in paths:
        old, new = before.get(path), visible.view(path).document
        was_closed = isinstance(old, Skipped) and old.cause.is_do_not_extract
        if was_closed or (isinstance(old, Released) and not visible.shows(old.tier)):
            private.add(path)
        elif isinstance(old, Released) or (old is None and new):
            files.append(_compare(path, old.document if old else None, new))
    unread = set(named) - private - {file.path for file in files}
    private.update(filter(visible.is_private, unread))
    return TreeChanges(files, sorted(unread - private), sorted(private))


def _compare(path: str, old: Document | None, new: Document | None) -> FileChange:
    if new is None:
        outermost = [symbol.qualified for symbol in old.outline.symbols if not symbol.depth] if old else []
        return FileChange(path, [], outermost, top_level=False)
    marked = changed_symbols(old, new)
    symbols = [name.removeprefix("+") for name in marked if not name.startswith("-")]
    removed = [name.removeprefix("-") for name in marked if name.startswith("-")]
    change = FileChange(path, symbols, removed, top_level=old is None or _top_lines(old) != _top_lines(new))
    everything = (
        "",
        *dict.fromkeys(each.qualified for version in (old, new) if version for each in version.outline.symbols),
    )
    if new.outline.error_line is not None or new.outline.problem:
        return change._replace(doubt="it could not be parsed whole", doubted=everything)
    if old and MARK in new.text and MARK in old.text:
        lines = [number for number, line in enumerate(split_lines(new.text), 1) if MARK in line]
        holders = [supposed_change(path, new, [], line, line) for line in lines]
        doubted = tuple(dict.fromkeys(name for each in holders for name in each.symbols or [""]))
        return change._replace(doubt="a redacted value in it may have changed", doubted=doubted)
    if not marked and not change.top_level:  # the order of definitions, a directive in a comment, or the file's mode
        return change._replace(doubt="it changed, but in none of its symbols", doubted=everything)
    return change


def _top_lines(document: Document) -> list[str]:
    lines = split_lines(document.text)
    for symbol in document.outline.symbols:
        lines[symbol.lead - 1 : symbol.end] = [""] * (symbol.end - symbol.lead + 1)
    return [line.rstrip() for line in lines if line.strip()]
