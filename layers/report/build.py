"""Puts a report together from the agents' transcripts and the daemon's figures, and lays it out for a terminal."""

import textwrap
from contextlib import closing
from datetime import date, datetime, tzinfo
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter

from rich.cells import cell_len

from ..reply import GuardResult, Reply, note_lines
from ..text.escapes import one_line
from ..text.phrases import counted
from ..transcripts.events import Transcript
from ..transcripts.tally import Tally, TokenUse
from .figures import Figures, LearningFigures, MemoryFigures, ServedFigures, Teamwork, Tokens
from .privacy import Privacy
from .reads import name_in, read_figures
from .sections import Table, sections

_CACHED_NAMES = 10_000

_WIDTH = 98
_LATEST_PERIODS = 7
_TOP_ROWS = 5


class Report(Figures, Reply):
    """The reply to `report`."""

    def as_text(self) -> str:
        """The summary for a terminal."""
        return report_text(self)


def build_report(
    transcripts: list[Transcript],
    privacy: Privacy,
    *,
    zone: tzinfo,
    since: date | None,
    learning: LearningFigures,
    serving: ServedFigures,
    memories: MemoryFigures,
    teamwork: Teamwork,
    guards: list[GuardResult],
    canary: GuardResult,
) -> Report:
    """Counts the transcripts' tokens and reads from the day `since`, with days that begin in `zone`."""
    root = privacy.visible.root
    first_day = since.isoformat() if since else None
    with closing(Tally(zone, lru_cache(_CACHED_NAMES)(partial(name_in, root)))) as tally:
        tally.add_all(transcripts, first_day or "")
        spent, reading = tally.spent(), read_figures(tally, privacy.visible)
    return Report(
        project="" if privacy.public else root.name.encode("utf-8", "replace").decode(),
        made=f"{datetime.now(zone):%Y-%m-%d %H:%M}",
        since=first_day,
        public=privacy.public,
        transcripts=len(transcripts),
        learning=learning,
        totals=Tokens.of(spent),
        clients=_tokens_by("client", spent),
        days=_tokens_by("day", spent),
        reading=reading,
        serving=serving,
        memories=memories,
        teamwork=teamwork,
        guards=[privacy.screen_guard(guard) for guard in guards],
        canary=canary,
        notes=_notes(tally),
    )


def _tokens_by(field: str, spent: list[TokenUse]) -> dict[str, Tokens]:
    key = attrgetter(field)
    return {name: Tokens.of(list(rows)) for name, rows in groupby(sorted(spent, key=key), key)}


def _notes(tally: Tally) -> list[str]:
    notes = []
    if tally.skipped_records:
        notes.append(f"left out as half written, damaged or too long: {counted(tally.skipped_records, 'record')}")
    if tally.unreadable_files:
        notes.append(f"left out as unreadable: {counted(tally.unreadable_files, 'transcript')}")
    return notes


def report_text(figures: Figures) -> str:
    """The report as a summary for the terminal. Long tables are cut, and say so."""
    blocks = []
    for section in sections(figures):
        lines = [line for sentence in section.sentences for line in _wrapped(one_line(sentence), _WIDTH)]
        for table in section.tables[:1]:
            rows = table.rows
            if section.key == "time":
                rows = rows[-_LATEST_PERIODS:]
            elif section.key in ("failures", "largest", "repeated"):
                rows = rows[:_TOP_ROWS]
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
