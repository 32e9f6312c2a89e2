"""What the `night` channel replies."""

from collections.abc import Callable, Iterator
from itertools import islice

from pydantic import BaseModel, Field

from ..answers.pointers import how_to_settle
from ..memory.present import CheckedNote, opening_of, other_decisions
from ..memory.replies import safe_lines
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..reply import Reply, note_lines
from .calibration import Calibration
from .steps import Thread

# Finds what a night cannot settle by itself, and the command with which a person can.

_MOST_OF_A_KIND = 200


class OpenMatter(BaseModel):
    """Something that needs a person."""

    ids: list[str]
    problem: str
    command: str


def open_matters(store: MemoryStore, checker_for: Callable[[str], CitationChecker]) -> list[OpenMatter]:
    """Stale memories, conflicts, rival decisions and bad shared files. `checker_for` gives a thread's checker."""
    matters = [*_stale(store, checker_for), *_conflicts(store), *_rival_decisions(store, checker_for)]
    for warning in store.shared_files.warnings():
        matters.append(OpenMatter(ids=[], problem=warning, command="mend or delete it, then `ridgeline memory list`"))
    return matters


def _stale(store: MemoryStore, checker_for: Callable[[str], CitationChecker]) -> Iterator[OpenMatter]:
    for note in store.live_with_citations():
        citations = checker_for(note.record.thread).recheck(note.memory) if note.memory else []
        if change := CheckedNote(note, citations, [], []).change:
            problem = f'{note.id} "{opening_of(note)}" is stale: {change}'
            yield OpenMatter(ids=[note.id], problem=problem, command=how_to_settle(note.id))


def _conflicts(store: MemoryStore) -> Iterator[OpenMatter]:
    newest = ((note, rivals) for note, rivals in store.in_conflict() if note.is_after(rivals[0]))
    for newer, rivals in islice(newest, _MOST_OF_A_KIND):
        for older in rivals:
            problem = f'{newer.id} "{opening_of(newer)}" contradicts the older {older.id} "{opening_of(older)}"'
            command = f"`ridgeline forget {older.id}`, or forget the newer if that is the wrong one"
            yield OpenMatter(ids=[newer.id, older.id], problem=problem, command=command)


def _rival_decisions(store: MemoryStore, checker_for: Callable[[str], CitationChecker]) -> Iterator[OpenMatter]:
    named: set[str] = set()
    for note in store.listing(False, False, "decision", None, _MOST_OF_A_KIND)[0]:
        others = other_decisions(store, checker_for(note.record.thread), note)
        ids = [each.id for each in (note, *others)]
        if others and not named.issuperset(ids):
            named.update(ids)
            said = ", ".join(f'{each.id} "{opening_of(each)}"' for each in (note, *others[:2]))
            command = f"compare them with `ridgeline read memory:{note.id}`; `ridgeline forget ID` drops one"
            yield OpenMatter(ids=ids, problem=f"different actors decided on the same code: {said}", command=command)


# What the `night` channel replies.

_CHANGES_SHOWN = 200
_MATTERS_SHOWN = 30


class NightChange(BaseModel):
    """One change to a note, with its reason."""

    id: str
    change: str
    reason: str
    text: str
    """Its start. The journal's record of a night has none."""

    def as_text(self) -> str:
        """The change, why it was made, and the command that shows the note."""
        return f"  {self.change} {self.id} ({self.reason}): {self.text} (`ridgeline read memory:{self.id}`)"


class NightReply(Reply):
    """What a night or its undo changed, or in a dry run would change."""

    day: str
    dry_run: bool
    undone: bool = False
    summary: str
    changes: list[NightChange]
    lessons: list[NightChange] = Field(default_factory=list)
    needs_person: list[OpenMatter] = Field(default_factory=list)
    erased: int = 0
    threads: list[Thread] = Field(default_factory=list)
    calibration: list[Calibration] = Field(default_factory=list)
    anchor: str | None = None
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """A summary, the changes and what needs a person, each with its command. The measurements are left to JSON."""
        title = f"undo of the night of {self.day}" if self.undone else f"night of {self.day}"
        if self.dry_run:
            title += " (dry run)"
        lines = [f"{title}: {self.summary}"]
        lines += [each.as_text() for each in self.changes[:_CHANGES_SHOWN]]
        lines += _how_many_more(len(self.changes) - _CHANGES_SHOWN)
        if self.changes and not (self.dry_run or self.undone):
            lines.append("`ridgeline night --undo` takes these changes back")
        lines += [each.as_text() for each in self.lessons[:_CHANGES_SHOWN]]
        if self.needs_person:
            lines.append("needs a person:")
        for matter in self.needs_person[:_MATTERS_SHOWN]:
            lines += [f"  {matter.problem}", f"    {matter.command}"]
        lines += _how_many_more(len(self.needs_person) - _MATTERS_SHOWN)
        return safe_lines(*lines, *note_lines(self.notes))


def _how_many_more(count: int) -> list[str]:
    return [f"  and {count:,} more; --json lists them"] if count > 0 else []
