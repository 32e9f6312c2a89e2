"""What a file would hold after an agent's edit tool ran: Claude Code's, Codex's or Gemini CLI's."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch", "replace", "write_file")

_PATCH = re.compile(
    r"^[ \t]*\*\*\* (Add|Update|Delete) File: (.+)\n((?:(?![ \t]*\*\*\* (?:\w+ File:|End Patch)).*\n)*)", re.MULTILINE
)
_MOVE = "*** Move to: "
_TYPOGRAPHY = str.maketrans("‘’“”–—\u00a0", "''\"\"-- ")
# Each client forgives a little in the text that it looks for, and we must find what it will find.
_LIKENESSES: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: line.strip().translate(_TYPOGRAPHY),
)


class Edit(NamedTuple):
    path: str
    """As the tool names it."""
    change: Callable[[str], str | None] | None
    """From the old text to the new, or to None if that cannot be told. None for a deletion."""
    source: str = ""
    """The file that holds the old text, if this one is moved from there."""


def edits_of(tool: str, given: dict[str, Any]) -> list[Edit]:
    """Empty for input of a shape that we do not know: the client will refuse it, or has changed."""
    if tool == "apply_patch":
        return [edit for text in _strings_in(given) for edit in patch_edits(text)]
    path = given.get("file_path") or given.get("notebook_path")
    if not isinstance(path, str):
        return []
    if isinstance(content := given.get("content"), str):
        return [Edit(path, lambda _: content)]
    steps = given["edits"] if isinstance(given.get("edits"), list) else [given]
    return [Edit(path, lambda text: _replace_each(text, steps))]


def patch_edits(patch: str) -> list[Edit]:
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
            edits += [Edit(target, lambda old, lines=lines: _patch(old, lines[1:]), path), Edit(path, None)]
        else:
            edits.append(Edit(path, lambda old, lines=lines: _patch(old, lines)))
    return edits


def _strings_in(given: dict[str, Any]) -> list[str]:
    values = (each for value in given.values() for each in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, str)]


def _replace_each(text: str, steps: list[Any]) -> str | None:
    for step in steps:
        old, new = (step.get(key) if isinstance(step, dict) else None for key in ("old_string", "new_string"))
        if not isinstance(old, str) or not isinstance(new, str):
            return None
        everywhere = step.get("replace_all") or step.get("allow_multiple") or step.get("expected_replacements", 1) != 1
        replaced = _replace(text, old.replace("\r\n", "\n"), new.replace("\r\n", "\n"), bool(everywhere))
        if replaced is None:
            return None
        text = replaced
    return text


def _replace(text: str, old: str, new: str, everywhere: bool) -> str | None:
    if not old:
        return None if text.strip() else new
    if old in text:
        return text.replace(old, new) if everywhere or text.count(old) == 1 else None
    lines, wanted, written = text.split("\n"), old.rstrip("\n").split("\n"), new.rstrip("\n").split("\n")
    if (at := _find(lines, wanted, 0)) is None:
        return None
    margin, given = (line[: len(line) - len(line.lstrip())] for line in (lines[at], written[0]))
    lines[at : at + len(wanted)] = [margin + line.removeprefix(given) if line else "" for line in written]
    return "\n".join(lines)


def _patch(text: str, body: list[str]) -> str | None:
    lines, at = text.removesuffix("\n").split("\n") if text else [], 0
    for context, hunk in _hunks(body):
        if context:
            if (found := _find(lines, [context], at)) is None:
                return None
            at = found + 1
        at_end = "*** End of File" in hunk
        hunk = [line for line in hunk if not line.startswith("***")]
        while hunk and not hunk[-1]:
            hunk.pop()
        old, new = ([line[1:] for line in hunk if not line.startswith(other)] for other in "+-")
        if not old:
            lines += new
        elif (found := _find(lines, old, max(len(lines) - len(old), 0) if at_end else at)) is None:
            return None
        else:
            lines[found : found + len(old)] = new
            at = found + len(new)
    return "".join(f"{line}\n" for line in lines)


def _hunks(body: list[str]) -> Iterator[tuple[str, list[str]]]:
    context, hunk = "", []
    for line in body:
        if line.startswith("@@"):
            yield context, hunk
            context, hunk = line[3:], []
        else:
            hunk.append(line)
    yield context, hunk


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    for likeness in _LIKENESSES:
        have, want = list(map(likeness, lines)), list(map(likeness, wanted))
        for at in range(start, len(have) - len(want) + 1):
            if have[at] == want[0] and have[at : at + len(want)] == want:
                return at
    return None
