"""The channels: every way into the service, each with its requests and a limit on their size."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..layers.answers.reply import Reply
from ..vaults.limits import MAX_QUERY_BYTES, MAX_REQUEST_BYTES
from . import finding, inspection, opening, requests, upkeep
from .call import Call


class Action(NamedTuple):
    request: type[requests.Request]
    handler: Callable[[Call, Any], Reply]


class Channel(NamedTuple):
    actions: dict[str, Action]
    """The channel's own name is the action that it takes unless told otherwise."""
    max_bytes: int = MAX_REQUEST_BYTES


CHANNELS = {
    "query": Channel(
        {"query": Action(requests.QueryRequest, finding.query), "warm": Action(requests.WarmRequest, finding.warm)},
        MAX_QUERY_BYTES + MAX_REQUEST_BYTES,
    ),
    "read": Channel({"read": Action(requests.ReadRequest, opening.read)}),
    "fold": Channel({"fold": Action(requests.FoldRequest, opening.fold)}),
    "refs": Channel({"refs": Action(requests.RefsRequest, finding.refs)}),
    "index": Channel(
        {"index": Action(requests.IndexRequest, upkeep.index), "vault": Action(requests.VaultRequest, upkeep.vault)}
    ),
    "status": Channel(
        {
            "status": Action(requests.StatusRequest, inspection.status),
            "explain": Action(requests.ExplainRequest, inspection.explain),
        }
    ),
}
