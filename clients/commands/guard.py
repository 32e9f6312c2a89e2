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
from ..terminal import Invocation, at_terminal, say
from .common import FILE, Command, Group, flag, read_stdin, within

_GUARDS = ("G1", "G2", "G3", "G4", "G5", "G6")


class _GuardGroup(Group):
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

    \b
    G1  the sealed test configuration is unchanged; --restore puts it back
    G2  tests change no protected file; `-- COMMAND` checks any test command
    G3  the journal, the seals and the guards are sound, as the night needs
    G4  the machine has memory and disk to spare
    G5  no agent keeps planning without an edit
    G6  Ridgeline answers, and what needs a person is refused without one

    Exits 1 if one fails. `ridgeline guard preflight --help` lists the options.

    $ ridgeline guard
    $ ridgeline guard G1 --restore
    $ ridgeline guard G2 -- npm test
    """


def _guards_and_checks(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Completes the name of a guard or a subcommand.

    A word that is not yet a subcommand's name falls to the preflight, so it offers those too.
    """
    return [name for name in (*_GUARDS, *sorted(guard.commands)) if name.startswith(typed)]


@guard.command()
@click.argument("only", metavar="[G1..G6]", required=False, shell_complete=_guards_and_checks)
@click.argument("command", metavar="[-- COMMAND]", nargs=-1, type=FILE)
@flag("--restore", help="With G1: put the sealed test configuration back. Your changes are set aside.")
def preflight(invocation: Invocation, only: str | None, command: tuple[str, ...], restore: bool) -> int:
    """Run all six guards, or the one named. This is the default.

    G2 with a COMMAND runs it, and fails if it changed a protected file. Otherwise the exit code is the command's.

    $ ridgeline guard G4 --json
    """
    if only:
        only = only.upper()
    if only and only not in _GUARDS:
        raise click.UsageError(f"name a guard from G1 to G6, or one of {', '.join(sorted(guard.commands))}")
    if not command:
        return invocation.run("guard", only=only, restore=restore)
    if only != "G2" or restore:
        raise click.UsageError("name one guard or none; only G2 takes a command")
    from ...guards.isolation import run_watched

    reply, code = run_watched(invocation.root, command, quiet=invocation.as_json)
    say(reply.render("json" if invocation.as_json else "text"))
    return reply.exit_code() or code


@guard.command()
def canary(invocation: Invocation) -> int:
    """Test the guards themselves: each must stop a made-up fault.

    Each is tried on a good and a bad example, in a temporary folder. Exits 1 if one gets either wrong.

    $ ridgeline guard canary
    """
    return invocation.run("guard", action="canary")


@guard.command()
@click.argument("path", required=False, type=FILE)
@flag("--staged", help="Check what git has staged.")
@click.option("--since", metavar="COMMIT", help="Check what HEAD changed since it parted from COMMIT.")
def edit(invocation: Invocation, path: str | None, staged: bool, since: str | None) -> int:
    """Check what an edit adds. The new content of PATH is on stdin.

    It refuses a syntax error, a stub, a dangerous call, a gutted test, a banned word, REDACTED in place of a secret,
    or a change to a sealed file. Give one of PATH, --staged and --since. With those two, a comment `ridgeline: allow`
    on the reported line waives a finding. A file may have 2 MB.

    $ ridgeline guard edit src/auth.py < draft.py
    $ ridgeline guard edit --since origin/main
    """
    if [path is not None, staged, since is not None].count(True) != 1:
        raise click.UsageError("give one of PATH, --staged and --since")
    if path is None:
        return invocation.run("guard", action="changes", since=since, index=_git_hook_index(invocation.root))
    _require_pipe("the new content")
    data = within(MAX_FILE_BYTES, sys.stdin.buffer.read, "the new content", "split it")
    return invocation.run("guard", action="edit", path=path, content=base64.b64encode(data).decode(), base64=True)


@guard.command()
def words(invocation: Invocation) -> int:
    """Look for banned words in all the project's identifiers.

    They are `[guards] banned_words` in ridgeline.toml. A comment `ridgeline: allow` on a line waives it.

    $ ridgeline guard words
    """
    return invocation.run("guard", action="words")


