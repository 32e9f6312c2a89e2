"""The event that a hook sends to the daemon."""

import math
from typing import Literal

from pydantic import Field

from ..requests import Folder, Name, Request, Text


class HookEvent(Request):
    """One event, in the same form whichever client it came from."""

    kind: Literal["start", "prompt", "before", "after", "compact", "stop", "wake"]
    text: Text = ""
    """The prompt, what an edit writes, or a command's output."""
    tool: Literal["read", "edit", "shell", "plan"] | None = None
    paths: list[Name] = Field([], max_length=100)
    """The files that the tool reads or edits. Those of a shell command are found in `command`."""
    whole: bool = False
    """The paths are read whole, and now is when the client takes an offer."""
    failed: bool = False
    command: Text = ""
    exit_code: int | None = None
    exit_code_follows: bool = True
    """False before a command whose exit code the client will never report, so that its start need not be noted."""
    steps: list[Text] = Field([], max_length=100)
    transcript: Folder | None = None
    resume: bool = False
    """The user wired the handoff into the start of a conversation."""
    compacted: bool = False
    deadline: float = math.inf
    """When the hook stops listening, on the monotonic clock. What is ready only later must not count as given."""
