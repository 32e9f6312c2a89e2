"""Puts a crystal where an agent will read it. Nothing else in the user's file changes."""

import codecs
import re
from pathlib import Path

from ..vaults.errors import RefusedError
from .installer.blocks import with_block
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
    begin, end = (f"<!-- ridgeline crystal {name}: {edge} -->" for edge in ("begin", "end"))
    inert = _CODE_OR_IMPORT.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)
    mark = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8)
    try:
        kept = old.removeprefix(mark).decode("utf-8", "surrogateescape")
        new = with_block(kept, begin, end, inert.replace("<!--", "&lt;!--").split("\n"))
    except ValueError as error:
        raise RefusedError(f"{file}: {error}") from error
    write_output(file, mark + new.encode("utf-8", "surrogateescape"))


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
