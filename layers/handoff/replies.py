"""What the handoff commands answer."""

from pydantic import BaseModel

from ..receipts.verdicts import DISPUTED, Side, State, Verdict
from ..reply import Reply, note_lines
from ..text.escapes import one_line
from ..text.phrases import counted
from ..worktree import HANDOFF_FILE
from .records import JudgedClaim
from .render import escaped


class ReceiptReport(BaseModel):
    side: Side
    receipt: str
    state: State
    reason: str


class ClaimReport(BaseModel):
    text: str
    t: float
    i: float
    f: float
    verdict: Verdict
    receipts: list[ReceiptReport]

    @classmethod
    def of(cls, judged: JudgedClaim) -> "ClaimReport":
        receipts = [ReceiptReport(**result._asdict()) for result in judged.results]
        return cls(text=judged.claim.text, receipts=receipts, **judged.admission._asdict())

    def lines(self) -> list[str]:
        return [f"[{self.verdict}] {escaped(self.text)}"] + [
            f"  {each.side}: {escaped(each.receipt)} {each.state}" + f" ({escaped(each.reason)})" * bool(each.reason)
            for each in self.receipts
        ]


class HandoffReply(Reply):
    id: int | None = None
    """Its entry in the journal, if it has one here."""
    tokens: int
    omitted: int
    claims: list[ClaimReport]
    notes: list[str]

    def _under(self, first: str) -> str:
        claims = [line for claim in self.claims for line in claim.lines()]
        return "\n".join([first, *claims, *note_lines(list(map(one_line, self.notes)))])


class HandoffWritten(HandoffReply):
    path: str = HANDOFF_FILE

    def as_text(self) -> str:
        record = f"; `ridgeline handoff show {self.id}` has it all" * bool(self.id and self.omitted)
        return self._under(f"wrote {self.path}: {self.tokens} tokens, {counted(self.omitted, 'item')} omitted{record}")


class HandoffChecked(HandoffReply):
    intact: bool
    damage: str | None = None
    """What is wrong with the journal. A check that cannot run in full fails."""

    def as_text(self) -> str:
        disputed = sum(claim.verdict in DISPUTED for claim in self.claims)
        state = "matches its digest" if self.intact else "does not match its digest"
        return self._under(
            f"{HANDOFF_FILE} {state}; {counted(len(self.claims), 'claim')}, {disputed} refuted or contested"
        )

    def exit_code(self) -> int:
        return int(not self.intact or bool(self.damage) or any(claim.verdict in DISPUTED for claim in self.claims))


class HandoffResumed(HandoffReply):
    text: str
    command: list[str] | None = None
    """What starts the next agent, once a person has allowed it. The caller runs it."""

    def as_text(self) -> str:
        return "\n".join([self.text.rstrip("\n"), *note_lines(list(map(one_line, self.notes)))])


class HandoffSummary(BaseModel):
    id: int
    title: str
    goal: str


class HandoffList(Reply):
    handoffs: list[HandoffSummary]

    def as_text(self) -> str:
        lines = [f"{each.id}  {escaped(each.title)}  {escaped(each.goal)}".rstrip() for each in self.handoffs]
        return "\n".join(lines) or "no handoff has been written here; `ridgeline handoff write --auto` drafts one"
