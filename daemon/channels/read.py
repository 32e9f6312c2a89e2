"""The `read` channel: shows some lines, a whole symbol, a memory or a commit, and says why code is as it is."""

from ...layers.reply import Reply
from ..context import Action, Actions, RequestContext
from ..finding.file_views import ReadRequest, read_targets
from ..requests import Name, TextRequest


class WhyRequest(TextRequest):
    """Names a file, some lines or a symbol, as `read` takes them."""

    target: Name
    vault: Name | None = None


def why(context: RequestContext, request: WhyRequest) -> Reply:
    """Gives the memories, rejected approaches and commits behind the target."""
    from ..finding.why import explain_target  # a plain read does not pay for the import

    fields = request.model_dump(mode="json", exclude={"target"}, exclude_none=True)
    return explain_target(context, ReadRequest(targets=[request.target], **fields))


ACTIONS: Actions = {"read": Action(ReadRequest, read_targets), "why": Action(WhyRequest, why)}
