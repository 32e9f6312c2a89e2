"""Weighs the claims of handoffs: how much too sure each actor sounds, and which claims other branches may see.

A sample is a claim's stated confidence less its outcome when it was written. A Kalman filter follows each actor's
samples, and a claim is *grafted* to the other branches if it is sure enough without that bias.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel

from ..git.worktree import Worktree, branch_tip, is_on_a_branch
from ..handoff.claims import StatementHistory, judge_claims
from ..handoff.records import Claim
from ..memory.citations import committed_lines
from ..memory.texts import sameness
from ..memory.view import Note
from ..receipts.check import Receipt, ReceiptChecker, parse_receipt
from ..receipts.verdicts import DISPUTED, THRESHOLD

_START_VARIANCE, _PROCESS_NOISE, _SAMPLE_NOISE = 1.0, 0.01, 0.25
"""The Kalman filter's P, Q and R."""
_BANDS = 5
_CHECKS = r"tests?|specs?|suites?|builds?|ci|checks?|lint(?:er|ing)?|pytest|mypy|ruff|tsc|everything|it"
_OUTCOMES = r"pass(?:es|ed|ing)?|fail(?:s|ed|ing)?|green|red|clean|succeed(?:s|ed)?|compiles|builds|broken"
_STATE_OF_THE_TREE = re.compile(
    rf"\b(?:{_CHECKS}|test_\w+)(?: (?:all|is|are|now|still|also|do|does|not|in \S+|for \S+|of \S+))* (?:{_OUTCOMES})"
    r"(?=\s*(?:$|[.,;:!(]|(?:now|again|here|locally|on|in|with|after|and)\b))|\b(?:this|the current|my) branch\b",
    re.IGNORECASE,
)


class _Sample(NamedTuple):
    """One claim: the confidence that it stated, and 1 if it held or else 0."""

    stated: float
    outcome: int


class Band(BaseModel):
    """The claims that were stated with a confidence from `low` up to `high`."""

    low: float
    high: float
    claims: int
    stated: float
    held: float


class Calibration(BaseModel):
    """One actor's bias, and how its claims turned out at each level of confidence."""

    actor: str
    samples: int
    bias: float
    """Above 0 for an optimist."""
    variance: float
    bands: list[Band]


class ScoredClaim(BaseModel):
    """A handoff's claim, and whether the night grafts it to the other threads."""

    id: str
    actor: str
    stated: float | None = None
    score: float | None = None
    """De-biased."""
    grafted: bool
    reason: str


def calibrations(histories: Iterable[StatementHistory]) -> list[Calibration]:
    """Each actor's calibration. It comes from the claims alone, so no night builds on an earlier one's figures."""
    by_actor: dict[str, list[_Sample]] = defaultdict(list)
    last: dict[tuple[str, str], int] = {}
    for each in histories:
        claim, actor, outcome = each.entry.record, each.entry.actor.casefold(), _outcome(each.first, each.unparsed)
        if isinstance(claim, Claim) and claim.confidence is not None and outcome is not None:
            # Repeating a claim that held teaches nothing, and must not wash out those that did not.
            if not (outcome and last.get((actor, sameness(claim.text)))):
                by_actor[actor].append(_Sample(claim.confidence, outcome))
            last[actor, sameness(claim.text)] = outcome
    return [_calibration(actor, samples) for actor, samples in sorted(by_actor.items())]


