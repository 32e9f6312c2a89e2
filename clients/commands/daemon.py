"""`daemon`: the background process that keeps indexes warm."""

import sys
from typing import Any

import click

from ...daemon.hosting import launch
from ...layers.perimeter.escapes import one_line, to_json
from ...vaults.state import state_home
from ..autostart import launchd_agent, systemd_unit
from ..door import give_daemon_another_chance
from ..terminal import say
from .common import Invocation, common_options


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
    from ...daemon.hosting.process import run_daemon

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
        lines = [
            f"running: process {state['pid']}, version {state['version']}, {state['memory_bytes'] / 1e6:.0f} MB",
            f"mode {state['mode']}{': ' * bool(state['reason'])}{state['reason']}",
            *(f"holds {root}" for root in state["projects"]),
        ]
    elif process := launch.recorded_process(home):
        state |= {"running": True, "answering": False, "pid": process.pid}
        lines = [f"running as process {process.pid}, but not answering; `ridgeline daemon stop` ends it"]
    else:
        lines = ["not running"]
    say(to_json(state) if invocation.as_json else "\n".join(map(one_line, lines)))
    return 0
