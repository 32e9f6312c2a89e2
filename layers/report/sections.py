"""Puts a report's figures into words and tables, once for both the page and the terminal, and lays out the latter.

Nothing in a section is escaped.
"""

import textwrap
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from rich.cells import cell_len

from ..answers.excerpts import clipped
from ..reply import GuardResult, Reply, note_lines
from ..text.display import counted, one_line
from .figures import Figures, Tokens

MOST_PERIODS = 45
_CLIENTS = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}
_TOKEN_COLUMNS = ("Read", "Cached", "Uncached", "Written", "Tax")
_STARTS: dict[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(day.weekday()),
    "month": lambda day: day.replace(day=1),
}
_NONE = "–"
_MEMORY_CHARS = 200
_WIDTH = 98
_TOP_ROWS, _LATEST_ROWS = slice(5), slice(-7, None)


class Table(NamedTuple):
    """Column headings and rows of text."""

    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    numeric: bool = True
    """All columns but the first hold numbers."""
    in_terminal: slice = slice(None)
    """The rows that a terminal shows."""


class Section(NamedTuple):
    """One part of a report. `key` says which, to the code that lays it out."""

    key: str
    title: str
    sentences: list[str]
    tables: tuple[Table, ...] = ()


class Report(Figures, Reply):
    """The reply to `report`."""

    def as_text(self) -> str:
        """The summary for a terminal. Long tables are cut, and say so."""
        blocks = []
        for section in sections(self):
            lines = [line for sentence in section.sentences for line in _wrapped(one_line(sentence), _WIDTH)]
            for table in section.tables[:1]:
                if rows := table.rows[table.in_terminal]:
                    lines += _aligned(table._replace(rows=rows))
                if len(rows) < len(table.rows):
                    lines.append(f"(and {len(table.rows) - len(rows)} more in --html and --json)")
            blocks.append("\n  ".join([section.title, *lines]))
        return "\n\n".join([*blocks, *map(one_line, note_lines(self.notes))])


def sections(figures: Figures) -> list[Section]:
    """The sections that have something to say, in order."""
    parts = [_failures, _tax, _over_time, _largest, _repeated, _served, _memories, _calibration, _teamwork, _guards]
    return [section for part in parts if (section := part(figures))]


def failing(figures: Figures) -> str:
    """The guards that fail, in words. Empty if none does."""
    return ", ".join(_label(check) for check in (*figures.guards, figures.canary) if check.result == "fail")


def periods(days: dict[str, Tokens]) -> tuple[str, dict[date, Tokens]]:
    """Adds the days up by day, week or month, whichever fits, and says which. Idle periods are there too."""
    dated = {date.fromisoformat(day): tokens for day, tokens in days.items()}
    if not dated:
        return "day", {}
    unit, totals = "day", {}
    for unit, start_of in _STARTS.items():  # noqa: B007 (the last one tried is returned)
        first, starts = start_of(min(dated)), [start_of(max(dated))]
        while starts[-1] > first and len(starts) < MOST_PERIODS:
            starts.append(start_of(starts[-1] - timedelta(1)))
        totals = {
            start: Tokens.total(tokens for day, tokens in dated.items() if start_of(day) == start)
            for start in reversed(starts)
        }
        if starts[-1] == first:
            break
    return unit, totals


def brief(number: float) -> str:
    """A number in three digits at most: 950, 12.4k, 3.1M."""
    for suffix in ("", "k", "M", "B"):
        if abs(number) < 999.5:
            return f"{number:.3g}{suffix}"
        number /= 1000
    return f"{number:,.0f}T"


def size(count: float) -> str:
    """A number of bytes with its unit: 12.4 kB."""
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"


def ratio(tax: float | None) -> str:
    """A context tax as text: 120:1."""
    if tax is None:
        return _NONE
    return f"{tax:,.0f}:1" if tax >= 10 else f"{tax:.1f}:1"


def share(part: float, whole: float) -> str:
    """A part of a whole as a percentage."""
    return f"{part / whole:.0%}" if whole else _NONE


def _token_row(label: str, tokens: Tokens) -> tuple[str, ...]:
    return label, *map(brief, (tokens.read, tokens.cached, tokens.uncached, tokens.written)), ratio(tokens.tax)


