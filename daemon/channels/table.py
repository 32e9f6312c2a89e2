"""The channels: every way into the service, each with its actions and a limit on the size of a request."""

import importlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...vaults.limits import MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from ..context import Action


class Channel(NamedTuple):
    """A way into the service. A request that names no action gets the first action of the first module."""

    modules: list[str]
    """The modules in this folder whose `ACTIONS` it serves."""
    max_bytes: int = MAX_REQUEST_BYTES


CHANNELS = {
    "query": Channel(["query"], MAX_QUERY_BYTES + MAX_REQUEST_BYTES),
    "read": Channel(["read", "look"]),
    "fold": Channel(["fold"]),
    "refs": Channel(["refs", "impact"]),
    "index": Channel(["index", "purge"]),
    "status": Channel(["status", "report"]),
    "memory": Channel(["memory"], MAX_IMPORT_BYTES),
    "receipt": Channel(["receipt", "journal"]),
    "handoff": Channel(["handoff", "crystal", "review"], MAX_QUERY_BYTES),
    "guard": Channel(["guard", "seal"], MAX_EVENT_BYTES),
    "night": Channel(["night"]),
    "event": Channel(["event", "room"], MAX_EVENT_BYTES),
}


def actions_of(channel: str) -> Iterator[tuple[str, Action[Any]]]:
    """A channel's actions with their names. Modules load as they are reached: a lone command needs just one."""
    for module in CHANNELS[channel].modules:
        yield from importlib.import_module(f".{module}", __package__).ACTIONS.items()


def ping_channels() -> dict[str, str]:
    """Loads every channel, for G6. Maps each name to why it cannot answer, or to "" if it can."""
    faults = {}
    for channel in CHANNELS:
        try:
            faults[channel] = "" if list(actions_of(channel)) else "it has no action"
        except Exception as error:
            faults[channel] = repr(error)
    return faults
