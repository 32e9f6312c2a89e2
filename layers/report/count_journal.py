"""Counts what the journal holds for a report: repeated failures, memories, and plans, reviews and the room."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Journal
from ..handoff.claims import statement_histories
from ..indexing.visible_files import VisibleFiles
from ..learning.lesson_store import RepositoryLessons, names_private
from ..learning.recipes import signature
from ..learning.records import Experience, Telling
from ..memory.listing import listed
from ..memory.present import check_notes
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..night.claims import calibrations
from ..night.log import night_status
from ..redaction.redact import redact
from ..reply import PROJECT, GuardResult
from ..review.records import Phase, Standing, read_reviews
from ..room.records import Collision, RoomNote, live_seats
from ..seals.manifest import read_seals
from .count_transcripts import may_name
from .figures import (
    FlaggedMemory,
    LearningFigures,
    MemoryFigures,
    PlanFigures,
    RepeatedFailure,
    ReviewFigures,
    RoomFigures,
    Teamwork,
)

_SEARCHED_MEMORIES, _LISTED_MEMORIES = 1000, 10
_LISTED_FAILURES = 10
_STATES = {"stale": "stale", "conflict": "in conflict", "invariant": "promoted"}


class Privacy(NamedTuple):
    """Screens the free text of one report. One of public files is for sharing, and gives no reasons at all."""

    visible: VisibleFiles
    home: Path

    def screen(self, reason: str, command: str) -> str:
        """The reason, or if it may name a private file or the machine's folders, the command that shows it."""
        sealed = read_seals(self.home, self.visible.root).manifest.files
        names_sealed_secret = (path in reason and not may_name(self.visible, path) for path in sealed)
        if self.visible.public or self.visible.names_private(reason) or any(names_sealed_secret):
            return f"see `ridgeline {command}`"
        return redact(reason)

    def screen_guard(self, guard: GuardResult) -> GuardResult:
        """A guard's result with its reason screened."""
        quiet = self.visible.public and guard.result != "fail"
        return guard.model_copy(update={"reason": "" if quiet else self.screen(guard.reason, f"guard {guard.id}")})


def learning_figures(
    journals: Iterable[Journal], since: float, lessons: Iterable[RepositoryLessons]
) -> LearningFigures:
    """Counts what the journals have recorded since that time. Only errors that one of the lessons cures are named."""
    experiences, tellings = [], []
    for journal in journals:
        experiences += (entry.record for entry in journal.read(Experience))
        tellings += (entry.record for entry in journal.read(Telling) if entry.time >= since)
    repeats = [each for each in _repeats(experiences) if each.time >= since]
    by_error = defaultdict(list)
    for each in repeats:
        by_error[signature(each.error)].append(each)
    cures = _cures(lessons)
    failures = [
        RepeatedFailure(error=cures[key][0], remedy=cures[key][1], conversations=len(own), calls=_calls(own))
        for key, own in by_error.items()
        if key in cures
    ]
    briefed = {each.conversation for each in tellings if each.occasion == "briefing"}
    return LearningFigures(
        repeats=len(repeats),
        conversations=len({each.conversation for each in repeats}),
        calls=_calls(repeats),
        calls_when_briefed=_calls(each for each in repeats if each.conversation in briefed),
        failures=sorted(failures, key=lambda each: (-each.calls, each.error))[:_LISTED_FAILURES],
        briefings=sum(each.occasion == "briefing" for each in tellings),
        remedies=sum(each.occasion == "remedy" for each in tellings),
        recalls=sum(each.occasion == "work" for each in tellings),
        told_bytes=sum(each.size for each in tellings),
    )


def memory_figures(store: MemoryStore, citation_checker: CitationChecker, privacy: Privacy) -> MemoryFigures:
    """The report's section on memories. Citations are checked now, in this worktree."""
    flagged = []
    if not privacy.visible.public:
        flagged = list(islice(_flagged(store, citation_checker, privacy.visible), _LISTED_MEMORIES))
    calibration = [
        each.model_copy(update={"actor": f"actor {number}" if privacy.visible.public else redact(each.actor)})
        for number, each in enumerate(calibrations(statement_histories(store.journal)), 1)
    ]
    last_night = night_status(store.journal, with_entropy=True)
    return MemoryFigures(
        counts=_counts(store, citation_checker),
        flagged=flagged,
        last_night=privacy.screen(last_night, "status") if last_night else "",
        calibration=calibration,
    )


