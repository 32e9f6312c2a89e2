"""A note as people and models see it: checked against the code and the other memories, and flagged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from ...vaults.limits import MAX_POINTER_LINES
from ..answers.excerpts import clipped
from ..answers.pointers import Pointer, Trust, how_to_settle
from ..answers.read import Passage
from ..reply import PROJECT
from ..text.display import clip_to_bytes, one_line, printable
from .records import LESSON, VAULT, date_text
from .staleness import CitationChecker, CitationState
from .store import MemoryStore
from .view import WITHDRAWN, Note

# Finds the memories that cite some lines of a file, wherever an edit or a move has taken the cited code.

WHOLE_FILE = 1, 2**31
_KIND_ORDER = ("constraint", "gotcha", "decision", "fact")
_MOST_IN_A_FILE = 300
_MOST_MOVED = 50


class Lines(NamedTuple):
    """Some lines of a file as it is on disk now, counted from 1."""

    path: str
    start: int
    end: int
    vault: str = PROJECT


class NoteAtCode(NamedTuple):
    """A memory, and the one of its citations that lies in the lines that were asked about."""

    note: Note
    citation: CitationState

    @property
    def order(self) -> tuple[int, bool, int, float]:
        """Sorts constraints and gotchas first; within a kind, invariants, the narrowest citation, then the newest."""
        note, citation = self
        return _KIND_ORDER.index(note.kind), not note.invariant, citation.end - citation.start, -note.record.time


def notes_at(store: MemoryStore, citation_checker: CitationChecker, places: Iterable[Lines]) -> list[NoteAtCode]:
    """The live memories that cite any of these lines, each once, the most important first. Dreams are left out."""
    by_file: dict[tuple[str, str], list[Lines]] = defaultdict(list)
    for place in places:
        by_file[place.vault, place.path].append(place)
    found: dict[str, NoteAtCode] = {}
    for (vault, path), spans in by_file.items():
        notes = store.citing_file(path, _MOST_IN_A_FILE)
        notes += store.citing_first_lines(citation_checker.line_checksums(vault, path), path, _MOST_MOVED)
        citation_checker.prepare(note.memory for note in notes if note.memory)
        for note in notes:
            citations = citation_checker.recheck(note.memory) if note.memory else []
            inside = [each for each in citations if (each.vault, each.path) == (vault, path) and _touches(each, spans)]
            if inside:
                found.setdefault(note.id, NoteAtCode(note, min(inside, key=lambda each: each.end - each.start)))
    return sorted(found.values(), key=lambda each: each.order)


def other_decisions(store: MemoryStore, citation_checker: CitationChecker, note: Note) -> list[Note]:
    """The live decisions that other actors made on the code that this decision cites."""
    memory = note.memory
    if memory is None or memory.kind != "decision" or memory.dream or not note.live:
        return []
    cited = [each for each in citation_checker.recheck(memory) if each.placed]
    found = notes_at(store, citation_checker, [Lines(each.path, each.start, each.end, each.vault) for each in cited])
    return [each.note for each in found if each.note.kind == "decision" and each.note.author != note.author]


def _touches(citation: CitationState, spans: Sequence[Lines]) -> bool:
    """Code that left no trace stands on no lines, so only the whole file has it."""
    if not citation.placed:
        return any(span.start == 1 and span.end >= WHOLE_FILE[1] - 1 for span in spans)
    return any(span.start <= citation.end and citation.start <= span.end for span in spans)


# A note as people and models see it: checked against the code and the other memories, and flagged.

GRAFTED = "REM_MUTATED"
UNMERGED = "unmerged"
_LISTED_CHARS = 200
_OPENING_CHARS = 60
_DECISIONS_SHOWN = 3
WITHHELD = "(withheld, as it may address a model; read shows it as quoted data)"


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


@dataclass(frozen=True, slots=True)
class CheckedNote:
    """A note, with the present state of its citations and the memories that conflict with it."""

    note: Note
    citations: list[CitationState]
    rivals: list[Note]
    other_decisions: list[Note]
    """Those of other actors, on the same code."""
    branch: str | None = None
    """The branch on which it was stored, if that work is not merged here. Empty for a detached HEAD."""
    holds_here: Note | None = None
    """The memory that it supersedes, while its own branch is not merged."""

    @property
    def branch_flags(self) -> list[str]:
        """The flags that say that it comes from an unmerged branch."""
        if self.branch is None:
            return []
        name = clip_to_bytes(one_line(self.branch), _OPENING_CHARS)
        return [UNMERGED, f"on branch {name}"] if name and not self.note.injection else [UNMERGED]

    @property
    def change(self) -> str | None:
        """What changed in the code that it cites, if anything did."""
        for citation in self.citations:
            if citation.stale:
                name = "its code" if self.note.injection else citation.symbol or citation.path
                return citation.change or f"{name} has {citation.state}"
        return None

    @property
    def stale(self) -> bool:
        """Whether any code that it cites has changed or gone."""
        return any(each.stale for each in self.citations)

    @property
    def trust(self) -> Trust:
        """Whether it is a dream or ground."""
        return "dream" if self.note.dream else "ground"

    @property
    def flags(self) -> list[str]:
        """The labels that are shown with it."""
        note = self.note
        flags = {
            "superseded": note.superseded,
            "merged": note.merged,
            "dropped": note.dropped and note.dropped != WITHDRAWN,
            WITHDRAWN: note.dropped == WITHDRAWN,
            "stale": self.stale,
            "conflict": self.rivals,
            "invariant": note.invariant and note.live,
            "shared": note.shared,
            "unverified": not note.memory and not note.disputed,
            "disputed": note.disputed,
            GRAFTED: note.grafted,
            "injection": note.injection,
        }
        return [flag for flag, holds in flags.items() if holds] + self.branch_flags

    @property
    def own_lines(self) -> list[str]:
        """The lines of its text."""
        return self.note.text.split("\n")

    @property
    def lines(self) -> list[str]:
        """Its words, then what we know of it."""
        note, record = self.note, self.note.record
        about = [f"cites {each.as_text()}" for each in self.citations]
        if older := self.holds_here:
            about.append(f"until the merge, {VAULT}:{older.id} holds here: {opening_of(older)}")
        for rival in self.rivals:
            age = "newer" if rival.record.time > record.time else "older"
            about.append(f"conflicts with the {age} {VAULT}:{rival.id}")
        for other in self.other_decisions[:_DECISIONS_SHOWN]:
            words = clip_to_bytes(" ".join(other.text.split()), _LISTED_CHARS)
            said = WITHHELD if other.injection else f"by {other.record.actor}: {words}"
            about.append(f"decided on the same code: {VAULT}:{other.id} {said}")
        if self.stale and note.live:
            about.append(how_to_settle(note.id))
        if newer := note.superseded or note.merged:
            about.append(f"replaced by {VAULT}:{newer}")
        thread = f" on {record.thread}" if note.grafted else ""
        thread += f" in {note.home}/" if note.home else ""
        return [*self.own_lines, *map(one_line, [*about, f"by {record.actor}{thread}, {date_text(record.time)}"])]

    def pointer(self) -> Pointer:
        """The note as a query's pointer, without an excerpt yet."""
        end = min(len(self.lines), MAX_POINTER_LINES)
        return Pointer(
            vault=VAULT,
            path=self.note.id,
            start=1,
            end=end,
            symbol=self.note.kind,
            trust=self.trust,
            flags=self.flags,
            whole=(1, len(self.lines)) if end < len(self.lines) else None,
        )

    def passage(self) -> Passage:
        """The note as `read` shows it, quoted if it may address a model."""
        quote = "> " if self.note.injection else ""
        return Passage(
            vault=VAULT,
            path=self.note.id,
            start=1,
            end=len(self.lines),
            symbol=self.note.kind,
            trust=self.trust,
            flags=self.flags,
            text="\n".join(f"{quote}{at} {printable(line)}" for at, line in enumerate(self.lines, 1)),
        )

    def listed(self) -> ListedMemory:
        """The note as `memory list` shows it."""
        note, record = self.note, self.note.record
        key = note.memory.key if note.memory and not note.injection else ""
        return ListedMemory(
            id=note.id,
            kind=note.kind,
            text=WITHHELD if note.injection else note.text,
            key=key or None,
            trust=self.trust,
            flags=self.flags,
            cites=self.citations,
            home=note.home or None,
            actor=record.actor,
            time=record.time,
            thread=record.thread,
            replaced_by=note.superseded or note.merged or None,
            conflicts=[rival.id for rival in self.rivals],
            beside=[each.id for each in self.other_decisions] or None,
        )


