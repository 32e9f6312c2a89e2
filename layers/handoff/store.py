"""Handoffs in the journal: storing one, finding it again, and what its claims and traps became."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_pending, remove_pending
from ...vaults.journal.store import Entry, Journal
from ..git.worktree import GitPosition, LineOfWork
from ..receipts.runs import Run
from ..receipts.verdicts import ReceiptResult, Verdict
from .file import HandoffFile, set_tracking
from .records import Brief, Claim, Evidence, Handoff, JudgedClaim, PendingHandoff, Ruling, Trap

_RECENT_HANDOFFS = 50
_REPEAT_SECONDS = 120


class StatementHistory(NamedTuple):
    """A claim or a trap, and how it was judged over time. Each has one, however many handoffs carry it."""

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
    """Appends the new claims and any new verdicts, and returns the entry number of every claim."""
    origin = {"branch": position.branch, "commit": position.commit, "conversation": conversation}
    seqs = []
    for each in judged:
        seq = each.claim.seq or journal.append(each.claim.model_copy(update=origin), actor).seq
        _store_ruling(journal, seq, each, actor)
        seqs.append(seq)
    return tuple(seqs)


def store_traps(
    journal: Journal,
    texts: Iterable[str],
    position: GitPosition,
    actor: str,
    conversation: str | None,
    carried: Iterable[int],
) -> tuple[int, ...]:
    """Appends the traps that are not among the `carried` entries, and returns the entry number of every trap."""
    known = {entry.record.text: seq for seq in carried if (entry := journal.get(Trap, seq))}
    origin = {"branch": position.branch, "commit": position.commit, "conversation": conversation}
    return tuple(known.get(text) or journal.append(Trap(text=text, **origin), actor).seq for text in texts)


def store_rulings(journal: Journal, judged: Iterable[JudgedClaim], actor: str) -> None:
    """Appends the verdicts whose evidence has changed, so that checking again adds nothing."""
    changed = [each for each in judged if each.claim.seq and _evidence_changed(journal, each.claim.seq, each)]
    if changed:
        with journal.transaction(wait=2):
            for each in changed:
                _store_ruling(journal, each.claim.seq, each, actor)


def load_brief(journal: Journal, handoff: Handoff) -> Brief:
    """Gives a stored handoff's brief with its claims and traps, less any that were erased."""
    if handoff.brief.claims or handoff.brief.traps:  # a pending one holds them itself
        return handoff.brief
    claims = (journal.get(Claim, seq) for seq in handoff.claims)
    traps = (journal.get(Trap, seq) for seq in handoff.traps)
    return handoff.brief.model_copy(
        update={
            "claims": tuple(entry.record.model_copy(update={"seq": entry.seq}) for entry in claims if entry),
            "traps": tuple(entry.record.text for entry in traps if entry),
        }
    )


def find_entry(journal: Journal, file: HandoffFile, place: str) -> Entry[Handoff] | None:
    """Finds the entry that a file was written from, even if the file has been edited. None in another clone."""
    if not file.seq:  # the journal could not be written then
        for entry in reversed(handoffs_of(journal, place, _RECENT_HANDOFFS)):
            if entry.record.digest == file.digest:
                return entry
        if file.intact:  # an earlier record may have its title
            return None
    named = journal.get(Handoff, file.seq)
    if named and (named.record.digest == file.digest or named.record.title == file.title):
        return named
    recent = handoffs_of(journal, place, _RECENT_HANDOFFS)
    return next((entry for entry in reversed(recent) if entry.record.title == file.title), None)


def handoffs_of(journal: Journal, place: str | None, last: int | None) -> list[Entry[Handoff]]:
    """The latest handoffs of one worktree, or of all, oldest first. Pending ones come last, and have the number 0."""
    entries = journal.read(Handoff, key=place, last=last)
    for _, entry in read_pending(journal.root, PendingHandoff):
        handoff = entry.record.handoff
        claims = tuple(each.claim for each in entry.record.numbered_claims())
        whole = handoff.model_copy(update={"brief": handoff.brief.model_copy(update={"claims": claims})})
        entries.append(Entry(0, entry.key, entry.actor, entry.time, "", whole))
    return entries[-last:] if last else entries


