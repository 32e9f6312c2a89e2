"""Which lines of a file an agent's edit changes. Lines that it only quotes, to find its place, do not count."""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

from .edits import Edit, edits_of

_MAX_COMPARED_LINES = 2000
_OPPOSITE_SIGN = {"+": "-", "-": "+"}


def edited_lines(edit: Edit, text: str) -> list[tuple[int, int]]:
    """The first and last line of each stretch of `text` that the edit changes. Empty if the edit does not fit."""
    old = text.split("\n")
    if edit.change is None:
        return [(1, len(old))]
    changed = edit.change(text)
    if changed is None or changed == text:
        return []
    new = changed.split("\n")
    same_start = _common_length(old, new)
    old, new = old[same_start:], new[same_start:]
    same_end = _common_length(old[::-1], new[::-1])
    old, new = old[: len(old) - same_end], new[: len(new) - same_end]
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return [(same_start + 1, same_start + max(len(old), 1))]
    spans = []
    for verb, start, end, new_start, _ in SequenceMatcher(None, old, new).get_opcodes():
        if verb == "insert":  # new lines continue the line above them, unless a blank one sets them apart
            line = same_start + start if new[new_start].strip() else same_start + start + 1
            spans.append((max(line, 1), max(line, 1)))
        elif verb != "equal":
            spans.append((same_start + start + 1, same_start + end))
    return spans


def undoing_edits(tool: str, tool_input: dict[str, Any]) -> list[Edit]:
    """Edits that would take a tool call back, to find its lines once it has run. A file written whole is emptied."""
    undoing = _swapped(tool_input)
    if isinstance(steps := tool_input.get("edits"), list):
        undoing["edits"] = [_swapped(step) for step in reversed(steps) if isinstance(step, dict)]
    if "content" in tool_input:
        undoing["content"] = ""
    if isinstance(patch := tool_input.get("command"), str):
        undoing["command"] = re.sub(r"(?m)^[+-]", lambda sign: _OPPOSITE_SIGN[sign[0]], patch)
    return edits_of(tool, undoing)


def _swapped(step: dict[str, Any]) -> dict[str, Any]:
    return {**step, "old_string": step.get("new_string"), "new_string": step.get("old_string")}


def _common_length(one: list[str], other: list[str]) -> int:
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
