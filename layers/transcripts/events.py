"""What a transcript says, in one form for every client. All text in here is untrusted, and may hold secrets.

A time is in seconds since 1970, by the transcript's own records, and 0 where they give none.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Client = Literal["claude", "codex", "gemini"]


@dataclass(frozen=True)
class Transcript:
    """A transcript file, and whose it is."""

    client: Client
    path: Path
    cwd: str = ""
    """Where the agent was started, if that is known."""
    subagent: bool = False
    name: str = ""
    family: str = ""
    """The name of the Codex conversation that this one descends from, and whose history it repeats; else its own."""


class UserMessage(NamedTuple):
    """Something that the user typed."""

    key: str
    text: str
    objects: bool = False
    """The user stopped the agent, or refused a tool call, to say this."""
    at: float = 0


class Rewind(NamedTuple):
    """The user took back the message with this key, and all that followed."""

    key: str


class AgentMessage(NamedTuple):
    """Something that the agent said or thought."""

    text: str
    thinking: bool = False
    at: float = 0


class Todos(NamedTuple):
    """All the to-dos that are open now, with what is in progress first."""

    items: tuple[str, ...]


class Command(NamedTuple):
    """A shell command that the agent ran."""

    text: str
    exit_code: int | None
    """The shell's. None if the command was stopped, went on in the background, or the client did not record it."""
    output: str
    at: float = 0
    folder: str = ""
    """Where it started, before any `cd` of its own."""


class FileRead(NamedTuple):
    """A file, or part of one, that the agent read."""

    key: str
    """The same in every copy of this read, in any transcript."""
    at: float
    path: str
    text: str
    """What the model was given."""
    line: int = 0
    """Where the agent asked it to start; 0 if it asked for no part."""


class FileEdit(NamedTuple):
    """One change that the agent made to a file."""

    path: str
    old: str = ""
    new: str = ""
    """What took the place of `old`. Both may include unchanged lines around the change."""
    at: float = 0
    whole: bool = False
    """`new` is the whole file."""


class Usage(NamedTuple):
    """One response of the model. Of several with one key, the largest counts."""

    key: str
    at: float
    uncached: int
    cached: int
    written: int


class CountedElsewhere(NamedTuple):
    """Every `Usage` with this key repeats one that has another key."""

    key: str


Event = UserMessage | Rewind | AgentMessage | Todos | Command | FileRead | FileEdit | Usage | CountedElsewhere
