"""Erases a memory, and its words wherever else our state has them.

It knows no feature. Each kind of record says which of its fields are text and what becomes of it (`Record.TEXT`), and
whatever a feature keeps in a folder beside the journal is taken for text.

It finds no paraphrase, and does not reach backups, git's history, the copies of sealed files or agents' transcripts. A
salted digest of the words stays, to keep them out of what is stored later, and it can confirm an exact guess.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

import apsw
from pydantic import Field

from ...vaults.database import connect
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.forgotten import BLANK, Forgotten, forgotten_words, map_texts
from ...vaults.journal.pending import pending_files
from ...vaults.journal.store import DESCRIBED_KINDS, Journal, RawEntry, Record
from ...vaults.state import write_atomically
from ..git.repositories import respell
from ..git.worktree import HANDOFF_FILE
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Admitted, read_admitted
from ..reply import Reply, note_lines, safe_lines
from ..text.decoding import decode
from ..text.display import counted
from .records import LESSON, Memory
from .sharing import remove_files
from .store import SHORTEST_ID, MemoryStore, bare_id, read_alone
from .view import Note

_DISTINCTIVE_CHARS = 10
_OPENING_CHARS = 200
_BETWEEN = r"(?:\s|\\[nrt])+"


class ForgetReply(Reply):
    """What `forget` erased, and where the words still are."""

    id: str
    erased: list[str]
    """It and its duplicates. Empty if it was forgotten already."""
    entries: int = 0
    """Observations, claims, traps, runs and receipts that held the words."""
    handoffs: int = 0
    current_again: list[str] = Field(default_factory=list)
    holders: list[str] = Field(default_factory=list)
    """Other memories that have the words."""
    files: list[str] = Field(default_factory=list)
    """In the user's tree. These are never changed."""
    deleted: list[str] = Field(default_factory=list)
    """The files in which it was shared."""
    damaged_copies: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """What was erased, then what is left for the user to do."""
        lines = [f"forgot {', '.join(self.erased)}" if self.erased else f"{self.id} was forgotten already"]
        lines += [f"deleted {file}; commit that to withdraw it from the team" for file in self.deleted]
        if self.entries:
            lines.append(f"erased with it: {counted(self.entries, 'record')} that held the words")
        if self.handoffs:
            lines.append(f"stored again without the words, under a new id: {counted(self.handoffs, 'handoff')}")
        lines += [f"{name}, which it had superseded, is current again" for name in self.current_again]
        lines += [f"the words are still in {place}" for place in self.holders + self.files]
        if self.files:
            lines.append(
                f"take them out there and run `ridgeline forget {self.id}` again, which clears the index of those files"
            )
        lines += [f"the damaged journal {file} may still hold them; delete it" for file in self.damaged_copies]
        return safe_lines(*lines, *note_lines(self.notes))


class TextFinder:
    """Finds a text in any letter case and wrapping, plain or inside JSON. A very short one must stand alone."""

    def __init__(self, text: str) -> None:
        self.text = text
        words = text.rstrip(". \n").split() or [text]
        body = _BETWEEN.join(map(_word_pattern, words))
        distinctive_chars = _DISTINCTIVE_CHARS if text.isascii() else _DISTINCTIVE_CHARS // 2
        self.is_distinctive = len(" ".join(words)) >= distinctive_chars
        if not self.is_distinctive:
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
        return map_texts(value, lambda text: self._pattern.sub(BLANK, text))


def forget(
    store: MemoryStore,
    written_id: str,
    actor: str,
    earlier: Sequence[Journal],
    neighbours: Sequence[MemoryStore],
    root: Path,
) -> tuple[ForgetReply, TextFinder | None]:
    """Erases a note from its journal, its `earlier` ones and the neighbours', and deletes its shared files.

    It also returns a finder for the erased words, or None if they were forgotten before. Paths are spelt from `root`.
    The note itself goes last, so that after a crash it is still there to be forgotten again.
    """
    try:
        note = store.named(written_id)
    except BadInputError:
        note, note_id = None, _already_erased(store.journal, bare_id(written_id), actor)
        if not note_id:
            raise
    else:
        note_id = note.id
    journals, notes = list(earlier), []
    for other in neighbours if note and note.kind != LESSON else ():  # a lesson of theirs may have its id
        if note and _has_namesake(other, note):
            if other.journal.folder != store.journal.folder:
                notes.append(f"{respell('.', other.journal.root, root)}/ keeps a memory of its own with the same words")
        elif other.journal.folder not in (None, store.journal.folder):
            journals.append(other.journal)  # their agents may have quoted it
    for journal in journals:
        try:
            with read_alone(journal) as other:
                if there := note or other.get(note_id):
                    _erase(other, there, actor)
        except (RefusedError, OSError) as error:
            notes.append(f"the earlier journal {journal.folder} may still hold the words: {error}")
    reply = _erase(store, note, actor) if note else ForgetReply(id=note_id, erased=[])
    store.drop_other_views()
    reply.damaged_copies = [str(file) for journal in (store.journal, *journals) for file in journal.damaged_copies()]
    reply.notes = notes
    words = TextFinder(note.text) if note else None
    reply.deleted, reply.files = (
        [path if os.path.isabs(path) else respell(path, store.journal.root, root) for path in paths]
        for paths in remove_files(store.journal.root, reply.erased or [reply.id], words and words.found_in)
    )
    return reply, words


def carry_forgetting(source: Journal, target: Journal, actor: str) -> None:
    """Forgets in one journal what was forgotten in another."""
    known = {(entry.key, entry.record.words is None) for entry in target.read(Forgotten)}
    with read_alone(target) as store:
        for entry in source.read(Forgotten):
            store.sync()
            if note := store.get(entry.key):
                _erase(store, note, actor)
            elif not known & {(entry.key, False), (entry.key, entry.record.words is None)}:
                target.append(entry.record, actor, key=entry.key)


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


