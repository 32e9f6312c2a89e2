"""Reads and replaces a file that belongs to somebody else, keeping its links, mode and byte order mark."""

import codecs
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.state import write_atomically

MAX_BYTES = 50_000_000


@dataclass
class File:
    path: Path
    """With every link resolved."""
    before: str | None
    """None if there is no such file."""
    after: str | None
    mark: bytes = b""
    private: bool = False
    """Whether a new file is for its owner's eyes only."""

    @property
    def change(self) -> str:
        if self.after == self.before:
            return "unchanged"
        return "created" if self.before is None else "deleted" if self.after is None else "updated"


def read_file(path: Path) -> File:
    data = _bytes(path)
    if data is None:
        return File(path, None, None)
    if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BadInputError(f"{path} is UTF-16 or not text, which agents do not read; save it as UTF-8")
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    text = data[len(mark) :].decode("utf-8", "surrogateescape")
    return File(path, text, text, mark)


def mentions(path: Path, word: str) -> bool:
    """In any letter case, and in UTF-16 too."""
    return word.encode() in (_bytes(path) or b"").replace(b"\0", b"").lower()


def is_as_read(file: File) -> bool:
    return _bytes(file.path) == _encoded(file, file.before)


def require_writable(file: File) -> None:
    folder = next(above for above in file.path.parents if above.exists())
    for path in [folder] if file.before is None else [file.path, folder]:
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise RefusedError(f"{path} is read-only; make it writable, or copy the lines from --dry-run by hand")


def write_file(file: File) -> None:
    data = _encoded(file, file.after)
    if data is None:
        file.path.unlink()
    elif file.before is None:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file.path, data, 0o600 if file.private else 0o666)
    else:
        old = file.path.stat()
        write_atomically(file.path, data, stat.S_IMODE(old.st_mode))
        if hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(file.path, old.st_uid, old.st_gid)
        file.path.chmod(stat.S_IMODE(old.st_mode))  # the umask may have taken bits away


def _encoded(file: File, text: str | None) -> bytes | None:
    return None if text is None else file.mark + text.encode("utf-8", "surrogateescape")


def _bytes(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInputError(f"{path} is not a regular file; move it away")
        if status.st_size > MAX_BYTES:
            raise BadInputError(f"{path} is over the limit of {MAX_BYTES:,} bytes; shorten it")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        blocker = next(above for above in path.parents if above.exists())
        raise BadInputError(f"{blocker} is a file where a folder is needed; move it away") from None
    except OSError as error:
        raise BadInputError(f"{path} cannot be read ({error.strerror}); make it readable") from None
