"""The switches that silence hooks: for a project, for a conversation, for one agent's terminal, and the halt of all."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import psutil
from pydantic import Field

from ...layers.reply import Reply
from ...layers.request import Request, Text
from ...layers.text.display import one_line
from ...vaults.errors import RefusedError
from ...vaults.home import is_set
from ...vaults.registry import prepare_for_moves
from ...vaults.switches import (
    clear_halt,
    conversation_is_off,
    halt_reason,
    hooks_are_off,
    set_halt,
    switch_conversation,
    switch_hooks,
    switch_learning_off,
)
from ..context import RequestContext
from ..health import set_pace
from .event import HookEvent

_SERVER = "app-server"
_WITHOUT_TERMINAL = {_SERVER, "exec", "mcp-server", "sandbox"}


class SwitchRequest(Request):
    """Turns hooks on or off; without a position, only asks."""

    position: Literal["on", "off"] | None = None


class SwitchState(Reply):
    """Whether hooks are on."""

    hooks: Literal["on", "off"]
    scope: Literal["project", "conversation"]

    def as_text(self) -> str:
        """The switch's position in one line."""
        return f"hooks are {self.hooks} for this {self.scope}"


class HaltRequest(Request):
    """Sets or clears the halt."""

    reason: Text = Field("", max_length=500)
    clear: bool = False


class HaltState(Reply):
    """Whether background work is halted, and why."""

    halted: bool
    reason: str | None

    def as_text(self) -> str:
        """The state of the halt in one line."""
        if self.halted:
            return "halted: hooks, watching and the night are stopped until `ridgeline halt --clear` at a terminal"
        return "the halt is clear: hooks, watching and the night go on"


@dataclass
class _Terminal:
    is_off: bool | None = None
    """`RIDGELINE_OFF` in the terminal that shows a conversation of Codex."""


def switch(context: RequestContext, request: SwitchRequest) -> SwitchState:
    """Sets or reports the hooks' switch, for the conversation if one is named, else for the project."""
    home, root = context.pool.home, context.project.root
    if request.conversation:
        if request.position:
            switch_conversation(home, request.conversation, off=request.position == "off")
        is_off = conversation_is_off(home, request.conversation)
        return SwitchState(hooks="off" if is_off else "on", scope="conversation")
    if request.position:
        switch_hooks(home, root, off=request.position == "off")
        if request.position == "off":
            prepare_for_moves(home, root)
    return SwitchState(hooks="off" if hooks_are_off(home, root) else "on", scope="project")


def halt(context: RequestContext, request: HaltRequest) -> HaltState:
    """Stops hooks, watching and the night everywhere, or lets them go on."""
    home = context.pool.home
    if not request.clear:
        set_halt(home, one_line(request.reason))
    elif halt_reason(home) is not None:
        if not request.terminal:
            raise RefusedError("only a person at a terminal can clear a halt; run it there, without pipes")
        clear_halt(home)
    set_pace(context.pool)
    reason = halt_reason(home)
    return HaltState(halted=reason is not None, reason=reason)


def is_silenced(context: RequestContext, event: HookEvent) -> bool:
    """Whether the agent was started with `RIDGELINE_OFF`, or hooks are off for its project or its conversation."""
    home, root = context.pool.home, context.project.root
    return _was_started_off(context, event) or hooks_are_off(home, root) or conversation_is_off(home, event.name)


def _was_started_off(context: RequestContext, event: HookEvent) -> bool:
    """If it was not, this becomes the agent's latest conversation."""
    shared_process = event.process if event.actor == "codex" else None
    if event.quiet and shared_process is None:
        return True
    terminal = context.project.conversations.activate(event.name, event.actor).part(_Terminal)
    if shared_process is not None and (event.kind == "start" or terminal.is_off is None):
        found = _codex_terminal_is_off(shared_process, event.folder)
        terminal.is_off = event.quiet if found is None else found
        if terminal.is_off:
            switch_learning_off(context.pool.home, event.name)
    return shared_process is not None and bool(terminal.is_off)


def _codex_terminal_is_off(hook_process: int, folder: Path) -> bool | None:
    """The switch in the terminal's environment. None if the hook's own holds, or no terminal is found.

    Interactive Codex runs hooks from one server that all its terminals share, so a hook has the environment of the
    terminal that came first. Codex does not say which one shows a conversation: the newest in its folder counts.
    """
    with suppress(psutil.Error, OSError):
        if not any(_SERVER in _codex_arguments(each) for each in psutil.Process(hook_process).parents()):
            return None
        terminals = [process for process in psutil.process_iter() if _is_terminal_in(process, folder)]
        if terminals:
            newest = max(terminals, key=psutil.Process.create_time)
            return is_set("RIDGELINE_OFF", newest.environ())
    return None


def _codex_arguments(process: psutil.Process) -> list[str]:
    """The command line of a Codex process; empty for any other."""
    with suppress(psutil.Error, OSError):
        if process.name() == "codex":
            return process.cmdline()
    return []


def _is_terminal_in(process: psutil.Process, folder: Path) -> bool:
    arguments = _codex_arguments(process)
    if not arguments or _WITHOUT_TERMINAL.intersection(arguments):
        return False
    with suppress(psutil.Error, OSError):
        started_in = Path(process.cwd())
        named = [after for option, after in pairwise(arguments) if option in ("-C", "--cd")]
        return started_in.joinpath(*named).resolve() == folder.resolve()
    return False
