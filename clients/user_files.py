"""Reads and writes the files that a user names on the command line."""

import codecs
import os
import stat
from pathlib import Path
from typing import NamedTuple

from ..vaults.errors import BadInputError
from ..vaults.state import write_atomically
from .terminal import read_stdin


class EditableText(NamedTuple):
    """A UTF-8 file's text, in a form that gives back every byte that an edit leaves alone."""

    text: str
    bom: bytes

    @classmethod
    def of(cls, data: bytes) -> "EditableText | None":
        """None if the bytes are UTF-16, or no text."""
        if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return None
        bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        return cls(data.removeprefix(bom).decode("utf-8", "surrogateescape"), bom)

    def encode(self) -> bytes:
        """The bytes to write."""
        return self.bom + self.text.encode("utf-8", "surrogateescape")


def read_input(source: str, limit: int, what: str) -> str:
    """The text of a file in any encoding, or of stdin for `-`."""
    if source == "-":
        return read_stdin(limit, what)
    from ..layers.text.decoding import decode

    try:
        with open(source, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInputError(f"{source} cannot be read ({error.strerror}); name a file, or `-` for stdin") from error
    if len(data) > limit:
        raise BadInputError(f"{what} is over the limit of {limit:,} bytes; shorten {source}")
    if (text := decode(data)) is None:
        raise BadInputError(f"{source} is not text; save it as UTF-8")
    return text


def write_output(path: Path, data: bytes) -> None:
    """Writes a file whole or not at all. A link stays a link, and a file keeps its permissions."""
    try:
        mode = path.stat().st_mode if path.exists() else None
        if mode is not None and not stat.S_ISREG(mode):  # such as /dev/stdout, which must not be replaced
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        write_atomically(target, data, 0o666 if mode is None else stat.S_IMODE(mode))
        if mode is not None:
            target.chmod(stat.S_IMODE(mode))
    except OSError as error:
        raise BadInputError(f"{path} cannot be written ({error.strerror}); name another file") from error
