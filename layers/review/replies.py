"""What the `review` commands print: the brief, the claims once both reviews are in, and what is owed next."""

from pydantic import BaseModel, Field

from ..answers.pointers import CitedMemory, memory_lines
from ..impact.reply import Impact
from ..receipts.verdicts import ReceiptReport, Verdict
from ..reply import Reply, note_lines, safe_lines
from ..text.display import counted, one_line, to_json
from .records import REVIEWERS, ChangedCode, DebatedClaim, Phase, Review, Stance, Standing

_FILES_LISTED = 40
_CLAIM_FORM = '{"claims": [{"text": "THE FLAW", "for": ["fails:COMMAND", "symbol:PATH#NAME"]}]}'


class Reviewer(BaseModel):
    """One side of a review."""

    actor: str
    round: int
    owes: list[int]
    """The numbers of the claims that it has yet to answer."""
    flags: list[str]


class Progress(Reply):
    """How far a review has come. It holds no claim, so it may be shown at any time."""

    id: str
    phase: Phase
    summary: str
    reviewers: list[Reviewer]
    notes: list[str]

    def as_text(self) -> str:
        """What happened, and what comes next."""
        return safe_lines(self.summary, *self.next_steps(), *note_lines(self.notes))

    def next_steps(self) -> list[str]:
        """Who has to do what."""
        if self.phase is Phase.BLIND:
            return [f"{len(self.reviewers)} of {REVIEWERS} reviews are in; neither is shown until both are"]
        if self.phase is Phase.FINISHED:
            return [f"the review is finished: `ridgeline review show {self.id}`"]
        return [
            f"{each.actor} owes round {each.round} on {', '.join(map(str, each.owes))}: `ridgeline review respond "
            f"{self.id} CLAIM concede|rebut|carry --actor {each.actor} [--receipt RECEIPT] [--reason TEXT]`"
            for each in self.reviewers
            if each.owes
        ]


class ShownAnswer(BaseModel):
    """The other reviewer's position on a claim, in one round."""

    round: int
    actor: str
    answer: Stance
    reason: str
    receipts: tuple[str, ...]


class ShownClaim(BaseModel):
    """A claim, with its verdict, its receipts and the answers to it."""

    number: int
    actor: str
    text: str
    confidence: float | None
    standing: Standing
    disputed: bool
    conceded: bool
    verdict: Verdict
    t: float
    i: float
    f: float
    receipts: list[ReceiptReport]
    answers: list[ShownAnswer]

    def lines(self) -> list[str]:
        """Both positions. The reviewers' words stand in quotes, so that they cannot pass for a verdict."""
        marks = [self.standing, *(["disputed"] if self.disputed else []), *(["conceded"] if self.conceded else [])]
        lines = [f"{self.number}. {', '.join(marks)} ({self.verdict}) {self.actor}: {to_json(self.text)}"]
        for each in self.receipts:
            lines.append(f"   {each.side}, {each.state}: {each.receipt}" + (f" ({each.reason})" if each.reason else ""))
        for each in self.answers:
            reason = f" {to_json(each.reason)}" if each.reason else ""
            lines.append(f"   round {each.round}, {each.actor}: {each.answer}{reason}")
        return lines


class ShownReview(Progress):
    """The reply to `review open` and `review show`."""

    author: str
    branch: str
    base: str
    fingerprint: str
    out_of_date: bool
    worktree: str | None = None
    changed: list[ChangedCode] = Field(default_factory=list)
    impact: Impact | None = None
    memories: list[CitedMemory] = Field(default_factory=list)
    claims: list[ShownClaim] | None = None
    """None until both reviews are in."""
    receipt: ReceiptReport

    def as_text(self) -> str:
        """The brief while a review is missing, and then the claims."""
        lines = [self.summary, *(self._brief() if self.claims is None else self._findings(self.claims))]
        if not self.out_of_date and self.phase is not Phase.FINISHED:
            lines += self.next_steps()
        return "\n".join(map(one_line, lines + note_lines(self.notes)))

    def _brief(self) -> list[str]:
        if self.out_of_date:
            return []
        lines = [f"the change is in {self.worktree}; `git diff {self.base[:12]}` there shows all but untracked files"]
        for file in self.changed[:_FILES_LISTED]:
            names = ", ".join([*file.symbols, *(f"{name} (removed)" for name in file.removed)])
            lines.append(f"  {file.path}: {names}" if names else f"  {file.path}")
        if len(self.changed) > _FILES_LISTED:
            lines.append(f"  and {len(self.changed) - _FILES_LISTED} more in --json")
        if self.impact:
            lines += [line for line in self.impact.as_text().split("\n") if not line.startswith("changed: ")]
        return [
            *lines,
            *"\n".join(memory_lines(self.memories)).splitlines(),
            f"to review, edit nothing, and pipe {_CLAIM_FORM} to `ridgeline review submit {self.id} --actor NAME "
            '--from -`; {"claims": []} says that no flaw was found',
            "only a command that `ridgeline run` recorded on these files can uphold a claim",
        ]

    def _findings(self, claims: list[ShownClaim]) -> list[str]:
        lines = []
        for reviewer in self.reviewers:
            own = [claim for claim in claims if claim.actor == reviewer.actor]
            flags = f" [{', '.join(reviewer.flags)}]" if reviewer.flags else ""
            lines.append(f"{reviewer.actor}{flags}: {counted(len(own), 'claim') if own else 'no flaw found'}")
            lines += [line for claim in own for line in claim.lines()]
        return [*lines, f"receipt {self.receipt.receipt}, {self.receipt.state}: {self.receipt.reason}"]


def progress_of(review: Review, summary: str, notes: list[str] | None = None) -> Progress:
    """Says who has submitted, and who owes which answers."""
    reviewers = [
        Reviewer(
            actor=name,
            round=review.round_of(name) if review.claims else 1,
            owes=review.owed_by(name),
            flags=["capitulation"] if review.capitulated(name) else [],
        )
        for name in review.reviewers
    ]
    return Progress(id=review.id, phase=review.phase, summary=summary, reviewers=reviewers, notes=notes or [])


def shown_review(review: Review, *, out_of_date: bool) -> ShownReview:
    """All that may be shown of a review, apart from its brief."""
    change = review.change
    state, reason = ("unknown", "it is out of date") if out_of_date else review.as_receipt()
    summary = f"review {review.id} of {review.author}'s change on {change.branch or 'a detached HEAD'}: {review.phase}"
    if out_of_date:
        summary += ", out of date (the files have changed; any result is that of the last check)"
    return ShownReview(
        **dict(progress_of(review, summary)),
        author=review.author,
        branch=change.branch,
        base=change.base,
        fingerprint=change.tree,
        out_of_date=out_of_date,
        claims=None if review.phase is Phase.BLIND else [_shown_claim(review, claim) for claim in review.claims],
        receipt=ReceiptReport(side="for", receipt=f"review:{review.id}", state=state, reason=reason),
    )


def _shown_claim(review: Review, claim: DebatedClaim) -> ShownClaim:
    other = next(name for name in review.reviewers if name != claim.by)
    return ShownClaim(
        number=claim.number,
        actor=claim.by,
        text=claim.claim.text,
        confidence=claim.claim.confidence,
        standing=claim.standing,
        disputed=claim.is_disputed,
        conceded=claim.is_conceded,
        **claim.admission._asdict(),
        receipts=[ReceiptReport(**result._asdict()) for result in claim.results],
        answers=[
            ShownAnswer(round=each.round, actor=other, answer=each.stance, reason=each.reason, receipts=each.receipts)
            for each in claim.answers
        ],
    )
