"""Counts the node types of a syntax tree. This runs in a worker, so it imports nothing heavy."""

import time
from collections import Counter

from ...vaults.limits import PARSE_SECONDS
from ..parsing.grammars import parse


def count_node_types(job: tuple[str, bytes], structure: bool) -> Counter[str]:
    """Counts the nodes in a job's source, given with its language. Punctuation and comments are not structure."""
    counts: Counter[str] = Counter()
    try:
        waiting = [parse(*job, time.monotonic() + PARSE_SECONDS).root_node] if structure else []
    except TimeoutError:
        return counts
    while waiting:
        node = waiting.pop()
        if "comment" not in node.type:
            counts[node.type] += 1
            waiting += node.named_children
    return counts
