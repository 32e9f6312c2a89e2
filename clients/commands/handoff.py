"""The commands that hand work over: `handoff`, `crystal`, and `journal`, which keeps their record."""

import json
import os
import re
import shutil
import sys
from datetime import date
from pathlib import Path
from typing import Any

import click

from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_QUERY_BYTES
from ..installer.document import with_block
from ..terminal import say, warn
from ..user_files import EditableText, read_input, write_output
from .common import Invocation, actor_option, common_options, complete_file, private_option, show

# The `handoff` commands: write, check, resume, show and list.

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
            return show(written)
        notes = json.loads(written.output)["notes"]
    outcome = invocation.ask("handoff", action="resume", format="json", notices=False, to=to, id=number, actor=actor)
    if outcome.error or (invocation.as_json and not program):
        _print_notes(notes)
        return show(outcome)
    resumed = json.loads(outcome.output)
    _print_notes(notes + resumed["notes"])
    if not program:
        say(resumed["text"].rstrip("\n"))
        return 0
    invocation.transport.close()
    return _exec_agent(os.path.abspath(program), resumed["command"], invocation)


@handoff.command("show")
@click.argument("number", metavar="[ID]", type=int, required=False)
@common_options
def show_handoff(invocation: Invocation, number: int | None) -> int:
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
    from ..transport import agent_homes

    named = {} if transcript is None else {"transcript": os.path.abspath(os.path.expanduser(transcript))}
    return {"auto": True, "notices": False, **agent_homes(), **named}


def _print_notes(notes: list[str]) -> None:
    from ...layers.text.display import one_line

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


# The `crystal` commands: write, list and show, which can also copy a crystal into another file.

_MAX_INPUT_BYTES = 200_000

_CRYSTAL_START = re.compile(rb"---\r?\ncrystal: ")
# In an instruction file, Claude Code and Gemini CLI replace `@path` with that file's text, unless it is in code.
_CODE_OR_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)(@[^\s`]+)", re.DOTALL)


@click.group()
def crystal() -> None:
    """Keep long notes on where a thread of work stands.

    \b
    Example:
      ridgeline crystal write --status mid-build --built "Retries are capped" --first-step "Test the cap"
    """


@crystal.command("write")
@click.option(
    "--from",
    "source",
    metavar="FILE",
    shell_complete=complete_file,
    help="Markdown with the sections below, or JSON. `-` is stdin.",
)
@click.option("--status", help="shipped and tested, shipped untested, mid-build, blocked on X, exploration only.")
@click.option("--thread", metavar="NAME", help="Default: the branch.")
@click.option("--event", metavar="NAME", help="The start of the file's name. Default: session.")
@click.option("--scope", metavar="TEXT", help="What this work covers, in a line.")
@click.option("--parent", metavar="NAME", help="A crystal, or `none`. Default: the thread's newest.")
@click.option("--tested-by", metavar="COMMAND", help='The run behind "shipped and tested". Default: the last run.')
@click.option("--built", multiple=True, help="An item under Built. This and the next five may be repeated.")
@click.option("--decision", "decisions", multiple=True, help="Under Decisions and why.")
@click.option("--pending", multiple=True, help="Under Pending.")
@click.option("--blocker", "blockers", multiple=True, help="Under Blockers.")
@click.option("--gotcha", "gotchas", multiple=True, help="Under Gotchas.")
@click.option("--first-step", multiple=True, help="Under First step next time.")
@actor_option
@common_options
def write_crystal(invocation: Invocation, source: str | None, **options: Any) -> int:
    """Write a crystal of at most 150 lines under crystals/.

    \b
    Example:
      ridgeline crystal write --thread retries --status "blocked on the vendor's fix" --from notes.md
    """
    text = None if source is None else read_input(source, _MAX_INPUT_BYTES, "the crystal")
    return invocation.run("handoff", action="crystal_write", text=text, today=date.today().isoformat(), **options)


@crystal.command("list")
@click.option("--thread", metavar="NAME", help="Only this thread.")
@private_option
@common_options
def list_crystals(invocation: Invocation, **options: Any) -> int:
    """List the crystals by thread, oldest first. A star marks the newest.

    \b
    Example:
      ridgeline crystal list --thread retries
    """
    return invocation.run("handoff", action="crystal_list", **options)


@crystal.command("show")
@click.argument("name", required=False)
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="Write a copy to a new file.")
@click.option("--into", type=click.Path(path_type=Path), metavar="FILE", help="Put it in a marked block of this file.")
@private_option
@common_options
def show_crystal(invocation: Invocation, output: Path | None, into: Path | None, **options: Any) -> int:
    """Print a crystal, or wire it into a file.

    NAME is a crystal, the start of one's name, or a thread, which means its newest. The default is this branch's
    thread, else the newest crystal of all.

    \b
    Example:
      ridgeline crystal show retries --into AGENTS.md
    """
    if output and into:
        raise click.UsageError("give --output or --into, but not both")
    file = output or into
    if file is None:
        return invocation.run("handoff", action="crystal_show", **options)
    from ...layers.text.display import one_line, to_json

    outcome = invocation.ask("handoff", action="crystal_show", format="json", **options)
    if outcome.error:
        return show(outcome)
    shown = json.loads(outcome.output)
    for note in shown["notes"]:
        warn(one_line(note))
    if output:
        copy_to(file, shown["text"])
    elif "summary" in shown:
        wire_into(file, shown["thread"], shown["summary"])
    else:
        raise RefusedError(
            f"{shown['path']} is private, a dream or flagged [injection]; read it, and copy what is safe"
        )
    done = {"path": shown["path"], "file": str(file)}
    say(to_json(done) if invocation.as_json else one_line(f"wrote {shown['path']} to {file}"))
    return 0


def copy_to(file: Path, text: str) -> None:
    """Writes a crystal's text to a file, which must be new, empty or itself a crystal."""
    data = f"{text}\n".encode()
    old = _read_if_present(file)
    if old and old != data and not _CRYSTAL_START.match(old):
        raise RefusedError(f"{file} exists and is not a crystal; name a new file, or use --into to add to this one")
    write_output(file, data)


def wire_into(file: Path, thread: str, text: str) -> None:
    """Puts a crystal into a marked block of an instruction file. Each thread has one block, which is replaced."""
    old = EditableText.of(_read_if_present(file))
    if old is None:
        raise RefusedError(f"{file} is not UTF-8 text; save it as that, or name another file")
    name = re.sub(r"[^\w.-]", "_", thread)
    begin, end = (f"<!-- ridgeline crystal {name}: {edge} -->" for edge in ("begin", "end"))
    inert = _CODE_OR_IMPORT.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)
    try:
        new = with_block(old.text, begin, end, inert.replace("<!--", "&lt;!--").split("\n"))
    except ValueError as error:
        raise RefusedError(f"{file}: {error}") from error
    write_output(file, EditableText(new, old.bom).encode())


def _read_if_present(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


# The `journal` commands: verify, recover, list, adopt and purge.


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
