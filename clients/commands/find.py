"""The commands that find and show code: `query`, `read`, `fold`, `refs`, `impact` and `why`."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from ...layers.text.display import one_line, to_json
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_CONTEXT_LINES, MAX_QUERY_BYTES, MAX_REPLY_BYTES, MAX_ROUNDS, MIN_REPLY_BYTES
from ..terminal import Invocation, say, warn
from .common import FILE, Command, flag, private_option, read_stdin, vault_option

_LONGEST_LINE = 7 * MAX_QUERY_BYTES  # JSON may spell one byte with six
_ENDLESS_LINE = 100_000_000
_LONGEST_ID = 100
_ADDED_BYTES = len('"id":,"ms":123456.78,')


def _scope_options(command: Callable[..., Any]) -> Callable[..., Any]:
    paths = "Only files that match. Repeat it or join globs by commas; one that starts with ! leaves files out."
    command = private_option(command)
    command = flag("--dreams", help="Include dreams: ideas that nobody verified.")(command)
    command = click.option("--path", "paths", metavar="GLOB", type=FILE, multiple=True, help=paths)(command)
    return click.option("--vault", "vaults", metavar="NAME", multiple=True, help="Only this one. Repeatable.")(command)


@click.command(cls=Command)
@click.argument("words", metavar="TEXT", nargs=-1)
@click.option("--budget", type=click.IntRange(MIN_REPLY_BYTES), default=MAX_REPLY_BYTES, help="Lower the cap on bytes.")
@click.option("--round", type=click.IntRange(1, MAX_ROUNDS), default=1, help="2 gives the next three pointers.")
@flag("--batch", help='Answer each {"id", "query"} line of stdin with a line of JSON.')
@_scope_options
def query(invocation: Invocation, words: tuple[str, ...], batch: bool, **options: Any) -> int:
    """Answer a question with at most three pointers.

    TEXT is a question, a symbol or a whole bug report, of up to 1 MB. `-` reads it from stdin, and `--` goes before one
    that starts with a dash. The answer has at most 2,048 bytes, and finding nothing is no error. Beside your own
    vaults, --vault takes memory, history (the commits) and conversations.

    JSON has `status` (ok, weak or none), `pointers` and `notes`. --batch adds `id` (up to 100 bytes) and `ms`, and
    looks for changed files once, at its start. A bad line gets `error`, the others are answered, and it exits 2.

    $ ridgeline query "where is the CSRF token rotated" --path 'src/**'
    """
    if batch == bool(words):
        raise click.UsageError("give a question, or --batch, but not both" if batch else "give a question")
    if batch:
        return _answer_lines(invocation, options)
    text = read_stdin(MAX_QUERY_BYTES, "the query") if words == ("-",) else " ".join(words)
    return invocation.run("query", text=text, **options)


@click.command(cls=Command)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True, type=FILE)
@vault_option
@private_option
def read(invocation: Invocation, targets: tuple[str, ...], **options: Any) -> int:
    """Show some lines or whole symbols, several at once.

    A TARGET is PATH:START-END, PATH#Symbol, FOLDER#Symbol or a bare name; or memory:ID, commit:SHA, work:ID or
    conversations:ID. A file's name will do for its PATH. Put VAULT: before a path in an attached vault. A near miss
    gets the nearest answer, except with --json.

    It takes up to 20 targets, and exits 1 if only some can be read. A function comes whole, and a class or a range up
    to 600 lines. Anything longer is cut, and ends with the target that continues it.

    $ ridgeline read src/auth.py:41-44 'src/tokens.py#new_token'
    """
    return invocation.find("read", targets, **options)


@click.command(cls=Command)
@click.argument("path", default=".", type=FILE)
@click.option("--tokens", type=click.IntRange(10), help="A budget. Default: none for a file, 1,000 for a folder.")
@click.option("--focus", metavar="TEXT", default="", help="What to keep when not everything fits.")
@vault_option
@private_option
def fold(invocation: Invocation, path: str, **options: Any) -> int:
    """Show a file's signatures without bodies, or a map of a folder.

    PATH is this folder by default. What does not fit is counted. Tokens are o200k_base's.

    $ ridgeline fold src/ --tokens 500 --focus "session expiry"
    """
    return invocation.find("fold", [path], **options)


@click.command(cls=Command)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--literal", metavar="TEXT", multiple=True, help="Find this exact text, such as an error message.")
@click.option("--regex", metavar="PATTERN", multiple=True, help="Find the lines that match, as grep -E does.")
@click.option("-C", "--context", type=click.IntRange(0, MAX_CONTEXT_LINES), default=0, help="Lines on either side.")
@flag("-i", "--ignore-case", help="Ignore letter case.")
@flag("--all", help="Lift the cap of 2,048 bytes.")
@_scope_options
def refs(invocation: Invocation, names: tuple[str, ...], **options: Any) -> int:
    """List where names are defined and used.

    A NAME is a word, as `grep -w` finds it, or Class.method or PATH#Symbol, which leave out other definitions' uses.
    Each of up to 20 gets 2,048 bytes, and more with -C; the lines that do not fit are counted by file.

    Names, --literal and --regex do not go together. After either option, further words are paths, as for grep. --regex
    also takes \\d, \\t, \\pL, (?: and (?i), but no backreference or lookaround, and stops after 10 seconds.

    $ ridgeline refs -C 2 Session.rotate new_token
    $ ridgeline refs --literal "token missing or incorrect"
    $ ridgeline refs -i --regex "retry_(count|limit)"
    """
    if (options["literal"] or options["regex"]) and all(map(os.path.exists, names)):  # grep's order: then the paths
        names, options["paths"] = (), (*options["paths"], *map(os.path.abspath, names))
    given = [texts for texts in (names, options["literal"], options["regex"]) if texts]
    if len(given) != 1:
        raise click.UsageError("give either a NAME or --literal TEXT or --regex PATTERN")
    if not all(given[0]):
        raise click.UsageError("give a name or a text that is not empty")
    return invocation.find("refs", names, **options)


@click.command(cls=Command)
@click.argument("targets", metavar="[TARGET]...", nargs=-1, type=FILE)
@flag("--tests", help="Print only the tests to run, all of them, one a line.")
@flag("--folders", help="Like --tests, but print their folders, as `go test` takes them.")
@click.option("--base", metavar="REF", help="Include the commits made since HEAD parted from this branch or commit.")
@private_option
def impact(invocation: Invocation, tests: bool, folders: bool, **options: Any) -> int:
    """Say what a change will touch: its callers, and the tests to run.

    A TARGET is a file, some lines or a symbol, as `read` takes it. Without one, it is the uncommitted change, and
    only then may --base be given. The reply stays within 2,048 bytes, and counts the rest. With --tests and --folders,
    notes go to stderr. What cannot be traced widens the list of tests, and a note says why.

    $ ridgeline impact django/middleware/csrf.py#rotate_token
    $ pytest $(ridgeline impact --tests --base main)
    """
    tests = tests or folders
    if not tests or invocation.as_json:
        return invocation.run("refs", action="impact", tests=tests, **options)
    reply = invocation.fetch("refs", action="impact", tests=True, **options)
    warn(*reply["notes"])  # on stderr, so that a test runner can take the rest
    paths = [_from_here(invocation, path) for path in reply["tests"]]
    if folders:
        paths = [os.path.dirname(path if path.startswith("../") else f"./{path}") for path in paths]
    for path in dict.fromkeys(paths):
        say(one_line(path))
    return 0


@click.command(cls=Command)
@click.argument("target", type=FILE)
@vault_option
@private_option
def why(invocation: Invocation, target: str, **options: Any) -> int:
    """Say why some code is as it is.

    It gives the memories that cite it, the approaches that handoffs rejected for it, what decision records and
    instruction files say of it, past work on it, and the commits that shaped it.

    A TARGET is a file, some lines or a symbol, as `read` takes it. The reply stays within 2,048 bytes.

    $ ridgeline why 'src/auth.py#Session.rotate'
    """
    return invocation.find("why", [target], **options)


def _from_here(invocation: Invocation, path: str) -> str:
    """A project's file as a program that starts in this folder must be given it. Outside the project it stays as is."""
    here = Path(invocation.fields.get("cwd", invocation.root))
    if here.is_relative_to(invocation.root) and (invocation.root / path).exists():
        path = Path(os.path.relpath(invocation.root / path, here)).as_posix()
    return f"./{path}" if path.startswith("-") else path


def _answer_lines(invocation: Invocation, options: dict[str, Any]) -> int:
    """Answers each line of stdin, and returns the worst exit code.

    A bad line gets a reply with `error`, the others are still answered, and the exit code tells of it.
    """
    invocation.fetch("query", action="warm")
    fields = {**invocation.fields, **options, "format": "json", "sweep": False}
    worst_code = 0
    for number, line in enumerate(_input_lines(), 1):
        if not line.strip() and len(line) <= _LONGEST_LINE:
            continue
        began, id_json = time.perf_counter(), "null"
        try:
            request = _parse_line(line)
            id_json = _id_as_json(request.get("id"))
            if not isinstance(request.get("query"), str):
                raise BadInputError('"query" must be a string')
            reserve = len(id_json.encode()) + _ADDED_BYTES
            output, code, error, _ = invocation.transport.call(
                "query", {**fields, "text": request["query"], "reserve": reserve}
            )
        except BadInputError as bad_input:
            output, code, error = "", bad_input.exit_code, str(bad_input)
        if error:
            warn(f"line {number}: {error}")
            output = to_json({"status": "none", "pointers": [], "notes": [], "error": error})
        say(f'{{"id":{id_json},"ms":{1000 * (time.perf_counter() - began):.2f},{output[1:]}')
        worst_code = max(worst_code, code)
    return worst_code


def _id_as_json(identifier: Any) -> str:
    try:
        json.dumps(identifier, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise BadInputError("the id cannot be written back as JSON; use a string") from error
    if len((written := to_json(identifier)).encode()) > _LONGEST_ID:
        raise BadInputError(f"the id is over {_LONGEST_ID} bytes")
    return written


def _input_lines() -> Iterator[bytes]:
    """The lines of stdin. An overlong one is cut just past the limit, so that it is refused before it ends."""
    while line := sys.stdin.buffer.readline(_LONGEST_LINE + 1):
        yield line
        rest, size = line, len(line)
        while len(rest) > _LONGEST_LINE and not rest.endswith(b"\n"):
            if size > _ENDLESS_LINE:
                raise BadInputError(f"a line has no end after {_ENDLESS_LINE:,} bytes; send one query on each line")
            rest = sys.stdin.buffer.readline(_LONGEST_LINE + 1)
            size += len(rest)


def _parse_line(line: bytes) -> dict[str, Any]:
    if len(line) > _LONGEST_LINE:
        raise BadInputError(f"the query is over the limit of {MAX_QUERY_BYTES:,} bytes")
    try:
        request = json.loads(line.decode("utf-8-sig", "replace"), strict=False, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"not JSON ({error})") from error
    if not isinstance(request, dict):
        raise BadInputError('expected an object such as {"id": 1, "query": "..."}')
    return request
