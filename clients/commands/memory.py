"""The commands for memories: `remember`, `confirm`, `forget`, `memory` and `night`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from ...layers.text.display import one_line
from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_IMPORT_BYTES, MAX_REQUEST_BYTES
from ..terminal import at_terminal, read_stdin, say, warn
from ..user_files import read_input, write_output
from .common import Invocation, actor_option, common_options, complete_file, show

# The commands that store, validate, erase and list memories: `remember`, `confirm`, `forget` and `memory`.

_KINDS = click.Choice(["decision", "constraint", "gotcha", "fact", "lesson"], case_sensitive=False)
_FLAGS = click.Choice(
    ["stale", "conflict", "invariant", "shared", "withdrawn", "unmerged", "dream", "injection", "REM_MUTATED"],
    case_sensitive=False,
)


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--kind", type=_KINDS, help="A fact by default. A constraint typed at a terminal joins every handoff.")
@click.option(
    "--cite",
    "cites",
    metavar="TARGET",
    shell_complete=complete_file,
    multiple=True,
    help="PATH:START-END or PATH#Symbol that it is about.",
)
@click.option("--key", metavar="NAME", help="A newer memory with this key supersedes it.")
@click.option("--replaces", metavar="ID", help="Supersede that memory, and take over its kind and citations.")
@click.option("--share", is_flag=True, help="Also write it to .ridgeline/memories/, to commit for the team.")
@click.option("--dream", is_flag=True, help="An idea that nobody verified, returned only with --dreams.")
@actor_option
@common_options
def remember(invocation: Invocation, words: tuple[str, ...], **options: Any) -> int:
    """Store something for later queries, in every worktree.

    `-` reads TEXT from stdin, and `--` goes before one that starts with a dash. A memory is flagged stale when the
    code that it cites changes.

    \b
    Example:
      ridgeline remember "Retries stop at 3, as the gateway bans more" --kind decision --cite 'net/retry.py#cap'
    """
    text = read_stdin(MAX_REQUEST_BYTES, "the memory") if words == ("-",) else " ".join(words)
    return invocation.run("memory", action="remember", text=text, **options)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--receipt", "receipts", metavar="RECEIPT", multiple=True, help="run:COMMAND, symbol:PATH#NAME and so on."
)
@actor_option
@common_options
def confirm(invocation: Invocation, ids: tuple[str, ...], **options: Any) -> int:
    """Say that one or more memories still hold.

    A rule from `memory review` is kept. A stale memory is renewed: it then cites the code as it is now. With a receipt
    that holds, another actor's memory is also validated. Three validations in its first 30 days make it an invariant.
    Each actor counts once a day.

    \b
    Example:
      ridgeline confirm m3f9a2c1b7e --receipt 'run:pytest -q tests/test_retry.py'
    """
    return invocation.run("memory", action="confirm", id=" ".join(ids), **options)


@click.command()
@click.argument("id")
@actor_option
@common_options
def forget(invocation: Invocation, **options: Any) -> int:
    """Erase a memory's words from all of Ridgeline's state, for good.

    Its shared file is deleted. Other files of yours that hold the words are listed, and left as they are.

    \b
    Example:
      ridgeline forget m3f9a2c1b7e
    """
    return invocation.run("memory", action="forget", **options)


@click.group()
def memory() -> None:
    """List, review, share, export and import memories.

    \b
    Example:
      ridgeline memory list --flag stale
    """


@memory.command("list")
@click.option("--kind", type=_KINDS, help="Only this kind.")
@click.option("--flag", type=_FLAGS, help="Only those with this flag.")
@click.option("--since", metavar="WHEN", help="Only those stored since an ISO date, yesterday, or 12h, 3d or 2w ago.")
@click.option("--cites", metavar="TARGET", shell_complete=complete_file, help="Only those that cite this code.")
@click.option("--all", is_flag=True, help="With the history: superseded, merged, dropped and withdrawn ones.")
@click.option("--observations", is_flag=True, help="What hooks and handoffs left, in place of memories.")
@click.option("--limit", type=click.IntRange(1), help="Only so many of the newest.")
@common_options
def list_memories(invocation: Invocation, **options: Any) -> int:
    """List memories, newest first, with their citations checked.

    \b
    Example:
      ridgeline memory list --kind decision
    """
    return invocation.run("memory", action="listing", **options)


@memory.command()
@common_options
def review(invocation: Invocation) -> int:
    """Keep or drop what may be your rules, one key for each.

    They are what you told an agent without asking it to remember. Without a terminal they are listed, for `confirm`
    and `forget`.

    \b
    Example:
      ridgeline memory review
    """
    if invocation.as_json or not at_terminal():
        return invocation.run("memory", action="review")
    outcome = invocation.ask("memory", action="review", format="json")
    if outcome.error:
        return show(outcome)
    waiting, code = json.loads(outcome.output)["memories"], 0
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
@common_options
def share(invocation: Invocation, **options: Any) -> int:
    """Write a memory to .ridgeline/memories/, to commit for the team.

    Editing that file changes the memory, and committing its deletion withdraws the memory.

    \b
    Example:
      ridgeline memory share m3f9a2c1b7e
    """
    return invocation.run("memory", action="share", **options)


@memory.command()
@click.argument("file", default="-", shell_complete=complete_file)
@common_options
def export(invocation: Invocation, file: str) -> int:
    """Write every memory as JSON Lines, to FILE or stdout.

    Superseded and merged ones are included.

    \b
    Example:
      ridgeline memory export ~/memories.jsonl
    """
    outcome = invocation.ask("memory", action="export", format="json")
    if outcome.error:
        return show(outcome)
    exported = json.loads(outcome.output)
    lines, path = exported["lines"], Path(file)
    data = "".join(f"{line}\n" for line in lines).encode()
    for note in exported["notes"]:
        warn(note)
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
@click.argument("file", default="-", shell_complete=complete_file)
@actor_option
@common_options
def import_memories(invocation: Invocation, file: str, actor: str) -> int:
    """Add the memories of an export, from FILE or stdin.

    Those that are here, or were forgotten here, are left out.

    \b
    Example:
      ridgeline memory import ~/memories.jsonl
    """
    lines = read_input(file, MAX_IMPORT_BYTES, "the import")
    return invocation.run("memory", action="import_", lines=lines, actor=actor)


# The `night` command, which consolidates the memories now.


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would change, and why.")
@click.option("--undo", is_flag=True, help="Take back what the last night changed.")
@common_options
def night(invocation: Invocation, **options: Any) -> int:
    """Consolidate the memories now. The daemon does so at 05:00.

    It rechecks citations, merges duplicates, drops idle observations, grafts sound claims to other branches and
    promotes what has been confirmed three times.

    \b
    Example:
      ridgeline night --dry-run
    """
    return invocation.run("night", **options)
