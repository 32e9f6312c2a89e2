"""The commands that operate Ridgeline itself: `mcp`, `hooks`, `halt` and `completion`."""

import click
from click.shell_completion import get_completion_class

from ..terminal import say
from .common import Invocation, common_options, complete_folder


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
    from ...layers.text.escapes import to_json

    writer = get_completion_class(shell)
    assert writer
    script = writer(click.get_current_context().find_root().command, {}, "ridgeline", "_RIDGELINE_COMPLETE").source()
    say(to_json({"shell": shell, "text": script}) if invocation.as_json else script.rstrip())
    return 0
