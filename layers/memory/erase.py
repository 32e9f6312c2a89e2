"""Erases a memory, and its words wherever else our state has them."""

import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from ...vaults.errors import BadInputError
from ...vaults.journal.store import Entry, Journal
from ...vaults.state import write_atomically
from ..handoff.drafts import side_files
from ..handoff.records import Claim, Evidence, Handoff, Trap
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Admitted, read_admitted
from ..receipts.runs import Run
from ..review.records import Answer, ReviewEvidence, Submission
from ..room.records import RoomNote
from ..text.decoding import decode
from ..worktree import HANDOFF_FILE
from .records import Forgotten, Memory, Observation, Renewal, Sharing, Sighting, Validation
from .replies import ForgetReply
from .store import SHORTEST_ID, MemoryStore, bare_id
from .view import Note
from .write import duplicate_key

BLANK = "(forgotten)"
_DISTINCTIVE_CHARS = 10
_OPENING_CHARS = 200
_BETWEEN = r"(?:\s|\\[nrt])+"


class TextFinder:
    """Finds a text in any letter case and wrapping, plain or inside JSON. A very short one must stand alone."""

    def __init__(self, text: str) -> None:
        self.text = text
        words = text.rstrip(". \n").split() or [text]
        body = _BETWEEN.join(map(_word_pattern, words))
        distinctive_chars = _DISTINCTIVE_CHARS if text.isascii() else _DISTINCTIVE_CHARS // 2
        if len(" ".join(words)) < distinctive_chars:
            before, after = r'(?:^|(?<=["])|(?<=^- ))', r'(?=\.?(?:"|$))'
        else:
            before, after = r"(?:(?<![a-z0-9])|(?<=\\[nrt]))", r"(?![a-z0-9])"
        self._pattern = re.compile(before + body + after, re.IGNORECASE | re.MULTILINE)
        self.clue = max(re.findall(r"[a-z0-9]+", text.lower()), key=len, default="")

    def found_in(self, value: Any) -> bool:
        """Whether the text is in a string, or in any string of a record."""
        if isinstance(value, dict | list | tuple):
            return any(map(self.found_in, value.values() if isinstance(value, dict) else value))
        return isinstance(value, str) and self.clue in value.lower() and bool(self._pattern.search(value))

    def blank_out(self, value: Any) -> Any:
        """A copy of a string or a record, with the text replaced wherever it is."""
        if isinstance(value, dict):
            return {name: self.blank_out(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.blank_out, value))
        return self._pattern.sub(BLANK, value) if isinstance(value, str) else value


def forget(store: MemoryStore, written_id: str, actor: str) -> tuple[ForgetReply, TextFinder | None]:
    """Erases a note from the journal and what is kept beside it.

    It also returns a finder for the erased words, or None if they were forgotten before.
    """
    try:
        note = store.named(written_id)
    except BadInputError:
        note_id = _already_erased(store.journal, bare_id(written_id), actor)
        if not note_id:
            raise
        reply, words = ForgetReply(id=note_id, erased=[]), None
    else:
        reply, words = _erase(store, note, actor), TextFinder(note.text)
    reply.deleted = list(filter(None, map(store.shared_folder.remove, reply.erased or [reply.id])))
    store.drop_other_views()
    reply.damaged_copies = list(map(str, store.journal.damaged_copies()))
    return reply, words


def _erase(store: MemoryStore, note: Note, actor: str) -> ForgetReply:
    """Erases a note, its duplicates and the records that quote it.

    The note goes last, so that after a crash it is still there to be forgotten again.
    """
    journal, words = store.journal, TextFinder(note.text)
    with journal.transaction():
        store.sync()
        same = [each for each in store.with_same_words(note.sameness) if _is_erased_with(each, note)]
        names = [each.id for each in same]
        own = [each.seq for each in same]
        own += [
            entry.seq
            for name in names
            for entry in journal.read(Memory, Validation, Sighting, Renewal, Sharing, key=name)
        ]
        quoting = journal.read(Observation, Validation, Claim, Trap, Evidence, Run, RoomNote)
        opening = TextFinder(_opening(note.text))  # these records are cut short, so a long memory is never whole in one
        others = [
            entry.seq for entry in quoting if entry.seq not in own and opening.found_in(entry.record.model_dump())
        ]
        older = [each.id for name in names for each in store.superseded_by(name) if each.memory]
        handoffs = _reissue_handoffs(journal, words)
        seqs = own + others + handoffs + _reissue_reviews(journal, words)
        for file in side_files(journal.folder):
            _blank_file(file, words)
        for file in journal.damaged_copies():
            _blank_copy(file, seqs)
        journal.erase(seqs, actor, "forgotten")
        for name in names:
            journal.append(Forgotten(), actor, key=name)
    store.sync()
    current = [name for name in older if (each := store.get(name)) and each.live]
    likely = store.memories_containing(words.clue)
    memories = [f"memory:{each.id}" for each in likely if words.found_in(each.text)]
    erased = [each.id for each in same if each.memory or each.id == note.id]
    return ForgetReply(
        id=note.id,
        erased=erased,
        entries=len(others) + len(same) - len(erased),
        handoffs=len(handoffs),
        current_again=current,
        holders=memories,
    )


