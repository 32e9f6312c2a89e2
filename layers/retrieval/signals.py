"""The signals by which candidates are ranked: for each, one number from 0 to about 1 for every candidate.

No text is read. The postings have each term's lines, and the index has what is fixed about a chunk.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import CLASS_WORDS, FILE_WORDS, FOLDER_WORDS, MENTIONED, NAME_WORDS, Role, name_id
from ..text.terms import CODE_BASE, CODE_LETTERS, terms, word_code
from .corpus import FUNCTION, PROSE, SOURCE, Corpus, Positions, Scores
from .graph import LINK, Graph
from .matches import IN_PATH, Matches, NamedTargets, line_bits, relative, saturate
from .question import Question

Node = TypeVar("Node", bound=Hashable)
Signals = dict[str, np.ndarray]

_DEMOTED = [role.name.lower() for role in Role if role != Role.SOURCE]
_ROLE_SIGNALS = np.eye(len(Role))[[role != Role.SOURCE for role in Role]]
_MOST_TRIVIAL_LINES = 2
_FEWEST_QUOTED_TERMS = 3

_AS_A_WORD = 0.5
_BETWEEN_WORDS = re.compile(r"[-_. ]")
_SHORTEST_PREFIX = 3
_BY_PREFIX, _IN_BODY = 0.7, 0.5
_WORD_GROUPS = np.eye(4).repeat([NAME_WORDS, CLASS_WORDS, FILE_WORDS, FOLDER_WORDS], axis=0)

DAMPING = 0.5
HOPS = 2
_SECOND_HOP = 2
_MOST_PARTS = 4
_HUB_MENTIONS, _MOST_MENTIONS = 20, 300


class Rows:
    """What the index holds on the candidates, which are in the order of the corpus."""

    def __init__(self, corpus: Corpus, positions: Positions) -> None:
        self.positions = positions
        self.files = corpus.file_of.take(positions)
        self.traits = corpus.traits.take(positions)
        shapes = corpus.shapes.take(positions, axis=0)
        self.marks, (whole_before, whole_after, owner_before, owner_after) = shapes[:, 3], shapes.T[7:11]
        self.nodes = positions - whole_before * (self.marks & FUNCTION > 0)
        """The chunk that stands for each in the graph: a function's first."""
        self.symbol = positions - whole_before, positions + whole_after + 1
        """Where each one's symbol begins, and the position after its last chunk."""
        self.owner = positions - owner_before, positions + owner_after + 1
        """The same for the symbol around that."""


def of_terms(corpus: Corpus, question: Question, matches: Matches, rows: Rows) -> tuple[Signals, Scores]:
    """The signals of where the query's terms are, and the summed weight of those that each candidate holds."""
    candidates, stored, term_count = rows.positions, matches.postings.stored, len(matches.terms)
    file_chunks, file_first = corpus.file_chunks.take(rows.files), corpus.file_first.take(rows.files)
    beside = np.array((candidates - 1, candidates + 1))
    bounds = np.concatenate((candidates, beside[1], *rows.symbol, *rows.owner, file_first, file_first + file_chunks))
    distinct = np.array(sorted(set(bounds.tolist())))  # most bounds are shared, and searching for them is the cost
    places = (
        matches.places(distinct).take(distinct.searchsorted(bounds), axis=1).reshape(term_count, -1, len(candidates))
    )

    # These have a row for each term and a column for each candidate.
    own_from, own_to, symbol_from, symbol_to, owner_from, owner_to, file_from, file_to = places.swapaxes(0, 1)
    own, is_held = stored.take(own_from, mode="clip"), own_to > own_from
    lines, columns = own["lines"] * is_held, own["columns"] * is_held
    symbol_bm25 = saturate(
        matches.running_frequency.take(symbol_to) - matches.running_frequency.take(symbol_from),
        corpus.running_length.take(rows.symbol[1]) - corpus.running_length.take(rows.symbol[0]),
        2 * corpus.mean_length,
    )
    rarity_in_file = np.log((file_chunks + 1) / (file_to - file_from + 0.5)) / np.log(2 * file_chunks + 2)

    bm25 = matches.chunk_scores.take(candidates)
    is_beside = (corpus.file_of.take(beside, mode="wrap") == rows.files) & (beside >= 0) & (beside < len(corpus.alive))
    coverage = matches.weights @ is_held
    on_line = line_bits(lines).reshape(term_count, -1).astype(np.float32)
    first, second = _pairs(question, matches)
    pair_weights = np.minimum(matches.title_weights[first], matches.title_weights[second])
    code_lines, header_lines = rows.traits["code_lines"], rows.traits["header_lines"]
    shares = {
        "bm25": bm25,
        "symbol": matches.subject_weights @ (symbol_bm25 * (0.5 + rarity_in_file)),
        "coverage": coverage**2,
        "class": matches.subject_weights @ (owner_to > owner_from),
        "path": matches.title_weights @ (columns & IN_PATH > 0),
        "in_code": matches.subject_weights @ (lines & code_lines > 0),
        "in_header": matches.title_weights @ (lines & header_lines > 0),
        "best_line": (matches.title_weights.astype(np.float32) @ on_line).reshape(len(candidates), -1).max(axis=1),
        "pairs": pair_weights @ (lines[first] & lines[second] > 0),
    }
    signals = dict(zip(shares, relative(np.array(list(shares.values()))), strict=True))
    return signals | {
        "neighbours": (matches.chunk_scores.take(beside, mode="wrap") * is_beside).sum(axis=0) / (2 * bm25.max()),
        "quoted": _quoted(question, matches, lines, code_lines | header_lines),
    }, coverage


