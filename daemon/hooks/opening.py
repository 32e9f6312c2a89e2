"""Tells a new conversation that a handoff is waiting, and gives it that exactly once: unasked, or when it asks."""

import time
from contextlib import suppress
from pathlib import Path

from ...layers.handoff.workflow import opening_text, waiting_handoff
from ...layers.perimeter.safe_lines import untrusted_line
from ...layers.text.phrases import clip_to_bytes
from ...layers.transcripts.client_text import speaks_of_going_on
from ...layers.transcripts.recent import has_called_a_tool
from ...layers.transcripts.user_words import MIN_REQUEST_BYTES, asks_to_continue, is_handoff
from ...vaults.errors import RidgelineError
from ...vaults.roots import key_of
from ...vaults.state import private_folder
from ..checkers import handoff_project_for
from ..context import RequestContext
from .event import HookEvent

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
