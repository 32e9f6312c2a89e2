"""What hooks add to a read or an edit of a file: the memories that cite its lines, or a long file's ridge.

A memory comes once in a conversation. A ridge comes beside a read that the client has cut short, or, if the user wants
that, in place of the first whole read.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...guards.edit.tool_edits import Edit, edited_lines, edits_of, undoing_edits
from ...layers.learning.briefing import INSTRUCTION_NAMES, in_instructions
from ...layers.perimeter.admitted import Admitted
from ...layers.ridges.file import FoldReply
from ...layers.shell.effects import only_prints, printings
from ...layers.text.decoding import decode
from ...layers.text.display import one_line
from ...layers.transcripts.claude import claude_tried_to_edit
from ...vaults.errors import RidgelineError
from ...vaults.home import real_path
from ...vaults.tiers import is_shown
from ..context import RequestContext, visible_files_of
from ..conversations import LiveConversation
from ..finding.file_views import FoldRequest, fold_path
from ..finding.memories import reminder_at
from .event import HookEvent, HookReply, conversation_of, joined
from .plans import Drift

_MAX_FILES = 20
_MAX_FILE_BYTES = 5_000_000
_WEIGHTS = {"edit": 1.0, "read": 0.5, "shell": 0.5}
"""How much each kind of call puts its files in play."""
_MAX_CALLS_AHEAD = 50
_LONG_FILE_LINES = 300
_REPLACING_TOKENS, _OFFER_TOKENS = 1000, 300
_MAX_RIDGES = 4
_LEAST_SAVING = 2
"""A ridge replaces a read only if the file is at least this many times its size."""
_READ_IN_FULL = (*INSTRUCTION_NAMES, "SKILL.md", "THINKING_HANDOFF.md")


class TouchedFile(NamedTuple):
    """A file that an agent may be shown, and what a tool call does with it."""

    path: str
    """Relative to the root."""
    spans: list[tuple[int, int]]
    """The first and last line of each stretch that is read or changed, as the file is now."""
    read_whole: bool
    line_count: int


@dataclass
class _Held:
    memories: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    """For each tool call that has begun, the text and ids of the memories to add when it ends."""
    ridges: dict[str, str] = field(default_factory=dict)
    """For the agent and each subagent, the ridge of a read that was cut short, until a hook is in time for it."""


def on_tool_call(context: RequestContext, event: HookEvent) -> HookReply:
    """The ridges that answer a call in its place; else the memories, the notice of drift and the ridge beside it."""
    files = touched_files(context, event)
    paths = [file.path for file in files]
    with conversation_of(context, event) as live:
        if event.kind == "after" and event.tool in _WEIGHTS:
            live.saved.touch(paths, _WEIGHTS[event.tool])
        if event.ridges and event.kind == "before" and (answer := _ridges_instead(context, event, live, files)):
            return HookReply(deny=answer)
        reminder, drift = _reminder(context, event, live, files), live.part(Drift).follow(event, paths)
        ridge = _ridge_beside(context, event, live, files) if event.takes_context else ""
        known = [file.path for file in files if event.tool == "edit" or (file.read_whole and event.kind == "after")]
        live.saved.note_read(event.subagent, known)  # later reads of them go through
    return HookReply(context=joined(reminder, drift, ridge))


def memories_alone(context: RequestContext, event: HookEvent) -> str:
    """What a tool call gets where there is no index. Memories need none, and a fresh clone may bring some."""
    if not context.project.may_have_memories():
        return ""
    with conversation_of(context, event) as live:
        return _reminder(context, event, live, touched_files(context, event))


def touched_files(context: RequestContext, event: HookEvent) -> list[TouchedFile]:
    """The call's files that are in the project and not private."""
    edits = _edits(event)
    printed = [] if edits else list(printings(event.command))
    named = [*event.paths, *(each.path for each in (*printed, *edits))]
    files = []
    for written in list(dict.fromkeys(named))[:_MAX_FILES]:
        if (path := _visible_path(context, event, written)) is None:
            continue
        text = _text_of(context, path)
        line_count = text.removesuffix("\n").count("\n") + 1
        spans = [span for each in printed if each.path == written for span in each.spans(line_count)]
        spans += [span for edit in edits if edit.path == written for span in edited_lines(edit, text)]
        whole = any(each.is_whole for each in printed if each.path == written)
        if event.tool == "read":
            whole = event.whole
            spans = [(event.first_line, event.last_line or line_count)]
        files.append(TouchedFile(path, spans, whole, line_count))
    return files