@guard.command()
@click.argument("file", type=click.File("rb"))
def plan(invocation: Invocation, file: BinaryIO) -> int:
    """Check a plan in Markdown or JSON. `-` reads stdin.

    Either has at most 10 phases. A plan in Markdown gets a warning for each file or symbol that it takes to exist and
    the index does not know. One in JSON, {"tasks": [{"id", "action", ...}]}, must pass the gates on order and risk.
    It has up to 1,000 tasks, which may also have after, requires, creates, verify, rollback, risk and parallel. A risky
    one needs verify and rollback. A warning fails no plan, and nothing in it is run.

    $ ridgeline guard plan PLAN.md
    """
    from ...layers.text.decoding import decode

    data = within(MAX_FILE_BYTES, file.read, "the plan", "split it")
    # Decoding makes a space of a lone carriage return, and a plan on one line would have no phases.
    if (text := decode(data if b"\n" in data else data.replace(b"\r", b"\n"))) is None:
        raise BadInputError("the plan is not text; save it as UTF-8")
    return invocation.run("guard", action="plan", text=text)


@guard.command()
def verdict(invocation: Invocation) -> int:
    """Check that a model's reply, on stdin, ends in STATUS: VERIFIED.

    That must be its whole last line, outside any quote or code fence.

    $ ridgeline guard verdict < review.txt
    """
    _require_pipe("the reply")
    return invocation.run("guard", action="verdict", text=read_stdin(MAX_FILE_BYTES, "the reply"))


@click.command(cls=Command)
@click.argument("paths", metavar="[PATH...]", nargs=-1, type=FILE)
@flag("--tests", help="All the test configuration: conftest.py and its kin.")
@flag("--check", help="Compute every digest again; exit 1 if a seal is broken.")
@flag("--accept", help="Take .ridgeline/seals.json as it is now, as after a pull.")
@flag("--restore", help="Put the sealed bytes back, of PATH or of all. Your changes are set aside.")
@flag("--remove", help="Unseal PATH, or with --tests the test configuration.")
def seal(invocation: Invocation, paths: tuple[str, ...], tests: bool, **verbs: bool) -> int:
    """Record files' digests, so that a change to them shows.

    The digests go in .ridgeline/seals.json: commit it. A folder stands for its indexed files, and up to 5,000 can be
    sealed. To change or remove a seal, and --accept, need a terminal, or `ridgeline grant seal` typed at one.

    $ ridgeline seal --tests docs/api-contract.md
    $ ridgeline seal --check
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


@click.command(cls=Command)
@click.argument("purpose", type=click.Choice(PURPOSES), default="any")
@click.option("--minutes", type=float, default=GRANT_MINUTES, show_default=True, help="At most a day.")
@flag("--revoke", help="Take back this project's grants.")
def grant(invocation: Invocation, purpose: Purpose, minutes: float, revoke: bool) -> int:
    """Let an agent do, once, what needs a person.

    That is to start another `agent`, to change a `seal`, or to get one `edit` or `plan` past the hook; by default,
    `any` one of these. It holds in this project, and works only at a terminal.

    $ ridgeline grant seal --minutes 5
    """
    if revoke:  # like issuing, never through the service, which an agent can reach
        count = revoke_grants(state_home(), invocation.root)
        say(json.dumps({"revoked": count}) if invocation.as_json else f"grants revoked: {count}")
        return 0
    issue_grant(state_home(), invocation.root, at_terminal(), purpose, minutes)
    text = f"granted once, in this project, for {minutes:g} min: {ACTS[purpose]}"
    say(json.dumps({"granted": purpose, "minutes": minutes}) if invocation.as_json else text)
    return 0


def _git_hook_index(root: Path) -> str | None:
    """Finds the index that a git hook is to check.

    `git commit -a` and `git commit FILE` stage in a temporary index, which they name to their hooks.
    """
    named = os.environ.get("GIT_INDEX_FILE")
    return os.path.abspath(named) if named and top_level(Path.cwd()) == top_level(root) else None


def _require_pipe(what: str) -> None:
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError(f"pipe {what} in on stdin")
