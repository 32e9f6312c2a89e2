"""Changes seals, and puts sealed bytes back. Whether a person is needed is for the caller to settle first."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.roots import key_of
from ...vaults.state import locked, private_folder, remove_drafts, write_atomically
from .manifest import (
    EMPTY_MANIFEST,
    MANIFEST,
    Manifest,
    NewerFormatError,
    accepted_file,
    announced_file,
    copy_file,
    digest_of,
    read_accepted,
    read_manifest,
)

_LOCK_SECONDS = 30
_DEFAULT_MODE = 0o666  # less the umask, as an editor would make it


class Restored(NamedTuple):
    """A file that was put back."""

    path: str
    backup: Path | None
    """Where what stood in its place is kept."""


@contextmanager
def changing_seals(home: Path, root: Path) -> Iterator[None]:
    """Holds the lock on a project's seals.

    One change at a time, across processes: each reads the manifest before it writes one.
    """
    with locked(private_folder(home, "seals", key_of(root)) / "seals.lock", _LOCK_SECONDS) as acquired:
        if not acquired:
            raise RefusedError("another process is changing the seals; try again when it is done")
        _read_if_usable(lambda: read_accepted(home, root), accepted_file(home, root))
        _settle_interrupted_change(home, root, _read_if_usable(lambda: read_manifest(root), MANIFEST))
        yield


def write_manifest(home: Path, root: Path, manifest: Manifest) -> None:
    """Writes a manifest and puts it in force. Wherever this is cut short, either the old seals or the new ones hold."""
    write_atomically(announced_file(home, root), manifest.encode())
    if manifest.files:
        _write_in_project(_prepare_path(root, MANIFEST), manifest.encode(), _DEFAULT_MODE)
    elif os.path.lexists(root / MANIFEST):
        _prepare_path(root, MANIFEST).unlink()
        with suppress(OSError):
            (root / MANIFEST).parent.rmdir()
    announced_file(home, root).replace(accepted_file(home, root))


def sealed_bytes(home: Path, root: Path, path: str, digest: str) -> bytes | None:
    """Finds the content that has a seal's digest, in our copy or at git's HEAD. None if neither has it."""
    with suppress(OSError):
        if digest_of(data := copy_file(home, digest).read_bytes()) == digest:
            return data
    committed = run_git(root, "cat-file", "blob", f"HEAD:./{path}")
    return committed if committed is not None and digest_of(committed) == digest else None


def put_back(home: Path, root: Path, contents: Iterable[tuple[str, bytes]]) -> list[Restored]:
    """Writes sealed content into the project.

    What stands in a file's place is kept first, and if it cannot be, the file is left as it is.
    """
    batch = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    done = []
    for path, data in contents:
        file, backup, mode = _prepare_path(root, path), None, None
        if os.path.lexists(file):
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                raise RefusedError(f"{path} is no longer a file; move it away, then restore again")
            *folders, name = path.split("/")
            backup = private_folder(home, "seals", key_of(root), "drifted", batch, *folders) / name
            if stat.S_ISLNK(status.st_mode):
                backup.symlink_to(os.readlink(file))
            else:
                write_atomically(backup, file.read_bytes())
                mode = stat.S_IMODE(status.st_mode)
        _write_in_project(file, data, _DEFAULT_MODE if mode is None else mode)
        if mode is not None:
            file.chmod(mode)
        done.append(Restored(path, backup))
    return done


def _read_if_usable(read: Callable[[], Manifest | None], name: object) -> Manifest | None:
    """Reads a manifest before a change.

    None for a damaged manifest, which a reseal or a restore mends. A later release's is never written over.
    """
    try:
        return read() or EMPTY_MANIFEST
    except NewerFormatError as error:
        raise BadInputError(f"{name} {error}; upgrade Ridgeline") from None
    except (OSError, ValueError):
        return None


def _settle_interrupted_change(home: Path, root: Path, written: Manifest | None) -> None:
    """Ends a change that was cut short if it reached the project, and else forgets it."""
    announced = announced_file(home, root)
    with suppress(FileNotFoundError):
        if written and announced.read_bytes() == written.encode():
            announced.replace(accepted_file(home, root))
        else:
            announced.unlink()


def _write_in_project(file: Path, data: bytes, mode: int) -> None:
    """Writes a file atomically. First clears the draft of a write that was killed, which git would offer to commit."""
    remove_drafts(file)
    write_atomically(file, data, mode)


def _prepare_path(root: Path, path: str) -> Path:
    """Makes the folders above a file. A link among them could lead the write out of the project."""
    folder = root
    for name in path.split("/")[:-1]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            raise RefusedError(f"{folder} is not a plain folder, so {path} is not written; move it away")
        folder.mkdir(exist_ok=True)
    return root / path
