"""The signals that need a chunk's own words. Reading them costs time, so only the finalists get them."""

from itertools import repeat

import numpy as np

from ....vaults.index.schema import Role
from ..corpus import Corpus, Scores, name_parts
from ..postings import Matches, relative
from ..question import STOP_WORDS, Question

_OTHER, _LINE_END, _CHUNK_END, _FIRST_TERM = range(4)
_QUOTED_TERMS = 4
_READ_CHARS = 12_000
_SHORTEST_PREFIX = 3
_BY_PREFIX = 0.7
_IN_BODY = 0.5
_BRANCHES = frozenset(
    {"if", "elif", "els", "for", "while", "tri", "except", "catch", "match", "switch", "case", "return", "unless"}
)
"""As terms, so `else` and `try` are stemmed."""


def signals(corpus: Corpus, question: Question, matches: Matches, finalists: list[int]) -> dict[str, Scores]:
    """The signals `best_line`, `order`, `branches` and `name` for each finalist."""
    rows = corpus.fetch(finalists, "body")
    bodies = [rows[position][0][:_READ_CHARS] for position in finalists]
    is_code = corpus.file_role[corpus.file_of[finalists]] != int(Role.PROSE)
    found = _body_signals(question, matches, bodies)
    found["branches"] = np.where(is_code, found["branches"], 0.0)
    return found | {"name": _name_signal(corpus, question, finalists)}


def _body_signals(question: Question, matches: Matches, bodies: list[str]) -> dict[str, Scores]:
    """The signals that come from the order of a chunk's terms.

    The bodies become one array of numbers, in which the query's own terms come first.
    """
    known = dict.fromkeys(["", ";", "!", *matches.terms, *question.sequence, *sorted(_BRANCHES)])
    numbers = dict(zip(known, range(len(known)), strict=True))
    text = " ; ! ".join([*bodies, ""]).replace("\n", " ; ").split()  # no term holds punctuation
    tokens = np.fromiter(map(numbers.get, text, repeat(_OTHER)), np.intp, len(text))
    count, term_count = len(bodies), len(matches.terms)
    chunk_of = (tokens == _CHUNK_END).cumsum()
    line_ends = np.flatnonzero(tokens == _LINE_END)
    line_chunks = chunk_of[line_ends]

    # best_line: the most weight of the query's terms on any one line.
    at = np.flatnonzero((tokens >= _FIRST_TERM) & (tokens < _FIRST_TERM + term_count))
    on_line = np.zeros((len(line_ends), term_count))
    on_line[line_ends.searchsorted(at), tokens[at] - _FIRST_TERM] = 1
    best_line = np.maximum.reduceat(on_line @ matches.weights, line_chunks.searchsorted(np.arange(count)))

    # branches: how many lines begin with a word such as `if`.
    is_branch = np.zeros(len(numbers))
    is_branch[[numbers[term] for term in _BRANCHES]] = 1
    branches = np.bincount(line_chunks, is_branch[tokens[line_ends + 1]], count)

    # order: pairs and longer runs of the query's terms, in the query's order, even across line ends.
    is_word = tokens != _LINE_END
    tokens, chunk_of = tokens[is_word], chunk_of[is_word]
    idfs = np.fromiter(map(matches.idfs.get, numbers, repeat(0.0)), float)
    starts = np.flatnonzero((tokens[:-1] >= _FIRST_TERM) & (tokens[1:] >= _FIRST_TERM))

    def shared_runs(runs: np.ndarray) -> Scores:
        """For each body, the idf of the terms in those `runs` that it holds. A run is a column."""
        found = np.zeros((count, runs.shape[1]))
        if runs.size:
            wanted = _packed(list(runs), len(numbers))
            order = wanted.argsort(kind="stable")
            present = _packed([tokens.take(starts + at, mode="clip") for at in range(len(runs))], len(numbers))
            run = order.take(wanted.searchsorted(present, sorter=order), mode="clip")
            same = wanted[run] == present
            found[chunk_of[starts[same]], run[same]] = 1
        return found @ idfs[runs].sum(axis=0)

    sequence = np.array([numbers[term] for term in question.sequence], np.intp)
    content_terms = sequence[idfs[sequence] > 0]
    pairs = np.concatenate((_runs(sequence, 2), _runs(content_terms, 2)), axis=1)
    pairs = pairs[:, (pairs[0] < _FIRST_TERM + term_count) & (pairs[0] != pairs[1])]
    return {
        "best_line": relative(best_line),
        "order": (relative(shared_runs(pairs)) + np.log1p(shared_runs(_runs(sequence, _QUOTED_TERMS)) / 20)) / 3,
        "branches": np.log1p(branches) / 2,
    }


def _runs(numbers: np.ndarray, length: int) -> np.ndarray:
    """Every run of `length` neighbours, one in each column."""
    count = max(len(numbers) - length + 1, 0)
    return np.array([numbers[at : at + count] for at in range(length)])


def _packed(digits: list[np.ndarray], base: int) -> np.ndarray:
    """Packs each run into one number, so that runs can be compared at once."""
    packed = digits[0]
    for digit in digits[1:]:
        packed = packed * base + digit
    return packed


def _name_signal(corpus: Corpus, question: Question, finalists: list[int]) -> Scores:
    """How much of each chunk's name the query says: whole, or as `auth` says `authentication` and the other way."""
    prefixes = {word[:end] for word in question.words for end in range(_SHORTEST_PREFIX, len(word))}
    beginnings = tuple(word for word in question.words if len(word) > _SHORTEST_PREFIX)

    def match_strength(word: str, term: str) -> float:
        if term in question.title:
            return 1.0
        if word in prefixes or term in prefixes or word.startswith(beginnings):
            return _BY_PREFIX
        return _IN_BODY if term in question.counts else 0.0

    def share(name: str) -> float:
        parts = [match_strength(word, term) for word, term in name_parts(name) if word not in STOP_WORDS]
        return sum(parts) / len(parts) if parts else 0.0

    return np.array([share(corpus.name(position)) for position in finalists])