def score_claims(
    notes: Iterable[Note],
    history: Sequence[StatementHistory],
    biases: Mapping[str, float],
    checkers: Mapping[str, ReceiptChecker],
    main: Worktree,
) -> list[tuple[Note, ScoredClaim]]:
    """Says of each claim whether it is grafted, and why. `checkers` are those of the branches that are checked out."""
    by_seq = {each.entry.seq: each for each in history}
    latest = {
        (sameness(each.entry.record.text), each.entry.record.branch): each.latest
        for each in history
        if isinstance(each.entry.record, Claim)
    }
    disputed_texts = {same for (same, _), verdict in latest.items() if verdict in DISPUTED}
    on_a_branch = cache(lambda commit: is_on_a_branch(main.root, commit))
    checkers = {f"heads/{thread}": each for thread, each in checkers.items()} | dict(checkers)  # see `LineOfWork`

    def objection(note: Note, statement: StatementHistory, claim: Claim, score: float | None) -> str:
        if score is None:
            return "it states no confidence"
        if score <= THRESHOLD:
            return f"its de-biased score is {score:.2f}"
        if note.injection:
            return "it may address a model"
        if statement.first in DISPUTED or statement.unparsed or note.disputed or note.sameness in disputed_texts:
            return "there is counter-evidence"
        if claim.branch in checkers and judge_claims(checkers[claim.branch], (claim,))[0].admission.f:
            return "there is counter-evidence"
        if statement.first is None:
            return "the journal has lost its verdict"
        if not on_a_branch(claim.commit):
            return "its commit is on no branch"
        if _is_tree_bound(claim, main):
            return "it holds only on its own branch's tree"
        return ""

    scored = []
    for note in notes:
        statement = by_seq.get(note.seq)  # missing if its entry no longer matches its hash
        if statement and isinstance(claim := statement.entry.record, Claim):
            actor, stated = note.record.actor, claim.confidence
            score = None if stated is None else debiased(stated, biases.get(actor.casefold(), 0))
            against = objection(note, statement, claim, score)
            reason = against or f"its de-biased score is {score:.2f}, and nothing speaks against it"
            verdict = ScoredClaim(
                id=note.id, actor=actor, stated=stated, score=score, grafted=not against, reason=reason
            )
            scored.append((note, verdict))
    return scored


def estimate_bias(errors: Iterable[float]) -> tuple[float, float]:
    """A Kalman filter's estimate of a bias that wanders, and its variance."""
    bias, variance = 0.0, _START_VARIANCE
    for error in errors:
        variance += _PROCESS_NOISE
        gain = variance / (variance + _SAMPLE_NOISE)
        bias += gain * (error - bias)
        variance *= 1 - gain
    return bias, variance


def debiased(stated: float, bias: float) -> float:
    """A stated confidence, corrected by its actor's bias."""
    return round(min(1.0, max(0.0, stated - bias)), 4)


def _outcome(verdict: str | None, unparsed: bool) -> int | None:
    """1 for a claim that held, 0 for one that did not, and None where nothing was learnt of it."""
    if unparsed or verdict in DISPUTED:
        return 0
    return 1 if verdict == "verified" else None


def _calibration(actor: str, samples: Sequence[_Sample]) -> Calibration:
    bias, variance = estimate_bias(sample.stated - sample.outcome for sample in samples)
    banded: dict[int, list[_Sample]] = defaultdict(list)
    for sample in samples:
        banded[min(int(sample.stated * _BANDS), _BANDS - 1)].append(sample)
    bands = [
        Band(
            low=band / _BANDS,
            high=(band + 1) / _BANDS,
            claims=len(members),
            stated=round(sum(each.stated for each in members) / len(members), 4),
            held=round(sum(each.outcome for each in members) / len(members), 4),
        )
        for band, members in sorted(banded.items())
    ]
    return Calibration(actor=actor, samples=len(samples), bias=round(bias, 4), variance=round(variance, 4), bands=bands)


def _is_tree_bound(claim: Claim, main: Worktree) -> bool:
    """Whether a claim rests on a run or a review, says how the checks went, or cites what the main branch lacks.

    A claim about a file that only its branch has is not untrue elsewhere, so that one may travel.
    """
    receipts = list(map(parse_receipt, claim.supporting))
    needs_the_fingerprint = any(receipt.kind in ("run", "fails", "review") for receipt in receipts)
    if needs_the_fingerprint or _STATE_OF_THE_TREE.search(claim.text):
        return True
    cited = [receipt for receipt in receipts if receipt.detail]
    threads = [thread for thread in (main.thread, "main", "master") if cited and thread != claim.branch]
    tip = next(filter(None, (branch_tip(main.root, thread) for thread in threads)), "")
    return any(_is_lacking(receipt, committed_lines(main.root, tip, receipt.subject)) for receipt in cited)


def _is_lacking(receipt: Receipt, lines: list[str]) -> bool:
    wanted = receipt.detail.rpartition(".")[2] if receipt.kind == "symbol" else receipt.detail
    return bool(lines) and " ".join(wanted.split()) not in " ".join(" ".join(lines).split())
