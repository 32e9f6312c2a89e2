"""The `run` command, which runs a program and records how it ended as a receipt."""

import errno
import functools
import json
import os
import select
import selectors
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import click

from ...daemon.outcome import Outcome
from ...vaults.errors import RidgelineError
from ..terminal import Invocation, warn
from .common import FILE, Command, actor_option

_TAIL_BYTES = 16_000
_POLL_SECONDS = 0.05
_CHUNK = 65_536
_CHUNKS_AFTER_EXIT = 64
_STDOUT, _STDERR = 1, 2
_NOT_EXECUTABLE, _NOT_FOUND = 126, 127


@click.command(
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    epilog="Exits as the command does, with 127 if it is not found, and 126 if it cannot be started.",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=FILE)
@actor_option
def run(invocation: Invocation, words: tuple[str, ...], actor: str) -> int:
    """Run a command, and record how it ended as a receipt.

    Its output, signals and exit code pass through, and it runs even if nothing can be recorded. While the files stay
    as they are, `run:COMMAND` then holds if it exited 0, and `fails:COMMAND` if not. It runs in this folder, or in
    --root if you are outside it. --json prints the record on stderr.

    A run that is interrupted, or during which files change, proves nothing. For a pipe, run `sh -c 'LINE'`.

    $ ridgeline run -- pytest -q
    """
    cwd = Path(os.path.realpath(invocation.fields.get("cwd", invocation.root)))
    elsewhere = None if cwd.is_relative_to(invocation.root) else invocation.root
    before = _ask(invocation, action="begin", format="text")
    try:
        finished = pass_through(words, elsewhere)
    except OSError as error:
        warn(f"cannot run {words[0]!r} ({error.strerror}){_remedy(words[0])}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    if not finished.interrupted:
        code = finished.code if finished.code >= 0 else 128 - finished.code
        ended = {"words": list(words), "exit_code": code, "output": finished.output, "cwd": str(elsewhere or cwd)}
        after = _ask(invocation, action="record", format="json", before=before.output, actor=actor, **ended)
        _report(after, invocation.as_json)
    invocation.transport.close()
    return _end_like(finished.code)


def _remedy(program: str) -> str:
    """What to write instead, if the name of a program that did not start looks like shell syntax."""
    if " " in program:
        return "; for a shell line, write: run -- sh -c 'LINE'"
    if "=" in program:
        return "; to set a variable, write: run -- env NAME=VALUE COMMAND"
    return ""


def _ask(invocation: Invocation, **fields: Any) -> Outcome:
    try:
        return invocation.transport.call("receipt", invocation.fields | fields)
    except (RidgelineError, OSError) as error:
        return Outcome(code=1, error=str(error))


def _report(outcome: Outcome, as_json: bool) -> None:
    """Says nothing when all is well, unless a person is watching."""
    if sys.stderr is None:
        return
    with suppress(OSError):
        if outcome.error:
            warn(f"not recorded: {outcome.error}")
        elif as_json:
            print(outcome.output, file=sys.stderr)
        else:
            recorded = json.loads(outcome.output)
            if recorded.get("problem"):
                warn(recorded["problem"])
            elif os.isatty(2):
                warn(f"recorded {recorded['receipt']}")


class Finished(NamedTuple):
    """How a command ended, and the end of what it printed."""

    code: int
    """Negative for death by a signal, as in `subprocess`."""
    output: str
    interrupted: bool
    """It was told to stop, or its reader left, so its exit code says nothing about the code."""


def pass_through(words: Sequence[str], cwd: Path | None) -> Finished:
    """Runs a command as if we were not in between, relaying its output and our signals.

    Raises OSError if it cannot be started.
    """
    if sys.platform == "win32":
        from ...guards.isolation import startable

        return Finished(subprocess.call(startable(words), cwd=cwd), "", False)
    while (spare := os.open(os.devnull, os.O_RDWR)) <= _STDERR:  # in place of a standard stream that is closed
        os.set_inheritable(spare, True)
    os.close(spare)
    targets = [_STDOUT] if os.path.sameopenfile(_STDOUT, _STDERR) else [_STDOUT, _STDERR]  # one pipe keeps their order
    ends = [_open_pipe(target) for target in targets]
    sources = {ours: target for (ours, _), target in zip(ends, targets, strict=True)}
    children: list[subprocess.Popen[bytes]] = []
    with _forward_signals(children) as received:
        try:
            children.append(_start(words, cwd, ends[0][1], ends[-1][1]))
        finally:
            for _, theirs in ends:
                os.close(theirs)
        for early in list(received):
            children[0].send_signal(early)
        output, undelivered = _relay_output(children[0], sources)
        code = children[0].wait()
    stopped = -code in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)
    return Finished(code, output, stopped or undelivered or any(map(_asks_to_stop, received)))


