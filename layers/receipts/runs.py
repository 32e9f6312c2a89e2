"""Records of commands that were run. A receipt looks one up; nothing here ever runs anything."""

import hashlib
import os
import re
import shlex
import threading
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_pending
from ...vaults.journal.store import Entry, Journal, Lost, Record
from ..git.worktree import GitPosition, LineOfWork
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import Redacted, strip_terminal_codes
from ..redaction.redact import MARK, redact_output, redact_run
from ..shell.attempts import Attempt, drawn_lines, read_attempt
from ..shell.failure_lines import find_telling
from ..shell.jobs import NEVER_CHECKS
from ..shell.lines import has_expansion, read_pipeline
from ..transcripts.events import Shown
from ..transcripts.taint import PrivateFiles

# One spelling for a command, so that a receipt finds its run; and which shell lines have an exit code of their own.

_ASSIGNMENT = re.compile(r"\w+=")
_MAX_RUNNING = 100


class Command(NamedTuple):
    """A program with its arguments, and the folder that it runs in."""

    words: tuple[str, ...]
    folder: str = "."
    """Where it ran, relative to the root."""

    @property
    def spelling(self) -> str:
        """The text that its runs are stored under: as a shell would take it, each secret a mark of its own."""
        from ..redaction.redact import redact_command  # every project loads this module, and few need the patterns

        words = self.words
        if words[0] == "env" and len(words) > 1 and _ASSIGNMENT.match(words[1]):  # `env A=1 x` is `A=1 x`
            words = words[1:]
        line = redact_command(words)
        return line if self.folder == "." else f"cd {shlex.quote(self.folder)} && {line}"


def folder_in(root: Path, folder: Path) -> str | None:
    """The folder's path relative to the root; None if it lies outside."""
    real = Path(os.path.realpath(folder))
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def read_command(line: str) -> Command | None:
    """A single command, perhaps after `cd FOLDER &&`. None for a pipe, a list or anything else with more parts."""
    match read_pipeline(line):
        case ([words], folder):
            return Command(tuple(words), folder)
    return None


def own_command(line: str, cwd: Path, root: Path) -> Command | None:
    """The check whose exit code is provably that of the shell `line`, run in `cwd`. Looking around is no check."""
    command = read_command(line)
    if command is None or "\0" in line or has_expansion(line) or not os.path.isdir(cwd / command.folder):
        return None
    program = next((word for word in command.words if not _ASSIGNMENT.match(word)), "cd")
    folder = folder_in(root, cwd / command.folder)
    if folder is None or (os.path.basename(program) or program) in NEVER_CHECKS:
        return None
    return Command(command.words, folder)


class RunningCommands:
    """Commands that a hook saw start, each with the fingerprint of that moment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[tuple[str, str], tuple[Command, str]] = {}

    def add(self, key: tuple[str, str], command: Command, tree: str) -> None:
        """Notes a command's start. `key` is the conversation and the shell line; `tree` is the fingerprint."""
        with self._lock:
            self._started[key] = command, tree
            if len(self._started) > _MAX_RUNNING:
                del self._started[next(iter(self._started))]

    def take(self, key: tuple[str, str]) -> tuple[Command, str] | None:
        """Removes and returns what `add` noted."""
        with self._lock:
            return self._started.pop(key, None)

    def close(self) -> None:
        """Forgets them all."""
        self._started.clear()


# Records of commands that were run. A receipt looks one up; nothing here ever runs anything.

TAIL_LINES, TAIL_LINE_CHARS = 40, 300
RECENT_RUNS = 200
_RECENT_FAILURE_SECONDS = 3 * 24 * 3600


class Run(Record):
    """A command that ran, how it ended, and on which files."""

    KIND = "run"
    TEXT = ("command", "output")

    command: Annotated[str, AfterValidator(redact_run)]
    exit_code: int
    tree: str
    """The fingerprint before and after. Empty if they differ, and then the run proves nothing."""
    place: str
    branch: str
    commit: str
    output: tuple[Redacted, ...] = ()
    """A failure's last lines."""
    conversation: str | None = None


