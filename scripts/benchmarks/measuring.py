"""What the benchmarks share."""

import contextlib
import json
import os
import random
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

import psutil

from ridgeline.clients.transport import ServiceClient
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.vaults.index.schema import FIELD_MARK, Role

RIDGELINE = str(Path(sys.executable).with_name("ridgeline"))
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}

Call = Callable[..., str]


class Targets:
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


def command(*arguments: object) -> str:
    return subprocess.run([RIDGELINE, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def ask(transport: ServiceClient, root: Path, text: str) -> str:
    outcome = transport.call("query", {"root": str(root), "text": text})
    if outcome.error:
        sys.exit(f"a query failed: {outcome.error}")
    return outcome.output


@contextlib.contextmanager
def warm_daemon(root: Path) -> Iterator[ServiceClient]:
    """A new daemon, so that no question has been asked before. `warm` awaits what it would soon do unasked."""
    with contextlib.closing(ServiceClient(daemon=True)) as transport:
        transport.call("query", {"root": str(root), "action": "warm"})
        ask(transport, root, "a first question")
        time.sleep(3)  # the sweep that follows the start of watching
        yield transport
        if not json.loads(command("daemon", "status", "--json"))["running"]:
            sys.exit("the daemon did not run, so the answers came from this process")
    command("daemon", "stop")


@contextlib.contextmanager
def mcp_tools(root: Path) -> Iterator[Call]:
    """Starts an MCP server, and yields a function that calls one of its tools and returns the text."""
    with subprocess.Popen([RIDGELINE, "mcp"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        ids = count(1)

        def send(**message: object) -> dict:
            assert server.stdin and server.stdout
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"] if "id" in message else {}

        def call(tool: str, **arguments: object) -> str:
            result = send(id=next(ids), method="tools/call", params={"name": tool, "arguments": arguments})
            if result.get("isError"):
                sys.exit(f"{tool} failed: {result['content'][0]['text']}")
            return result["content"][0]["text"]

        send(id=0, method="initialize", params=HELLO)
        send(method="notifications/initialized")
        yield call


def git(root: Path, *arguments: str, stdin: bytes = b"") -> str:
    settings = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    done = subprocess.run(["git", *settings, *arguments], input=stdin, cwd=root, capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def central_symbol(root: Path) -> tuple[str, str]:
    """The file and name of the most mentioned symbol, of those that an indexed project defines only once."""
    pool = VaultPool(Path(os.environ["RIDGELINE_HOME"]))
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
