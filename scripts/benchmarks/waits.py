"""The parts of speed.py on where an agent would wait: cold starts, lookups, large files, a busy index."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

from measuring import (
    RIDGELINE,
    Call,
    Targets,
    admitted,
    central_symbol,
    command,
    mcp_tools,
    milliseconds,
    p50,
    spread,
    warm_daemon,
)

LARGE_BYTES, SMALL_BYTES = 1_900_000, 10_000
REPEATS = 15
PAUSE_SECONDS = 0.3
"""Between two calls of an agent."""


def whole_process(*words: object) -> float:
    """The milliseconds from a program's start to its end."""
    return milliseconds(lambda: subprocess.run(list(map(str, words)), capture_output=True, check=True))


def cold_starts(root: Path, titles: Sequence[str], targets: Targets) -> None:
    """`query --no-daemon` in turn with a Python that does nothing."""
    bare, asked = [], []
    for text in [title for title in titles if not title.startswith("-")][:REPEATS]:
        bare.append(whole_process(sys.executable, "-c", "pass"))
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
    with warm_daemon(folder), mcp_tools(folder) as call:
        compare("read by MCP", lambda name, n: milliseconds(lambda: call("read", target=f"{name}:{n + 1}-{n + 3}")))
        compare("fold by MCP", lambda name, _: milliseconds(lambda: call("read", target=name)))
        compare(
            "fold by MCP, each time with a new focus",
            lambda name, n: milliseconds(lambda: call("read", target=name, focus=f"model {n}")),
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


def while_indexing(root: Path, titles: Sequence[str], new_files: int, targets: Targets) -> None:
    """The same questions to two new daemons: one is left alone, and one is given many new files at once."""
    staged = root.with_name("staged")
    files = admitted(root)
    for number in range(new_files):
        file = files[number % len(files)]
        copy = staged / str(number // len(files)) / file.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)

    def paced(call: Call, texts: Iterator[str]) -> Iterator[tuple[float, str]]:
        for text in texts:
            time.sleep(PAUSE_SECONDS)
            began = time.perf_counter()
            reply = call("query", text=text)
            yield 1000 * (time.perf_counter() - began), reply

    with warm_daemon(root), mcp_tools(root) as call:
        quiet = [elapsed for elapsed, _ in paced(call, iter(titles))]
    busy = []
    with warm_daemon(root), mcp_tools(root) as call:
        staged.rename(root / "new")
        for elapsed, reply in paced(call, cycle(titles)):
            busy.append(elapsed)
            if "the index is partial" not in reply:
                break
    if len(busy) < REPEATS:
        sys.exit("the new files were indexed too quickly to measure; raise --new-files")
    print(f"an MCP query, quiet: {spread(quiet)}")
    print(f"while {new_files:,} new files are indexed: {spread(busy)}, worst {max(busy):.0f} ms")
    targets.at_most("p50, times a quiet call's", p50(busy) / p50(quiet), 3)
