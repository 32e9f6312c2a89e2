"""Passes on to an agent the warnings about its plan: names that it treats as existing, and that the index lacks."""

import time

from ...layers.conversations.store import LiveConversation
from ...layers.text.escapes import one_line
from ..context import RequestContext
from ..plan_warnings import new_plan_warnings
from .event import HookEvent

_LEAD = "Ridgeline checked the plan against its index; look these up before you rely on them:"


def plan_notice(context: RequestContext, event: HookEvent, live: LiveConversation, plan: str) -> str:
    """The warnings that the conversation has not had. Those of a plan that ends a turn wait for the next event."""
    if plan:
        live.plan_warnings += new_plan_warnings(context, plan, live.names_looked_up)
    takes_context = event.takes_context and event.kind not in ("stop", "compact")
    if not live.plan_warnings or not takes_context or time.monotonic() > event.deadline:
        return ""
    warnings, live.plan_warnings = live.plan_warnings, []
    return "\n".join([_LEAD, *map(one_line, warnings)])
