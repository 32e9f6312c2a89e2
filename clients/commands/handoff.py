"""The commands that hand work over: `handoff`, and `journal`, which keeps their record."""

import os
import shutil
import sys
from typing import Any

import click

from ...vaults.errors import RefusedError
from ...vaults.home import absolute
from ...vaults.limits import MAX_QUERY_BYTES
from ..terminal import Invocation, say, warn
from ..transport import agent_homes
from .common import FILE, Group, actor_option, flag, read_input

_BY_HAND = "paste what `ridgeline handoff resume` prints"


@click.group(cls=Group)
def handoff() -> None:
    """Hand work to another model in 500 tokens, every claim checked.

    Each branch has its own handoff. The example drafts one from git and the last conversation, with no model, and
    starts Codex with it.

    $ ridgeline handoff resume --auto --to codex
    """


@handoff.command()
@click.option("--from", "source", type=FILE, help="The handoff as JSON, or an edited handoff file. - is stdin.")
@flag("--auto", help="Draft it from git, the memories and the last conversation.")
@click.option("--transcript", type=FILE, help="Draft it from this transcript.")
@click.option("--goal", metavar="TEXT", help="What the work is for.")
@click.option("--constraint", "constraints", metavar="TEXT", multiple=True, help="A rule to keep. Never cut.")
@click.option("--next", metavar="TEXT", multiple=True, help="A step to take, the first one first.")
@click.option("--rejected", metavar="TEXT", multiple=True, help="What was tried, and why it failed.")
@click.option("--trap", "traps", metavar="TEXT", multiple=True, help="What would catch the next agent out.")
@click.option("--claim", "claims", metavar="TEXT", multiple=True, help="What you hold to be true.")
@click.option("--for", "supporting", metavar="RECEIPT", multiple=True, help="Evidence for a single --claim.")
@click.option("--against", "opposing", metavar="RECEIPT", multiple=True, help="Evidence against it.")
@flag("--public", help="Draw only on files of the public tier, and on no conversation, memory or output.")
@flag("--track", help="Let git see the file, which is otherwise in .git/info/exclude.")
@actor_option
def write(invocation: Invocation, source: str | None, auto: bool, transcript: str | None, **options: Any) -> int:
    """Write THINKING_HANDOFF.md in the root.

    It needs --constraint and --next, unless it is drafted. Those two, --rejected, --trap, --claim, --for and --against
    may be repeated. What does not fit in 500 tokens is left out and counted, but if the constraints and the first step
    do not fit, nothing is written. A list takes 500 items, an item 20,000 characters, and a claim 20 receipts a side.

    A RECEIPT is run:COMMAND or fails:COMMAND, as `ridgeline run` recorded it; or file:PATH, symbol:PATH#NAME,
    text:PATH:WORDS, commit:SHA or review:ID. Only a run verifies a claim. The JSON form is:

    \b
      {"goal": "", "constraints": [""], "nextActions": [""], "rejected": [""], "traps": [""],
       "claims": [{"text": "", "confidence": 0.9, "for": [RECEIPT], "against": [RECEIPT]}]}

    $ ridgeline handoff write --constraint "No new dependency" --next "Cap the retries" \\
      --claim "The suite passes" --for "run:pytest -q"
    """
    request = {name: options.pop(name) for name in ("public", "track", "actor")}
    receipts = {"for": options.pop("supporting"), "against": options.pop("opposing")}
    if any(receipts.values()):
        if len(options["claims"]) != 1:
            raise click.UsageError("--for and --against go with exactly one --claim; give several claims with --from")
        options["claims"] = [{"text": options["claims"][0], **receipts}]
    if source is None and transcript is None and not (auto or (options["constraints"] and options["next"])):
        raise click.UsageError("give --constraint and --next, or --from FILE, or --auto")
    if source is not None:
        request["source"] = read_input(source, MAX_QUERY_BYTES, "the handoff")
    if auto or transcript is not None:
        request |= _draft_fields(transcript)
    return invocation.run("handoff", action="write", fields=options, **request)


@handoff.command()
@actor_option
def check(invocation: Invocation, actor: str) -> int:
    """Check every claim again, against today's files.

    Exits 1 if one is refuted or contested, or if the file was edited.

    $ ridgeline handoff check
    """
    return invocation.run("handoff", action="check", actor=actor)


