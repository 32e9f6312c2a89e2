"""Judges a handoff's claims against the tree, and gathers the tree's state: changed files and the last failure."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.git import GitError
from ...vaults.index.skip_causes import SkipCause
from ..git.repositories import changed_files, line_counts
from ..git.worktree import GitPosition
from ..history.commits import Commit, read_commits
from ..history.privacy import CommitGate
from ..history.versions import changed_symbols, versions_at
from ..indexing.parse_cache import Opened
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..perimeter.safe_lines import untrusted_line
from ..receipts.check import ReceiptChecker
from ..receipts.runs import last_failure
from ..receipts.verdicts import admit
from ..text.decoding import split_lines, storable
from ..text.display import clip_to_bytes
from .branch import own_commits
from .records import Brief, ChangedFile, Claim, Failure, JudgedClaim, Situation

# The uncommitted files: which of their symbols changed, and whether they still parse.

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


# Judges a handoff's claims against the tree, and gathers the tree's state: changed files and the last failure.


def pin_claims(checker: ReceiptChecker, claims: Iterable[Claim]) -> tuple[Claim, ...]:
    """Readies new claims for storing: one spelling for their receipts, and a digest of each cited symbol's body."""
    claims = tuple(claims)
    _prepare(checker, claims)

    def pin(claim: Claim) -> Claim:
        supporting = tuple(map(checker.normalize, claim.supporting))
        opposing = tuple(map(checker.normalize, claim.opposing))
        pins = checker.pins(supporting + opposing)
        return claim.model_copy(update={"supporting": supporting, "opposing": opposing, "pins": pins})

    return tuple(claim if claim.seq else pin(claim) for claim in claims)


def judge_claims(checker: ReceiptChecker, claims: tuple[Claim, ...]) -> tuple[JudgedClaim, ...]:
    """Checks each claim's receipts against the tree as it is now, and gives it a verdict."""
    _prepare(checker, claims)
    judged = []
    for claim in claims:
        results = [checker.check("for", receipt, claim.pins) for receipt in claim.supporting]
        results += [checker.check("against", receipt, claim.pins) for receipt in claim.opposing]
        distinct = tuple(dict.fromkeys(results))
        judged.append(JudgedClaim(claim, distinct, admit(distinct), checker.cites_unparsed(claim.supporting)))
    return tuple(judged)


def current_situation(checker: ReceiptChecker, position: GitPosition, brief: Brief) -> Situation:
    """Describes the uncommitted files, the branch's commits and, unless the handoff is public, the last failure."""
    try:
        changes, unlisted = uncommitted_changes(checker.visible)
        commits, unlisted_commits = own_commits(checker.visible)
        situation = Situation(changes=changes, unlisted=unlisted, commits=commits, unlisted_commits=unlisted_commits)
    except GitError as error:
        is_secret = brief.public or checker.visible.names_private(str(error))
        situation = Situation(git_problem="git failed" if is_secret else clip_to_bytes(untrusted_line(str(error)), 120))
    if brief.public:
        return situation
    failure = _recorded_failure(checker, position, brief) or brief.failure
    last_commit = _last_subject(checker, position) if brief.automatic else ""
    return situation.model_copy(update={"failure": failure, "last_commit": last_commit})


def hide_private(checker: ReceiptChecker, situation: Situation) -> Situation:
    """Removes from an earlier situation what has been made private since."""
    visible, failure = checker.visible, situation.failure
    visible.prepare(change.path for change in situation.changes)
    changes = tuple(change for change in situation.changes if visible.view(change.path).state != "hidden")
    unlisted = situation.unlisted + len(situation.changes) - len(changes)
    failure = failure and _without_private(checker, failure)
    gate = CommitGate(visible)
    commits = tuple(each for each in situation.commits if gate.shows(Commit(each.sha, 0, "", each.subject, each.paths)))
    unlisted_commits = situation.unlisted_commits + len(situation.commits) - len(commits)
    files = {"changes": changes, "unlisted": unlisted, "commits": commits, "unlisted_commits": unlisted_commits}
    return situation.model_copy(update={**files, "failure": failure})


def _last_subject(checker: ReceiptChecker, position: GitPosition) -> str:
    for commit in read_commits(checker.visible.root, position.commit.split()) or []:
        if CommitGate(checker.visible).shows(commit):
            return clip_to_bytes(untrusted_line(commit.subject), 120)
    return ""


def _recorded_failure(checker: ReceiptChecker, position: GitPosition, brief: Brief) -> Failure | None:
    """Hooks record no piped run, so a transcript may know that one of their failures was overcome."""
    with suppress(RefusedError, OSError):
        if entry := last_failure(checker.journal, position, checker.tree):
            run, check = entry.record, brief.check
            if check and not brief.failure and run.conversation == check.conversation and entry.time <= check.until:
                return None
            when = "on this tree" if run.tree and run.tree == checker.tree else "on an earlier tree"
            failure = Failure(command=run.command, exit_code=run.exit_code, output=run.output, when=when)
            return _without_private(checker, failure)
    return None


def _without_private(checker: ReceiptChecker, failure: Failure) -> Failure | None:
    if checker.visible.names_private(failure.command):
        return None
    private = checker.visible.names_private("\n".join(failure.output))
    return failure.model_copy(update={"output": ()}) if private else failure


def _prepare(checker: ReceiptChecker, claims: tuple[Claim, ...]) -> None:
    checker.prepare(receipt for claim in claims for receipt in claim.supporting + claim.opposing)
