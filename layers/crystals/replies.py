"""What `crystal write`, `list` and `show` reply."""

from itertools import groupby

from pydantic import BaseModel

from ..receipts.verdicts import State
from ..reply import Reply, note_lines
from ..text.escapes import one_line
from ..text.phrases import counted

_RUN_NOW = {
    "holds": "its run holds on this tree",
    "fails": "its run fails on this tree",
    "unknown": "unverified on this tree",
}


class CrystalSummary(BaseModel):
    """A crystal's front matter, with what is true of it now."""

    path: str
    crystal: str
    thread: str
    session_date: str
    parent_crystal: str
    scope: str
    status: str
    tested_by: str
    newest: bool = True
    run: State | None = None
    """What the run behind "shipped and tested" proves now."""
    notes: list[str]

    def status_now(self) -> str:
        """The status, and for a tested crystal whether its run still holds."""
        return (self.status or "no status") + (f" ({_RUN_NOW[self.run]})" if self.run else "")


class CrystalWritten(CrystalSummary, Reply):
    """The reply to `crystal write`."""

    lines: int

    def as_text(self) -> str:
        """The path, size, status and parent in one line, then any notes."""
        status = f"{self.status} by `{self.tested_by}`" if self.tested_by else self.status
        facts = [counted(self.lines, "line"), status]
        if self.parent_crystal:
            facts.append(f"after {self.parent_crystal}")
        return "\n".join(map(one_line, [f"wrote {self.path} ({', '.join(facts)})", *note_lines(self.notes)]))


class CrystalList(Reply):
    """The reply to `crystal list`."""

    crystals: list[CrystalSummary]
    """By thread, oldest first."""
    problems: list[str]

    def as_text(self) -> str:
        """Each thread with its crystals under it. A star marks the newest."""
        lines = []
        for thread, members in groupby(self.crystals, lambda each: each.thread):
            lines.append(thread)
            previous = ""
            for each in members:
                after = f"after {each.parent_crystal}" if each.parent_crystal not in ("", previous) else ""
                facts = [each.crystal, each.status_now(), each.scope, after]
                lines.append(f"{'*' if each.newest else ' '} {'  '.join(filter(None, facts))}")
                lines += [f"    {note}" for note in note_lines(each.notes)]
                previous = each.crystal
        lines += note_lines(self.problems)
        return "\n".join(map(one_line, lines)) or "no crystals; `ridgeline crystal write` makes one"


class CrystalShown(CrystalSummary, Reply):
    """The reply to `crystal show`."""

    sections: dict[str, str]
    text: str
    """The whole file."""
    summary: str | None
    """For an instruction file: no front matter and no empty section. None if it may not go into one."""

    def as_text(self) -> str:
        """The file, then what has changed since it was written."""
        notes = [self.status_now(), *self.notes] if self.run else list(self.notes)
        if not self.newest:
            notes.append(f"this thread has a newer crystal: `ridgeline crystal show {self.thread}`")
        return "\n".join([self.text, *map(one_line, note_lines(notes))])
