"""What only one worktree sees: its shared files, its own spelling of paths, and the notes of its neighbours.

Each is laid over a copy of the view in memory. The journal and the view on disk, which all worktrees share, never hold
any of it.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import apsw

from ...vaults.journal.forgotten import Forgotten, ForgottenWords, without_forgotten
from ...vaults.journal.store import Journal
from ...vaults.roots import checkout_of, holds_home
from ..git.repositories import is_outside, respell
from .records import (
    LESSON,
    VALIDATIONS_NEEDED,
    Citation,
    Marking,
    Memory,
    Validation,
)
from .view import (
    FIRST_SHARED_SEQ,
    SELECT,
    WITHDRAWN,
    Note,
    add_note,
    get_note,
    id_from,
    new_note,
    note_of,
    rank_topics,
    remove_note,
    respelt,
    set_citations,
    set_mark,
)

_SEQS_OF_A_NEIGHBOUR = 2**44
_LONGEST_SUCCESSION = 10
"""Files may replace each other in a circle."""


def lay_shared_over(
    db: apsw.Connection, journal: Journal, shared: Mapping[str, Memory], withdrawn: Iterable[str]
) -> list[str]:
    """Adds the `shared` files' memories, and takes the `withdrawn` ones out of use.

    A file that says what the journal does is that memory, with its standing. Any other is a stranger's text. Returns
    the files that are left out as forgotten.
    """
    forgotten: dict[str, list[ForgottenWords | None]] = defaultdict(list)
    for entry in journal.read(Forgotten):
        forgotten[entry.key].append(entry.record.words)
    left_out = [name for name, memory in shared.items() if _is_forgotten(name, memory, forgotten[memory.id])]
    memories = [memory for name, memory in shared.items() if name not in left_out]
    wording, place = attrgetter("text", "kind", "key", "dream", "replaces"), attrgetter("path", "symbol", "digest")
    topics: set[str | None] = set()
    strangers: dict[str, Note] = {}
    for number, memory in enumerate(memories):
        own = get_note(db, memory.id)
        if own is None or wording(own.record) != wording(memory):
            strangers[memory.id] = new_note(memory, FIRST_SHARED_SEQ + number)
            topics.update([own and remove_note(db, own.seq), add_note(db, strangers[memory.id])])
        elif list(map(place, own.cites)) != list(map(place, memory.cites)):  # as when a teammate confirmed it
            set_citations(db, memory)
        db.execute("UPDATE notes SET shared = 1, merged = '' WHERE id = ?", (memory.id,))
    for memory_id in withdrawn:
        topics.add(db.execute("UPDATE notes SET dropped = ? WHERE id = ? RETURNING topic", (WITHDRAWN, memory_id)).get)
        db.execute("UPDATE notes SET merged = '' WHERE merged = ?", (memory_id,))
    if strangers:
        _restore_marks(db, journal, strangers)
    rank_topics(db, topics | _put_in_succession(db, memories))
    return left_out


def lay_neighbours_over(
    db: apsw.Connection, root: Path, neighbours: Mapping[Path, list[Note]]
) -> dict[tuple[Path, str], str]:
    """Adds all the notes of the projects inside `root`, and those of outer ones that cite its files or nothing.

    An id may be in several, as with lessons on the same runner. Such a note gets another id here, which is returned
    under its folder and its own id.
    """
    top, wanted = checkout_of(root), []
    seen = {(top, name) for (name,) in db.execute("SELECT id FROM notes")}
    for number, (folder, notes) in enumerate(neighbours.items(), 1):
        home, checkout = respell(".", folder, root), checkout_of(folder)
        for note in notes:
            cites = respelt(note.cites, folder, root)
            is_general = not cites and note.kind not in (LESSON, "observation") and not holds_home(folder)
            is_of_root = not is_outside(home) or any(one.is_own and not is_outside(one.path) for one in cites)
            if (is_general or is_of_root) and (checkout, note.id) not in seen:  # a checkout's folders share a journal
                seen.add((checkout, note.id))
                moved = replace(note, seq=number * _SEQS_OF_A_NEIGHBOUR + note.seq, home=home)
                wanted.append((folder, moved if checkout == top else _kept_apart(moved), cites))
    uses = Counter(name for _, name in seen)
    ambiguous = [(folder, note) for folder, note, _ in wanted if uses[note.id] > 1]
    other_ids = {(folder, note.id): id_from(note.id[0], f"{note.home} {note.id}") for folder, note in ambiguous}
    for folder, note, cites in wanted:
        names = note.id, note.superseded, note.merged
        name, superseded, merged = (other_ids.get((folder, old), old) for old in names)
        record = note.record.model_copy(update={"id": name} | ({"cites": cites} if cites else {}))
        add_note(db, replace(note, record=record, superseded=superseded, merged=merged))
    return other_ids


def spelt_from_elsewhere(db: apsw.Connection, root: Path) -> list[Memory]:
    """The memories that were stored, or may have been, in another folder of the repository, as `root` spells them."""
    top = checkout_of(root)

    def from_root(citation: Citation) -> Citation:
        """One that names no folder is the top's if only there it finds its file."""
        is_tops = not os.path.lexists(root / citation.path) and os.path.lexists(top / citation.path)
        return respelt([citation], top / citation.folder if citation.folder or is_tops else root, root)[0]

    others = "SELECT seq FROM cites WHERE folder != ?1 AND (folder != '' OR ?1 != '.')"
    notes = map(note_of, db.execute(f"{SELECT} WHERE seq IN ({others})", (respell(".", root, top),)))
    memories = (note.memory for note in notes if note.memory)
    return [memory.model_copy(update={"cites": tuple(map(from_root, memory.cites))}) for memory in memories]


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


def _restore_marks(db: apsw.Connection, journal: Journal, strangers: dict[str, Note]) -> None:
    """Sets the nights' marks. A promotion holds only for the words that were validated here, not for an edited file."""
    validations = Counter((entry.key, entry.record.words) for entry in journal.read(Validation))
    for entry in journal.read(Marking):
        for change in entry.record.changes:
            if change.id in strangers and change.mark != "merged":
                earned = validations[change.id, strangers[change.id].sameness] >= VALIDATIONS_NEEDED
                if change.mark != "invariant" or earned:
                    set_mark(db, change, entry.record.day)


def _kept_apart(note: Note) -> Note:
    """A note of another repository, which neither supersedes nor contradicts those of any but its own."""
    topic, shape, statement = (each and f"{each} {note.home}" for each in (note.topic, note.shape, note.statement))
    return replace(note, topic=topic, shape=shape, statement=statement)
