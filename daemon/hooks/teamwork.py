"""What hooks pass from one conversation to another: handoffs, with the runs that they cite, and the room's news.

A new conversation is told that a handoff waits, and is given it exactly once: unasked, or when it asks.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from ...layers.handoff.resume import opening_text, take_launch, waiting_handoff
from ...layers.handoff.write import keep_draft
from ...layers.perimeter.safe_lines import untrusted_line
from ...layers.receipts.runs import Command, own_command
from ...layers.room.collisions import edited_symbols, new_collisions, warning_of
from ...layers.room.records import Seat, agent_process, live_seats, process_space, seated, unheard_notes
from ...layers.text.decoding import storable
from ...layers.text.display import clip_to_bytes
from ...layers.transcripts.client_text import speaks_of_going_on
from ...layers.transcripts.codex import codex_command
from ...layers.transcripts.sources import has_called_a_tool
from ...layers.transcripts.user_words import (
    MIN_REQUEST_BYTES,
    asks_to_continue,
    is_handoff,
    sets_a_task,
    takes_over,
    title_of,
)
from ...vaults.errors import RidgelineError
from ...vaults.roots import git_folder_of
from ..context import RequestContext, files_by_worktree, handoff_project_for, receipt_checker_for
from .event import HookEvent, conversation_of, joined
from .files import touched_files

_OUTPUT_CHARS = 16_000
_MAX_STARTED, _MAX_UNFINISHED = 100, 8
_NOT_STARTED_CODES = (126, 127)
_SIGNAL_CODES = range(128, 160)
_GOAL_BYTES = 160
_LOADED = "The user asks to go on with earlier work. This is its handoff, rechecked just now:"
_SAYS = re.compile(r"\broom\s+say\b")
_PROMPT_CHARS = 4000
_JOURNAL_WAIT_SECONDS = 0.2


@dataclass
class _Commands:
    started: dict[str, tuple[Command, str]] = field(default_factory=dict)
    """By their tool calls, each with the fingerprint of the files as it started."""
    in_transcript: list[str] = field(default_factory=list)
    """The calls whose exit codes are still to be found there."""


def capture(context: RequestContext, event: HookEvent) -> None:
    """Records the agent's runs, and keeps a draft of its handoff when a turn ends. It needs no index."""
    with suppress(RidgelineError):  # such as a broken journal, which `status` reports
        _record_from_transcript(context, event)
        if event.command and event.exit_code_follows:
            if event.kind == "before":
                _command_started(context, event)
            elif not event.exit_code_in_transcript:
                _command_ended(context, event, event.call or event.command, event.exit_code, event.text)
    if event.kind in ("stop", "compact") and event.transcript and not event.subagent:
        context.project.background.run(keep_draft, handoff_project_for(context), event.transcript, event.name)


def awaits_prompt(context: RequestContext, event: HookEvent) -> bool:
    """Whether this start may be the one that `note_launch` announced. Only its first prompt can tell."""
    if event.kind != "start" or event.compacted:
        return False
    if is_launched := take_launch(context.pool.home, context.project.root, event.actor):
        _note_task(context, event)
    return is_launched


def opening_for(context: RequestContext, event: HookEvent) -> str:
    """The handoff, checked again. Empty if there is none, or if the prompt brings it."""
    if event.kind == "prompt" and is_handoff(event.text):
        return ""
    project = handoff_project_for(context)
    text = opening_text(project, event.name, compacted=event.compacted, actor=event.actor) or ""
    if text:
        _note_task(context, event)
    return text


def handoff_news(context: RequestContext, event: HookEvent) -> str:
    """At a conversation's start, a line on the handoff that waits; at its first request, that handoff if asked for."""
    if event.subagent or event.compacted:
        return ""
    with conversation_of(context, event) as live:
        if live.saved.has_task:
            return ""
    is_asking = event.kind == "prompt" and speaks_of_going_on(event.text) and not is_handoff(event.text)
    is_new = (event.kind == "start" or is_asking) and not (event.transcript and has_called_a_tool(event.transcript))
    waiting = is_new and waiting_handoff(handoff_project_for(context), event.actor, asked_for=is_asking)
    text = ""
    if waiting and event.kind == "start":
        goal = waiting.goal and f' Its goal: "{clip_to_bytes(untrusted_line(waiting.goal), _GOAL_BYTES)}".'
        place = waiting.project.way and f" in {untrusted_line(waiting.project.way)}/"
        return f"A handoff is waiting{place} ({waiting.title}).{goal} `ridgeline handoff resume` gives it."
    if waiting and asks_to_continue(event.text, about=waiting.goal):
        with suppress(RidgelineError, OSError):
            text = f"{_LOADED}\n{waiting.load().text}"
    if text or len(event.text.encode()) >= MIN_REQUEST_BYTES:
        _note_task(context, event)
    return text


