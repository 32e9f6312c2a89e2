"""When a repository's night last ran, and where that repository is. It holds no memory's words, and can be lost."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ...vaults.errors import RidgelineError
from ...vaults.journal.location import make_folder
from ...vaults.journal.store import Journal
from ...vaults.state import load_model, locked, save_model
from ..learning.records import Revision
from ..memory.records import DAY_SECONDS, LATEST_TIME, Change, Marking, day_of, start_of, time_text
from ..text.display import counted

_LOG_FILE = "night.json"
_MOST_ROOTS = 20
_LOCK_SECONDS = 5
_VERBS = {
    ("stale", True): "stale",
    ("stale", False): "cleared",
    ("merged", True): "merged",
    ("merged", False): "unmerged",
    ("dropped", True): "dropped",
    ("dropped", False): "restored",
    ("grafted", True): "grafted",
    ("grafted", False): "ungrafted",
    ("invariant", True): "promoted",
    ("invariant", False): "demoted",
}
_PLAIN_VERBS = {"grafted": "brought over", "ungrafted": "taken back"}


class NightLog(BaseModel):
    """The contents of a repository's `night.json`."""

    format: Literal[1] = 1
    roots: list[str] = []
    """The folders from which the journal was used, in hexadecimal, since a name need not be text."""
    since: float = Field(default=0, ge=0, le=LATEST_TIME)
    ran: float = Field(default=0, ge=0, le=LATEST_TIME)
    summary: str = ""
    entropy: str = ""
    """What the report adds to the summary."""
    open_matters: int = 0
    """How many things needed a person."""
    tried: float = Field(default=0, ge=0, le=LATEST_TIME)
    obstacle: str = ""
    """Why the night did not run at `tried`."""

    @property
    def folders(self) -> list[Path]:
        """`roots` as paths, the latest first."""
        return [Path(os.fsdecode(bytes.fromhex(root))) for root in self.roots]

    def is_due(self, now: float) -> bool:
        """Whether a night should run now.

        It is due once, however many nights were slept through. A run in the far future was by a clock that was wrong.
        """
        last = self.ran or self.since
        return last < start_of(day_of(now)) or last > now + DAY_SECONDS


def read_log(folder: Path) -> NightLog | None:
    """The log in a journal's folder. None if it is missing or damaged."""
    log = load_model(folder / _LOG_FILE, NightLog)
    with suppress(ValueError):
        return log if log and log.folders else None
    return None


def update_log(journal: Journal, **changes: object) -> None:
    """Changes fields of the log under its lock, and adds the journal's root, by which the scheduler finds it.

    Where the state cannot be written, no night runs anyway.
    """
    folder, name = journal.folder, os.fsencode(journal.root).hex()
    if folder is None or (not changes and (log := read_log(folder)) and name in log.roots):
        return
    with suppress(OSError), locked(folder / "night.lock", _LOCK_SECONDS):
        log = read_log(folder) or NightLog(since=journal.clock())
        roots = list(dict.fromkeys([name, *log.roots]))[:_MOST_ROOTS]
        save_model(folder / _LOG_FILE, log.model_copy(update={**changes, "roots": roots}))


def start_log(home: Path, journal: Journal) -> None:
    """Creates the log for a project that may have stored nothing, and so has no folder to keep it in."""
    with suppress(OSError, RidgelineError):
        make_folder(home, journal.root)
        update_log(journal)


def log_obstacle(journal: Journal, obstacle: str) -> None:
    """Records why the night cannot run now, for `status` to show."""
    update_log(journal, tried=journal.clock(), obstacle=obstacle)


def log_failure(journal: Journal, error: str, started: float) -> None:
    """Records the error of a night that began at `started`, unless that night logged an obstacle of its own."""
    log = _log_of(journal)
    if not (log and log.obstacle and started <= log.tried <= journal.clock()):
        log_obstacle(journal, error)


def log_night(journal: Journal, ran: float, entropy: str, open_matters: int, lessons: Sequence[Revision]) -> None:
    """Records a night that ran at `ran`."""
    summary = _summary_of_day(journal, ran, lessons)
    update_log(journal, ran=ran, obstacle="", summary=summary, entropy=entropy, open_matters=open_matters)


def log_undo(journal: Journal) -> None:
    """Records that the last night was taken back."""
    if log := _log_of(journal):
        update_log(journal, summary=_summary_of_day(journal, log.ran, ()), entropy="", open_matters=0)


def verb_of(change: Change) -> str:
    """The word for a change, such as "promoted"."""
    return _VERBS[change.mark, change.on]


def in_plain_words(verb: str) -> str:
    """A verb as text says it. JSON keeps the verb itself."""
    return _PLAIN_VERBS.get(verb, verb)


def summary_of(changes: Iterable[Change], erased: int = 0, lessons: Iterable[Revision] = ()) -> str:
    """Counts the changes by their verbs, in one line."""
    counts = Counter(map(verb_of, changes)) + Counter(erased=erased)
    parts = [f"{count:,} {in_plain_words(verb)}" for verb, count in counts.items()]
    parts += [f"{counted(count, 'lesson')} {verb}" for verb, count in Counter(each.change for each in lessons).items()]
    return ", ".join(parts) or "nothing to change"


def night_status(journal: Journal, *, with_entropy: bool = False) -> str:
    """One line for `status` and the report. Empty where no night is scheduled."""
    try:
        log = _log_of(journal)
    except RidgelineError:  # the mode says what is wrong
        return ""
    if log is None:
        return ""
    last = f"{time_text(log.ran)}: {log.summary}" if log.ran else "none yet"
    if with_entropy:
        last += log.entropy
    if log.open_matters:
        last += f"; it left {log.open_matters:,} for a person (`ridgeline night --dry-run`)"
    if log.obstacle:
        return (
            f"stopped at {time_text(log.tried)}, and `ridgeline night` tries again. "
            f"The cause at that time: {log.obstacle} (last night: {last})"
        )
    if log.is_due(journal.clock()):
        return f"overdue; run `ridgeline night`, or keep the daemon running (last night: {last})"
    return last if log.ran else "none yet; the first is due at 05:00"


def _log_of(journal: Journal) -> NightLog | None:
    return read_log(folder) if (folder := journal.folder) else None


def _summary_of_day(journal: Journal, moment: float, lessons: Sequence[Revision]) -> str:
    """What the nights of a day have done. It is read from the journal, so a second run does not blank the first."""
    markings = [entry.record for entry in journal.read(Marking, key=day_of(moment).isoformat())]
    in_force: list[Marking] = []
    for marking in markings:
        in_force = in_force[:-1] if marking.cause == "undo" else [*in_force, marking]
    if markings and not in_force:
        return "undone"
    changes = [each for marking in in_force for each in marking.changes]
    return summary_of(changes, sum(marking.erased for marking in in_force), lessons)
