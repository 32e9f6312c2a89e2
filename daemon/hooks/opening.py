"""Gives a conversation its handoff exactly once: at its start, or at the first event that can still carry it."""

import time
from contextlib import suppress
from pathlib import Path

from ...layers.handoff.workflow import opening_text
from ...layers.transcripts.user_words import is_handoff
from ...vaults.roots import key_of
from ...vaults.state import private_folder
from ..checkers import handoff_project_for
from ..context import RequestContext
from .event import HookEvent

_LAUNCHES = "launches"
_LAUNCH_SECONDS = 600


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
    return age < _LAUNCH_SECONDS


def opening_for(context: RequestContext, event: HookEvent) -> str:
    """The handoff, checked again. Empty if there is none, or if the prompt brings it."""
    if event.kind == "prompt" and is_handoff(event.text):
        return ""
    project = handoff_project_for(context)
    return opening_text(project, event.conversation or "", compacted=event.compacted, actor=event.actor) or ""


def _launch_file(home: Path, root: Path, client: str) -> Path:
    return home / _LAUNCHES / f"{key_of(root)}-{client.encode().hex()[:64]}"
