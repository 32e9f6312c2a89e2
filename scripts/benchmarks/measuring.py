"""What the benchmarks share: a scratch project, ways to reach Ridgeline in it, clocks, and targets."""

import argparse
import contextlib
import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from ridgeline.clients.transport import ServiceClient
from ridgeline.daemon.server.launch import recorded_process
from ridgeline.daemon.service import Service
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.vaults.index.schema import FIELD_MARK, Role
from ridgeline.vaults.state import state_home

RIDGELINE = str(Path(sys.executable).with_name("ridgeline"))
_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser whose help is the script's docstring, as it is laid out."""
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


class Targets:
    """Prints whether each figure is within its limit, and counts those that are not."""

    def __init__(self) -> None:
        self.missed = 0

    def at_most(self, what: str, value: float, limit: float) -> None:
        self.missed += value > limit
        print(f"  {'MISSED' if value > limit else 'holds '} {what}: {value:.2f}, at most {limit:g}")


@contextlib.contextmanager
def scratch_project(corpus: Path | None) -> Iterator[Path]:
    """A copy of `corpus` to edit, with a home and a state folder of its own. Its daemon is stopped afterwards."""
    with tempfile.TemporaryDirectory(prefix="ridgeline-bench-") as folder:
        for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "COPILOT", "XDG_"))]:
            del os.environ[name]  # they would lead to the real agents' files
        os.environ |= {"HOME": folder, "RIDGELINE_HOME": f"{folder}/state"}
        os.environ.pop("RIDGELINE_NO_DAEMON", None)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        root = Path(folder, "project").resolve()
        if corpus:
            shutil.copytree(corpus, root, symlinks=True)
        root.mkdir(exist_ok=True)
        try:
            yield root
        finally:
            command("daemon", "stop")


def run(*words: object, stdin: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a program, which must succeed."""
    line = list(map(str, words))
    done = subprocess.run(line, input=stdin, capture_output=True, encoding="utf-8", errors="replace", **options)
    if done.returncode:
        sys.exit(f"{shlex.join(line)} failed:\n{done.stdout}{done.stderr}")
    return done


def command(*arguments: object) -> str:
    return run(RIDGELINE, *arguments).stdout


def prompt_hook(root: Path, conversation: str, prompt: str) -> str:
    """What the hook adds to a prompt in Claude Code."""
    event = {"hook_event_name": "UserPromptSubmit", "cwd": str(root), "session_id": conversation, "prompt": prompt}
    return run(f"{RIDGELINE}-hook", "claude", stdin=json.dumps(event)).stdout


def request(transport: ServiceClient | Service, root: Path, channel: str, **fields: object) -> str:
    """The reply to a request, which must succeed."""
    outcome = transport.call(channel, {"root": str(root), **fields})
    if outcome.error:
        sys.exit(f"{channel} failed: {outcome.error}")
    return outcome.output


def ask(transport: ServiceClient, root: Path, text: str) -> str:
    return request(transport, root, "query", text=text)


def running_daemon() -> psutil.Process:
    if not (daemon := recorded_process(state_home())):
        sys.exit("the daemon did not run, so the answers came from this process")
    return daemon


@contextlib.contextmanager
def warm_daemon(root: Path) -> Iterator[ServiceClient]:
    """A new daemon, so that no question has been asked before. `warm` awaits what it would soon do unasked."""
    with contextlib.closing(ServiceClient(daemon=True)) as transport:
        request(transport, root, "query", action="warm")
        ask(transport, root, "a first question")
        time.sleep(3)  # the sweep that follows the start of watching
        yield transport
        running_daemon()
    command("daemon", "stop")


class McpServer:
    """Talks to a new MCP server as a client does."""

    def __init__(self, root: Path) -> None:
        self.process = psutil.Popen([RIDGELINE, "mcp"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids = count()
        self.request("initialize", **_HELLO)
        self._send(method="notifications/initialized")

    def request(self, method: str, **params: object) -> dict[str, Any]:
        self._send(id=next(self._ids), method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool: str, **arguments: object) -> str:
        """The text that a tool gives. It must succeed."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            sys.exit(f"{tool} failed: {result['content'][0]['text']}")
        return result["content"][0]["text"]

    def __enter__(self) -> "McpServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def _send(self, **message: object) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def git(root: Path, *arguments: str, stdin: str = "") -> str:
    settings = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    return run("git", *settings, *arguments, stdin=stdin, cwd=root).stdout


def commit_all(root: Path) -> None:
    """Makes a repository of a folder if it is none, and commits what it holds."""
    for words in (["init"], ["add", "-A"], ["commit", "--allow-empty", "-m", "Start"]):
        git(root, *words)


def central_symbol(root: Path) -> tuple[str, str]:
    """The file and name of the most mentioned symbol, of those that an indexed project defines only once."""
    pool = VaultPool(state_home())
    with contextlib.closing(pool), contextlib.closing(pool.vault(root).reader()) as reader:
        files = list(reader.files_after(0))
        mentions = Counter(name for (row,) in reader.db.execute("SELECT mentions FROM chunks") for name in row.split())
    defined = Counter(name for file in files for name in file.defines.replace(FIELD_MARK, "").split())
    sources = (file for file in files if file.role == Role.SOURCE)
    places = [(file.path, name) for file in sources for name in file.symbols.split() if defined[name] == 1]
    return max(places, key=lambda place: mentions[place[1]])


def admitted(root: Path) -> list[Path]:
    return [root / path for path in json.loads(command("index", "--dry-run", "--json", "--root", root))["paths"]]


def edit(file: Path) -> str:
    """Adds a name that no other file holds, nor any part of. It can be spoken, or it might be taken for a secret."""
    name = "".join(random.choice("bdlmnrst") + random.choice("aeio") for _ in range(6))
    file.write_bytes(file.read_bytes() + f"\n{name} = 1\n".encode())
    return name


def saves(transport: ServiceClient, root: Path, files: Sequence[Path]) -> list[float]:
    """From the end of a write to the end of an answer that holds what was written."""
    times = []
    for file in files:
        name, began = edit(file), time.perf_counter()
        if name not in ask(transport, root, name):
            sys.exit(f"the answer after saving {file} was stale")
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.1)
    return times


def rows_of(file: Path) -> list[dict[str, Any]]:
    """The rows of a JSON Lines file."""
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line.strip()]


def questions_in(sets: Sequence[Path], corpus: str) -> list[str]:
    """From JSON Lines with `query` and, optionally, `corpus`."""
    return [row["query"] for file in sets for row in rows_of(file) if row.get("corpus", corpus) == corpus]


def titles_in(sets: Sequence[Path], corpus: str) -> list[str]:
    """The first line of each question, but for those that a command would take for an option."""
    titles = (text.strip().partition("\n")[0] for text in questions_in(sets, corpus))
    return [title for title in titles if not title.startswith("-")]


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def whole_process(*words: object) -> float:
    """The milliseconds from a program's start to its end."""
    return milliseconds(lambda: run(*words))


def bare_start() -> float:
    """The milliseconds of a Python that does nothing."""
    return whole_process(sys.executable, "-c", "pass")


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def p50(times: Sequence[float]) -> float:
    return statistics.median(times)


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def spread(times: Sequence[float]) -> str:
    return f"p50 {p50(times):.1f} ms, p95 {p95(times):.1f} ms, n {len(times)}"


def family_megabytes(process: psutil.Process) -> float:
    """The resident memory of a process and all below it."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
    return total / 1e6
