"""Records the commands that were run, and finds them again for a receipt. Nothing here ever runs anything.

A run belongs to its worktree and to the files as they were. It is kept under one spelling, whatever its quotes.
"""

import hashlib
import os
import re
import shlex
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import append_or_keep, read_pending
from ...vaults.journal.store import Entry, Journal, Lost, Record
from ..git.worktree import LineOfWork, current_branch, git_position, git_problem, worktree_key
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import Redacted, strip_terminal_codes
from ..redaction.redact import MARK, redact_command, redact_output, redact_run
from ..reply import Reply
from ..shell.attempts import Attempt, drawn_lines, read_attempt
from ..shell.failure_lines import find_telling
from ..shell.jobs import NEVER_CHECKS
from ..shell.lines import has_expansion, read_pipeline
from ..text.display import one_line
from ..transcripts.events import Shown
from ..transcripts.taint import PrivateFiles
from .fingerprint import fingerprint

_TAIL_LINES, _TAIL_LINE_CHARS = 40, 300
_RECENT_RUNS = 200
_RECENT_FAILURE_SECONDS = 3 * 24 * 3600
_ASSIGNMENT = re.compile(r"\w+=")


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


class Command(NamedTuple):
    """A program with its arguments, and the folder that it runs in."""

    words: tuple[str, ...]
    folder: str = "."
    """Where it ran, relative to the root."""

    @property
    def spelling(self) -> str:
        """The text that its runs are stored under: as a shell would take it, each secret a mark of its own."""
        words = self.words
        if words[0] == "env" and len(words) > 1 and _ASSIGNMENT.match(words[1]):  # `env A=1 x` is `A=1 x`
            words = words[1:]
        line = redact_command(words)
        return line if self.folder == "." else f"cd {shlex.quote(self.folder)} && {line}"


class RecordedRun(Reply):
    """A run that has been added to the journal, and the receipt that cites it."""

    id: int
    """Its entry; 0 while it waits in the working tree for a journal that can be written."""
    receipt: str
    code: int
    problem: str | None
    """Why it cannot serve as a receipt."""

    def as_text(self) -> str:
        """The receipt, or why there is none."""
        return self.problem or one_line(f"recorded {self.receipt}")


class RunLog:
    """The runs of one worktree, as one request sees them."""

    def __init__(self, visible: VisibleFiles, journal: Journal) -> None:
        self._visible, self._journal = visible, journal
        self._place = worktree_key(visible.root)

    @cached_property
    def tree(self) -> str:
        """The fingerprint of the files, taken once. Empty if there is none."""
        return fingerprint(self._visible.root, self._visible.is_closed)

    def record(
        self, command: Command, exit_code: int, output: str, *, before: str, actor: str, conversation: str | None
    ) -> RecordedRun:
        """Adds a run to the journal. It proves something only if the files still have the fingerprint from `before`."""
        root, problem = self._visible.root, None
        if not self.tree:
            cause = git_problem(root) or "run it in a project that git can read"
            problem = f"this run proves nothing, since the tree has no fingerprint; {cause}"
        elif self.tree != before:
            problem = "this run proves nothing, since files changed while it ran; have git ignore what it writes"
        run = Run(
            command=command.spelling,
            exit_code=exit_code,
            tree="" if problem else before,
            output=last_lines(self._visible, command, output) if exit_code else (),
            conversation=conversation,
            **git_position(root)._asdict(),
        )
        key = run_key(run.place, run.tree, run.command) if run.tree else ""
        seq = append_or_keep(self._journal, run, actor, key)
        kind = "fails" if exit_code else "run"
        return RecordedRun(id=seq, receipt=f"{kind}:{run.command}", code=exit_code, problem=problem)

    def latest(self, command: Command) -> Run | None:
        """Finds the latest run of a command on files that were exactly as they are now.

        It never gives an earlier run in place of one that was erased or damaged. A run's key was made from its command
        as redacted then, so one with a secret that is recognised only now has to be looked for among the latest.
        """
        journal, spelling = self._journal, command.spelling
        key = run_key(self._place, self.tree, spelling)
        for pending in reversed(read_pending(journal.root, Run)):
            run = pending.entry.record
            if run.tree and key in (pending.entry.key, run_key(run.place, run.tree, run.command)):
                return run
        found = journal.read(Run, key=key, last=1)
        if not found and MARK in spelling:
            found = [each for each in self.recent() if (each.record.tree, each.record.command) == (self.tree, spelling)]
        if damage := journal.verify(found[0]) if found else journal.damage():
            raise RefusedError(damage)
        for entry in found:
            if not ({key, entry.key} & journal.erased_keys(Run, entry.seq) or journal.erased_keys(Lost, entry.seq)):
                return entry.record
        return None

    def recent(self) -> list[Entry[Run]]:
        """Lists the latest run of each command, newest first."""
        latest: dict[str, Entry[Run]] = {}
        pending = [each.entry for each in read_pending(self._journal.root, Run)]
        for entry in reversed(self._journal.read(Run, last=_RECENT_RUNS) + pending):
            if entry.record.place == self._place:
                latest.setdefault(entry.record.command, entry)
        return list(latest.values())

    def last_failure(self) -> Entry[Run] | None:
        """Finds the newest failed run that no later one supersedes, on this tree or in the last days on this branch."""
        later: list[Attempt] = []
        line = LineOfWork(self._journal.root, current_branch(self._journal.root))
        for entry in self.recent():
            run = entry.record
            attempt = read_attempt(run.command, run.exit_code, "\n".join(run.output))
            if run.exit_code and not (attempt and any(each.supersedes(attempt) for each in later)):
                is_recent = self._journal.clock() - entry.time < _RECENT_FAILURE_SECONDS
                on_this_tree = run.tree and run.tree == self.tree
                if on_this_tree or (is_recent and line.holds(run.branch, run.commit, entry.time)):
                    return entry
            later += [attempt] if attempt else []
        return None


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


def folder_in(root: Path, folder: Path) -> str | None:
    """The folder's path relative to the root; None if it lies outside."""
    real = Path(os.path.realpath(folder))
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def last_lines(visible: VisibleFiles, command: Command, output: str) -> tuple[str, ...]:
    """Gives the end of a command's output without secrets, after any earlier lines that tell why it failed.

    It gives nothing if the output may show something of a private file.
    """
    lines = drawn_lines(redact_output(strip_terminal_codes(output), command.words), _TAIL_LINE_CHARS)
    telling = find_telling(lines)
    kept = telling.positions() if telling else set()
    for at in reversed(range(len(lines))):
        if len(kept) == _TAIL_LINES:
            break
        kept.add(at)
    tail = tuple(lines[at] for at in sorted(kept))
    shown = Shown(" ".join(command.words), "\n".join([*tail, output]), command.folder)
    is_named = visible.names_private(f"{shown.asked}\n{shown.given}", command.folder)
    return () if not tail or is_named or PrivateFiles(visible).are_in(shown) else tail


def run_key(place: str, tree: str, command: str) -> str:
    """Makes the journal key under which a command's runs on one tree are found."""
    return hashlib.sha256(f"{place}\0{tree}\0{command}".encode()).hexdigest()[:24]
