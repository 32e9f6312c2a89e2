"""The event that a hook sends to the daemon, and the reply that it gets."""

import math
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from ...layers.reply import Reply
from ...layers.request import Folder, Name, Request, Text
from ..context import RequestContext
from ..conversations import LiveConversation

_PATIENCE_SECONDS = 0.4


class ToolCall(BaseModel):
    """A tool call as the client sent it."""

    tool: str
    input: Any = None


class HookEvent(Request):
    """One event, in the same form whichever client it came from."""

    kind: Literal["start", "subagent", "prompt", "before", "after", "compact", "stop", "end", "wake"]
    process: int | None = Field(None, ge=1)
    """The hook's own, which leads to the agent's."""
    subagent: Text = ""
    """The subagent that the event comes from. It shares the conversation, but has seen nothing of it."""
    text: Text = ""
    """The prompt, a subagent's task, or a command's output."""
    tool: Literal["read", "edit", "shell", "plan", "delegate"] | None = None
    call: Text = ""
    """The client's id for the tool call, if it gives one."""
    takes_context: bool = True
    """Whether the client would pass on what is added to this event."""
    names_subagents: bool = False
    """The client marks a subagent's events as such."""
    can_amend_task: bool = False
    """The hook can add to the task that this call hands to a subagent."""
    paths: list[Name] = Field([], max_length=100)
    """The files that the tool reads or edits. Those of a shell command are found in `command`."""
    whole: bool = False
    """A read tool was given no range."""
    first_line: int = Field(1, ge=1)
    last_line: int | None = Field(None, ge=1)
    """None for the file's end."""
    cut_short: bool = False
    """The client gave the model only a part of the call's result."""
    edit: ToolCall | None = None
    creates: bool = False
    """An edit writes a whole file."""
    failed: bool = False
    command: Text = ""
    exit_code: int | None = None
    exit_code_follows: bool = True
    """False before a command whose exit code the client will never report, so that its start need not be noted."""
    exit_code_in_transcript: bool = False
    """The client reports exit codes only there, under `call`."""
    steps: list[Text] = Field([], max_length=100)
    plan: Text = ""
    """A plan that was written in plan mode."""
    plan_in_transcript: bool = False
    """The client tells no hook of such a plan, so the turn that ends now may have left one there."""
    transcript: Folder | None = None
    resume: bool = False
    """Asks for the conversation's handoff, and for nothing else."""
    compacted: bool = False
    ridges: bool = False
    """The user wants a ridge in place of the first whole read of a long file."""
    deadline: float = math.inf
    """When the hook stops listening, on the monotonic clock. What is ready only later must not count as given."""
    quiet: bool = False
    """Only a denial is wanted."""
    enforce: ToolCall | None = None
    only_handoff: bool = False
    """The prompt may ask for the handoff, which takes longer than the rest."""
    only_briefing: bool = False
    """No daemon runs, and the hook does this much by itself."""
    patience: float | None = Field(_PATIENCE_SECONDS, ge=0, le=60)

    @property
    def name(self) -> str:
        """The conversation's. Events that give none count as one conversation."""
        return self.conversation or ""

    @property
    def folder(self) -> Path:
        """Where the agent is."""
        return self.cwd or self.root

    @property
    def is_client_command(self) -> bool:
        """Whether a prompt is for the client alone, as `/clear` is."""
        return self.text.startswith("/") and " " not in self.text.strip()

    @property
    def runs_a_patch(self) -> bool:
        """Whether a shell command is really an edit, as Codex may make one."""
        return self.command.lstrip().startswith("apply_patch")

    def is_in_time(self) -> bool:
        """Whether the hook still listens."""
        return time.monotonic() <= self.deadline

    def can_carry_context(self) -> bool:
        """Whether what is added now would reach the model."""
        return self.takes_context and self.kind not in ("stop", "compact") and self.is_in_time()


class HookReply(Reply):
    """Context to add, or the reason to deny a tool call."""

    context: str | None = None
    deny: str | None = None
    for_task: str | None = None
    """To be added to a subagent's task."""
    ask_again: bool | None = None
    """The handoff is still due: the first prompt will show whether it is needed."""

    def as_text(self) -> str:
        """The denial or the context."""
        return self.deny or self.context or ""


def conversation_of(context: RequestContext, event: HookEvent) -> AbstractContextManager[LiveConversation]:
    """Locks the event's conversation for a block, and saves what that changes."""
    return context.project.conversations.using(event.name, event.actor)


def joined(*texts: str | None) -> str:
    """Those that say something, one below the other."""
    return "\n".join(filter(None, texts))
