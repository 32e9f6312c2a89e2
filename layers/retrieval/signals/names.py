"""The signals that come from names: what the query spells as code, and how much of a chunk's own names it says."""

from functools import cache

import numpy as np

from ....vaults.index.schema import Mark
from ..corpus import Corpus, File, Positions, Scores, name_parts
from ..named import NamedTargets
from ..postings import Lexicon
from ..question import STOP_WORDS, Question
from .structure import values_at

_SHORTEST_PREFIX = 3
_BY_PREFIX = 0.7
_IN_BODY = 0.5
_FUNCTION = int(Mark.FUNCTION)


def named_signals(corpus: Corpus, named: NamedTargets, candidates: Positions) -> dict[str, Scores]:
    """The signals `named`, `named_function`, `named_class` and `named_file`."""
    definitions = np.fromiter(named.symbols, np.intp)[:, None]
    strengths = np.fromiter(named.symbols.values(), float)[:, None]
    first, last = definitions - corpus.whole_before[definitions], definitions + corpus.whole_after[definitions]
    within = np.where((first <= candidates) & (candidates <= last), strengths, 0)
    is_function = corpus.marks[definitions] & _FUNCTION > 0
    return {
        "named": values_at(named.symbols, candidates.tolist()),
        "named_function": within.max(axis=0, where=is_function, initial=0),
        "named_class": within.max(axis=0, where=~is_function, initial=0),
        "named_file": values_at(named.files, corpus.file_of[candidates].tolist()),
    }


def said_signals(corpus: Corpus, question: Question, candidates: Positions) -> dict[str, Scores]:
    """How much the query says of each chunk's name, and of those of its class, file and folder.

    It says a word whole, or as `auth` says `authentication` and the other way.
    """
    prefixes = {word[:end] for word in question.words for end in range(_SHORTEST_PREFIX, len(word))}
    beginnings = tuple(word for word in question.words if len(word) > _SHORTEST_PREFIX)

    def strength(word: str, term: str) -> float:
        if term in question.title:
            return 1.0
        if word in prefixes or term in prefixes or word.startswith(beginnings):
            return _BY_PREFIX
        return _IN_BODY if term in question.counts else 0.0

    @cache
    def share(name: str) -> float:
        parts = [strength(word, term) for word, term in name_parts(name) if word not in STOP_WORDS]
        return sum(parts) / len(parts) if parts else 0.0

    @cache
    def path_shares(file: File) -> tuple[float, float]:
        stem = file.path.rpartition("/")[2].partition(".")[0]
        if not file.module[-1].startswith(stem.lower()):  # `a/index.js` is called `a`
            stem = file.module[-1]
        return share(stem) ** 2, share(file.module[-2]) if len(file.module) > 1 else 0.0

    rows = []
    for position, number in zip(candidates.tolist(), corpus.file_of[candidates].tolist(), strict=True):
        file = corpus.files[number]
        separator = " > " if file.has_headings else "."
        owners, _, name = file.symbols[position - file.first].rpartition(separator)
        rows.append((share(name), len(name_parts(name)), share(owners.rpartition(separator)[2]), *path_shares(file)))
    name, word_count, class_name, file_name, folder = np.array(rows).T
    return {
        "name": name,
        "name_length": np.log1p(word_count) / 2,
        "class_name": class_name,
        "file_name": file_name,
        "folder": folder,
    }


def joined(lexicon: Lexicon, question: Question, candidates: Positions) -> Scores:
    """How rare the identifiers in each chunk are that the query writes as two words: `WaitGroup` for `wait group`."""
    total = np.zeros(len(candidates))
    for term in question.joined:
        positions = lexicon.postings(term).positions
        if len(positions):
            total[positions.take(positions.searchsorted(candidates), mode="clip") == candidates] += lexicon.idf(term)
    return np.log1p(total) / 2
