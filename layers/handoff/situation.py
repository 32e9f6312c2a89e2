"""Gathers the state of the tree, which a handoff adds: uncommitted files, the branch's commits, the last failure.

Private files, and commits that touch one, are only counted. What was stored is held to the tiers again when shown.
"""

import time
from contextlib import suppress
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.git import GitError
from ...vaults.index.skip_causes import SkipCause
from ..git.repositories import Change, changed_files, line_counts
from ..git.worktree import own_commit_names
from ..history.commits import Commit, changed_symbols, read_commits, versions_at
from ..history.privacy import CommitGate
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..perimeter.safe_lines import untrusted_line
from ..receipts.check import ReceiptChecker
from ..text.decoding import split_lines, storable
from ..text.display import clip_to_bytes
from .records import BranchCommit, Brief, ChangedFile, Failure, Situation

_MAX_CHANGES, _MAX_COMMITS = 40, 20
"""The latest are described, and the others counted."""
_SUBJECT_BYTES, _REMARK_BYTES = 100, 120
_TRACING_SECONDS = 1
_NOT_CODE = ("text", "markdown", "rst", "pdf")


def current_situation(checker: ReceiptChecker, head: str, brief: Brief) -> Situation:
    """Describes the uncommitted files, the branch's commits and, unless the handoff is public, the last failure."""
    visible = checker.visible
    try:
        changes, unlisted = _uncommitted_changes(visible)
        commits, unlisted_commits = _own_commits(visible)
        situation = Situation(changes=changes, unlisted=unlisted, commits=commits, unlisted_commits=unlisted_commits)
    except GitError as error:
        is_secret = brief.public or visible.names_private(str(error))
        situation = Situation(git_problem="git failed" if is_secret else _remark(str(error)))
    if not brief.public:
        situation.failure = _recorded_failure(checker, brief) or brief.failure
        last = read_commits(visible.root, [head]) if brief.automatic and head else []
        situation.last_commit = next((_remark(each.subject) for each in last if CommitGate(visible).shows(each)), "")
    return situation


def situation_without_private(situation: Situation, visible: VisibleFiles) -> Situation:
    """Removes from an earlier situation what has been made private since."""
    visible.prepare(change.path for change in situation.changes)
    changes = tuple(change for change in situation.changes if visible.view(change.path).state != "hidden")
    gate = CommitGate(visible)
    commits = tuple(each for each in situation.commits if gate.shows(Commit(each.sha, 0, "", each.subject, each.paths)))
    shown = {
        "changes": changes,
        "unlisted": situation.unlisted + len(situation.changes) - len(changes),
        "commits": commits,
        "unlisted_commits": situation.unlisted_commits + len(situation.commits) - len(commits),
        "failure": situation.failure and _failure_without_private(situation.failure, visible),
    }
    return situation.model_copy(update=shown)


def brief_without_private(brief: Brief, visible: VisibleFiles) -> Brief:
    """Takes out of what was drafted whatever names a file that has been made private since."""
    places = tuple(place for place in brief.places if not visible.names_private(place))
    hidden: dict[str, object] = {"places": places}
    if len(places) < len(brief.places) or visible.names_private(f"{brief.diagnosis} {brief.reasoning}"):
        hidden |= {"diagnosis": "", "reasoning": ""}
    if brief.check and visible.names_private(brief.check.command):
        hidden["check"] = None
    return brief.model_copy(update=hidden)


def _uncommitted_changes(visible: VisibleFiles) -> tuple[tuple[ChangedFile, ...], int]:
    """Describes the uncommitted files, broken ones first and then the latest edited, and counts those left out."""
    statuses = changed_files(visible.root)
    allowed = [path for path in statuses if visible.shows(visible.tier_by_name(path)) and path == storable(path)]
    paths = sorted(allowed, key=lambda path: (-_edited_at(visible.root / path), path))[:_MAX_CHANGES]
    visible.prepare(paths)
    paths = [path for path in paths if visible.view(path).state != "hidden"]
    committed = [path for path in paths if statuses[path] != "new" and visible.view(path).state != "opaque"]
    before = versions_at(visible, "HEAD", committed)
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


def _describe_change(
    visible: VisibleFiles, path: str, status: Change, old: Document | None, counts: tuple[int, int] | None
) -> ChangedFile:
    view = visible.view(path)
    new = view.document
    if status != "conflict" and view.state == "missing":
        status = "deleted"
    elif status == "deleted":  # from git's index, but not from the disk
        status = "changed"
    added, removed = counts or (len(split_lines(new.text)) if new else 0, 0)
    change = ChangedFile(path=path, status=status, added=added, removed=removed)
    if new:
        change.symbols, error_line = changed_symbols(old, new), new.outline.error_line
        # A grammar that stumbles over the committed file too says nothing about the edit.
        failed_before = error_line is not None and old is not None and old.outline.error_line is not None
        if new.kind not in _NOT_CODE and not new.outline.problem and not failed_before:
            change.parses, change.error_line = error_line is None, error_line
    return change


def _own_commits(visible: VisibleFiles) -> tuple[tuple[BranchCommit, ...], int]:
    """Describes the newest commits of this branch that its trunk lacks, and counts those left out."""
    names = own_commit_names(visible.root, "--no-merges")
    gate = CommitGate(visible, deadline=time.monotonic() + _TRACING_SECONDS)
    shown = []
    for commit in read_commits(visible.root, names[:_MAX_COMMITS]):
        if gate.shows(commit):
            subject = clip_to_bytes(untrusted_line(commit.subject), _SUBJECT_BYTES)
            paths = sorted(gate.visible_paths(commit), key=lambda path: path.startswith("."))  # code first
            shown.append(BranchCommit(sha=commit.sha[:7], subject=subject, paths=tuple(paths)))
    return tuple(shown), len(names) - len(shown)


def _recorded_failure(checker: ReceiptChecker, brief: Brief) -> Failure | None:
    """Hooks record no piped run, so a transcript may know that one of their failures was overcome."""
    with suppress(RefusedError, OSError):
        if entry := checker.runs.last_failure():
            run, check = entry.record, brief.check
            if check and not brief.failure and run.conversation == check.conversation and entry.time <= check.until:
                return None
            when = "on this tree" if run.tree and run.tree == checker.tree else "on an earlier tree"
            failure = Failure(command=run.command, exit_code=run.exit_code, output=run.output, when=when)
            return _failure_without_private(failure, checker.visible)
    return None


def _failure_without_private(failure: Failure, visible: VisibleFiles) -> Failure | None:
    if visible.names_private(failure.command):
        return None
    return failure.model_copy(update={"output": ()}) if visible.names_private("\n".join(failure.output)) else failure


def _remark(text: str) -> str:
    return clip_to_bytes(untrusted_line(text), _REMARK_BYTES)
