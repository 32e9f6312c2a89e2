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
from ..context import RequestContext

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
            "index": "actions.index:index",
            "vault": "actions.index:vault",
            "purge": "actions.upkeep:purge",
        },
        trial={},
    ),
    "status": Channel(
        {
            "status": "actions.upkeep:status",
            "explain": "actions.upkeep:explain",
            "report": "actions.report:report",
        },
        trial={},
    ),
    "memory": Channel(
        {
            "remember": "actions.memory:remember",
            "confirm": "actions.memory:confirm",
            "forget": "actions.memory:forget",
            "share": "actions.memory:share",
            "listing": "actions.memory:list_memories",
            "review": "actions.memory:review",
            "export": "actions.memory:export",
            "import_": "actions.memory:import_memories",
        },
        trial={"text": "A trial memory"},
        max_bytes=MAX_IMPORT_BYTES,
    ),
    "receipt": Channel(
        {
            "check": "actions.receipts:check",
            "begin": "actions.receipts:begin",
            "record": "actions.receipts:record",
            "verify": "actions.upkeep:verify",
            "recover": "actions.upkeep:recover",
            "journals": "actions.upkeep:list_all",
            "adopt": "actions.upkeep:adopt",
            "purge_orphan": "actions.upkeep:purge_orphan",
        },
        trial={"receipt": f"file:{TRIAL_FILE}"},
    ),
    "handoff": Channel(
        {
            "write": "actions.handoffs:write",
            "check": "actions.handoffs:check",
            "resume": "actions.handoffs:resume",
            "show": "actions.handoffs:show",
            "listing": "actions.handoffs:listing",
            "crystal_write": "actions.handoffs:crystal_write",
            "crystal_list": "actions.handoffs:crystal_list",
            "crystal_show": "actions.handoffs:crystal_show",
            "review_open": "actions.together:review_open",
            "review_submit": "actions.together:review_submit",
            "review_show": "actions.together:review_show",
            "review_respond": "actions.together:review_respond",
        },
        trial={"action": "listing"},
        max_bytes=MAX_QUERY_BYTES,
    ),
    "guard": Channel(
        {
            "preflight": "actions.guard:preflight",
            "canary": "actions.guard:canary",
            "edit": "actions.guard:edit",
            "changes": "actions.guard:changes",
            "words": "actions.guard:words",
            "plan": "actions.guard:plan",
            "verdict": "actions.guard:verdict",
            "seal": "actions.guard:seal",
        },
        trial={"action": "plan", "text": "1. Try it"},
        max_bytes=MAX_EVENT_BYTES,
    ),
    "night": Channel(
        {
            "night": "actions.night:night",
            "learn": "actions.night:learn",
        },
        trial={"dry_run": True},
    ),
    "event": Channel(
        {
            "event": "hooks.answer:event",
            "briefing": "hooks.answer:briefing",
            "switch": "hooks.switches:switch",
            "halt": "hooks.switches:halt",
            "room": "actions.together:room",
            "room_say": "actions.together:room_say",
            "room_follow": "actions.together:room_follow",
        },
        trial={"kind": "prompt", "text": "trial"},
        max_bytes=MAX_EVENT_BYTES,
    ),
}
