"""The commands that operate Ridgeline itself: `daemon`, `mcp`, `hooks`, `halt`, `report` and `completion`."""

import os
import plistlib
import sys
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from ...daemon.server import launch
from ...daemon.server.launch import LEAN_ENVIRONMENT
from ...layers.text.display import one_line, to_json
from ...vaults.home import state_folder
from ...vaults.state import state_home
from ..terminal import say, warn
from ..transport import agent_homes, give_daemon_another_chance
from .common import Invocation, common_options, complete_folder, show

# The commands that operate Ridgeline itself: `mcp`, `hooks`, `halt` and `completion`.


@click.command()
@click.option(
    "--root",
    metavar="DIR",
    shell_complete=complete_folder,
    help="The project. Default: the agent's project, else the git top level.",
)
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@click.option("--no-daemon", is_flag=True, help="Work in this process. Also RIDGELINE_NO_DAEMON=1.")
def mcp(root: str | None, no_daemon: bool) -> int:
    """Serve an agent over stdio. `ridgeline install` wires this in.

    \b
    Example:
      claude mcp add ridgeline -- ridgeline mcp
    """
    from ..mcp.server import serve

    return serve(root, daemon=not no_daemon)


@click.command()
@click.argument("position", type=click.Choice(["on", "off"]), required=False)
@click.option("--conversation", metavar="ID", help="Only for the agent's conversation with this id.")
@common_options
def hooks(invocation: Invocation, position: str | None, conversation: str | None) -> int:
    """Switch this project's hooks off or on, or say which.

    For one conversation, send the agent the prompt `ridgeline off`, or start it with RIDGELINE_OFF=1.

    \b
    Example:
      ridgeline hooks off
    """
    return invocation.run("event", action="switch", position=position, conversation=conversation)


@click.command()
@click.argument("words", metavar="[REASON]", nargs=-1)
@click.option("--clear", is_flag=True, help="Resume. It needs a person at a terminal.")
@common_options
def halt(invocation: Invocation, words: tuple[str, ...], clear: bool) -> int:
    """Stop everything automatic, in all projects.

    Hooks, watching and the night stop. Asking and exporting still work, and enforcing hooks still deny.

    \b
    Example:
      ridgeline halt "the night promoted something odd"
    """
    return invocation.run("event", action="halt", reason=" ".join(words), clear=clear)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@common_options
def completion(invocation: Invocation, shell: str) -> int:
    """Print the script that completes commands and options in a shell.

    \b
    Example:
      eval "$(ridgeline completion bash)"
      ridgeline completion fish | source
    """
    from ...layers.text.display import to_json

    writer = get_completion_class(shell)
    assert writer
    script = writer(click.get_current_context().find_root().command, {}, "ridgeline", "_RIDGELINE_COMPLETE").source()
    say(to_json({"shell": shell, "text": script}) if invocation.as_json else script.rstrip())
    return 0


# The `report` command, which shows its figures in the terminal or writes them as a page.


@click.command()
@click.option("--html", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE", help="Write one page.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Count from this day on.")
@click.option("--public", is_flag=True, help="Name only PUBLIC files, and no project or actor: for sharing.")
@common_options
def report(invocation: Invocation, html: Path | None, since: datetime | None, public: bool) -> int:
    """Show what repeated failures and reading cost your agents.

    It leads with the calls lost to errors that an earlier conversation had got past, and what agents were told. Then
    come the tokens in this project's Claude Code, Codex and Gemini CLI transcripts, what Ridgeline served, the state of
    the memories, and the guards. Nothing leaves this machine.

    \b
    Example:
      ridgeline report --html ~/report.html
    """
    fields = {"public": public, "since": since and since.date().isoformat(), **agent_homes(), **_time_zone()}
    if html:
        fields["format"] = "json"
    with _spinner():
        outcome = invocation.ask("status", action="report", **fields)
    if outcome.error or not html:
        return show(outcome)
    from ...layers.text.display import one_line
    from ..report.page import page_of
    from ..user_files import write_output

    write_output(html, page_of(outcome.output).encode())
    warn(one_line(f"wrote {html}"))
    if invocation.as_json:
        say(outcome.output)
    return 0


def _time_zone() -> dict[str, Any]:
    """Days begin where the user is. Today's offset serves where the zone has no name."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    offset = datetime.now().astimezone().utcoffset()
    return {"zone": name.rpartition("zoneinfo/")[2], "utc_offset": int(offset.total_seconds()) if offset else 0}


def _spinner() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("Reading transcripts")


# `daemon`: the background process that keeps indexes warm.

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
        lines = [
            f"running: process {state['pid']}, version {state['version']}, {state['memory_bytes'] / 1e6:.0f} MB",
            *([f"held back: {state['reason']}"] if state["reason"] else []),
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
