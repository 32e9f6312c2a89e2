"""`memory list`: the notes that were asked for, newest first, each with its flags and citations."""

import re
from datetime import date, datetime, time, timedelta

from pydantic import BaseModel, Field

from ...vaults.errors import BadInputError
from ..answers.excerpts import clipped
from ..answers.pointers import Trust, how_to_settle
from ..reply import Reply, note_lines
from ..request import Name, Request
from ..text.display import one_line
from .present import WITHHELD, CheckedNote, Lines, check_notes, notes_at
from .records import DAY_SECONDS, LESSON, KindInAnyCase, date_text
from .sharing import unread_files
from .staleness import CitationChecker, CitationState
from .store import MemoryStore

_LISTED_CHARS = 200
_DAYS_AGO = {"today": 0, "yesterday": 1}
_AGE = re.compile(r"([0-9]{1,6}) ?(min|minutes?|h|hours?|d|days?|w|weeks?)(?: ago)?")
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": DAY_SECONDS, "w": 7 * DAY_SECONDS}


class MemoryListRequest(Request):
    """Which notes to list."""

    kind: KindInAnyCase | None = None
    all: bool = False
    """Superseded and merged ones too."""
    observations: bool = False
    """In place of memories."""
    flag: Name | None = None
    since: Name | None = None
    cites: Name | None = None
    """A file, some lines or a symbol."""
    limit: int | None = Field(None, ge=1, lt=2**31)


class ListedMemory(BaseModel):
    """One item of `memory list`."""

    id: str
    kind: str
    text: str
    key: str | None = None
    trust: Trust
    flags: list[str]
    cites: list[CitationState]
    actor: str
    time: float
    thread: str
    replaced_by: str | None = None
    conflicts: list[str]
    beside: list[str] | None = None
    """Other actors' decisions on the same code."""
    evidence: str | None = None
    """What a lesson rests on."""
    home: str | None = None
    """The folder of the repository that keeps it, if that is not the project's own."""

    def as_text(self) -> str:
        """A heading line, then the start of its text, its citations and its conflicts."""
        head = [self.id, date_text(self.time), self.actor, self.kind]
        if self.home:
            head.append(f"in {self.home}/")
        if self.key:
            head.append(f"key={self.key}")
        if self.trust == "dream":
            head.append("[dream]")
        head += [f"[{flag}]" for flag in self.flags]
        if self.replaced_by:
            head.append(f"by {self.replaced_by}")
        most = _LISTED_CHARS * (3 if self.kind == LESSON else 1)
        lines = [" ".join(filter(None, head)), clipped(" ".join(self.text.split()), most, [])]
        lines += [self.evidence] if self.evidence else []
        lines += [f"cites {each.as_text()}" for each in self.cites]
        if self.conflicts:
            lines.append(f"conflicts with {', '.join(self.conflicts)}")
        if self.beside:
            lines.append(f"decided on the same code: {', '.join(self.beside)}")
        return "\n  ".join(map(one_line, lines))


class MemoryList(Reply):
    """The notes that `memory list` shows, and how many its limit left out."""

    memories: list[ListedMemory]
    omitted: int
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """Each note, newest first."""
        lines = [each.as_text() for each in self.memories]
        if self.omitted:
            lines.append(f"and {self.omitted:,} more; raise --limit")
        if any("stale" in each.flags and not each.replaced_by for each in self.memories):
            lines.append(f"[stale]: {how_to_settle('ID')}")
        return "\n".join([*(lines or ["no memories to list"]), *map(one_line, note_lines(self.notes))])


class ReviewList(MemoryList):
    """The rules that wait for the user's word."""

    def as_text(self) -> str:
        """Each of them, and how to settle it."""
        how = "`ridgeline confirm ID...` keeps these as rules, and `ridgeline forget ID` drops one for good"
        return f"{super().as_text()}\n{how}" if self.memories else "nothing waits for review"


def list_notes(
    store: MemoryStore, checker: CitationChecker, request: MemoryListRequest, cited: Lines | None
) -> MemoryList:
    """The newest memories, or else observations. `cited` is what the request's `cites` stands for."""
    since = _read_since(request.since, store.journal.clock()) if request.since else None
    limit = None if request.flag or cited else request.limit  # flags and places are known only after the check
    notes, total = store.listing(request.observations, request.all, request.kind, since, limit)
    if cited:
        citing = {each.note.id for each in notes_at(store, checker, [cited])}
        notes = [note for note in notes if note.id in citing]
    checked = check_notes(store, checker, notes)
    if request.flag:
        checked = [each for each in checked if request.flag.lower() in map(str.lower, [each.trust, *each.flags])]
    memories = list(map(listed, checked[: request.limit]))
    omitted = (total if limit else len(checked)) - len(memories)
    return MemoryList(memories=memories, omitted=omitted, notes=unread_files(store))


def listed(checked: CheckedNote) -> ListedMemory:
    """A note as `memory list` shows it."""
    note, record = checked.note, checked.note.record
    key = note.memory.key if note.memory and not note.injection else ""
    return ListedMemory(
        id=note.id,
        kind=note.kind,
        text=WITHHELD if note.injection else note.text,
        key=key or None,
        trust=checked.trust,
        flags=checked.flags,
        cites=checked.citations,
        home=note.home or None,
        actor=record.actor,
        time=record.time,
        thread=record.thread,
        replaced_by=note.superseded or note.merged or None,
        conflicts=[rival.id for rival in checked.rivals],
        beside=[each.id for each in checked.other_decisions] or None,
    )


def _read_since(written: str, now: float) -> float:
    """The moment that `--since` means: a local ISO date or time, `today`, `yesterday`, or an age such as `3d`."""
    text = written.strip().lower()
    if text in _DAYS_AGO:
        return datetime.combine(date.fromtimestamp(now) - timedelta(days=_DAYS_AGO[text]), time()).timestamp()
    if age := _AGE.fullmatch(text):
        return now - int(age[1]) * _UNIT_SECONDS[age[2][0]]
    try:
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError):
        forms = "an ISO date such as 2026-01-05, today, yesterday, or an age such as 12h, 3d or 2w"
        raise BadInputError(f"--since takes {forms}, and not {written[:40]}") from None
