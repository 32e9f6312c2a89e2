"""The commands that manage what is indexed: `index`, `status`, `explain`, `vault` and `purge`."""

import os
from typing import Any

import click

from .common import Invocation, common_options, complete_file, complete_folder, private_option

_force_option = click.option("--force", is_flag=True, help="Index the home folder, or a very large tree, all the same.")


@click.command()
@_force_option
@click.option("--dry-run", is_flag=True, help="List the files that the rules admit, and index nothing.")
@private_option
@common_options
def index(invocation: Invocation, **options: Any) -> int:
    """Bring the index up to date, and rebuild it if it is damaged.

    A query does this by itself, so you need it only to index ahead of time, or with --force.

    \b
    Example:
      ridgeline index --dry-run
    """
    return invocation.run("index", **options)


@click.command()
@click.option("--verbose", is_flag=True, help="Also the machine's vitals, and each index and agent in full.")
@click.option("--skipped", is_flag=True, help="Name every file that was skipped.")
@common_options
def status(invocation: Invocation, **options: Any) -> int:
    """Say whether Ridgeline works here, and what to do if not.

    A few lines on the index, the memories, each agent and the daemon follow.

    \b
    Example:
      ridgeline status --skipped
    """
    from ..installer.survey import installed_agents

    return invocation.run("status", agents=installed_agents(invocation.root), **options)


@click.command()
@click.argument("path", shell_complete=complete_file)
@click.option("--vault", metavar="NAME", help="The vault that the path is in.")
@common_options
def explain(invocation: Invocation, **options: Any) -> int:
    """Say whether a path is in or out, and why.

    \b
    Example:
      ridgeline explain build/bundle.js
    """
    return invocation.run("status", action="explain", **options)


@click.group()
def vault() -> None:
    """Attach other folders to this project's searches.

    \b
    Example:
      ridgeline vault add notes ~/notes
    """


@vault.command()
@click.argument("name", required=False)
@click.argument("folder", metavar="[DIR]", required=False, shell_complete=complete_folder)
@click.option("--conversations", is_flag=True, help="In place of a folder: this project's past talks with agents.")
@click.option("--dream", is_flag=True, help="All of it is unverified, and returned only with --dreams.")
@_force_option
@common_options
def add(invocation: Invocation, folder: str | None, conversations: bool, **options: Any) -> int:
    """Index a folder and search it with this project.

    \b
    Example:
      ridgeline vault add ideas ~/notes/ideas --dream
      ridgeline vault add --conversations
    """
    if conversations:
        from ..transport import agent_homes

        if options["name"] is not None or options["dream"]:
            raise click.UsageError("--conversations takes no NAME, DIR or --dream")
        return invocation.run("index", action="vault", verb="add", conversations=True, **agent_homes())
    if folder is None:
        raise click.UsageError("give a NAME and a DIR, or --conversations")
    folder = os.path.abspath(os.path.expanduser(folder))
    return invocation.run("index", action="vault", verb="add", folder=folder, **options)


@vault.command("list")
@common_options
def list_vaults(invocation: Invocation) -> int:
    """List this project's vaults.

    \b
    Example:
      ridgeline vault list --json
    """
    return invocation.run("index", action="vault", verb="list")


@vault.command()
@click.argument("name")
@common_options
def remove(invocation: Invocation, name: str) -> int:
    """Stop searching a vault. Its folder is left as it is.

    \b
    Example:
      ridgeline vault remove ideas
    """
    return invocation.run("index", action="vault", verb="remove", name=name)


@click.command()
@click.option("--everything", is_flag=True, help="Also its memories, handoffs, seal records and attached vaults.")
@click.option("--yes", "confirmed", is_flag=True, help="Confirm --everything, which cannot be undone.")
@click.option("--dry-run", is_flag=True, help="List what would be deleted.")
@common_options
def purge(invocation: Invocation, **options: Any) -> int:
    """Delete this project's index, or all its state.

    \b
    Example:
      ridgeline purge --everything --dry-run
    """
    return invocation.run("index", action="purge", notices=False, **options)
