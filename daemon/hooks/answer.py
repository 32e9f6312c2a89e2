"""The `event` channel: what hooks see, and the switches that silence them."""

import time
from typing import Literal

from pydantic import Field

from ...guards.tool_calls.decide import denial
from ...layers.reply import Reply
from ...layers.request import Request, Text
from ...layers.room.seats import leave_seat
from ...layers.shell.lines import submits_a_review
from ...layers.text.display import one_line
from ...vaults.contacts import HOOKS, last_contacts
from ...vaults.errors import RefusedError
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
from ..actions import RequestContext
from ..health import set_pace
from .codex_terminal import terminal_is_off
from .context import addition_for, wake
from .event import HookEvent, ToolCall
from .handoff import awaits_prompt, capture, handoff_news, is_a_project, opening_for, with_exit_code
from .learning import briefing_for, catch_up, lessons_for, note_telling, note_work
from .room import room_news

_PATIENCE_SECONDS = 0.4
_HOOKED_SECONDS = 3600


class EventRequest(HookEvent):
    """A hook's event, with what the hook wants back."""

    quiet: bool = False
    """Only a denial is wanted."""
    enforce: ToolCall | None = None
    only_handoff: bool = False
    """The prompt may ask for the handoff, which takes longer than the rest."""
    only_briefing: bool = False
    """No daemon runs, and the hook does this much by itself."""
    patience: float | None = Field(_PATIENCE_SECONDS, ge=0, le=60)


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


def event(context: RequestContext, request: EventRequest) -> HookReply:
    """Answers a hook. No switch turns the denials off, since an agent could throw it."""
    home, root = context.pool.home, context.project.root
    call, conversation = request.enforce, request.conversation
    if call and (reason := denial(home, root, conversation, request.actor, call.tool, call.input, request.cwd)):
        return HookReply(deny=reason)
    if request.kind == "end":
        leave_seat(home, root, conversation or "", request.actor)
    if request.kind == "end" or halt_reason(home) is not None:
        return HookReply()
    if request.kind == "wake":
        wake(context)
        if not hooks_are_off(home, root):
            catch_up(context)
        return HookReply()
    if _is_quiet(context, request) or hooks_are_off(home, root) or conversation_is_off(home, conversation or ""):
        return HookReply()
    if request.resume:
        if awaits_prompt(context, request):
            return HookReply(ask_again=True)
        return HookReply(context=opening_for(context, request) or None)
    if request.only_handoff:
        return HookReply(context=handoff_news(context, request) or None)
    waiting = handoff_news(context, request) if request.kind in ("start", "prompt") and is_a_project(context) else ""
    if request.only_briefing:
        return HookReply(context="\n".join(filter(None, [waiting, lessons_for(context, request)])) or None)
    if submits_a_review(request.command):  # it may quote the review, so no run or observation may keep it
        request = request.model_copy(update={"command": "", "text": ""})
    capture(context, request)
    finished = with_exit_code(request)
    lessons = ""
    if request.kind != "before" and is_a_project(context):
        note_work(context, finished)
        lessons = lessons_for(context, finished)
    addition = addition_for(context, finished)
    news = room_news(context, request, can_tell=not addition.replaces_call)
    if addition.replaces_call:
        return HookReply(deny=addition.text)
    if addition.for_task:
        return HookReply(for_task=addition.for_task)
    return HookReply(context="\n".join(filter(None, [waiting, lessons, addition.text, news])) or None)


def briefing(context: RequestContext, request: Request) -> HookReply:
    """The briefing for an agent's first tool call, unless its hooks are at work here and so have given it."""
    home, root = context.pool.home, context.project.root
    last_hook = last_contacts(str(home), [str(root)], HOOKS).get(request.actor, 0)
    if time.time() - last_hook < _HOOKED_SECONDS or halt_reason(home) is not None or hooks_are_off(home, root):
        return HookReply()
    told = briefing_for(context, request.actor)
    return HookReply(context=note_telling(context, request.actor, request.conversation, told) or None)


def _is_quiet(context: RequestContext, request: EventRequest) -> bool:
    """Whether the agent was started with `RIDGELINE_OFF`. If not, this becomes its latest conversation."""
    shared_process = request.process if request.actor == "codex" else None  # its `quiet` may be another terminal's
    if request.quiet and shared_process is None:
        return True
    live = context.project.conversations.activate(request.conversation or "", request.actor)
    if shared_process is None:
        return False
    if request.kind == "start" or live.terminal_is_off is None:
        found = terminal_is_off(shared_process, request.cwd or request.root)
        live.terminal_is_off = request.quiet if found is None else found
        if live.terminal_is_off:
            switch_learning_off(context.pool.home, request.conversation or "")
    return live.terminal_is_off


def switch(context: RequestContext, request: SwitchRequest) -> SwitchState:
    """Sets or reports the hooks' switch, for the conversation if one is named, else for the project."""
    home, root = context.pool.home, context.project.root
    if request.conversation:
        if request.position:
            switch_conversation(home, request.conversation, off=request.position == "off")
        return SwitchState(
            hooks="off" if conversation_is_off(home, request.conversation) else "on", scope="conversation"
        )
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
