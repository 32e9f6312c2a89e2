"""The `read` channel: shows some lines, a whole symbol or a memory."""

from ..context import Action, Actions
from ..file_views import ReadRequest, read_targets

ACTIONS: Actions = {"read": Action(ReadRequest, read_targets)}