def _edits(event: HookEvent) -> list[Edit]:
    """The edits that are about to be made, or after the call those that would undo it."""
    read_edits = edits_of if event.kind == "before" else undoing_edits
    if event.edit and isinstance(event.edit.input, dict):
        return read_edits(event.edit.tool, event.edit.input)
    if event.runs_a_patch:
        return read_edits("apply_patch", {"command": event.command})
    return []


def _visible_path(context: RequestContext, event: HookEvent, written: str) -> str | None:
    if "\0" in written:
        return None
    root = context.project.root
    perimeter = context.pool.vault(root).perimeter
    verdict = perimeter.admit(os.path.relpath(real_path(event.folder / written), root))
    if isinstance(verdict, Admitted) and is_shown(perimeter.tier_by_name(verdict.path)):
        return verdict.path
    return None


def _text_of(context: RequestContext, path: str) -> str:
    with suppress(OSError), (context.project.root / path).open("rb") as file:
        return (decode(file.read(_MAX_FILE_BYTES)) or "").replace("\r\n", "\n")
    return ""


def _reminder(context: RequestContext, event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> str:
    """The memories to add now. A call brings them once, though it has two events.

    They are looked up before the call, while an edit's old lines are still there, and are held until its end for a
    client that takes no context sooner. If that was missed, they are looked up afterwards.
    """
    spans = [(file.path, first, last) for file in files for first, last in file.spans]
    call = event.call or str(hash(repr((event.subagent, event.paths, event.command, event.first_line, event.edit))))
    shown = live.saved.memories.get(event.subagent, [])
    ahead = live.part(_Held).memories.pop(call, None)
    if event.kind == "after" and ahead and set(shown).isdisjoint(ahead[1]):
        text, ids = ahead
    elif spans:
        text, ids = reminder_at(context, spans, [*shown, *_known_already(context, event, files)])
    else:
        return ""
    if not event.takes_context:
        _hold(live, call, text, ids)
        return ""
    if not event.is_in_time():
        return ""
    if event.kind == "before":
        _hold(live, call, "", [])
    if ids:
        live.saved.memories[event.subagent] = [*shown, *ids]
    return text


def _known_already(context: RequestContext, event: HookEvent, files: list[TouchedFile]) -> list[str]:
    """The memories of these files that the agent has from its instruction files."""
    with suppress(RidgelineError, OSError):  # such as a broken journal, which `status` reports
        if store := context.project.may_have_memories() and context.project.memories.synced():
            visible = visible_files_of(context, context.project.root)
            return in_instructions(store, visible, event.actor, [file.path for file in files])
    return []


def _hold(live: LiveConversation, call: str, text: str, ids: list[str]) -> None:
    """Keeps what the call's end should add. A call that is refused has no end, so the oldest are dropped."""
    held = live.part(_Held).memories
    held[call] = text, ids
    if len(held) > _MAX_CALLS_AHEAD:
        del held[next(iter(held))]


def _ridges_instead(context: RequestContext, event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> str:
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
    if not ridges or not event.is_in_time():
        return ""
    live.saved.note_read(event.subagent, [file.path for file in unread])
    lead = (
        "Ridgeline answered with an outline, and this call did not run. Read the lines that you need by range, or "
        "repeat the same call, which will then go through."
    )
    return "\n".join([lead, *ridges])


def _ridge_beside(context: RequestContext, event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> str:
    """The ridge of a file that the client did not show in full. Beside a complete read it would only add tokens.

    The daemon's first ridge can outlast a hook, and then comes with the next tool call.
    """
    due = live.part(_Held).ridges
    for file in _long_and_unread(event, live, files) if event.cut_short else []:
        if folded := _fold(context, file, _OFFER_TOKENS):
            due[event.subagent] = f"A read was too long to be shown in full. {_described(file, folded)}"
            break
    return due.pop(event.subagent, "") if event.is_in_time() else ""


def _long_and_unread(event: HookEvent, live: LiveConversation, files: list[TouchedFile]) -> list[TouchedFile]:
    long_files = [file for file in files if file.read_whole and file.line_count >= _LONG_FILE_LINES]
    return [file for file in long_files if not live.saved.has_read(event.subagent, file.path)]


def _is_needed_whole(context: RequestContext, event: HookEvent, file: TouchedFile) -> bool:
    """Instructions are meant to be read in full, and Claude Code may demand a read before it edits."""
    if Path(file.path).name in _READ_IN_FULL:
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
