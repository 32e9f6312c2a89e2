"""A report for the terminal."""

import textwrap

from rich.cells import cell_len

from ..reply import note_lines
from ..text.escapes import one_line
from .figures import Figures
from .sections import Table, sections

_WIDTH = 98
_LATEST_PERIODS = 7
_TOP_FILES = 5


def report_text(figures: Figures) -> str:
    """The report as a summary for the terminal. Long tables are cut, and say so."""
    blocks = []
    for section in sections(figures):
        lines = [line for sentence in section.sentences for line in _wrapped(one_line(sentence), _WIDTH)]
        for table in section.tables[:1]:
            rows = table.rows
            if section.key == "time":
                rows = rows[-_LATEST_PERIODS:]
            elif section.key in ("largest", "repeated"):
                rows = rows[:_TOP_FILES]
            if rows:
                lines += _aligned(table._replace(rows=rows))
            if len(rows) < len(table.rows):
                lines.append(f"(and {len(table.rows) - len(rows)} more in --html and --json)")
        blocks.append("\n  ".join([section.title, *lines]))
    return "\n\n".join([*blocks, *map(one_line, note_lines(figures.notes))])


def _aligned(table: Table) -> list[str]:
    rows = [list(map(one_line, row)) for row in (table.columns, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(number: int, cell: str) -> str:
        gap = " " * (widths[number] - cell_len(cell))
        return gap + cell if number and table.numeric else cell + gap

    lines = []
    for *cells, last in rows:
        start = "".join(f"{padded(number, cell)}  " for number, cell in enumerate(cells))
        first, *rest = [padded(len(cells), last)] if table.numeric else _wrapped(last, _WIDTH - cell_len(start))
        lines += [(start + first).rstrip(), *(" " * cell_len(start) + line for line in rest)]
    return lines


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False) or [""]