def _end_like(code: int) -> int:
    """Ends as the command did: returns its exit code, or dies of the signal that stopped it.

    A shell loop would go on after a plain exit.
    """
    if code < 0 and -code in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    return 128 - code if code < 0 else code


def _start(words: Sequence[str], cwd: Path | None, stdout: int, stderr: int) -> "subprocess.Popen[bytes]":
    """A script without a `#!` line goes to the shell, as it does when a shell starts it."""
    start = functools.partial(subprocess.Popen, cwd=cwd, stdout=stdout, stderr=stderr, close_fds=False)
    try:
        return start(words)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        return start(["/bin/sh", "-c", 'exec "$@"', "sh", *words])


def _asks_to_stop(number: int) -> bool:
    return number not in (signal.SIGUSR1, signal.SIGUSR2)


def _open_pipe(target: int) -> tuple[int, int]:
    """Our end and the command's. For a terminal it gets another, so that it keeps its colours and line buffering."""
    if not os.isatty(target):
        return os.pipe()
    import termios

    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(target))
    return ours, theirs


@contextmanager
def _forward_signals(children: "list[subprocess.Popen[bytes]]") -> Iterator[list[int]]:
    """Sends the signals that we get on to `children`, and yields the list of those received."""
    received: list[int] = []

    def forward(number: int, _frame: object) -> None:
        received.append(number)
        if not (number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()):  # then the command got it too
            for child in children:
                child.send_signal(number)

    forwarded = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    before = {each: signal.signal(each, forward) for each in forwarded if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    for descriptor in (0, _STDOUT, _STDERR):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


def _relay_output(child: "subprocess.Popen[bytes]", sources: dict[int, int]) -> tuple[str, bool]:
    """Copies the child's output to ours. Returns its end, and whether some could not be delivered."""
    tail, truncated, undelivered, rounds_left = b"", False, False, _CHUNKS_AFTER_EXIT
    with selectors.SelectSelector() as selector:
        for source in sources:
            selector.register(source, selectors.EVENT_READ)
        while selector.get_map() and rounds_left:
            exited = child.poll() is not None
            ready = selector.select(0 if exited else _POLL_SECONDS)
            if exited:
                rounds_left = rounds_left - 1 if ready else 0
            for key, _ in ready:
                data = _read(key.fd)
                truncated |= len(tail) + len(data) > _TAIL_BYTES
                tail = (tail + data)[-_TAIL_BYTES:]
                delivered = _write(sources[key.fd], data)
                undelivered |= not delivered
                if not (data and delivered):
                    selector.unregister(key.fd)
                    os.close(key.fd)
        for key in selector.get_map().values():  # something that it left running still writes
            with suppress(OSError):
                subprocess.Popen(["cat"], stdin=key.fd, stdout=sources[key.fd], stderr=subprocess.DEVNULL)
    return (tail.partition(b"\n")[2] if truncated else tail).decode("utf-8", "replace"), undelivered


def _read(source: int) -> bytes:
    try:
        return os.read(source, _CHUNK)
    except OSError:  # how a terminal says that its other end has closed
        return b""


def _write(target: int, data: bytes) -> bool:
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:
            select.select([], [target], [])
        except OSError:
            return False
    return True
