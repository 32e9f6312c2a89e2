"""Records of commands that were run. A receipt looks one up; nothing here ever runs anything."""

import hashlib
from typing import Annotated

from pydantic import AfterValidator

from ...vaults.errors import RefusedError
from ...vaults.journal.pending import read_pending
from ...vaults.journal.store import Entry, Journal, Lost, Record
from ..perimeter.redaction import MARK, redact_output, redact_run
from ..perimeter.safe_lines import Redacted, strip_terminal_codes
from ..transcripts.events import Shown
from ..transcripts.taint import PrivateFiles
from ..visible_files import VisibleFiles
from ..worktree import GitPosition, LineOfWork
from .attempts import Attempt, read_attempt
from .commands import Command, read_command
from .failure_lines import find_telling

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
    redacted = redact_output(strip_terminal_codes(output), command.words)
    drawn = (line.rstrip().rpartition("\r")[2] for line in redacted.split("\n"))
    lines = [line[:TAIL_LINE_CHARS] for line in drawn if line]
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
