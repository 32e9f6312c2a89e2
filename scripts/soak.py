#!/usr/bin/env python
"""Eight clients edit and ask while the daemon is killed now and then. A failed or stale answer, or an orphan, fails.

Usage: scripts/soak.py [--corpus DIR] [--rounds 10000] [--kills 5]

The kills fall in the first quarter, so that the rest shows whether one daemon levels off. Its memory grows until it
first reloads the index, after 3,000 edits or a tenth of the chunks; growth in the last 3,000 of 10,000 rounds fails.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import NamedTuple

import psutil
from measuring import command, family_megabytes, scratch_project

from ridgeline.clients.transport import ServiceClient
from ridgeline.daemon.server.launch import recorded_process
from ridgeline.vaults.state import state_home

CLIENTS = 8
SETTLED_ROUNDS = 7000
MOST_BYTES_A_ROUND = 2500
"""Each round brings a new word, and the caches of words fill slowly up to their limits."""
MOST_NEW_FILES, MOST_WAL_BYTES = 4 * CLIENTS, 16_000_000
done: "Synchronized[int]"


def share(counter: "Synchronized[int]") -> None:
    global done
    done = counter


def client(root: Path, number: int, rounds: int) -> list[str]:
    """Each round moves a new name to a new line in one of the client's files, and asks for it and the old one."""
    chance, faults, names = random.Random(number), [], {}
    with closing(ServiceClient(daemon=True)) as transport:

        def places(name: str) -> list[tuple[str, int]]:
            outcome = transport.call("query", {"root": str(root), "text": name})
            if outcome.error:
                faults.append(f"failed: {outcome.error}")
                return []
            return [(p["path"], p["start"]) for p in json.loads(outcome.output)["pointers"] if p["symbol"] == name]

        for step in range(rounds):
            path, line = f"soak{number}/part{chance.randrange(4)}.py", chance.randrange(1, 50)
            name = "soak_" + "".join(chance.choices("bcdfghjklmnpqrtvwxz", k=12))
            target = root / path
            draft = target.with_suffix(".swp") if step % 2 else target
            draft.write_text("\n" * (line - 1) + f"def {name}():\n    return {step}\n")
            draft.replace(target)
            if (found := places(name)) != [(path, line)]:
                faults.append(f"stale: {name} is at {path}:{line}, not {found}")
            if path in names and step % 5 == 0 and (found := places(names[path])):
                faults.append(f"stale: {names[path]} is gone, not at {found}")
            names[path] = name
            with done.get_lock():
                done.value += 1
    return faults


class Sample(NamedTuple):
    rounds: int
    memory: int
    files: int
    wal: int


def report(rounds: int) -> list[Sample]:
    """Empty between a kill and the next start."""
    with suppress(psutil.Error, OSError):
        if daemon := recorded_process(state_home()):
            wal = sum(file.stat().st_size for file in state_home().glob("indexes/*/*-wal"))
            log = (state_home() / "daemon" / "daemon.log").stat().st_size
            print(
                f"{rounds:6} rounds: {family_megabytes(daemon):4.0f} MB, {daemon.num_fds():3} files, "
                f"{daemon.num_threads():3} threads, WAL {wal / 1e6:4.1f} MB, log {log} bytes",
                flush=True,
            )
            return [Sample(rounds, daemon.memory_info().rss, daemon.num_fds(), wal)]
    return []


def growth(samples: list[Sample]) -> list[str]:
    settled = [sample for sample in samples if sample.rounds >= SETTLED_ROUNDS]
    if not settled or settled[-1].rounds - settled[0].rounds < 2000:
        print("too few rounds to tell whether it levels off")
        return []
    rounds, memory, files, _ = (last - first for first, last in zip(settled[0], settled[-1], strict=True))
    print(f"in the last {rounds:,} rounds the daemon grew by {memory / rounds:.0f} bytes a round")
    limits = {
        "memory": memory > MOST_BYTES_A_ROUND * rounds,
        "open files": files > MOST_NEW_FILES,
        "WAL": settled[-1].wal > MOST_WAL_BYTES,
    }
    return [f"not level: {name}" for name, passed in limits.items() if passed]


def orphans() -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.environ().get("RIDGELINE_HOME") == os.environ["RIDGELINE_HOME"]
            found += [process] * (ours and any("ridgeline." in word for word in process.cmdline()))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--rounds", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=5)
    options = parser.parse_args()
    kills = [options.rounds * (number + 1) // (4 * options.kills) for number in range(options.kills)]
    reports = [options.rounds * tenth // 10 for tenth in range(1, 10)]
    counter, samples = multiprocessing.Value("i", 0), []
    with scratch_project(options.corpus) as root:
        for number in range(CLIENTS):
            (root / f"soak{number}").mkdir()
        command("index", "--root", root)
        with ProcessPoolExecutor(CLIENTS, initializer=share, initargs=(counter,)) as pool:
            jobs = [pool.submit(client, root, number, options.rounds // CLIENTS) for number in range(CLIENTS)]
            while not all(job.done() for job in jobs):
                time.sleep(0.05)
                if reports and counter.value >= reports[0]:
                    samples += report(reports.pop(0))
                if kills and counter.value >= kills[0] and (daemon := recorded_process(state_home())):
                    daemon.kill()
                    print(f"{kills.pop(0):6} rounds: SIGKILL", flush=True)
        samples += report(counter.value)
        faults = [fault for job in jobs for fault in job.result()] + growth(samples)
        command("daemon", "stop")
        time.sleep(2)
        faults += [f"orphan: {process}" for process in orphans()]
    print(*faults[:20], f"{counter.value:,} rounds, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