def last_lines(visible: VisibleFiles, command: Command, output: str) -> tuple[str, ...]:
    """Gives the end of a command's output without secrets, after any earlier lines that tell why it failed.

    It gives nothing if the output may show something of a private file.
    """
    lines = drawn_lines(redact_output(strip_terminal_codes(output), command.words), TAIL_LINE_CHARS)
    telling = find_telling(lines)
    kept = telling.positions() if telling else set()
    for at in reversed(range(len(lines))):
        if len(kept) == TAIL_LINES:
            break
        kept.add(at)
    tail = tuple(lines[at] for at in sorted(kept))
    shown = Shown(" ".join(command.words), "\n".join([*tail, output]), command.folder)
    is_named = visible.names_private(f"{shown.asked}\n{shown.given}", command.folder)
    return () if not tail or is_named or PrivateFiles(visible).are_in(shown) else tail


def latest_run(journal: Journal, place: str, tree: str, command: Command) -> Entry[Run] | None:
    """Finds the latest run of a command in this worktree, on files that were exactly as they are in `tree`.

    It never gives an earlier run in place of one that was erased or damaged.
    """
    key = run_key(place, tree, command.spelling)
    for pending in reversed(read_pending(journal.root, Run)):
        if pending.entry.key == key:
            return pending.entry
    entry = next(iter(journal.read(Run, key=key, last=1)), None)
    if entry is None and MARK in command.spelling:
        entry = _run_stored_with_its_secret(journal, place, tree, command)
    damage = journal.verify(entry) if entry else journal.damage()
    if damage:
        raise RefusedError(damage)
    if entry and ({key, entry.key} & journal.erased_keys(Run, entry.seq) or journal.erased_keys(Lost, entry.seq)):
        return None
    return entry


def _run_stored_with_its_secret(journal: Journal, place: str, tree: str, command: Command) -> Entry[Run] | None:
    """Where an earlier release missed a secret, the run's key was made from it. So the key cannot find that run."""
    for entry in reversed(journal.read(Run, last=RECENT_RUNS)):
        stored = read_command(entry.record.command)
        if stored and (entry.record.place, entry.record.tree, stored.spelling) == (place, tree, command.spelling):
            return entry
    return None


def recent_runs(journal: Journal, place: str) -> list[Entry[Run]]:
    """Lists the latest run of each command in this worktree, newest first."""
    latest: dict[str, Entry[Run]] = {}
    pending = [each.entry for each in read_pending(journal.root, Run)]
    for entry in reversed(journal.read(Run, last=RECENT_RUNS) + pending):
        if entry.record.place == place:
            latest.setdefault(entry.record.command, entry)
    return list(latest.values())


def last_failure(journal: Journal, position: GitPosition, tree: str) -> Entry[Run] | None:
    """Finds the newest failed run that no later one supersedes, on this tree or in the last days on this branch."""
    later: list[Attempt] = []
    line = LineOfWork(journal.root, position.branch)
    for entry in recent_runs(journal, position.place):
        run = entry.record
        recent = journal.clock() - entry.time < _RECENT_FAILURE_SECONDS and line.holds(
            run.branch, run.commit, entry.time
        )
        on_this_tree = tree != "" and run.tree == tree
        attempt = read_attempt(run.command, run.exit_code, "\n".join(run.output))
        if (
            run.exit_code
            and (recent or on_this_tree)
            and not (attempt and any(each.supersedes(attempt) for each in later))
        ):
            return entry
        later += [attempt] if attempt else []
    return None


def run_key(place: str, tree: str, command: str) -> str:
    """Makes the journal key under which a command's runs on one tree are found."""
    return hashlib.sha256(f"{place}\0{tree}\0{command}".encode()).hexdigest()[:24]
