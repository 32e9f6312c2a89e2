"""How much surer each actor sounds than its claims turn out to be."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from ..handoff.claims import StatementHistory
from ..handoff.records import Claim
from ..memory.texts import sameness
from ..receipts.verdicts import DISPUTED

START_VARIANCE, PROCESS_NOISE, SAMPLE_NOISE = 1.0, 0.01, 0.25
"""The Kalman filter's P, Q and R."""
_BANDS = 5


class Sample(NamedTuple):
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


def _outcome(verdict: str | None, unparsed: bool) -> int | None:
    """1 for a claim that held, 0 for one that did not, and None where nothing was learnt of it."""
    if unparsed or verdict in DISPUTED:
        return 0
    return 1 if verdict == "verified" else None


def estimate_bias(errors: Iterable[float]) -> tuple[float, float]:
    """A Kalman filter's estimate of a bias that wanders, and its variance."""
    bias, variance = 0.0, START_VARIANCE
    for error in errors:
        variance += PROCESS_NOISE
        gain = variance / (variance + SAMPLE_NOISE)
        bias += gain * (error - bias)
        variance *= 1 - gain
    return bias, variance


def calibrations(histories: Iterable[StatementHistory]) -> list[Calibration]:
    """Each actor's calibration. It comes from the claims alone, so no night builds on an earlier one's figures."""
    by_actor: dict[str, list[Sample]] = defaultdict(list)
    last: dict[tuple[str, str], int] = {}
    for each in histories:
        claim, actor, outcome = each.entry.record, each.entry.actor.casefold(), _outcome(each.first, each.unparsed)
        if isinstance(claim, Claim) and claim.confidence is not None and outcome is not None:
            # Repeating a claim that held teaches nothing, and must not wash out those that did not.
            if not (outcome and last.get((actor, sameness(claim.text)))):
                by_actor[actor].append(Sample(claim.confidence, outcome))
            last[actor, sameness(claim.text)] = outcome
    return [_calibration(actor, samples) for actor, samples in sorted(by_actor.items())]


def debiased(stated: float, bias: float) -> float:
    """A stated confidence, corrected by its actor's bias."""
    return round(min(1.0, max(0.0, stated - bias)), 4)


def _calibration(actor: str, samples: Sequence[Sample]) -> Calibration:
    bias, variance = estimate_bias(sample.stated - sample.outcome for sample in samples)
    banded: dict[int, list[Sample]] = defaultdict(list)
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
