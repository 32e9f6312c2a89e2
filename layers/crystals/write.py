"""`crystal write`: composes a crystal, places it in its thread, and demands a run behind "shipped and tested"."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.settings import load_settings
from ...vaults.state import locked, private_folder
from ..perimeter.admitted import Skipped
from ..receipts.check import ReceiptChecker
from ..receipts.runs import recent_runs
from ..worktree import current_branch, worktree_key
from .format import SECTIONS, STATUS_CHOICES, TESTED, Crystal, as_items, normalize_status, parse_crystal
from .replies import CrystalSummary, CrystalWritten
from .store import CrystalStore, load_crystals, save_crystal, slug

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
    latest = (entry.record.command for entry in recent_runs(checker.journal, worktree_key(checker.visible.root)))
    command = command.removeprefix("run:").strip() or next(latest, "")
    result = checker.check("for", f"run:{command}") if command else None
    if result is None or result.state != "holds":
        cause = f"`{command}` does not ({result.reason})" if result else "none is recorded"
        raise RefusedError(
            f'"{TESTED}" needs a run that holds, and {cause}; pass the tests under `ridgeline run -- COMMAND`, '
            'or write "shipped untested"'
        )
    return command
