"""Answers a hook: checks the guards and the switches, then lets each feature see the event, and joins what they add."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...guards.tool_calls import denial
from ...layers.request import Request
from ...layers.room.records import leave_seat
from ...layers.shell.lines import read_pipeline, submits_a_review
from ...layers.text.tokens import count_tokens
from ...layers.transcripts.codex import codex_command
from ...vaults.contacts import HOOKS, last_contacts
from ...vaults.errors import RidgelineError
from ...vaults.home import real_path
from ...vaults.index.location import index_file
from ...vaults.roots import git_folder_of, holds_home, same_place_in_worktrees
from ...vaults.switches import halt_reason, hooks_are_off
from ..context import RequestContext
from ..finding.memories import reminder_at
from ..finding.search import warm_index
from .event import HookEvent, HookReply, joined
from .files import memories_alone, on_tool_call
from .learning import briefing_for, briefing_if_due, catch_up, learn_from, note_telling, work_for
from .plans import plan_notice
from .pointers import on_prompt, on_subagent, on_task
from .switches import is_silenced
from .teamwork import awaits_prompt, capture, handoff_news, opening_for, room_news

_HOOKED_SECONDS = 3600


@dataclass
class _Delegation:
    subagent: str = ""
    """A name for the one that is at work, for a client that gives none."""


def event(context: RequestContext, request: HookEvent) -> HookReply:
    """Answers a hook. No switch turns the denials off, since an agent could throw it."""
    home, root = context.pool.home, context.project.root
    call, conversation = request.enforce, request.conversation
    if call and (reason := denial(home, root, conversation, request.actor, call.tool, call.input, request.cwd)):
        return HookReply(deny=reason)
    if request.kind == "end":
        leave_seat(home, root, request.name, request.actor)
    if request.kind == "end" or halt_reason(home) is not None:
        return HookReply()
    if request.kind == "wake":
        _wake(context)
        return HookReply()
    if is_silenced(context, request):
        return HookReply()
    if request.resume and awaits_prompt(context, request):
        return HookReply(ask_again=True)
    if request.resume:
        return HookReply(context=opening_for(context, request) or None)
    if request.only_handoff:
        return HookReply(context=handoff_news(context, request) or None)
    return _answer(context, _with_subagent(context, request))


def briefing(context: RequestContext, request: Request) -> HookReply:
    """The briefing for an agent's first tool call, unless its hooks are at work here and so have given it."""
    home, root = context.pool.home, context.project.root
    last_hook = last_contacts(str(home), [str(root)], HOOKS).get(request.actor, 0)
    if time.time() - last_hook < _HOOKED_SECONDS or halt_reason(home) is not None or hooks_are_off(home, root):
        return HookReply()
    told = briefing_for(context, request.actor)
    return HookReply(context=note_telling(context, request.actor, request.conversation, told) or None)


def _answer(context: RequestContext, event: HookEvent) -> HookReply:
    is_a_project = _is_a_project(context)
    waiting = handoff_news(context, event) if is_a_project and event.kind in ("start", "prompt") else ""
    if event.only_briefing:
        return HookReply(context=joined(waiting, briefing_if_due(context, event)) or None)
    if submits_a_review(event.command):  # it may quote the review, so no run or observation may keep it
        event = event.model_copy(update={"command": "", "text": ""})
    event = _with_exit_code(event)
    if is_a_project:
        capture(context, event)
    learnt = learn_from(context, event) if is_a_project and event.kind != "before" else ""
    found = _from_the_index(context, event)
    news = room_news(context, event, can_tell=not found.deny)
    if found.deny or found.for_task:
        return found
    return HookReply(context=joined(waiting, learnt, found.context, news) or None)


def _from_the_index(context: RequestContext, event: HookEvent) -> HookReply:
    """The pointers, memories, ridge, or notice about a plan for this event."""
    project = context.project
    if context.pool.resident and (event.kind == "start" or not project.was_hooked):
        project.was_hooked = True
        project.background.run(_index_if_wanted, context)
    if event.kind == "start":
        if context.pool.resident:
            project.background.run(_warm_up, context, event.ridges)
        return HookReply()
    if not project.is_indexed():
        return HookReply(context=memories_alone(context, event) if event.tool else work_for(context, event, []))
    if event.kind == "subagent":
        return HookReply(context=on_subagent(context, event))
    if event.tool == "delegate" and event.kind == "before":
        return on_task(context, event)
    if event.kind == "prompt":
        reply = HookReply(context=on_prompt(context, event))
    else:
        reply = on_tool_call(context, event) if event.tool else HookReply()
    return reply if reply.deny else HookReply(context=joined(plan_notice(context, event), reply.context))


def _is_a_project(context: RequestContext) -> bool:
    """User-wide hooks fire in every folder. One that is no checkout is left alone until the user asks about it."""
    root = context.project.root
    if git_folder_of(root) or index_file(context.pool.home, root).exists():
        return True
    with suppress(RidgelineError):
        inner = (each for each in context.project.neighbours() if each.root.is_relative_to(root))
        return context.project.journal.folder is not None or any(inner)
    return False


def _with_subagent(context: RequestContext, event: HookEvent) -> HookEvent:
    """Names the subagent where the client does not: all between the start and end of a delegating call is its work."""
    delegation = context.project.conversations.activate(event.name, event.actor).part(_Delegation)
    if event.tool == "delegate" and event.kind == "before" and not event.names_subagents:
        delegation.subagent = f"delegate-{time.time_ns()}"
    elif event.tool == "delegate" or event.kind in ("start", "prompt", "stop"):
        delegation.subagent = ""
    return event.model_copy(update={"subagent": event.subagent or delegation.subagent})


def _with_exit_code(event: HookEvent) -> HookEvent:
    """The event after a command, with the exit code and the folder that its client wrote only in the transcript."""
    if event.kind != "after" or not (event.exit_code_in_transcript and event.transcript and event.call):
        return event
    ended = codex_command(event.transcript, event.call)
    if ended is None:
        return event
    folder = event.folder if "\0" in ended.folder else Path(real_path(event.folder / ended.folder))
    return event.model_copy(update={"exit_code": ended.exit_code, "cwd": folder})


def _wake(context: RequestContext) -> None:
    """Loads an index that exists, which only the daemon would keep, and reads the conversations that no hook saw."""
    if context.pool.resident and context.project.is_indexed():
        warm_index(RequestContext(context.project, context.pool, None))
    if not hooks_are_off(context.pool.home, context.project.root):
        catch_up(context)


def _index_if_wanted(context: RequestContext) -> None:
    """Indexes a new worktree of an indexed project, or a repository inside one, where an agent starts or changes to."""
    root = context.project.root
    above = [folder for folder in root.parents if git_folder_of(root) and not holds_home(folder)]
    if not context.project.is_indexed() and any(map(context.pool.is_indexed, [*same_place_in_worktrees(root), *above])):
        warm_index(RequestContext(context.project, context.pool, None))


def _warm_up(context: RequestContext, ridges: bool) -> None:
    """Loads what would otherwise take most of the first tool call's deadline."""
    if context.project.may_have_memories():
        reminder_at(context, [], ())
    if context.project.is_indexed():
        read_pipeline("true")
        if ridges:
            count_tokens("ridge")
