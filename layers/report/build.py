"""Puts a report together from the agents' transcripts and the daemon's figures, and lays it out for a terminal."""

import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date, datetime, tzinfo
from functools import lru_cache, partial
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len

from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Journal
from ..handoff.claims import statement_histories
from ..indexing.visible_files import VisibleFiles
from ..learning.lesson_store import KnownLesson, names_private
from ..learning.recipes import signature
from ..learning.records import Experience, Telling
from ..memory.listing import listed
from ..memory.present import check_notes
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..night.claims import calibrations
from ..night.log import night_status
from ..parsing.languages import language_of
from ..redaction.redact import redact
from ..reply import PROJECT, GuardResult, Reply, note_lines
from ..review.records import Phase, Standing, read_reviews
from ..ridges.file import fold_outline
from ..room.records import Collision, RoomNote, live_seats
from ..seals.manifest import read_seals
from ..text.display import counted, one_line
from ..transcripts.events import Transcript
from .figures import (
    Figures,
    FileReads,
    FlaggedMemory,
    LearningFigures,
    MemoryFigures,
    PlanFigures,
    ReadFigures,
    RepeatedFailure,
    ReviewFigures,
    RoomFigures,
    ServedFigures,
    Teamwork,
    Tokens,
)
from .plan_records import CheckedPlan
from .sections import Table, sections
from .tally import Reads, Tally, TokenUse

# Which file names and reasons a report may show.


class Privacy(NamedTuple):
    """Screens the free text of one report. A `public` one is for sharing, and gives no reasons at all."""

    visible: VisibleFiles
    public: bool
    home: Path

    def screen(self, reason: str, command: str) -> str:
        """The reason, or if it may name a private file or the machine's folders, the command that shows it."""
        sealed = read_seals(self.home, self.visible.root).manifest.files
        names_sealed_secret = (path in reason and not may_name(self.visible, path) for path in sealed)
        if self.public or self.visible.names_private(reason) or any(names_sealed_secret):
            return f"see `ridgeline {command}`"
        return redact(reason)

    def screen_guard(self, guard: GuardResult) -> GuardResult:
        """A guard's result with its reason screened."""
        quiet = self.public and guard.result != "fail"
        return guard.model_copy(update={"reason": "" if quiet else self.screen(guard.reason, f"guard {guard.id}")})


def may_name(visible: VisibleFiles, path: str) -> bool:
    """Whether a report may show this file's name.

    A note that is gone or unreadable may have been private by its front matter. Code has none.
    """
    state = "hidden" if os.path.isabs(path) else visible.view(path).state
    return state == "text" or (state != "hidden" and language_of(path) is not None)


# The files that agents read most, as far as a report may name them, and what their ridges cost.

LISTED_FILES = 10
_MOST_TRIED = 300
_OPENED_AT_ONCE = 15


def name_in(root: Path, path: str) -> str:
    """The name under which a read file is counted: relative to the root, through any link; absolute outside it."""
    real = Path(os.path.realpath(root / path.replace("\0", " ")))
    name = real.relative_to(root).as_posix() if real.is_relative_to(root) else str(real)
    return name.encode("utf-8", "replace").decode()


def read_figures(tally: Tally, visible: VisibleFiles) -> ReadFigures:
    """The largest and the most repeated reads, of the files that may be named."""
    unnamed: set[str] = set()

    def allowed_by_name(ranked: Iterator[Reads]) -> Iterator[Reads]:
        for each in ranked:
            if os.path.isabs(each.path) or visible.tier_by_name(each.path) > visible.ceiling:
                unnamed.add(each.path)
            else:
                yield each

    def nameable(ranked: Iterator[Reads]) -> Iterator[FileReads]:
        candidates = islice(allowed_by_name(ranked), _MOST_TRIED)
        while batch := list(islice(candidates, _OPENED_AT_ONCE)):
            visible.prepare(each.path for each in batch)
            for each in batch:
                if may_name(visible, each.path):
                    yield _with_ridge(each, tally, visible)
                else:
                    unnamed.add(each.path)

    largest = list(islice(nameable(tally.largest_reads()), LISTED_FILES))
    repeated = list(islice(nameable(tally.repeated_reads()), LISTED_FILES))
    reads, tokens = tally.all_reads()
    return ReadFigures(reads=reads, tokens=tokens, largest=largest, repeated=repeated, unnamed=len(unnamed))


def _with_ridge(reads: Reads, tally: Tally, visible: VisibleFiles) -> FileReads:
    document = visible.view(reads.path).document
    if document is None or not document.outline.symbols:
        return FileReads(**reads._asdict(), as_ridges=reads.tokens)
    ridge = fold_outline(document.outline, document.text).tokens
    return FileReads(**reads._asdict(), ridge=ridge, as_ridges=tally.tokens_if_capped(reads.path, ridge))


# Puts a report together from the agents' transcripts and the daemon's figures, and lays it out for a terminal.

_CACHED_NAMES = 10_000

_WIDTH = 98
_LATEST_PERIODS = 7
_TOP_ROWS = 5


class Report(Figures, Reply):
    """The reply to `report`."""

    def as_text(self) -> str:
        """The summary for a terminal."""
        return report_text(self)


