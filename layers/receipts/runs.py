"""Records of commands that were run. A receipt looks one up; nothing here ever runs anything."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.journal.store import Entry, Journal, Lost, Record
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import without_escapes
from ..visible_files import VisibleFiles
from ..worktree import GitPosition
from .commands import Command

TAIL_LINES, TAIL_LINE_CHARS = 40, 300
RECENT_RUNS = 200
_STILL_TELLING_SECONDS = 3 * 24 * 3600
_TELLING = re.compile(r"^E  |\w(?:Error|Exception)\b:|\b(?:FAIL|ERROR)(?:ED)?:? (?!\()|\berror\b\S*:|panic|^not ok")


class Run(Record):
    KIND = "run"

    command: str
    exit_code: int
    tree: str
    """The fingerprint before and after. Empty if they differ, and then the run proves nothing."""
    place: str
    branch: str
    commit: str
    output: tuple[str, ...] = ()
    """A failure's last lines."""
    conversation: str | None = None


class FinishedCommand(NamedTuple):
    command: Command
    exit_code: int
    output: str
    tree: str


def record_run(
    journal: Journal,
    visible: VisibleFiles,
    position: GitPosition,
    ended: FinishedCommand,
    actor: str,
    conversation: str | None = None,
) -> Entry[Run]:
    command = ended.command.spelling
    output = last_lines(visible, ended.command, ended.output) if ended.exit_code else ()
    run = Run(
        command=command,
        exit_code=ended.exit_code,
        tree=ended.tree,
        output=output,
        conversation=conversation,
        **position._asdict(),
    )
    return journal.append(run, actor, key=run_key(position.place, ended.tree, command) if ended.tree else "")


def last_lines(visible: VisibleFiles, command: Command, output: str) -> tuple[str, ...]:
    """Without secrets; and none at all if they, or the command, name a private file."""
    lines = (line.rstrip().rpartition("\r")[2] for line in redact(without_escapes(output)).split("\n"))
    kept = tuple(line[:TAIL_LINE_CHARS] for line in lines if line)[-TAIL_LINES:]
    return () if visible.names_private("\n".join([*command.words, *kept, output]), command.folder) else kept


def latest_run(journal: Journal, place: str, tree: str, command: Command) -> Entry[Run] | None:
    """Of this command, in this worktree, on files that were exactly as they are in `tree`.

    It never gives an earlier run in place of one that was erased or damaged.
    """
    entry = next(iter(journal.read(Run, key=run_key(place, tree, command.spelling), last=1)), None)
    if damage := journal.verify(entry) if entry else journal.damage():
        raise RefusedError(damage)
    if entry and (entry.key in journal.erased_keys(Run, entry.seq) or journal.erased_keys(Lost, entry.seq)):
        return None
    return entry


def recent_runs(journal: Journal, place: str) -> list[Entry[Run]]:
    """The latest of each command, newest first."""
    latest: dict[str, Entry[Run]] = {}
    for entry in reversed(journal.read(Run, last=RECENT_RUNS)):
        if entry.record.place == place:
            latest.setdefault(entry.record.command, entry)
    return list(latest.values())


def last_failure(journal: Journal, position: GitPosition, tree: str) -> Run | None:
    """The newest that has not passed since, and that is on this tree or of the last days on this branch."""
    for entry in recent_runs(journal, position.place):
        run = entry.record
        recent = run.branch == position.branch and journal.clock() - entry.time < _STILL_TELLING_SECONDS
        if run.exit_code and (recent or run.tree == tree != ""):
            return run
    return None


def telling_lines(output: Iterable[str], count: int) -> list[str]:
    """The last lines that name an error; if none does, the last lines."""
    worded = [line for line in dict.fromkeys(output) if any(map(str.isalnum, line))]
    return ([line for line in worded if _TELLING.search(line)] or worded)[-count:]


def run_key(place: str, tree: str, command: str) -> str:
    return hashlib.sha256(f"{place}\0{tree}\0{command}".encode()).hexdigest()[:24]
