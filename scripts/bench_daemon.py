#!/usr/bin/env python
"""Measures the daemon, the MCP server and the hooks on a copy of a project, beside a bare Python start.

Usage: scripts/bench_daemon.py CORPUS QUESTIONS.jsonl...
"""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import anyio
import psutil
from mcp import Client, StdioServerParameters
from measuring import RIDGELINE, command, family_megabytes, milliseconds, p50, p95, questions_in, scratch_project

from ridgeline.clients.door import Door
from ridgeline.layers.machine import read_machine
from ridgeline.layers.vitals import Vitals

IDLE_SECONDS = 60


async def through_mcp(root: Path, questions: list[str]) -> tuple[list[float], str]:
    server = StdioServerParameters(command=RIDGELINE, args=["mcp"], cwd=root, env=dict(os.environ))
    async with Client(server) as client:
        times, first = [], ""
        for text in questions:
            began = time.perf_counter()
            result = await client.call_tool("query", {"text": text})
            times.append(1000 * (time.perf_counter() - began))
            first = first or getattr(result.content[0], "text", "")
        return times, first


def processes(root: Path, questions: list[str]) -> None:
    def run(*words: str, stdin: str = "") -> float:
        return milliseconds(
            lambda: subprocess.run(words, input=stdin.encode(), capture_output=True, cwd=root, check=True)
        )

    bare, asked, hooked = [], [], []
    for number, text in enumerate(questions):
        event = {"hook_event_name": "UserPromptSubmit", "cwd": str(root), "session_id": str(number), "prompt": text}
        bare.append(run(sys.executable, "-c", "pass"))
        asked.append(run(RIDGELINE, "query", text))
        hooked.append(run(f"{RIDGELINE}-hook", "claude", stdin=json.dumps(event)))
    print(f"bare Python: p50 {p50(bare):.1f} ms")
    for name, times in (("ridgeline query", asked), ("prompt hook", hooked)):
        print(f"{name}: p50 {p50(times):.1f} ms, {p50(times) / p50(bare):.1f} times a bare start")


def salience(root: Path, door: Door, files: list[Path]) -> None:
    event = {"root": str(root), "kind": "after", "tool": "edit", "conversation": "salience"}
    edits = [{**event, "paths": [str(file)], "text": file.read_text(errors="replace")[:20_000]} for file in files]
    times = [milliseconds(lambda edit=edit: door.call("event", edit)) for edit in edits]
    print(f"salience, with the socket and the files in play: p50 {p50(times):.1f} ms, p95 {p95(times):.1f} ms")


def saves(root: Path, door: Door, files: list[Path]) -> None:
    times = []
    for number, file in enumerate(files):
        name = f"freshly_saved_{number}"
        file.write_bytes(file.read_bytes() + f"\n\ndef {name}():\n    pass\n".encode())
        began = time.perf_counter()
        while name not in door.call("query", {"root": str(root), "text": name}).output:
            pass
        times.append(1000 * (time.perf_counter() - began))
    print(f"from a save to an answer with the new symbol: p50 {p50(times):.0f} ms, worst {max(times):.0f} ms")


def main(corpus: Path, sets: list[Path]) -> None:
    questions = [text.partition("\n")[0] for text in questions_in(sets, corpus.name) if not text.startswith("-")][:200]
    with scratch_project(corpus) as root, closing(Door(daemon=True)) as door:
        (first,), text = anyio.run(through_mcp, root, questions[:1])
        print(f"MCP during the first index: {first / 1000:.1f} s, {'partial' if 'partial' in text else 'complete'}")
        command("index", "--root", root)
        door.call("query", {"root": str(root), "action": "warm"})
        daemon = psutil.Process(json.loads(command("daemon", "status", "--json"))["pid"])
        times, _ = anyio.run(through_mcp, root, questions)
        print(f"MCP query round trip: p50 {p50(times):.1f} ms, p95 {p95(times):.1f} ms, n {len(times)}")
        processes(root, questions[:60])
        files = sorted(root.rglob("*.py"))
        salience(root, door, files[:: max(1, len(files) // 200)])
        saves(root, door, files[:: max(1, len(files) // 50)])
        vitals = Vitals(lambda: read_machine(root))
        print(f"pulse: p50 {p50([milliseconds(vitals.pulse) for _ in range(1000)]):.4f} ms, {len(vitals.packed)} bytes")
        command("fold", "--root", root)
        time.sleep(20)
        before = sum(daemon.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        print(f"idle CPU: {100 * (sum(daemon.cpu_times()[:2]) - before) / IDLE_SECONDS:.2f}%")
        alone = daemon.memory_info().rss / 1e6
        print(f"memory after all this and a fold: {alone:.0f} MB, {family_megabytes(daemon):.0f} MB with its worker")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
