"""Handoffs in the journal: storing one, finding it again, and what its claims and traps became."""

from collections.abc import Iterable
from typing import NamedTuple

from ...vaults.journal.store import Entry, Journal
from ..receipts.verdicts import Verdict
from ..worktree import GitPosition
from .file import HandoffFile
from .records import Brief, Claim, Evidence, Handoff, JudgedClaim, Ruling, Trap

_SEARCHED = 50
_REPEAT_SECONDS = 120


class StatementHistory(NamedTuple):
    """A claim or a trap. Each appears once, however many handoffs carry it."""

    entry: Entry[Claim] | Entry[Trap]
    """Its actor and time; and in its record the text, branch, commit, conversation and a claim's confidence."""
    first: Verdict | None = None
    """When it was written. A trap has none."""
    unparsed: bool = False
    """When it was written, it cited code that did not parse."""
    latest: Verdict | None = None
    """At the last check that was recorded."""


def store_claims(
    journal: Journal, judged: Iterable[JudgedClaim], position: GitPosition, actor: str, conversation: str | None
) -> tuple[int, ...]:
    origin = {"branch": position.branch, "commit": position.commit, "conversation": conversation}
    seqs = []
    for each in judged:
        seqs.append(each.claim.seq or journal.append(each.claim.model_copy(update=origin), actor).seq)
        _store_ruling(journal, seqs[-1], each, actor)
    return tuple(seqs)


def store_traps(
    journal: Journal,
    texts: Iterable[str],
    position: GitPosition,
    actor: str,
    conversation: str | None,
    carried: Iterable[int],
) -> tuple[int, ...]:
    known = {entry.record.text: seq for seq in carried if (entry := journal.get(Trap, seq))}
    origin = {"branch": position.branch, "commit": position.commit, "conversation": conversation}
    return tuple(known.get(text) or journal.append(Trap(text=text, **origin), actor).seq for text in texts)


def store_rulings(journal: Journal, judged: Iterable[JudgedClaim], actor: str) -> None:
    """Only what differs from the last time, so that checking again adds nothing."""
    if changed := [each for each in judged if each.claim.seq and _is_news(journal, each.claim.seq, each)]:
        with journal.transaction(wait=2):
            for each in changed:
                _store_ruling(journal, each.claim.seq, each, actor)


def brief_of(journal: Journal, handoff: Handoff) -> Brief:
    """With its claims and traps, less any that were erased."""
    claims = (journal.get(Claim, seq) for seq in handoff.claims)
    traps = (journal.get(Trap, seq) for seq in handoff.traps)
    return handoff.brief.model_copy(
        update={
            "claims": tuple(entry.record.model_copy(update={"seq": entry.seq}) for entry in claims if entry),
            "traps": tuple(entry.record.text for entry in traps if entry),
        }
    )


def record_of(journal: Journal, shown: HandoffFile, place: str) -> Entry[Handoff] | None:
    """The handoff that a file was written from, even if it has been edited. None in another clone."""
    if shown.intact and not shown.record:  # the journal could not be written; an earlier record may have its title
        return None
    named = journal.get(Handoff, shown.record)
    if named and (named.record.digest == shown.digest or named.record.title == shown.title):
        return named
    recent = journal.read(Handoff, key=place, last=_SEARCHED)
    return next((entry for entry in reversed(recent) if entry.record.title == shown.title), None)


def just_written(journal: Journal, brief: Brief, position: GitPosition, tree: str, actor: str) -> Entry[Handoff] | None:
    """The latest handoff, if this one repeats it at once, as a caller does whose daemon died before it replied."""
    for entry in journal.read(Handoff, key=position.place, last=1):
        alike = (entry.actor, entry.record.branch, entry.record.commit) == (actor, position.branch, position.commit)
        if alike and entry.record.tree == tree and abs(journal.clock() - entry.time) < _REPEAT_SECONDS:
            unsaid = {"claims": {"__all__": {"branch", "commit", "conversation"}}}
            if brief_of(journal, entry.record).model_dump(exclude=unsaid) == brief.model_dump(exclude=unsaid):
                return entry
    return None


def statement_histories(journal: Journal, since: int = 0) -> list[StatementHistory]:
    """Every claim and trap after entry `since`, oldest first."""
    first: dict[int, Verdict] = {}
    latest: dict[int, Verdict] = {}
    unparsed: dict[int, bool] = {}
    for ruling in journal.read(Ruling, since=since):
        latest[ruling.record.claim] = ruling.record.admission.verdict
        first.setdefault(ruling.record.claim, ruling.record.admission.verdict)
    for evidence in journal.read(Evidence, since=since):
        unparsed.setdefault(evidence.record.claim, evidence.record.unparsed)
    entries = sorted([*journal.read(Claim, since=since), *journal.read(Trap, since=since)], key=lambda each: each.seq)
    return [
        StatementHistory(each, first.get(each.seq), unparsed.get(each.seq, False), latest.get(each.seq))
        for each in entries
    ]


def _is_news(journal: Journal, seq: int, judged: JudgedClaim) -> bool:
    last = journal.read(Evidence, key=str(seq), last=1)
    return not last or [each[:3] for each in last[0].record.results] != [each[:3] for each in judged.results]


def _store_ruling(journal: Journal, seq: int, judged: JudgedClaim, actor: str) -> None:
    if _is_news(journal, seq, judged):
        journal.append(Evidence(claim=seq, results=judged.results, unparsed=judged.unparsed), actor, key=str(seq))
        journal.append(Ruling(claim=seq, admission=judged.admission), actor, key=str(seq))
