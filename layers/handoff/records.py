"""What a handoff holds, and how the journal keeps it. A claim, its receipts' results and its verdict stay apart."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from ...vaults.journal.store import Record
from ..perimeter.safe_lines import Redacted
from ..receipts.verdicts import DISPUTED, Admission, ReceiptResult


class ChangedFile(BaseModel):
    """An uncommitted file."""

    path: str
    status: Literal["changed", "new", "deleted", "conflict"]
    added: int = 0
    removed: int = 0
    symbols: tuple[str, ...] = ()
    """Those that changed; `+` before a new one and `-` before one that is gone."""
    parses: bool | None = None
    """None where that was not checked."""
    error_line: int | None = None

    @property
    def is_broken(self) -> bool:
        """Whether it has a syntax error or a merge conflict."""
        return self.parses is False or self.status == "conflict"


class BranchCommit(BaseModel):
    """A commit that the branch has and its trunk lacks."""

    sha: str
    subject: str
    paths: tuple[str, ...] = ()


class Failure(BaseModel):
    """A command that failed, with the end of its output."""

    command: Redacted
    exit_code: int
    output: tuple[Redacted, ...]
    when: str
    """On which tree it ran, in words."""
    verdict: str = ""
    """How it is known to have failed, if not by its exit code."""


class Check(BaseModel):
    """The command that checks the work, and how it last ended, as a transcript tells it."""

    command: Redacted
    result: Redacted
    conversation: str = ""
    until: float = 0
    """The transcript told of all that conversation's runs up to this time."""


class Situation(BaseModel):
    """The state of the working tree, which a handoff adds because its author would forget to."""

    changes: tuple[ChangedFile, ...] = ()
    unlisted: int = 0
    """Uncommitted files that are private, or past the limit."""
    git_problem: Redacted = ""
    """Why the changes are unknown, if git could not tell them."""
    failure: Failure | None = None
    last_commit: Redacted = ""
    commits: tuple[BranchCommit, ...] = ()
    """Newest first."""
    unlisted_commits: int = 0


class Statement(Record):
    """What claims and traps have in common: a sentence, and where it was said."""

    text: Redacted
    branch: str = ""
    commit: str = ""
    conversation: str | None = None


class Trap(Statement):
    """A warning of something that would catch the next agent out."""

    KIND = "trap"
    TEXT = ("text",)


class Claim(Statement):
    """Something that the author holds to be true, with receipts for and against it."""

    KIND = "claim"
    TEXT = ("text", "supporting", "opposing")

    confidence: float | None = None
    supporting: tuple[Redacted, ...] = ()
    opposing: tuple[Redacted, ...] = ()
    pins: dict[str, str] = Field(default_factory=dict)
    """For each symbol receipt, a digest of the body when the claim was made."""
    seq: int = Field(default=0, exclude=True)
    """Its entry, once it has one. A later handoff that carries it on refers to the same entry."""


class Evidence(Record):
    """The results of checking a claim's receipts.

    It is appended, with a `Ruling`, when the claim is made and whenever a check finds something else.
    """

    KIND = "evidence"
    TEXT = ("results",)

    claim: int
    results: tuple[ReceiptResult, ...]
    unparsed: bool
    """It cites code that did not parse."""


class Ruling(Record):
    """The verdict that a claim got from its evidence."""

    KIND = "verdict"
    TEXT = ()

    claim: int
    admission: Admission


class Brief(BaseModel):
    """What the author says, or what was drafted in the author's place."""

    goal: Redacted = ""
    constraints: tuple[Redacted, ...] = ()
    next_actions: tuple[Redacted, ...] = ()
    rejected: tuple[Redacted, ...] = ()
    traps: tuple[Redacted, ...] = ()
    claims: tuple[Claim, ...] = ()
    reasoning: Redacted = ""
    failure: Failure | None = None
    """One that only a transcript tells of."""
    places: tuple[Redacted, ...] = ()
    """Targets for `read`, each with a word on what was done there."""
    check: Check | None = None
    diagnosis: Redacted = ""
    finished: bool = False
    kept: tuple[Redacted, ...] = ()
    """The constraints of the handoff before it that its author did not repeat."""
    dropped: int = 0
    """How many constraints and rejected approaches of the handoff before it are not carried on."""
    automatic: bool = False
    public: bool = False


class Handoff(Record):
    """A written handoff, as the journal keeps it: untrimmed, with the digest of its file."""

    KIND = "handoff"
    TEXT = ("title", "brief", "situation")
    ON_FORGET = "blank"

    title: str
    digest: str
    brief: Brief
    """Without its claims and traps, which have entries of their own."""
    claims: tuple[int, ...]
    traps: tuple[int, ...]
    situation: Situation
    branch: str
    commit: str
    tree: str
    follows_finished: str = ""
    """The digest of the handoff before it, if that one's file had been deleted, which says that its work is done."""


@dataclass(frozen=True)
class JudgedClaim:
    """A claim with its receipts' results and its verdict, as they are now."""

    claim: Claim
    results: tuple[ReceiptResult, ...]
    admission: Admission
    unparsed: bool
    """It cites code that does not parse."""

    @property
    def is_disputed(self) -> bool:
        """Whether it is refuted or contested."""
        return self.admission.verdict in DISPUTED


class PendingHandoff(Record):
    """A handoff that waits in the working tree, since the journal could not be written."""

    KIND = "handoff"

    handoff: Handoff
    """Its brief still has the traps. Its `claims` are entry numbers as far as there are any, and else 0."""
    judged: tuple[JudgedClaim, ...]
    conversation: str | None
    track: bool

    def numbered_claims(self) -> list[JudgedClaim]:
        """The judged claims, with the entry numbers of those that were carried on."""
        pairs = zip(self.judged, self.handoff.claims, strict=False)
        return [replace(each, claim=each.claim.model_copy(update={"seq": seq})) for each, seq in pairs]


class Draft(BaseModel):
    """A brief that was drafted from a conversation, with the agent and the time that it came from."""

    format: Literal[1] = 1
    brief: Brief
    client: str
    time: float


@dataclass(frozen=True)
class HandoffMemories:
    """What the project's memory adds. It is looked up afresh each time and never stored with a handoff."""

    invariants: tuple[str, ...] = ()
    memories: tuple[str, ...] = ()
    """Both have the most important first."""
