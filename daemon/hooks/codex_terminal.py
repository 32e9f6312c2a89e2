"""Finds out whether the user started this Codex with `RIDGELINE_OFF=1`.

Interactive Codex runs hooks from one server that all its terminals share, so a hook has the environment of whichever
terminal came first. Codex does not say which terminal a conversation is in: the newest in that folder is taken.
"""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

_SERVER = "app-server"
_WITHOUT_TERMINAL = {_SERVER, "exec", "mcp-server", "sandbox"}


def terminal_is_off(hook_process: int, folder: Path) -> bool | None:
    """The switch in the terminal's environment. None if the hook's own holds, or no terminal is found."""
    with suppress(psutil.Error, OSError):
        if not any(_SERVER in _codex_arguments(each) for each in psutil.Process(hook_process).parents()):
            return None
        terminals = [process for process in psutil.process_iter() if _is_terminal_in(process, folder)]
        if terminals:
            newest = max(terminals, key=psutil.Process.create_time)
            return newest.environ().get("RIDGELINE_OFF", "0") not in ("", "0")
    return None


def _codex_arguments(process: psutil.Process) -> list[str]:
    """The command line of a Codex process; empty for any other."""
    with suppress(psutil.Error, OSError):
        if process.name() == "codex":
            return process.cmdline()
    return []


def _is_terminal_in(process: psutil.Process, folder: Path) -> bool:
    arguments = _codex_arguments(process)
    if not arguments or _WITHOUT_TERMINAL.intersection(arguments):
        return False
    with suppress(psutil.Error, OSError):
        started_in = Path(process.cwd())
        named = [after for option, after in pairwise(arguments) if option in ("-C", "--cd")]
        return started_in.joinpath(*named).resolve() == folder.resolve()
    return False