def opening_of(note: Note) -> str:
    """The first words of a note, to know it by. Empty for one that may address a model."""
    return "" if note.injection else clipped(" ".join(note.text.split()), _OPENING_CHARS, [])


def check_notes(store: MemoryStore, citation_checker: CitationChecker, notes: list[Note]) -> list[CheckedNote]:
    """Checks each note's citations against the code, and finds its rivals and the other decisions on that code."""
    citation_checker.prepare(note.memory for note in notes if note.memory)
    return [_check_note(store, citation_checker, note) for note in notes]


def _check_note(store: MemoryStore, citation_checker: CitationChecker, note: Note) -> CheckedNote:
    citations = citation_checker.recheck(note.memory) if note.memory else []
    branch = unmerged_branch(citation_checker, note)
    older = store.notes(superseded=note.id) if branch is not None else []
    holds_here = next((each for each in older if unmerged_branch(citation_checker, each) is None), None)
    others = other_decisions(store, citation_checker, note)
    return CheckedNote(note, citations, store.rivals(note), others, branch, holds_here)


def unmerged_branch(citation_checker: CitationChecker, note: Note) -> str | None:
    """The branch of a memory that belongs to work which is not merged here. One whose file is here has arrived."""
    memory = note.memory
    if memory is None or note.shared:
        return None
    is_unmerged = citation_checker.branches_at(memory.home).is_unmerged(memory)
    return memory.thread if is_unmerged or any(each.branch for each in citation_checker.recheck(memory)) else None


def list_notes(
    store: MemoryStore,
    citation_checker: CitationChecker,
    *,
    observations: bool = False,
    history: bool = False,
    kind: str | None = None,
    flag: str | None = None,
    since: float | None = None,
    cites: Lines | None = None,
    limit: int | None = None,
) -> tuple[list[ListedMemory], int]:
    """The newest memories, or else observations, as `memory list` shows them, and how many the limit left out."""
    notes, total = store.listing(observations, history, kind, since, None if flag or cites else limit)
    if cites:
        citing = {each.note.id for each in notes_at(store, citation_checker, [cites])}
        notes = [note for note in notes if note.id in citing]
        total = len(notes)
    checked = check_notes(store, citation_checker, notes)
    if flag:  # flags are known only after the check
        checked = [each for each in checked if flag.lower() in map(str.lower, [each.trust, *each.flags])]
        total = len(checked)
    listed = [each.listed() for each in checked[:limit]]
    return listed, total - len(listed)
