"""`completion`."""

import click
from click.shell_completion import get_completion_class

from ...layers.text.escapes import to_json
from ..terminal import say
from .common import Invocation, common_options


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
    writer = get_completion_class(shell)
    assert writer
    script = writer(click.get_current_context().find_root().command, {}, "ridgeline", "_RIDGELINE_COMPLETE").source()
    say(to_json({"shell": shell, "text": script}) if invocation.as_json else script.rstrip())
    return 0
