"""Works out what an agent's edit tool does to a file: Claude Code's, Codex's or Gemini CLI's."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any, NamedTuple

EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch", "replace", "write_file")

_PATCH = re.compile(
    r"^[ \t]*\*\*\* (Add|Update|Delete) File: (.+)\n((?:(?![ \t]*\*\*\* (?:\w+ File:|End Patch)).*\n)*)", re.MULTILINE
)
_MOVE = "*** Move to: "
_TYPOGRAPHY = str.maketrans("‘’“”–—\u00a0", "''\"\"-- ")
# Each client forgives a little in the text that it looks for, and we must find what it will find.
_NORMALIZERS: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: line.strip().translate(_TYPOGRAPHY),
)
_MAX_COMPARED_LINES = 2000
_OPPOSITE_SIGN = {"+": "-", "-": "+"}


class Edit(NamedTuple):
    """What a tool call does to one file."""

    path: str
    """As the tool names it."""
    change: Callable[[str], str | None] | None
    """From the old text to the new, or to None if that cannot be told. None for a deletion."""
    source: str = ""
    """The file that holds the old text, if this one is moved from there."""


def edits_of(tool: str, tool_input: dict[str, Any]) -> list[Edit]:
    """Reads the edits in a tool call.

    Empty for input of a shape that we do not know: the client will refuse it, or has changed.
    """
    if tool == "apply_patch":
        return [edit for text in _strings_in(tool_input) for edit in patch_edits(text)]
    path = tool_input.get("file_path") or tool_input.get("notebook_path")
    if not isinstance(path, str):
        return []
    if isinstance(content := tool_input.get("content"), str):
        return [Edit(path, lambda _: content)]
    steps = tool_input["edits"] if isinstance(tool_input.get("edits"), list) else [tool_input]
    return [Edit(path, lambda text: _replace_each(text, steps))]


def patch_edits(patch: str) -> list[Edit]:
    """Reads the edits in a patch of Codex's format."""
    edits = []
    for verb, path, body in _PATCH.findall(patch.replace("\r\n", "\n") + "\n"):
        path, lines = path.strip(), body.split("\n")[:-1]
        if verb == "Delete":
            edits.append(Edit(path, None))
        elif verb == "Add":
            text = "".join(f"{line[1:]}\n" for line in lines if line.startswith("+"))
            edits.append(Edit(path, lambda _, text=text: text))
        elif lines and lines[0].startswith(_MOVE):
            target = lines[0].removeprefix(_MOVE).strip()
            edits += [Edit(target, lambda old, lines=lines: _apply_patch(old, lines[1:]), path), Edit(path, None)]
        else:
            edits.append(Edit(path, lambda old, lines=lines: _apply_patch(old, lines)))
    return edits


def edited_lines(edit: Edit, text: str) -> list[tuple[int, int]]:
    """The first and last line of each stretch of `text` that the edit changes. Empty if the edit does not fit.

    Lines that it only quotes, to find its place, do not count.
    """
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


def _strings_in(tool_input: dict[str, Any]) -> list[str]:
    values = (each for value in tool_input.values() for each in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, str)]


def _replace_each(text: str, steps: list[Any]) -> str | None:
    for step in steps:
        if not isinstance(step, dict):
            return None
        old, new = step.get("old_string"), step.get("new_string")
        if not isinstance(old, str) or not isinstance(new, str):
            return None
        everywhere = step.get("replace_all") or step.get("allow_multiple") or step.get("expected_replacements", 1) != 1
        replaced = _replace(text, old.replace("\r\n", "\n"), new.replace("\r\n", "\n"), bool(everywhere))
        if replaced is None:
            return None
        text = replaced
    return text


def _replace(text: str, old: str, new: str, everywhere: bool) -> str | None:
    """Replaces text as a client would. None if it is not found, or is not unique when it must be."""
    if not old:
        return None if text.strip() else new
    if old in text:
        return text.replace(old, new) if everywhere or text.count(old) == 1 else None
    lines = text.split("\n")
    old_lines, new_lines = old.rstrip("\n").split("\n"), new.rstrip("\n").split("\n")
    start = _find_lines(lines, old_lines, 0)
    if start is None:
        return None
    file_indent, edit_indent = _indent_of(lines[start]), _indent_of(new_lines[0])
    reindented = [file_indent + line.removeprefix(edit_indent) if line else "" for line in new_lines]
    lines[start : start + len(old_lines)] = reindented
    return "\n".join(lines)


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _apply_patch(text: str, body: list[str]) -> str | None:
    """Applies one file's hunks. None if one of them does not fit."""
    lines = text.removesuffix("\n").split("\n") if text else []
    at = 0
    for context, hunk in _hunks(body):
        if context:
            if (found := _find_lines(lines, [context], at)) is None:
                return None
            at = found + 1
        at_end = "*** End of File" in hunk
        hunk = [line for line in hunk if not line.startswith("***")]
        while hunk and not hunk[-1]:
            hunk.pop()
        old = [line[1:] for line in hunk if not line.startswith("+")]
        new = [line[1:] for line in hunk if not line.startswith("-")]
        if not old:
            lines += new
            continue
        found = _find_lines(lines, old, max(len(lines) - len(old), 0) if at_end else at)
        if found is None:
            return None
        lines[found : found + len(old)] = new
        at = found + len(new)
    return "".join(f"{line}\n" for line in lines)


def _hunks(body: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Splits a file's patch into hunks, each with the line that its `@@` names."""
    context, hunk = "", []
    for line in body:
        if line.startswith("@@"):
            yield context, hunk
            context, hunk = line[3:], []
        else:
            hunk.append(line)
    yield context, hunk


def _find_lines(lines: list[str], wanted: list[str], start: int) -> int | None:
    """Finds where `wanted` begins, exactly if it can, else ever more loosely."""
    for normalize in _NORMALIZERS:
        haystack, needle = list(map(normalize, lines)), list(map(normalize, wanted))
        for at in range(start, len(haystack) - len(needle) + 1):
            if haystack[at] == needle[0] and haystack[at : at + len(needle)] == needle:
                return at
    return None


def _swapped(step: dict[str, Any]) -> dict[str, Any]:
    return {**step, "old_string": step.get("new_string"), "new_string": step.get("old_string")}


def _common_length(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
