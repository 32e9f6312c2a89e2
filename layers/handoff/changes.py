"""The uncommitted files: which of their symbols changed, and whether they still parse."""

import os
from pathlib import Path

from ...vaults.git import run_git
from ..history.versions import changed_symbols, versions_at
from ..indexing.parse_cache import Opened
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..skip_causes import SkipCause
from ..text.decoding import split_lines, storable
from ..visible_files import VisibleFiles
from ..worktree import is_work, repository_top
from .records import ChangedFile

MAX_CHANGES = 40
"""The most recently edited files are described, and the others counted."""
_NOT_CODE = ("text", "markdown", "rst", "pdf")
_CONFLICTS = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")


def uncommitted_changes(visible: VisibleFiles) -> tuple[tuple[ChangedFile, ...], int]:
    """Describes the uncommitted files, broken ones first and then the latest edited, and counts those left out."""
    statuses = _git_statuses(visible.root)
    allowed = [path for path in statuses if visible.shows(visible.tier_by_name(path)) and path == storable(path)]
    paths = sorted(allowed, key=lambda path: (-_edited_at(visible.root / path), path))[:MAX_CHANGES]
    visible.prepare(paths)
    paths = [path for path in paths if visible.view(path).state != "hidden"]
    before = _committed_versions(visible, [path for path in paths if statuses[path] != "??"])
    counts = _line_counts(visible.root, paths)
    changes = []
    for path in paths:
        old = before.get(path)
        if isinstance(old, Released) and visible.shows(old.tier):
            changes.append(_describe_change(visible, path, statuses[path], old.document, counts.get(path)))
        elif old is None or (isinstance(old, Skipped) and old.cause is not SkipCause.TIER_FRONT_MATTER):
            changes.append(_describe_change(visible, path, statuses[path], None, counts.get(path)))
    changes.sort(key=lambda change: not change.is_broken)
    return tuple(changes), len(statuses) - len(changes)


def _git_statuses(root: Path) -> dict[str, str]:
    """git's two-letter status of each uncommitted file."""
    top = repository_top(root)
    if top is None:
        return {}
    answer = run_git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", ".", top=top) or b""
    prefix = "" if top == root else f"{root.relative_to(top).as_posix()}/"
    rows = os.fsdecode(answer).split("\0")[:-1]
    return {row[3:].removeprefix(prefix).rstrip("/"): row[:2] for row in rows if is_work(top, row[3:])}


def _edited_at(file: Path) -> int:
    try:
        return file.lstat().st_mtime_ns
    except OSError:
        return 0


def _line_counts(root: Path, paths: list[str]) -> dict[str, tuple[int, int]]:
    """The lines added to and removed from each file since HEAD."""
    if not paths:
        return {}
    pathspecs = [f":(literal){path}" for path in paths]
    answer = run_git(root, "diff", "--numstat", "-z", "--no-renames", "--relative", "HEAD", "--", *pathspecs)
    rows = (row.split("\t", 2) for row in os.fsdecode(answer or b"").split("\0")[:-1])
    return {path: (int(added), int(removed)) for added, removed, path in rows if added.isdigit()}


def _committed_versions(visible: VisibleFiles, paths: list[str]) -> dict[str, Opened]:
    """The files as HEAD has them, through the same gate as any other text."""
    paths = [path for path in paths if visible.view(path).state != "opaque"]
    return versions_at(visible, "HEAD", paths)


def _describe_change(
    visible: VisibleFiles, path: str, code: str, old: Document | None, counts: tuple[int, int] | None
) -> ChangedFile:
    view = visible.view(path)
    new = view.document
    if code in _CONFLICTS:
        status = "conflict"
    elif view.state == "missing":
        status = "deleted"
    elif code[0] in "?A":
        status = "new"
    else:
        status = "changed"
    added, removed = counts or (len(split_lines(new.text)) if new else 0, 0)
    if new is None:
        return ChangedFile(path=path, status=status, added=added, removed=removed)
    error_line = new.outline.error_line
    # A grammar that stumbles over the committed file too says nothing about the edit.
    failed_before = error_line is not None and old is not None and old.outline.error_line is not None
    checked = new.kind not in _NOT_CODE and not new.outline.problem and not failed_before
    return ChangedFile(
        path=path,
        status=status,
        added=added,
        removed=removed,
        symbols=changed_symbols(old, new),
        parses=error_line is None if checked else None,
        error_line=error_line if checked else None,
    )
