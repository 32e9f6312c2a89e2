"""What the `night` channel replies."""

from pydantic import BaseModel, Field

from ..memory.replies import safe_lines
from ..reply import Reply, note_lines
from .attention import OpenMatter
from .calibration import Calibration
from .steps import Thread

_CHANGES_SHOWN = 200
_MATTERS_SHOWN = 30


class NightChange(BaseModel):
    """One change to a note, with its reason."""

    id: str
    change: str
    reason: str
    text: str
    """Its start. The journal's record of a night has none."""

    def as_text(self) -> str:
        """The change, why it was made, and the command that shows the note."""
        return f"  {self.change} {self.id} ({self.reason}): {self.text} (`ridgeline read memory:{self.id}`)"


class NightReply(Reply):
    """What a night or its undo changed, or in a dry run would change."""

    day: str
    dry_run: bool
    undone: bool = False
    summary: str
    changes: list[NightChange]
    lessons: list[NightChange] = Field(default_factory=list)
    needs_person: list[OpenMatter] = Field(default_factory=list)
    erased: int = 0
    threads: list[Thread] = Field(default_factory=list)
    calibration: list[Calibration] = Field(default_factory=list)
    anchor: str | None = None
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """A summary, the changes and what needs a person, each with its command. The measurements are left to JSON."""
        title = f"undo of the night of {self.day}" if self.undone else f"night of {self.day}"
        if self.dry_run:
            title += " (dry run)"
        lines = [f"{title}: {self.summary}"]
        lines += [each.as_text() for each in self.changes[:_CHANGES_SHOWN]]
        lines += _how_many_more(len(self.changes) - _CHANGES_SHOWN)
        if self.changes and not (self.dry_run or self.undone):
            lines.append("`ridgeline night --undo` takes these changes back")
        lines += [each.as_text() for each in self.lessons[:_CHANGES_SHOWN]]
        if self.needs_person:
            lines.append("needs a person:")
        for matter in self.needs_person[:_MATTERS_SHOWN]:
            lines += [f"  {matter.problem}", f"    {matter.command}"]
        lines += _how_many_more(len(self.needs_person) - _MATTERS_SHOWN)
        return safe_lines(*lines, *note_lines(self.notes))


def _how_many_more(count: int) -> list[str]:
    return [f"  and {count:,} more; --json lists them"] if count > 0 else []
