"""Answers `review` and `room`, for agents that work together."""

from functools import partial

from ...layers.reply import PROJECT
from ...layers.request import Request
from ...layers.review.replies import Progress, ShownReview
from ...layers.review.workflow import (
    OpenRequest,
    RespondRequest,
    ReviewRequest,
    ReviewSession,
    SubmitRequest,
    open_review,
)
from ...layers.room.records import SayRequest, Seat, leave_note, live_seats
from ...layers.room.replies import HALTED, FollowRequest, Room, RoomEvents, Said, describe_room, events_since
from ...vaults.errors import RefusedError
from ...vaults.limits import MAX_REPLY_BYTES
from ...vaults.roots import git_folder_of
from ...vaults.switches import halt_reason
from ..context import RequestContext, files_by_worktree, receipt_checker_for, worktree_checker_for


def review_open(context: RequestContext, request: OpenRequest) -> ShownReview:
    """Freezes the change, and gives its brief."""
    from ..finding.impact import impact_of_changes  # it loads the ranking, which no other step needs

    review_id = open_review(receipt_checker_for(context), partial(impact_of_changes, context), request)
    return review_show(context, request.model_copy(update={"id": review_id}))


def review_submit(context: RequestContext, request: SubmitRequest) -> Progress:
    """Takes one reviewer's claims."""
    return _session(context, request).submit(request.source)


def review_respond(context: RequestContext, request: RespondRequest) -> Progress:
    """Takes one answer."""
    return _session(context, request).respond(request)


def review_show(context: RequestContext, request: ReviewRequest) -> ShownReview:
    """Gives the brief and, once both reviews are in, the claims with their receipts checked again."""
    from ..finding.memories import memories_at  # it loads numpy

    return _session(context, request).show(
        receipt_checker_for(context).visible,
        lambda places: memories_at(context, [(*place, PROJECT) for place in places], MAX_REPLY_BYTES),
    )


def room(context: RequestContext, request: Request) -> Room:
    """Lists the live conversations, with their goals and what they have changed."""
    return describe_room(context.project.journal, _seats(context), files_by_worktree(context), _halt_notes(context))


def room_say(context: RequestContext, request: SayRequest) -> Said:
    """Leaves a note."""
    reached = leave_note(context.project.journal, _seats(context), request)
    return Said(reaches=[seat.actor for seat in reached], notes=_halt_notes(context))


def room_follow(context: RequestContext, request: FollowRequest) -> RoomEvents:
    """Gives the new events. During a halt there are none."""
    if _halt_notes(context):
        return RoomEvents(events=[], cursor=request.cursor)
    return events_since(context.project.journal, _seats(context), request.cursor)


def _session(context: RequestContext, request: ReviewRequest) -> ReviewSession:
    return ReviewSession(context.project.journal, partial(worktree_checker_for, context), request)


def _seats(context: RequestContext) -> list[Seat]:
    root = context.project.root
    if not git_folder_of(root):
        raise RefusedError(f"{root} is not the top of a git checkout, and only a repository has a room")
    return live_seats(context.pool.home, root)


def _halt_notes(context: RequestContext) -> list[str]:
    return [] if halt_reason(context.pool.home) is None else [HALTED]
