"""The channels: every way into the service, each with its actions and a limit on the size of a request."""

import importlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from ..layers.answers.reply import Reply
from ..vaults.limits import MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from .call import Call
from .requests import Request


class Action(NamedTuple):
    name: str
    request: type[Request]
    handler: Callable[[Call, Any], Reply]


class Channel(NamedTuple):
    modules: tuple[str, ...]
    """Each lists its handlers in `ACTIONS`, or is followed by `:` and their names. The first is the default."""
    max_bytes: int = MAX_REQUEST_BYTES


CHANNELS = {
    "query": Channel(("finding:query,warm",), MAX_QUERY_BYTES + MAX_REQUEST_BYTES),
    "read": Channel(("opening:read",)),
    "fold": Channel(("opening:fold",)),
    "refs": Channel(("finding:refs",)),
    "index": Channel(("upkeep:index,vault", "purging:purge")),
    "status": Channel(("inspection:status,explain", "reporting:report")),
    "memory": Channel(("remembering",), MAX_IMPORT_BYTES),
    "receipt": Channel(("recording",)),
    "handoff": Channel(("handing_over",), MAX_QUERY_BYTES),
    "guard": Channel(("guarding",), MAX_EVENT_BYTES),
    "night": Channel(("consolidating",)),
    "event": Channel(("events:event,switch,halt",), MAX_EVENT_BYTES),
}


def actions_of(channel: str) -> Iterator[Action]:
    """A module is imported only when it is reached, since a command without the daemon needs just one."""
    for listed in CHANNELS[channel].modules:
        yield from _actions_in(listed)


@cache
def _actions_in(listed: str) -> list[Action]:
    """A handler's annotation names the request that it takes."""
    name, _, names = listed.partition(":")
    module = importlib.import_module(f".{name}", __package__)
    handlers = {name: getattr(module, name) for name in (names.split(",") if names else module.ACTIONS)}
    return [Action(name, get_type_hints(handler)["request"], handler) for name, handler in handlers.items()]
