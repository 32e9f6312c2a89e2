"""What the commands share: the options that all take, and the reading and writing of files that a user names."""

import inspect
import os
import stat
import sys
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from ...vaults.errors import BadInputError
from ..terminal import Invocation, warn
from ..transport import ServiceClient

_EXIT_CODES = "Exits 0 when done, 1 if refused or a check failed, 2 for bad usage or input."


class _Completed(click.types.StringParamType):
    """Text that the shell completes as a path. `click.Path` would look for it, and from the current folder only."""

    def __init__(self, kind: str) -> None:
        self.name = kind

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type=self.name)]


FILE, FOLDER = _Completed("file"), _Completed("dir")

flag = partial(click.option, is_flag=True)
private_option = flag("--private", help="Show private files too. It works only at a terminal.")
actor_option = click.option("--actor", metavar="NAME", default="user", help="Whom to record. Default: user.")
vault_option = click.option("--vault", metavar="NAME", help="The vault that the path is in.")


class WithExample(click.Command):
    """A command whose docstring ends with an example, each line of it after `$ `. Its help shows those unwrapped."""

    def __init__(self, name: str, *, help: str | None, **attributes: Any) -> None:
        text, _, example = inspect.cleandoc(help or "").partition("\n\n$ ")  # `python -OO` drops docstrings
        lines = textwrap.indent(example.replace("\n$ ", "\n"), "  ")
        super().__init__(name, help=f"{text}\n\n\b\nExample:\n{lines}", **attributes)


class Command(WithExample):
    """A command on a project. It takes `--root`, `--json` and `--no-daemon`, and its function an `Invocation` first."""

    def __init__(self, name: str, callback: Callable[..., int], **attributes: Any) -> None:
        def invoke(root: str | None, as_json: bool, no_daemon: bool, **options: Any) -> int:
            with Invocation(root, as_json, ServiceClient(daemon=not no_daemon)) as invocation:
                return callback(invocation, **options)

        super().__init__(name, callback=invoke, **{"epilog": _EXIT_CODES, **attributes})
        self.params += [
            click.Option(["--root"], type=FOLDER, help="The project. Default: the git top level, else this folder."),
            click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."),
            click.Option(["--no-daemon"], is_flag=True, help="Work in this process. Also RIDGELINE_NO_DAEMON=1."),
        ]


class Group(WithExample, click.Group):
    """A group whose subcommands are each a `Command`."""

    command_class = Command


def read_stdin(limit: int, what: str) -> str:
    """The text of standard input, up to `limit` bytes. `what` names it in messages."""
    from ...layers.text.decoding import decode

    if sys.stdin and sys.stdin.isatty():
        warn(f"type {what}, then Ctrl-D on a line of its own")
    data = within(limit, sys.stdin.buffer.read, what, "send its first part") if sys.stdin else b""
    text = decode(data)
    return data.decode("utf-8", "replace") if text is None else text


def read_input(source: str, limit: int, what: str) -> str:
    """The text of a file in any encoding, or of stdin for `-`."""
    from ...layers.text.decoding import decode

    if source == "-":
        return read_stdin(limit, what)
    try:
        with open(source, "rb") as file:
            data = within(limit, file.read, what, f"shorten {source}")
    except OSError as error:
        raise BadInputError(f"{source} cannot be read ({error.strerror}); name a file, or `-` for stdin") from error
    if (text := decode(data)) is None:
        raise BadInputError(f"{source} is not text; save it as UTF-8")
    return text


def within(limit: int, read: Callable[[int], bytes], what: str, remedy: str) -> bytes:
    """All that `read` gives. More than `limit` bytes are refused without being read."""
    if len(data := read(limit + 1)) > limit:
        raise BadInputError(f"{what} is over the limit of {limit:,} bytes; {remedy}")
    return data


def write_output(path: Path, data: bytes) -> None:
    """Writes a file whole or not at all. A link stays a link, and a file keeps its permissions."""
    from ...vaults.state import write_atomically

    try:
        mode = path.stat().st_mode if path.exists() else None
        if mode is not None and not stat.S_ISREG(mode):  # such as /dev/stdout, which must not be replaced
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        write_atomically(target, data, 0o666 if mode is None else stat.S_IMODE(mode))
        if mode is not None:
            target.chmod(stat.S_IMODE(mode))
    except OSError as error:
        raise BadInputError(f"{path} cannot be written ({error.strerror}); name another file") from error
