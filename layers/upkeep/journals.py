"""Looks after journals: verifies and recovers one, lists them all, and finds those that a checkout left behind.

A re-clone gets a new journal. The old one is then *stranded*: no known checkout uses it, and it was written here.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git
from ...vaults.journal.location import (
    find_folder,
    former_folders,
    has_records,
    journal_folders,
    recorded_checkouts,
    users_by_journal,
    was_ever_used_at,
    was_written_at,
)
from ...vaults.journal.store import Journal
from ...vaults.roots import checkout_of
from ..memory.records import Memory
from ..reply import Reply, note_lines, safe_lines
from ..text.display import counted, one_line

SHORT_NAME = 8
_SHORTEST_PREFIX = 4
_MEMORIES_COMPARED = 200

Use = Literal["current", "in use", "stranded", "orphan"]


class JournalState(Reply):
    """How far a sound journal reaches, and what a recovery could not save."""

    entries: int
    head: str
    lost: tuple[int, ...] = ()
    damaged_copy: str | None = None

    def as_text(self) -> str:
        """One line for the journal, and one for each thing that a recovery left behind."""
        lines = [f"the journal is sound up to entry {self.entries:,} ({self.head[:12]})"]
        if self.lost:
            lines.append(
                f"{counted(len(self.lost), 'record')} could not be saved, the first being entry {self.lost[0]}"
            )
        if self.damaged_copy:
            lines.append(f"the damaged file is kept as {one_line(self.damaged_copy)}; `forget` does not reach into it")
        return "\n".join(lines)


class ListedJournal(BaseModel):
    """One journal, and who uses it."""

    name: str
    state: Use
    """`stranded` is an orphan that was written at this path, or on this repository's commits."""
    memories: int
    entries: int
    written: str | None
    """The day of its last write."""
    checkouts: list[str]
    """Those that use it; for an orphan, where it was written from."""
    problem: str | None = None

    def as_text(self) -> str:
        """One line."""
        holds = self.problem or f"{_memories(self.memories)}, {self.entries:,} entries in all"
        places = ", ".join(self.checkouts) or "an unknown folder"
        where = places if self.state in ("current", "in use") else f"was {places}"
        return one_line(f"{self.name[:SHORT_NAME]}  {self.state:8}  {self.written or '-':10}  {holds}  {where}")


class JournalList(Reply):
    """The reply of `journal list`."""

    journals: list[ListedJournal]

    def as_text(self) -> str:
        """A line for each journal, and what to do with those that nothing uses."""
        lines = [each.as_text() for each in self.journals] or ["there is no journal yet"]
        if any(each.state in ("stranded", "orphan") for each in self.journals):
            lines += note_lines(["`journal adopt NAME` uses one here, and `journal purge NAME` deletes an orphan"])
        return "\n".join(lines)


class Adopted(Reply):
    """The reply of `journal adopt`."""

    name: str
    memories: int
    carried: int
    """How many memories came over from the journal that this checkout had."""
    notes: list[str]

    def as_text(self) -> str:
        """What this checkout uses now."""
        line = f"this checkout now uses the journal {self.name[:SHORT_NAME]}, with {_memories(self.memories)}"
        return safe_lines(line, *note_lines(self.notes))


def verify_journal(journal: Journal, *, recovering: bool = False) -> JournalState:
    """Recomputes the hash chain. A damaged journal is refused, or with `recovering` rebuilt from its intact entries."""
    fault, recovery = journal.verify(), None
    if fault and recovering:
        recovery = journal.recover()
        fault = journal.verify()
    if fault:
        raise RefusedError(fault)
    head = journal.head()
    state = JournalState(entries=head.seq, head=head.hash)
    if recovery:
        state.lost = tuple(recovery.lost)
        state.damaged_copy = str(recovery.damaged_copy) if recovery.damaged_copy else None
    return state


def list_journals(home: Path, root: Path) -> JournalList:
    """Every journal, this checkout's first."""
    own, users = find_folder(home, root), users_by_journal(home, root)
    listed = []
    for folder in sorted(journal_folders(home), key=lambda folder: folder != own):
        if folder in users:
            state = "current" if folder == own else "in use"
        else:
            state = "stranded" if _was_written_here(home, root, folder) else "orphan"
        listed.append(describe(home, folder, state, users.get(folder) or recorded_checkouts(folder)))
    return JournalList(journals=listed)