def _has_namesake(other: MemoryStore, note: Note) -> bool:
    """Whether a neighbour has a memory of its own with the same words, which nobody asked to lose."""
    with suppress(RefusedError, OSError):  # `memory list` names it
        return other.sync() and bool(other.count(sameness=note.sameness, source="memory"))
    return False


def _erase(store: MemoryStore, note: Note, actor: str) -> ForgetReply:
    """Erases a note, its duplicates and the records that quote it."""
    journal, words = store.journal, TextFinder(note.text)
    with journal.transaction():
        store.sync()
        same = [each for each in store.notes(sameness=note.sameness) if _is_erased_with(each, note)]
        names = list(dict.fromkeys([note.id, *(each.id for each in same)]))
        entries = [entry for entry in journal.read_all() if entry.kind != Forgotten.KIND]
        own = {each.seq for each in same} | {entry.seq for entry in entries if entry.key in names}
        rest = [entry for entry in entries if entry.seq not in own]
        opening = TextFinder(_opening(note.text))  # these records are cut short, so a long memory is never whole in one
        others = [entry.seq for entry in rest if _kind_of(entry).ON_FORGET == "erase" and _quotes(entry, opening)]
        reissued = _reissue(journal, [entry for entry in rest if _kind_of(entry).ON_FORGET == "blank"], words)
        older = [each.id for name in names for each in store.notes(superseded=name) if each.memory]
        seqs = [*own, *others, *(entry.seq for entry in reissued)]
        beside = filter(Path.is_file, journal.folder.glob("*/*")) if journal.folder else ()
        for file in [*beside, *pending_files(journal.root)]:
            _blank_file(file, words)
        for file in journal.damaged_copies():
            _blank_copy(file, seqs)
        journal.erase(seqs, actor, "forgotten")
        for name in names:
            journal.append(Forgotten(words=forgotten_words(note.text)), actor, key=name)
    store.sync()
    store.drop_other_views()
    current = [name for name in older if (each := store.get(name)) and each.live]
    likely = store.memories_containing(words.clue)
    memories = [f"memory:{each.id}" for each in likely if words.found_in(each.text)]
    erased = [each.id for each in same if each.memory or each.id == note.id]
    return ForgetReply(
        id=note.id,
        erased=erased,
        entries=len(others) + len(same) - len(erased),
        handoffs=sum(entry.kind == "handoff" for entry in reissued),  # no review is counted, since it may be blind
        current_again=current,
        holders=memories,
    )


def _kind_of(entry: RawEntry) -> type[Record]:
    return DESCRIBED_KINDS.get(entry.kind, Record)


def _text_fields(entry: RawEntry) -> dict[str, Any]:
    names = _kind_of(entry).TEXT
    return {name: value for name, value in entry.fields.items() if names is None or name in names}


def _quotes(entry: RawEntry, words: TextFinder) -> bool:
    """Whether an entry has the words. A word that its format prescribes, such as `holds`, quotes nobody.

    Among fields that are not known to be text, a word or two may also be a branch's name or the like.
    """
    kind = _kind_of(entry)
    may_count = (words.is_distinctive or kind.TEXT is not None) and words.clue.encode() in entry.body.lower()
    return may_count and words.found_in(_text_fields(entry)) and not words.found_in(_prescribed_words(kind))


@cache
def _prescribed_words(kind: type[Record]) -> list[Any]:
    """The choices of each field that has fixed ones, at any depth."""
    choices: list[Any] = []
    json.loads(json.dumps(kind.model_json_schema()), object_hook=lambda part: choices.extend(part.get("enum", ())))
    return choices


def _reissue(journal: Journal, entries: list[RawEntry], words: TextFinder) -> list[RawEntry]:
    """Appends a copy without the words for each of the entries that has them, and returns the originals.

    A copy keeps its time. The latest entry of its kind and key is copied too, since that has to stay the latest.
    """
    holding = [entry for entry in entries if _quotes(entry, words)]
    latest = {(entry.kind, entry.key): entry for entry in entries}
    originals = sorted({*holding, *(latest[entry.kind, entry.key] for entry in holding)})
    for entry in originals:
        blanked = json.dumps(entry.fields | words.blank_out(_text_fields(entry)))
        journal.append(_kind_of(entry).model_validate_json(blanked), entry.actor, key=entry.key, time=entry.time)
    return originals


def _already_erased(journal: Journal, start: str, actor: str) -> str | None:
    """The whole id of a note that is gone. If it was lost to damage, it now counts as forgotten."""
    forgotten = {entry.key for entry in journal.read(Forgotten)}
    names = [name for name in forgotten | journal.erased_keys(Memory) if name.startswith(start)]
    if len(start) < SHORTEST_ID or len(names) != 1:
        return None
    if names[0] not in forgotten:
        journal.append(Forgotten(), actor, key=names[0])
    return names[0]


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
    return note.memory is not None and (not other.live or other.memory.duplicate_key == note.memory.duplicate_key)


def _blank_file(file: Path, words: TextFinder) -> None:
    with suppress(FileNotFoundError):  # a hook is tidying its drafts
        text = decode(file.read_bytes())
        if words.found_in(text):
            write_atomically(file, words.blank_out(text).encode())


def _blank_copy(file: Path, seqs: Iterable[int]) -> None:
    """A damaged journal that a recovery set aside. What is damaged in it is out of reach, and cannot be searched."""
    with suppress(apsw.Error), closing(connect(file, "rw")) as db:
        db.executemany("UPDATE payloads SET body = zeroblob(length(body)) WHERE seq = ?", ((seq,) for seq in seqs))
