"""What `crystal write`, `list` and `show` do, and their replies."""

import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.settings import load_settings
from ...vaults.state import locked, private_folder
from ..git.worktree import current_branch
from ..perimeter.admitted import Skipped
from ..receipts.check import ReceiptChecker
from ..receipts.verdicts import State
from ..reply import Reply, note_lines
from ..text.display import counted, one_line, printable
from .format import SECTIONS, STATUS_CHOICES, TESTED, Crystal, as_items, normalize_status, parse_crystal, render_body
from .store import CrystalStore, StoredCrystal, load_crystals, parent_of, save_crystal, slug

# What `crystal write`, `list` and `show` reply.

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


# `crystal list` and `show`. A crystal's word that it was tested is checked whenever it is shown.


def list_crystals(checker: ReceiptChecker, thread: str | None, *, private: bool) -> CrystalList:
    """Lists the crystals of one thread or of all, and the files that did not load."""
    root = checker.visible.root
    store = load_crystals(root, load_settings(root), private=private)
    chosen = store.in_thread(store.thread_name(thread)) if thread else store.stored
    summaries = [_summarize(stored, store, checker) for stored in chosen]
    return CrystalList(crystals=summaries, problems=list(store.problems.values()))


def show_crystal(checker: ReceiptChecker, name: str | None, *, private: bool) -> CrystalShown:
    """Gives the crystal of that name; without one, the newest in this branch's thread, else the newest of all."""
    root = checker.visible.root
    store = load_crystals(root, load_settings(root), private=private)
    stored = store.find(name) if name else store.newest(current_branch(root))
    summary = _summarize(stored, store, checker)
    text = printable(stored.text).rstrip("\n")
    if stored.injected:
        quotation = "\n".join(f"> {line}" for line in text.split("\n"))
        return CrystalShown(**summary.model_dump(), sections={}, text=quotation, summary=None)
    copy = _instruction_file_text(stored.crystal, summary) if stored.shareable else None
    return CrystalShown(**summary.model_dump(), sections=stored.crystal.sections, text=text, summary=copy)


def _summarize(stored: StoredCrystal, store: CrystalStore, checker: ReceiptChecker) -> CrystalSummary:
    crystal = stored.crystal
    summary = CrystalSummary(
        path=stored.path,
        newest=stored is store.in_thread(crystal.thread)[-1],
        **crystal.model_dump(include=set(CrystalSummary.model_fields)),
    )
    if crystal.parent_crystal and not parent_of(stored, store.stored):
        summary.notes.append(f"its parent, {crystal.parent_crystal}, is not here")
    if crystal.status == TESTED:
        summary.run = checker.check("for", f"run:{crystal.tested_by}").state if crystal.tested_by else "unknown"
    if stored.injected:  # none of its free text is shown outside the quotation
        summary.scope = summary.tested_by = summary.parent_crystal = ""
        summary.status = crystal.status.partition(" on ")[0]
        summary.notes = ["[injection]: some lines may address a model, so it is shown only as quoted data"]
    return summary


def _instruction_file_text(crystal: Crystal, summary: CrystalSummary) -> str:
    """The crystal as `--into` copies it: under a new title, without front matter or empty sections."""
    when = f" on {crystal.session_date}" if crystal.session_date else ""
    head = [
        f"# Where {crystal.thread} stood{when}",
        f"Notes copied from {summary.path}.",
        f"Status when copied: {summary.status_now()}",
    ]
    if crystal.scope:
        head.append(f"Scope: {crystal.scope}")
    untitled = crystal.model_copy(update={"opening": re.sub(r"\A# .*\n*", "", crystal.opening)})
    return "\n".join([*map(one_line, head), "", printable(render_body(untitled, empty_sections=False))])


# `crystal write`: composes a crystal, places it in its thread, and demands a run behind "shipped and tested".

_LOCK_SECONDS = 10.0
_FIELD_BY_OPTION = {
    "thread": "thread",
    "parent": "parent_crystal",
    "scope": "scope",
    "status": "status",
    "tested_by": "tested_by",
}


