"""The actions of the `handoff` channel that write, list and show crystals."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...layers.crystals.commands import (
    CrystalList,
    CrystalShown,
    CrystalWritten,
    compose_crystal,
    list_crystals,
    show_crystal,
    write_crystal,
)
from ...layers.text.decoding import normalize
from ...vaults.errors import BadInputError
from ..actions import Action, Actions, Name, Request, RequestContext, Text, TextRequest
from ..checkers import receipt_checker_for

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


ACTIONS: Actions = {
    "crystal_write": Action(CrystalWriteRequest, crystal_write),
    "crystal_list": Action(CrystalListRequest, crystal_list),
    "crystal_show": Action(CrystalShowRequest, crystal_show),
}
