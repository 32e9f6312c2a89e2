"""Reads and replaces a file that belongs to somebody else, keeping its links, mode and byte order mark."""

import json
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ...layers.text.display import one_line
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.roots import common_git_folder, git_folder_of, top_level
from ...vaults.state import private_folder, remove_drafts, write_atomically
from .document import Document, EditableText, Keys
from .json_text import JsonText

MAX_BYTES = 50_000_000
_EMPTY_PLACES_FILE = "found-empty.v1.json"


class Change(StrEnum):
    """What an install or an uninstall does to a file."""

    UNCHANGED = "unchanged"
    CREATED = "created"
    UPDATED = "updated"
    DELETED = "deleted"


@dataclass
class File:
    """One of the user's files: its text as it was read, and as it is to be written."""

    path: Path
    """With every link resolved."""
    before: str | None
    """None if there is no such file."""
    after: str | None
    bom: bytes = b""
    private: bool = False
    """Whether a new file is for its owner's eyes only."""

    @property
    def change(self) -> Change:
        """How `after` differs from `before`."""
        if self.after == self.before:
            return Change.UNCHANGED
        if self.before is None:
            return Change.CREATED
        return Change.DELETED if self.after is None else Change.UPDATED


class EmptyPlaces:
    """Records the files, folders and tables that were already there and empty, so that an uninstall leaves them.

    Any other that an uninstall empties was made by an install. Without this record only empty things can be lost.
    """

    def __init__(self, home: Path) -> None:
        self._home = home
        try:
            self._saved = {tuple(place) for place in json.loads((home / _EMPTY_PLACES_FILE).read_bytes())}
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
            write_atomically(private_folder(self._home) / _EMPTY_PLACES_FILE, json.dumps(sorted(self._places)).encode())
            self._saved = set(self._places)


def read_file(path: Path) -> File:
    """Reads a file to be edited. It need not exist."""
    data = _read_bytes(path)
    if data is None:
        return File(path, None, None)
    if (found := EditableText.of(data)) is None:
        raise BadInputError(f"{path} is UTF-16 or not text, which agents do not read; save it as UTF-8")
    return File(path, found.text, found.text, found.bom)


def mentions(path: Path, word: str) -> bool:
    """Whether `path` is a file that contains the lower-case `word`, in any letter case or in UTF-16."""
    return os.path.isfile(path) and word.encode() in (_read_bytes(path) or b"").replace(b"\0", b"").lower()


def is_as_read(file: File) -> bool:
    """Whether nobody has changed the file since it was read."""
    return _read_bytes(file.path) == _encode(file, file.before)


def require_writable(file: File) -> None:
    """Refuses a file that cannot be replaced."""
    folder = next(above for above in file.path.parents if above.exists())
    for path in [folder] if file.before is None else [file.path, folder]:
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise RefusedError(f"{path} is read-only; make it writable, or copy the lines from --dry-run by hand")


def write_changes(files: list[File], empties: EmptyPlaces, root: Path) -> None:
    """Writes the changed files in order, each one whole, and removes the folders that only our files needed."""
    for file in files:
        remove_drafts(file.path)
        if file.change is Change.CREATED:
            for folder in _folders_above(file.path, root):
                empties.note(folder, (), there=folder.is_dir(), empty=_is_empty(folder))
    empties.save()
    for file in files:
        if file.change is Change.UNCHANGED:
            continue
        if not is_as_read(file):
            raise RefusedError(f"{file.path} changed just now; run this again to finish")
        try:
            _write(file)
        except OSError as error:
            cause = f"{file.path} cannot be written ({error.strerror})"
            raise RefusedError(f"{cause}; mend that, then run this again") from None
        if file.change is Change.DELETED:
            for folder in _folders_above(file.path, root):
                if not empties.was_there(folder):
                    with suppress(OSError):  # it holds something else
                        folder.rmdir()


def _folders_above(path: Path, root: Path) -> list[Path]:
    """The folders above `path` that an install may have made, innermost first."""
    home = Path.home().resolve()
    return [folder for folder in path.parents if not (root.is_relative_to(folder) or home.is_relative_to(folder))]


def _is_empty(folder: Path) -> bool:
    try:
        return not any(folder.iterdir())
    except OSError:
        return False


def _write(file: File) -> None:
    data = _encode(file, file.after)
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


def _encode(file: File, text: str | None) -> bytes | None:
    return None if text is None else EditableText(text, file.bom).encode()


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


# Asks git which of a project's files a teammate would get, and keeps ours out of commits.


def is_tracked(root: Path, path: Path) -> bool:
    """Whether git tracks `path`, or a link on the way to it."""
    top = top_level(root)
    if not top or not path.is_relative_to(top):
        return False
    relative = path.relative_to(top)
    listed = run_git(top, "ls-files", "-z", "--", f":(literal){relative.parts[0]}", top=top)
    if listed is None:
        raise RefusedError(
            f"git cannot say whether it tracks {path}; make `git status` work there, or use --scope user"
        )
    tracked = set(os.fsdecode(listed).split("\0"))
    return any(each.as_posix() in tracked for each in (relative, *relative.parents))


def is_unignored(root: Path, path: Path) -> bool:
    """Whether a `!` line in a .gitignore asks for `path` to be committed. Such a line overrules our own list."""
    top = top_level(root)
    if not top or not path.is_relative_to(top):
        return False
    name = os.fsencode(path.relative_to(top)) + b"\0"
    rule = run_git(top, "check-ignore", "-v", "-z", "--no-index", "--stdin", stdin=name, top=top)
    source, _, pattern, *_ = os.fsdecode(rule or b"\0\0").split("\0")
    return pattern.startswith("!") and not os.path.isabs(source) and os.path.basename(source) == ".gitignore"


def exclusion_markers(root: Path, agent: str) -> tuple[str, str]:
    """The first and last line of our block in git's `info/exclude`.

    Worktrees share that file, so each has a block of its own, under git's name for it, which outlasts a move.
    """
    top = top_level(root) or root
    records = git_folder_of(top)
    worktree = f" of worktree {records.name}" if records and records != common_git_folder(root) else ""
    label = one_line(f"{agent} in ({root.relative_to(top).as_posix()}){worktree}")
    return f"# ridgeline:start {label}", f"# ridgeline:end {label}"


def exclusions(root: Path, paths: list[Path]) -> list[str]:
    """The ignore patterns that match exactly these paths."""
    top = top_level(root) or root
    names = sorted({path.relative_to(top).as_posix() for path in paths if path.is_relative_to(top)})
    return ["/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", name)) for name in names]


# Chooses the editor for a settings file.


def document_for(path: Path, text: str) -> Document:
    """The text of the settings file at `path`, parsed. Raises ValueError if it is not valid."""
    if path.suffix != ".toml":
        return JsonText(text)
    from .toml_text import TomlText  # slow to load, and `status` seldom needs it

    return TomlText(text)
