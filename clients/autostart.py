"""Files that have the system start the daemon at login. We only print them."""

import os
import plistlib
import sys

from ..daemon.hosting.launch import LEAN_ENVIRONMENT
from ..vaults.home import state_folder

_COMMAND = [sys.executable, "-P", "-m", str(__package__), "daemon", "run"]


def systemd_unit() -> str:
    settings = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in _environment().items())
    command = " ".join(map(_quoted, _COMMAND)).replace("$", "$$")
    return (
        "[Unit]\nDescription=Ridgeline, local context memory for coding agents\n\n"
        f"[Service]\nExecStart={command}\n{settings}Restart=on-failure\nRestartSec=10\n\n"
        "[Install]\nWantedBy=default.target\n"
    )


def launchd_agent() -> str:
    agent = {
        "Label": "ridgeline.daemon",
        "ProgramArguments": _COMMAND,
        "EnvironmentVariables": _environment(),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
    }
    return plistlib.dumps(agent).decode()


def _environment() -> dict[str, str]:
    """The system starts it with none of the shell's variables, and it must use the same folders as the shell."""
    folders = {name: os.environ[name] for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME") if os.environ.get(name)}
    return LEAN_ENVIRONMENT | ({"RIDGELINE_HOME": state_folder()} if os.environ.get("RIDGELINE_HOME") else folders)


def _quoted(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(plain, escaped)
    return f'"{word}"'
