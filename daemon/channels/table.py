"""The one table of what the service can be asked: twelve channels, each with its actions.

An action is a function `handler(context: RequestContext, request: SomeRequest) -> SomeReply`. Its annotation says
which model checks the request. It is imported when it is first asked for, since a lone command needs only one.
"""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from ...layers.reply import Reply
from ...layers.request import Request
from ...vaults.limits import MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from ..actions import RequestContext

TRIAL_FILE, TRIAL_TEXT = "trial.py", "def trial():\n    return 1\n"


class Action(NamedTuple):
    """One thing that a channel does: the model that checks its request, and the function that answers it."""

    request: type[Request]
    handler: Callable[[RequestContext, Any], Reply]


class Channel(NamedTuple):
    """A way into the service."""

    actions: dict[str, str]
    """Each one's handler, as `module:function` within `daemon/`. A request that names no action gets the first."""
    trial: dict[str, Any]
    """A request that G6 sends through it, in a scratch project that holds `TRIAL_FILE`."""
    max_bytes: int = MAX_REQUEST_BYTES
    only_asks: bool = False
    """Its requests change nothing in the user's tree."""

    def load(self, action: str) -> Action:
        """Imports an action's handler."""
        module, function = self.actions[action].split(":")
        handler = getattr(importlib.import_module(f"..{module}", __package__), function)
        return Action(handler.__annotations__["request"], handler)


CHANNELS = {
    "query": Channel(
        {
            "query": "finding.search:query",
            "warm": "finding.search:warm",
        },
        trial={"text": "trial"},
        max_bytes=MAX_QUERY_BYTES + MAX_REQUEST_BYTES,
        only_asks=True,
    ),
    "read": Channel(
        {
            "read": "finding.file_views:read_targets",
            "look": "finding.file_views:look",
            "why": "finding.why:explain_target",
        },
        trial={"targets": [f"{TRIAL_FILE}#trial"]},
        only_asks=True,
    ),
    "fold": Channel(
        {
            "fold": "finding.file_views:fold_path",
            "look": "finding.file_views:fold_nearest",
        },
        trial={"path": TRIAL_FILE},
        only_asks=True,
    ),
    "refs": Channel(
        {
            "refs": "finding.refs:refs",
            "look": "finding.refs:look",
            "impact": "finding.impact:impact",
        },
        trial={"name": "trial"},
        only_asks=True,
    ),
    "index": Channel(
        {
            "index": "channels.index:index",
            "vault": "channels.index:vault",
            "purge": "channels.upkeep:purge",
        },
        trial={},
    ),
    "status": Channel(
        {
            "status": "channels.status:status",
            "explain": "channels.status:explain",
            "report": "report:report",
        },
        trial={},
    ),
    "memory": Channel(
        {
            "remember": "channels.memory:remember",
            "confirm": "channels.memory:confirm",
            "forget": "channels.memory:forget",
            "share": "channels.memory:share",
            "listing": "channels.memory:list_memories",
            "review": "channels.memory:review",
            "export": "channels.memory:export",
            "import_": "channels.memory:import_memories",
        },
        trial={"text": "A trial memory"},
        max_bytes=MAX_IMPORT_BYTES,
    ),
    "receipt": Channel(
        {
            "check": "receipts:check",
            "begin": "receipts:begin",
            "record": "receipts:record",
            "verify": "channels.upkeep:verify",
            "recover": "channels.upkeep:recover",
            "journals": "channels.upkeep:list_all",
            "adopt": "channels.upkeep:adopt",
            "purge_orphan": "channels.upkeep:purge_orphan",
        },
        trial={"receipt": f"file:{TRIAL_FILE}"},
    ),
    "handoff": Channel(
        {
            "write": "handoffs:write",
            "check": "handoffs:check",
            "resume": "handoffs:resume",
            "show": "handoffs:show",
            "listing": "handoffs:listing",
            "crystal_write": "handoffs:crystal_write",
            "crystal_list": "handoffs:crystal_list",
            "crystal_show": "handoffs:crystal_show",
            "review_open": "channels.together:review_open",
            "review_submit": "channels.together:review_submit",
            "review_show": "channels.together:review_show",
            "review_respond": "channels.together:review_respond",
        },
        trial={"action": "listing"},
        max_bytes=MAX_QUERY_BYTES,
    ),
    "guard": Channel(
        {
            "preflight": "channels.guard:preflight",
            "canary": "channels.guard:canary",
            "edit": "channels.guard:edit",
            "changes": "channels.guard:changes",
            "words": "channels.guard:words",
            "plan": "channels.guard:plan",
            "verdict": "channels.guard:verdict",
            "seal": "channels.guard:seal",
        },
        trial={"action": "plan", "text": "1. Try it"},
        max_bytes=MAX_EVENT_BYTES,
    ),
    "night": Channel(
        {
            "night": "night:night",
            "learn": "learning:learn",
        },
        trial={"dry_run": True},
    ),
    "event": Channel(
        {
            "event": "hooks.answer:event",
            "briefing": "hooks.answer:briefing",
            "switch": "hooks.switches:switch",
            "halt": "hooks.switches:halt",
            "room": "channels.together:room",
            "room_say": "channels.together:room_say",
            "room_follow": "channels.together:room_follow",
        },
        trial={"kind": "prompt", "text": "trial"},
        max_bytes=MAX_EVENT_BYTES,
    ),
}
