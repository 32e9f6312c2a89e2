"""The crystals' part of the `handoff` channel. A crystal's word that it was tested is checked whenever it is shown."""

from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...layers.crystals.format import STATUS_CHOICES, TESTED, Crystal, as_items, parse_crystal, status_named
from ...layers.crystals.replies import CrystalList, CrystalShown, CrystalSummary, CrystalWritten
from ...layers.crystals.store import CrystalStore, StoredCrystal, load_crystals, parent_of, save_crystal, slug
from ...layers.perimeter.admitted import Skipped
from ...layers.receipts.check import ReceiptChecker
from ...layers.receipts.runs import recent_runs
from ...layers.text.decoding import normalize
from ...layers.worktree import position_of, worktree_key
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.settings import load_settings
from ...vaults.state import locked, private_folder
from ..checkers import receipt_checker_for
from ..context import Action, Actions, RequestContext
from ..requests import Name, Request, Text, TextRequest

_LOCK_SECONDS = 10.0
_FIELDS = {
    "thread": "thread",
    "parent": "parent_crystal",
    "scope": "scope",
    "status": "status",
    "tested_by": "tested_by",
}

_Items = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Content(BaseModel):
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


class CrystalWriteRequest(Request, Content):
    text: Text | None = None
    """A crystal in Markdown, or `Content` as JSON."""
    today: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] | None = None
    """The date where the user is."""


class CrystalListRequest(TextRequest):
    thread: Name | None = None


class CrystalShowRequest(TextRequest):
    name: Name | None = None


def crystal_write(context: RequestContext, request: CrystalWriteRequest) -> CrystalWritten:
    root, checker = context.project.root, receipt_checker_for(context)
    settings, now = load_settings(root), datetime.now().astimezone()
    crystal, event = _drafted(request)
    crystal.session_date, crystal.author = request.today or now.date().isoformat(), request.actor
    crystal.tested_by = _passing_run(checker, crystal.tested_by) if crystal.status == TESTED else ""
    with ExitStack() as stack:
        with suppress(OSError):  # without a state folder, nothing keeps two writers apart
            stack.enter_context(locked(private_folder(context.pool.home) / "crystals.lock", _LOCK_SECONDS))
        known = load_crystals(root, settings)
        crystal.thread = _thread(known, crystal.thread or position_of(root).branch or "main")
        crystal.opening = crystal.opening or f"# {crystal.thread}: {event}"
        named_parent, crystal.parent_crystal = crystal.parent_crystal, _parent(known, crystal)
        if same := known.repeated_by(crystal, any_parent=not named_parent):
            crystal, path, lines = same.crystal, same.path, same.text.count("\n")
        else:
            path, lines = save_crystal(root, settings, crystal, event, now)
    (verdict,) = checker.visible.perimeter.examine([path])
    notes = ["it was there already, word for word"] * bool(same)
    notes += [f"`query` will not find it: {verdict.reason}"] if isinstance(verdict, Skipped) else []
    return CrystalWritten(
        path=path, lines=lines, notes=notes, **crystal.model_dump(include=set(CrystalSummary.model_fields) - {"notes"})
    )


def crystal_list(context: RequestContext, request: CrystalListRequest) -> CrystalList:
    known, checker = _load(context, request), receipt_checker_for(context)
    chosen = known.of(_thread(known, request.thread)) if request.thread else known.stored
    listed = [CrystalSummary(**_described(each, known, checker)) for each in chosen]
    return CrystalList(crystals=listed, problems=list(known.problems.values()))


def crystal_show(context: RequestContext, request: CrystalShowRequest) -> CrystalShown:
    """Without a name: the newest in this branch's thread, else the newest of all."""
    known = _load(context, request)
    stored = known.named(request.name) if request.name else known.newest(position_of(context.project.root).branch)
    return CrystalShown.of(stored, _described(stored, known, receipt_checker_for(context)))


def _load(context: RequestContext, request: TextRequest) -> CrystalStore:
    return load_crystals(context.project.root, load_settings(context.project.root), private=request.private)


def _drafted(request: CrystalWriteRequest) -> tuple[Crystal, str]:
    """The crystal, and the event that it is named after."""
    text, crystal, contents = normalize(request.text or ""), Crystal(), [request]
    if text.lstrip().startswith("{"):
        contents = [_from_json(text), request]
    elif request.text is not None:
        crystal = parse_crystal(text, "the file")
        if crystal.crystal:  # an edited copy of a crystal follows that thread's newest, not its own parent
            crystal.parent_crystal = ""
    event = crystal.other_fields.pop("event", "") or crystal.event
    for content in contents:
        event = content.event or event
        for option, field in _FIELDS.items():
            setattr(crystal, field, " ".join((getattr(content, option) or getattr(crystal, field)).split()))
        for name in Content.model_fields.keys() - {"event", *_FIELDS}:
            parts = crystal.sections.get(name, ""), as_items(getattr(content, name))
            crystal.sections[name] = "\n".join(filter(None, parts))
    written, crystal.status = crystal.status, status_named(crystal.status)
    if not crystal.status:
        problem = f"the status {written!r} is unknown" if written else "the crystal has no known status"
        raise BadInputError(f"{problem}; give --status, one of: {STATUS_CHOICES}")
    if not any(crystal.sections.values()):
        raise BadInputError("the crystal is empty; give a section, such as --built or --first-step, or --from FILE")
    return crystal, slug(event) or "session"


def _from_json(text: str) -> Content:
    try:
        return Content.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f", at {name}" for name in first["loc"][:1])
        raise BadInputError(f"the JSON{where}: {first['msg']}; it takes {', '.join(Content.model_fields)}") from error


def _thread(known: CrystalStore, written: str) -> str:
    """An existing thread keeps the spelling of its folder."""
    if not (name := slug(written)):
        raise BadInputError(f"{written!r} cannot name a thread; use letters or digits")
    return next((each.crystal.thread for each in known.stored if slug(each.crystal.thread) == name), name)


def _parent(known: CrystalStore, crystal: Crystal) -> str:
    if not crystal.parent_crystal:
        return next((each.crystal.crystal for each in reversed(known.of(crystal.thread))), "")
    if crystal.parent_crystal.lower() == "none":
        return ""
    parent = known.named(crystal.parent_crystal).crystal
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


def _described(stored: StoredCrystal, known: CrystalStore, checker: ReceiptChecker) -> dict[str, Any]:
    crystal, notes = stored.crystal, list(stored.crystal.notes)
    if crystal.parent_crystal and not parent_of(stored, known.stored):
        notes.append(f"its parent, {crystal.parent_crystal}, is not here")
    run = None
    if crystal.status == TESTED:
        run = checker.check("for", f"run:{crystal.tested_by}").state if crystal.tested_by else "unknown"
    fields = crystal.model_dump(include=set(CrystalSummary.model_fields)) | {"notes": notes}
    if stored.injected:
        fields |= {"scope": "", "status": crystal.status.partition(" on ")[0], "tested_by": "", "parent_crystal": ""}
        fields["notes"] = ["[injection]: some lines may address a model, so it is shown only as quoted data"]
    newest = stored is known.of(crystal.thread)[-1]
    return fields | {"path": stored.path, "newest": newest, "run": run}


ACTIONS: Actions = {
    "crystal_write": Action(CrystalWriteRequest, crystal_write),
    "crystal_list": Action(CrystalListRequest, crystal_list),
    "crystal_show": Action(CrystalShowRequest, crystal_show),
}
