"""Reads and replaces a file that belongs to somebody else, keeping its links, mode and byte order mark.

Each is replaced in one step, so a kill leaves it old or new, and running the command again finishes the work.
"""

import codecs
import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.state import private_folder, remove_drafts, state_home, write_atomically
from .documents import Keys

MAX_BYTES = 50_000_000
_EMPTY_PLACES_FILE = "found-empty.v1.json"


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


class File:
    """One of the user's files: its text as it was read, and as it is to be written. None stands for no file."""

    def __init__(self, path: Path, *, private: bool = False) -> None:
        """Reads the file, which need not exist. `private` makes a new one for its owner's eyes only."""
        self.path, self._private, self._bytes_read = path, private, _read_bytes(path)
        if (found := EditableText.of(self._bytes_read or b"")) is None:
            raise BadInputError(f"{path} is UTF-16 or not text, which agents do not read; save it as UTF-8")
        self.bom = found.bom
        self.before = self.after = None if self._bytes_read is None else found.text
        self.holds: list[str] = []
        """What of ours it has, or had."""

    @property
    def change(self) -> str:
        """How `after` differs from `before`."""
        if self.after == self.before:
            return "unchanged"
        if self.before is None:
            return "created"
        return "deleted" if self.after is None else "updated"

    def is_as_read(self) -> bool:
        """Whether nobody has changed the file since it was read."""
        return _read_bytes(self.path) == self._bytes_read

    def require_writable(self) -> None:
        """Refuses a file that cannot be replaced."""
        folder = next(above for above in self.path.parents if above.exists())
        for path in [folder] if self.before is None else [self.path, folder]:
            if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
                raise RefusedError(f"{path} is read-only; make it writable, or copy the lines from --dry-run by hand")

    def write(self) -> None:
        """Creates, replaces or deletes the file."""
        data = EditableText(self.after or "", self.bom).encode()
        if self.after is None:
            self.path.unlink()
        elif self.before is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, data, 0o600 if self._private else 0o666)
        else:
            old = self.path.stat()
            write_atomically(self.path, data, stat.S_IMODE(old.st_mode))
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(self.path, old.st_uid, old.st_gid)
            self.path.chmod(stat.S_IMODE(old.st_mode))  # the umask may have taken bits away


class EmptyPlaces:
    """Records the files, folders and tables that were already there and empty, so that an uninstall leaves them.

    Any other that an uninstall empties was made by an install. Without this record only empty things can be lost.
    """

    def __init__(self) -> None:
        try:
            self._saved = {tuple(place) for place in json.loads((state_home() / _EMPTY_PLACES_FILE).read_bytes())}
        except (OSError, ValueError, TypeError):
            self._saved = set()
        self._places = set(self._saved)

    def note(self, path: Path, keys: Keys, *, there: bool, empty: bool) -> None:
        """Records a place before an install fills it. One that is already filled keeps its earlier record."""
        if not there:
            self._places.discard((str(path), *keys))
        elif empty:
            self._places.add((str(path), *keys))

    def was_there(self, path: Path, keys: Keys = ()) -> bool:
        """Whether the user had this place, empty, before the install."""
        return (str(path), *keys) in self._places

    def save(self) -> None:
        """Writes the record if it has changed."""
        if self._places != self._saved:
            record = json.dumps(sorted(self._places))
            write_atomically(private_folder(state_home()) / _EMPTY_PLACES_FILE, record.encode())


def write_changes(files: list[File], empties: EmptyPlaces, root: Path) -> None:
    """Writes the changed files in order, each one whole, and removes the folders that only our files needed."""
    for file in files:
        remove_drafts(file.path)
        if file.change == "created":
            for folder in _folders_above(file.path, root):
                empties.note(folder, (), there=folder.is_dir(), empty=_is_empty(folder))
    empties.save()
    for file in files:
        if file.change == "unchanged":
            continue
        if not file.is_as_read():
            raise RefusedError(f"{file.path} changed just now; run this again to finish")
        try:
            file.write()
        except OSError as error:
            cause = f"{file.path} cannot be written ({error.strerror})"
            raise RefusedError(f"{cause}; mend that, then run this again") from None
        if file.change == "deleted":
            for folder in _folders_above(file.path, root):
                if not empties.was_there(folder):
                    with suppress(OSError):  # it holds something else
                        folder.rmdir()


def mentions(path: Path, word: str = "ridgeline") -> bool:
    """Whether `path` is a file that contains the word, in any letter case or in UTF-16.

    One that does not name us is never opened for a removal or a survey, so it may even be broken.
    """
    return os.path.isfile(path) and word.lower().encode() in (_read_bytes(path) or b"").replace(b"\0", b"").lower()


def _folders_above(path: Path, root: Path) -> list[Path]:
    """The folders above `path` that an install may have made, innermost first."""
    home = Path.home().resolve()
    return [folder for folder in path.parents if not (root.is_relative_to(folder) or home.is_relative_to(folder))]


def _is_empty(folder: Path) -> bool:
    try:
        return not any(folder.iterdir())
    except OSError:
        return False


def _read_bytes(path: Path) -> bytes | None:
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
