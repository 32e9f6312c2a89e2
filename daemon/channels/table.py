"""The channels: every way into the service, each with its actions and a limit on the size of a request."""

import importlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...vaults.limits import MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from ..actions import Action


class Channel(NamedTuple):
    """A way into the service. A request that names no action gets the first action of the first module."""

    modules: list[str]
    """The modules in this folder whose `ACTIONS` it serves."""
    trial: dict[str, Any]
    """A request that G6 sends through it, in a scratch project that holds `TRIAL_FILE`."""
    max_bytes: int = MAX_REQUEST_BYTES


TRIAL_FILE, TRIAL_TEXT = "trial.py", "def trial():\n    return 1\n"

CHANNELS = {
    "query": Channel(["query"], {"text": "trial"}, MAX_QUERY_BYTES + MAX_REQUEST_BYTES),
    "read": Channel(["read"], {"targets": [f"{TRIAL_FILE}#trial"]}),
    "fold": Channel(["fold"], {"path": TRIAL_FILE}),
    "refs": Channel(["refs", "impact"], {"name": "trial"}),
    "index": Channel(["index", "purge"], {}),
    "status": Channel(["status", "report"], {}),
    "memory": Channel(["memory"], {"text": "A trial memory"}, MAX_IMPORT_BYTES),
    "receipt": Channel(["receipt", "journal"], {"receipt": f"file:{TRIAL_FILE}"}),
    "handoff": Channel(["handoff", "crystal", "review"], {"action": "listing"}, MAX_QUERY_BYTES),
    "guard": Channel(["guard", "seal"], {"action": "plan", "text": "1. Try it"}, MAX_EVENT_BYTES),
    "night": Channel(["night"], {"dry_run": True}),
    "event": Channel(["event", "room"], {"kind": "prompt", "text": "trial"}, MAX_EVENT_BYTES),
}


def actions_of(channel: str) -> Iterator[tuple[str, Action[Any]]]:
    """A channel's actions with their names. Modules load as they are reached: a lone command needs just one."""
    for module in CHANNELS[channel].modules:
        yield from importlib.import_module(f".{module}", __package__).ACTIONS.items()
