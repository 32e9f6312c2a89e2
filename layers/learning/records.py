"""What the journal keeps of commands, past work and what agents were told, and how it is read again cheaply.

A field that is added later needs a default.
"""

import hashlib
import shlex
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ...vaults.journal.chain import Head
from ...vaults.journal.store import Entry, Journal, Record, Tombstone
from ..perimeter.safe_lines import Redacted
from ..shell.jobs import Kind

LEARNER = "ridgeline"
"""The actor of a lesson. The agents whose conversations showed it are in its evidence."""
ANY = "…"
"""Stands for what the agent fills in: a script's name, or a value that may be private."""

Occasion = Literal["briefing", "remedy", "work"]
R = TypeVar("R", bound=Record)


class Recipe(BaseModel):
    """One way to start a job, without what it is run on."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    runner: Redacted
    folder: str = "."
    """From the top of its repository."""
    shell: tuple[Redacted, ...] = ()
    """What sets the shell up for it, such as `source .venv/bin/activate`."""
    variables: tuple[Redacted, ...] = ()
    options: tuple[Redacted, ...] = ()

    @property
    def extras(self) -> tuple[str, ...]:
        """All but its runner and its folder."""
        return *self.shell, *self.variables, *self.options

    @property
    def bare(self) -> "Recipe":
        """The same without its extras."""
        return self.model_copy(update={"shell": (), "variables": (), "options": ()})

    @property
    def general(self) -> "Recipe":
        """The same for whatever its launcher is given, such as `python3 …`."""
        return self.model_copy(update={"runner": f"{self.runner.removesuffix(' -m')} {ANY}", "options": ()})

    @property
    def anywhere(self) -> "Recipe":
        """The same, not tied to the folder in which it was run."""
        return self.model_copy(update={"folder": "."})

    @property
    def text(self) -> str:
        """The recipe as a shell line."""
        moves = [] if self.folder == "." else [f"cd {shlex.quote(self.folder)}"]
        return " && ".join([*moves, *self.shell, " ".join([*self.variables, self.runner, *self.options])])


class Experience(Record):
    """One conversation's evidence: a recipe worked, worked in place of another, or could not start.

    Its key is the id of the lesson that it bears on, so that it is erased when that is forgotten.
    """

    KIND = "experience"
    TEXT = ("recipe", "example", "instead_of", "error", "first")

    conversation: str
    """A digest of its id."""
    actor: str
    time: float
    job: Kind
    ecosystem: str = ""
    recipe: Recipe
    example: Redacted = ""
    """What it was run on."""
    needs: tuple[str, ...] = ()
    """The folder and the scripts that it rests on."""
    worked: bool = True
    instead_of: Recipe | None = None
    """What had failed. It is the recipe itself if only `first` was lacking."""
    error: Redacted = ""
    first: tuple[Redacted, ...] = ()
    """What was run between the failure and the success; or in vain, before a failure that came again."""
    calls: int = 0
    """How many commands and edits that took."""
    ran_in: str = Field(default=".", exclude=True)
    """The folder of the command, until it is known which journal is to keep it."""


class Work(Record):
    """What one conversation was asked for, and what came of it. Its id is its key, and only its latest is kept.

    Its words were redacted when they were stored, and are again when they are shown.
    """

    KIND = "work"
    TEXT = ("requests", "dead_ends", "test_run")
    ON_FORGET = "blank"

    id: str
    actor: str
    started: float
    ended: float = 0
    requests: tuple[str, ...] = ()
    """The start of the first, and of the latest that set a task of their own."""
    changed: tuple[str, ...] = ()
    """Each as `path#Symbol` or `path`."""
    studied: tuple[str, ...] = ()
    """Where the agent had homed in, if it changed no symbol."""
    dead_ends: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()
    """The files that the agent's words in a dead end may repeat."""
    tests: str = ""
    """How the last run ended."""
    test_run: str = ""
    """The runner's summary of it."""
    commit: str = ""
    marks: tuple[int, ...] = ()
    """Checksums of some edited lines, by which their commit is found."""


class Telling(Record):
    """An agent was told of some memories unasked."""

    KIND = "telling"
    ON_FORGET = "keep"

    conversation: str
    """The digest that an experience has."""
    occasion: Occasion
    ids: tuple[str, ...]
    size: int
    """In bytes."""


class Revision(BaseModel):
    """What became of one lesson when its evidence was weighed. Replies have it, and the journal does not."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    change: Literal["learnt", "revised", "retired", "restored", "erased"]
    reason: str


class Followed(Generic[R]):
    """A journal's entries of one kind, or the `most` newest. After the first time, only what has changed is read."""

    def __init__(self, journal: Journal, kind: type[R], most: int | None = None) -> None:
        self._journal, self._kind, self._most = journal, kind, most
        self._known: tuple[Head, list[Entry[R]]] = Head(), []

    def entries(self) -> list[Entry[R]]:
        """Oldest first. It is the very same list until one of them is added or erased."""
        journal, (known, entries) = self._journal, self._known
        if (head := journal.head()) == known:
            return entries
        since, kept = 0, []
        if known.seq and journal.holds(known):  # else it was recovered or replaced
            erased = {seq for each in journal.read(Tombstone, since=known.seq) for seq in each.record.erased}
            since, kept = known.seq, [entry for entry in entries if entry.seq not in erased]
        added = [each for each in journal.read(self._kind, since=since, last=self._most) if each.seq <= head.seq]
        if added or len(kept) != len(entries):
            entries = [*kept, *added][-self._most :] if self._most else [*kept, *added]
        self._known = head, entries  # as one, so that threads need no lock
        return entries


def digest_of(name: str) -> str:
    """What is kept of a conversation's id, or of a transcript's path."""
    return hashlib.sha256(name.encode("utf-8", "replace")).hexdigest()[:12]
