"""Carries a command's request to the service, and its reply to the terminal. All text is UTF-8, whatever the locale.

A warm `query` imports this and little else, so what only some commands need is imported where it is used.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

from ..daemon.outcome import Outcome
from ..vaults.errors import RidgelineError
from ..vaults.roots import find_root
from .transport import ServiceClient

_MIN_FILES_FOR_BAR = 20
_INTERRUPTED, _BROKEN_PIPE = 130, 141


class Invocation:
    """One run of a command: its project, its output format and its connection to the service. Use it in `with`."""

    def __init__(self, root: str | None, as_json: bool, transport: ServiceClient) -> None:
        self.root = find_root(root)
        self.as_json = as_json
        self.transport = transport
        self.fields = {"root": str(self.root), "format": "json" if as_json else "text", "terminal": at_terminal()}
        """What every request from the command line carries."""
        with suppress(OSError):
            self.fields["cwd"] = os.getcwd()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    def run(self, channel: str, **fields: Any) -> int:
        """Sends a request, prints the reply or its error, and returns the exit code."""
        outcome = self.ask(channel, **fields)
        if outcome.error:
            warn(outcome.error)
        elif outcome.output:
            say(outcome.output)
        return outcome.code

    def fetch(self, channel: str, **fields: Any) -> dict[str, Any]:
        """Sends a request, and returns the reply's fields for the command to work with. An error is raised."""
        return json.loads(self.ask(channel, **fields, format="json").reply())

    def ask(self, channel: str, bar: tuple[str, ...] = (), /, **fields: Any) -> Outcome:
        """Sends a request, showing notices, and progress under the words in `bar`. The caller prints the reply."""
        with _progress_bar(*bar) as progress:
            outcome = self.transport.call(channel, {**self.fields, "notices": True, **fields}, progress)
        warn(*outcome.notices)
        return outcome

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

    def show(self, text: str, /, **fields: Any) -> int:
        """Prints a result that the command made itself: its text or, with `--json`, its fields. Returns 0."""
        from ..layers.text.display import to_json

        say(to_json(fields) if self.as_json else text)
        return 0


def exit_code_of(command: Callable[[], int]) -> int:
    """Runs a command and returns its exit code. An error is one line on stderr."""
    try:
        return command()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except (RidgelineError, OSError) as error:
        warn(str(error))
        return error.exit_code if isinstance(error, RidgelineError) else 1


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


def warn(*texts: str) -> None:
    """Prints each text to standard error under our name, as one line that cannot steer a terminal."""
    for text in texts:
        from ..layers.text.display import one_line

        print(f"ridgeline: {one_line(text)}", file=sys.stderr)


@contextmanager
def _progress_bar(doing: str = "Indexing", things: str = "files") -> Iterator[Callable[[int, int], None] | None]:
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
