"""What the `night` channel replies."""

from pydantic import BaseModel, Field

from ..memory.replies import safe_lines
from ..reply import Reply, note_lines
from ..text.phrases import counted
from .calibration import Calibration
from .steps import Thread

_CHANGES_SHOWN = 200
_CLAIMS_SHOWN = 10


class NightChange(BaseModel):
    """One change to a note, with its reason."""

    id: str
    change: str
    reason: str
    text: str
    """Its start. The journal's record of a night has none."""


class NightReply(Reply):
    """What a night or its undo changed, or in a dry run would change."""

    day: str
    dry_run: bool
    undone: bool = False
    summary: str
    changes: list[NightChange]
    erased: int = 0
    threads: list[Thread] = Field(default_factory=list)
    calibration: list[Calibration] = Field(default_factory=list)
    anchor: str | None = None
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """A summary, then the changes, the threads and each actor's calibration."""
        title = f"undo of the night of {self.day}" if self.undone else f"night of {self.day}"
        if self.dry_run:
            title += " (dry run)"
        changes = [f"  {each.change} {each.id} ({each.reason}): {each.text}" for each in self.changes[:_CHANGES_SHOWN]]
        if len(self.changes) > _CHANGES_SHOWN:
            changes.append(f"  and {len(self.changes) - _CHANGES_SHOWN:,} more; --json lists them")
        threads = [line for thread in self.threads for line in _thread_lines(thread)]
        actors = [
            f"{each.actor}: optimism {each.bias:+.2f} over {counted(each.samples, 'claim')}; "
            + ", ".join(f"said {band.stated:.2f} and held {band.held:.2f} ({band.claims})" for band in each.bands)
            for each in self.calibration
        ]
        return safe_lines(f"{title}: {self.summary}", *changes, *threads, *actors, *note_lines(self.notes))


def _thread_lines(thread: Thread) -> list[str]:
    entropy, change = thread.entropy, "no code changed"
    if entropy is None:
        change = "not measured"
    elif entropy.files:
        change = (
            f"entropy {entropy.before:.3f} to {entropy.after:.3f} bits ({entropy.after - entropy.before:+.3f}) "
            f"in {counted(entropy.files, 'file')}"
        )
        if entropy.left_out:
            change += f" ({entropy.left_out:,} more left out)"
    claims = [
        f"  claim {each.id} by {each.actor}: {'grafted' if each.grafted else 'not grafted'}, as {each.reason}"
        for each in thread.claims[-_CLAIMS_SHOWN:]
    ]
    return [f"thread {thread.name or '(no branch)'}: {change}", *claims] if entropy or claims else []
