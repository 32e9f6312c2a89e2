"""Answers `handoff` and `crystal`. Neither needs an index, a daemon or a model."""

from ...guards.human_lock import require_person
from ...layers.crystals.folder import (
    CrystalList,
    CrystalListRequest,
    CrystalShown,
    CrystalShowRequest,
    list_crystals,
    show_crystal,
)
from ...layers.crystals.write import CrystalWriteRequest, CrystalWritten, write_crystal
from ...layers.handoff.replies import HandoffChecked, HandoffList, HandoffResumed, HandoffWritten
from ...layers.handoff.resume import (
    ListRequest,
    ResumeRequest,
    ShowRequest,
    check_handoff,
    list_handoffs,
    note_launch,
    resume_handoff,
    show_handoff,
)
from ...layers.handoff.write import WriteRequest, write_handoff
from ...layers.request import Request
from ..context import RequestContext, handoff_project_for, receipt_checker_for


def write(context: RequestContext, request: WriteRequest) -> HandoffWritten:
    """Writes a handoff, drafting it if the request says so or names a transcript."""
    return write_handoff(handoff_project_for(context), request)


def check(context: RequestContext, request: Request) -> HandoffChecked:
    """Checks the current handoff's claims again."""
    return check_handoff(handoff_project_for(context), request.actor)


def resume(context: RequestContext, request: ResumeRequest) -> HandoffResumed:
    """Gives the current handoff as it stands now. Only a person may start another agent with it."""
    resumed = resume_handoff(handoff_project_for(context), request)
    if request.to:
        require_person(context.pool.home, context.project.root, request.terminal, "agent")
        note_launch(context.pool.home, context.project.root, request.to)
    return resumed


def show(context: RequestContext, request: ShowRequest) -> HandoffResumed:
    """Gives a stored handoff in full."""
    return show_handoff(handoff_project_for(context), request.id)


def listing(context: RequestContext, request: ListRequest) -> HandoffList:
    """Lists the latest handoffs."""
    return list_handoffs(handoff_project_for(context), request.limit)


def crystal_write(context: RequestContext, request: CrystalWriteRequest) -> CrystalWritten:
    """Writes a crystal from the request's text and options."""
    return write_crystal(receipt_checker_for(context), context.pool.home, request)


def crystal_list(context: RequestContext, request: CrystalListRequest) -> CrystalList:
    """Lists the crystals of one thread, or of all."""
    return list_crystals(receipt_checker_for(context), request)


def crystal_show(context: RequestContext, request: CrystalShowRequest) -> CrystalShown:
    """Shows one crystal."""
    return show_crystal(receipt_checker_for(context), request)
