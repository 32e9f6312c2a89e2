"""Personalized PageRank, cut off after two hops."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

Node = TypeVar("Node", bound=Hashable)

DAMPING = 0.5
HOPS = 2


def spread(
    seeds: Mapping[Node, float],
    neighbours: Callable[[list[Node]], Mapping[Node, Mapping[Node, float]]],
    *,
    width: int,
    order: Callable[[Node], Any],
) -> dict[Node, float]:
    """The rank that reaches each node over one or two edges; a seed's own restarts are left out.

    The first hop starts from every seed, a later one from the `width` nodes with the most rank, ties going by `order`.
    A node whose edges weigh less than 1 together passes on only that share, so a doubtful edge stays weak even when it
    is the only one.
    """
    total = sum(seeds.values())
    front = {node: weight / total for node, weight in seeds.items() if weight > 0}
    reached: dict[Node, float] = defaultdict(float)
    for hop in range(HOPS):
        leading = sorted(front, key=lambda node, front=front: (-round(front[node], 9), order(node)))
        arrived: dict[Node, float] = defaultdict(float)
        for node, edges in neighbours(leading[:width] if hop else leading).items():
            share = DAMPING * front[node] / max(sum(edges.values()), 1.0)
            for target, weight in edges.items():
                arrived[target] += share * weight
        for node, rank in arrived.items():
            reached[node] += (1 - DAMPING) * rank
        front = arrived
    return reached
