"""Measures, on a copy of a Python project, where an agent would wait, and says which targets hold.

  cold      a query with no daemon, beside a bare start of Python
  lookups   `impact` on a central symbol, and `refs --regex` beside ripgrep
  large     `read` and `fold` of a file of 1.9 MB, beside one of 10 KB
  log       queries, hooks and bytes written while an unignored log of 1.1 MB gains a line every 50 ms
  busy      queries while many new files are indexed

Run it from an ordinary install: an editable one slows the start of every Python, which flatters the ratio to a bare
start. The exit code is 1 if a target is missed.
"""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple

import psutil
from measuring import (
    RIDGELINE,
    McpServer,
    Targets,
    admitted,
    argument_parser,
    ask,
    bare_start,
    central_symbol,
    command,
    cpu_seconds,
    milliseconds,
    p50,
    prompt_hook,
    running_daemon,
    scratch_project,
    spread,
    titles_in,
    warm_daemon,
    whole_process,
)

from ridgeline.clients.transport import ServiceClient

PARTS = ("cold", "lookups", "large", "log", "busy")
LOG_LINES, LOG_QUESTIONS, LOG_HOOKS = 14_000, 30, 10
SETTLE_SECONDS = 3
LARGE_BYTES, SMALL_BYTES = 1_900_000, 10_000
REPEATS = 15
PAUSE_SECONDS = 0.3
"""Between two calls of an agent."""


def cold_starts(root: Path, titles: Sequence[str], targets: Targets) -> None:
    """`query --no-daemon` in turn with a Python that does nothing."""
    bare, asked = [], []
    for text in titles[:REPEATS]:
        bare.append(bare_start())
        asked.append(whole_process(RIDGELINE, "query", "--no-daemon", "--root", root, text))
    print(f"query --no-daemon: {spread(asked)}; bare Python: {spread(bare)}")
    targets.at_most("p50, times a bare start", p50(asked) / p50(bare), 25)


def lookups(root: Path, targets: Targets) -> None:
    """`impact` on a central symbol, and `refs --regex` in turn with ripgrep, as commands with a daemon."""
    file, name = central_symbol(root)
    ours, theirs = [], []
    with warm_daemon(root):
        times = [whole_process(RIDGELINE, "impact", "--root", root, f"{file}#{name}") for _ in range(5)]
        for pattern in (rf"\w+[ .]{name}\b", r"(error|warning):? \w+", r"[a-z]+_[a-z]{9}") * 5:
            ours.append(whole_process(RIDGELINE, "refs", "--root", root, "--regex", pattern))
            theirs.append(whole_process("rg", "--line-number", pattern, root))
    print(f"impact {file}#{name}: p50 {p50(times):.0f} ms, the first {times[0]:.0f} ms")
    targets.at_most("p50 in seconds", p50(times) / 1000, 1)
    print(f"refs --regex: {spread(ours)}; ripgrep: {spread(theirs)}")
    targets.at_most("p50, times ripgrep's", p50(ours) / p50(theirs), 2)


def large_file(root: Path, targets: Targets) -> None:
    """`read` and `fold` of two files that are made of the project's Python code, in a project of their own."""
    folder = root.with_name("large")
    folder.mkdir()
    for name, size in (("small.py", SMALL_BYTES), ("large.py", LARGE_BYTES)):
        (folder / name).write_bytes(_python_code(root, size))
    command("index", "--no-daemon", "--root", folder)

    def compare(what: str, measure: Callable[[str, int], float], *, limit: float | None = 2) -> None:
        small, large = zip(*((measure("small.py", n), measure("large.py", n)) for n in range(REPEATS)), strict=True)
        print(f"{what}: p50 {p50(large):.1f} ms for the large file, {p50(small):.1f} ms for the small one")
        if limit:
            targets.at_most("times the small one's", p50(large) / p50(small), limit)

    alone = "--no-daemon", "--root", folder
    compare("read --no-daemon", lambda name, _: whole_process(RIDGELINE, "read", *alone, f"{name}:100-102"))
    compare("fold --no-daemon", lambda name, _: whole_process(RIDGELINE, "fold", *alone, "--tokens", 1000, name))
    with warm_daemon(folder), McpServer(folder) as mcp:
        compare("read by MCP", lambda name, n: milliseconds(lambda: mcp.call("read", target=f"{name}:{n + 1}-{n + 3}")))
        compare("fold by MCP", lambda name, _: milliseconds(lambda: mcp.call("read", target=name)))
        compare(
            "fold by MCP, each time with a new focus",
            lambda name, n: milliseconds(lambda: mcp.call("read", target=name, focus=f"model {n}")),
            limit=None,  # it weighs every definition, so it grows with the file
        )


def _python_code(root: Path, size: int) -> bytes:
    """Whole files, one after the other, as many as fit in `size` bytes."""
    code = b""
    for file in sorted(root.rglob("*.py")):
        if len(code) + file.stat().st_size <= size:
            code += file.read_bytes()
    if len(code) < 0.95 * size:
        sys.exit(f"the corpus has under {size:,} bytes of Python")
    return code


