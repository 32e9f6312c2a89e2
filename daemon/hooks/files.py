"""The files that a tool call reads or edits, and which of their lines."""

import os
from contextlib import suppress
from typing import NamedTuple

from ...guards.tool_calls.edited_lines import edited_lines, undoing_edits
from ...guards.tool_calls.edits import Edit, edits_of
from ...layers.perimeter.admission import Admitted
from ...layers.printed_lines import printings
from ...layers.text.decoding import decode
from ...layers.tiers import is_shown
from ...vaults.home import real_path
from ..context import RequestContext
from .event import HookEvent

_MAX_FILES = 20
_MAX_FILE_BYTES = 5_000_000


class TouchedFile(NamedTuple):
    """A file that an agent may be shown, and what a tool call does with it."""

    path: str
    """Relative to the root."""
    spans: list[tuple[int, int]]
    """The first and last line of each stretch that is read or changed, as the file is now."""
    read_whole: bool
    line_count: int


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
    if event.command.lstrip().startswith("apply_patch"):
        return read_edits("apply_patch", {"command": event.command})
    return []


def _visible_path(context: RequestContext, event: HookEvent, written: str) -> str | None:
    if "\0" in written:
        return None
    root = context.project.root
    perimeter = context.pool.vault(root).perimeter
    verdict = perimeter.admit(os.path.relpath(real_path((event.cwd or root) / written), root))
    if isinstance(verdict, Admitted) and is_shown(perimeter.tier_by_name(verdict.path)):
        return verdict.path
    return None


def _text_of(context: RequestContext, path: str) -> str:
    with suppress(OSError), (context.project.root / path).open("rb") as file:
        return (decode(file.read(_MAX_FILE_BYTES)) or "").replace("\r\n", "\n")
    return ""
