"""`review`, on the `handoff` channel: two other actors review a frozen change, blind."""

from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from ...layers.handoff.input import MAX_ITEM_CHARS, MAX_RECEIPTS
from ...layers.reply import PROJECT
from ...layers.request import Name, Request, Text
from ...layers.review.records import Stance
from ...layers.review.replies import Progress, ShownReview, shown_review
from ...layers.review.workflow import ReviewSession, add_brief, open_review
from ...vaults.limits import MAX_REPLY_BYTES
from ..actions import RequestContext
from ..checkers import receipt_checker_for, worktree_checker_for
from ..finding.memories import memories_at


def _named(actor: str) -> str:
    if not actor.strip():
        raise ValueError("is blank; give a name")
    return actor.strip()


class ReviewRequest(Request):
    """Names a review; without `id`, the latest."""

    id: Name | None = None
    actor: Annotated[Name, AfterValidator(_named)] = "user"


class OpenRequest(ReviewRequest):
    """Names the commit that the change starts from. The actor is its author."""

    base: Name | None = None


class SubmitRequest(ReviewRequest):
    """Gives a reviewer's claims, as JSON text."""

    source: Text


class RespondRequest(ReviewRequest):
    """Gives a reviewer's answer to one claim."""

    claim: int
    stance: Stance
    receipts: list[Name] = Field([], max_length=MAX_RECEIPTS)
    reason: Text = Field("", max_length=MAX_ITEM_CHARS)


def open_(context: RequestContext, request: OpenRequest) -> ShownReview:
    """Freezes the change, and gives its brief."""
    from ..finding.impact import impact_of_changes  # it loads the ranking, which no other step needs

    checker = receipt_checker_for(context)
    review_id = open_review(checker, partial(impact_of_changes, context), request.base, request.actor)
    return show(context, request.model_copy(update={"id": review_id}))


def submit(context: RequestContext, request: SubmitRequest) -> Progress:
    """Takes one reviewer's claims."""
    return _session(context, request).submit(request.actor, request.source)


def respond(context: RequestContext, request: RespondRequest) -> Progress:
    """Takes one answer."""
    session = _session(context, request)
    return session.respond(request.actor, request.claim, request.stance, request.receipts, request.reason)


def show(context: RequestContext, request: ReviewRequest) -> ShownReview:
    """Gives the brief and, once both reviews are in, the claims with their receipts checked again."""
    session = _session(context, request)
    session.judge(request.actor)
    review = session.review
    shown = shown_review(review, out_of_date=not session.frozen.is_current)
    add_brief(
        shown,
        review.change,
        session.frozen.checker(review.change.place).visible,
        receipt_checker_for(context).visible,
        lambda places: memories_at(context, [(*place, PROJECT) for place in places], MAX_REPLY_BYTES),
    )
    return shown


def _session(context: RequestContext, request: ReviewRequest) -> ReviewSession:
    return ReviewSession(context.project.journal, partial(worktree_checker_for, context), request.id)
