"""Puts a report together from the agents' transcripts and the figures that the daemon supplies."""

from contextlib import closing
from datetime import date, datetime, tzinfo
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter

from ..guard_result import GuardResult
from ..reply import Reply
from ..text.phrases import counted
from ..transcripts.events import Transcript
from ..transcripts.tally import Tally, TokenUse
from .figures import Figures, MemoryFigures, ServedFigures, Tokens
from .privacy import Privacy
from .reads import name_in, read_figures
from .text import report_text

_CACHED_NAMES = 10_000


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
    serving: ServedFigures,
    memories: MemoryFigures,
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
        totals=Tokens.of(spent),
        clients=_tokens_by("client", spent),
        days=_tokens_by("day", spent),
        reading=reading,
        serving=serving,
        memories=memories,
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
