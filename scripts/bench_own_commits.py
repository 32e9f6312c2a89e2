"""Measures Ridgeline beside ripgrep on any git repository, with questions made from its own history.

A commit's message is the question, and it is asked at the commit's parent. The answer is the lines of source that the
commit removed, or the two that it wrote between. Messages are written after the change and borrow its words, so both
tools do better than they would on a bug report. The repository is cloned and never changed.

ripgrep searches for the message's words. Its matching lines are then ranked by the rarity of the words that they
hold, which is more than an agent gets from it, and its reply is the best of them that fit in Ridgeline's 2,048 bytes.
"""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fitting.verdicts import Place, Verdict, judge, judge_answer, telling_lines, with_interval

from ridgeline.clients.api import Ridgeline, RidgelineError
from ridgeline.layers.indexing.roles import role_of
from ridgeline.layers.parsing.languages import language_of
from ridgeline.layers.retrieval.question import STOP_WORDS
from ridgeline.vaults.index.schema import Role
from ridgeline.vaults.limits import MAX_POINTER_LINES, MAX_POINTERS, MAX_REPLY_BYTES

TOOLS = ("Ridgeline", "Ridgeline without past commits", "ripgrep")
FEWEST_WORDS = 4
MOST_FILES = 3
MOST_CHANGED_LINES = 60
MOST_KEYWORDS = 12
LONGEST_MESSAGE = 4000
LONGEST_MATCH = 160

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)
_TRAILER = re.compile(r"^[\w-]+-by: .*$", re.MULTILINE | re.IGNORECASE)


class Change(NamedTuple):
    """A commit as a question."""

    commit: str
    message: str
    gold: list[Place]


class Match(NamedTuple):
    """A line that ripgrep found."""

    path: str
    line: int
    text: str
    keywords: frozenset[str]


def git(root: Path, *arguments: str) -> str:
    """Runs git and returns its output."""
    command = ["git", "-C", str(root), "--literal-pathspecs", *arguments]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace").stdout


def changes(root: Path) -> Iterator[Change]:
    """The commits, newest first, that explain themselves and change a few lines of a few existing source files."""
    for commit in git(root, "rev-list", "--min-parents=1", "--max-parents=1", "HEAD").split():
        message = _TRAILER.sub("", git(root, "log", "-1", "--format=%B", commit)).strip()[:LONGEST_MESSAGE]
        modified = git(root, "diff", "--name-only", "-z", "--no-renames", "--diff-filter=M", f"{commit}^", commit)
        paths = [path for path in modified.split("\0") if path and is_source(path)]
        if len(message.split()) < FEWEST_WORDS or not 0 < len(paths) <= MOST_FILES:
            continue
        gold = [place for path in paths for place in changed_places(root, commit, path)]
        if 0 < sum(place.end - place.start + 1 for place in gold) <= MOST_CHANGED_LINES:
            yield Change(commit, message, gold)


@cache
def is_source(path: str) -> bool:
    """Whether a path is a program's own code, and so no test, document or data."""
    language = language_of(path)
    return language is not None and role_of(path, language, "") == Role.SOURCE


def changed_places(root: Path, commit: str, path: str) -> Iterator[Place]:
    """The parent's lines that a commit removed from a file, or the two that it wrote between."""
    for first, count in _HUNK.findall(git(root, "diff", "--no-color", "--unified=0", f"{commit}^", commit, "--", path)):
        start, removed = int(first), int(count or 1)
        yield Place(path, start, start + removed - 1) if removed else Place(path, max(start, 1), start + 1)


def ridgeline_verdict(project: Ridgeline, change: Change, telling: set[str], **options: str) -> Verdict:
    """Asks Ridgeline."""

    def read(target: str) -> str:
        try:
            return project.read(target).as_text()
        except RidgelineError:
            return ""

    return judge_answer(project.query(change.message, **options), read, change.gold, telling)


