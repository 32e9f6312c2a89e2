"""What hooks do for handoffs: record runs, keep a draft, and bring a waiting handoff to a new conversation."""

import time
from contextlib import suppress
from pathlib import Path

from ...layers.handoff.resume import opening_text, waiting_handoff
from ...layers.handoff.write import keep_draft
from ...layers.perimeter.safe_lines import untrusted_line
from ...layers.receipts.runs import own_command
from ...layers.text.decoding import storable
from ...layers.text.display import clip_to_bytes
from ...layers.transcripts.client_text import speaks_of_going_on
from ...layers.transcripts.codex import codex_command
from ...layers.transcripts.sources import has_called_a_tool
from ...layers.transcripts.user_words import MIN_REQUEST_BYTES, asks_to_continue, is_handoff
from ...vaults.errors import RidgelineError
from ...vaults.index.reader import index_file
from ...vaults.roots import git_folder_of, key_of
from ...vaults.state import private_folder
from ..actions import RequestContext
from ..checkers import handoff_project_for, receipt_checker_for
from .event import HookEvent

# What hooks do for handoffs: record the agent's runs, and keep a draft.

_OUTPUT_CHARS = 16_000
_MAX_UNFINISHED = 8
_NOT_STARTED_CODES = (126, 127)
_SIGNAL_CODES = range(128, 160)


def capture(context: RequestContext, event: HookEvent) -> None:
    """Records what the event means for handoffs. It needs no index."""
    conversation = event.conversation or ""
    if not is_a_project(context):
        return
    with suppress(RidgelineError):  # such as a broken journal, which `status` reports
        _record_from_transcript(context, event)
        if event.command and event.exit_code_follows:
            if event.kind == "before":
                _command_started(context, event)
            elif not event.exit_code_in_transcript:
                _command_ended(context, event, event.call or event.command, event.exit_code, event.text)
    if event.kind in ("stop", "compact") and event.transcript and not event.subagent:
        context.project.background.run(keep_draft, handoff_project_for(context), event.transcript, conversation)


def with_exit_code(event: HookEvent) -> HookEvent:
    """The event after a command, with the exit code and the folder that its client wrote only in the transcript."""
    if event.kind != "after" or not (event.exit_code_in_transcript and event.transcript and event.call):
        return event
    ended = codex_command(event.transcript, event.call)
    if ended is None:
        return event
    return event.model_copy(update={"exit_code": ended.exit_code, "cwd": (event.cwd or event.root) / ended.folder})


def is_a_project(context: RequestContext) -> bool:
    """User-wide hooks fire in every folder. One that is no checkout is left alone until the user asks about it."""
    root = context.project.root
    if git_folder_of(root) or index_file(context.pool.home, root).exists():
        return True
    with suppress(RidgelineError):
        inner = (each for each in context.project.neighbours() if each.root.is_relative_to(root))
        return context.project.journal.folder is not None or any(inner)
    return False


def _command_started(context: RequestContext, event: HookEvent) -> None:
    """Notes the state of the files as a command starts."""
    root, conversation = context.project.root, event.conversation or ""
    if command := own_command(event.command, event.cwd or root, root):
        key = conversation, event.call or event.command
        context.project.running_commands.add(key, command, receipt_checker_for(context).tree)
        if event.exit_code_in_transcript:
            with context.project.conversations.using(conversation, event.actor) as live:
                live.unfinished_commands = [*live.unfinished_commands, event.call][-_MAX_UNFINISHED:]


def _record_from_transcript(context: RequestContext, event: HookEvent) -> None:
    """Records the commands that have ended by now. One that outlasts its tool call may fire no hook of its own."""
    if event.transcript is None:
        return
    with context.project.conversations.using(event.conversation or "", event.actor) as live:
        found = {call: codex_command(event.transcript, call) for call in live.unfinished_commands}
        live.unfinished_commands = [call for call, ended in found.items() if ended is None]
    for call, ended in found.items():
        if ended:
            _command_ended(context, event, call, ended.exit_code, ended.output)


def _command_ended(context: RequestContext, event: HookEvent, call: str, exit_code: int | None, output: str) -> None:
    """Records the run of a command that was seen to start. `exit_code` is None unless the client gave it."""
    conversation = event.conversation or ""
    started = context.project.running_commands.take((conversation, call))
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED_CODES, *_SIGNAL_CODES):
        return
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    runs = receipt_checker_for(context).runs
    runs.record(command, exit_code, storable(output), before=before, actor=event.actor, conversation=conversation)


# Tells a new conversation that a handoff is waiting, and gives it that exactly once: unasked, or when it asks.

_LAUNCHES = "launches"
_LAUNCH_SECONDS = 600
_GOAL_BYTES = 160
_LOADED = "The user asks to go on with earlier work. This is its handoff, rechecked just now:"


def note_launch(home: Path, root: Path, client: str) -> None:
    """Notes that an agent is about to be started with the handoff as its first prompt."""
    with suppress(OSError):  # it then gets the handoff twice, which is better than not starting
        private_folder(home, _LAUNCHES)
        _launch_file(home, root, client).touch(0o600)


def awaits_prompt(context: RequestContext, event: HookEvent) -> bool:
    """Whether this start may be the one that `note_launch` announced. Only its first prompt can tell."""
    if event.kind != "start" or event.compacted:
        return False
    file = _launch_file(context.pool.home, context.project.root, event.actor)
    try:
        age = time.time() - file.stat().st_mtime
        file.unlink()
    except OSError:
        return False
    if age < _LAUNCH_SECONDS:
        _note_task(context, event)
    return age < _LAUNCH_SECONDS


def opening_for(context: RequestContext, event: HookEvent) -> str:
    """The handoff, checked again. Empty if there is none, or if the prompt brings it."""
    if event.kind == "prompt" and is_handoff(event.text):
        return ""
    project = handoff_project_for(context)
    text = opening_text(project, event.conversation or "", compacted=event.compacted, actor=event.actor) or ""
    if text:
        _note_task(context, event)
    return text


def handoff_news(context: RequestContext, event: HookEvent) -> str:
    """At a conversation's start, a line on the handoff that waits; at its first request, that handoff if asked for."""
    if event.subagent or event.compacted:
        return ""
    with context.project.conversations.using(event.conversation or "", event.actor) as live:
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


def _note_task(context: RequestContext, event: HookEvent) -> None:
    with context.project.conversations.using(event.conversation or "", event.actor) as live:
        live.saved.has_task = True


def _launch_file(home: Path, root: Path, client: str) -> Path:
    return home / _LAUNCHES / f"{key_of(root)}-{client.encode().hex()[:64]}"
