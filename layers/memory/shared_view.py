"""Lays one worktree's shared memories over a copy of the view. The journal and the view on disk never hold them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import apsw

from ...vaults.journal.forgotten import Forgotten, ForgottenWords, without_forgotten
from ...vaults.journal.store import Journal
from . import view
from .records import VALIDATIONS_NEEDED, Marking, Memory, Validation
from .similarity import sameness

_LONGEST_SUCCESSION = 10
"""Files may replace each other in a circle."""


def lay_over(db: apsw.Connection, journal: Journal, shared: dict[str, Memory], withdrawn: Iterable[str]) -> list[str]:
    """Adds the `shared` files' memories to the view's tables, and takes the `withdrawn` ones out of use.

    A file that says what the journal does is that memory, with its standing. Any other is a stranger's text. Returns
    the files that are left out as forgotten.
    """
    forgotten: dict[str, list[ForgottenWords | None]] = defaultdict(list)
    for entry in journal.read(Forgotten):
        forgotten[entry.key].append(entry.record.words)
    left_out = [name for name, memory in shared.items() if _is_forgotten(name, memory, forgotten[memory.id])]
    memories = [memory for name, memory in shared.items() if name not in left_out]
    topics: set[str | None] = set()
    strangers: dict[str, Memory] = {}
    for number, memory in enumerate(memories):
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
    view.rank_topics(db, topics | _put_in_succession(db, memories))
    return left_out


def _is_forgotten(file_name: str, memory: Memory, forgotten: list[ForgottenWords | None]) -> bool:
    """A name that a person chose may be used again, for other words."""
    if memory.id in file_name:
        return bool(forgotten)
    return any(words is None or without_forgotten(memory.text, [words]) != memory.text for words in forgotten)


def _put_in_succession(db: apsw.Connection, memories: list[Memory]) -> set[str | None]:
    """Makes each file that replaces a memory come after it on one topic, whatever their dates. Returns the topics."""
    pairs = [(each.id, each.replaces) for each in memories if each.replaces not in ("", each.id)]
    of_pair = """SELECT new.topic, old.topic, new.time <= old.time FROM notes new, notes old
        WHERE new.id = ? AND old.id = ? AND new.dream = old.dream"""
    topics: set[str | None] = set()
    for _ in range(_LONGEST_SUCCESSION):
        settled = True
        for new, old in pairs:
            rows: list[Any] = db.execute(of_pair, (new, old)).fetchall()
            for new_topic, old_topic, is_early in rows:
                if new_topic != old_topic or is_early:
                    settled = False
                    topics.update((new_topic, old_topic))
                    db.execute("UPDATE notes SET topic = ? WHERE topic = ?", (old_topic, new_topic))
                    earlier = "min(time, (SELECT time FROM notes WHERE id = ?) - 0.001)"
                    db.execute(f"UPDATE notes SET time = {earlier} WHERE id = ?", (new, old))
        if settled:
            break
    return topics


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
