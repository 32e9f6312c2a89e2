#!/usr/bin/env python
"""Times the preflight, the canary and the enforcing hook on a copy of a Python project, with and without a daemon.

Usage: scripts/bench_guards.py CORPUS
Exits 1 if the preflight or the canary takes a second or more with a warm daemon.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measuring import RIDGELINE, command, milliseconds, p50, p95, scratch_project

ROUNDS, SEALED, LIMIT_MS = 20, 100, 1000


def timed(name: str, action: Callable[[], object]) -> float:
    """Prints how long an action takes, and returns the median in milliseconds."""
    action()
    times = [milliseconds(action) for _ in range(ROUNDS)]
    print(f"{name}: p50 {p50(times):.0f} ms, p95 {p95(times):.0f} ms")
    return p50(times)


def denied_edit(root: Path, file: Path) -> None:
    """Sends the enforcing hook an edit that it must deny."""
    given = {"file_path": str(file), "content": f"{file.read_text('utf-8')}eval(text)\n"}
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "b",
        "cwd": str(root),
        "tool_name": "Write",
        "tool_input": given,
    }
    hook = [f"{RIDGELINE}-hook", "claude", "--enforce"]
    if "dangerous-call" not in subprocess.run(hook, input=json.dumps(event), capture_output=True, text=True).stdout:
        sys.exit("the hook did not deny the edit")


def main(corpus: Path) -> int:
    """Times each command, and returns the exit code."""
    with scratch_project(corpus) as root:
        there = "--root", root
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        files = sorted(root.rglob("*.py"), key=lambda file: -file.stat().st_size)
        edited = files[SEALED]
        (root / "conftest.py").touch()
        command("index", *there)
        command("seal", "--tests", *files[:SEALED], *there)
        command("remember", "The journal is not empty", *there)
        lines = len(edited.read_bytes().splitlines())
        print(f"{SEALED} files and the test configuration are sealed; the edited file has {lines} lines")
        actions = {
            "preflight": lambda: command("guard", *there),
            "canary": lambda: command("guard", "canary", *there),
            "enforcing hook": lambda: denied_edit(root, edited),
        }
        warm = [timed(f"{name}, warm daemon", action) for name, action in actions.items()]
        os.environ["RIDGELINE_NO_DAEMON"] = "1"
        for name, action in actions.items():
            timed(f"{name}, no daemon", action)
    return int(max(warm[:2]) >= LIMIT_MS)


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error}\n{error.stdout}{error.stderr}")
