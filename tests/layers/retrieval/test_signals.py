import random

import networkx as nx
import pytest

from ridgeline.layers.retrieval import signals as graph_signals
from ridgeline.layers.retrieval.signals import DAMPING, spread


def reached(edges, seeds, width=1000):
    return spread(seeds, lambda node: edges.get(node, {}), width=width, order=str)


def random_edges(rng, sources, targets):
    return {node: {target: rng.uniform(1, 3) for target in rng.sample(targets, 3)} for node in sources}


def oracle(edges, seeds):
    """networkx's rank without the restarts. A node with no edges feeds a sink, so nothing flows back to the seeds."""
    graph = nx.DiGraph({node: {to: {"weight": w} for to, w in out.items()} for node, out in edges.items()})
    graph.add_edges_from([*((node, "sink") for node in list(graph) if node not in edges), ("sink", "sink")])
    nodes = list(graph)
    matrix = nx.google_matrix(graph, DAMPING, seeds, nodes)
    rank = matrix[0]
    for _ in range(100):
        rank = rank @ matrix
    restarts = {node: (1 - DAMPING) * weight / sum(seeds.values()) for node, weight in seeds.items()}
    return {node: value - restarts.get(node, 0) for node, value in zip(nodes, rank, strict=True) if node != "sink"}


@pytest.mark.parametrize("seed", range(5))
def test_two_hops_are_exact_on_a_graph_two_edges_deep(seed):
    rng = random.Random(seed)
    edges = random_edges(rng, range(4), range(4, 12)) | random_edges(rng, range(4, 10), range(12, 20))
    seeds = {node: rng.random() for node in range(4)}
    ours = reached(edges, seeds)
    for node, rank in oracle(edges, seeds).items():
        assert ours.get(node, 0) == pytest.approx(rank, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_more_hops_converge_on_a_graph_with_cycles(seed, monkeypatch):
    rng = random.Random(seed)
    edges, seeds = random_edges(rng, range(20), range(20)), {0: 1.0, 7: 3.0}
    monkeypatch.setattr(graph_signals, "HOPS", 40)
    ours = reached(edges, seeds)
    for node, rank in oracle(edges, seeds).items():
        assert ours.get(node, 0) == pytest.approx(rank, abs=1e-9)


def test_the_third_hop_is_not_taken():
    assert set(reached({"a": {"b": 1}, "b": {"c": 1}, "c": {"d": 1}}, {"a": 1})) == {"b", "c"}


def test_a_doubtful_edge_stays_weak_when_it_is_the_only_one():
    found = reached({"a": {"sure": 1}, "b": {"doubtful": 0.25}}, {"a": 1, "b": 1})
    assert found["doubtful"] == pytest.approx(found["sure"] / 4)


def test_only_the_leading_nodes_go_on_and_ties_go_by_order():
    edges = {"seed": {"b": 1, "a": 1}, "b": {"y": 1}, "a": {"x": 1}}
    assert set(reached(edges, {"seed": 1}, width=1)) == {"a", "b", "x"}
