"""Judges a handoff's claims against the tree, and gathers the tree's state: changed files and the last failure."""

from collections.abc import Iterable
from contextlib import suppress

from ...vaults.errors import RefusedError
from ...vaults.git import GitError
from ..history.commits import Commit, read_commits
from ..history.privacy import CommitGate
from ..perimeter.safe_lines import untrusted_line
from ..receipts.check import ReceiptChecker
from ..receipts.runs import last_failure
from ..receipts.verdicts import admit
from ..text.phrases import clip_to_bytes
from ..worktree import GitPosition
from .branch import own_commits
from .changes import uncommitted_changes
from .records import Brief, Claim, Failure, JudgedClaim, Situation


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