def _pairs(question: Question, matches: Matches) -> Positions:
    """The terms that follow one another in the query, as two rows of their places in `matches`."""
    place = {term: at for at, term in enumerate(matches.terms)}
    pairs = dict.fromkeys(pairwise(map(place.get, question.sequence)))
    return np.array([pair for pair in pairs if None not in pair and pair[0] != pair[1]], np.intp).reshape(-1, 2).T


def _quoted(question: Question, matches: Matches, lines: NDArray[np.uint32], quotable: np.ndarray) -> Scores:
    """How nearly one line of each candidate holds the query's whole first line, as the source of a pasted error does.

    Only `quotable` lines count: no message comes from a comment or an import.
    """
    in_title = [at for at, term in enumerate(matches.terms) if term in question.title]
    if question.opens_with_question_word or len(in_title) < _FEWEST_QUOTED_TERMS:
        return np.zeros(len(quotable))
    return (line_bits(lines[in_title] & quotable).sum(axis=0, dtype=np.uint8).max(axis=1) / len(in_title)) ** 6


def of_chunks(corpus: Corpus, rows: Rows) -> Signals:
    """The signals of what a chunk is, whatever the query."""
    traits = rows.traits
    return {
        "code_size": np.log1p(traits["code_terms"], dtype=float) / 5,
        "trivial": np.bitwise_count(traits["code_lines"]) <= _MOST_TRIVIAL_LINES,
        "branches": np.log1p(traits["branches"], dtype=float) / 2,
        "comments": traits["comments"] / np.maximum(traits["filled"], 1),
        "function": rows.marks & FUNCTION > 0,
        "class_size": np.log(rows.owner[1] - rows.owner[0]) / 4,
        "imports": np.log1p(corpus.file_imports.take(rows.files)) / 3,
    }


def of_references(corpus: Corpus, named: NamedTargets, rows: Rows) -> Signals:
    """The signals of what the query spells as code."""
    signals = {"named_file": values_at(named.files, rows.files)}
    if not named.symbols:
        return signals | dict.fromkeys(("named", "named_function", "named_class"), np.zeros(len(rows.files)))
    definitions = np.fromiter(named.symbols, np.intp)[:, None]
    strengths = np.fromiter(named.symbols.values(), float)[:, None]
    first, last = definitions - corpus.whole_before[definitions], definitions + corpus.whole_after[definitions]
    within = strengths * ((first <= rows.positions) & (rows.positions <= last))
    is_function = corpus.marks[definitions] & FUNCTION > 0
    return signals | {
        "named": values_at(named.symbols, rows.positions),
        "named_function": (within * is_function).max(axis=0),
        "named_class": (within * ~is_function).max(axis=0),
    }


def of_names(corpus: Corpus, question: Question, rows: Rows) -> Signals:
    """How much the query says of each chunk's name, and of those of its class, file and folder.

    It says a word whole, or as `auth` says `authentication` and the other way.
    """
    plain = [word.replace("_", "")[:CODE_LETTERS] for word in question.words]
    strengths = dict.fromkeys(map(word_code, question.counts), _IN_BODY)
    prefixes = {word[:end] for word in plain for end in range(_SHORTEST_PREFIX, len(word) + 1)}
    strengths |= dict.fromkeys(map(word_code, prefixes), _BY_PREFIX)
    strengths |= dict.fromkeys(map(word_code, question.title), 1.0)
    codes, values = np.array(sorted((strengths | {0: 0}).items())).T
    words = np.concatenate((rows.traits["name_words"], rows.traits["class_words"], corpus.file_words[rows.files]), 1)
    at = codes.searchsorted(words, "right") - 1
    said = values.take(at) * (codes.take(at) == words)
    for word in plain:
        if _SHORTEST_PREFIX < len(word) < CODE_LETTERS:
            begins_so = words - np.uint32(word_code(word)) < CODE_BASE ** (CODE_LETTERS - len(word))
            np.maximum(said, _BY_PREFIX, out=said, where=begins_so)
    counts = (words > 0) @ _WORD_GROUPS
    name, class_name, file_name, folder = (said @ _WORD_GROUPS / np.maximum(counts, 1)).T
    name_length = np.log1p(counts[:, 0]) / 2
    return {
        "name": name,
        "name_length": name_length,
        "class_name": class_name,
        "file_name": file_name**2,
        "folder": folder,
    }