def compose_crystal(markdown: str | None, inputs: Iterable[Mapping[str, Any]]) -> tuple[Crystal, str]:
    """Makes a crystal from a file's Markdown and sets of options, and gives the event that it is named after.

    Each set of options in `inputs` wins over the fields before it, and adds to the sections.
    """
    crystal = Crystal() if markdown is None else parse_crystal(markdown, "the file")
    if crystal.crystal:  # an edited copy of a crystal follows that thread's newest, not its own parent
        crystal.parent_crystal = ""
    event = crystal.other_fields.pop("event", "") or crystal.event
    for options in inputs:
        event = options["event"] or event
        for option, field in _FIELD_BY_OPTION.items():
            value = options[option] or getattr(crystal, field)
            setattr(crystal, field, " ".join(value.split()))
        for name in SECTIONS:
            parts = crystal.sections.get(name, ""), as_items(options[name])
            crystal.sections[name] = "\n".join(filter(None, parts))
    written, crystal.status = crystal.status, normalize_status(crystal.status)
    if not crystal.status:
        problem = f"the status {written!r} is unknown" if written else "the crystal has no known status"
        raise BadInputError(f"{problem}; give --status, one of: {STATUS_CHOICES}")
    if not any(crystal.sections.values()):
        raise BadInputError("the crystal is empty; give a section, such as --built or --first-step, or --from FILE")
    return crystal, slug(event) or "session"


def write_crystal(
    checker: ReceiptChecker, state_home: Path, crystal: Crystal, event: str, *, author: str, today: str | None
) -> CrystalWritten:
    """Saves a crystal at the end of its thread, unless it repeats the newest one there."""
    root = checker.visible.root
    settings, now = load_settings(root), datetime.now().astimezone()
    crystal.author = author
    crystal.session_date = today or now.date().isoformat()
    crystal.tested_by = _passing_run(checker, crystal.tested_by) if crystal.status == TESTED else ""
    notes = []
    with ExitStack() as stack:
        with suppress(OSError):  # without a state folder, nothing keeps two writers apart
            stack.enter_context(locked(private_folder(state_home) / "crystals.lock", _LOCK_SECONDS))
        store = load_crystals(root, settings)
        crystal.thread = store.thread_name(crystal.thread or current_branch(root) or "main")
        crystal.opening = crystal.opening or f"# {crystal.thread}: {event}"
        any_parent = not crystal.parent_crystal
        crystal.parent_crystal = _parent_name(store, crystal)
        if repeated := store.find_repeat(crystal, any_parent=any_parent):
            crystal, path, lines = repeated.crystal, repeated.path, repeated.text.count("\n")
            notes.append("it was there already, word for word")
        else:
            path, lines = save_crystal(root, settings, crystal, event, now)
    (verdict,) = checker.visible.perimeter.examine([path])
    if isinstance(verdict, Skipped):
        notes.append(f"`query` will not find it: {verdict.reason}")
    fields = crystal.model_dump(include=set(CrystalSummary.model_fields) - {"notes"})
    return CrystalWritten(path=path, lines=lines, notes=notes, **fields)


def _parent_name(store: CrystalStore, crystal: Crystal) -> str:
    if not crystal.parent_crystal:
        return next((each.crystal.crystal for each in reversed(store.in_thread(crystal.thread))), "")
    if crystal.parent_crystal.lower() == "none":
        return ""
    parent = store.find(crystal.parent_crystal).crystal
    return parent.crystal if parent.thread == crystal.thread else f"{parent.thread}/{parent.crystal}"


def _passing_run(checker: ReceiptChecker, command: str) -> str:
    """The command named, or else the one that ran last, if it passed on the tree as it is now."""
    latest = (entry.record.command for entry in checker.runs.recent())
    command = command.removeprefix("run:").strip() or next(latest, "")
    result = checker.check("for", f"run:{command}") if command else None
    if result is None or result.state != "holds":
        cause = f"`{command}` does not ({result.reason})" if result else "none is recorded"
        raise RefusedError(
            f'"{TESTED}" needs a run that holds, and {cause}; pass the tests under `ridgeline run -- COMMAND`, '
            'or write "shipped untested"'
        )
    return command
