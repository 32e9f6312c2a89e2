"""What a transcript says, in one form for every client, and the events that the clients' readers make alike.

All text in here is untrusted, and may hold secrets. A time is in seconds since 1970, by the transcript's own records,
and 0 where they give none.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from ..parsing.markup import fenced_blocks
from ..shell.effects import printed_file
from .json_lines import Record, as_text

Client = Literal["claude", "codex", "gemini"]

LINE_NUMBER = re.compile(r"^\s*\d+[→\t]", re.MULTILINE)
"""What some clients put before each line of a read."""
_MAX_STEPS = 30
_DONE = ("[x]", "[X]")
# The first of these that a plan uses marks its steps: boxes, numbers, numbered headings, bullets, then plain lines.
_STEP_FORMS = (
    re.compile(r"\s*[-*+] (\[[ xX]\] .+)"),
    re.compile(r" ?\d{1,3}[.)] (.+)"),
    re.compile(r"#+ (?:(?:Step|Phase) \d{1,3}\W|\d{1,3}[.)]) (.+)"),
    re.compile(r" ?[-*+] (.+)"),
    re.compile(r"([^#\s].*)"),
)
_FIRST_LINE = re.compile(r"\b(\d{1,9}),\+?\d+p\b")


@dataclass(frozen=True)
class Transcript:
    """A transcript file, and whose it is."""

    client: Client
    path: Path
    cwd: str = ""
    """Where the agent was started, if that is known."""
    subagent: bool = False
    name: str = ""
    """The client's id of the conversation, as its hooks report it."""
    family: str = ""
    """The name of the Codex conversation that this one descends from, and whose history it repeats; else its own."""
    started: float = 0
    renamed: tuple[str, str] | None = None
    """The project's folder as the records spell it, and as it is spelt now. Events and `cwd` have the latter."""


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
    tainted: bool = False
    """The agent had been shown something private, by this command or before it, which the command may repeat."""
    dismissed: bool = False
    """After this step, the agent said that the last failure is not its own doing."""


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
    tainted: bool = False
    """As for a command: only `path` is safe to keep."""
    dismissed: bool = False


class Search(NamedTuple):
    """A search that the agent made with its client's own tool."""

    pattern: str
    path: str
    """The file or folder that it searched."""


class Shown(NamedTuple):
    """Anything that reached the model, other than what the user typed. It comes before a call's other events."""

    asked: str
    """All the words of the call, if there was one."""
    given: str
    folder: str
    is_document: bool = False
    """`given` is a known file, or instructions. It shows nothing of the files that it merely names."""


class Delegated(NamedTuple):
    """The agent started a subagent."""

    name: str
    """By which its transcript is found. Empty if the client did not say."""


class Tainted(NamedTuple):
    """The point at which the agent was shown something private. Only `taint.safe_events` gives it."""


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


class Damaged(NamedTuple):
    """Some records were half written, damaged or too long, and were passed over. It comes last."""

    records: int


_Said = UserMessage | Rewind | AgentMessage | Todos
_Done = Command | FileRead | FileEdit | Search | Delegated
Event = _Said | _Done | Shown | Tainted | Usage | CountedElsewhere | Damaged


def plan_todos(plan: str) -> Todos:
    """The steps of a plan that was written as Markdown in plan mode, without those that it ticks off itself."""
    lines = plan.split("\n")
    for block in reversed(list(fenced_blocks(lines))):
        del lines[block.start : block.end]
    for form in _STEP_FORMS:
        if steps := [found[1].strip() for found in map(form.fullmatch, lines) if found]:
            left = [step.removeprefix("[ ] ") for step in steps if not step.startswith(_DONE)]
            return Todos(tuple(left[:_MAX_STEPS]))
    return Todos(())


def open_todos(items: Iterable[Record], name: str) -> Todos:
    """The items still to do, those in progress first. `name` is the field that holds an item's text."""
    left = [item for item in items if item.get("status") not in ("completed", "cancelled", "deleted")]
    left.sort(key=lambda item: item.get("status") != "in_progress")
    return Todos(tuple(text for item in left if (text := as_text(item.get(name)).strip())))


def resolve_path(cwd: str, path: str) -> str:
    """The path as the agent meant it. It stays relative if the agent's folder is not known."""
    return os.path.normpath(os.path.join(cwd, path))


def edit_event(path: str, arguments: Record, at: float) -> FileEdit:
    """The edit that a tool's arguments ask for. Claude Code and Gemini CLI name them alike."""
    new = arguments.get("new_string") or arguments.get("content") or arguments.get("new_source")
    return FileEdit(path, as_text(arguments.get("old_string")), as_text(new), at, whole="content" in arguments)


def command_events(command: Command, key: str, given: str) -> Iterator[Event]:
    """The events of a shell command, for which the model was `given` this text.

    One that only printed a file is a read too, which is how Codex reads.
    """
    path = printed_file(command.text, command.folder) if command.output and not command.exit_code else None
    yield Shown(command.text, given, command.folder, is_document=bool(path))
    if command.text:
        yield command
    if path:
        first = _FIRST_LINE.search(command.text)
        yield FileRead(key, command.at, path, command.output, int(first[1]) if first else 0)
