"""Measures `impact --tests` against real coverage: of the test files that run a function, how many does it select?

    python scripts/checks/impact.py PROJECT --tests GLOB --run COMMAND --coverage FOLDER [--peer COMMAND]

COMMAND runs the tests of one file, {test}, in PROJECT, and writes their coverage to {out} as LCOV or as a Go cover
profile. Results are kept in FOLDER and used again. The peer's command prints the tests for a changed file, {file}.
"""

import argparse
import os
import random
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

from ridgeline.clients.api import Ridgeline

SAMPLE = 150
Lines = dict[str, set[int]]


def covered_lines(report: Path, root: Path) -> Lines:
    """The lines that ran, for each file of the project."""
    lines: Lines = defaultdict(set)
    path = ""
    for row in report.read_text().splitlines():
        if row.startswith("SF:"):
            path = project_path(row[3:], root)
        elif found := re.match(r"DA:(\d+),[1-9]", row):
            lines[path].add(int(found[1]))
        elif found := re.fullmatch(r"(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ [1-9]\d*", row):
            lines[project_path(found[1], root)].update(range(int(found[2]), int(found[3]) + 1))
    return lines


@cache
def project_path(written: str, root: Path) -> str:
    """The longest ending of a report's path that is a file in the project."""
    parts = written.strip("/").split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if (root / ending).is_file()), "")


def coverage_by_test(root: Path, pattern: str, command: str, folder: Path) -> dict[str, Lines]:
    folder.mkdir(parents=True, exist_ok=True)
    found = {}
    for file in sorted(root.glob(pattern)):
        test = file.relative_to(root).as_posix()
        report = folder / test.replace("/", "+")
        if not report.exists():
            line = command.format(test=shlex.quote(test), out=shlex.quote(str(report)))
            subprocess.run(line, shell=True, cwd=root, capture_output=True)
        if report.exists():
            found[test] = covered_lines(report, root)
    return found


def tests_by_function(project: Ridgeline, coverage: dict[str, Lines]) -> dict[str, set[str]]:
    """For each function that some test runs, the test files that run a line of its body."""
    functions = {}
    for path in sorted({path for lines in coverage.values() for path in lines} - {"", *coverage}):
        for symbol in project.fold(path).symbols:
            if symbol.kind == "function":
                body = set(range(body_start(project.root / path, symbol.start, symbol.end), symbol.end + 1))
                if tests := {test for test, lines in coverage.items() if lines[path] & body}:
                    functions[f"{path}#{symbol.qualified}"] = tests
    return functions


def body_start(file: Path, start: int, end: int) -> int:
    """The first line after the header, which runs when the function is merely defined."""
    lines = file.read_text().split("\n")
    headers = (number for number in range(start, end + 1) if re.search(r"[:{]\s*(#.*|//.*)?$", lines[number - 1]))
    return next(headers, end) + 1


def summary(name: str, rows: list[tuple[set[str], set[str]]], test_count: int) -> str:
    found = sum(len(truth & selected) for truth, selected in rows) / sum(len(truth) for truth, _ in rows)
    each = statistics.fmean(len(truth & selected) / len(truth) for truth, selected in rows)
    selected = statistics.fmean(len(selected) for _, selected in rows)
    return f"{name:10} found {found:.3f} (mean by function {each:.3f}), selects {selected:.1f} of {test_count}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--tests", required=True)
    parser.add_argument("--run", required=True)
    parser.add_argument("--coverage", type=Path, required=True)
    parser.add_argument("--peer")
    arguments = parser.parse_args()
    root = arguments.project.resolve()
    coverage = coverage_by_test(root, arguments.tests, arguments.run, arguments.coverage.resolve())

    @cache
    def peer_tests(path: str) -> set[str]:
        command = arguments.peer.format(file=shlex.quote(path))
        printed = subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True, check=True).stdout
        return set(printed.split("\n")) & coverage.keys()

    with tempfile.TemporaryDirectory() as home:
        os.environ["RIDGELINE_HOME"] = home
        with Ridgeline(root) as project:
            functions = tests_by_function(project, coverage)
            sample = random.Random(0).sample(sorted(functions), min(SAMPLE, len(functions)))
            began = time.process_time()
            ours = [(functions[name], set(project.tests_to_run(name).tests) & coverage.keys()) for name in sample]
            seconds = (time.process_time() - began) / len(sample)
    print(summary("coverage", [(truth, truth) for truth, _ in ours], len(coverage)), f"for {len(sample)} functions")
    print(summary("ridgeline", ours, len(coverage)), f"in {seconds:.2f} s each")
    if arguments.peer:
        print(
            summary("peer", [(functions[name], peer_tests(name.partition("#")[0])) for name in sample], len(coverage))
        )


if __name__ == "__main__":
    main()
