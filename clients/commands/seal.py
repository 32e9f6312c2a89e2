"""The commands `seal` and `grant`."""

import json

import click

from ...guards.human_lock import ACTS, GRANT_MINUTES, PURPOSES, Purpose, issue_grant, revoke_grants
from ...vaults.state import state_home
from ..terminal import at_terminal, say
from .common import Invocation, common_options, complete_file


@click.command()
@click.argument("paths", metavar="[PATH...]", nargs=-1, shell_complete=complete_file)
@click.option("--tests", is_flag=True, help="All the test configuration: conftest.py and its kin.")
@click.option("--check", is_flag=True, help="Compute every digest again; exit 1 if a seal is broken.")
@click.option("--accept", is_flag=True, help="Take the project's manifest as it is now, as after a pull.")
@click.option("--restore", is_flag=True, help="Put the sealed bytes back, and keep what drifted.")
@click.option("--remove", is_flag=True, help="Unseal.")
@common_options
def seal(invocation: Invocation, paths: tuple[str, ...], tests: bool, **verbs: bool) -> int:
    """Record files' digests, so that a change to them shows.

    The digests go in .ridgeline/seals.json: commit it. To change or remove a seal needs a terminal, or a grant.

    \b
    Example:
      ridgeline seal --tests docs/api-contract.md
      ridgeline seal --check
    """
    verb, *others = [name for name, chosen in verbs.items() if chosen] or ["add"]
    if others:
        raise click.UsageError(f"give either --{verb} or --{others[0]}")
    if verb in ("check", "accept") and (paths or tests):
        raise click.UsageError(f"--{verb} covers every seal, and takes no path")
    if verb in ("add", "remove") and not (paths or tests):
        options = "--tests or --check" if verb == "add" else "--tests"
        raise click.UsageError(f"name the files, or give {options}")
    return invocation.run("guard", action="seal", verb=verb, paths=paths, tests=tests)


@click.command()
@click.argument("purpose", type=click.Choice(PURPOSES), default="any")
@click.option("--minutes", type=float, default=GRANT_MINUTES, show_default=True, help="How long it holds.")
@click.option("--revoke", is_flag=True, help="Take back this project's grants.")
@common_options
def grant(invocation: Invocation, purpose: Purpose, minutes: float, revoke: bool) -> int:
    """Let an agent do, once, what needs a person.

    That is to start another agent, to change a seal, or to get one edit or plan past the hook. It works only at a
    terminal, and never goes through the daemon.

    \b
    Example:
      ridgeline grant seal --minutes 5
    """
    if revoke:
        count = revoke_grants(state_home(), invocation.root)
        say(json.dumps({"revoked": count}) if invocation.as_json else f"grants revoked: {count}")
        return 0
    issue_grant(state_home(), invocation.root, at_terminal(), purpose, minutes)
    text = f"granted once, in this project, for {minutes:g} min: {ACTS[purpose]}"
    say(json.dumps({"granted": purpose, "minutes": minutes}) if invocation.as_json else text)
    return 0
