"""The `journal` commands: verify, recover, list, adopt and purge."""

from typing import Any

import click

from .common import Invocation, common_options


@click.group()
def journal() -> None:
    """Check, mend or find the record of memories, runs and handoffs.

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


@journal.command("list")
@common_options
def list_journals(invocation: Invocation) -> int:
    """List every journal, and the checkouts that use it.

    \b
    Example:
      ridgeline journal list
    """
    return invocation.run("receipt", action="journals", notices=False)


@journal.command()
@click.argument("name", required=False)
@common_options
def adopt(invocation: Invocation, name: str | None) -> int:
    """Use a journal that an earlier checkout left behind.

    Without NAME, it is the one that is stranded here. This checkout's own memories are carried over.

    \b
    Example:
      ridgeline journal adopt 3f9a01bc
    """
    return invocation.run("receipt", action="adopt", name=name, notices=False)


@journal.command()
@click.argument("name")
@click.option("--yes", "confirmed", is_flag=True, help="Confirm it, since it cannot be undone.")
@click.option("--dry-run", is_flag=True, help="List what would be deleted.")
@common_options
def purge(invocation: Invocation, **options: Any) -> int:
    """Delete a journal that no checkout uses.

    \b
    Example:
      ridgeline journal purge 3f9a01bc --dry-run
    """
    return invocation.run("receipt", action="purge_orphan", notices=False, **options)
