"""The signals that spread from the best hits: along calls and links, and within a class."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from ....vaults.index.schema import Mark
from ..corpus import Corpus, Positions, Scores
from ..graph import Graph
from ..matches import relative
from .structure import values_at

Node = TypeVar("Node", bound=Hashable)

DAMPING = 0.5
HOPS = 2
_FUNCTION = int(Mark.FUNCTION)
_SECOND_HOP = 2
_MOST_PARTS = 4
_MOST_REACHED = 8
_HUB_MENTIONS = 20


def pagerank(corpus: Corpus, graph: Graph, seeds: dict[int, float], candidates: Positions) -> Scores:
    """How much the seeds call, extend or link to each candidate.

    A node is a whole symbol, known by its first chunk, so the call in a function's last lines counts too.
    """
    names: dict[int, str] = {}

    def neighbours(nodes: list[int]) -> dict[int, dict[int, float]]:
        parts = {node: _parts(corpus, node) for node in nodes}
        edges = graph.edges(position for each in parts.values() for position in each)
        found: dict[int, dict[int, float]] = {node: {} for node in nodes}
        for node, weights in found.items():
            for edge in (edge for position in parts[node] for edge in edges[position]):
                if (target := _node(corpus, edge.target)) != node:
                    weights[target] = max(weights.get(target, 0.0), edge.certainty)
                    names[target] = edge.name
        return found

    starts: dict[int, float] = defaultdict(float)
    for position, weight in seeds.items():
        starts[_node(corpus, position)] += weight
    reached = spread(starts, neighbours, width=_SECOND_HOP, order=corpus.place)
    is_function = (corpus.marks[candidates] & _FUNCTION) > 0
    nodes = np.where(is_function, candidates - corpus.whole_before[candidates], candidates).tolist()
    leading = sorted(reached.keys() & nodes, key=lambda node: (-round(reached[node], 9), corpus.place(node)))
    # What everything calls says little about this question.
    damped = {
        node: reached[node] / math.sqrt(1 + graph.popularity(names[node]) / _HUB_MENTIONS)
        for node in leading[:_MOST_REACHED]
    }
    return np.sqrt(relative(values_at(damped, nodes)))


def siblings(corpus: Corpus, seeds: dict[int, float], candidates: Positions) -> Scores:
    """How much of the seeds' weight lies in each candidate's own class or section."""
    by_owner: dict[int, float] = defaultdict(float)
    for position, weight in seeds.items():
        by_owner[position - corpus.owner_before.item(position)] += weight
    return np.sqrt(relative(values_at(by_owner, (candidates - corpus.owner_before[candidates]).tolist())))


def spread(
    seeds: Mapping[Node, float],
    neighbours: Callable[[list[Node]], Mapping[Node, Mapping[Node, float]]],
    *,
    width: int,
    order: Callable[[Node], Any],
) -> dict[Node, float]:
    """Personalized PageRank, cut off after two hops: the rank that reaches each node, without a seed's restarts.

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


def _node(corpus: Corpus, position: int) -> int:
    """The chunk that stands for a symbol in the walk: a function's first."""
    return position - corpus.whole_before.item(position) if corpus.marks.item(position) & _FUNCTION else position


def _parts(corpus: Corpus, node: int) -> range:
    """The first few chunks of a node's function."""
    more = corpus.whole_after.item(node) if corpus.marks.item(node) & _FUNCTION else 0
    return range(node, node + min(more + 1, _MOST_PARTS))