def in_area(corpus: Corpus, question: Question, matches: Matches) -> Scores:
    """For each file, how much of the area that the query names is in its path: as a folder's or its own name, or less
    as words of these.
    """
    found = np.zeros(len(corpus.files))
    for name in question.area:
        holders = [matches.files_with_in_path(term) for term in set(terms(name)) if term in matches.terms]
        whole = _BETWEEN_WORDS.sub("", name).removesuffix("s")
        for number in set.intersection(*holders) if holders else ():
            parts = _BETWEEN_WORDS.sub("", "/".join(corpus.files[number].module)).split("/")
            found[number] += (1 if whole in parts or f"{whole}s" in parts else _AS_A_WORD) / len(question.area)
    return found


def roles(corpus: Corpus, question: Question) -> Positions:
    """Each file's role for ranking. What the query asks for, and attached notes, count as source."""
    found = corpus.file_role
    if len(corpus.sources) > 1:
        found = np.where((corpus.file_source > 0) & (found == PROSE), SOURCE, found)
    return np.where(_wanted_role_mask(question)[found], SOURCE, found) if question.wanted_roles else found


def of_roles(corpus: Corpus, question: Question, named: NamedTargets, rows: Rows) -> Signals:
    """A signal for each role that is ranked below source, and one for a role that the query asks for."""
    demoted = _ROLE_SIGNALS.take(roles(corpus, question).take(rows.files), axis=1)
    if named.outside_source:
        demoted[:, [position in named.outside_source for position in rows.positions.tolist()]] = 0
    if named.files:
        demoted[:, values_at(named.files, rows.files) == 1] = 0
    asked_for = _wanted_role_mask(question)[corpus.file_role[rows.files]]
    return dict(zip(_DEMOTED, demoted, strict=True)) | {"asked_for": asked_for}


def _wanted_role_mask(question: Question) -> np.ndarray:
    wanted = np.zeros(len(Role), bool)
    wanted[list(question.wanted_roles)] = True
    return wanted


def siblings(seeds: dict[int, float], rows: Rows) -> Scores:
    """How much of the seeds' weight lies in each candidate's own class or section. A seed is known by its row."""
    by_owner: dict[int, float] = defaultdict(float)
    for at, weight in seeds.items():
        by_owner[rows.owner[0].item(at)] += weight
    return np.sqrt(relative(values_at(by_owner, rows.owner[0])))


def pagerank(corpus: Corpus, graph: Graph, seeds: dict[int, float], rows: Rows) -> Scores:
    """How much the seeds call, extend or link to each candidate.

    The edges are the stored mentions, which lead to the candidates of that name: resolving them ranks no better. A
    node is a whole symbol, known by its first chunk, so the call in a function's last lines counts too.
    """
    by_name: dict[int, dict[int, int]] = defaultdict(dict)
    for number, node, file in zip(
        rows.traits["name_id"].tolist(), rows.nodes.tolist(), rows.files.tolist(), strict=True
    ):
        by_name[number][node] = file

    def edges(node: int) -> dict[int, float]:
        file, weights = corpus.file(node), {}
        for names, ways in corpus.fetch(_parts(corpus, node), "mentions", "receivers").values():
            for name, way in zip(names.split(), ways.split(), strict=False):
                if way[0] == LINK and (linked := graph.imports.linked_file(file, name)):
                    weights[linked.first] = 1.0
                elif named := by_name.get(name_id(name)):
                    own = [target for target, number in named.items() if number == file.number and target != node]
                    rivals = len(own) or corpus.count_definitions(name) or len(named)
                    # What everything calls says little about this question.
                    users = min(corpus.lexicon.count(MENTIONED + name), _MOST_MENTIONS)
                    weights |= dict.fromkeys(own or named, 1 / rivals / math.sqrt(1 + users / _HUB_MENTIONS))
        weights.pop(node, None)
        return weights

    starts: dict[int, float] = defaultdict(float)
    for at, weight in seeds.items():
        starts[rows.nodes.item(at)] += weight
    return np.sqrt(relative(values_at(spread(starts, edges, width=_SECOND_HOP, order=corpus.place), rows.nodes)))


def spread(
    seeds: Mapping[Node, float],
    edges_of: Callable[[Node], Mapping[Node, float]],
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
        for node in leading[:width] if hop else leading:
            edges = edges_of(node)
            share = DAMPING * front[node] / max(sum(edges.values()), 1.0)
            for target, weight in edges.items():
                arrived[target] += share * weight
        for node, rank in arrived.items():
            reached[node] += (1 - DAMPING) * rank
        front = arrived
    return reached


def _parts(corpus: Corpus, node: int) -> range:
    """The first few chunks of a node's function."""
    more = corpus.whole_after.item(node) if corpus.marks.item(node) & FUNCTION else 0
    return range(node, node + min(more + 1, _MOST_PARTS))


def values_at(values: Mapping[int, float], keys: Positions) -> Scores:
    """The value of each key as an array, with 0 for a key that has none."""
    return np.fromiter(map(values.get, keys.tolist(), repeat(0.0)), float) if values else np.zeros(len(keys))
