"""What `crystal write`, `list` and `show` reply."""

import re
from itertools import groupby
from typing import Any, Self

from pydantic import BaseModel

from ..receipts.verdicts import State
from ..reply import Reply, note_lines
from ..text.escapes import one_line, printable
from ..text.phrases import counted
from .format import render_body
from .store import StoredCrystal

_RUN_NOW = {
    "holds": "its run holds on this tree",
    "fails": "its run fails on this tree",
    "unknown": "unverified on this tree",
}


class CrystalSummary(BaseModel):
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

    def standing(self) -> str:
        return (self.status or "no status") + (f" ({_RUN_NOW[self.run]})" if self.run else "")


class CrystalWritten(CrystalSummary, Reply):
    lines: int

    def as_text(self) -> str:
        facts = [counted(self.lines, "line"), self.status + f" by `{self.tested_by}`" * bool(self.tested_by)]
        facts += [f"after {self.parent_crystal}"] * bool(self.parent_crystal)
        return "\n".join(map(one_line, [f"wrote {self.path} ({', '.join(facts)})", *note_lines(self.notes)]))


class CrystalList(Reply):
    crystals: list[CrystalSummary]
    """By thread, oldest first."""
    problems: list[str]

    def as_text(self) -> str:
        lines = []
        for thread, members in groupby(self.crystals, lambda each: each.thread):
            lines.append(thread)
            before = ""
            for each in members:
                after = f"after {each.parent_crystal}" if each.parent_crystal not in ("", before) else ""
                facts = [each.crystal, each.standing(), each.scope, after]
                lines.append(f"{'*' if each.newest else ' '} {'  '.join(filter(None, facts))}")
                lines += [f"    {note}" for note in note_lines(each.notes)]
                before = each.crystal
        lines += note_lines(self.problems)
        return "\n".join(map(one_line, lines)) or "no crystals; `ridgeline crystal write` makes one"


class CrystalShown(CrystalSummary, Reply):
    sections: dict[str, str]
    text: str
    """The whole file."""
    summary: str | None
    """For an instruction file: no front matter and no empty section. None if it may not go into one."""

    @classmethod
    def of(cls, stored: StoredCrystal, listed: dict[str, Any]) -> Self:
        crystal, text = stored.crystal, printable(stored.text).rstrip("\n")
        if stored.injected:
            return cls(**listed, sections={}, text="\n".join(f"> {line}" for line in text.split("\n")), summary=None)
        shown = cls(**listed, sections=crystal.sections, text=text, summary=None)
        if stored.shareable:
            when = f" on {crystal.session_date}" * bool(crystal.session_date)
            head = [f"# Where {crystal.thread} stood{when}", f"Notes copied from {stored.path}."]
            head += [f"Status when copied: {shown.standing()}", *[f"Scope: {crystal.scope}"] * bool(crystal.scope)]
            untitled = crystal.model_copy(update={"opening": re.sub(r"\A# .*\n*", "", crystal.opening)})
            shown.summary = "\n".join(
                [*map(one_line, head), "", printable(render_body(untitled, empty_sections=False))]
            )
        return shown

    def as_text(self) -> str:
        notes = [self.standing()] * bool(self.run) + self.notes
        notes += [f"this thread has a newer crystal: `ridgeline crystal show {self.thread}`"] * (not self.newest)
        return "\n".join([self.text, *map(one_line, note_lines(notes))])
