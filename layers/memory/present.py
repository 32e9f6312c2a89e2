"""A note as people and models see it: checked against today's code and the other memories, and flagged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...vaults.limits import MAX_POINTER_LINES
from ..answers.excerpts import clipped
from ..answers.pointers import CitedMemory, Pointer, Trust, how_to_settle
from ..answers.read import Passage
from ..git.worktree import WHOLE_FILE
from ..reply import PROJECT
from ..text.display import clip_to_bytes, one_line, printable
from .records import LESSON, VAULT, date_text
from .staleness import CitationChecker, CitationState
from .store import MemoryStore
from .view import WITHDRAWN, Note

WITHHELD = "(withheld, as it may address a model; read shows it as quoted data)"
_KIND_ORDER = ("constraint", "gotcha", "decision", "fact", LESSON)
_MOST_IN_A_FILE = 300
_MOST_MOVED = 50
_LISTED_CHARS = 200
_OPENING_CHARS = 60
_ACTOR_BYTES = 40
_DECISIONS_SHOWN = 3


class Lines(NamedTuple):
    """Some lines of a file as it is on disk now, counted from 1."""

    path: str
    start: int
    end: int
    vault: str = PROJECT


@dataclass
class CheckedNote:
    """A note, and how it stands today. Each thing is found out when it is first asked for."""

    store: MemoryStore
    checker: CitationChecker
    note: Note

    def check(self, other: Note) -> "CheckedNote":
        """Another note of the same store, in the same worktree."""
        return CheckedNote(self.store, self.checker, other)

    @cached_property
    def citations(self) -> list[CitationState]:
        """Where the code that it cites stands now."""
        return self.checker.recheck(self.note.memory) if self.note.memory else []

    @cached_property
    def rivals(self) -> list[Note]:
        """The memories that conflict with it, newest first."""
        return self.store.rivals(self.note)

    @cached_property
    def other_decisions(self) -> list[Note]:
        """For a decision, the live ones that other actors made on the same code."""
        note = self.note
        if note.kind != "decision" or note.dream or not note.live:
            return []
        cited = [Lines(each.path, each.start, each.end, each.vault) for each in self.citations if each.placed]
        found = (each.note for each in notes_at(self.store, self.checker, cited))
        return [other for other in found if other.kind == "decision" and other.author != note.author]

    @cached_property
    def is_unmerged(self) -> bool:
        """Whether it was stored during work that has not reached this checkout. One whose file is here has."""
        memory = self.note.memory
        if memory is None or self.note.shared:
            return False
        return self.checker.branches_at(memory.home).is_unmerged(memory) or any(each.branch for each in self.citations)

    @property
    def branch_flags(self) -> list[str]:
        """The flags that say that it comes from an unmerged branch."""
        if not self.is_unmerged:
            return []
        name = clip_to_bytes(one_line(self.note.thread), _OPENING_CHARS)
        return ["unmerged", f"on branch {name}"] if name and not self.note.injection else ["unmerged"]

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
            "REM_MUTATED": note.grafted,
            "injection": note.injection,
        }
        return [flag for flag, holds in flags.items() if holds] + self.branch_flags

    @property
    def own_lines(self) -> list[str]:
        """The lines of its text."""
        return self.note.text.split("\n")

    @cached_property
    def lines(self) -> list[str]:
        """Its words, then what we know of it."""
        note, record = self.note, self.note.record
        about = [f"cites {each.as_text()}" for each in self.citations]
        replaced = self.store.notes(superseded=note.id) if self.is_unmerged else []
        if older := next((each for each in replaced if not self.check(each).is_unmerged), None):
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


@dataclass
class NoteAtCode(CheckedNote):
    """A memory, and the narrowest of its citations that lie in the lines that were asked about."""

    citation: CitationState

    @property
    def order(self) -> tuple[int, bool, int, float]:
        """Sorts constraints and gotchas first; within a kind, invariants, the narrowest citation, then the newest."""
        note, citation = self.note, self.citation
        return _KIND_ORDER.index(note.kind), not note.invariant, citation.end - citation.start, -note.record.time

    def beside_code(self) -> CitedMemory:
        """The memory as it is shown beside those lines, with all its words."""
        note, citation = self.note, self.citation
        if note.injection:  # its actor and its citation's names may be the order
            return CitedMemory(id=note.id, kind=note.kind, text=WITHHELD, flags=self.flags)
        lines = f"lines {citation.start}-{citation.end}" if citation.end > citation.start else f"line {citation.start}"
        return CitedMemory(
            id=note.id,
            kind=note.kind,
            text=" ".join(note.text.split()),
            flags=self.flags,
            actor=clip_to_bytes(note.record.actor, _ACTOR_BYTES),
            about=clip_to_bytes(citation.symbol or f"{citation.path.rpartition('/')[2]} {lines}", 2 * _ACTOR_BYTES),
            change=self.change,
            beside=[each.id for each in self.other_decisions[:2]] or None,
        )


def check_notes(store: MemoryStore, checker: CitationChecker, notes: list[Note]) -> list[CheckedNote]:
    """Makes these notes ready to be shown. The changed files that they cite are parsed together."""
    checker.prepare(note.memory for note in notes if note.memory)
    return [CheckedNote(store, checker, note) for note in notes]


def notes_at(store: MemoryStore, checker: CitationChecker, places: Iterable[Lines]) -> list[NoteAtCode]:
    """The live memories that cite any of these lines, wherever their code once stood. Dreams are left out.

    Each comes once, the most important first.
    """
    by_file: dict[tuple[str, str], list[Lines]] = defaultdict(list)
    for place in places:
        by_file[place.vault, place.path].append(place)
    found: dict[str, NoteAtCode] = {}
    for (vault, path), spans in by_file.items():
        notes = store.citing_file(path, _MOST_IN_A_FILE)
        notes += store.citing_first_lines(checker.line_checksums(vault, path), path, _MOST_MOVED)
        for checked in check_notes(store, checker, notes):
            in_file = (each for each in checked.citations if (each.vault, each.path) == (vault, path))
            if inside := [each for each in in_file if _touches(each, spans)]:
                narrowest = min(inside, key=lambda each: each.end - each.start)
                found.setdefault(checked.note.id, NoteAtCode(store, checker, checked.note, narrowest))
    return sorted(found.values(), key=lambda each: each.order)


def opening_of(note: Note) -> str:
    """The first words of a note, to know it by. Empty for one that may address a model."""
    return "" if note.injection else clipped(" ".join(note.text.split()), _OPENING_CHARS, [])


def _touches(citation: CitationState, spans: Sequence[Lines]) -> bool:
    """Code that left no trace stands on no lines, so only the whole file has it."""
    if not citation.placed:
        return any(span.start == 1 and span.end >= WHOLE_FILE[1] for span in spans)
    return any(span.start <= citation.end and citation.start <= span.end for span in spans)
