"""Standard input and output for the command line: always UTF-8, whatever the locale."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..vaults.errors import BadInputError

_WORTH_A_BAR = 20


def at_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def say(text: str) -> None:
    sys.stdout.buffer.write(f"{text}\n".encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()


def warn(text: str) -> None:
    print(f"ridgeline: {text}", file=sys.stderr)


def read_stdin(limit: int, what: str) -> str:
    from ..layers.text.decoding import decode

    data = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(data) > limit:
        raise BadInputError(f"{what} is over the limit of {limit:,} bytes; send its first part")
    text = decode(data)
    return data.decode("utf-8", "replace") if text is None else text


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A function to report indexing to. The bar appears only on a terminal, and only for many files."""
    if not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        bars = []

        def report(done: int, total: int) -> None:
            if not bars and total >= _WORTH_A_BAR:
                from rich.console import Console
                from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

                columns = "Indexing", BarColumn(), MofNCompleteColumn(), "files", TimeRemainingColumn()
                bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
                bars.append((stack.enter_context(bar), bar.add_task("")))
            for bar, task in bars:
                bar.update(task, completed=done, total=total)

        yield report
