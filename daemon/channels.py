"""The channels: every way into the service, each with its actions and a limit on the size of a request."""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from ..layers.answers.reply import Reply
from ..vaults.limits import MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from .call import Call
from .requests import Request


class Action(NamedTuple):
    request: type[Request]
    handler: Callable[[Call, Any], Reply]


class Channel(NamedTuple):
    module: str
    """Imported on first use, since a command without the daemon needs only one."""
    actions: tuple[str, ...] = ()
    """The module's handlers. The first is taken unless the request names another."""
    max_bytes: int = MAX_REQUEST_BYTES


CHANNELS = {
    "query": Channel("finding", ("query", "warm"), MAX_QUERY_BYTES + MAX_REQUEST_BYTES),
    "read": Channel("opening", ("read",)),
    "fold": Channel("opening", ("fold",)),
    "refs": Channel("finding", ("refs",)),
    "index": Channel("upkeep", ("index", "vault")),
    "status": Channel("inspection", ("status", "explain")),
    "memory": Channel("remembering", (), MAX_IMPORT_BYTES),
    "receipt": Channel("recording"),
    "handoff": Channel("handing_over", (), MAX_QUERY_BYTES),
    "guard": Channel("guarding", (), MAX_EVENT_BYTES),
    "night": Channel("consolidating"),
    "event": Channel("events", ("event", "switch", "halt"), MAX_EVENT_BYTES),
}


@cache
def actions_of(channel: str) -> dict[str, Action]:
    """A handler's annotation names the request that it takes."""
    module = importlib.import_module(f".{CHANNELS[channel].module}", __package__)
    handlers = {name: getattr(module, name) for name in CHANNELS[channel].actions or module.ACTIONS}
    return {name: Action(get_type_hints(handler)["request"], handler) for name, handler in handlers.items()}
