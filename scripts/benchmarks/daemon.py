"""Measures the daemon, the MCP server and the hooks on a copy of a project, and says which targets hold.

Without questions it measures only the start of the MCP server.
Run it from an ordinary install: an editable one slows the start of every Python, which flatters the ratios to a bare
start. The exit code is 1 if a target is missed.
"""

import os
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from measuring import (
    RIDGELINE,
    McpServer,
    Targets,
    argument_parser,
    bare_start,
    command,
    cpu_seconds,
    family_megabytes,
    milliseconds,
    p50,
    prompt_hook,
    request,
    running_daemon,
    saves,
    scratch_project,
    spread,
    titles_in,
    whole_process,
)

from ridgeline.clients.transport import ServiceClient
from ridgeline.layers.upkeep.vitals import Vitals, read_machine

IDLE_SECONDS = 60
STARTS = 15


def until_tools_are_listed(root: Path) -> tuple[float, float]:
    """Starts an MCP server as a client does. Returns the milliseconds until it has listed its tools, and its MB."""
    began = time.perf_counter()
    with McpServer(root) as server:
        if not server.request("tools/list")["tools"]:
            sys.exit("no tool was listed")
        elapsed = 1000 * (time.perf_counter() - began)
        server.request("tools/call", name="read", arguments={"target": "memory:"})  # a daemon is up
        return elapsed, server.process.memory_info().rss / 1e6


def server_starts(root: Path, targets: Targets) -> None:
    bare, cold, warm, sdk = [], [], [], []
    for _ in range(STARTS):
        command("daemon", "stop")
        bare.append(bare_start())
        sdk.append(whole_process(sys.executable, "-c", "import mcp.server"))
        cold.append(until_tools_are_listed(root)[0])
        elapsed, megabytes = until_tools_are_listed(root)
        warm.append(elapsed)
    command("daemon", "stop")
    print(f"bare Python: {spread(bare)}; importing the official SDK: {spread(sdk)}")
    print(f"MCP's tools are listed, with a daemon: {spread(warm)}; the server holds {megabytes:.0f} MB")
    targets.at_most("p50, times a bare start", p50(warm) / p50(bare), 12)
    print(f"with no daemon yet: {spread(cold)}")
    targets.at_most("p50, times a bare start", p50(cold) / p50(bare), 12)
    targets.at_most("the worst in ms", max(cold), 1000)


async def through_mcp(root: Path, questions: list[str]) -> tuple[list[float], str]:
    """The round trips, and the first reply."""
    server = StdioServerParameters(command=RIDGELINE, args=["mcp"], cwd=root, env=dict(os.environ))
    async with Client(server) as client:
        times, first = [], ""
        for text in questions:
            began = time.perf_counter()
            result = await client.call_tool("query", {"text": text})
            times.append(1000 * (time.perf_counter() - began))
            if result.is_error:
                sys.exit(f"a query failed: {result.content}")
            first = first or getattr(result.content[0], "text", "")
        return times, first


def processes(root: Path, questions: list[str], targets: Targets) -> None:
    bare, asked, hooked, added = [], [], [], []
    for number, text in enumerate(questions):
        bare.append(bare_start())
        asked.append(whole_process(RIDGELINE, "query", "--root", root, text))
        hooked.append(milliseconds(lambda n=number, text=text: added.append(prompt_hook(root, str(n), text))))
    print(f"bare Python: {spread(bare)}")
    print(f"ridgeline query: {spread(asked)}")
    targets.at_most("p50, times a bare start", p50(asked) / p50(bare), 6)
    print(f"prompt hook: {spread(hooked)}; {sum(map(bool, added))} added pointers")
    targets.at_most("p50, times a bare start", p50(hooked) / p50(bare), 4)


def salience(root: Path, transport: ServiceClient, files: list[Path]) -> list[float]:
    report = partial(request, transport, root, "event", kind="after", tool="edit", conversation="salience")
    texts = {str(file): file.read_text(errors="replace")[:20_000] for file in files}
    return [milliseconds(partial(report, paths=[path], text=text)) for path, text in texts.items()]


def at_rest(root: Path, targets: Targets) -> None:
    daemon = running_daemon()
    command("fold", "--root", root)  # it loads the vocabulary of tokens
    command("refs", "anything", "--root", root)  # it does the sweep that the saves have left owing
    time.sleep(20)  # the spare parser processes end
    before = cpu_seconds(daemon)
    time.sleep(IDLE_SECONDS)
    print(f"at rest after all this, the daemon and its parser process hold {family_megabytes(daemon):.0f} MB")
    targets.at_most("the daemon's own MB", daemon.memory_info().rss / 1e6, 250)
    targets.at_most("percent of a core", 100 * (cpu_seconds(daemon) - before) / IDLE_SECONDS, 0.5)


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", type=Path, nargs="*", help="JSON Lines of questions, whose first lines are asked")
    arguments = parser.parse_args()
    corpus, questions = arguments.corpus, titles_in(arguments.sets, arguments.corpus.name)[:200]
    if arguments.sets and len(questions) < 2:
        parser.error(f"it takes at least two questions on {corpus.name}")
    targets = Targets()
    with scratch_project(corpus) as root, closing(ServiceClient(daemon=True)) as transport:
        server_starts(root, targets)
        if not questions:
            return bool(targets.missed)
        (first,), text = anyio.run(through_mcp, root, questions[:1])
        print(f"MCP's first answer, from a {'partial' if 'partial' in text else 'complete'} index")
        targets.at_most("seconds", first / 1000, 5)
        command("index", "--root", root)
        request(transport, root, "query", action="warm")
        times, _ = anyio.run(through_mcp, root, questions)
        print(f"MCP query round trip: {spread(times)}")
        targets.at_most("p50 in ms", p50(times), 15)
        processes(root, questions[:60], targets)
        files = sorted(root.rglob("*.py"))
        times = salience(root, transport, files[:: max(1, len(files) // 200)])
        print(f"salience, with the socket and the files in play: {spread(times)}")
        targets.at_most("p50 in ms", p50(times), 12)
        times = saves(transport, root, files[:: max(1, len(files) // 50)])
        print(f"from a save to an answer with the new symbol: {spread(times)}")
        targets.at_most("the worst in ms", max(times), 1000)
        vitals = Vitals(lambda: read_machine(root))
        times = [milliseconds(vitals.pulse) for _ in range(1000)]
        print(f"pulse: p50 {1000 * p50(times):.1f} µs")
        targets.at_most("p50 in ms", p50(times), 0.1)
        at_rest(root, targets)
    return bool(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