def describe(home: Path, folder: Path, state: Use, checkouts: list[Path]) -> ListedJournal:
    """Counts what a journal holds. One that cannot be read says why."""
    places = list(map(str, checkouts))
    listed = ListedJournal(name=folder.name, state=state, memories=0, entries=0, written=None, checkouts=places)
    journal = Journal(home, folder, folder=folder)
    try:
        listed.memories, listed.entries = journal.count(Memory), journal.head().seq
        if listed.entries:
            listed.written = f"{datetime.fromtimestamp((folder / 'journal.db').stat().st_mtime, UTC):%Y-%m-%d}"
    except (RefusedError, OSError) as error:
        listed.problem = str(error)
    return listed


def stranded_notes(home: Path, root: Path) -> list[str]:
    """A note on each stranded journal, for `status` and `memory list`."""
    with suppress(RefusedError, OSError):  # they report a damaged state folder in their own way
        return [
            f"an earlier checkout left a stranded journal with {_memories(each.memories)}; "
            f"`ridgeline journal adopt {each.name[:SHORT_NAME]}` brings it back"
            for each in _stranded(home, root)
        ]
    return []


def earlier_journals(home: Path, root: Path, note_id: str) -> list[Journal]:
    """The journals that this project used before and no checkout uses now, in which a note is to be forgotten too.

    One that this checkout merely left may have an owner who was not found, so it counts only if it has that very note.
    """
    own, users = find_folder(home, root), users_by_journal(home, root)
    found = []
    for folder in journal_folders(home):
        if folder == own or folder in users:
            continue
        journal = Journal(home, root, folder=folder)
        is_ours = (own and folder in former_folders(own)) or checkout_of(root) in recorded_checkouts(folder)
        with suppress(RefusedError, OSError):
            was_left = was_ever_used_at(folder, root)
            if is_ours or (was_left and any(each.key.startswith(note_id) for each in journal.read(Memory))):
                found.append(journal)
    return found


def choose_journal(home: Path, root: Path, name: str | None) -> Path:
    """The folder of the journal whose name begins so. Without a name, that of the one stranded journal."""
    if name is None:
        names = [each.name for each in _stranded(home, root)]
        problem = "no journal is stranded here" if not names else "several journals are stranded here"
    else:
        name = name.strip().lower()
        if len(name) < _SHORTEST_PREFIX:
            raise BadInputError(f"give at least {_SHORTEST_PREFIX} characters of the journal's name")
        names = [folder.name for folder in journal_folders(home) if folder.name.startswith(name)]
        problem = f"several journals begin with {name}" if names else f"there is no journal {name}"
    if len(names) != 1:
        raise BadInputError(f"{problem}; `ridgeline journal list` names them all")
    return home / "journals" / names[0]


def _stranded(home: Path, root: Path) -> list[ListedJournal]:
    """The journals that an earlier checkout of this project left behind, and that no known checkout uses."""
    own = find_folder(home, root)
    others = [each for each in journal_folders(home) if each != own]
    folders = [each for each in others if not has_records(each) or was_written_at(each, root)]
    users = users_by_journal(home, root) if folders else {}
    folders = [each for each in folders if each not in users and _was_written_here(home, root, each)]
    described = (describe(home, folder, "stranded", recorded_checkouts(folder)) for folder in folders)
    return [each for each in described if each.entries]


def _was_written_here(home: Path, root: Path, folder: Path) -> bool:
    """A journal without records is known by the commits that its memories were made on.

    No migration can settle that, since every clone has those commits.
    """
    if has_records(folder):
        return was_written_at(folder, root)
    with suppress(RefusedError, OSError):
        memories = Journal(home, root, folder=folder).read(Memory, last=_MEMORIES_COMPARED)
        if commits := sorted({entry.record.commit for entry in memories if entry.record.commit.isalnum()}):
            return bool(Git(root).output("rev-list", "--ignore-missing", "--max-count=1", *commits, "--"))
    return False


def _memories(count: int) -> str:
    return "1 memory" if count == 1 else f"{count:,} memories"
