"""`mcp`, `hooks` and `halt`."""

import os
import sys

import click

from ..terminal import at_terminal, warn
from .common import Invocation, common_options, folders


@click.command()
@click.option(
    "--root",
    metavar="DIR",
    shell_complete=folders,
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
    if at_terminal():
        warn("this waits for an agent on stdin; `ridgeline install CLIENT` connects one, and Ctrl-D ends it")
    wire = os.dup(1)
    os.dup2(2, 1)  # a banner that an import prints must not reach the agent
    from ..mcp.server import serve

    sys.stdout.flush()
    os.dup2(wire, 1)
    os.close(wire)
    serve(root, daemon=not no_daemon)
    return 0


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
