"""`room`, on the `event` channel: who is at work in the repository's worktrees, and their notes."""

from functools import cache

from ...layers.request import Name, Request, Text
from ...layers.room.replies import HALTED, Cursor, Room, RoomEvents, Said, describe_room, events_since
from ...layers.room.seats import Seat, leave_note, live_seats
from ...vaults.errors import RefusedError
from ...vaults.roots import git_folder_of
from ...vaults.switches import halt_reason
from ..actions import RequestContext
from ..checkers import worktree_checker_for


class SayRequest(Request):
    """Gives a note, and perhaps its author and the one actor that it is for."""

    text: Text
    to: Name | None = None
    author: Name | None = None


class FollowRequest(Request):
    """Asks for what has happened since the last answer."""

    cursor: Cursor


def look(context: RequestContext, request: Request) -> Room:
    """Lists the live conversations, with their goals and what they have changed."""
    visible_at = cache(lambda root: worktree_checker_for(context, root).visible)
    room = describe_room(context.project.journal, _seats(context), visible_at)
    room.notes += _halt_notes(context)
    return room


def say(context: RequestContext, request: SayRequest) -> Said:
    """Leaves a note. Only at a terminal is one without an author the user's."""
    author = request.author or ("user" if request.terminal else None)
    reached = leave_note(context.project.journal, _seats(context), request.text, request.to, author)
    return Said(reaches=[seat.actor for seat in reached], notes=_halt_notes(context))


def follow(context: RequestContext, request: FollowRequest) -> RoomEvents:
    """Gives the new events. During a halt there are none."""
    if _halt_notes(context):
        return RoomEvents(events=[], cursor=request.cursor)
    return events_since(context.project.journal, _seats(context), request.cursor)


def _seats(context: RequestContext) -> list[Seat]:
    root = context.project.root
    if not git_folder_of(root):
        raise RefusedError(f"{root} is not the top of a git checkout, and only a repository has a room")
    return live_seats(context.pool.home, root)


def _halt_notes(context: RequestContext) -> list[str]:
    return [] if halt_reason(context.pool.home) is None else [HALTED]
