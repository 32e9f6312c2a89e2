"""The commands for memories: `remember`, `confirm`, `forget`, `memory` and `night`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from ...layers.text.display import one_line
from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_IMPORT_BYTES, MAX_REQUEST_BYTES
from ..terminal import Invocation, at_terminal, say, warn
from .common import FILE, Command, Group, actor_option, flag, read_input, read_stdin, write_output

_KINDS = click.Choice(["decision", "constraint", "gotcha", "fact", "lesson"], case_sensitive=False)
_FLAGS = click.Choice(
    ["stale", "conflict", "invariant", "shared", "withdrawn", "unmerged", "dream", "injection", "REM_MUTATED"],
    case_sensitive=False,
)


@click.command(cls=Command)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--kind", type=_KINDS, help="A constraint is a rule for agents; the rest are labels. Default: fact.")
@click.option("--cite", "cites", metavar="TARGET", type=FILE, multiple=True, help="What it is about. Up to 10 times.")
@click.option("--key", metavar="NAME", help="A newer memory with this key supersedes it. Up to 200 characters.")
@click.option("--replaces", metavar="ID", help="Supersede that memory, and take over its key, kind and citations.")
@flag("--share", help="Also write it to .ridgeline/memories/, to commit for the team.")
@flag("--dream", help="An idea that nobody verified, returned only with --dreams.")
@actor_option
def remember(invocation: Invocation, words: tuple[str, ...], **options: Any) -> int:
    """Store something for later queries, in every worktree.

    TEXT is enough: up to 8,000 characters, from which secrets are removed. `-` reads it from stdin, and `--` goes
    before one that starts with a dash. A constraint that you type at a terminal joins every briefing and handoff.

    With --cite PATH#Symbol, PATH:START-END or PATH, the memory is shown beside that code, and is flagged stale when
    the code changes.

    $ ridgeline remember "Retries stop at 3, as the gateway bans more" --kind decision --cite 'net/retry.py#cap'
    """
    text = read_stdin(MAX_REQUEST_BYTES, "the memory") if words == ("-",) else " ".join(words)
    return invocation.run("memory", action="remember", text=text, **options)


@click.command(cls=Command)
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--receipt", "receipts", metavar="RECEIPT", multiple=True, help="As in `handoff write`. Up to 10 times.")
@actor_option
def confirm(invocation: Invocation, ids: tuple[str, ...], **options: Any) -> int:
    """Say that one or more memories still hold.

    A rule from `memory review` is kept. A stale memory is renewed: it then cites the code as it is now. With a receipt
    that holds, another actor's memory is also validated. Three validations in its first 30 days make it an invariant.
    Each actor counts once a day. If one of several is refused, the others are confirmed and it exits 1.

    $ ridgeline confirm m3f9a2c1b7e --receipt 'run:pytest -q tests/test_retry.py'
    """
    return invocation.run("memory", action="confirm", id=" ".join(ids), **options)


@click.command(cls=Command)
@click.argument("id")
@actor_option
def forget(invocation: Invocation, **options: Any) -> int:
    """Erase a memory's words from all of Ridgeline's state, for good.

    ID is that of a memory, a lesson or past work, as `memory list` shows it; its first five characters will do. Its
    shared file is deleted. Other files of yours that hold the words are listed, and left as they are: edit them, then
    forget the same ID again. Backups, git's history and agents' own transcripts are not reached.

    $ ridgeline forget m3f9a2c1b7e
    """
    return invocation.run("memory", action="forget", **options)


@click.group(cls=Group)
def memory() -> None:
    """List, review, share, export and import memories.

    $ ridgeline memory list --flag stale
    """


@memory.command("list")
@click.option("--kind", type=_KINDS, help="Only this kind.")
@click.option("--flag", type=_FLAGS, help="Only those with this flag.")
@click.option("--since", metavar="WHEN", help="Only those stored since an ISO date, yesterday, or 12h, 3d or 2w ago.")
@click.option("--cites", metavar="TARGET", type=FILE, help="Only those that cite this code.")
@flag("--all", help="With the history: superseded, merged, dropped and withdrawn ones.")
@flag("--observations", help="What hooks and handoffs left, in place of memories.")
@click.option("--limit", type=click.IntRange(1), help="Only so many of the newest.")
def list_memories(invocation: Invocation, **options: Any) -> int:
    """List memories, newest first, with their citations checked.

    $ ridgeline memory list --kind decision
    """
    return invocation.run("memory", action="listing", **options)


@memory.command()
def review(invocation: Invocation) -> int:
    """Keep or drop what may be your rules, one key for each.

    They are what you told an agent without asking it to remember. Without a terminal they are listed, for `confirm`
    and `forget`.

    $ ridgeline memory review
    """
    if invocation.as_json or not at_terminal():
        return invocation.run("memory", action="review")
    waiting, code = invocation.fetch("memory", action="review")["memories"], 0
    for number, each in enumerate(waiting, 1):
        say(f"\n{number} of {len(waiting)}, said to {one_line(each['actor'])}:\n  {one_line(each['text'])}")
        say("[k]eep as a rule, [d]rop for good, [s]kip, [q]uit")
        while (key := click.getchar().lower()) not in ("k", "d", "s", "q"):
            if not key:
                return code
        if key == "q":
            break
        if key != "s":
            code |= invocation.run("memory", action="confirm" if key == "k" else "forget", id=each["id"])
    if not waiting:
        say("nothing waits for review")
    return code


@memory.command()
@click.argument("id")
@actor_option
def share(invocation: Invocation, **options: Any) -> int:
    """Write a memory to .ridgeline/memories/, to commit for the team.

    Editing that file changes the memory, and committing its deletion withdraws the memory. One that cites or
    quotes a private file, or cites an attached vault, is refused.

    $ ridgeline memory share m3f9a2c1b7e
    """
    return invocation.run("memory", action="share", **options)


@memory.command()
@click.argument("file", default="-", type=FILE)
def export(invocation: Invocation, file: str) -> int:
    """Write every memory as JSON Lines, to FILE or stdout.

    Superseded and merged ones are included. An export that is empty or incomplete replaces no existing file.

    $ ridgeline memory export ~/memories.jsonl
    """
    exported = invocation.fetch("memory", action="export")
    lines, path = exported["lines"], Path(file)
    data = "".join(f"{line}\n" for line in lines).encode()
    warn(*exported["notes"])
    if file in ("-", "/dev/stdout"):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return 0
    if (exported["notes"] or not lines) and path.is_file() and path.stat().st_size:
        raise RefusedError(f"{file} may hold more than this export, so it is left as it is; name another file")
    write_output(path, data)
    say(json.dumps({"exported": len(lines)}) if invocation.as_json else f"exported {len(lines):,}")
    return 0


@memory.command("import")
@click.argument("file", default="-", type=FILE)
@actor_option
def import_memories(invocation: Invocation, file: str, actor: str) -> int:
    """Add the memories of an export, from FILE or stdin.

    Those that are here, or were forgotten here, are left out. A line of your own needs only {"text": "..."}. If one
    is bad, nothing is imported. The limit is 100 MB. Read another's file first: its rules join your handoffs.

    $ ridgeline memory import ~/memories.jsonl
    """
    lines = read_input(file, MAX_IMPORT_BYTES, "the import")
    return invocation.run("memory", action="import_", lines=lines, actor=actor)


@click.command(cls=Command)
@flag("--dry-run", help="List what would change, and why.")
@flag("--undo", help="Take back what the last night changed, but for lessons.")
def night(invocation: Invocation, **options: Any) -> int:
    """Consolidate the memories now. The daemon does so at 05:00.

    It catches up on lessons, rechecks citations, merges duplicates, drops idle observations, shows sound claims on
    other branches and promotes what has been confirmed three times. It is refused while `guard G3` fails.

    $ ridgeline night --dry-run
    """
    return invocation.run("night", **options)