def build_report(
    transcripts: list[Transcript],
    privacy: Privacy,
    *,
    zone: tzinfo,
    since: date | None,
    learning: LearningFigures,
    serving: ServedFigures,
    memories: MemoryFigures,
    teamwork: Teamwork,
    guards: list[GuardResult],
    canary: GuardResult,
) -> Report:
    """Counts the transcripts' tokens and reads from the day `since`, with days that begin in `zone`."""
    root = privacy.visible.root
    first_day = since.isoformat() if since else None
    with closing(Tally(zone, lru_cache(_CACHED_NAMES)(partial(name_in, root)))) as tally:
        tally.add_all(transcripts, first_day or "")
        spent, reading = tally.spent(), read_figures(tally, privacy.visible)
    return Report(
        project="" if privacy.public else root.name.encode("utf-8", "replace").decode(),
        made=f"{datetime.now(zone):%Y-%m-%d %H:%M}",
        since=first_day,
        public=privacy.public,
        transcripts=len(transcripts),
        learning=learning,
        totals=Tokens.of(spent),
        clients=_tokens_by("client", spent),
        days=_tokens_by("day", spent),
        reading=reading,
        serving=serving,
        memories=memories,
        teamwork=teamwork,
        guards=[privacy.screen_guard(guard) for guard in guards],
        canary=canary,
        notes=_notes(tally),
    )


def _tokens_by(field: str, spent: list[TokenUse]) -> dict[str, Tokens]:
    key = attrgetter(field)
    return {name: Tokens.of(list(rows)) for name, rows in groupby(sorted(spent, key=key), key)}


def _notes(tally: Tally) -> list[str]:
    notes = []
    if tally.skipped_records:
        notes.append(f"left out as half written, damaged or too long: {counted(tally.skipped_records, 'record')}")
    if tally.unreadable_files:
        notes.append(f"left out as unreadable: {counted(tally.unreadable_files, 'transcript')}")
    return notes


def report_text(figures: Figures) -> str:
    """The report as a summary for the terminal. Long tables are cut, and say so."""
    blocks = []
    for section in sections(figures):
        lines = [line for sentence in section.sentences for line in _wrapped(one_line(sentence), _WIDTH)]
        for table in section.tables[:1]:
            rows = table.rows
            if section.key == "time":
                rows = rows[-_LATEST_PERIODS:]
            elif section.key in ("failures", "largest", "repeated"):
                rows = rows[:_TOP_ROWS]
            if rows:
                lines += _aligned(table._replace(rows=rows))
            if len(rows) < len(table.rows):
                lines.append(f"(and {len(table.rows) - len(rows)} more in --html and --json)")
        blocks.append("\n  ".join([section.title, *lines]))
    return "\n\n".join([*blocks, *map(one_line, note_lines(figures.notes))])


def _aligned(table: Table) -> list[str]:
    rows = [list(map(one_line, row)) for row in (table.columns, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(number: int, cell: str) -> str:
        gap = " " * (widths[number] - cell_len(cell))
        return gap + cell if number and table.numeric else cell + gap

    lines = []
    for *cells, last in rows:
        start = "".join(f"{padded(number, cell)}  " for number, cell in enumerate(cells))
        first, *rest = [padded(len(cells), last)] if table.numeric else _wrapped(last, _WIDTH - cell_len(start))
        lines += [(start + first).rstrip(), *(" " * cell_len(start) + line for line in rest)]
    return lines


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False) or [""]


# What a report says of the memories: their counts, the flagged ones, and each actor's calibration.

_SEARCHED_MEMORIES, _LISTED_MEMORIES = 1000, 10
_STATES = {"stale": "stale", "conflict": "in conflict", "invariant": "promoted"}


def memory_figures(store: MemoryStore, citation_checker: CitationChecker, privacy: Privacy) -> MemoryFigures:
    """The report's section on memories. Citations are checked now, in this worktree."""
    flagged = []
    if not privacy.public:
        flagged = list(islice(_flagged(store, citation_checker, privacy.visible), _LISTED_MEMORIES))
    calibration = [
        each.model_copy(update={"actor": f"actor {number}" if privacy.public else redact(each.actor)})
        for number, each in enumerate(calibrations(statement_histories(store.journal)), 1)
    ]
    last_night = night_status(store.journal, with_entropy=True)
    return MemoryFigures(
        counts=_counts(store, citation_checker),
        flagged=flagged,
        last_night=privacy.screen(last_night, "status") if last_night else "",
        calibration=calibration,
    )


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


# What a report leads with: the calls that went on failures seen before, and what agents were told unasked.

_LISTED_FAILURES = 10


def learning_figures(
    journals: Iterable[Journal], since: float, lessons: Iterable[tuple[list[KnownLesson], VisibleFiles]]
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


def _cures(lessons: Iterable[tuple[list[KnownLesson], VisibleFiles]]) -> dict[str, tuple[str, str]]:
    """Each error and its usual remedy, by the error's signature."""
    cures = {}
    for known, visible in lessons:
        for trap in (trap for note, lesson in known if lesson and not note.injection for trap in lesson.remedies):
            remedy = trap.first or trap.works
            if not names_private(visible, f"{trap.error}\n{remedy}"):
                cures.setdefault(signature(trap.error), (trap.error, remedy))
    return cures


# What a report says of plans, reviews and the room. These are counts alone, so a blind review stays blind.


def teamwork_figures(home: Path, journal: Journal, since: float) -> Teamwork:
    """Counts what all the repository's worktrees have recorded since that time."""
    plans = [entry.record for entry in journal.read(CheckedPlan) if entry.time >= since]
    room = [entry.record for entry in read_with_pending(journal, RoomNote, Collision) if entry.time >= since]
    return Teamwork(
        plans=PlanFigures(
            checked=len(plans),
            refused=sum(bool(plan.rules) for plan in plans),
            rules=dict(Counter(rule for plan in plans for rule in plan.rules).most_common()),
        ),
        reviews=_review_figures(journal, since),
        room=RoomFigures(
            at_work=len(live_seats(home, journal.root)),
            notes=sum(isinstance(record, RoomNote) for record in room),
            collisions=sum(isinstance(record, Collision) for record in room),
        ),
    )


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