def room_news(context: RequestContext, event: HookEvent, *, can_tell: bool) -> str:
    """Notes the event in the conversation's seat, and gives the warnings and notes that it has not had."""
    project = context.project
    if not git_folder_of(project.root):
        return ""
    with conversation_of(context, event), seated(context.pool.home, project.root, event.name, event.actor) as seat:
        seat.waiting = event.kind in ("start", "stop") and not event.subagent
        seat.speaking = event.kind == "before" and bool(_SAYS.search(event.command))
        if event.kind in ("start", "prompt") and event.process:
            seat.process, seat.process_space = agent_process(event.process, event.actor), process_space()
        if event.kind == "prompt" and not event.subagent:
            _note_goal(seat, event.text[:_PROMPT_CHARS])
        notes, heard = [], seat.heard
        with suppress(RidgelineError, OSError):  # such as a broken journal, which `status` reports
            if _is_edit(event):
                _note_edit(context, event, seat)
            if not event.subagent:
                notes, heard = unheard_notes(project.journal, seat)
        if not (can_tell and event.can_carry_context()):
            return ""
        news = joined(*seat.unsaid, *notes)
        seat.unsaid, seat.heard = [], heard
        return news


def _command_started(context: RequestContext, event: HookEvent) -> None:
    """Notes the state of the files as a command starts."""
    if command := own_command(event.command, event.folder, context.project.root):
        tree = receipt_checker_for(context).tree
        with conversation_of(context, event) as live:
            commands = live.part(_Commands)
            commands.started[event.call or event.command] = command, tree
            if len(commands.started) > _MAX_STARTED:  # a call that is refused has no end
                del commands.started[next(iter(commands.started))]
            if event.exit_code_in_transcript:
                commands.in_transcript = [*commands.in_transcript, event.call][-_MAX_UNFINISHED:]


def _record_from_transcript(context: RequestContext, event: HookEvent) -> None:
    """Records the commands that have ended by now. One that outlasts its tool call may fire no hook of its own."""
    if event.transcript is None:
        return
    with conversation_of(context, event) as live:
        commands = live.part(_Commands)
        found = {call: codex_command(event.transcript, call) for call in commands.in_transcript}
        commands.in_transcript = [call for call, ended in found.items() if ended is None]
    for call, ended in found.items():
        if ended:
            _command_ended(context, event, call, ended.exit_code, ended.output)


def _command_ended(context: RequestContext, event: HookEvent, call: str, exit_code: int | None, output: str) -> None:
    """Records the run of a command that was seen to start. `exit_code` is None unless the client gave it."""
    with conversation_of(context, event) as live:
        started = live.part(_Commands).started.pop(call, None)
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED_CODES, *_SIGNAL_CODES):
        return
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    runs = receipt_checker_for(context).runs
    runs.record(command, exit_code, storable(output), before=before, actor=event.actor, conversation=event.name)


def _note_task(context: RequestContext, event: HookEvent) -> None:
    with conversation_of(context, event) as live:
        live.saved.has_task = True


def _note_goal(seat: Seat, prompt: str) -> None:
    """The goal is the first request, until a later one sets a task of its own."""
    if not prompt.startswith("/") and not takes_over(prompt) and (not seat.goal or sets_a_task(prompt)):
        seat.goal = clip_to_bytes(untrusted_line(title_of(prompt)), _GOAL_BYTES)


def _is_edit(event: HookEvent) -> bool:
    return not event.failed and (event.tool == "edit" or event.runs_a_patch)


def _note_edit(context: RequestContext, event: HookEvent, seat: Seat) -> None:
    """Looks before the edit and after it, since only then are its new symbols known."""
    project, is_done = context.project, event.kind == "after"
    others = [each for each in live_seats(context.pool.home, project.root) if each.id != seat.id]
    if not others and not is_done:
        return
    visible_at = files_by_worktree(context)
    symbols: set[str] = set()
    for file in touched_files(context, event):
        symbols |= edited_symbols(visible_at(project.root), file.path, file.spans, is_done=is_done)
        if is_done:
            seat.edited.add(file.path)
    if is_done:
        seat.edited |= symbols
    collisions = list(new_collisions(seat, symbols, others, visible_at)) if symbols else []
    seat.unsaid += map(warning_of, collisions)
    for collision in collisions:
        with project.journal.transaction(wait=_JOURNAL_WAIT_SECONDS):
            project.journal.append(collision, event.actor)
