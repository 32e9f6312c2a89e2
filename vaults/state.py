"""The state folder, and how its small files are read, written, locked and expired.

Hooks import this, so it keeps to the standard library.
"""

import glob
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .errors import RefusedError
from .home import state_folder
from .roots import key_of

if TYPE_CHECKING:
    from pydantic import BaseModel

_Model = TypeVar("_Model", bound="BaseModel")

_NETWORK_KINDS = ("nfs", "cifs", "smb", "9p", "drvfs", "vboxsf", "fuse.sshfs", "fuse.grpcfuse", "afs", "ceph", "lustre")
_LOCK_RETRY_SECONDS = 0.02
_TURN_SECONDS = 30.0
_KEY_BYTES, _KEY_WAIT_SECONDS = 32, 5
_PROCESS_KEY = os.urandom(_KEY_BYTES)


def state_home() -> Path:
    """Where all our state lives. It may not exist yet."""
    return Path(state_folder())


def network_file_system(path: Path) -> str:
    """The kind of file system that holds `path`, if other machines may share it. Else empty."""
    import psutil

    path = Path(os.path.realpath(path))
    mounts = [each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint)]
    kind = max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else ""
    return kind if kind.startswith(_NETWORK_KINDS) else ""


def index_folder(home: Path, root: Path) -> Path:
    """Where the index of `root` and its usage counts live. It may not exist yet."""
    label = re.sub(r"[^A-Za-z0-9_-]", "", root.name)[:32]
    return home / "indexes" / f"{label}-{key_of(root)}"


def private_folder(home: Path, *names: str) -> Path:
    """Makes a folder in the state folder, which only its owner may enter. Raises OSError if it cannot be written."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if home.stat().st_mode & 0o077:
        with suppress(PermissionError):  # not ours to change; the folders below are private all the same
            home.chmod(0o700)
    folder = home
    for name in names:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} cannot be written")
    return folder


def machine_key() -> bytes:
    """A random key that stays in the state folder. Where that cannot keep one, a key that ends with the process."""
    file = state_home() / "machine.key"
    with suppress(OSError):
        if not file.exists():
            with locked(private_folder(file.parent) / "machine.lock", _KEY_WAIT_SECONDS):
                if not file.exists():
                    write_atomically(file, os.urandom(_KEY_BYTES))
        if len(key := file.read_bytes()) == _KEY_BYTES:
            return key
    return _PROCESS_KEY


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replaces a file in one step: after a crash, it holds either its old bytes or all of `data`."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def load_model(file: Path, kind: type[_Model]) -> _Model | None:
    """What a small JSON file holds. None if it is missing or damaged, so it is not for what must never be lost."""
    try:
        return kind.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None


def save_model(file: Path, model: "BaseModel") -> None:
    """Replaces a small JSON file in one step."""
    write_atomically(file, model.model_dump_json().encode())


def remove_expired(files: Iterable[Path], seconds: float) -> None:
    """Deletes those of the files that were written at least that long ago, or as far ahead: the clock was set back."""
    for file in files:
        with suppress(OSError):  # another process was quicker
            if abs(time.time() - file.stat().st_mtime) >= seconds:
                file.unlink()


def remove_drafts(path: Path, older_than: float = 0) -> None:
    """Clears what a killed `write_atomically` left beside `path`. Without a lock, spare the young: they are in use."""
    remove_expired(path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"), older_than)


@contextmanager
def taking_turns(lock: Path, doing: str, seconds: float = _TURN_SECONDS) -> Iterator[None]:
    """Holds a lock for the block. If it stays taken, raises RefusedError with what its holder is `doing`."""
    with locked(lock, seconds) as acquired:
        if not acquired:
            raise RefusedError(f"another process is {doing} and does not finish; try again when it has")
        yield


@contextmanager
def locked(path: Path, seconds: float) -> Iterator[bool]:
    """Locks a file for the block, and yields whether that worked within `seconds`.

    The system frees the lock when its holder dies.
    """
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + seconds
        acquired = _try_lock(descriptor)
        while not acquired and time.monotonic() < deadline:
            time.sleep(_LOCK_RETRY_SECONDS)
            acquired = _try_lock(descriptor)
        yield acquired
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
