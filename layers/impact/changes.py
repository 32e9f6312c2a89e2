"""Which symbols differ between a commit and the working tree."""

import os
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.git import run_git
from ..history.versions import changed_symbols, versions_at
from ..parsing.outline import Document, Symbol
from ..perimeter.release import Released
from ..text.decoding import split_lines, storable
from ..visible_files import VisibleFiles
from ..worktree import git_problem, is_work, repository_top


class FileChange(NamedTuple):
    """What changed in one file that may be shown."""

    path: str
    symbols: list[str]
    """Changed or new."""
    removed: list[str]
    top_level: bool
    """Whether lines outside every symbol changed."""
    holders: dict[str, str]
    """For each piece of data that no code uses by its own name, the symbol that holds it. Empty at the top level."""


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
        return FileChange(path, list(dict.fromkeys(named + members)), [], top_level=False, holders=_holders(document))
    lines = split_lines(document.text)
    owners = [""] * len(lines)
    for symbol in symbols:  # an inner one comes later, and so wins
        owners[symbol.lead - 1 : symbol.end] = [symbol.qualified] * (symbol.end - symbol.lead + 1)
    touched = [owners[index] for index in range(len(lines))[start - 1 : end] if lines[index].strip()]
    names = [name for name in dict.fromkeys(touched) if name]
    return FileChange(path, names, [], top_level="" in touched, holders=_holders(document))


def _differing_paths(visible: VisibleFiles, commit: str) -> list[str]:
    root, top = visible.root, repository_top(visible.root)
    if top is None:
        raise BadInputError(f"{root} is in no git repository, so what changed cannot be told; name the code instead")
    # `diff` would list every file that was only touched or copied, so `status` speaks for the working tree.
    status = run_git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", ".")
    if status is None:
        raise BadInputError(f"what changed in {root} cannot be told; {git_problem(root) or 'git status failed'}")
    committed = run_git(root, "diff", "--name-only", "-z", "--no-renames", commit, "HEAD", "--", ".") or b""
    paths = {entry[len("XY ") :] for entry in _entries(status)} | set(_entries(committed))
    return sorted((top / path).relative_to(root).as_posix() for path in paths if is_work(top, path))


def _entries(printed: bytes) -> list[str]:
    return os.fsdecode(printed).split("\0")[:-1]


def _compare(path: str, old: Document | None, new: Document | None) -> FileChange:
    if new is None:
        outermost = [symbol.qualified for symbol in old.outline.symbols if not symbol.depth] if old else []
        return FileChange(path, [], outermost, top_level=False, holders={})
    marked = changed_symbols(old, new)
    symbols = [name.removeprefix("+") for name in marked if not name.startswith("-")]
    removed = [name.removeprefix("-") for name in marked if name.startswith("-")]
    top_level = old is None or _top_lines(old) != _top_lines(new)
    holders = _holders(old) | _holders(new) if old else _holders(new)
    return FileChange(path, symbols, removed, top_level, holders)


def _top_lines(document: Document) -> list[str]:
    lines = split_lines(document.text)
    for symbol in document.outline.symbols:
        lines[symbol.lead - 1 : symbol.end] = [""] * (symbol.end - symbol.lead + 1)
    return [line.rstrip() for line in lines if line.strip()]


def _holders(document: Document) -> dict[str, str]:
    """A class's field is used by its own name. A key of a literal, or an attribute in Terraform, is not."""
    holders: dict[str, str] = {}
    enclosing: list[Symbol] = []
    for symbol in document.outline.symbols:
        del enclosing[symbol.depth :]
        owner = enclosing[-1].qualified if enclosing else ""
        in_class = document.kind != "hcl" and any(each.kind == "class" for each in enclosing)
        if symbol.kind in ("field", "key") and not (in_class and enclosing[-1].kind != "field"):
            holders[symbol.qualified] = holders.get(owner, owner)
        enclosing.append(symbol)
    return holders
