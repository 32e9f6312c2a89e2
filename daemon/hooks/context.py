"""What an agent is told, and what is noted, when a hook sees a prompt or a tool call."""

import math
import time
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

from ...layers.answers.pointers import Answer, Pointer
from ...layers.reply import located
from ...layers.shell.lines import read_pipeline
from ...layers.text.display import one_line
from ...layers.text.tokens import count_tokens
from ...layers.transcripts.codex import codex_plan
from ...layers.transcripts.user_words import takes_over
from ...vaults.limits import MAX_REPLY_BYTES
from ...vaults.roots import git_folder_of, holds_home, same_place_in_worktrees
from ..actions import QueryRequest, RequestContext
from ..conversations import LiveConversation, Salience, SavedConversation, prompt_is_driver, weigh
from ..finding.memories import reminder_at
from ..finding.search import answer_query, spans_of, warm_index
from ..plan_warnings import new_plan_warnings
from .event import HookEvent
from .files import note_known_files, reminder_for, ridge_beside, ridges_instead, touched_files
from .learning import work_for

# Passes on to an agent the warnings about its plan: names that it treats as existing, and that the index lacks.

_PLAN_LEAD = "Ridgeline checked the plan against its index; look these up before you rely on them:"


def plan_notice(context: RequestContext, event: HookEvent, live: LiveConversation, plan: str) -> str:
    """The warnings that the conversation has not had. Those of a plan that ends a turn wait for the next event."""
    if plan:
        live.plan_warnings += new_plan_warnings(context, plan, live.names_looked_up)
    takes_context = event.takes_context and event.kind not in ("stop", "compact")
    if not live.plan_warnings or not takes_context or time.monotonic() > event.deadline:
        return ""
    warnings, live.plan_warnings = live.plan_warnings, []
    return "\n".join([_PLAN_LEAD, *map(one_line, warnings)])


# What an agent is told, and what is noted, when a hook sees a prompt or a tool call.

_LEAD = "Ridgeline's index has these lines for the prompt (quoted from the project):"
_UNSURE_LEAD = "Ridgeline's index has no clear match for the prompt. These fit about as well, and `read` takes several:"
_FOR_SUBAGENTS = (
    "This project has a Ridgeline index. Grep is fine. In the shell, `ridgeline read PATH#Name PATH#Other` prints "
    "several whole symbols in one call, `ridgeline refs NAME` a name's uses with the function around each, and "
    "`ridgeline query 'QUESTION'` the likeliest places when you know no name."
)
_WEIGHTS = {"edit": 1.0, "read": 0.5, "shell": 0.5}
_COMMON_AT, _COMMON_RARITY = 1000, 0.25
"""Counting a term's chunks any further would take too long."""


class Addition(NamedTuple):
    """What a hook has for the agent."""

    text: str = ""
    replaces_call: bool = False
    """The tool call should not run: the text is its answer."""
    for_task: str = ""
    """To be put at the end of the task that the call hands to a subagent."""


def addition_for(context: RequestContext, event: HookEvent) -> Addition:
    """The pointers, memories, ridge, or notice of drift or about a plan for this event."""
    if context.pool.resident and (event.kind == "start" or not context.project.was_hooked):
        context.project.was_hooked = True
        context.project.background.run(_index_if_wanted, context)
    if event.kind == "start":
        if context.pool.resident:
            context.project.background.run(_warm_up, context, event.ridges)
        return Addition()
    if not context.project.is_indexed():
        return Addition(work_for(context, event, []) or _reminder_alone(context, event))
    with _conversation(context, event) as live:
        if event.kind == "subagent":
            return Addition(
                "\n".join([_FOR_SUBAGENTS, live.task_pointers.pop(0) if live.task_pointers else ""]).strip()
            )
        if event.kind == "prompt" and not event.subagent:  # what still waits is for a subagent that never started
            live.task_pointers.clear()
        event = _with_subagent(event, live)
        plan = event.plan or "\n".join(event.steps)
        if event.plan_in_transcript and event.transcript and (plan := codex_plan(event.transcript) or ""):
            live.drift.written_plan(plan)
    if event.kind == "prompt":
        addition = Addition(_on_prompt(context, event))
    elif event.tool == "delegate" and event.kind == "before":
        return _on_task(context, event)
    else:
        addition = _on_tool_call(context, event) if event.tool else Addition()
    if addition.replaces_call:
        return addition
    with _conversation(context, event) as live:
        return Addition("\n".join(filter(None, [plan_notice(context, event, live, plan), addition.text])))


def wake(context: RequestContext) -> None:
    """Loads an index that exists. Only the daemon would keep it."""
    if context.pool.resident and context.project.is_indexed():
        warm_index(RequestContext(context.project, context.pool, None))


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


def _with_subagent(event: HookEvent, live: LiveConversation) -> HookEvent:
    """Names the subagent where the client does not: all between the start and end of a delegating call is its work."""
    if event.tool == "delegate" and event.kind == "before" and not event.names_subagents:
        live.delegated_to = f"delegate-{time.time_ns()}"
    elif event.tool == "delegate" or event.kind in ("prompt", "stop"):
        live.delegated_to = ""
    return event.model_copy(update={"subagent": event.subagent or live.delegated_to})