@handoff.command()
@click.argument("number", metavar="[ID]", type=int, required=False)
@click.option("--to", type=click.Choice(["claude", "codex", "gemini"]), help="Start this agent with the text alone.")
@flag("--auto", help="Do `handoff write --auto` first.")
@actor_option
def resume(invocation: Invocation, number: int | None, to: str | None, auto: bool, actor: str) -> int:
    """Print the handoff as it stands now, or start an agent with it.

    ID is a number from `handoff list`; without it, this branch's is meant. --to needs a person: a terminal, or
    `ridgeline grant agent` typed at one. It does not work on Windows.

    $ ridgeline handoff resume --auto --to codex
    """
    if auto and number is not None:
        raise click.UsageError("give an ID or --auto, but not both")
    program = shutil.which(to) if to else None
    if to and not program:
        raise RefusedError(f"{to} is not on the PATH; install it, or {_BY_HAND}")
    notes = invocation.fetch("handoff", action="write", actor=actor, **_draft_fields(None))["notes"] if auto else []
    warn(*dict.fromkeys(notes))
    request = {"action": "resume", "notices": False, "to": to, "id": number, "actor": actor}
    if invocation.as_json and not program:
        return invocation.run("handoff", **request)
    resumed = invocation.fetch("handoff", **request)
    warn(*(note for note in dict.fromkeys(resumed["notes"]) if note not in notes))
    if not program:
        say(resumed["text"].rstrip("\n"))
        return 0
    invocation.transport.close()
    return _exec_agent(os.path.abspath(program), resumed["command"], invocation)


@handoff.command("show")
@click.argument("number", metavar="[ID]", type=int, required=False)
def show_handoff(invocation: Invocation, number: int | None) -> int:
    """Print a handoff's full record; without ID, this branch's latest.

    $ ridgeline handoff show 12
    """
    return invocation.run("handoff", action="show", id=number)


@handoff.command("list")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="How many. Default: 20.")
def list_handoffs(invocation: Invocation, limit: int) -> int:
    """List earlier handoffs, newest first.

    $ ridgeline handoff list
    """
    return invocation.run("handoff", action="listing", limit=limit)


def _draft_fields(transcript: str | None) -> dict[str, Any]:
    """The request fields for an automatic handoff.

    It asks for no notices, since they need settings, and those may be what was left half edited.
    """
    named = {} if transcript is None else {"transcript": absolute(transcript)}
    return {"auto": True, "notices": False, **agent_homes(), **named}


def _exec_agent(program: str, command: list[str], invocation: Invocation) -> int:
    """The agent takes over this process and its terminal, in the root."""
    import signal

    os.chdir(invocation.root)
    os.environ["PWD"] = str(invocation.root)
    if sys.platform == "win32":
        raise RefusedError(f"--to does not work on Windows; {_BY_HAND}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(program, command)
    except OSError as error:
        raise RefusedError(f"{program} does not start ({error.strerror}); mend it, or {_BY_HAND}") from error


@click.group(cls=Group)
def journal() -> None:
    """Check, mend or find the record of memories, runs and handoffs.

    $ ridgeline journal verify
    """


@journal.command()
def verify(invocation: Invocation) -> int:
    """Recompute the hash chain, and name any damaged entry.

    Exits 1 if there is one; `journal recover` mends it.

    $ ridgeline journal verify
    """
    return invocation.run("receipt", action="verify", notices=False)


@journal.command()
def recover(invocation: Invocation) -> int:
    """Rebuild a damaged journal from its intact entries.

    The damaged file is kept beside it. A sound journal is left as it is.

    $ ridgeline journal recover
    """
    return invocation.run("receipt", action="recover", notices=False)


@journal.command("list")
def list_journals(invocation: Invocation) -> int:
    """List every journal, and the checkouts that use it.

    $ ridgeline journal list
    """
    return invocation.run("receipt", action="journals", notices=False)


@journal.command()
@click.argument("name", required=False)
def adopt(invocation: Invocation, name: str | None) -> int:
    """Use a journal that an earlier checkout left behind.

    NAME is the start of one that `journal list` shows; without it, the one that was left in this folder is meant. This
    checkout's own memories are carried over, and its runs and handoffs are not.

    $ ridgeline journal adopt 3f9a01bc
    """
    return invocation.run("receipt", action="adopt", name=name, notices=False)


@journal.command()
@click.argument("name")
@flag("--yes", "confirmed", help="Confirm it, since it cannot be undone.")
@flag("--dry-run", help="List what would be deleted.")
def purge(invocation: Invocation, **options: Any) -> int:
    """Delete a journal that no checkout uses.

    NAME is the start of one that `journal list` shows.

    $ ridgeline journal purge 3f9a01bc --dry-run
    """
    return invocation.run("receipt", action="purge_orphan", notices=False, **options)