def _already_erased(journal: Journal, start: str, actor: str) -> str | None:
    """The whole id of a note that is gone. If it was lost to damage, it now counts as forgotten."""
    forgotten = {entry.key for entry in journal.read(Forgotten)}
    names = [name for name in forgotten | journal.erased_keys(Memory) if name.startswith(start)]
    if len(start) < SHORTEST_ID or len(names) != 1:
        return None
    if names[0] not in forgotten:
        journal.append(Forgotten(), actor, key=names[0])
    return names[0]


def files_holding(perimeter: Perimeter, words: TextFinder) -> list[Path]:
    """The user's files that have the words: of those that we may read, ignored ones beside them, and the handoff."""
    scan = perimeter.scan()
    ignored = (perimeter.admit(each.path) for each in scan.skipped if not each.path.endswith("/"))
    found = []
    for admitted in [*scan.admitted.values(), *ignored]:
        with suppress(OSError):
            if isinstance(admitted, Admitted) and words.found_in(decode(read_admitted(perimeter.root, admitted))):
                found.append(perimeter.root / admitted.path)
    handoff = perimeter.root / HANDOFF_FILE
    if handoff.is_file() and not handoff.is_symlink() and words.found_in(decode(handoff.read_bytes())):
        found.append(handoff)
    return found


def _word_pattern(word: str) -> str:
    """Matches a word whether or not JSON has escaped its backslashes and quotes."""
    return re.sub(r'\\\\|"', lambda found: rf"\\?{found[0]}", re.escape(word))


def _opening(text: str) -> str:
    """The start of a long text, up to the end of the word that the limit falls in."""
    return text[:_OPENING_CHARS] + re.split(r"[^A-Za-z0-9]", text[_OPENING_CHARS:], maxsplit=1)[0]


def _is_erased_with(other: Note, note: Note) -> bool:
    """Of the notes with the same words, a live memory stays if it is of another kind or about other code."""
    if not other.memory:
        return True
    return note.memory is not None and (not other.live or duplicate_key(other.memory) == duplicate_key(note.memory))


def _reissue_handoffs(journal: Journal, words: TextFinder) -> list[int]:
    """Appends a copy without the words for each handoff that has them, and returns the originals. A worktree's
    latest handoff is copied too, since it has to stay the latest."""
    entries = journal.read(Handoff)
    holding = {entry.seq: entry for entry in entries if words.found_in(entry.record.model_dump())}
    places = {entry.key for entry in holding.values()}
    latest: dict[str, Entry[Handoff]] = {entry.key: entry for entry in entries if entry.key in places}
    holding |= {entry.seq: entry for entry in latest.values()}
    for _, entry in sorted(holding.items()):
        journal.append(Handoff.model_validate(words.blank_out(entry.record.model_dump())), entry.actor, key=entry.key)
    return list(holding)


def _reissue_reviews(journal: Journal, words: TextFinder) -> list[int]:
    """Appends a copy without the words for each part of a review that has them, and returns the originals.

    A copy keeps its time, and so its place in the review. The reply counts none, since a review may still be blind.
    """
    entries = journal.read(Submission, Answer, ReviewEvidence)
    holding = [entry for entry in entries if words.found_in(entry.record.model_dump())]
    for entry in holding:
        blanked = type(entry.record).model_validate(words.blank_out(entry.record.model_dump()))
        journal.append(blanked, entry.actor, key=entry.key, time=entry.time)
    return [entry.seq for entry in holding]


def _blank_file(file: Path, words: TextFinder) -> None:
    with suppress(FileNotFoundError):  # a hook is tidying its drafts
        text = decode(file.read_bytes())
        if words.found_in(text):
            write_atomically(file, words.blank_out(text).encode())


def _blank_copy(file: Path, seqs: Iterable[int]) -> None:
    """A damaged journal that a recovery set aside. What is damaged in it is out of reach, and cannot be searched."""
    with suppress(apsw.Error), closing(apsw.Connection(str(file), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        db.pragma("secure_delete", "on")
        db.executemany("UPDATE payloads SET body = zeroblob(length(body)) WHERE seq = ?", ((seq,) for seq in seqs))