def growing_log(root: Path, titles: Sequence[str], targets: Targets) -> None:
    """The same questions while a log rests, and while it grows."""
    log, questions, stop = root / "server-output.txt", list(titles[:LOG_QUESTIONS]), threading.Event()
    log.write_text("".join(map(_log_line, range(LOG_LINES))))
    writer = threading.Thread(target=_keep_writing, args=(log, stop))
    with warm_daemon(root) as transport:
        for text in questions:
            ask(transport, root, text)
        resting = _round("resting", transport, root, questions)
        writer.start()
        try:
            growing = _round("growing", transport, root, questions)
        finally:
            stop.set()
            writer.join()
    log.unlink()
    targets.at_most("a query's p50, times that at rest", growing.query_ms / resting.query_ms, 1.5)
    targets.at_most("hooks silenced", resting.hooks_heard - growing.hooks_heard, 0)
    targets.at_most("MB written a second", growing.megabytes_a_second, 0.1)


class _Figures(NamedTuple):
    """What one round of questions measured."""

    query_ms: float
    hooks_heard: int
    megabytes_a_second: float


def _log_line(number: int) -> str:
    when = f"2024-05-01 12:00:{number % 60:02}"
    return f"{when} INFO worker-{number % 7} handled request {number:08} in {number % 90} ms, status 200\n"


def _keep_writing(log: Path, stop: threading.Event) -> None:
    for number in count(LOG_LINES):
        if stop.wait(0.05):
            return
        with log.open("a") as opened:
            opened.write(_log_line(number))


def _bytes_written(daemon: psutil.Process) -> int:
    """macOS does not count them."""
    return daemon.io_counters().write_bytes if sys.platform != "darwin" else 0


def _round(title: str, transport: ServiceClient, root: Path, questions: list[str]) -> _Figures:
    """Asks the questions a tenth of a second apart, then some of them as prompts, and prints the figures."""
    daemon = running_daemon()
    time.sleep(SETTLE_SECONDS)
    began, written, processor = time.monotonic(), _bytes_written(daemon), cpu_seconds(daemon)
    times = []
    for text in questions:
        times.append(milliseconds(partial(ask, transport, root, text)))
        time.sleep(0.1)
    heard = sum(bool(prompt_hook(root, f"{title}-{number}", text)) for number, text in enumerate(questions[:LOG_HOOKS]))
    seconds = time.monotonic() - began
    figures = _Figures(p50(times), heard, (_bytes_written(daemon) - written) / 1e6 / seconds)
    print(
        f"{title}: queries {spread(times)}; {heard} of {LOG_HOOKS} hooks added pointers; "
        f"{figures.megabytes_a_second:.2f} MB written a second; "
        f"{(cpu_seconds(daemon) - processor) / seconds:.0%} of a core"
    )
    return figures


def while_indexing(root: Path, titles: Sequence[str], new_files: int, targets: Targets) -> None:
    """The same questions to two new daemons: one is left alone, and one is given many new files at once."""
    staged = root.with_name("staged")
    files = admitted(root)
    for number in range(new_files):
        file = files[number % len(files)]
        copy = staged / str(number // len(files)) / file.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)

    def paced(mcp: McpServer, texts: Iterator[str]) -> Iterator[tuple[float, str]]:
        for text in texts:
            time.sleep(PAUSE_SECONDS)
            began = time.perf_counter()
            reply = mcp.call("query", text=text)
            yield 1000 * (time.perf_counter() - began), reply

    with warm_daemon(root), McpServer(root) as mcp:
        quiet = [elapsed for elapsed, _ in paced(mcp, iter(titles))]
    busy = []
    with warm_daemon(root), McpServer(root) as mcp:
        staged.rename(root / "new")
        for elapsed, reply in paced(mcp, cycle(titles)):
            busy.append(elapsed)
            if "the index is partial" not in reply:
                break
    if len(busy) < REPEATS:
        sys.exit("the new files were indexed too quickly to measure; raise --new-files")
    print(f"an MCP query, quiet: {spread(quiet)}")
    print(f"while {new_files:,} new files are indexed: {spread(busy)}, worst {max(busy):.0f} ms")
    targets.at_most("p50, times a quiet call's", p50(busy) / p50(quiet), 3)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", type=Path, nargs="+", help="JSON Lines of questions, whose first lines are asked")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure this part; the default is all of them")
    parser.add_argument("--new-files", type=int, default=20_000, help="how many files the part `busy` adds")
    arguments = parser.parse_args()
    titles, parts, targets = titles_in(arguments.sets, arguments.corpus.name), arguments.only or PARTS, Targets()
    if len(titles) < LOG_HOOKS:
        parser.error(f"it takes at least {LOG_HOOKS} questions on {arguments.corpus.name}")
    with scratch_project(arguments.corpus) as root:
        if set(parts) != {"large"}:
            command("index", "--no-daemon", "--force", "--root", root)
        if "cold" in parts:
            cold_starts(root, titles, targets)
        if "lookups" in parts:
            lookups(root, targets)
        if "large" in parts:
            large_file(root, targets)
        if "log" in parts:
            growing_log(root, titles, targets)
        if "busy" in parts:  # last, since its files stay
            while_indexing(root, titles, arguments.new_files, targets)
    return bool(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
