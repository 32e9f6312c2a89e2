"""The `night` command, which consolidates the memories now."""

from typing import Any

import click

from .common import Invocation, common_options


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would change, and why.")
@click.option("--undo", is_flag=True, help="Take back what the last night changed.")
@common_options
def night(invocation: Invocation, **options: Any) -> int:
    """Consolidate the memories now. The daemon does so at 05:00.

    It rechecks citations, merges duplicates, drops idle observations, grafts sound claims to other branches and
    promotes what has been confirmed three times.

    \b
    Example:
      ridgeline night --dry-run
    """
    return invocation.run("night", **options)