def teamwork_figures(home: Path, journal: Journal, since: float, plans: list[tuple[str, ...]]) -> Teamwork:
    """Counts what all the repository's worktrees have recorded since then. With counts alone, a review stays blind.

    `plans` has, for each plan that was checked, the rules that refused it.
    """
    room = [entry.record for entry in read_with_pending(journal, RoomNote, Collision) if entry.time >= since]
    return Teamwork(
        plans=PlanFigures(
            checked=len(plans),
            refused=sum(map(bool, plans)),
            rules=dict(Counter(rule for rules in plans for rule in rules).most_common()),
        ),
        reviews=_review_figures(journal, since),
        room=RoomFigures(
            at_work=len(live_seats(home, journal.root)),
            notes=sum(isinstance(record, RoomNote) for record in room),
            collisions=sum(isinstance(record, Collision) for record in room),
        ),
    )


def _repeats(experiences: list[Experience]) -> Iterator[Experience]:
    """One experience for each conversation and error that it met after another had got past it."""
    solvers: dict[str, Experience] = {}
    met: dict[tuple[str, str], list[Experience]] = defaultdict(list)
    for each in sorted(experiences, key=lambda each: each.time):
        if error := signature(each.error):
            if each.instead_of:
                solvers.setdefault(error, each)
            if error in solvers and solvers[error].conversation != each.conversation:
                met[each.conversation, error].append(each)
    return (max(own, key=lambda each: each.calls) for own in met.values())


def _calls(repeats: Iterable[Experience]) -> int:
    """Errors that one command got past share their calls. One that was never got past cost its own call."""
    longest: dict[tuple[str, float], int] = defaultdict(int)
    for each in repeats:
        longest[each.conversation, each.time] = max(longest[each.conversation, each.time], each.calls, 1)
    return sum(longest.values())


def _cures(lessons: Iterable[RepositoryLessons]) -> dict[str, tuple[str, str]]:
    """Each error and its usual remedy, by the error's signature."""
    cures = {}
    for known, visible in lessons:
        for trap in (trap for note, lesson in known if lesson and not note.injection for trap in lesson.remedies):
            remedy = trap.first or trap.works
            if not names_private(visible, f"{trap.error}\n{remedy}"):
                cures.setdefault(signature(trap.error), (trap.error, remedy))
    return cures


def _counts(store: MemoryStore, citation_checker: CitationChecker) -> dict[str, int]:
    citing = store.live_with_citations()
    citation_checker.prepare(note.memory for note in citing if note.memory)
    stale = {note.id for note in citing if citation_checker.is_stale(note.memory)}
    return {
        "live": store.count(source="memory", live=True),
        "stale": len(stale),
        "in_conflict": len(list(store.in_conflict())),
        "promoted": sum(note.id not in stale for note in store.notes(invariant=True, live=True)),
        "observations": len(store.live_observations()),
    }


def _flagged(store: MemoryStore, citation_checker: CitationChecker, visible: VisibleFiles) -> Iterator[FlaggedMemory]:
    """The memories that are stale, in conflict or promoted, newest first.

    Not one that cites or names a file which may not be named, nor one about another vault, with tiers of its own.
    """
    notes = store.newest(_SEARCHED_MEMORIES, source="memory", live=True)
    for memory in map(listed, check_notes(store, citation_checker, notes)):
        states = [state for flag, state in _STATES.items() if flag in memory.flags]
        nameable = (cite.vault == PROJECT and may_name(visible, cite.path) for cite in memory.cites)
        if states and all(nameable) and not visible.names_private(memory.text):
            yield FlaggedMemory(id=memory.id, states=states, text=memory.text)


def _review_figures(journal: Journal, since: float) -> ReviewFigures:
    reviews = [review for review in read_reviews(journal) if review.time >= since]
    claims = [claim for review in reviews for claim in review.claims]
    return ReviewFigures(
        opened=len(reviews),
        blind=sum(review.phase is Phase.BLIND for review in reviews),
        finished=sum(review.phase is Phase.FINISHED for review in reviews),
        claims={standing: sum(claim.standing is standing for claim in claims) for standing in Standing},
        disputed=sum(claim.is_disputed for claim in claims),
        conceded=sum(claim.is_conceded for claim in claims),
        capitulations=sum(review.capitulated(name) for review in reviews for name in review.reviewers),
    )