def ripgrep_verdict(root: Path, change: Change, telling: set[str]) -> Verdict:
    """Asks ripgrep. Its pointers and its reads are the 30 lines around a match."""
    matches = ranked_matches(root, change.message)
    printed = [f"{match.path}:{match.line}:{match.text.strip()[:LONGEST_MATCH]}\n" for match in matches]
    fitting = sum(size <= MAX_REPLY_BYTES for size in accumulate(len(line.encode()) for line in printed))
    places: list[Place] = []
    for match in matches[:fitting]:
        if not any(place.overlaps(match.path, match.line, match.line) for place in places):
            start = max(match.line - MAX_POINTER_LINES // 2, 1)
            places.append(Place(match.path, start, start + MAX_POINTER_LINES - 1))

    def read(place: Place) -> str:
        return "\n".join((root / place.path).read_text("utf-8", "replace").split("\n")[place.start - 1 : place.end])

    return judge(places[:MAX_POINTERS], "".join(printed[:fitting]), map(read, places), change.gold, telling)


def ranked_matches(root: Path, message: str) -> list[Match]:
    """The lines of source that hold the message's first words, those with the rarest words first."""
    words = [word for word in re.findall(r"\w{3,}", message.lower()) if word not in STOP_WORDS]
    keywords = list(dict.fromkeys(words))[:MOST_KEYWORDS]
    if not keywords:
        return []
    command = ["rg", "--no-config", "--json", "--ignore-case", "--fixed-strings", *(f"-e{word}" for word in keywords)]
    output = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True).stdout
    matches = []
    for event in map(json.loads, output.splitlines()):
        found = event["data"]
        if event["type"] == "match" and "text" in found["lines"] and is_source(found["path"].get("text", "")):
            text = found["lines"]["text"]
            held = frozenset(word for word in keywords if word in text.lower())
            matches.append(Match(found["path"]["text"], found["line_number"], text, held))
    lines_with = Counter(word for match in matches for word in match.keywords)
    rarity = {word: math.log1p(len(matches) / count) for word, count in lines_with.items()}
    return sorted(matches, key=lambda match: (-math.fsum(map(rarity.get, match.keywords)), match.path, match.line))


def measure(root: Path, count: int) -> np.ndarray:
    """For each of the newest suitable commits: a verdict on each of `TOOLS`."""
    rows = []
    with Ridgeline(root) as project:
        for change in changes(root):
            git(root, "checkout", "--quiet", "--force", "--detach", f"{change.commit}^")
            telling = telling_lines(root, change.gold)
            project.index()
            project.query(change.message, vault="history")  # waits until all of it is indexed
            with_history = ridgeline_verdict(project, change, telling)
            without = ridgeline_verdict(project, change, telling, vault="project")
            rows.append((with_history, without, ripgrep_verdict(root, change, telling)))
            if len(rows) == count:
                break
    return np.array(rows, float).reshape(-1, len(TOOLS), len(Verdict._fields))


def main() -> None:
    """Prints both tools' figures over the questions of all the repositories."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", type=Path, nargs="+", help="git repositories with their history")
    parser.add_argument("--questions", type=int, default=100, help="how many to make from each (default: 100)")
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        parser.error("ripgrep is not installed")
    if arguments.questions < 1:
        parser.error("--questions must be at least 1")
    tables = []
    for repository in arguments.repositories:
        with tempfile.TemporaryDirectory(prefix="ridgeline-bench-") as folder:
            os.environ["RIDGELINE_HOME"] = f"{folder}/state"
            try:
                git(Path(folder), "clone", "--quiet", "--", str(repository.resolve()), "project")
                tables.append(measure(Path(folder, "project").resolve(), arguments.questions))
            except subprocess.CalledProcessError as error:
                sys.exit(f"{repository}: {error.stderr.strip().splitlines()[0]}")
        print(f"{repository}: {len(tables[-1])} questions", file=sys.stderr)
    table = np.concatenate(tables)
    if not len(table):
        sys.exit("no commit has a message of four words and a small change to existing source")
    print(f"| n={len(table)} | hit@1 | hit@3 | first | one read |\n|---|---|---|---|---|")
    for tool, verdicts in zip(TOOLS, table.swapaxes(0, 1), strict=True):
        print(f"| {tool} | {' | '.join(map(with_interval, verdicts.T))} |")
    gains = (with_interval(column, "+.3f") for column in (table[:, 0] - table[:, 1]).T)
    print(f"| What past commits add | {' | '.join(gains)} |")


if __name__ == "__main__":
    main()
