"""The answer to a query, in its two forms."""

from typing import Literal

from pydantic import BaseModel

from ..reply import Reply, located, note_lines
from ..text.escapes import one_line

Trust = Literal["ground", "dream"]


class LineSpan(BaseModel):
    """Some lines of a file, and how far to trust them. The base of a query's pointer and of `read`'s passage."""

    vault: str
    path: str
    start: int
    end: int
    symbol: str
    trust: Trust
    flags: list[str]

    def _heading(self, extent: str = "") -> str:
        """`path:start-end symbol extent [labels]`."""
        labels = ["dream", *self.flags] if self.trust == "dream" else self.flags
        parts = [f"{located(self.vault, self.path)}:{self.start}-{self.end}", self.symbol, extent]
        parts += [f"[{label}]" for label in labels]
        return " ".join(filter(None, parts))


class Pointer(LineSpan):
    """One place that answers a query."""

    excerpt: str = ""
    """Numbered lines, with `...` where some are left out."""
    whole: tuple[int, int] | None = None
    """The lines of the whole symbol, where the pointer covers only a part."""
    calls: list[str] | None = None
    called_by: list[str] | None = None

    def as_text(self, number: int) -> str:
        """A numbered heading, the excerpt, and a line of calls and callers."""
        extent = f"(whole: {self.whole[0]}-{self.whole[1]})" if self.whole else ""
        links = []
        if self.calls:
            links.append(f"calls: {', '.join(self.calls)}")
        if self.called_by:
            links.append(f"called by: {', '.join(self.called_by)}")
        lines = [one_line(f"[{number}] {self._heading(extent)}"), self.excerpt, one_line("   ".join(links))]
        return "\n".join(filter(None, lines))


class Answer(Reply):
    """The reply to a query: at most three pointers, and whether they are likely to answer it."""

    status: Literal["ok", "weak", "none"]
    pointers: list[Pointer]
    notes: list[str]

    def as_text(self) -> str:
        """The pointers, then the notes."""
        lines = [pointer.as_text(number) for number, pointer in enumerate(self.pointers, 1)]
        return "\n".join(lines + note_lines(self.notes))
