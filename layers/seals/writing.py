"""Changes seals, and puts sealed bytes back. Whether a person is needed is for the caller to settle first."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.state import locked, private_folder, write_atomically
from .manifest import (
    MANIFEST,
    MAX_SEALED_FILES,
    Manifest,
    NewerFormatError,
    accept,
    copy_file,
    digest_of,
    key_of,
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
        try:
            read_manifest(root)
        except NewerFormatError as error:
            raise BadInputError(f"{MANIFEST} {error}; upgrade Ridgeline") from None
        except (OSError, ValueError):
            pass  # which a reseal or a restore mends
        yield


def write_manifest(home: Path, root: Path, manifest: Manifest) -> None:
    """If this is cut short between its two writes, the manifests differ and the check fails until it is run again."""
    if len(manifest.files) > MAX_SEALED_FILES:
        raise BadInputError(f"at most {MAX_SEALED_FILES:,} files can be sealed; name fewer")
    if manifest.files:
        write_atomically(_way_to(root, MANIFEST), manifest.encode(), _SHARED)
    elif os.path.lexists(root / MANIFEST):
        _way_to(root, MANIFEST).unlink()
        with suppress(OSError):
            (root / MANIFEST).parent.rmdir()
    accept(home, root, manifest)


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
        write_atomically(file, data, _SHARED if mode is None else mode)
        if mode is not None:
            file.chmod(mode)
        done.append(Restored(path, kept))
    return done


def _way_to(root: Path, path: str) -> Path:
    """Makes the folders above a file. A link among them could lead the write out of the project."""
    folder = root
    for name in path.split("/")[:-1]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            raise RefusedError(f"{folder} is not a plain folder, so {path} is not written; move it away")
        folder.mkdir(exist_ok=True)
    return root / path
