"""The `guard` channel's action for seals."""

from pydantic import Field

from ...guards.sealing import SealCommand, SealReport, Verb, run_seal_command
from ...layers.seals.manifest import MAX_SEALED_FILES
from ..actions import Action, Actions, Name, Request, RequestContext


class SealRequest(Request):
    """Asks to change, restore or check seals."""

    verb: Verb = "add"
    paths: list[Name] = Field([], max_length=MAX_SEALED_FILES)
    tests: bool = False
    """All the test configuration, beside `paths`."""


def seal(context: RequestContext, request: SealRequest) -> SealReport:
    """Does what was asked to the seals, and checks them."""
    command = SealCommand(request.verb, request.paths, request.tests, request.cwd, request.terminal)
    return run_seal_command(context.pool.home, context.project.root, context.project.journal, command)


ACTIONS: Actions = {"seal": Action(SealRequest, seal)}
