"""Writes a crystal: composes it, places it at the end of its thread, and demands a run behind "shipped and tested".

No crystal is ever replaced, and one that is too long is refused, never cut.
"""

from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError, RefusedError, first_problem
from ...vaults.index.skip_causes import SkipCause
from ...vaults.state import locked, private_folder, write_atomically
from ..git.worktree import current_branch
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Skipped
from ..receipts.check import ReceiptChecker
from ..redaction.redact import redact
from ..reply import Reply, note_lines, safe_lines
from ..request import Name, Request, Text
from ..retrieval.superseded import FOLDER, stamp_of
from ..text.decoding import normalize
from ..text.display import counted
from .folder import CrystalFolder, CrystalSummary, StoredCrystal, slug
from .format import (
    MAX_LINES,
    SECTIONS,
    STATUS_CHOICES,
    TESTED,
    Crystal,
    as_items,
    normalize_status,
    parse_crystal,
    render_crystal,
)

_MAX_BYTES = 60_000
_LOCK_SECONDS = 10.0
_Items = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Options(BaseModel):
    """What options or a JSON file say. Options win over a file's fields, and add to its sections."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    thread: Name | None = None
    event: Name | None = None
    parent: Name | None = None
    scope: Text | None = None
    status: Name | None = None
    tested_by: Name | None = None
    built: _Items = []
    decisions: _Items = []
    pending: _Items = []
    blockers: _Items = []
    gotchas: _Items = []
    first_step: _Items = []


class CrystalWriteRequest(Request, _Options):
    """A new crystal, as options, as text, or as both."""

    text: Text | None = None
    """A crystal in Markdown, or the options as JSON."""
    today: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] | None = None
    """The date where the user is."""


class CrystalWritten(CrystalSummary, Reply):
    """The reply to `crystal write`."""

    lines: int

    def as_text(self) -> str:
        """The path, size, status and parent in one line, then any notes."""
        status = f"{self.status} by `{self.tested_by}`" if self.tested_by else self.status
        facts = [counted(self.lines, "line"), status]
        if self.parent_crystal:
            facts.append(f"after {self.parent_crystal}")
        return safe_lines(f"wrote {self.path} ({', '.join(facts)})", *note_lines(self.notes))


def write_crystal(checker: ReceiptChecker, state_home: Path, request: CrystalWriteRequest) -> CrystalWritten:
    """Saves a crystal at the end of its thread, unless it repeats the newest one there."""
    crystal, event = _compose(request)
    root, now = checker.visible.root, datetime.now().astimezone()
    crystal.author, crystal.session_date = request.actor, request.today or now.date().isoformat()
    crystal.tested_by = _passing_run(checker, crystal.tested_by) if crystal.status == TESTED else ""
    notes = []
    with ExitStack() as stack:
        with suppress(OSError):  # without a state folder, nothing keeps two writers apart
            stack.enter_context(locked(private_folder(state_home) / "crystals.lock", _LOCK_SECONDS))
        folder = CrystalFolder(root)
        crystal.thread = folder.thread_name(crystal.thread or current_branch(root) or "main")
        crystal.opening = crystal.opening or f"# {crystal.thread}: {event}"
        any_parent = not crystal.parent_crystal
        crystal.parent_crystal = _parent_name(folder, crystal)
        if repeated := _find_repeat(folder, crystal, any_parent=any_parent):
            crystal, path, lines = repeated.crystal, repeated.path, repeated.text.count("\n")
            notes.append("it was there already, word for word")
        else:
            path, lines = _save(folder.perimeter, crystal, event, now)
    (verdict,) = checker.visible.perimeter.examine([path])
    if isinstance(verdict, Skipped):
        notes.append(f"`query` will not find it: {verdict.reason}")
    fields = crystal.model_dump(include=set(CrystalSummary.model_fields) - {"notes"})
    return CrystalWritten(path=path, lines=lines, notes=notes, **fields)


def _compose(request: CrystalWriteRequest) -> tuple[Crystal, str]:
    """Makes a crystal from the request's text and options, and gives the event that it is named after."""
    text = None if request.text is None else normalize(request.text)
    given = [_from_json(text), request] if text and text.lstrip().startswith("{") else [request]
    crystal = Crystal() if text is None or len(given) > 1 else parse_crystal(text, "the file")
    if crystal.crystal:  # an edited copy of a crystal follows that thread's newest, not its own parent
        crystal.parent_crystal = ""
    event = crystal.other_fields.pop("event", "") or crystal.event
    for options in map(dict, given):
        event, options["parent_crystal"] = options["event"] or event, options["parent"]
        for field in ("thread", "parent_crystal", "scope", "status", "tested_by"):
            setattr(crystal, field, " ".join((options[field] or getattr(crystal, field)).split()))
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


