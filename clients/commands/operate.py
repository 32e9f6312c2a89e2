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
from ...layers.text.display import one_line
from ...vaults.home import state_folder
from ...vaults.state import state_home
from ..terminal import Invocation, say, warn
from ..transport import agent_homes, give_daemon_another_chance
from .common import FOLDER, Command, Group, WithExample, flag, write_output

_COMMAND = [sys.executable, "-P", "-m", "ridgeline.clients", "daemon", "run"]


@click.command(cls=WithExample)
@click.option("--root", type=FOLDER, help="The project. Default: the agent's project, else the git top level.")
@flag("--json", expose_value=False, hidden=True)
@flag("--no-daemon", help="Work in this process. Also RIDGELINE_NO_DAEMON=1.")
def mcp(root: str | None, no_daemon: bool) -> int:
    """Serve an agent over stdio. `ridgeline install` wires this in.

    $ claude mcp add ridgeline -- ridgeline mcp
    """
    from ..mcp.server import serve

    return serve(root, daemon=not no_daemon)


@click.command(cls=Command)
@click.argument("position", type=click.Choice(["on", "off"]), required=False)
@click.option("--conversation", metavar="ID", help="Only for the agent's conversation with this id.")
def hooks(invocation: Invocation, position: str | None, conversation: str | None) -> int:
    """Switch this project's hooks off or on, or say which.

    For one conversation, send the agent the prompt `ridgeline off`, or start it with RIDGELINE_OFF=1. Hooks
    that were installed with --enforce still deny.

    $ ridgeline hooks off
    """
    return invocation.run("event", action="switch", position=position, conversation=conversation)


@click.command(cls=Command)
@click.argument("words", metavar="[REASON]", nargs=-1)
@flag("--clear", help="Resume. It needs a person at a terminal.")
def halt(invocation: Invocation, words: tuple[str, ...], clear: bool) -> int:
    """Stop everything automatic, in all projects.

    Hooks, watching and the night stop. Asking and exporting still work, and enforcing hooks still deny. REASON has
    up to 500 characters, and `status` shows it.

    $ ridgeline halt "the night promoted something odd"
    """
    return invocation.run("event", action="halt", reason=" ".join(words), clear=clear)


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(invocation: Invocation, shell: str) -> int:
    """Print the script that completes commands and options in a shell.

    $ eval "$(ridgeline completion bash)"
    $ ridgeline completion fish | source
    """
    writer = get_completion_class(shell)
    assert writer
    script = writer(click.get_current_context().find_root().command, {}, "ridgeline", "_RIDGELINE_COMPLETE").source()
    return invocation.show(script.rstrip(), shell=shell, text=script)


@click.command(cls=Command)
@click.option(
    "--html", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE", help="Write a page with charts."
)
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Count from this day on.")
@flag("--public", help="Name only files of the public tier, and no project or actor: for sharing.")
def report(invocation: Invocation, html: Path | None, since: datetime | None, public: bool) -> int:
    """Show what repeated failures and reading cost your agents.

    It leads with the calls lost to errors that an earlier conversation had got past, and what agents were told. Then
    come the tokens in this project's Claude Code, Codex and Gemini CLI transcripts, what Ridgeline served, the state of
    the memories, and the guards. Nothing leaves this machine, and a guard that fails does not change the exit code.
    Days are those of your time zone.

    $ ridgeline report --html ~/report.html
    """
    fields = {"public": public, "since": since and since.date().isoformat(), **agent_homes(), **_time_zone()}
    if html:
        fields["format"] = "json"
    with _spinner():
        reply = invocation.ask("status", action="report", **fields).reply()
    if html:
        from ..report.page import page_of

        write_output(html, page_of(reply).encode())
        warn(f"wrote {html}")
    if invocation.as_json or not html:
        say(reply)
    return 0


@click.group(cls=Group)
def daemon() -> None:
    """Manage the background process. The first command starts it.

    It keeps indexes loaded and follows changes on disk. Without it, as on Windows, answers are the same but slower.

    $ ridgeline daemon status
    """


@daemon.command()
def start(invocation: Invocation) -> int:
    """Start the daemon, unless it runs.

    $ ridgeline daemon start
    """
    launch.start(state_home(), replacing=True)
    give_daemon_another_chance(str(state_home()))
    return _show_state(invocation)


@daemon.command()
def stop(invocation: Invocation) -> int:
    """Stop the daemon. The next command starts it again; `ridgeline halt` prevents that.

    $ ridgeline daemon stop
    """
    stopped = launch.stop(state_home())
    if sys.platform != "win32":
        give_daemon_another_chance(str(state_home()))
    return invocation.show("stopped" if stopped else "not running", running=False, pid=None, stopped=stopped)


@daemon.command()
def status(invocation: Invocation) -> int:
    """Say whether the daemon runs, and what it holds.

    It exits 0 either way; --json has `running` and `pid`.

    $ ridgeline daemon status --json
    """
    return _show_state(invocation)


@daemon.command()
def run(invocation: Invocation) -> int:
    """Run the daemon in the foreground, in place of any that runs.

    $ ridgeline daemon run
    """
    from ...daemon.server.process import run_daemon

    launch.stop(state_home())
    run_daemon(lambda: give_daemon_another_chance(str(state_home())))
    return 0


@daemon.command()
@click.argument("kind", type=click.Choice(["systemd", "launchd"]), required=False)
def unit(invocation: Invocation, kind: str | None) -> int:
    """Print a systemd or launchd file that starts the daemon at login.

    By default it is this system's kind. On macOS, save it as ~/Library/LaunchAgents/ridgeline.daemon.plist.

    $ mkdir -p ~/.config/systemd/user
    $ ridgeline daemon unit systemd > ~/.config/systemd/user/ridgeline.service
    $ systemctl --user enable --now ridgeline
    """
    kind = kind or ("launchd" if sys.platform == "darwin" else "systemd")
    text = _launchd_agent() if kind == "launchd" else _systemd_unit()
    return invocation.show(text.rstrip(), kind=kind, text=text)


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
    return invocation.show("\n".join(map(one_line, lines)), **state)


def _systemd_unit() -> str:
    """The text of a systemd user unit that runs the daemon."""
    settings = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in _environment().items())
    command = " ".join(map(_quoted, _COMMAND)).replace("$", "$$")
    return (
        "[Unit]\nDescription=Ridgeline, local context memory for coding agents\n\n"
        f"[Service]\nExecStart={command}\n{settings}Restart=on-failure\nRestartSec=10\n\n"
        "[Install]\nWantedBy=default.target\n"
    )


def _launchd_agent() -> str:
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
    environment = launch.LEAN_ENVIRONMENT | {"PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))}
    if os.environ.get("RIDGELINE_HOME"):
        return environment | {"RIDGELINE_HOME": state_folder()}
    folders = {name: os.environ[name] for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME") if os.environ.get(name)}
    return environment | folders


def _quoted(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(plain, escaped)
    return f'"{word}"'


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
