"""`impact`, on the `refs` channel: says what a change will touch."""

from pydantic import Field

from ...layers.impact.reply import Impact, TestsToRun, within_budget
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_READ_TARGETS, MAX_REPLY_BYTES
from ..actions import Action, Actions, Name, RequestContext
from ..finding.file_views import ReadRequest
from ..finding.impact import impact_of_targets, impact_of_work


class ImpactRequest(ReadRequest):
    """Names the code that would change. Without a target, it is the uncommitted change."""

    targets: list[Name] = Field([], max_length=MAX_READ_TARGETS)
    base: Name | None = None
    """A branch or a commit: the commits since HEAD parted from it count too."""
    tests: bool = False
    """Only the tests are wanted, and all of them."""


def impact(context: RequestContext, request: ImpactRequest) -> Impact | TestsToRun:
    """Lists the callers and the tests."""
    if not request.targets:
        whole = impact_of_work(context, request.base, private=request.private)
    elif request.base is None:
        whole = impact_of_targets(context, request)
    else:
        raise BadInputError("give either targets or a base, not both")
    if request.tests:
        return TestsToRun(tests=whole.tests, notes=whole.notes)
    return within_budget(whole, MAX_REPLY_BYTES, request.format)


ACTIONS: Actions = {"impact": Action(ImpactRequest, impact)}
