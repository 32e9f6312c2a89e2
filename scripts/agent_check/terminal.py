"""Runs a client in a pseudo-terminal, for what it does only there."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .isolation import require_isolation

Answers = Sequence[tuple[str, str]]
"""A question that may appear on the screen, and the keys to press then."""

_TERMINAL_QUERIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*)")
_BORDERS = re.compile("[\u2500-\u259f]")
_KEY_SECONDS = 1.5
"""Clients ignore keys that come at once after a question."""
_LAST_HOOK_SECONDS = 2


def run_in_terminal(
    command: list[str], folder: Path, environment: dict[str, str], answers: Answers, done: threading.Event, limit: float
) -> str:
    """Runs the command until `done` is set or `limit` seconds have passed, and gives what it showed."""
    require_isolation()
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    client = subprocess.Popen(["setsid", "--ctty", *command], cwd=folder, env=environment, **streams)
    os.close(theirs)
    shown, waiting, end = bytearray(), list(answers), time.monotonic() + limit
    try:
        with suppress(OSError):  # the client has closed the terminal
            while time.monotonic() < end:
                shown += _read(ours)
                waiting = [answer for answer in waiting if not _press_if_asked(ours, shown, *answer)]
                if done.is_set():
                    end = min(end, time.monotonic() + _LAST_HOOK_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(client.pid, signal.SIGKILL)
        client.wait()
        os.close(ours)
    return " ".join(_plain(shown).split())


def _read(terminal: int) -> bytes:
    if not select.select([terminal], [], [], 0.2)[0]:
        return b""
    data = os.read(terminal, 65536)
    for query, reply in _TERMINAL_QUERIES.items():
        if query in data:
            os.write(terminal, reply)
    return data


def _press_if_asked(terminal: int, shown: bytearray, question: str, keys: str) -> bool:
    """Clients move the cursor in place of printing spaces, so those are not compared."""
    if "".join(question.split()) not in "".join(_plain(shown).split()):
        return False
    for typed in filter(None, re.split("(\r)", keys)):  # an Enter that comes with the text counts as pasted
        until = time.monotonic() + _KEY_SECONDS
        while time.monotonic() < until:  # a client whose output is not read stalls, and then gets its keys all at once
            shown += _read(terminal)
        os.write(terminal, typed.encode())
    return True


def _plain(shown: bytearray) -> str:
    return _BORDERS.sub(" ", _ESCAPES.sub(b" ", shown).decode("utf-8", "replace"))
