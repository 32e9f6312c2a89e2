"""Measures indexing and answering on a copy of a project, beside its peers, and says which targets hold.

A set is JSON Lines of `{"corpus", "query"}`, each query a whole issue whose first line is its title.
The peer's command has `{}` for the folder. It indexes the folder, prints `index_s=SECONDS` to standard error, and
answers each `{"id", "query"}` on standard input with a line of JSON that holds `ms`. codegraph only indexes: with its
telemetry off, under a scratch home, and in a namespace with no network.

Our index time is the whole command's, and our answers are timed at the client's end of the daemon's socket. The
peer's figures are its own, without its start-up. The exit code is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil
from measuring import (
    RIDGELINE,
    Targets,
    admitted,
    argument_parser,
    ask,
    command,
    edit,
    family_megabytes,
    git,
    milliseconds,
    p50,
    p95,
    questions_in,
    request,
    run,
    running_daemon,
    saves,
    scratch_project,
    spread,
    warm_daemon,
)

from ridgeline.clients.transport import ServiceClient
from ridgeline.daemon.project import Project
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.layers.indexing.extract import Job
from ridgeline.layers.indexing.roles import likely_role
from ridgeline.layers.parsing.languages import language_of
from ridgeline.layers.retrieval import ranking, signals
from ridgeline.layers.retrieval.corpus import Scope
from ridgeline.layers.retrieval.question import read_question
from ridgeline.vaults.index.schema import Role
from ridgeline.vaults.limits import MAX_FILE_BYTES
from ridgeline.vaults.state import state_home

PARTS = ("index", "questions", "history")
EDITED_FILES = 60
REST_SECONDS = 20
"""Long enough for the daemon to end its spare parser processes and give back free memory."""
NOTICE_SECONDS = 0.4
"""Long enough for the daemon to index a saved file unasked."""

Questions = dict[str, list[str]]
Times = dict[str, list[float]]


class Build(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), peak {self.megabytes:.0f} MB"


def timed(words: Sequence[str], stdin: str = "") -> tuple[float, float, subprocess.CompletedProcess[str]]:
    """Seconds by the clock and of CPU, for a command that starts from an empty state folder."""
    with tempfile.TemporaryDirectory(prefix="ridgeline-bench-") as home:
        environment = {**os.environ, "RIDGELINE_HOME": home, "RIDGELINE_NO_DAEMON": "1"}
        began, before = time.perf_counter(), sum(os.times()[2:4])
        done = run(*words, stdin=stdin, env=environment)
        return time.perf_counter() - began, sum(os.times()[2:4]) - before, done


def sampled(words: Sequence[str], interval: float) -> Build:
    """One run, with the peak memory of all its processes together. Its index serves the questions."""
    nothing, environment = subprocess.DEVNULL, {**os.environ, "RIDGELINE_NO_DAEMON": "1"}
    began, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0.0
    process = psutil.Popen(words, stdin=nothing, stdout=nothing, stderr=nothing, env=environment)
    while process.poll() is None:
        peak = max(peak, family_megabytes(process))
        time.sleep(interval)
    if process.returncode:
        sys.exit(f"{shlex.join(words)} failed")
    return Build(time.perf_counter() - began, sum(os.times()[2:4]) - before, peak)


def first_indexes(commands: Sequence[Sequence[str]], runs: int) -> list[Build]:
    """The commands take turns, so that a change in the machine's load falls on all alike."""
    peaks = [sampled(words, 0.05).megabytes for words in commands]  # sampling so often costs CPU, so it is not timed
    rounds = [[timed(words) for words in commands] for _ in range(runs)]
    builds = []
    for peak, results in zip(peaks, zip(*rounds, strict=True), strict=True):
        seconds = [
            float(own[1]) if (own := re.search(r"index_s=([\d.]+)", r.stderr)) else all_ for all_, _, r in results
        ]
        builds.append(Build(p50(seconds), p50([cpu for _, cpu, _ in results]), peak))
    return builds


