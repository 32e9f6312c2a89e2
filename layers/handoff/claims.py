"""Judges claims by their receipts, and keeps in the journal how each was judged over time.

A claim has one entry, however many handoffs carry it on. Evidence and a verdict follow whenever a check differs.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ...vaults.journal.store import Entry, Journal
from ..receipts.check import ReceiptChecker
from ..receipts.verdicts import ReceiptResult, Verdict, admit
from .records import Claim, Evidence, Handoff, JudgedClaim, Ruling, Trap


class StatementHistory(NamedTuple):
    """A claim or a trap, and how it was judged over time."""

    entry: Entry[Claim] | Entry[Trap]
    """Its actor and time; and in its record the text, branch, commit, conversation and a claim's confidence."""
    first: Verdict | None = None
    """When it was written. A trap has none."""
    unparsed: bool = False
    """When it was written, it cited code that did not parse."""
    latest: Verdict | None = None
    """At the last check that was recorded."""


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


def store_statements(
    journal: Journal, handoff: Handoff, judged: Iterable[JudgedClaim], actor: str, conversation: str | None
) -> Handoff:
    """Appends a handoff's new claims, verdicts and traps, and gives the record that refers to their entries."""
    origin = {"branch": handoff.branch, "commit": handoff.commit, "conversation": conversation}
    claims = []
    for each in judged:
        claims.append(each.claim.seq or journal.append(each.claim.model_copy(update=origin), actor).seq)
        _store_ruling(journal, claims[-1], each, actor)
    carried = {entry.record.text: seq for seq in handoff.traps if (entry := journal.get(Trap, seq))}
    traps = [carried.get(text) or journal.append(Trap(text=text, **origin), actor).seq for text in handoff.brief.traps]
    brief = handoff.brief.model_copy(update={"claims": (), "traps": ()})
    return handoff.model_copy(update={"brief": brief, "claims": tuple(claims), "traps": tuple(traps)})


def store_rulings(journal: Journal, judged: Iterable[JudgedClaim], actor: str) -> None:
    """Appends the verdicts whose evidence has changed, so that checking again adds nothing."""
    changed = [each for each in judged if each.claim.seq and _evidence_changed(journal, each.claim.seq, each)]
    if changed:
        with journal.transaction(wait=2):
            for each in changed:
                _store_ruling(journal, each.claim.seq, each, actor)


def statement_histories(journal: Journal) -> list[StatementHistory]:
    """Lists every claim and trap, oldest first."""
    first: dict[int, Verdict] = {}
    latest: dict[int, Verdict] = {}
    unparsed: dict[int, bool] = {}
    for ruling in journal.read(Ruling):
        latest[ruling.record.claim] = ruling.record.admission.verdict
        first.setdefault(ruling.record.claim, ruling.record.admission.verdict)
    for evidence in journal.read(Evidence):
        unparsed.setdefault(evidence.record.claim, evidence.record.unparsed)
    entries = sorted([*journal.read(Claim), *journal.read(Trap)], key=lambda each: each.seq)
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


def _prepare(checker: ReceiptChecker, claims: tuple[Claim, ...]) -> None:
    checker.prepare(receipt for claim in claims for receipt in claim.supporting + claim.opposing)
