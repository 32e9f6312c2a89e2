"""`review`, on the `handoff` channel: two other actors review a frozen change, blind."""

from functools import partial

from ...layers.reply import PROJECT
from ...layers.review.replies import Progress, ShownReview
from ...layers.review.workflow import (
    OpenRequest,
    RespondRequest,
    ReviewRequest,
    ReviewSession,
    SubmitRequest,
    open_review,
)
from ...vaults.limits import MAX_REPLY_BYTES
from ..actions import RequestContext
from ..checkers import receipt_checker_for, worktree_checker_for
from ..finding.memories import memories_at


def open_(context: RequestContext, request: OpenRequest) -> ShownReview:
    """Freezes the change, and gives its brief."""
    from ..finding.impact import impact_of_changes  # it loads the ranking, which no other step needs

    review_id = open_review(receipt_checker_for(context), partial(impact_of_changes, context), request)
    return show(context, request.model_copy(update={"id": review_id}))


def submit(context: RequestContext, request: SubmitRequest) -> Progress:
    """Takes one reviewer's claims."""
    return _session(context, request).submit(request.source)


def respond(context: RequestContext, request: RespondRequest) -> Progress:
    """Takes one answer."""
    return _session(context, request).respond(request)


def show(context: RequestContext, request: ReviewRequest) -> ShownReview:
    """Gives the brief and, once both reviews are in, the claims with their receipts checked again."""
    return _session(context, request).show(
        receipt_checker_for(context).visible,
        lambda places: memories_at(context, [(*place, PROJECT) for place in places], MAX_REPLY_BYTES),
    )


def _session(context: RequestContext, request: ReviewRequest) -> ReviewSession:
    return ReviewSession(context.project.journal, partial(worktree_checker_for, context), request)
