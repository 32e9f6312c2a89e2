"""Gives a long file's ridge in place of its first whole read, or beside a read that the client has cut short."""

import time
from pathlib import Path

from ...layers.conversations.store import LiveConversation
from ...layers.printed_lines import only_prints
from ...layers.ridges.reply import FoldReply
from ...layers.text.escapes import one_line
from ...layers.transcripts.recent import claude_tried_to_edit
from ...vaults.errors import RidgelineError
from ..context import RequestContext
from ..finding.file_views import FoldRequest, fold_path
from .event import HookEvent
from .files import TouchedFile

_LONG_FILE_LINES = 300
_REPLACING_TOKENS, _OFFER_TOKENS = 1000, 300
_MAX_RIDGES = 4
_LEAST_SAVING = 2
"""A ridge replaces a read only if the file is at least this many times its size."""
_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "SKILL.md", "THINKING_HANDOFF.md")


def ridges_instead(context: RequestContext, event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> str:
    """The answer to give in place of the call; empty if it should go ahead."""
    if event.tool == "shell" and not only_prints(event.command):
        return ""
    unread = [file for file in _long_and_unread(event, live, files) if not _is_needed_whole(context, event, file)]
    chosen = unread[:_MAX_RIDGES]
    ridges = []
    for file in chosen:
        folded = _fold(context, file, _REPLACING_TOKENS // len(chosen))
        if folded and folded.tokens * _LEAST_SAVING <= folded.source_tokens:
            ridges.append(_described(file, folded))
    if not ridges or time.monotonic() > event.deadline:
        return ""
    live.saved.note_read(event.subagent, [file.path for file in unread])
    lead = (
        "Ridgeline answered with an outline, and this call did not run. Read the lines that you need by range, or "
        "repeat the same call, which will then go through."
    )
    return "\n".join([lead, *ridges])


def ridge_beside(context: RequestContext, event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> str:
    """The ridge of a file that the client did not show in full. Beside a complete read it would only add tokens.

    The daemon's first ridge can outlast a hook, and then comes with the next tool call.
    """
    for file in _long_and_unread(event, live, files) if event.cut_short else []:
        if folded := _fold(context, file, _OFFER_TOKENS):
            live.ridges_due[event.subagent] = f"A read was too long to be shown in full. {_described(file, folded)}"
            break
    return live.ridges_due.pop(event.subagent, "") if time.monotonic() <= event.deadline else ""


def note_known_files(event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> None:
    """Lets later reads through, of long files that the agent edits or has now had whole."""
    known = [file for file in files if event.tool == "edit" or (file.read_whole and event.kind == "after")]
    live.saved.note_read(event.subagent, [file.path for file in known])


def _long_and_unread(event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> list[TouchedFile]:
    long_files = [file for file in files if file.read_whole and file.line_count >= _LONG_FILE_LINES]
    return [file for file in long_files if not live.saved.has_read(event.subagent, file.path)]


def _is_needed_whole(context: RequestContext, event: HookEvent, file: TouchedFile) -> bool:
    """Instructions are meant to be read in full, and Claude Code may demand a read before it edits."""
    if Path(file.path).name in _INSTRUCTION_FILES:
        return True
    transcript = event.transcript
    if transcript is None or event.tool != "read":
        return False
    if event.subagent:
        transcript = transcript.parent / transcript.stem / "subagents" / f"agent-{event.subagent}.jsonl"
    return claude_tried_to_edit(transcript, context.project.root / file.path)


def _fold(context: RequestContext, file: TouchedFile, tokens: int) -> FoldReply | None:
    """The file's ridge; None if it may not be shown, or names nothing to read by."""
    try:
        request = FoldRequest.model_construct(root=context.project.root, path=file.path, tokens=tokens)
        folded = fold_path(context, request)
    except RidgelineError:
        return None
    return folded if folded.symbols else None


def _described(file: TouchedFile, folded: FoldReply) -> str:
    part = min(folded.symbols, key=lambda each: each.end - each.start > _LONG_FILE_LINES // 3)
    return (
        f"{one_line(file.path)} has {file.line_count:,} lines. Ridgeline's read returns one part of it, such as "
        f"{one_line(f'{file.path}#{part.qualified}')}. Its ridge:\n{folded.text}"
    )
