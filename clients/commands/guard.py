"""The commands that guard a project: `guard`, `seal` and `grant`."""

import base64
import json
import os
import sys
from pathlib import Path
from typing import BinaryIO

import click

from ...guards.human_lock import ACTS, GRANT_MINUTES, PURPOSES, Purpose, issue_grant, revoke_grants
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_FILE_BYTES
from ...vaults.roots import top_level
from ...vaults.state import state_home
from ..terminal import at_terminal, read_stdin, say
from .common import Invocation, common_options, complete_file

# `guard`: the preflight, and each check on its own.

_GUARDS = ("G1", "G2", "G3", "G4", "G5", "G6")


class _GuardGroup(click.Group):
    """A group that hands anything but a subcommand's name to the preflight."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Moves the subcommand's name in front of the common options, or puts `preflight` there."""
        at = 0
        while at < len(args) and (args[at] in ("--json", "--no-daemon") or args[at].startswith("--root")):
            at += 2 if args[at] == "--root" else 1
        if at < len(args) and args[at] in self.commands:
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif args not in (["--help"], ["-h"]):
            args = ["preflight", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_GuardGroup, subcommand_metavar="[G1..G6 | COMMAND]")
def guard() -> None:
    """Run the six guards as a preflight, or one check on its own.

    Exits 1 if one fails. `ridgeline guard preflight --help` lists the options.

    \b
    Example:
      ridgeline guard
      ridgeline guard G1 --restore
      ridgeline guard G2 -- npm test
    """


def _guards_and_checks(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Completes the name of a guard or a subcommand.

    A word that is not yet a subcommand's name falls to the preflight, so it offers those too.
    """
    return [name for name in (*_GUARDS, *sorted(guard.commands)) if name.startswith(typed)]


@guard.command()
@click.argument("only", metavar="[G1..G6]", required=False, shell_complete=_guards_and_checks)
@click.argument("command", metavar="[-- COMMAND]", nargs=-1, type=click.UNPROCESSED, shell_complete=complete_file)
@click.option("--restore", is_flag=True, help="With G1: put the sealed test configuration back, and keep what drifted.")
@common_options
def preflight(invocation: Invocation, only: str | None, command: tuple[str, ...], restore: bool) -> int:
    """Run all six guards, or the one named. This is the default.

    G2 with a COMMAND runs it, and fails if it changed a protected file. Otherwise the exit code is the command's.

    \b
    Example:
      ridgeline guard G4 --json
    """
    if only:
        only = only.upper()
    if only and only not in _GUARDS:
        raise click.UsageError(f"name a guard from G1 to G6, or one of {', '.join(sorted(guard.commands))}")
    if not command:
        return invocation.run("guard", only=only, restore=restore)
    if only != "G2" or restore:
        raise click.UsageError("name one guard or none; only G2 takes a command")
    from ...guards.preflight import run_watched

    reply, code = run_watched(invocation.root, command, quiet=invocation.as_json)
    say(reply.render("json" if invocation.as_json else "text"))
    return reply.exit_code() or code


@guard.command()
@common_options
def canary(invocation: Invocation) -> int:
    """Prove that every gate still fires on a bad fixture.

    \b
    Example:
      ridgeline guard canary
    """
    return invocation.run("guard", action="canary")


@guard.command()
@click.argument("path", required=False, shell_complete=complete_file)
@click.option("--staged", is_flag=True, help="Check what git has staged.")
@click.option("--since", metavar="COMMIT", help="Check what HEAD changed since it parted from COMMIT.")
@common_options
def edit(invocation: Invocation, path: str | None, staged: bool, since: str | None) -> int:
    """Check what an edit adds. The new content of PATH is on stdin.

    It refuses a syntax error, a stub, a dangerous call, a gutted test, a banned word or a change to a sealed file.

    \b
    Example:
      ridgeline guard edit src/auth.py < draft.py
      ridgeline guard edit --since origin/main
    """
    if [path is not None, staged, since is not None].count(True) != 1:
        raise click.UsageError("give one of PATH, --staged and --since")
    if path is None:
        return invocation.run("guard", action="changes", since=since, index=_git_hook_index(invocation.root))
    _require_pipe("the new content")
    data = _read_limited(sys.stdin.buffer, "the new content")
    return invocation.run("guard", action="edit", path=path, content=base64.b64encode(data).decode(), base64=True)


@guard.command()
@common_options
def words(invocation: Invocation) -> int:
    """Look for banned words in all the project's identifiers.

    \b
    Example:
      ridgeline guard words
    """
    return invocation.run("guard", action="words")


@guard.command()
@click.argument("file", type=click.File("rb"))
@common_options
def plan(invocation: Invocation, file: BinaryIO) -> int:
    """Check a plan in Markdown or JSON. `-` reads stdin.

    Either has at most 10 phases. A plan in Markdown gets a warning for each file or symbol that it takes to exist and
    the index does not know. One in JSON, {"tasks": [{"id", "action", ...}]}, must pass the gates on order and risk.

    \b
    Example:
      ridgeline guard plan PLAN.md
    """
    from ...layers.text.decoding import decode

    data = _read_limited(file, "the plan")
    # Decoding makes a space of a lone carriage return, and a plan on one line would have no phases.
    if (text := decode(data if b"\n" in data else data.replace(b"\r", b"\n"))) is None:
        raise BadInputError("the plan is not text; save it as UTF-8")
    return invocation.run("guard", action="plan", text=text)


@guard.command()
@common_options
def verdict(invocation: Invocation) -> int:
    """Check that a model's reply, on stdin, ends in STATUS: VERIFIED.

    \b
    Example:
      ridgeline guard verdict < review.txt
    """
    _require_pipe("the reply")
    return invocation.run("guard", action="verdict", text=read_stdin(MAX_FILE_BYTES, "the reply"))


def _git_hook_index(root: Path) -> str | None:
    """Finds the index that a git hook is to check.

    `git commit -a` and `git commit FILE` stage in a temporary index, which they name to their hooks.
    """
    named = os.environ.get("GIT_INDEX_FILE")
    return os.path.abspath(named) if named and top_level(Path.cwd()) == top_level(root) else None


def _read_limited(stream: BinaryIO, what: str) -> bytes:
    if len(data := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise BadInputError(f"{what} is over the limit of {MAX_FILE_BYTES:,} bytes; split it")
    return data


def _require_pipe(what: str) -> None:
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError(f"pipe {what} in on stdin")


# The commands `seal` and `grant`.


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
