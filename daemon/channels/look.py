"""The `look` action of the `read` channel: shows an agent's target, or else the nearest one."""

from ..context import Action, Actions
from ..finding.near_misses import LookRequest, look

ACTIONS: Actions = {"look": Action(LookRequest, look)}
