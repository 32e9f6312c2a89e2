"""The command line's input and output, always UTF-8, and the way from a command to the service and back."""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..daemon.outcome import Outcome
from ..vaults.errors import BadInputError, RidgelineError
from .transport import ServiceClient

# Standard input and output for the command line: always UTF-8, whatever the locale.

_MIN_FILES_FOR_BAR = 20
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def at_terminal() -> bool:
    """Whether both input and output are a terminal, as they are for a person.

    Codex can open a terminal of its own and type into it unseen by any hook, so one that it marks as its own is none.
    """
    if os.environ.get("CODEX_THREAD_ID"):
        return False
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def say(text: str) -> None:
    """Prints a line to standard output."""
    sys.stdout.buffer.write(f"{text}\n".encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()


def warn(text: str) -> None:
    """Prints a line to standard error, under our name."""
    print(f"ridgeline: {text}", file=sys.stderr)


def exit_code_of(command: Callable[[], int]) -> int:
    """Runs a command and returns its exit code. An error is one line on stderr."""
    try:
        return command()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except (RidgelineError, OSError) as error:
        from ..layers.text.display import one_line

        warn(one_line(str(error)))
        return error.exit_code if isinstance(error, RidgelineError) else 1


def read_stdin(limit: int, what: str) -> str:
    """The text of standard input, up to `limit` bytes. `what` names it in messages."""
    from ..layers.text.decoding import decode

    if sys.stdin and sys.stdin.isatty():
        warn(f"type {what}, then Ctrl-D on a line of its own")
    data = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(data) > limit:
        raise BadInputError(f"{what} is over the limit of {limit:,} bytes; send its first part")
    text = decode(data)
    return data.decode("utf-8", "replace") if text is None else text


@contextmanager
def progress_bar(doing: str = "Indexing", things: str = "files") -> Iterator[Callable[[int, int], None] | None]:
    """A function to report long work to. The bar appears only on a terminal, and only for many things."""
    if not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        bars = []

        def report(done: int, total: int) -> None:
            if not bars and total >= _MIN_FILES_FOR_BAR:
                from rich.console import Console
                from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

                columns = doing, BarColumn(), MofNCompleteColumn(), things, TimeRemainingColumn()
                bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
                bars.append((stack.enter_context(bar), bar.add_task("")))
            for bar, task in bars:
                bar.update(task, completed=done, total=total)

        yield report


# The way from a command to the service, and from its reply to the terminal.


class Invocation:
    """One run of a command: its project, its output format and its connection to the service."""

    def __init__(self, root: Path, as_json: bool, transport: ServiceClient) -> None:
        self.root = root
        self.as_json = as_json
        self.transport = transport

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """What every request from the command line carries."""
        fields = {"root": str(self.root), "format": "json" if self.as_json else "text", "terminal": at_terminal()}
        with suppress(OSError):
            fields["cwd"] = os.getcwd()
        return fields

    def ask(self, channel: str, bar: tuple[str, ...] = (), /, **fields: Any) -> Outcome:
        """Sends a request, showing notices, and progress under the words in `bar`. The caller prints the reply."""
        with progress_bar(*bar) as progress:
            outcome = self.transport.call(channel, {**self.fields, "notices": True, **fields}, progress)
        for notice in outcome.notices:
            warn(notice)
        return outcome

    def run(self, channel: str, **fields: Any) -> int:
        """Sends a request, prints the reply, and returns the exit code."""
        return show(self.ask(channel, **fields))

    def find(self, command: str, words: Sequence[str], **options: Any) -> int:
        """Runs `query`, `read`, `why`, `fold` or `refs`. Text gives the nearest answer to a miss; JSON is exact."""
        if command == "query":
            return self.run("query", text=" ".join(words), **options)
        action = command if self.as_json else "look"
        if command == "fold":
            return self.run("fold", action=action, path=words[0], **options)
        if command == "refs":
            literal, regex = options.pop("literal", ()), options.pop("regex", ())
            names = [*words, *literal, *regex]
            return self.run("refs", action=action, name=names, literal=bool(literal), regex=bool(regex), **options)
        if not self.as_json:
            options["view"] = "why" if command == "why" else "lines"
        return self.run("read", action=action, targets=words, **options)


def show(outcome: Outcome) -> int:
    """Prints a reply or its error, and returns the exit code."""
    if outcome.error:
        warn(outcome.error)
    elif outcome.output:
        say(outcome.output)
    return outcome.code