def _failures(figures: Figures) -> Section:
    title, learning = "Repeated failures", figures.learning
    if learning.problem:
        return Section("failures", title, [f"They cannot be read: {learning.problem}"])
    sentences = ["No conversation is known to have met an error that an earlier one had got past."]
    if learning.repeats:
        sentences = [
            f"{counted(learning.calls, 'call')} in {counted(learning.conversations, 'conversation')} went on errors "
            f"that an earlier one had got past; {learning.calls_when_briefed:,} of those calls where Ridgeline briefed."
        ]
    told = (
        f"Agents were given {counted(learning.briefings, 'briefing')}, the remedy for "
        f"{counted(learning.remedies, 'failure')} and past work for {counted(learning.recalls, 'prompt')}, "
        f"in {size(learning.told_bytes)}."
    )
    sentences.append(told if learning.told_bytes else "Agents have been told nothing yet.")
    if not learning.reads_transcripts:
        sentences.append("Only what hooks saw is counted: `ridgeline install` learns from past conversations.")
    rows = [
        (f"{each.calls:,}", f"{each.conversations:,}", f'"{each.error}" What works: `{each.remedy}`')
        for each in learning.failures
    ]
    table = Table(("Calls", "Chats", "Error"), rows, numeric=False, in_terminal=_TOP_ROWS)
    return Section("failures", title, sentences, (table,))


def _tax(figures: Figures) -> Section:
    totals = figures.totals
    if not totals.responses:
        when = f" since {figures.since}" if figures.since else ""
        nothing = f"No transcript of Claude Code, Codex or Gemini CLI records any tokens for this project{when}."
        return Section("tax", "Context tax", [nothing, "Work here with one of them, then ask again."])
    sentences = [
        f"Agents read {brief(totals.read)} tokens and wrote {brief(totals.written)} in "
        f"{counted(totals.responses, 'response')}: a tax of {ratio(totals.tax)}.",
        "Each response reads the whole conversation again, so a long file is paid for many times.",
        f"The cache covered {share(totals.cached, totals.read)} of the reading; "
        f"the rest alone is a tax of {ratio(totals.uncached_tax)}.",
    ]
    rows = [_token_row(_CLIENTS[client], tokens) for client, tokens in figures.clients.items()]
    return Section("tax", "Context tax", sentences, (Table(("Agent", *_TOKEN_COLUMNS), rows),))


def _over_time(figures: Figures) -> Section | None:
    unit, spans = periods(figures.days)
    rows = [_token_row(start.isoformat(), tokens) for start, tokens in spans.items() if tokens.responses]
    table = Table(("Day" if unit == "day" else f"{unit.title()} of", *_TOKEN_COLUMNS), rows, in_terminal=_LATEST_ROWS)
    return Section("time", f"By {unit}", [], (table,)) if rows else None


def _largest(figures: Figures) -> Section | None:
    reading = figures.reading
    if not reading.reads:
        return None
    sentences = [f"Agents opened files {counted(reading.reads, 'time')}, for about {brief(reading.tokens)} tokens."]
    if reading.largest:
        sentences.append("A ridge is a file's signatures without bodies, as `ridgeline fold FILE` shows it.")
    if reading.unnamed:
        hidden = "not PUBLIC" if figures.public else "private"
        sentences.append(f"Passed over: {counted(reading.unnamed, 'file')} ({hidden}, ignored or outside the project).")
    rows = [
        (file.path, brief(file.largest), _NONE if file.ridge is None else brief(file.ridge)) for file in reading.largest
    ]
    table = Table(("File", "Tokens", "Its ridge"), rows, in_terminal=_TOP_ROWS)
    return Section("largest", "Largest reads", sentences, (table,))


def _repeated(figures: Figures) -> Section | None:
    if not (files := figures.reading.repeated):
        return None
    tokens, as_ridges = sum(file.tokens for file in files), sum(file.as_ridges for file in files)
    sentences = [
        f"Reads of the top {counted(len(files), 'file')} came to {brief(tokens)} tokens; "
        f"as ridges they would have been {brief(as_ridges)}.",
        "A ridge cannot replace every read. With `ridgeline install`, agents are offered it.",
    ]
    rows = [(f.path, f"{f.reads:,}", f"{f.conversations:,}", brief(f.tokens), brief(f.as_ridges)) for f in files]
    table = Table(("File", "Reads", "Chats", "Tokens", "As ridges"), rows, in_terminal=_TOP_ROWS)
    return Section("repeated", "Read again and again", sentences, (table,))


