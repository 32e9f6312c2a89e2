"""The `read` channel: shows some lines, a whole symbol, a memory or a commit, and says why code is as it is."""

from ...layers.reply import Reply
from ..actions import Action, Actions, RequestContext
from ..finding.file_views import ReadRequest, read_targets
from ..finding.near_misses import LookRequest, look


def why(context: RequestContext, request: ReadRequest) -> Reply:
    """Gives the memories, rejected approaches and commits behind the one target."""
    from ..finding.why import explain_target  # a plain read does not pay for the import

    return explain_target(context, request)


ACTIONS: Actions = {
    "read": Action(ReadRequest, read_targets),
    "look": Action(LookRequest, look),
    "why": Action(ReadRequest, why),
}
