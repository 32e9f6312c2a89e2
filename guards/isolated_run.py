"""G2 around any test command. It runs in the caller's process, whose environment and terminal the command needs."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..layers.reply import GuardResult
from ..layers.text.phrases import counted
from ..vaults.errors import BadInputError
from ..vaults.state import state_home
from .isolation import watch_project
from .preflight import GUARDS, Preflight

_SIGNAL_EXIT_BASE = 128  # a shell reports death by signal N as 128 + N


def startable(command: Sequence[str]) -> list[str]:
    """The command as it must be started. Windows itself tries only `.exe`, and `npm` is `npm.cmd` there."""
    program = shutil.which(command[0]) if sys.platform == "win32" else None
    return [program or command[0], *command[1:]]


def run_watched(root: Path, command: Sequence[str], *, quiet: bool) -> tuple[Preflight, int]:
    """Runs a command, and returns G2's result and the exit code. With `quiet`, its output goes to stderr."""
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
    return Preflight(guards=[GuardResult(id="G2", name=GUARDS["G2"].title, result=result, reason=reason)]), code
