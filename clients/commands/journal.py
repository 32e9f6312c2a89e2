"""The `journal` commands: verify and recover."""

import click

from .common import Invocation, common_options


@click.group()
def journal() -> None:
    """Check or mend the record of memories, runs and handoffs.

    \b
    Example:
      ridgeline journal verify
    """


@journal.command()
@common_options
def verify(invocation: Invocation) -> int:
    """Recompute the hash chain, and name any damaged entry.

    \b
    Example:
      ridgeline journal verify
    """
    return invocation.run("receipt", action="verify", notices=False)


@journal.command()
@common_options
def recover(invocation: Invocation) -> int:
    """Rebuild a damaged journal from its intact entries.

    The damaged file is kept beside it. A sound journal is left as it is.

    \b
    Example:
      ridgeline journal recover
    """
    return invocation.run("receipt", action="recover", notices=False)
