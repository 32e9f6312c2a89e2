"""Which symbols differ between a commit and the working tree."""

import os
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.git import run_git
from ..history.versions import changed_symbols, versions_at
from ..parsing.outline import Document
from ..perimeter.release import Released
from ..text.decoding import split_lines, storable
from ..visible_files import VisibleFiles
from ..worktree import is_work, repository_top


class FileChange(NamedTuple):
    """What changed in one file that may be shown."""

    path: str
    symbols: list[str]
    """Changed or new."""
    removed: list[str]
    top_level: bool
    """Whether lines outside every symbol changed."""


class TreeChanges(NamedTuple):
    """The files that differ from a commit."""

    files: list[FileChange]
    left_out: int
    """How many more differ: private, not text, or past the limit."""


def changes_since(visible: VisibleFiles, commit: str, most_files: int) -> TreeChanges:
    """Compares the working tree with `commit`, new files included. Raises BadInputError outside git."""
    differing = _differing_paths(visible, commit)
    paths = [path for path in differing if visible.shows(visible.tier_by_name(path)) and path == storable(path)]
    paths = paths[:most_files]
    visible.prepare(paths)
    paths = [path for path in paths if visible.view(path).state in ("text", "missing")]
    before = versions_at(visible, commit, paths)
    files = []
    for path in paths:
        old, new = before.get(path), visible.view(path).document
        if isinstance(old, Released) and visible.shows(old.tier):
            files.append(_compare(path, old.document, new))
        elif old is None and new:
            files.append(_compare(path, None, new))
    return TreeChanges(files, len(differing) - len(files))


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
    return FileChange(path, [name for name in dict.fromkeys(touched) if name], [], top_level="" in touched)


def _differing_paths(visible: VisibleFiles, commit: str) -> list[str]:
    root, top = visible.root, repository_top(visible.root)
    if top is None:
        raise BadInputError(f"{root} is in no git repository, so what changed cannot be told; name the code instead")
    tracked = run_git(root, "diff", "--name-only", "-z", "--no-renames", "--relative", commit, "--")
    if tracked is None:  # there is no commit yet
        tracked = run_git(root, "ls-files", "-z") or b""
    untracked = run_git(root, "ls-files", "-z", "--others", "--exclude-standard") or b""
    paths = os.fsdecode(tracked + untracked).split("\0")[:-1]
    return sorted(path for path in paths if is_work(top, (root / path).relative_to(top).as_posix()))


def _compare(path: str, old: Document | None, new: Document | None) -> FileChange:
    if new is None:
        outermost = [symbol.qualified for symbol in old.outline.symbols if not symbol.depth] if old else []
        return FileChange(path, [], outermost, top_level=False)
    marked = changed_symbols(old, new)
    symbols = [name.removeprefix("+") for name in marked if not name.startswith("-")]
    removed = [name.removeprefix("-") for name in marked if name.startswith("-")]
    return FileChange(path, symbols, removed, top_level=old is None or _top_lines(old) != _top_lines(new))


def _top_lines(document: Document) -> list[str]:
    lines = split_lines(document.text)
    for symbol in document.outline.symbols:
        lines[symbol.lead - 1 : symbol.end] = [""] * (symbol.end - symbol.lead + 1)
    return [line.rstrip() for line in lines if line.strip()]
