"""The answer to a query, in its two forms."""

from typing import Literal

from pydantic import BaseModel

from ..reply import Reply, located, note_lines
from ..text.escapes import one_line

Trust = Literal["ground", "dream"]


class Pointer(BaseModel):
    vault: str
    path: str
    start: int
    end: int
    symbol: str
    trust: Trust
    flags: list[str]
    excerpt: str = ""
    """Numbered lines, with `...` where some are left out."""
    whole: tuple[int, int] | None = None
    """The lines of the whole symbol, where the pointer covers only a part."""
    calls: list[str] | None = None
    called_by: list[str] | None = None

    def as_text(self, number: int) -> str:
        head = [f"[{number}] {located(self.vault, self.path)}:{self.start}-{self.end}", self.symbol]
        head.append(f"(whole: {self.whole[0]}-{self.whole[1]})" if self.whole else "")
        head += [f"[{label}]" for label in ["dream"] * (self.trust == "dream") + self.flags]
        links = [
            f"{label}: {', '.join(to)}" for label, to in (("calls", self.calls), ("called by", self.called_by)) if to
        ]
        lines = one_line(" ".join(filter(None, head))), self.excerpt, one_line("   ".join(links))
        return "\n".join(filter(None, lines))


class Answer(Reply):
    status: Literal["ok", "weak", "none"]
    pointers: list[Pointer]
    notes: list[str]

    def as_text(self) -> str:
        lines = [pointer.as_text(number) for number, pointer in enumerate(self.pointers, 1)]
        return "\n".join(lines + note_lines(self.notes))