def latest_of_branch(journal: Journal, position: GitPosition, *, file_deleted: bool) -> Entry[Handoff] | None:
    """Finds the branch's latest handoff from any worktree, unless its file was deleted to say that the work is done."""
    if not position.branch:
        return None
    folder = position.place.partition(":")[2]
    entries = [entry for entry in handoffs_of(journal, None, None) if entry.key.partition(":")[2] == folder]
    finished = {entry.record.follows_finished for entry in entries}
    if file_deleted:
        finished.update([entry.record.digest for entry in entries if entry.key == position.place][-1:])
    line = LineOfWork(journal.root, position.branch)
    for entry in reversed(entries):
        if line.holds(entry.record.branch, entry.record.commit, entry.time):
            return None if entry.record.digest in finished else entry
    return None


def find_repeat(journal: Journal, brief: Brief, position: GitPosition, tree: str, actor: str) -> Entry[Handoff] | None:
    """Finds the latest handoff if this one repeats it at once, as from a caller whose daemon died before it replied."""
    for entry in journal.read(Handoff, key=position.place, last=1):
        alike = (entry.actor, entry.record.branch, entry.record.commit) == (actor, position.branch, position.commit)
        if alike and entry.record.tree == tree and abs(journal.clock() - entry.time) < _REPEAT_SECONDS:
            origin_fields = {"claims": {"__all__": {"branch", "commit", "conversation"}}}
            if load_brief(journal, entry.record).model_dump(exclude=origin_fields) == brief.model_dump(
                exclude=origin_fields
            ):
                return entry
    return None


def statement_histories(journal: Journal, since: int = 0) -> list[StatementHistory]:
    """Lists every claim and trap after entry `since`, oldest first."""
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


def _evidence_changed(journal: Journal, seq: int, judged: JudgedClaim) -> bool:
    last = journal.read(Evidence, key=str(seq), last=1)
    return not last or _without_reasons(last[0].record.results) != _without_reasons(judged.results)


def _without_reasons(results: Iterable[ReceiptResult]) -> list[ReceiptResult]:
    return [result._replace(reason="") for result in results]


def _store_ruling(journal: Journal, seq: int, judged: JudgedClaim, actor: str) -> None:
    if _evidence_changed(journal, seq, judged):
        journal.append(Evidence(claim=seq, results=judged.results, unparsed=judged.unparsed), actor, key=str(seq))
        journal.append(Ruling(claim=seq, admission=judged.admission), actor, key=str(seq))


# Moves the runs and handoffs that a sandboxed agent left in the working tree into the journal.


def take_in_pending(journal: Journal, root: Path) -> None:
    """Appends what waits in `root`, with its own times and actors. If the journal cannot be written, it waits on."""
    runs, handoffs = read_pending(root, Run), read_pending(root, PendingHandoff)
    if not runs and not handoffs:
        return
    with suppress(RefusedError, OSError):
        with journal.transaction(wait=2):
            for _, run in runs:
                if not journal.has_entry_at(Run, run.time):
                    journal.append(run.record, run.actor, key=run.key, time=run.time)
            for _, handoff in handoffs:
                if not journal.has_entry_at(Handoff, handoff.time):
                    _append_handoff(journal, handoff)
        remove_pending(root, [each.file for each in (*runs, *handoffs)])
        if handoffs:  # git's folder was read-only too
            set_tracking(root, handoffs[-1].entry.record.track)


def _append_handoff(journal: Journal, entry: Entry[PendingHandoff]) -> None:
    pending, handoff = entry.record, entry.record.handoff
    position = GitPosition(entry.key, handoff.branch, handoff.commit)
    claims = store_claims(journal, pending.numbered_claims(), position, entry.actor, pending.conversation)
    traps = store_traps(journal, handoff.brief.traps, position, entry.actor, pending.conversation, handoff.traps)
    brief = handoff.brief.model_copy(update={"claims": (), "traps": ()})
    stored = handoff.model_copy(update={"brief": brief, "claims": claims, "traps": traps})
    journal.append(stored, entry.actor, key=entry.key, time=entry.time)
