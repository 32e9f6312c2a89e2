"""Checks `ridgeline report` on generated transcripts, in a scratch home folder. Exits 1 if a check fails.

python scripts/checks/report.py totals [--ccusage PROGRAM]   each agent's totals for each day, against ccusage
python scripts/checks/report.py memory [--megabytes 1000]    peak memory and time, against a hundredth of the size
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "tests"))

from support.transcripts import CLIENTS, Claude, Codex, Gemini  # noqa: E402

RIDGELINE = str(Path(sys.executable).with_name("ridgeline"))
MOST_GROWTH_MB = 50
Counts = tuple[int, int, int]


def environment(home: Path) -> dict[str, str]:
    state = {"RIDGELINE_HOME": str(home / "state"), "RIDGELINE_NO_DAEMON": "1"}
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TZ": "UTC", **state}


def report(home: Path, root: Path) -> tuple[dict[str, Any], float, float]:
    """The report, its peak memory in MB, and its seconds of processor time."""
    command = [RIDGELINE, "report", "--json", "--root", str(root)]
    process = subprocess.Popen(command, env=environment(home), stdout=subprocess.PIPE)
    output = process.stdout.read() if process.stdout else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the report failed")
    return (
        json.loads(output),
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        usage.ru_utime + usage.ru_stime,
    )


def converse(log: Any, seed: int, turns: int, day: int, texts: dict[str, str], second: int = 0) -> Counter[str]:
    """The same seed gives the same responses. Returns what they really cost."""
    chance, spent = random.Random(seed), Counter[str]()
    for turn in range(turns):
        moment = second + turn * 7
        log.at = f"2026-12-{day:02}T{moment // 3600 % 24:02}:{moment // 60 % 60:02}:{moment % 60:02}.000Z"
        cost = {
            "uncached": chance.randint(2, 9000),
            "cached": chance.randint(0, 150_000),
            "written": chance.randint(1, 900),
        }
        by_response = [f"response-{seed}-{turn}"] if isinstance(log, Codex) and seed % 2 else []
        log.spend(*cost.values(), *by_response)
        log.read(*chance.choice(list(texts.items())))
        spent.update(cost)
    return spent


def write_hard_cases(client: type, home: Path, root: Path) -> Counter[str]:
    """Besides the repeats that every client writes: copies, subagents, forks and a half-written last line."""
    texts, spent = {"a.py": "x = 1\n"}, Counter[str]()
    logs = [client(home, root, f"chat{day}") for day in range(1, 11)]
    for day, log in enumerate(logs, 1):
        spent += converse(log.user("Go on with the change."), day, 40, day, texts)
    if client is Claude:
        shutil.copy(logs[0].path, logs[0].path.with_name("resumed.jsonl"))
        spent += converse(Claude(home, root, "agent-1", "chat2/subagents"), 20, 15, 2, texts)
    if client is Gemini:
        spent += converse(Gemini(home, root, "helper", "chat2"), 20, 15, 2, texts)
    if client is Codex:
        archive = home / ".codex/archived_sessions/2026/12/01"
        archive.mkdir(parents=True)
        shutil.copy(logs[0].path, archive)
        fork = Codex(home, root, "fork", at="2026-12-11T00:00:00.000Z", forked_from_id="chat2")
        converse(fork, 2, 40, 2, texts)
        spent += converse(fork, 22, 15, 11, texts, second=600)
    with logs[-1].path.open("a") as file:
        file.write('{"type":"assistant","message":{"usage":{"input_tok')
    return spent


def by_ccusage(program: str, client: str, home: Path) -> dict[str, Counts]:
    command = [program, client, "daily", "--offline", "--json", "--timezone", "UTC"]
    days = json.loads(subprocess.run(command, env=environment(home), capture_output=True, check=True).stdout)["daily"]
    found = {}
    for day in days:  # its total is the only field that has Gemini's thoughts
        uncached, cached = day["inputTokens"] + day["cacheCreationTokens"], day["cacheReadTokens"]
        found[day["date"]] = uncached, cached, day["totalTokens"] - uncached - cached
    return found


def check_totals(scratch: Path, program: str) -> bool:
    if not shutil.which(program):
        sys.exit(f"{program} is not there; run `npm install --global ccusage`, or name it with --ccusage")
    agreed = True
    for client in CLIENTS:
        name = client.__name__.lower()
        home, root = scratch / name, scratch / "project"
        root.mkdir(exist_ok=True)
        truth = write_hard_cases(client, home, root)
        ours = report(home, root)[0]
        days = {day: (each["uncached"], each["cached"], each["written"]) for day, each in ours["days"].items()}
        theirs = by_ccusage(program, name, home)
        differing = [day for day in sorted(days | theirs) if days.get(day) != theirs.get(day)]
        exact = all(ours["totals"][kind] == count for kind, count in truth.items())
        print(f"{name}: {ours['totals']['responses']} responses, {truth.total():,} tokens; ", end="")
        print(f"{'as' if exact else 'NOT as'} generated; {len(differing)} of {len(days)} days differ from ccusage")
        for day in differing:
            print(f"  {day}: ours {days.get(day)}, theirs {theirs.get(day)}")
        agreed &= exact and not differing
    return agreed


def check_memory(scratch: Path, megabytes: int) -> bool:
    """The project is our own source. Each client has one conversation of a sixth of the whole, and many short ones."""
    root = Path(shutil.copytree(REPOSITORY / "layers", scratch / "project", ignore=shutil.ignore_patterns("__*")))
    texts = {file.relative_to(root).as_posix(): file.read_text("utf-8") for file in sorted(root.rglob("*.py"))}
    peaks, exact = [], True
    for target in (megabytes * 10**4, megabytes * 10**6):
        home, truth, size, seed = scratch / str(target), Counter[str](), 0, 0
        for client in CLIENTS:
            long, short = client(home, root, "long"), 0
            while long.path.stat().st_size < target / 6:
                truth += converse(long, seed := seed + 2, 50, 1, texts)
            while short < target / 6:
                log = client(home, root, f"short{(seed := seed + 1)}")
                truth += converse(log, seed, 50, 1 + seed % 28, texts)
                short += log.path.stat().st_size
            size += short + long.path.stat().st_size
        ours, peak, seconds = report(home, root)
        exact &= all(ours["totals"][kind] == count for kind, count in truth.items())
        counts = f"{ours['transcripts']:,} transcripts, {ours['totals']['responses']:,} responses"
        print(f"{size / 1e6:,.0f} MB, {counts}: {seconds:.1f} s of processor time, peak {peak:.0f} MB")
        peaks.append(peak)
    print(f"totals {'as' if exact else 'NOT as'} generated; memory grew {peaks[1] - peaks[0]:.0f} MB")
    return exact and peaks[1] - peaks[0] <= MOST_GROWTH_MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["totals", "memory"])
    parser.add_argument("--ccusage", default="ccusage", metavar="PROGRAM")
    parser.add_argument("--megabytes", type=int, default=1000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        passed = (
            check_totals(scratch, given.ccusage) if given.check == "totals" else check_memory(scratch, given.megabytes)
        )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
