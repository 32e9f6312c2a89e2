"""Erases a memory, and its words wherever else our state has them."""

import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from ...vaults.journal.store import Entry, Journal
from ...vaults.state import write_atomically
from ..handoff.drafts import side_files
from ..handoff.records import Claim, Evidence, Handoff, Trap
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Admitted, read_admitted
from ..receipts.runs import Run
from ..text.decoding import decode
from ..worktree import HANDOFF_FILE
from .records import Forgotten, Memory, Observation, Sighting, Validation
from .store import SHORTEST_ID, MemoryStore
from .view import Note
from .write import gist

BLANK = "(forgotten)"
_TELLING_CHARS = 10
_OPENING_CHARS = 200
_BETWEEN = r"(?:\s|\\[nrt])+"


class Words:
    """A text in any letter case and wrapping, plain or inside JSON. One of a few letters turns up by chance in
    others, so that counts only where it stands alone."""

    def __init__(self, text: str) -> None:
        words = text.rstrip(". \n").split() or [text]
        body = _BETWEEN.join(re.sub(r'\\\\|"', lambda found: rf"\\?{found[0]}", re.escape(word)) for word in words)
        if len(" ".join(words)) < (_TELLING_CHARS if text.isascii() else _TELLING_CHARS // 2):
            before, after = r'(?:^|(?<=["])|(?<=^- ))', r'(?=\.?(?:"|$))'
        else:
            before, after = r"(?:(?<![a-z0-9])|(?<=\\[nrt]))", r"(?![a-z0-9])"
        self._pattern = re.compile(before + body + after, re.IGNORECASE | re.MULTILINE)
        self.clue = max(re.findall(r"[a-z0-9]+", text.lower()), key=len, default="")

    def are_in(self, value: Any) -> bool:
        """In a text, or in any text of a record."""
        if isinstance(value, dict | list | tuple):
            return any(map(self.are_in, value.values() if isinstance(value, dict) else value))
        return isinstance(value, str) and self.clue in value.lower() and bool(self._pattern.search(value))

    def blanked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.blanked(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.blanked, value))
        return self._pattern.sub(BLANK, value) if isinstance(value, str) else value


class Erasure(NamedTuple):
    erased: list[str]
    """The note and its duplicates."""
    entries: int
    """Observations, claims, traps, runs and receipts that held the words."""
    handoffs: int
    current_again: list[str]
    holders: list[str]
    """Other memories."""


def erase(store: MemoryStore, note: Note, actor: str) -> Erasure:
    """The note goes last, so that after a crash it is still there to be forgotten again."""
    journal, words = store.journal, Words(note.text)
    with journal.transaction():
        store.sync()
        same = [each for each in store.select("sameness = ?", note.sameness) if _goes_with(each, note)]
        names = [each.id for each in same]
        own = [each.seq for each in same]
        own += [entry.seq for name in names for entry in journal.read(Validation, Sighting, key=name)]
        quoting = journal.read(Observation, Validation, Claim, Trap, Evidence, Run)
        opening = Words(_opening(note.text))  # these records are cut short, so a long memory is never whole in one
        others = [entry.seq for entry in quoting if entry.seq not in own and opening.are_in(entry.record.model_dump())]
        older = [each.id for name in names for each in store.select("superseded = ?", name) if each.memory]
        handoffs = _reissue_handoffs(journal, words)
        seqs = own + others + handoffs
        for file in side_files(journal.folder):
            _blank_file(file, words)
        for file in journal.damaged_copies():
            _blank_copy(file, seqs)
        journal.erase(seqs, actor, "forgotten")
        for name in names:
            journal.append(Forgotten(), actor, key=name)
    store.sync()
    current = [name for name in older if (each := store.get(name)) and each.live]
    likely = store.select("instr(lower(record), ?) AND +source = 'memory' ORDER BY seq", words.clue)
    memories = [f"memory:{each.id}" for each in likely if words.are_in(each.text)]
    erased = [each.id for each in same if each.memory or each.id == note.id]
    return Erasure(erased, len(others) + len(same) - len(erased), len(handoffs), current, memories)


def erased_before(journal: Journal, start: str, actor: str) -> str | None:
    """The whole id of a note that is gone. If it was lost to damage, it now counts as forgotten."""
    forgotten = {entry.key for entry in journal.read(Forgotten)}
    names = [name for name in forgotten | journal.erased_keys(Memory) if name.startswith(start)]
    if len(start) < SHORTEST_ID or len(names) != 1:
        return None
    if names[0] not in forgotten:
        journal.append(Forgotten(), actor, key=names[0])
    return names[0]


def files_holding(perimeter: Perimeter, words: Words) -> list[Path]:
    """In the user's tree: the files that we may read, ignored ones beside them, and the handoff."""
    scan = perimeter.scan()
    ignored = (perimeter.admit(each.path) for each in scan.skipped if not each.path.endswith("/"))
    found = []
    for admitted in [*scan.admitted.values(), *ignored]:
        with suppress(OSError):
            if isinstance(admitted, Admitted) and words.are_in(decode(read_admitted(perimeter.root, admitted))):
                found.append(perimeter.root / admitted.path)
    handoff = perimeter.root / HANDOFF_FILE
    if handoff.is_file() and not handoff.is_symlink() and words.are_in(decode(handoff.read_bytes())):
        found.append(handoff)
    return found


def _opening(text: str) -> str:
    """Up to the end of the word that the limit falls in."""
    return text[:_OPENING_CHARS] + re.split(r"[^A-Za-z0-9]", text[_OPENING_CHARS:], maxsplit=1)[0]


def _goes_with(other: Note, note: Note) -> bool:
    """Of the notes with the same words, a live memory stays if it is of another kind or about other code."""
    if not other.memory:
        return True
    return note.memory is not None and (not other.live or gist(other.memory) == gist(note.memory))


def _reissue_handoffs(journal: Journal, words: Words) -> list[int]:
    """Appends a copy without the words for each handoff that has them, and returns the originals. A worktree's
    latest handoff is copied too, since it has to stay the latest."""
    entries = journal.read(Handoff)
    holding = {entry.seq: entry for entry in entries if words.are_in(entry.record.model_dump())}
    places = {entry.key for entry in holding.values()}
    latest: dict[str, Entry[Handoff]] = {entry.key: entry for entry in entries if entry.key in places}
    holding |= {entry.seq: entry for entry in latest.values()}
    for _, entry in sorted(holding.items()):
        journal.append(Handoff.model_validate(words.blanked(entry.record.model_dump())), entry.actor, key=entry.key)
    return list(holding)


def _blank_file(file: Path, words: Words) -> None:
    with suppress(FileNotFoundError):  # a hook is tidying its drafts
        text = decode(file.read_bytes())
        if words.are_in(text):
            write_atomically(file, words.blanked(text).encode())


def _blank_copy(file: Path, seqs: Iterable[int]) -> None:
    """A damaged journal that a recovery set aside. What is damaged in it is out of reach, and cannot be searched."""
    with suppress(apsw.Error), closing(apsw.Connection(str(file), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        db.pragma("secure_delete", "on")
        db.executemany("UPDATE payloads SET body = zeroblob(length(body)) WHERE seq = ?", ((seq,) for seq in seqs))
