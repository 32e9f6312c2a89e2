"""What the benchmarks of the daemon and of speed share."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil

RIDGELINE = str(Path(sys.executable).with_name("ridgeline"))


@contextlib.contextmanager
def scratch_project(corpus: Path | None) -> Iterator[Path]:
    """A copy of `corpus` to edit, with a state folder of its own. Its daemon is stopped afterwards."""
    with tempfile.TemporaryDirectory(prefix="ridgeline-bench-") as folder:
        os.environ["RIDGELINE_HOME"] = f"{folder}/state"
        os.environ.pop("RIDGELINE_NO_DAEMON", None)
        root = Path(folder, "project").resolve()
        if corpus:
            shutil.copytree(corpus, root, symlinks=True)
        root.mkdir(exist_ok=True)
        try:
            yield root
        finally:
            command("daemon", "stop")


def command(*arguments: object) -> str:
    return subprocess.run([RIDGELINE, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def questions_in(files: Sequence[Path], corpus: str) -> list[str]:
    """From JSON Lines with `query` and, optionally, `corpus`."""
    rows = (json.loads(line) for file in files for line in file.read_text().splitlines() if line.strip())
    return [row["query"] for row in rows if row.get("corpus", corpus) == corpus]


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def p50(times: Sequence[float]) -> float:
    return statistics.median(times)


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def family_megabytes(process: psutil.Process) -> float:
    """The resident memory of a process and all below it."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
    return total / 1e6
