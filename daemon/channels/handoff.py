"""The actions on handoffs and crystals. None of them needs an index, a daemon or a model."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...guards.human_lock import require_person
from ...layers.crystals.commands import (
    CrystalList,
    CrystalShown,
    CrystalWritten,
    compose_crystal,
    list_crystals,
    show_crystal,
    write_crystal,
)
from ...layers.handoff.replies import HandoffChecked, HandoffList, HandoffResumed, HandoffWritten
from ...layers.handoff.resume import check_handoff, list_handoffs, resume_handoff, show_handoff
from ...layers.handoff.write import WriteRequest, write_handoff
from ...layers.request import Name, Request, Text, TextRequest
from ...layers.text.decoding import normalize
from ...vaults.errors import BadInputError
from ..actions import RequestContext
from ..checkers import handoff_project_for, receipt_checker_for
from ..hooks.teamwork import note_launch


class ResumeRequest(Request):
    """Asks for the current handoff, and perhaps for the command that starts an agent with it."""

    to: Literal["claude", "codex", "gemini"] | None = None
    id: int | None = None
    """The journal entry of another handoff than the current one."""


class ShowRequest(Request):
    """Names a handoff by its journal entry; without `id`, the latest."""

    id: int | None = None


class HandoffListRequest(Request):
    """Says how many handoffs to list."""

    limit: int = Field(20, ge=1, le=10_000)


def write(context: RequestContext, request: WriteRequest) -> HandoffWritten:
    """Writes a handoff, drafting it if the request says so or names a transcript."""
    return write_handoff(handoff_project_for(context), request)


def check(context: RequestContext, request: Request) -> HandoffChecked:
    """Checks the current handoff's claims again."""
    return check_handoff(handoff_project_for(context), request.actor)


def resume(context: RequestContext, request: ResumeRequest) -> HandoffResumed:
    """Gives the current handoff as it stands now. Only a person may start another agent with it."""
    resumed = resume_handoff(handoff_project_for(context), request.actor, request.to, request.id)
    if request.to:
        require_person(context.pool.home, context.project.root, request.terminal, "agent")
        note_launch(context.pool.home, context.project.root, request.to)
    return resumed


def show(context: RequestContext, request: ShowRequest) -> HandoffResumed:
    """Gives a stored handoff in full."""
    return show_handoff(handoff_project_for(context), request.id)


def listing(context: RequestContext, request: HandoffListRequest) -> HandoffList:
    """Lists the latest handoffs."""
    return list_handoffs(handoff_project_for(context), request.limit)


_Items = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class CrystalInput(BaseModel):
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


class CrystalWriteRequest(Request, CrystalInput):
    """A new crystal, as options, as text, or as both."""

    text: Text | None = None
    """A crystal in Markdown, or `CrystalInput` as JSON."""
    today: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] | None = None
    """The date where the user is."""


class CrystalListRequest(TextRequest):
    """Names the thread to list; without one, all."""

    thread: Name | None = None


class CrystalShowRequest(TextRequest):
    """Names a crystal or a thread; without a name, this branch's thread."""

    name: Name | None = None


def crystal_write(context: RequestContext, request: CrystalWriteRequest) -> CrystalWritten:
    """Writes a crystal from the request's text and options."""
    checker = receipt_checker_for(context)
    markdown = None if request.text is None else normalize(request.text)
    inputs = [request.model_dump(include=set(CrystalInput.model_fields))]
    if markdown and markdown.lstrip().startswith("{"):
        inputs.insert(0, _from_json(markdown).model_dump())
        markdown = None
    crystal, event = compose_crystal(markdown, inputs)
    return write_crystal(checker, context.pool.home, crystal, event, author=request.actor, today=request.today)


def crystal_list(context: RequestContext, request: CrystalListRequest) -> CrystalList:
    """Lists the crystals of one thread, or of all."""
    return list_crystals(receipt_checker_for(context), request.thread, private=request.private)


def crystal_show(context: RequestContext, request: CrystalShowRequest) -> CrystalShown:
    """Shows one crystal."""
    return show_crystal(receipt_checker_for(context), request.name, private=request.private)


def _from_json(text: str) -> CrystalInput:
    try:
        return CrystalInput.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f", at {name}" for name in first["loc"][:1])
        raise BadInputError(
            f"the JSON{where}: {first['msg']}; it takes {', '.join(CrystalInput.model_fields)}"
        ) from error
