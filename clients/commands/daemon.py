"""`daemon`: the background process that keeps indexes warm."""

import os
import plistlib
import sys
from typing import Any

import click

from ...daemon.server import launch
from ...daemon.server.launch import LEAN_ENVIRONMENT
from ...layers.text.escapes import one_line, to_json
from ...vaults.home import state_folder
from ...vaults.state import state_home
from ..terminal import say
from ..transport import give_daemon_another_chance
from .common import Invocation, common_options

_COMMAND = [sys.executable, "-P", "-m", "ridgeline.clients", "daemon", "run"]


@click.group()
def daemon() -> None:
    """Manage the background process. The first command starts it.

    \b
    Example:
      ridgeline daemon status
    """


@daemon.command()
@common_options
def start(invocation: Invocation) -> int:
    """Start the daemon, unless it runs.

    \b
    Example:
      ridgeline daemon start
    """
    launch.start(state_home(), replacing=True)
    give_daemon_another_chance(str(state_home()))
    return _show_state(invocation)


@daemon.command()
@common_options
def stop(invocation: Invocation) -> int:
    """Stop the daemon. The next command starts it again; `ridgeline halt` prevents that.

    \b
    Example:
      ridgeline daemon stop
    """
    stopped = launch.stop(state_home())
    if sys.platform != "win32":
        give_daemon_another_chance(str(state_home()))
    words = "stopped" if stopped else "not running"
    say(to_json({"running": False, "pid": None, "stopped": stopped}) if invocation.as_json else words)
    return 0


@daemon.command()
@common_options
def status(invocation: Invocation) -> int:
    """Say whether the daemon runs, and what it holds.

    \b
    Example:
      ridgeline daemon status --json
    """
    return _show_state(invocation)


@daemon.command()
@common_options
def run(invocation: Invocation) -> int:
    """Run the daemon in the foreground, in place of any that runs.

    \b
    Example:
      ridgeline daemon run
    """
    from ...daemon.server.process import run_daemon

    launch.stop(state_home())
    run_daemon(lambda: give_daemon_another_chance(str(state_home())))
    return 0


@daemon.command()
@click.argument("kind", type=click.Choice(["systemd", "launchd"]), required=False)
@common_options
def unit(invocation: Invocation, kind: str | None) -> int:
    """Print a systemd or launchd file that starts the daemon at login.

    \b
    Example:
      mkdir -p ~/.config/systemd/user
      ridgeline daemon unit systemd > ~/.config/systemd/user/ridgeline.service
    """
    kind = kind or ("launchd" if sys.platform == "darwin" else "systemd")
    text = launchd_agent() if kind == "launchd" else systemd_unit()
    say(to_json({"kind": kind, "text": text}) if invocation.as_json else text.rstrip())
    return 0


def _show_state(invocation: Invocation) -> int:
    home = state_home()
    state: dict[str, Any] = {"running": False, "pid": None}
    if described := launch.describe(home):
        state |= {"running": True, "answering": True, **described}
        mode = f"{state['mode']}: {state['reason']}" if state["reason"] else state["mode"]
        lines = [
            f"running: process {state['pid']}, version {state['version']}, {state['memory_bytes'] / 1e6:.0f} MB",
            f"mode {mode}",
            *(f"holds {root}" for root in state["projects"]),
        ]
    elif process := launch.recorded_process(home):
        state |= {"running": True, "answering": False, "pid": process.pid}
        lines = [f"running as process {process.pid}, but not answering; `ridgeline daemon stop` ends it"]
    else:
        lines = ["not running"]
    say(to_json(state) if invocation.as_json else "\n".join(map(one_line, lines)))
    return 0


def systemd_unit() -> str:
    """The text of a systemd user unit that runs the daemon."""
    settings = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in _environment().items())
    command = " ".join(map(_quoted, _COMMAND)).replace("$", "$$")
    return (
        "[Unit]\nDescription=Ridgeline, local context memory for coding agents\n\n"
        f"[Service]\nExecStart={command}\n{settings}Restart=on-failure\nRestartSec=10\n\n"
        "[Install]\nWantedBy=default.target\n"
    )


def launchd_agent() -> str:
    """The text of a launchd property list that runs the daemon."""
    agent = {
        "Label": "ridgeline.daemon",
        "ProgramArguments": _COMMAND,
        "EnvironmentVariables": _environment(),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
    }
    return plistlib.dumps(agent).decode()


def _environment() -> dict[str, str]:
    """The variables that make a daemon started by the system use the same folders, git and git-lfs as this shell."""
    environment = LEAN_ENVIRONMENT | {"PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))}
    if os.environ.get("RIDGELINE_HOME"):
        return environment | {"RIDGELINE_HOME": state_folder()}
    folders = {name: os.environ[name] for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME") if os.environ.get(name)}
    return environment | folders


def _quoted(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(plain, escaped)
    return f'"{word}"'
