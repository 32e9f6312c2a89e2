"""The commands that find and show code: `query`, `read`, `fold` and `refs`."""

from collections.abc import Callable
from typing import Any

import click

from ...vaults.limits import MAX_QUERY_BYTES, MAX_REPLY_BYTES, MAX_ROUNDS, MIN_REPLY_BYTES
from ..terminal import read_stdin
from .common import Invocation, common_options, files, private_option

_vault_option = click.option("--vault", metavar="NAME", help="The vault that the path is in.")


def _scope_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = private_option(command)
    command = click.option("--dreams", is_flag=True, help="Include dreams: ideas that nobody verified.")(command)
    command = click.option(
        "--path", "paths", metavar="GLOB", shell_complete=files, multiple=True, help="Only files that match."
    )(command)
    return click.option("--vault", "vaults", metavar="NAME", multiple=True, help="Only this vault.")(command)


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1)
@click.option("--budget", type=click.IntRange(MIN_REPLY_BYTES), default=MAX_REPLY_BYTES, help="Lower the cap on bytes.")
@click.option("--round", type=click.IntRange(1, MAX_ROUNDS), default=1, help="2 gives the next three pointers.")
@click.option("--batch", is_flag=True, help='Answer each {"id", "query"} line of stdin with a line of JSON.')
@_scope_options
@common_options
def query(invocation: Invocation, words: tuple[str, ...], batch: bool, **options: Any) -> int:
    """Answer a question with at most three pointers.

    TEXT is plain text: a question, a symbol or a whole bug report. `-` reads it from stdin.

    \b
    Example:
      ridgeline query "where is the CSRF token rotated" --path 'src/**'
    """
    if batch == bool(words):
        raise click.UsageError("give a question, or --batch, but not both" if batch else "give a question")
    if batch:
        from .batch import answer_lines

        return answer_lines(invocation, options)
    text = read_stdin(MAX_QUERY_BYTES, "the query") if words == ("-",) else " ".join(words)
    return invocation.run("query", text=text, **options)


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True, shell_complete=files)
@_vault_option
@private_option
@common_options
def read(invocation: Invocation, **options: Any) -> int:
    """Show some lines, or a whole symbol.

    A TARGET is PATH:START-END, PATH#Symbol, or #Symbol where only one file defines it. Put VAULT: before a path in an
    attached vault.

    \b
    Example:
      ridgeline read src/auth.py:41-44 'src/tokens.py#new_token'
    """
    return invocation.run("read", **options)


@click.command()
@click.argument("path", default=".", shell_complete=files)
@click.option("--tokens", type=click.IntRange(10), help="A budget. Default: none for a file, 1,000 for a folder.")
@click.option("--focus", metavar="TEXT", default="", help="What to keep when not everything fits.")
@_vault_option
@private_option
@common_options
def fold(invocation: Invocation, **options: Any) -> int:
    """Show a file's signatures without bodies, or a map of a folder.

    \b
    Example:
      ridgeline fold src/ --tokens 500 --focus "session expiry"
    """
    return invocation.run("fold", **options)


@click.command()
@click.argument("name", required=False)
@click.option("--literal", metavar="TEXT", help="Find this exact text, such as an error message or a key.")
@click.option("--all", is_flag=True, help="Lift the cap of 2,048 bytes.")
@_scope_options
@common_options
def refs(invocation: Invocation, name: str | None, literal: str | None, **options: Any) -> int:
    """List where a name is defined and used.

    \b
    Example:
      ridgeline refs Session.rotate
      ridgeline refs --literal "token missing or incorrect"
    """
    if (name is None) == (literal is None):
        raise click.UsageError("give either a NAME or --literal TEXT")
    if not (name or literal):
        raise click.UsageError("give a name or a text that is not empty")
    return invocation.run("refs", name=name or literal, literal=literal is not None, **options)
