"""G2: tests leave live state alone. Protected files are compared by digest before and after.

It sees that a file changed, not who changed it, and misses a change that is undone before the test ends.
"""

import glob
import hashlib
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..layers.perimeter.admission import Perimeter
from ..layers.reply import GuardResult
from ..layers.seals.manifest import MANIFEST, read_file, read_seals
from ..layers.text.display import counted, listed
from ..vaults.errors import BadInputError
from ..vaults.settings import load_settings, user_settings_file
from ..vaults.state import state_home
from .replies import Preflight

PLUGIN = "ridgeline.guards.pytest_plugin"
TITLE = "test isolation"

# What a daemon or a hook rewrites all day, and what is rebuilt when lost.
_TRANSIENT_FOLDERS = {"indexes", "plans", "grants", "conversations", "drafts", "daemon", "hooks-off"}
_TRANSIENT_FILE = re.compile(
    r"(?:.*\.)?lock|.*\.(?:log(?:\.\d+)?|pid|sock|tmp)|.*-(?:shm|journal)|memories-v\d+\.db.*|night\.json"
)
_PLUGIN_PLACES = (
    *("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg"),
    *("conftest.py", "tests/conftest.py", "test/conftest.py"),
)
_SIGNAL_EXIT_BASE = 128  # a shell reports death by signal N as 128 + N
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest that a disk keeps
_UNREADABLE = "unreadable"
_REMEDY = "Point the test at a temporary folder; if another program wrote it meanwhile, run the tests again"


class ProtectedFiles:
    """Holds the digests of the protected files. Make it before the environment is pointed elsewhere."""

    def __init__(self, home: Path, root: Path, patterns: Iterable[str]) -> None:
        self._home = home
        self._patterns = [os.path.join(glob.escape(str(root)), os.path.expanduser(each)) for each in patterns]
        self._digest_cache: dict[str, tuple[object, str]] = {}
        self.digests = self._read_digests()

    def changes(self) -> str:
        """Says what changed since the last call, so that one test's fault is not laid on the next. Empty if nothing."""
        before, self.digests = self.digests, self._read_digests()
        changes = []
        for file in sorted(before.keys() | self.digests.keys()):
            if file not in before:
                changes.append(f"{file} was created")
            elif file not in self.digests:
                changes.append(f"{file} was deleted")
            elif before[file] != self.digests[file]:
                changes.append(f"{file} was changed")
        return f"live state changed: {listed(changes, ', ')}. {_REMEDY}" if changes else ""

    def blind_spots(self) -> str:
        """Names the protected files that cannot be read. Empty if there are none."""
        unreadable = sorted(file for file, digest in self.digests.items() if digest == _UNREADABLE)
        return f"a change to {listed(unreadable, ', ')} would go unseen: make it readable" if unreadable else ""

    def _read_digests(self) -> dict[str, str]:
        files = set(self._state_files())
        for pattern in self._patterns:
            for match in glob.iglob(pattern, recursive=True, include_hidden=True):
                files.update(_files_in(match))
        return {file: digest for file in files if (digest := self._digest(file))}

    def _state_files(self) -> Iterator[str]:
        for folder, folders, names in os.walk(self._home):
            folders[:] = [name for name in folders if name not in _TRANSIENT_FOLDERS]
            yield from (os.path.join(folder, name) for name in names if not _TRANSIENT_FILE.fullmatch(name))

    def _digest(self, file: str) -> str:
        """Hashes a file. Empty if there is none.

        A file is read again only if its stamp moved, or was too young to tell.
        """
        try:
            status = os.stat(file)
            if not stat.S_ISREG(status.st_mode) or (file.endswith("-wal") and not status.st_size):
                return ""
            stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
            cached_stamp, digest = self._digest_cache.get(file, (None, ""))
            if cached_stamp != stamp:
                is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
                with open(file, "rb") as opened:
                    digest = hashlib.file_digest(opened, "sha256").hexdigest()
                self._digest_cache[file] = (stamp if is_settled else None, digest)
            return digest
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError:
            return _UNREADABLE


def watch_project(home: Path, root: Path, more: Iterable[str] = ()) -> ProtectedFiles:
    """Starts to watch our state and settings, the seals and sealed files, `[guards] protected`, and `more`."""
    exact = [str(user_settings_file()), MANIFEST, *read_seals(home, root).manifest.files]
    protected = Perimeter(root, load_settings(root)).protected()
    return ProtectedFiles(home, root, [*map(glob.escape, exact), *protected, *more])


def run_watched(root: Path, command: Sequence[str], *, quiet: bool) -> tuple[Preflight, int]:
    """Runs a command, and returns G2's result and the exit code. With `quiet`, its output goes to stderr.

    Call it in the asker's own process, whose environment and terminal the command needs.
    """
    watch = watch_project(state_home(), root)
    try:
        code = subprocess.run(startable(command), stdout=sys.stderr if quiet else None).returncode
    except OSError as error:
        raise BadInputError(f"cannot run {command[0]} ({error.strerror}); check its name") from None
    code = code if code >= 0 else _SIGNAL_EXIT_BASE - code
    if problem := watch.changes() or watch.blind_spots():
        result, reason = "fail", problem
    else:
        result, reason = "pass", f"{counted(len(watch.digests), 'protected file')} unchanged; the command exited {code}"
    return Preflight(guards=[GuardResult(id="G2", name=TITLE, result=result, reason=reason)]), code


def startable(command: Sequence[str]) -> list[str]:
    """The command as it must be started. Windows itself tries only `.exe`, and `npm` is `npm.cmd` there."""
    program = shutil.which(command[0]) if sys.platform == "win32" else None
    return [program or command[0], *command[1:]]


def is_plugin_on(root: Path) -> bool:
    """Whether the project's pytest configuration loads our plugin."""
    for path in _PLUGIN_PLACES:
        with suppress(OSError):
            settings = re.sub("#.*", "", read_file(root, path).decode("utf-8", "replace"))
            if PLUGIN in settings.replace(f"no:{PLUGIN}", ""):
                return True
    return False


def _files_in(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield os.path.normpath(path)
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (os.path.normpath(os.path.join(folder, name)) for name in names)
