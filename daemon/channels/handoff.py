"""The `handoff` channel. None of it needs an index, a daemon or a model."""

from typing import Any, Literal

from pydantic import Field

from ...guards.human_lock import require_person
from ...layers.handoff.commands import (
    DraftSource,
    check_handoff,
    list_handoffs,
    resume_handoff,
    show_handoff,
    write_handoff,
)
from ...layers.handoff.replies import HandoffChecked, HandoffList, HandoffResumed, HandoffWritten
from ...layers.handoff.workflow import with_the_handoff
from ..actions import Action, Actions, Folder, Request, RequestContext, Text
from ..checkers import handoff_project_for
from ..hooks.handoff import note_launch


class WriteRequest(Request):
    """What a new handoff says, and whether to draft the rest."""

    source: Text | None = None
    """A handoff as JSON text, or as a handoff file shows it."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """The same keys, already parsed. They go in front of those in `source`."""
    auto: bool = False
    transcript: Folder | None = None
    user_home: Folder | None = None
    environment: dict[str, str] = Field(default_factory=dict)
    """With `user_home`, where the agents keep their transcripts."""
    public: bool = False
    track: bool = False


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
    draft_source = None
    if request.auto or request.transcript is not None:
        draft_source = DraftSource(request.transcript, request.user_home, request.environment)
    return write_handoff(
        handoff_project_for(context),
        request.fields,
        request.source,
        draft_source=draft_source,
        public=request.public,
        track=request.track,
        actor=request.actor,
        conversation=request.conversation,
    )


def check(context: RequestContext, request: Request) -> HandoffChecked:
    """Checks the current handoff's claims again."""
    project = with_the_handoff(handoff_project_for(context), drafts=False)
    checked = check_handoff(project, request.actor)
    checked.notes += [f"this is the handoff of {project.way}/"] if project.way else []
    return checked


def resume(context: RequestContext, request: ResumeRequest) -> HandoffResumed:
    """Gives the current handoff as it stands now. Only a person may start another agent with it."""
    project = handoff_project_for(context)
    project = with_the_handoff(project, drafts=True) if request.id is None else project
    resumed = resume_handoff(project, request.actor, request.to, request.id)
    if request.to:
        require_person(context.pool.home, context.project.root, request.terminal, "agent")
        note_launch(context.pool.home, context.project.root, request.to)
    return resumed


def show(context: RequestContext, request: ShowRequest) -> HandoffResumed:
    """Gives a stored handoff in full."""
    project = handoff_project_for(context)
    project = with_the_handoff(project, drafts=False) if request.id is None else project
    shown = show_handoff(project, context.project.at(project.root).journal, request.id)
    shown.notes += [f"this is the handoff of {project.way}/"] if project.way else []
    return shown


def listing(context: RequestContext, request: HandoffListRequest) -> HandoffList:
    """Lists the latest handoffs of the project's own journal, and says if the one to go on with is elsewhere."""
    listed = list_handoffs(context.project.journal, request.limit)
    if way := with_the_handoff(handoff_project_for(context), drafts=False).way:
        listed.notes.append(f"the latest handoff is in {way}/; `ridgeline handoff resume` gives it")
    return listed


ACTIONS: Actions = {
    "write": Action(WriteRequest, write),
    "check": Action(Request, check),
    "resume": Action(ResumeRequest, resume),
    "show": Action(ShowRequest, show),
    "listing": Action(HandoffListRequest, listing),
}
