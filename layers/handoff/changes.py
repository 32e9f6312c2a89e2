"""The uncommitted files: which of their symbols changed, and whether they still parse."""

from pathlib import Path

from ..history.versions import changed_symbols, versions_at
from ..indexing.parse_cache import Opened
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..repositories import changed_files, line_counts
from ..skip_causes import SkipCause
from ..text.decoding import split_lines, storable
from ..visible_files import VisibleFiles
from .records import ChangedFile

MAX_CHANGES = 40
"""The most recently edited files are described, and the others counted."""
_NOT_CODE = ("text", "markdown", "rst", "pdf")


def uncommitted_changes(visible: VisibleFiles) -> tuple[tuple[ChangedFile, ...], int]:
    """Describes the uncommitted files, broken ones first and then the latest edited, and counts those left out.

    Raises GitError if git cannot tell.
    """
    statuses = changed_files(visible.root)
    allowed = [path for path in statuses if visible.shows(visible.tier_by_name(path)) and path == storable(path)]
    paths = sorted(allowed, key=lambda path: (-_edited_at(visible.root / path), path))[:MAX_CHANGES]
    visible.prepare(paths)
    paths = [path for path in paths if visible.view(path).state != "hidden"]
    before = _committed_versions(visible, [path for path in paths if statuses[path] != "new"])
    counts = line_counts(visible.root, paths)
    changes = []
    for path in paths:
        old = before.get(path)
        if isinstance(old, Released) and visible.shows(old.tier):
            changes.append(_describe_change(visible, path, statuses[path], old.document, counts.get(path)))
        elif old is None or (isinstance(old, Skipped) and old.cause is not SkipCause.TIER_FRONT_MATTER):
            changes.append(_describe_change(visible, path, statuses[path], None, counts.get(path)))
    changes.sort(key=lambda change: not change.is_broken)
    return tuple(changes), len(statuses) - len(changes)


def _edited_at(file: Path) -> int:
    try:
        return file.lstat().st_mtime_ns
    except OSError:
        return 0


def _committed_versions(visible: VisibleFiles, paths: list[str]) -> dict[str, Opened]:
    """The files as HEAD has them, through the same gate as any other text."""
    paths = [path for path in paths if visible.view(path).state != "opaque"]
    return versions_at(visible, "HEAD", paths)


def _describe_change(
    visible: VisibleFiles, path: str, code: str, old: Document | None, counts: tuple[int, int] | None
) -> ChangedFile:
    view = visible.view(path)
    new = view.document
    if code == "conflict":
        status = "conflict"
    elif view.state == "missing":
        status = "deleted"
    elif code == "new":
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
