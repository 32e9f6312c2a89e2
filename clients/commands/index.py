"""The commands that manage what is indexed: `index`, `status`, `explain`, `vault` and `purge`."""

from typing import Any

import click

from ...vaults.home import absolute
from ..terminal import Invocation
from ..transport import agent_homes
from .common import FILE, FOLDER, Command, Group, flag, private_option, vault_option

_force_option = flag("--force", help="Index it even if it is your home folder, / or a tree of over 100,000 files.")


@click.command(cls=Command)
@_force_option
@flag("--dry-run", help="List the files, and index nothing. Private ones are only counted.")
@private_option
def index(invocation: Invocation, **options: Any) -> int:
    """Bring the index up to date, and rebuild it if it is damaged.

    A query does this by itself, so you need it only to index ahead of time, or with --force. If another
    process is indexing, it waits up to 10 minutes.

    $ ridgeline index --dry-run
    """
    return invocation.run("index", **options)


@click.command(cls=Command)
@flag("--verbose", help="Also the machine's vitals, and each index and agent in full.")
@flag("--skipped", help="Name every file that was skipped.")
def status(invocation: Invocation, **options: Any) -> int:
    """Say whether Ridgeline works here, and what to do if not.

    A few lines on the index, the memories, each agent and the daemon follow.

    $ ridgeline status --skipped
    """
    from ..installer.survey import installed_agents

    return invocation.run("status", agents=installed_agents(invocation.root), **options)


@click.command(cls=Command)
@click.argument("path", type=FILE)
@vault_option
def explain(invocation: Invocation, **options: Any) -> int:
    """Say whether a path is in or out, and why.

    $ ridgeline explain build/bundle.js
    """
    return invocation.run("status", action="explain", **options)


@click.group(cls=Group)
def vault() -> None:
    """Attach other folders to this project's searches.

    $ ridgeline vault add notes ~/notes
    """


@vault.command()
@click.argument("name", required=False)
@click.argument("folder", metavar="[DIR]", required=False, type=FOLDER)
@flag("--conversations", help="In place of a folder: this project's past talks with agents.")
@flag("--dream", help="All of it is unverified, and returned only with --dreams.")
@_force_option
def add(invocation: Invocation, folder: str | None, conversations: bool, **options: Any) -> int:
    """Index a folder and search it with this project.

    NAME has up to 40 letters, digits, dots or dashes. Nothing is written in DIR. --conversations reads what you and
    Claude Code, Codex and Gemini CLI said here; `vault remove conversations` deletes that index again.

    $ ridgeline vault add ideas ~/notes/ideas --dream
    $ ridgeline vault add --conversations
    """
    if conversations:
        if options["name"] is not None or options["dream"]:
            raise click.UsageError("--conversations takes no NAME, DIR or --dream")
        return invocation.run("index", action="vault", verb="add", conversations=True, **agent_homes())
    if folder is None:
        raise click.UsageError("give a NAME and a DIR, or --conversations")
    return invocation.run("index", action="vault", verb="add", folder=absolute(folder), **options)


@vault.command("list")
def list_vaults(invocation: Invocation) -> int:
    """List this project's vaults.

    $ ridgeline vault list --json
    """
    return invocation.run("index", action="vault", verb="list")


@vault.command()
@click.argument("name")
def remove(invocation: Invocation, name: str) -> int:
    """Stop searching a vault. Its folder is left as it is.

    $ ridgeline vault remove ideas
    """
    return invocation.run("index", action="vault", verb="remove", name=name)


@click.command(cls=Command)
@flag("--everything", help="Also its memories, handoffs, seal records and attached vaults.")
@flag("--yes", "confirmed", help="Confirm --everything, which cannot be undone.")
@flag("--dry-run", help="List what would be deleted.")
def purge(invocation: Invocation, **options: Any) -> int:
    """Delete this project's index, or all its state.

    The next question indexes it again, and your files are left as they are. --everything keeps a journal that another
    checkout uses. Where there are seals it needs a terminal, or `ridgeline grant seal` typed at one.

    $ ridgeline purge --everything --dry-run
    """
    return invocation.run("index", action="purge", notices=False, **options)
