"""Eight clients edit and ask while the daemon is killed now and then. A failed or stale answer, or an orphan, fails.

The daemon's memory is a sawtooth: edits pile up until it loads the index again, after 3,000 of them or a tenth of the
chunks. Two single readings would differ by where in that cycle they fall, so the means of two whole cycles are
compared. By default the run is 2,500 rounds with kills, one cycle to settle, and those two.
"""

import json
import math
import multiprocessing
import os
import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import NamedTuple

import psutil
from measuring import argument_parser, command, family_megabytes, scratch_project

from ridgeline.clients.transport import ServiceClient
from ridgeline.daemon.server.launch import recorded_process
from ridgeline.vaults.state import state_home

CLIENTS = 8
KILL_ROUNDS = 2500
SHORTEST_CYCLE = 3000
SAMPLE_EVERY, PRINT_EVERY = 50, 1000
MOST_BYTES_A_ROUND = 2500
"""Each round brings a new word, and the caches of words fill slowly up to their limits."""
MOST_NEW_FILES, MOST_WAL_BYTES = 4 * CLIENTS, 16_000_000
done: "Synchronized[int]"


def share(counter: "Synchronized[int]") -> None:
    """Gives a client process the count of finished rounds."""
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
    """The daemon's use of memory, open files and WAL after so many rounds."""

    rounds: int
    memory: int
    files: int
    wal: int


def take_sample(rounds: int) -> Sample | None:
    """Measures the daemon. None between a kill and the next start."""
    with suppress(psutil.Error, OSError):
        if daemon := recorded_process(state_home()):
            wal = sum(file.stat().st_size for file in state_home().glob("indexes/*/*-wal"))
            if rounds % PRINT_EVERY == 0:
                log = (state_home() / "daemon" / "daemon.log").stat().st_size
                print(
                    f"{rounds:6} rounds: {family_megabytes(daemon):4.0f} MB, {daemon.num_fds():3} files, "
                    f"{daemon.num_threads():3} threads, WAL {wal / 1e6:4.1f} MB, log {log} bytes",
                    flush=True,
                )
            return Sample(rounds, daemon.memory_info().rss, daemon.num_fds(), wal)
    return None


def growth_faults(samples: list[Sample], cycle: int, rounds: int) -> list[str]:
    """What grew too much between the last two cycles."""
    if rounds < KILL_ROUNDS + 3 * cycle:
        print(f"too few rounds to tell whether it levels off: that takes {KILL_ROUNDS + 3 * cycle:,}")
        return []
    earlier = [sample for sample in samples if rounds - 2 * cycle <= sample.rounds < rounds - cycle]
    later = [sample for sample in samples if rounds - cycle <= sample.rounds < rounds]
    before = statistics.mean(sample.memory for sample in earlier)
    after = statistics.mean(sample.memory for sample in later)
    bytes_a_round = (after - before) / cycle
    print(
        f"cycles of {cycle:,} rounds: {before / 1e6:.1f} MB, then {after / 1e6:.1f} MB, {bytes_a_round:.0f} B a round"
    )
    exceeded = {
        "memory": bytes_a_round > MOST_BYTES_A_ROUND,
        "open files": later[-1].files - earlier[0].files > MOST_NEW_FILES,
        "WAL": later[-1].wal > MOST_WAL_BYTES,
    }
    return [f"not level: {name}" for name, is_exceeded in exceeded.items() if is_exceeded]


def orphans() -> list[psutil.Process]:
    """The processes of this run that are still alive."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.environ().get("RIDGELINE_HOME") == os.environ["RIDGELINE_HOME"]
            if ours and any("ridgeline." in word for word in process.cmdline()):
                found.append(process)
    return found


def main() -> int:
    """Runs the soak, and returns 1 if anything failed."""
    parser = argument_parser(__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--kills", type=int, default=5)
    options = parser.parse_args()
    counter, samples = multiprocessing.Value("i", 0), []
    with scratch_project(options.corpus) as root:
        for number in range(CLIENTS):
            (root / f"soak{number}").mkdir()
        command("index", "--root", root)
        chunks = json.loads(command("status", "--json", "--root", root))["vaults"][0]["chunks"]
        cycle = max(SHORTEST_CYCLE, chunks // 10)
        rounds = options.rounds or KILL_ROUNDS + 3 * cycle
        last_kill = min(KILL_ROUNDS, rounds // 4)
        kills = [last_kill * (number + 1) // options.kills for number in range(options.kills)]
        next_sample = SAMPLE_EVERY
        with ProcessPoolExecutor(CLIENTS, initializer=share, initargs=(counter,)) as pool:
            jobs = [pool.submit(client, root, number, math.ceil(rounds / CLIENTS)) for number in range(CLIENTS)]
            while not all(job.done() for job in jobs):
                time.sleep(0.05)
                if counter.value >= next_sample:
                    if sample := take_sample(next_sample):
                        samples.append(sample)
                    next_sample += SAMPLE_EVERY
                if kills and counter.value >= kills[0] and (daemon := recorded_process(state_home())):
                    daemon.kill()
                    print(f"{kills.pop(0):6} rounds: SIGKILL", flush=True)
        faults = [fault for job in jobs for fault in job.result()] + growth_faults(samples, cycle, rounds)
        command("daemon", "stop")
        time.sleep(2)
        faults += [f"orphan: {process}" for process in orphans()]
    print(*faults[:20], f"{counter.value:,} rounds, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
