"""What the scripted model can do in one turn, in no client's own words. Paths are relative to the agent's folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

SUBTASK_MARK = "SCRIPTED-SUBTASK"
"""Begins a subagent's task, so that the model can tell the subagent's requests from its parent's."""


@dataclass(eq=False)
class Call:
    """A tool call exactly as one client's model makes it. Text in place of arguments is for a free-form tool."""

    name: str
    arguments: dict[str, Any] | str = field(default_factory=dict)
    namespace: str = ""


@dataclass(eq=False)
class Mcp:
    """Calls one of Ridgeline's tools."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Shell:
    """Runs a command."""

    command: str


@dataclass(eq=False)
class Read:
    """Reads a file whole, or from a first to a last line."""

    path: str
    lines: tuple[int, int] | None = None


@dataclass(eq=False)
class Edit:
    """Replaces one whole line. Claude Code wants a `Read` of the file first."""

    path: str
    old: str
    new: str


@dataclass(eq=False)
class Create:
    """Writes a new file of one line."""

    path: str
    line: str


@dataclass(eq=False)
class Delegate:
    """Starts a subagent, which takes these steps, and waits for it."""

    steps: list["Step"]
    own_worktree: bool = False
    """Only Claude Code offers this."""
    question: str = "look around."

    @property
    def task(self) -> str:
        """What the subagent is asked."""
        return f"{SUBTASK_MARK}: {self.question}"


@dataclass(eq=False)
class Later:
    """Runs a function while the agent waits for the model, and takes the step that it returns.

    The function gets the text of the request. It may run commands, or a whole chat of another agent.
    """

    choose: Callable[[str], "Step"]


Step = Call | Mcp | Shell | Read | Edit | Create | Delegate | Later | str
"""A string is said to the user, and ends the turn."""