def _from_json(text: str) -> _Options:
    try:
        return _Options.model_validate_json(text)
    except ValidationError as error:
        way, problem = first_problem(error, f"it takes {', '.join(_Options.model_fields)}")
        where = "".join(f", at {name}" for name in way[:1])
        raise BadInputError(f"the JSON{where}: {problem}") from error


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


def _parent_name(folder: CrystalFolder, crystal: Crystal) -> str:
    if not crystal.parent_crystal:
        return next((each.crystal.crystal for each in reversed(folder.in_thread(crystal.thread))), "")
    if crystal.parent_crystal.lower() == "none":
        return ""
    parent = folder.find(crystal.parent_crystal).crystal
    return parent.crystal if parent.thread == crystal.thread else f"{parent.thread}/{parent.crystal}"


def _find_repeat(folder: CrystalFolder, new: Crystal, *, any_parent: bool) -> StoredCrystal | None:
    """Finds the thread's newest crystal if it says the same, as when a caller retries after its daemon died."""
    for newest in folder.in_thread(new.thread)[-1:]:
        identity = newest.crystal.model_dump(include={"crystal", "parent_crystal"} if any_parent else {"crystal"})
        if redact(render_crystal(new.model_copy(update=identity))) == newest.text:
            return newest
    return None


def _save(perimeter: Perimeter, crystal: Crystal, event: str, now: datetime) -> tuple[str, int]:
    """Names and writes a crystal, and returns its path and its number of lines."""
    root, folder = perimeter.root, f"{FOLDER}/{crystal.thread}"
    crystal.crystal = f"{event}-{_next_time(root / folder, now):%Y%m%dT%H%M%SZ}"
    path = f"{folder}/{crystal.crystal}.md"
    verdict = perimeter.admit(path)
    if not isinstance(verdict, Skipped) or verdict.cause is not SkipCause.MISSING:
        cause = verdict.reason if isinstance(verdict, Skipped) else "it exists"
        raise RefusedError(f"{path} is not written: {cause}; choose another thread, or change that")
    text = redact(render_crystal(crystal))
    lines, size = text.count("\n"), len(text.encode())
    if lines > MAX_LINES or size > _MAX_BYTES:
        raise BadInputError(
            f"the crystal would have {lines} lines and {size:,} bytes, and the limits are {MAX_LINES} and "
            f"{_MAX_BYTES:,}; shorten it, or write two"
        )
    try:
        (root / folder).mkdir(parents=True, exist_ok=True)
        write_atomically(root / path, text.encode(), 0o666)
    except OSError as error:
        raise RefusedError(f"{path} cannot be written ({error.strerror}); check {root / FOLDER}") from error
    return path, lines


def _next_time(folder: Path, now: datetime) -> datetime:
    """Later than all in the thread, even within one second or after the clock was set back."""
    now = now.astimezone(UTC)
    for stamp in sorted((stamp_of(file.name) for file in folder.glob("*")), reverse=True):
        with suppress(ValueError):
            return max(now, datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=UTC) + timedelta(seconds=1))
    return now
