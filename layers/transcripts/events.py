"""What a transcript says, in one form for every client. All text in here is untrusted, and may hold secrets.

A time is in seconds since 1970, by the transcript's own records, and 0 where they give none.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from ..parsing.markup import fenced_blocks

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


_Said = UserMessage | Rewind | AgentMessage | Todos
_Done = Command | FileRead | FileEdit | Search | Delegated
Event = _Said | _Done | Shown | Tainted | Usage | CountedElsewhere


# Reads the steps out of a plan that an agent wrote as Markdown, in its client's plan mode.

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


def plan_todos(plan: str) -> Todos:
    """The plan's steps, without those that it ticks off itself."""
    lines = plan.split("\n")
    for block in reversed(list(fenced_blocks(lines))):
        del lines[block.start : block.end]
    for form in _STEP_FORMS:
        if steps := [found[1].strip() for found in map(form.fullmatch, lines) if found]:
            left = [step.removeprefix("[ ] ") for step in steps if not step.startswith(_DONE)]
            return Todos(tuple(left[:_MAX_STEPS]))
    return Todos(())


def proposed_plan(message: str) -> str:
    """The plan that Codex's plan mode marks in a message of the agent's; empty if there is none."""
    plan, closing, _ = message.partition("<proposed_plan>")[2].partition("</proposed_plan>")
    return plan.strip() if closing else ""
