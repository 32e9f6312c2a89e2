"""The channels: every way into the service, each with its actions and a limit on the size of a request."""

import importlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from ...layers.reply import Reply
from ...vaults.limits import MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from ..context import RequestContext
from ..requests import Request


class Action(NamedTuple):
    name: str
    request: type[Request]
    handler: Callable[[RequestContext, Any], Reply]


class Channel(NamedTuple):
    handlers: dict[str, str]
    """Each module with the names of its handlers. The first of all is the default."""
    max_bytes: int = MAX_REQUEST_BYTES


CHANNELS = {
    "query": Channel({"query": "query warm"}, MAX_QUERY_BYTES + MAX_REQUEST_BYTES),
    "read": Channel({"read": "read"}),
    "fold": Channel({"fold": "fold"}),
    "refs": Channel({"refs": "refs"}),
    "index": Channel({"index": "index vault", "purge": "purge"}),
    "status": Channel({"status": "status explain", "report": "report"}),
    "memory": Channel({"memory": "remember confirm forget listing export import_"}, MAX_IMPORT_BYTES),
    "receipt": Channel({"receipt": "check begin record", "journal": "verify recover"}),
    "handoff": Channel(
        {
            "handoff": "write check resume show listing",
            "crystal": "crystal_write crystal_list crystal_show",
        },
        MAX_QUERY_BYTES,
    ),
    "guard": Channel({"guard": "preflight canary edit changes words plan verdict", "seal": "seal"}, MAX_EVENT_BYTES),
    "night": Channel({"night": "night"}),
    "event": Channel({"event": "event switch halt"}, MAX_EVENT_BYTES),
}


def actions_of(channel: str) -> Iterator[Action]:
    """A module is imported only when it is reached, since a command without the daemon needs just one."""
    for module, names in CHANNELS[channel].handlers.items():
        yield from _actions_in(module, names)


@cache
def _actions_in(module: str, names: str) -> list[Action]:
    """A handler's annotation names the request that it takes."""
    imported = importlib.import_module(f".{module}", __package__)
    handlers = {name: getattr(imported, name) for name in names.split()}
    return [Action(name, get_type_hints(handler)["request"], handler) for name, handler in handlers.items()]
