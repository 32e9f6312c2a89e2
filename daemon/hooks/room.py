"""What hooks do for the room: keep the conversation's seat, warn of collisions, and hand over notes."""

import re
import time
from contextlib import suppress
from functools import cache

from ...layers.perimeter.safe_lines import untrusted_line
from ...layers.room.collisions import edited_symbols, new_collisions, warning_of
from ...layers.room.seats import Seat, agent_process, live_seats, process_space, seated, unheard_notes
from ...layers.text.display import clip_to_bytes
from ...layers.transcripts.user_words import sets_a_task, takes_over, title_of
from ...vaults.errors import RidgelineError
from ...vaults.roots import git_folder_of
from ..actions import RequestContext
from ..checkers import worktree_checker_for
from .event import HookEvent
from .files import touched_files

_SAYS = re.compile(r"\broom\s+say\b")
_GOAL_BYTES = 160
_PROMPT_CHARS = 4000
_JOURNAL_WAIT_SECONDS = 0.2


def room_news(context: RequestContext, event: HookEvent, *, can_tell: bool) -> str:
    """Notes the event in the conversation's seat, and gives the warnings and notes that it has not had."""
    project, conversation = context.project, event.conversation or ""
    if not git_folder_of(project.root):
        return ""
    with (
        project.conversations.using(conversation, event.actor) as live,
        seated(context.pool.home, project.root, conversation, event.actor) as seat,
    ):
        is_subagent = bool(event.subagent or live.delegated_to)
        seat.waiting = event.kind in ("start", "stop") and not is_subagent
        seat.speaking = event.kind == "before" and bool(_SAYS.search(event.command))
        if event.kind in ("start", "prompt") and event.process:
            seat.process, seat.process_space = agent_process(event.process, event.actor), process_space()
        if event.kind == "prompt" and not is_subagent:
            _note_goal(seat, event.text[:_PROMPT_CHARS])
        notes, heard = [], seat.heard
        with suppress(RidgelineError, OSError):  # such as a broken journal, which `status` reports
            if _is_edit(event):
                _note_edit(context, event, seat)
            if not is_subagent:
                notes, heard = unheard_notes(project.journal, seat)
        takes_context = event.takes_context and event.kind not in ("stop", "compact")
        if not (can_tell and takes_context) or time.monotonic() > event.deadline:
            return ""
        news = "\n".join(seat.unsaid + notes)
        seat.unsaid, seat.heard = [], heard
        return news


def _note_goal(seat: Seat, prompt: str) -> None:
    """The goal is the first request, until a later one sets a task of its own."""
    if not prompt.startswith("/") and not takes_over(prompt) and (not seat.goal or sets_a_task(prompt)):
        seat.goal = clip_to_bytes(untrusted_line(title_of(prompt)), _GOAL_BYTES)


def _is_edit(event: HookEvent) -> bool:
    return not event.failed and (event.tool == "edit" or event.command.lstrip().startswith("apply_patch"))


def _note_edit(context: RequestContext, event: HookEvent, seat: Seat) -> None:
    """Looks before the edit and after it, since only then are its new symbols known."""
    project, is_done = context.project, event.kind == "after"
    others = [each for each in live_seats(context.pool.home, project.root) if each.id != seat.id]
    if not others and not is_done:
        return
    visible_at = cache(lambda root: worktree_checker_for(context, root).visible)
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
