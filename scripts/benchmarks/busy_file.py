#!/usr/bin/env python
"""Measures what a log that keeps growing costs the daemon's other work: queries, hooks and bytes written.

Usage: scripts/benchmarks/busy_file.py CORPUS QUESTIONS.jsonl...

A copy of the project gets an unignored log of 1.1 MB. The same questions are asked while it rests, and while it gains
a line every 50 ms. Bytes written are counted on Linux and Windows only. The exit code is 1 if a target is missed.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil
from measuring import RIDGELINE, Targets, ask, command, milliseconds, p50, questions_in, scratch_project, spread

from ridgeline.clients.transport import ServiceClient

LOG_LINES = 14_000
QUESTIONS = 30
HOOKS = 10
SETTLE_SECONDS = 3


class Figures(NamedTuple):
    """What one round of questions measured."""

    query_ms: float
    hooks_heard: int
    megabytes_a_second: float


def log_line(number: int) -> str:
    when = f"2024-05-01 12:00:{number % 60:02}"
    return f"{when} INFO worker-{number % 7} handled request {number:08} in {number % 90} ms, status 200\n"


def keep_writing(log: Path, stop: threading.Event) -> None:
    for number in count(LOG_LINES):
        if stop.wait(0.05):
            return
        with log.open("a") as opened:
            opened.write(log_line(number))


def hook_is_heard(root: Path, conversation: str, prompt: str) -> bool:
    event = {"hook_event_name": "UserPromptSubmit", "cwd": str(root), "session_id": conversation, "prompt": prompt}
    hook = [f"{RIDGELINE}-hook", "claude"]
    return bool(subprocess.run(hook, input=json.dumps(event).encode(), capture_output=True, check=True).stdout)


def bytes_written(daemon: psutil.Process) -> int:
    return daemon.io_counters().write_bytes if sys.platform != "darwin" else 0


def measure(title: str, transport: ServiceClient, root: Path, questions: list[str]) -> Figures:
    """Asks the questions a tenth of a second apart, then some of them as prompts, and prints the figures."""
    daemon = psutil.Process(json.loads(command("daemon", "status", "--json"))["pid"])
    time.sleep(SETTLE_SECONDS)
    began, written, processor = time.monotonic(), bytes_written(daemon), sum(daemon.cpu_times()[:2])
    times = []
    for text in questions:
        times.append(milliseconds(partial(ask, transport, root, text)))
        time.sleep(0.1)
    heard = sum(hook_is_heard(root, f"{title}-{number}", text) for number, text in enumerate(questions[:HOOKS]))
    seconds = time.monotonic() - began
    figures = Figures(p50(times), heard, (bytes_written(daemon) - written) / 1e6 / seconds)
    print(
        f"{title}: queries {spread(times)}; {heard} of {HOOKS} hooks added pointers; "
        f"{figures.megabytes_a_second:.2f} MB written a second; "
        f"{(sum(daemon.cpu_times()[:2]) - processor) / seconds:.0%} of a core"
    )
    return figures


def main(corpus: Path, sets: list[Path]) -> bool:
    questions = [text.partition("\n")[0] for text in questions_in(sets, corpus.name)][:QUESTIONS]
    if len(questions) < HOOKS:
        sys.exit(f"it takes at least {HOOKS} questions on {corpus.name}")
    with scratch_project(corpus) as root, closing(ServiceClient(daemon=True)) as transport:
        log = root / "server-output.txt"
        log.write_text("".join(map(log_line, range(LOG_LINES))))
        for text in questions:
            ask(transport, root, text)
        resting = measure("resting", transport, root, questions)
        stop = threading.Event()
        writer = threading.Thread(target=keep_writing, args=(log, stop))
        writer.start()
        try:
            growing = measure("growing", transport, root, questions)
        finally:
            stop.set()
            writer.join()
    targets = Targets()
    targets.at_most("a query's p50, times that at rest", growing.query_ms / resting.query_ms, 1.5)
    targets.at_most("hooks silenced", resting.hooks_heard - growing.hooks_heard, 0)
    targets.at_most("MB written a second", growing.megabytes_a_second, 0.1)
    return bool(targets.missed)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), list(map(Path, sys.argv[2:]))))
