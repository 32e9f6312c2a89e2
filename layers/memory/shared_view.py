"""Lays one worktree's shared memories over a copy of the view. The journal and the view on disk never hold them."""

from collections.abc import Iterable

import apsw

from ...vaults.journal.store import Journal
from . import view
from .records import VALIDATIONS_NEEDED, Forgotten, Marking, Memory, Validation
from .similarity import sameness


def lay_over(db: apsw.Connection, journal: Journal, shared: Iterable[Memory], withdrawn: Iterable[str]) -> None:
    """Adds the `shared` memories to the view's tables, and takes the `withdrawn` ones out of use.

    A file that says what the journal does is that memory, with its standing. Any other is a stranger's text.
    """
    forgotten = {entry.key for entry in journal.read(Forgotten)}
    topics: set[str | None] = set()
    strangers: dict[str, Memory] = {}
    for number, memory in enumerate(shared):
        if memory.id in forgotten:
            continue
        row = db.execute(f"SELECT {view.COLUMNS} FROM notes WHERE id = ?", (memory.id,)).fetchone()
        own = view.note_of(row) if row else None
        if own and own.memory and _wording(own.memory) == _wording(memory):
            if _digests(own.memory) != _digests(memory):  # a teammate confirmed it, or changed what it cites
                view.set_citations(db, memory.id, cites=memory.cites, commit=memory.commit, thread="")
        else:
            if own:
                topics.add(view.remove_note(db, own.seq))
            topics.add(view.add_note(db, view.FIRST_SHARED_SEQ + number, memory))
            strangers[memory.id] = memory
        db.execute("UPDATE notes SET shared = 1, merged = '' WHERE id = ?", (memory.id,))
    for memory_id in withdrawn:
        update = "UPDATE notes SET dropped = ? WHERE id = ? RETURNING topic"
        topics.update(str(topic) for (topic,) in db.execute(update, (view.WITHDRAWN, memory_id)).fetchall())
        db.execute("UPDATE notes SET merged = '' WHERE merged = ?", (memory_id,))
    if strangers:
        _restore_marks(db, journal, strangers)
    view.rank_topics(db, topics)


def _wording(memory: Memory) -> tuple[object, ...]:
    return memory.text, memory.kind, memory.key, memory.dream, memory.replaces


def _digests(memory: Memory) -> list[tuple[str, str, str]]:
    return [(each.path, each.symbol, each.digest) for each in memory.cites]


def _restore_marks(db: apsw.Connection, journal: Journal, strangers: dict[str, Memory]) -> None:
    """Sets the nights' marks. A promotion holds only for the words that were validated here, not for an edited file."""
    validations = [entry.record for entry in journal.read(Validation) if entry.key in strangers]
    for entry in journal.read(Marking):
        for change in entry.record.changes:
            if change.id not in strangers or change.mark == "merged":
                continue
            words = sameness(strangers[change.id].text)
            earned = sum((each.id, each.words) == (change.id, words) for each in validations) >= VALIDATIONS_NEEDED
            if change.mark != "invariant" or earned:
                view.set_mark(db, change, entry.record.day)
