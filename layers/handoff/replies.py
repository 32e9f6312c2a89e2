"""What the handoff commands answer."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from ..git.worktree import HANDOFF_FILE
from ..receipts.verdicts import DISPUTED, ReceiptReport, Verdict
from ..reply import Reply, note_lines
from ..text.display import counted, one_line
from .records import JudgedClaim
from .render import escape

EXCERPT_BYTES = 80
"""How much of an author's line a note or a listing quotes."""


class ClaimReport(BaseModel):
    """A claim with its verdict, its truth (t), indeterminacy (i) and falsity (f), and its receipts."""

    text: str
    t: float
    i: float
    f: float
    verdict: Verdict
    receipts: list[ReceiptReport]

    def lines(self) -> list[str]:
        """The verdict and the claim, then a line for each receipt."""
        lines = [f"[{self.verdict}] {escape(self.text)}"]
        for each in self.receipts:
            reason = f" ({escape(each.reason)})" if each.reason else ""
            lines.append(f"  {each.side}: {escape(each.receipt)} {each.state}{reason}")
        return lines


def claim_reports(claims: Iterable[JudgedClaim]) -> list[ClaimReport]:
    """Puts judged claims into the form that replies have."""
    reports = []
    for judged in claims:
        receipts = [ReceiptReport(**result._asdict()) for result in judged.results]
        reports.append(ClaimReport(text=judged.claim.text, receipts=receipts, **judged.admission._asdict()))
    return reports


class HandoffReply(Reply):
    """What every reply about one handoff has."""

    id: int | None = None
    """Its entry in the journal, if it has one here."""
    tokens: int
    omitted: int
    claims: list[ClaimReport]
    notes: list[str]

    def _with_claims_and_notes(self, summary: str) -> str:
        claims = [line for claim in self.claims for line in claim.lines()]
        return "\n".join([summary, *claims, *note_lines(list(map(one_line, self.notes)))])


class HandoffWritten(HandoffReply):
    """The reply to `handoff write`."""

    path: str = HANDOFF_FILE

    def as_text(self) -> str:
        """The file's size and what was dropped, then the claims."""
        summary = f"wrote {self.path}: {self.tokens} tokens, {counted(self.omitted, 'item')} omitted"
        if self.id and self.omitted:
            summary += f"; `ridgeline handoff show {self.id}` has it all"
        return self._with_claims_and_notes(summary)


class HandoffChecked(HandoffReply):
    """The reply to `handoff check`."""

    intact: bool
    from_journal: bool | None = None
    """True if the file does not show this branch's handoff, so that its record was checked."""
    damage: str | None = None
    """What is wrong with the journal. A check that cannot run in full fails."""

    def as_text(self) -> str:
        """Whether the file is intact, then the claims."""
        disputed = sum(claim.verdict in DISPUTED for claim in self.claims)
        state = f"{HANDOFF_FILE} {'matches' if self.intact else 'does not match'} its digest"
        if self.from_journal:
            state = "this branch's handoff is in the journal"
        return self._with_claims_and_notes(
            f"{state}; {counted(len(self.claims), 'claim')}, {disputed} refuted or contested"
        )

    def exit_code(self) -> int:
        """1 if the file was edited, the journal is damaged, or a claim is refuted or contested."""
        return int(not self.intact or bool(self.damage) or any(claim.verdict in DISPUTED for claim in self.claims))


class HandoffResumed(HandoffReply):
    """The reply to `handoff resume` and `handoff show`."""

    text: str
    command: list[str] | None = None
    """What starts the next agent, once a person has allowed it. The caller runs it."""

    def as_text(self) -> str:
        """The handoff, then any notes."""
        return "\n".join([self.text.rstrip("\n"), *note_lines(list(map(one_line, self.notes)))])


class HandoffSummary(BaseModel):
    """One handoff in a listing."""

    id: int
    title: str
    goal: str


class HandoffList(Reply):
    """The reply to `handoff list`."""

    handoffs: list[HandoffSummary]
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """One line for each handoff."""
        lines = [f"{each.id}  {escape(each.title)}  {escape(each.goal)}".rstrip() for each in self.handoffs]
        lines = lines or ["no handoff has been written here; `ridgeline handoff write --auto` drafts one"]
        return "\n".join([*lines, *note_lines(list(map(one_line, self.notes)))])
