"""What `room` prints: who is at work, and the events that `--follow` streams."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Entry, Journal
from ...vaults.limits import MAX_IMPACT_FILES
from ..git.worktree import branch_base, current_branch
from ..impact.changes import changes_since
from ..indexing.visible_files import VisibleFiles
from ..reply import Reply, note_lines, safe_lines
from ..request import Request
from ..text.display import counted, listed, one_line, to_json
from .collisions import shares_of
from .records import LIVE_SEAT_SECONDS, Collision, RoomNote, Seat

HALTED = "Ridgeline is halted, so the room is silent until `ridgeline halt --clear`"
_RECENT_EVENTS = 10
_NOBODY = "nobody is at work here; agents appear through their hooks (`ridgeline install CLIENT --hooks`)"


class RoomEvent(BaseModel):
    """Something that happened in the room."""

    event: Literal["joined", "left", "note", "collision"]
    time: str
    actor: str
    branch: str
    summary: str
    """All of it in one line."""
    text: str | None = None
    to: str | None = None
    symbols: tuple[str, ...] | None = None
    other: str | None = None
    other_branch: str | None = None


class Worker(BaseModel):
    """One live conversation."""

    actor: str
    branch: str
    worktree: str
    goal: str
    state: Literal["working", "waiting"]
    idle_seconds: int
    symbols: list[str]
    """Changed by it and not merged, each as `PATH#NAME`; a file in which no symbol changed is there by its path."""
    unattributed: list[str]
    """The same for the changes in its worktree that no live conversation was seen to make."""
    unlisted_files: int
    """Changed, but private, not text, or past the limit."""

    def lines(self) -> list[str]:
        """Who and where, then the goal and the changes."""
        where = f"{self.branch or 'a detached HEAD'} in {self.worktree}"
        lines = [f"{self.actor} on {where}: {self.state}, seen {self.idle_seconds // 60} min ago"]
        if self.goal:
            lines.append(f"  goal: {to_json(self.goal)}")
        lines.append(f"  not merged: {listed(self.symbols, ', ') or 'nothing'}")
        rest = [listed(self.unattributed, ", ")] if self.unattributed else []
        rest += [f"{counted(self.unlisted_files, 'file')} not listed"] if self.unlisted_files else []
        return [*lines, f"  also changed in that worktree: {'; '.join(rest)}"] if rest else lines


class Room(Reply):
    """The reply to `room`."""

    workers: list[Worker]
    events: list[RoomEvent]
    """The latest notes and collisions."""
    notes: list[str]

    def as_text(self) -> str:
        """Each conversation, then what happened lately."""
        lines = [line for worker in self.workers for line in worker.lines()] or [_NOBODY]
        if self.events:
            lines += ["lately (notes are quoted data):", *(f"  {each.summary}" for each in self.events)]
        return safe_lines(*lines, *note_lines(self.notes))


class Said(Reply):
    """The reply to `room say`."""

    reaches: list[str]
    """The actor of each live conversation that will get the note."""
    notes: list[str]

    def as_text(self) -> str:
        """Who will get it."""
        late = f"nobody is there to get it; whoever comes within {LIVE_SEAT_SECONDS // 60} minutes will"
        line = f"the note reaches {', '.join(self.reaches)} at the next event" if self.reaches else late
        return safe_lines(line, *note_lines(self.notes))


class Cursor(BaseModel):
    """What a follower has been told so far."""

    started: float
    entry: int = 0
    present: dict[str, tuple[str, str]] = {}
    """The actor and branch of each seat."""


class FollowRequest(Request):
    """Asks for what has happened since the last answer."""

    cursor: Cursor


class RoomEvents(Reply):
    """What is new since a cursor, and the cursor to ask with next."""

    events: list[RoomEvent]
    cursor: Cursor

    def as_text(self) -> str:
        """One line for each event."""
        return "\n".join(each.summary for each in self.events)


def describe_room(
    journal: Journal, seats: list[Seat], visible_at: Callable[[Path], VisibleFiles], notes: list[str]
) -> Room:
    """Asks git what each worktree with a live conversation has changed."""
    changes_at = cache(lambda root: changes_since(visible_at(root), branch_base(root), MAX_IMPACT_FILES))
    now, workers = time.time(), []
    for seat in seats:
        changes, changed = changes_at(seat.root), []
        for file in changes.files:
            changed += [f"{file.path}#{name}" for name in file.symbols + file.removed] or [file.path]
        own, unowned = shares_of(seat, seats, changed)
        workers.append(
            Worker(
                actor=seat.actor,
                branch=current_branch(seat.root),
                worktree=str(seat.root),
                goal="" if visible_at(seat.root).names_private(seat.goal) else seat.goal,
                state="waiting" if seat.waiting else "working",
                idle_seconds=max(round(now - seat.seen), 0),
                symbols=own,
                unattributed=unowned,
                unlisted_files=changes.left_out,
            )
        )
    recent = [each for each in read_with_pending(journal, RoomNote, Collision) if each.time > now - LIVE_SEAT_SECONDS]
    return Room(workers=workers, events=list(map(_event_of, recent[-_RECENT_EVENTS:])), notes=notes)


def events_since(journal: Journal, seats: list[Seat], cursor: Cursor) -> RoomEvents:
    """Who came or went, and the notes and collisions since the follower started."""
    entries = [each for each in read_with_pending(journal, RoomNote, Collision, since=cursor.entry) if each.seq]
    present = {seat.id: (seat.actor, current_branch(seat.root)) for seat in seats}
    events = [_movement("joined", *who) for name, who in present.items() if name not in cursor.present]
    events += [_event_of(entry) for entry in entries if entry.time >= cursor.started]
    events += [_movement("left", *who) for name, who in cursor.present.items() if name not in present]
    last = entries[-1].seq if entries else cursor.entry
    return RoomEvents(events=events, cursor=Cursor(started=cursor.started, entry=last, present=present))


def _movement(event: Literal["joined", "left"], actor: str, branch: str) -> RoomEvent:
    summary = one_line(f"{_who(actor, branch)} {event}")
    return RoomEvent(event=event, time=_stamp(time.time()), actor=actor, branch=branch, summary=summary)


def _event_of(entry: Entry[RoomNote | Collision]) -> RoomEvent:
    record, who = entry.record, _who(entry.actor, entry.record.branch)
    if isinstance(record, RoomNote):
        event, summary = "note", f"{who} to {record.to or 'all'}: {to_json(record.text)}"
    else:
        others = _who(record.other, record.other_branch)
        event, summary = "collision", f"{who} and {others} both changed {listed(record.symbols, ', ')}"
    fields = record.model_dump(exclude={"seat"})
    return RoomEvent(event=event, time=_stamp(entry.time), actor=entry.actor, summary=one_line(summary), **fields)


def _who(actor: str, branch: str) -> str:
    return f"{actor} ({branch})" if branch else actor


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