def indexing(root: Path) -> list[str]:
    return [RIDGELINE, "index", "--force", "--root", str(root)]


def until_source_is_in(root: Path) -> float:
    """The seconds until a first index has stored its source, which is when it holds a file of any other kind."""
    with tempfile.TemporaryDirectory(prefix="ridgeline-bench-") as home, closing(VaultPool(Path(home))) as pool:
        environment = {**os.environ, "RIDGELINE_HOME": home, "RIDGELINE_NO_DAEMON": "1"}
        newest = "SELECT path FROM files ORDER BY id DESC LIMIT 1"
        with closing(pool.vault(root).reader()) as reader:
            began = time.perf_counter()
            with subprocess.Popen(indexing(root), stdout=subprocess.DEVNULL, env=environment) as process:
                while process.poll() is None and likely_role(reader.db.execute(newest).get or "a.py") is Role.SOURCE:
                    time.sleep(0.05)
                return time.perf_counter() - began


def answer_times(transport: ServiceClient, root: Path, questions: Questions, edited: Sequence[Path] = ()) -> Times:
    """With `edited`, each question is the first since one of those files was saved and indexed."""
    files = cycle(edited)
    times: Times = {kind: [] for kind in questions}
    for kind, texts in questions.items():
        for text in texts:
            if edited:
                edit(next(files))
                time.sleep(NOTICE_SECONDS)
            times[kind].append(milliseconds(lambda text=text: ask(transport, root, text)))
    return times


def resting_megabytes() -> float:
    """The memory of the running daemon and its parser process, once it has come to rest."""
    time.sleep(REST_SECONDS)
    return family_megabytes(running_daemon())


def peer_on(root: Path, peer: str) -> list[str]:
    return [word.replace("{}", str(root)) for word in shlex.split(peer)]


def peer_times(peer: Sequence[str], questions: Questions) -> Times:
    asked = [json.dumps({"id": kind, "query": text}) for kind, texts in questions.items() for text in texts]
    replies = list(map(json.loads, timed(peer, "\n".join(asked))[2].stdout.splitlines()))
    return {kind: [reply["ms"] for reply in replies if reply["id"] == kind] for kind in questions}


def search_times(root: Path, titles: Sequence[str]) -> list[float]:
    """The milliseconds that ranking each title spends in BM25 and PageRank, with the reading of its postings."""
    times: list[float] = []

    def clocked(step: Callable[..., object]) -> Callable[..., object]:
        def timed_step(*arguments: object) -> object:
            began = time.perf_counter()
            result = step(*arguments)
            times[-1] += 1000 * (time.perf_counter() - began)
            return result

        return timed_step

    with (
        closing(VaultPool(state_home())) as pool,
        patch.object(ranking, "Matches", clocked(ranking.Matches)),
        patch.object(signals, "pagerank", clocked(signals.pagerank)),
    ):
        project = Project(root, pool)
        project.refresh(sweep=True, progress=None)
        with project.searching() as searcher:
            for title in titles:
                times.append(0.0)
                searcher.rank(read_question(title), Scope().chunks(searcher.corpus))
    return times


def idle_sweeps(root: Path) -> tuple[list[float], int]:
    """The times of some sweeps with nothing to do, and how many files they read."""
    with closing(VaultPool(state_home())) as pool:
        vault, indexed = pool.vault(root), []
        vault.sweep(wait=0)
        with patch.object(Job, "read", autospec=True, side_effect=Job.read) as read:
            times = [milliseconds(lambda: indexed.append(vault.sweep(wait=0))) for _ in range(9)]
        return times, read.call_count + sum(changes.indexed for changes in indexed)


