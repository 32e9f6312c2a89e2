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
    MANIFEST,
    NOTHING,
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
_SHARED = 0o666  # less the umask, as an editor would make it


class Restored(NamedTuple):
    path: str
    drifted: Path | None
    """Where what stood in its place is kept."""


@contextmanager
def changing_seals(home: Path, root: Path) -> Iterator[None]:
    """One change at a time, across processes: each reads the manifest before it writes one."""
    with locked(private_folder(home, "seals", key_of(root)) / "seals.lock", _LOCK_SECONDS) as held:
        if not held:
            raise RefusedError("another process is changing the seals; try again when it is done")
        _usable(lambda: read_accepted(home, root), accepted_file(home, root))
        _settle(home, root, _usable(lambda: read_manifest(root), MANIFEST))
        yield


def write_manifest(home: Path, root: Path, manifest: Manifest) -> None:
    """Wherever this is cut short, either the old seals or the new ones hold."""
    write_atomically(announced_file(home, root), manifest.encode())
    if manifest.files:
        _write_in_project(_way_to(root, MANIFEST), manifest.encode(), _SHARED)
    elif os.path.lexists(root / MANIFEST):
        _way_to(root, MANIFEST).unlink()
        with suppress(OSError):
            (root / MANIFEST).parent.rmdir()
    announced_file(home, root).replace(accepted_file(home, root))


def sealed_bytes(home: Path, root: Path, path: str, digest: str) -> bytes | None:
    """From our copy, else from git: whichever has the digest."""
    with suppress(OSError):
        if digest_of(data := copy_file(home, digest).read_bytes()) == digest:
            return data
    committed = run_git(root, "cat-file", "blob", f"HEAD:./{path}")
    return committed if committed is not None and digest_of(committed) == digest else None


def put_back(home: Path, root: Path, contents: Iterable[tuple[str, bytes]]) -> list[Restored]:
    """What stands in a file's place is kept first, and if it cannot be, the file is left as it is."""
    batch = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    done = []
    for path, data in contents:
        file, kept, mode = _way_to(root, path), None, None
        if os.path.lexists(file):
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                raise RefusedError(f"{path} is no longer a file; move it away, then restore again")
            *folders, name = path.split("/")
            kept = private_folder(home, "seals", key_of(root), "drifted", batch, *folders) / name
            if stat.S_ISLNK(status.st_mode):
                kept.symlink_to(os.readlink(file))
            else:
                write_atomically(kept, file.read_bytes())
                mode = stat.S_IMODE(status.st_mode)
        _write_in_project(file, data, _SHARED if mode is None else mode)
        if mode is not None:
            file.chmod(mode)
        done.append(Restored(path, kept))
    return done


def _usable(read: Callable[[], Manifest | None], name: object) -> Manifest | None:
    """None for a damaged manifest, which a reseal or a restore mends. A later release's is never written over."""
    try:
        return read() or NOTHING
    except NewerFormatError as error:
        raise BadInputError(f"{name} {error}; upgrade Ridgeline") from None
    except (OSError, ValueError):
        return None


def _settle(home: Path, root: Path, written: Manifest | None) -> None:
    """Ends a change that was cut short if it reached the project, and else forgets it."""
    announced = announced_file(home, root)
    with suppress(FileNotFoundError):
        if written and announced.read_bytes() == written.encode():
            announced.replace(accepted_file(home, root))
        else:
            announced.unlink()


def _write_in_project(file: Path, data: bytes, mode: int) -> None:
    """First clears the draft of a write that was killed, which git would offer to commit."""
    remove_drafts(file)
    write_atomically(file, data, mode)


def _way_to(root: Path, path: str) -> Path:
    """Makes the folders above a file. A link among them could lead the write out of the project."""
    folder = root
    for name in path.split("/")[:-1]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            raise RefusedError(f"{folder} is not a plain folder, so {path} is not written; move it away")
        folder.mkdir(exist_ok=True)
    return root / path
