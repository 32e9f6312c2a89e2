"""Runs a night or undoes the last one, and says what it changed and what it leaves to a person.

An undo appends marks that compensate for the last night's, so it keeps whatever was stored since.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from pydantic import BaseModel, Field

from ...vaults.errors import RefusedError
from ..answers.pointers import how_to_settle
from ..learning.records import Revision
from ..memory.present import opening_of
from ..memory.records import NIGHT, Change, Marking
from ..memory.store import MemoryStore
from ..memory.view import Note
from ..reply import Reply, note_lines, safe_lines
from . import steps
from .claims import Calibration
from .log import in_plain_words, log_night, log_undo, summary_of, verb_of
from .steps import Thread, Worktrees, check_citing, check_where_stored

_THREADS_IN_SUMMARY = 3
_MOST_OF_A_KIND = 200
_CHANGES_SHOWN = 200
_MATTERS_SHOWN = 30


class OpenMatter(BaseModel):
    """Something that needs a person."""

    ids: list[str]
    problem: str
    command: str


class NightChange(BaseModel):
    """One change to a note, with its reason."""

    id: str
    change: str
    reason: str
    text: str
    """Its start. The journal's record of a night has none."""

    def as_text(self) -> str:
        """The change, why it was made, and the command that shows the note."""
        change = f"{in_plain_words(self.change)} {self.id} ({self.reason})"
        return f"  {change}: {self.text} (`ridgeline read memory:{self.id}`)"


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


def run_night(store: MemoryStore, trees: Worktrees, lessons: list[Revision], *, dry_run: bool) -> NightReply:
    """Consolidates the memories, in one transaction.

    `lessons` is what has just become of those. It follows from their evidence, so an undo leaves it.
    """
    journal = store.journal
    now, head = journal.clock(), journal.head()
    store.sync()
    store.check()
    plan = steps.plan(store, trees, now)
    threads = steps.threads_of(store, trees, plan)
    if not dry_run and (plan.changes or plan.expired):
        with journal.transaction():
            if journal.head() != head:  # the slow checks were made without the lock, and are cached
                store.sync()
                plan = steps.plan(store, trees, now)
            if plan.changes or plan.expired:
                marking = Marking(cause="night", changes=tuple(plan.changes), day=str(plan.day), erased=plan.erased)
                journal.erase(plan.expired, NIGHT, "decayed")
                journal.append(marking, NIGHT, key=marking.day)
    changes = _describe(store, plan.changes)
    store.sync()
    matters = [*_stale(store, trees), *_conflicts(store), *_rival_decisions(store, trees), *_bad_files(store)]
    if not dry_run:
        log_night(journal, now, _entropy_remark(threads), len(matters), lessons)
    return NightReply(
        day=plan.day.isoformat(),
        dry_run=dry_run,
        summary=summary_of(plan.changes, plan.erased, lessons),
        lessons=[NightChange(**each.model_dump(), text=_opening(store, each.id)) for each in lessons],
        changes=changes,
        needs_person=matters,
        erased=plan.erased,
        threads=threads,
        calibration=plan.calibration,
    )


def undo_night(store: MemoryStore, actor: str, *, dry_run: bool) -> NightReply:
    """Takes back the marks of the last night that changed anything."""
    journal = store.journal
    store.sync()
    marking = _undo_marking(store)
    if not dry_run:
        with journal.transaction():
            store.sync()
            marking = _undo_marking(store)
            journal.append(marking, actor, key=marking.day)
        store.sync()
        log_undo(journal)
    changes = _describe(store, marking.changes)
    summary = summary_of(marking.changes)
    return NightReply(day=marking.day, dry_run=dry_run, undone=True, summary=summary, changes=changes)


def _undo_marking(store: MemoryStore) -> Marking:
    """The marking that takes back the last night. Raises if there is none, or if it was taken back already."""
    markings = [entry.record for entry in store.journal.read(Marking) if entry.record.cause in ("night", "undo")]
    if not markings:
        raise RefusedError("no night has changed anything here, so there is nothing to undo")
    if markings[-1].cause == "undo":
        raise RefusedError(f"the night of {markings[-1].day} is undone already; only the last one can be")
    last = markings[-1]
    taken_back = (change for change in reversed(last.changes) if store.get(change.id))
    changes = tuple(each.model_copy(update={"on": not each.on, "reason": f"was: {each.reason}"}) for each in taken_back)
    return Marking(cause="undo", changes=changes, day=last.day)


def _stale(store: MemoryStore, trees: Worktrees) -> Iterator[OpenMatter]:
    for checked in check_citing(store, trees):
        if checked.stale:
            problem = f"{_named(checked.note)} is stale: {checked.change}"
            yield OpenMatter(ids=[checked.note.id], problem=problem, command=how_to_settle(checked.note.id))


def _conflicts(store: MemoryStore) -> Iterator[OpenMatter]:
    newest = ((note, rivals) for note, rivals in store.in_conflict() if note.is_after(rivals[0]))
    for newer, rivals in islice(newest, _MOST_OF_A_KIND):
        for older in rivals:
            problem = f"{_named(newer)} contradicts the older {_named(older)}"
            command = f"`ridgeline forget {older.id}`, or forget the newer if that is the wrong one"
            yield OpenMatter(ids=[newer.id, older.id], problem=problem, command=command)


def _rival_decisions(store: MemoryStore, trees: Worktrees) -> Iterator[OpenMatter]:
    named: set[str] = set()
    for note in store.newest(_MOST_OF_A_KIND, kind="decision", live=True):
        group = [note, *check_where_stored(store, trees, note).other_decisions]
        ids = [each.id for each in group]
        if len(group) > 1 and not named.issuperset(ids):
            named.update(ids)
            problem = f"different actors decided on the same code: {', '.join(map(_named, group[:3]))}"
            command = f"compare them with `ridgeline read memory:{note.id}`; `ridgeline forget ID` drops one"
            yield OpenMatter(ids=ids, problem=problem, command=command)


def _bad_files(store: MemoryStore) -> Iterator[OpenMatter]:
    for warning in store.shared_files.warnings():
        yield OpenMatter(ids=[], problem=warning, command="mend or delete it, then `ridgeline memory list`")


def _named(note: Note) -> str:
    return f'{note.id} "{opening_of(note)}"'


def _entropy_remark(threads: list[Thread]) -> str:
    """The largest changes in entropy, for the report: nobody sees the reply of a night that the daemon runs."""
    changes = {each.name: each.entropy.after - each.entropy.before for each in threads if each.entropy}
    changed = [name for name, bits in changes.items() if bits]
    largest = sorted(changed, key=lambda name: -abs(changes[name]))[:_THREADS_IN_SUMMARY]
    if not largest:
        return ""
    return "; variety of syntax " + ", ".join(f"{changes[name]:+.3f} bits on {name or 'no branch'}" for name in largest)


def _describe(store: MemoryStore, changes: Iterable[Change]) -> list[NightChange]:
    return [
        NightChange(id=each.id, change=verb_of(each), reason=each.reason, text=_opening(store, each.id))
        for each in changes
    ]


def _opening(store: MemoryStore, name: str) -> str:
    note = store.get(name)
    return opening_of(note) if note else ""


def _how_many_more(count: int) -> list[str]:
    return [f"  and {count:,} more; --json lists them"] if count > 0 else []
