"""Puts a crystal where an agent will read it. Nothing else in the user's file changes."""

import re
from pathlib import Path

from ..vaults.errors import RefusedError
from .user_files import write_output

_A_CRYSTAL = re.compile(rb"---\r?\ncrystal: ")
# In an instruction file, Claude Code and Gemini CLI replace `@path` with that file's text, unless it is in code.
_CODE_OR_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)(@[^\s`]+)", re.DOTALL)


def copy_to(file: Path, text: str) -> None:
    data = f"{text}\n".encode()
    if (old := _content(file)) and old != data and not _A_CRYSTAL.match(old):
        raise RefusedError(f"{file} exists and is not a crystal; name a new file, or use --into to add to this one")
    write_output(file, data)


def wire_into(file: Path, thread: str, text: str) -> None:
    """Each thread has one block, which the next call replaces."""
    old = _content(file)
    if b"\0" in old:
        raise RefusedError(f"{file} is not UTF-8 text; save it as that, or name another file")
    name = re.sub(r"[^\w.-]", "_", thread)
    begin, end = (f"<!-- ridgeline crystal {name}: {edge} -->".encode() for edge in ("begin", "end"))
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    inert = _CODE_OR_IMPORT.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text).replace(
        "<!--", "&lt;!--"
    )
    block = newline.join([begin, *inert.encode().split(b"\n"), end])
    if begin not in old and end not in old:
        gap = b"" if not old else newline if old.endswith(b"\n") else newline * 2
        write_output(file, old + gap + block + newline)
    elif old.count(begin) == old.count(end) == 1 and old.index(begin) < old.index(end):
        write_output(file, old.partition(begin)[0] + block + old.partition(end)[2])
    else:
        raise RefusedError(f"{file} has unmatched marks for the thread {name}; delete that block, and try again")


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
