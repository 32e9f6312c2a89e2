"""Folds a folder into a map: the files that the rest lean on, each with its main definitions."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..parsing.outline import Outline, Symbol
from ..text.escapes import one_line
from ..text.tokens import count_tokens
from .file import Ridge, definitions_of, fit_blocks, measured_ridge, prominence_levels, ridge_line

if TYPE_CHECKING:
    import networkx as nx

_DAMPING = 0.85
_ROUNDS = 30
_FEWEST_DEFINITIONS = 3
_TOKENS_PER_DEFINITION = 20
_LONGEST_SIGNATURE = 100
_OMISSION_TOKENS = 7
_FADING = 0.6
"""What a file counts for after each that was taken from its part, so that a map does not stay in one."""


def fold_folder(
    paths: list[str],
    edges: Iterable[tuple[str, str, float]],
    outline_of: Callable[[str], tuple[Outline, str] | None],
    *,
    tokens: int,
    focus_scores: dict[str, float] | None = None,
    weights: dict[str, float] | None = None,
    part_of: Callable[[str], str] = str,
) -> Ridge:
    """A map of `paths` within `tokens`: first by `focus_scores`, then by centrality times `weights`.

    An edge leads from a file to one that it uses. Its ends may lie outside `paths`: use from elsewhere counts too.
    `outline_of` gives a file's outline and text, and is asked only about the files that the map has room for.
    """
    if not paths:
        return measured_ridge("", [], 0, 0, ["there are no files to map"])
    ranked = _rank_files(paths, edges, focus_scores or {}, weights or {}, part_of)
    per_file = max(_FEWEST_DEFINITIONS, tokens // len(ranked) // _TOKENS_PER_DEFINITION)
    room = tokens - _OMISSION_TOKENS
    blocks: list[str] = []
    contents: list[tuple[list[Symbol], int]] = []
    notes = []
    for path in ranked:
        heading = one_line(path)
        cost = count_tokens(f"{heading}\n")
        if cost > room:
            if blocks:
                break
            continue
        room -= cost
        if (found := outline_of(path)) is None:
            notes.append(f"{heading} could not be read")
        outline, text = found or (Outline(), "")
        shown = []
        for symbol in _main_definitions(outline, per_file):
            if (cost := count_tokens(f"{_map_line(symbol)}\n")) <= room:
                shown.append(symbol)
                room -= cost
        shown.sort(key=lambda symbol: (symbol.start, symbol.depth))
        blocks.append("\n".join([heading, *map(_map_line, shown)]))
        contents.append((shown, count_tokens(text)))
    text, count = fit_blocks(dict(enumerate(blocks)), len(ranked), "file", tokens)
    symbols = [symbol for shown, _ in contents[:count] for symbol in shown]
    return measured_ridge(text, symbols, len(ranked) - count, sum(size for _, size in contents[:count]), notes)


def _rank_files(
    paths: list[str],
    edges: Iterable[tuple[str, str, float]],
    focus: dict[str, float],
    weights: dict[str, float],
    part_of: Callable[[str], str],
) -> list[str]:
    centrality = _centrality(_file_graph(paths, edges))

    worth = {path: round(centrality[path] ** 0.5 * weights.get(path, 1.0), 9) for path in paths}
    taken: Counter[str] = Counter()
    for path in sorted(worth, key=lambda path: (-worth[path], path)):
        worth[path] *= _FADING ** min(taken[part := part_of(path)], 3)
        taken[part] += 1
    return sorted(worth, key=lambda path: (-focus.get(path, 0.0), -worth[path], path.count("/"), path))


def _file_graph(paths: list[str], edges: Iterable[tuple[str, str, float]]) -> "nx.DiGraph[str]":
    """Which file uses which, and how much that counts. An edge that is given twice counts twice."""
    import networkx as nx  # slow to load, and only a folder's map needs it

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(paths)
    for user, used, weight in edges:
        if user != used and weight > 0:
            earlier = graph[user][used]["weight"] if graph.has_edge(user, used) else 0.0
            graph.add_edge(user, used, weight=earlier + weight)
    return graph


def _centrality(graph: "nx.DiGraph[str]") -> dict[str, float]:
    """Each file's PageRank, up to a common factor. The one in networkx needs scipy, too heavy for this one use."""
    import numpy as np

    index = {path: number for number, path in enumerate(graph)}
    total_out = dict(graph.out_degree(weight="weight"))
    links = [
        (index[user], index[used], data["weight"] / total_out[user]) for user, used, data in graph.edges(data=True)
    ]
    rank = np.ones(len(index))
    if links:
        users, used, shares = map(np.array, zip(*links, strict=True))
        for _ in range(_ROUNDS):
            rank = 1 + _DAMPING * np.bincount(used, rank[users] * shares, len(index))
    return dict(zip(index, rank.tolist(), strict=True))


def _main_definitions(outline: Outline, count: int) -> list[Symbol]:
    """A file's most prominent definitions. Among equals the longest come first, and constants last."""
    symbols = _without_namespaces(definitions_of(outline))
    levels = dict(zip(symbols, prominence_levels(symbols), strict=True))
    symbols.sort(key=lambda symbol: (levels[symbol], symbol.kind == "value", symbol.start - symbol.end))
    return symbols[:count]


def _without_namespaces(symbols: list[Symbol]) -> list[Symbol]:
    """A module that only wraps others says the same in every file, so what it holds takes its place."""
    chosen: list[Symbol] = []
    dropped: list[int] = []
    for symbol, following in zip(symbols, [*symbols[1:], None], strict=False):
        dropped = [depth for depth in dropped if depth < symbol.depth]
        wraps = following and following.depth > symbol.depth and following.kind == "class"
        if wraps and symbol.signature.startswith(("module ", "namespace ")):
            dropped.append(symbol.depth)
        else:
            chosen.append(symbol._replace(depth=symbol.depth - len(dropped)))
    return chosen


def _map_line(symbol: Symbol) -> str:
    return f"  {ridge_line(symbol, brief=len(symbol.signature) > _LONGEST_SIGNATURE)}"
