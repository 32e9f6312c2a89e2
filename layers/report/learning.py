"""What a report leads with: the calls that went on failures seen before, and what agents were told unasked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...vaults.journal.store import Journal
from ..learning.book import Known, names_private
from ..learning.recipes import signature
from ..learning.records import Experience, Telling
from ..visible_files import VisibleFiles
from .figures import LearningFigures, RepeatedFailure

_LISTED_FAILURES = 10


def learning_figures(
    journals: Iterable[Journal], since: float, lessons: Iterable[tuple[list[Known], VisibleFiles]]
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


def _cures(lessons: Iterable[tuple[list[Known], VisibleFiles]]) -> dict[str, tuple[str, str]]:
    """Each error and its usual remedy, by the error's signature."""
    cures = {}
    for known, visible in lessons:
        for trap in (trap for note, lesson in known if lesson and not note.injection for trap in lesson.remedies):
            remedy = trap.first or trap.works
            if not names_private(visible, f"{trap.error}\n{remedy}"):
                cures.setdefault(signature(trap.error), (trap.error, remedy))
    return cures
