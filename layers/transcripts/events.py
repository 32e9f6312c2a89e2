"""What a transcript says, in one form for every client. All text in here is untrusted, and may hold secrets."""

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


class Rewind(NamedTuple):
    """The user took back the message with this key, and all that followed."""

    key: str


class AgentMessage(NamedTuple):
    """Something that the agent said or thought."""

    text: str
    thinking: bool = False


class Todos(NamedTuple):
    """All the to-dos that are open now, with what is in progress first."""

    items: tuple[str, ...]


class Command(NamedTuple):
    """A shell command that the agent ran."""

    text: str
    exit_code: int | None
    output: str


class FileRead(NamedTuple):
    """A file, or part of one, that the agent read."""

    key: str
    """The same in every copy of this read, in any transcript."""
    at: str
    path: str
    text: str
    """What the model was given."""


class FileEdit(NamedTuple):
    """A file that the agent changed."""

    path: str


class Usage(NamedTuple):
    """One response of the model. Of several with one key, the largest counts."""

    key: str
    at: str
    uncached: int
    cached: int
    written: int


class CountedElsewhere(NamedTuple):
    """Every `Usage` with this key repeats one that has another key."""

    key: str


Event = UserMessage | Rewind | AgentMessage | Todos | Command | FileRead | FileEdit | Usage | CountedElsewhere
