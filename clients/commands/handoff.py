"""The `handoff` commands: write, check, resume, show and list."""

import json
import os
import shutil
import sys
from typing import Any

import click

from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_QUERY_BYTES
from ..terminal import say, warn
from ..user_files import read_input
from .common import Invocation, actor_option, common_options, complete_file
from .common import show as show_outcome

_BY_HAND = "paste what `ridgeline handoff resume` prints"


@click.group()
def handoff() -> None:
    """Hand work to another model in 500 tokens, every claim checked.

    \b
    Example:
      ridgeline handoff resume --auto --to codex
    """


@handoff.command()
@click.option(
    "--from",
    "source",
    metavar="FILE",
    shell_complete=complete_file,
    help="The handoff as JSON, or an edited handoff file. - is stdin.",
)
@click.option("--auto", is_flag=True, help="Draft it from git, the memories and the last conversation.")
@click.option("--transcript", metavar="FILE", shell_complete=complete_file, help="Draft it from this transcript.")
@click.option("--goal", metavar="TEXT", help="What the work is for.")
@click.option("--constraint", "constraints", metavar="TEXT", multiple=True, help="A rule to keep. Never cut.")
@click.option("--next", metavar="TEXT", multiple=True, help="A step to take, the first one first.")
@click.option("--rejected", metavar="TEXT", multiple=True, help="What was tried, and why it failed.")
@click.option("--trap", "traps", metavar="TEXT", multiple=True, help="What would catch the next agent out.")
@click.option("--claim", "claims", metavar="TEXT", multiple=True, help="What you hold to be true.")
@click.option("--for", "supporting", metavar="RECEIPT", multiple=True, help="Evidence for a single --claim.")
@click.option("--against", "opposing", metavar="RECEIPT", multiple=True, help="Evidence against it.")
@click.option("--public", is_flag=True, help="Draw on PUBLIC files only, and on no conversation or memory.")
@click.option("--track", is_flag=True, help="Let git see the file.")
@actor_option
@common_options
def write(invocation: Invocation, source: str | None, auto: bool, transcript: str | None, **options: Any) -> int:
    """Write THINKING_HANDOFF.md in the root.

    It needs constraints and a next action, unless it is --auto. A RECEIPT is run:COMMAND, fails:COMMAND, file:PATH,
    symbol:PATH#NAME, text:PATH:WORDS, commit:SHA or review:ID. The JSON form is:

    \b
      {"goal": "", "constraints": [""], "nextActions": [""], "rejected": [""], "traps": [""],
       "claims": [{"text": "", "confidence": 0.9, "for": [RECEIPT], "against": [RECEIPT]}]}

    \b
    Example:
      ridgeline handoff write --constraint "No new dependency" --next "Cap the retries" \\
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
@common_options
def check(invocation: Invocation, actor: str) -> int:
    """Admit every claim again, against today's tree.

    Exits 1 if one is refuted or contested, or if the file was edited.

    \b
    Example:
      ridgeline handoff check
    """
    return invocation.run("handoff", action="check", actor=actor)


@handoff.command()
@click.argument("number", metavar="[ID]", type=int, required=False)
@click.option("--to", type=click.Choice(["claude", "codex", "gemini"]), help="Start this agent with the text alone.")
@click.option("--auto", is_flag=True, help="Do `handoff write --auto` first.")
@actor_option
@common_options
def resume(invocation: Invocation, number: int | None, to: str | None, auto: bool, actor: str) -> int:
    """Print the handoff as it stands now, or start an agent with it.

    Without ID it is this branch's. --to needs a person: a terminal, or `ridgeline grant agent` typed at one.

    \b
    Example:
      ridgeline handoff resume --auto --to codex
    """
    if auto and number is not None:
        raise click.UsageError("give an ID or --auto, but not both")
    program = shutil.which(to) if to else None
    if to and not program:
        raise RefusedError(f"{to} is not on the PATH; install it, or {_BY_HAND}")
    notes = []
    if auto:
        written = invocation.ask("handoff", action="write", format="json", actor=actor, **_draft_fields(None))
        if written.error:
            return show_outcome(written)
        notes = json.loads(written.output)["notes"]
    outcome = invocation.ask("handoff", action="resume", format="json", notices=False, to=to, id=number, actor=actor)
    if outcome.error or (invocation.as_json and not program):
        _print_notes(notes)
        return show_outcome(outcome)
    resumed = json.loads(outcome.output)
    _print_notes(notes + resumed["notes"])
    if not program:
        say(resumed["text"].rstrip("\n"))
        return 0
    invocation.transport.close()
    return _exec_agent(os.path.abspath(program), resumed["command"], invocation)


@handoff.command()
@click.argument("number", metavar="[ID]", type=int, required=False)
@common_options
def show(invocation: Invocation, number: int | None) -> int:
    """Print a handoff's full record; without ID, this branch's latest.

    \b
    Example:
      ridgeline handoff show 12
    """
    return invocation.run("handoff", action="show", id=number)


@handoff.command("list")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="How many.")
@common_options
def list_handoffs(invocation: Invocation, limit: int) -> int:
    """List earlier handoffs, newest first.

    \b
    Example:
      ridgeline handoff list
    """
    return invocation.run("handoff", action="listing", limit=limit)


def _draft_fields(transcript: str | None) -> dict[str, Any]:
    """The request fields for an automatic handoff.

    It asks for no notices, since they need settings, and those may be what was left half edited.
    """
    from ..agents import agent_homes

    named = {} if transcript is None else {"transcript": os.path.abspath(os.path.expanduser(transcript))}
    return {"auto": True, "notices": False, **agent_homes(), **named}


def _print_notes(notes: list[str]) -> None:
    from ...layers.text.escapes import one_line

    for note in dict.fromkeys(notes):
        warn(one_line(note))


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
