"""Folds a folder into a map: an overview, then the files that the rest lean on, each with its main definitions."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from ...vaults.index.schema import Role
from ..parsing.outline import Outline, Symbol
from ..retrieval.corpus import CLASS, Corpus, File
from ..retrieval.matches import Matches
from ..retrieval.question import read_question
from ..retrieval.ranking import Searcher
from ..text.display import one_line
from ..text.tokens import count_tokens
from .file import FoldReply, definitions_of, fit_blocks, measured, prominence_levels, ridge_line
from .overview import Overview

Edge = tuple[str, str, float]
"""A file, one that it uses, and how much that counts. Either may lie outside the map: use from elsewhere counts too."""
OutlineOf = Callable[[str], tuple[Outline, str] | None]
"""Gives a file's outline and text. It is asked only about the files that the map has room for."""

_DAMPING = 0.85
_ROUNDS = 30
_FEWEST_DEFINITIONS = 3
_TOKENS_PER_DEFINITION = 20
_LONGEST_SIGNATURE = 100
_OMISSION_TOKENS = 7
_FADING = 0.6
"""What a file counts for after each that was taken from its part, so that a map does not stay in one."""

_ROLE_WEIGHTS = {Role.SOURCE: 1.0, Role.PROSE: 0.3, Role.EXAMPLE: 0.2, Role.TEST: 0.1}
_OTHER_WEIGHT = 0.02
_OVERVIEW_SHARE = 0.65
_LEAST_FOR_OVERVIEW = 100


def fold_files(
    searcher: Searcher, folder: str, files: list[File], outline_of: OutlineOf, tokens: int, focus: str
) -> FoldReply:
    """Maps some files of one vault. Their `folder` is empty or ends in a slash."""
    corpus = searcher.corpus
    users = [file for _, file in sorted(files[0].source.files.items()) if file.alive] if files else []
    edges = [(user.path, used.path, _role_weight(user)) for user, used in searcher.graph.file_edges(users)]
    focus_scores = {}
    if focus:
        scores = Matches(corpus, read_question(focus)).file_scores
        focus_scores = {file.path: float(scores[file.number]) * _role_weight(file) for file in files}
    weights = {file.path: _role_weight(file) * _substance(corpus, file) for file in files}
    overview = Overview(corpus, folder, files)
    opening = "" if focus or tokens < _LEAST_FOR_OVERVIEW else overview.text(int(tokens * _OVERVIEW_SHARE))
    ranked = rank_files(dict(sorted(weights.items())), edges, focus_scores, overview.part_of)
    return fold_folder(ranked, outline_of, tokens, opening and f"{opening}\nmain files:\n")


def rank_files(
    weights: dict[str, float], edges: Iterable[Edge], focus: dict[str, float], part_of: Callable[[str], str] = str
) -> list[str]:
    """The paths of `weights` in order: by their scores for a `focus`, then by centrality times weight."""
    centrality = _centrality(weights, edges)
    worth = {path: round(centrality[path] ** 0.5 * weight, 9) for path, weight in weights.items()}
    taken: Counter[str] = Counter()
    for path in sorted(worth, key=lambda path: (-worth[path], path)):
        worth[path] *= _FADING ** min(taken[part := part_of(path)], 3)
        taken[part] += 1
    return sorted(worth, key=lambda path: (-focus.get(path, 0.0), -worth[path], path.count("/"), path))


def fold_folder(ranked: list[str], outline_of: OutlineOf, tokens: int, opening: str = "") -> FoldReply:
    """A map within `tokens`: the `opening`, then as many of the ranked files as fit, each with its main definitions."""
    if not ranked:
        return measured("", [], 0, 0, ["there are no files to map"])
    tokens -= count_tokens(opening)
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
    return measured(opening + text, symbols, len(ranked) - count, sum(size for _, size in contents[:count]), notes)


def _centrality(paths: Iterable[str], edges: Iterable[Edge]) -> dict[str, float]:
    """Each file's PageRank, up to a common factor. The one in networkx needs scipy, too heavy for this one use."""
    numbers = {path: number for number, path in enumerate(paths)}
    links = [
        (numbers.setdefault(user, len(numbers)), numbers.setdefault(used, len(numbers)), weight)
        for user, used, weight in edges
        if user != used and weight > 0
    ]
    rank = np.ones(len(numbers))
    if links:
        users, used, weights = map(np.array, zip(*links, strict=True))
        shares = weights / np.bincount(users, weights)[users]
        for _ in range(_ROUNDS):
            rank = 1 + _DAMPING * np.bincount(used, rank[users] * shares, len(numbers))
    return dict(zip(numbers, rank.tolist(), strict=True))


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


def _substance(corpus: Corpus, file: File) -> float:
    """How much a file has to show. Much-used files often have little: icons, constants, a barrel of exports."""
    if not file.stored.defines.strip() or "/." in f"/{file.path}":
        return 0.1
    chunks = slice(file.first, file.positions.stop)
    types = np.count_nonzero(corpus.marks[chunks] & CLASS)
    return float(1 + corpus.traits["branches"][chunks].sum() + 2 * types) ** 0.5


def _role_weight(file: File) -> float:
    return _ROLE_WEIGHTS.get(Role(file.stored.role), _OTHER_WEIGHT)