def _on_tool_call(context: RequestContext, event: HookEvent) -> Addition:
    files = touched_files(context, event)
    paths = [file.path for file in files]
    with _conversation(context, event) as live:
        if event.kind == "after" and event.tool in _WEIGHTS:
            live.saved.touch(paths, _WEIGHTS[event.tool])
        if event.ridges and event.kind == "before" and (answer := ridges_instead(context, event, live, files)):
            return Addition(answer, replaces_call=True)
        parts = [reminder_for(context, event, live, files), _drift_notice(event, live, paths)]
        if event.takes_context:
            parts.append(ridge_beside(context, event, live, files))
        note_known_files(event, live, files)
    return Addition("\n".join(filter(None, parts)))


def _reminder_alone(context: RequestContext, event: HookEvent) -> str:
    """Memories need no index, and a fresh clone may bring some."""
    if not event.tool or not context.project.may_have_memories():
        return ""
    with _conversation(context, event) as live:
        event = _with_subagent(event, live)
        return reminder_for(context, event, live, touched_files(context, event))


def _conversation(context: RequestContext, event: HookEvent) -> AbstractContextManager[LiveConversation]:
    return context.project.conversations.using(event.conversation or "", event.actor)


def _weigh_text(context: RequestContext, live: LiveConversation, text: str) -> Salience:
    with closing(context.pool.vault(context.project.root).reader()) as reader:
        scale = math.log(reader.chunk_count_bound() + 2)

        def rarity(term: str) -> float:
            count = reader.count_chunks_with(term, _COMMON_AT)
            if count == 0:
                return 0.0
            return _COMMON_RARITY if count == _COMMON_AT else 1 - math.log(count) / scale

        signals = weigh(text, rarity, live.count_seen)
    live.mark_seen(signals.terms)
    return signals


def _on_prompt(context: RequestContext, event: HookEvent) -> str:
    if event.text.startswith("/") and " " not in event.text.strip():  # a command to the client
        return ""
    if takes_over(event.text):
        return ""
    with _conversation(context, event) as live:
        if not prompt_is_driver(_weigh_text(context, live, event.text), is_first=not live.saved.served):
            return ""
        found = _answer_to(context, event, live.saved, event.conversation)
        past_work = work_for(context, event, found.pointers)
        return "\n".join(filter(None, [past_work, _new_pointers(event, live.saved, found)]))


def _on_task(context: RequestContext, event: HookEvent) -> Addition:
    """A subagent has seen nothing, so its task gets pointers as a first prompt does."""
    saved = SavedConversation()
    pointers = _new_pointers(event, saved, _answer_to(context, event, saved, None)) if event.text.strip() else ""
    if event.can_amend_task:
        return Addition(for_task=pointers)
    with _conversation(context, event) as live:
        live.task_pointers.append(pointers)
    return Addition()


def _answer_to(context: RequestContext, event: HookEvent, saved: SavedConversation, conversation: str | None) -> Answer:
    fields = {"root": str(context.project.root), "format": "text", "in_play": list(saved.in_play)}
    fields |= {"conversation": conversation, "text": event.text, "reserve": len(_LEAD) + 1}
    return answer_query(context, QueryRequest.model_validate(fields))


def _new_pointers(event: HookEvent, saved: SavedConversation, found: Answer) -> str:
    """The pointers that the listener has not had, and the names near them. If none stands out, the names alone."""
    fresh = [
        pointer
        for pointer, span in zip(found.pointers, spans_of(found), strict=True)
        if not saved.was_served(*span) and "injection" not in pointer.flags
    ]
    is_sure = found.status == "ok"
    if not fresh or not (is_sure or found.near) or time.monotonic() > event.deadline:  # off the subject, none is near
        return ""
    near, last = found.near or [], found.pointers[-1]
    if not is_sure or fresh[-1] is not last:  # a name without a path lies in the last pointer's file
        near = [located(last.vault, last.path) + name if name.startswith("#") else name for name in near]
    if not is_sure:
        near = list(dict.fromkeys([*map(_target_of, fresh), *near]))
    lead, given = _LEAD if is_sure else _UNSURE_LEAD, Answer(status="ok", pointers=fresh if is_sure else [], notes=[])
    given.near = near
    while near and len(lead) + 1 + given.size("text") > MAX_REPLY_BYTES:
        given.near = near = near[:-1]
    saved.serve(spans_of(given))
    return f"{lead}\n{given.as_text()}"


def _target_of(pointer: Pointer) -> str:
    """The pointer as `read` takes it."""
    is_named = pointer.symbol.replace(".", "_").isidentifier()
    return located(pointer.vault, pointer.path) + (
        f"#{pointer.symbol}" if is_named else f":{pointer.start}-{pointer.end}"
    )


def _drift_notice(event: HookEvent, live: LiveConversation, paths: list[str]) -> str:
    if event.kind != "after" or event.failed:
        return ""
    if event.tool == "plan" and event.steps:
        live.drift.plan(event.steps)
    elif event.tool == "plan":
        live.drift.written_plan(event.plan)
    elif event.tool == "edit":
        return live.drift.edited(paths) or ""
    return ""
