"""What hooks do for handoffs: record the agent's runs, keep a draft, and hand it to a new conversation."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..vaults.errors import RidgelineError
from .assisting import Seen
from .call import Call
from .handoff_hooks import keep_draft, opening_text
from .recording import command_ended, command_started


def follow(call: Call, seen: Seen) -> str:
    """The context to add, if any. None of this needs an index."""
    conversation = seen.conversation or ""
    if seen.kind == "start" and seen.resume:
        return opening_text(call, conversation, compacted=seen.compacted, actor=seen.actor) or ""
    if seen.kind in ("stop", "compact") and seen.transcript:
        call.project.kept(_Drafting).pool.submit(keep_draft, call, seen.transcript, conversation)
    elif seen.command:
        with suppress(RidgelineError):  # such as a broken journal, which `status` reports
            if seen.kind == "before":
                command_started(call, seen.command, seen.cwd or call.project.root, conversation)
            else:
                command_ended(
                    call, seen.command, seen.exit_code, seen.text, actor=seen.actor, conversation=conversation
                )
    return ""


class _Drafting:
    """A transcript may be long, and the agent must not wait while it is read."""

    def __init__(self, _home: Path, _root: Path) -> None:
        self.pool = ThreadPoolExecutor(1, "draft")

    def close(self) -> None:
        self.pool.shutdown()
