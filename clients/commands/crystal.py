"""The `crystal` commands: write, list and show, which can also put a crystal into another of the user's files."""

import re
from datetime import date
from pathlib import Path
from typing import Any

import click

from ...layers.text.display import one_line
from ...vaults.errors import RefusedError
from ..installer.documents import with_block
from ..installer.files import EditableText
from ..terminal import Invocation, warn
from .common import FILE, Group, actor_option, private_option, read_input, write_output

_MAX_INPUT_BYTES = 200_000
_CRYSTAL_START = re.compile(rb"---\r?\ncrystal: ")
# In an instruction file, Claude Code and Gemini CLI replace `@path` with that file's text, unless it is in code.
_CODE_OR_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)(@[^\s`]+)", re.DOTALL)


@click.group(cls=Group)
def crystal() -> None:
    """Keep long notes on where a thread of work stands.

    $ ridgeline crystal write --status mid-build --built "Retries are capped" --first-step "Test the cap"
    """


@crystal.command("write")
@click.option("--from", "source", type=FILE, help="Markdown with the sections below, or JSON. `-` is stdin.")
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
def write_crystal(invocation: Invocation, source: str | None, **options: Any) -> int:
    """Write a crystal of at most 150 lines under crystals/.

    It needs a status, and "shipped and tested" needs a run that `ridgeline run` saw pass on these files. One that is
    longer, or over 60,000 bytes, is refused. Options win over the fields of --from, and add to its sections. Its JSON
    takes thread, event, parent, scope, status, tested_by, built, decisions, pending, blockers, gotchas and first_step.

    $ ridgeline crystal write --thread retries --status "blocked on the vendor's fix" --from notes.md
    """
    text = None if source is None else read_input(source, _MAX_INPUT_BYTES, "the crystal")
    return invocation.run("handoff", action="crystal_write", text=text, today=date.today().isoformat(), **options)


@crystal.command("list")
@click.option("--thread", metavar="NAME", help="Only this thread.")
@private_option
def list_crystals(invocation: Invocation, **options: Any) -> int:
    """List the crystals by thread, oldest first. A star marks the newest.

    $ ridgeline crystal list --thread retries
    """
    return invocation.run("handoff", action="crystal_list", **options)


@crystal.command("show")
@click.argument("name", required=False)
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="Write a copy to a new file.")
@click.option("--into", type=click.Path(path_type=Path), metavar="FILE", help="Put it in a marked block of this file.")
@private_option
def show_crystal(invocation: Invocation, output: Path | None, into: Path | None, **options: Any) -> int:
    """Print a crystal, or put it into a file.

    NAME is a crystal, the start of one's name, or a thread, which means its newest. The default is this branch's
    thread, else the newest crystal of all. --output replaces only another crystal. --into replaces its own block, and
    refuses a crystal that is private, a dream or flagged as injection.

    $ ridgeline crystal show retries --into AGENTS.md
    """
    if output and into:
        raise click.UsageError("give --output or --into, but not both")
    file = output or into
    if file is None:
        return invocation.run("handoff", action="crystal_show", **options)
    shown = invocation.fetch("handoff", action="crystal_show", **options)
    warn(*shown["notes"])
    if output:
        copy_to(file, shown["text"])
    elif "summary" in shown:
        wire_into(file, shown["thread"], shown["summary"])
    else:
        raise RefusedError(
            f"{shown['path']} is private, a dream or flagged [injection]; read it, and copy what is safe"
        )
    return invocation.show(one_line(f"wrote {shown['path']} to {file}"), path=shown["path"], file=str(file))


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
