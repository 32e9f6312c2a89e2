"""The command `why`."""

from typing import Any

import click

from .common import Invocation, common_options, complete_file, private_option


@click.command()
@click.argument("target", shell_complete=complete_file)
@click.option("--vault", metavar="NAME", help="The vault that the path is in.")
@private_option
@common_options
def why(invocation: Invocation, target: str, **options: Any) -> int:
    """Say why some code is as it is.

    It gives the memories that cite it, the approaches that handoffs rejected for it, and the commits that shaped it.
    A TARGET is a file, some lines or a symbol, as `read` takes it.

    \b
    Example:
      ridgeline why 'src/auth.py#Session.rotate'
    """
    return invocation.find("why", [target], **options)