def codegraph_indexing(program: Path, root: Path) -> list[str]:
    """codegraph keeps its index in the project, so it gets a copy of its own, which each run clears first."""
    copy, home = shutil.copytree(root, root.with_name("codegraph"), symlinks=True), root.with_name("codegraph-home")
    home.mkdir()
    quiet = ["CODEGRAPH_TELEMETRY=0", "DO_NOT_TRACK=1", "CODEGRAPH_NO_DOWNLOAD=1"]
    environment = ["env", "-i", f"PATH={os.environ['PATH']}", f"HOME={home}", *quiet]
    script = 'rm -rf "$1/.codegraph" && exec "$0" init "$1"'
    return ["unshare", "--net", "--map-root-user", *environment, "sh", "-c", script, str(program.absolute()), str(copy)]


def first_index(root: Path, peer: list[str], codegraph: Path | None, runs: int, targets: Targets) -> None:
    commands = {"ours": indexing(root)}
    if peer:
        commands["the peer's"] = peer
    if codegraph:
        commands["codegraph's"] = codegraph_indexing(codegraph, root)
    builds = dict(zip(commands, first_indexes(list(commands.values()), runs), strict=True))
    for name, build in builds.items():
        print(f"first index, {name}: {build}")
    if peer:
        ours, other = builds["ours"], builds["the peer's"]
        targets.at_most("time, as a share of the peer's", ours.seconds / other.seconds, 0.6)
        targets.at_most("memory, as a share of the peer's", ours.megabytes / other.megabytes, 0.5)
        targets.at_most("until source is answerable, as a share of that", until_source_is_in(root) / other.seconds, 0.3)


def answers(root: Path, questions: Questions, peer: list[str], targets: Targets) -> None:
    code = [file for file in admitted(root) if language_of(file.name) and file.stat().st_size]
    files = random.Random(0).sample(code, min(len(code), EDITED_FILES))
    others = peer_times(peer, questions) if peer else {}
    for kind, times in others.items():
        print(f"the peer, {kind}: {spread(times)}")
    for when, edited in (("warm", ()), ("just after an edit", files)):
        with warm_daemon(root) as transport:
            all_times = answer_times(transport, root, questions, edited)
        for kind, times in all_times.items():
            print(f"{when}, {kind}: {spread(times)}")
            if others:
                share = 0.7 if kind == "titles" else 0.1
                targets.at_most("p50, as a share of the peer's", p50(times) / p50(others[kind]), share)
                targets.at_most("p95, as a share of the peer's", p95(times) / p95(others[kind]), 0.2)
    times = search_times(root, questions["titles"])
    print(f"BM25 and PageRank of a title: {spread(times)}")
    targets.at_most("p50 in ms", p50(times), 5)
    with warm_daemon(root) as transport:
        times = saves(transport, root, files)
    print(f"one file saved, indexed and found: {spread(times)}, worst {max(times):.0f} ms")
    targets.at_most("p50 in ms", p50(times), 50)
    times, read = idle_sweeps(root)
    print(f"a sweep with nothing changed: p50 {p50(times):.0f} ms")
    targets.at_most("files read", read, 0)


def with_history(checkout: Path, root: Path, peer: str, targets: Targets) -> None:
    """Asks a checkout's latest subjects as titles, so that its commits are searched and do match."""
    shutil.copytree(checkout, root, symlinks=True)
    questions = {"titles": git(root, "log", "--no-merges", "--format=%s", "-n", "100").splitlines()}
    command("index", "--no-daemon", "--root", root)
    command("query", "--no-daemon", "--vault", "history", "--root", root, "a first question")
    with warm_daemon(root) as transport:
        times = answer_times(transport, root, questions)["titles"]
    print(
        f"titles in {checkout.name}, with {git(root, 'rev-list', '--count', 'HEAD').strip()} commits: {spread(times)}"
    )
    if peer:
        others = peer_times(peer_on(root, peer), questions)["titles"]
        print(f"the peer there: {spread(others)}")
        targets.at_most("p50, as a share of the peer's", p50(times) / p50(others), 0.7)


