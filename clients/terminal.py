"""Standard input and output for the command line: always UTF-8, whatever the locale."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..vaults.errors import BadInputError, RidgelineError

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
        from ..layers.text.escapes import one_line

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