def _served(figures: Figures) -> Section:
    serving = figures.serving
    nothing = "No query was answered yet. `ridgeline install` connects your agents."
    sentences = [
        f"Since {serving.since}, {counted(serving.answers, 'answer')} served {size(serving.served_bytes)} and pointed "
        f"into {size(serving.file_bytes)} of files.",
        f"The difference, {size(serving.saving_upper_bound_bytes)}, is an upper bound on the saving.",
        "An agent might not have read those files whole, or may have read them anyway.",
    ]
    return Section("served", "Served by Ridgeline", sentences if serving.answers else [nothing])


def _memories(figures: Figures) -> Section:
    memories = figures.memories
    if memories.problem:
        return Section("memories", "Memories", [f"They cannot be read: {memories.problem}"])
    counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in memories.counts.items()).capitalize()
    stored = f"{counts}." if any(memories.counts.values()) else "None yet: `ridgeline remember` stores one."
    night = f"The night: {memories.last_night or 'none has run yet'}."
    rows = [
        (each.id, ", ".join(each.states), clipped(" ".join(each.text.split()), _MEMORY_CHARS, []))
        for each in memories.flagged
    ]
    return Section("memories", "Memories", [stored, night], (Table(("Id", "State", "Memory"), rows, numeric=False),))


def _calibration(figures: Figures) -> Section | None:
    if not (actors := figures.memories.calibration):
        return None
    biases = [(each.actor, f"{each.samples:,}", f"{each.bias:+.2f}") for each in actors]
    bands = [
        (each.actor, f"{band.low:.0%}–{band.high:.0%}", f"{band.claims:,}", f"{band.stated:.0%}", f"{band.held:.0%}")
        for each in actors
        for band in each.bands
    ]
    sentences = [
        "Bias estimates how much surer an actor sounds in handoffs than its claims turn out to be.",
        "Above 0 is optimism. It starts from 0, and recent claims weigh most.",
    ]
    by_band = Table(("Actor", "Confidence", "Claims", "Stated", "Held"), bands)
    return Section("calibration", "Calibration", sentences, (Table(("Actor", "Claims", "Bias"), biases), by_band))


def _teamwork(figures: Figures) -> Section:
    title, teamwork = "Plans, reviews and the room", figures.teamwork
    if teamwork.problem:
        return Section("teamwork", title, [f"They cannot be read: {teamwork.problem}"])
    plans, reviews, room = teamwork.plans, teamwork.reviews, teamwork.room
    checked = f"{plans.checked:,} checked, {plans.refused:,} refused"
    opened = f"{reviews.opened:,} opened, {reviews.blind:,} still blind, {reviews.finished:,} finished"
    answers = f"{reviews.disputed:,} disputed, {reviews.conceded:,} conceded"
    rows = [("Typed plans", checked if plans.checked else "none yet: `ridgeline guard plan` checks one")]
    if plans.rules:
        rows.append(("Refused for", ", ".join(f"{rule} {count:,}" for rule, count in plans.rules.items())))
    rows.append(("Reviews", opened if reviews.opened else "none yet: `ridgeline review open` starts one"))
    if any(reviews.claims.values()):
        standings = ", ".join(f"{count:,} {standing}" for standing, count in reviews.claims.items())
        rows.append(("Their claims", f"{standings}; {answers}; {counted(reviews.capitulations, 'capitulation')}"))
    passed = f"{counted(room.collisions, 'collision')}, {counted(room.notes, 'note')}"
    rows.append(("The room", f"{room.at_work:,} at work now; {passed}"))
    return Section("teamwork", title, ["In all the repository's worktrees."], (Table(("What", "Count"), rows, False),))


def _label(check: GuardResult) -> str:
    return "self-test" if check.id == "canary" else f"{check.id} {check.name}"


def _guards(figures: Figures) -> Section:
    sentence = f"Failing: {names}." if (names := failing(figures)) else "None is failing."
    rows = [(_label(check), check.result, check.reason) for check in (*figures.guards, figures.canary)]
    table = Table(("Guard", "Result", "Reason"), rows, numeric=False)
    return Section("guards", "Guards", [sentence], (table,))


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