def copy_part(source: Path, root: Path, size: int) -> None:
    """The files of folders drawn at random, until they hold `size` bytes."""
    folders = sorted((Path(folder), sorted(names)) for folder, _, names in os.walk(source))
    random.Random(0).shuffle(folders)
    for file in (folder / name for folder, names in folders for name in names if not name.startswith(".")):
        if not file.is_symlink() and file.stat().st_size <= MAX_FILE_BYTES:
            copy = root / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            size -= shutil.copyfile(file, copy).stat().st_size
            if size <= 0:
                return
    sys.exit(f"{source} is {size:,} bytes too small")


def at_scale(root: Path, questions: Questions, source: Path, targets: Targets) -> None:
    """A part of `source` as large as the corpus is measured too, to tell growth from a change of language."""
    size = sum(file.stat().st_size for file in admitted(root))
    roots = {"the corpus": root, "as much of the source": root.with_name("one"), "ten times": root.with_name("ten")}
    for times, part in zip((1, 10), list(roots.values())[1:], strict=True):
        copy_part(source, part, times * size)
    print(f"the corpus holds {size / 1e6:.0f} MB")
    figures: dict[str, dict[str, float]] = {}
    for name in roots:
        build = sampled(indexing(roots[name]), 0.25)
        with warm_daemon(roots[name]) as transport:
            all_times = answer_times(transport, roots[name], questions)
            resting = resting_megabytes()
        medians = {f"p50 for {kind}": p50(times) for kind, times in all_times.items()}
        print(f"{name}: {build};", *(f"{kind} {median:.1f} ms," for kind, median in medians.items()), end=" ")
        print(f"the warmed daemon {resting:.0f} MB")
        figures[name] = {"index time": build.seconds, "index CPU": build.cpu_seconds, "memory": build.megabytes}
        figures[name] |= {"daemon's MB": resting, **medians}
    largest = figures.pop("ten times")
    targets.at_most("the warmed daemon's MB at ten times", largest["daemon's MB"], 350)
    with warm_daemon(roots["ten times"]) as transport:
        for other in reversed(roots.values()):
            request(transport, other, "query", action="warm")
        targets.at_most("the daemon's MB after warming all three", resting_megabytes(), 500)
    for name, smaller in figures.items():
        for what, value in largest.items():
            targets.at_most(f"{what}, times that of {name}", value / smaller[what], 3 if "p50" in what else 12)


def in_parts(root: Path, questions: Questions, arguments: argparse.Namespace, targets: Targets) -> None:
    """The parts that change the project come last."""
    parts = arguments.only or PARTS
    peer = peer_on(root, arguments.peer)
    if "index" in parts:
        first_index(root, peer, arguments.codegraph, arguments.runs, targets)
    elif "questions" in parts:
        command("index", "--no-daemon", "--force", "--root", root)
    if "history" in parts and arguments.checkout:
        with_history(arguments.checkout, root.with_name("checkout"), arguments.peer, targets)
    if "questions" in parts:
        answers(root, questions, peer, targets)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--also", action="append", default=[], metavar="NAME", help="ask that corpus's questions too")
    parser.add_argument("--runs", type=int, default=3, help="first indexes to take the median of; --scale does one")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--peer", default="", metavar="COMMAND")
    mode.add_argument("--scale", type=Path, metavar="SOURCE", help="compare with ten times as much of this folder")
    parser.add_argument("--codegraph", type=Path, metavar="PROGRAM", help="a second peer for the first index")
    parser.add_argument("--checkout", type=Path, help="a repository with its commits, for the part `history`")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure this part; the default is all of them")
    arguments = parser.parse_args()
    issues = [text for name in (arguments.corpus.name, *arguments.also) for text in questions_in(arguments.sets, name)]
    if len(issues) < 2 or arguments.runs < 1:
        parser.error(f"it takes at least one run, and two questions on {arguments.corpus.name} (see --also)")
    questions = {"titles": [text.strip().partition("\n")[0] for text in issues], "whole issues": issues}
    print(f"{os.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
    targets = Targets()
    with scratch_project(arguments.corpus) as root:
        if arguments.scale:
            at_scale(root, questions, arguments.scale, targets)
        else:
            in_parts(root, questions, arguments, targets)
    return bool(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
