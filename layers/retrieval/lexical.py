"""The signals that come from a query's terms: BM25 of chunks, symbols and files, and where the terms stand."""

import math
from typing import NamedTuple

import numpy as np

from .corpus import Corpus, Positions, Scores
from .postings import IN_NAME, IN_PATH, IN_SCOPE, Lexicon, Weighed, saturate
from .question import Question

_MOST_TERMS = 32
_MOST_PAIRS = 24


class Term(NamedTuple):
    text: str
    weight: float
    """How much the query leans on it."""
    in_title: bool
    found: Weighed


class Matches:
    """The query's most telling terms, and the scores that are cheap enough to work out for every chunk."""

    def __init__(self, corpus: Corpus, lexicon: Lexicon, question: Question) -> None:
        self._corpus = corpus
        self._question = question
        self.idfs = {term: lexicon.idf(term) for term in question.counts}
        weights = {term: 1 + math.log(count) for term, count in question.counts.items()}
        present = [term for term in question.counts if len(lexicon.postings(term).positions)]
        present.sort(key=lambda term: -self.idfs[term] * weights[term] * (3 if term in question.title else 1))
        self.terms = [
            Term(term, weights[term], term in question.title, lexicon.weighed(term)) for term in present[:_MOST_TERMS]
        ]
        size, files = len(corpus.alive), len(corpus.files)
        title = [term for term in self.terms if term.in_title]
        rest = [term for term in self.terms if not term.in_title]
        self.title = _summed([(t.found.positions, t.found.gains, t.weight) for t in title], size)
        self.file_title = _summed([(t.found.files, t.found.file_gains, t.weight) for t in title], files)
        self.text, self.file = self.title, self.file_title
        if rest:
            self.text = self.text + _summed([(t.found.positions, t.found.gains, t.weight) for t in rest], size)
            self.file = self.file + _summed([(t.found.files, t.found.file_gains, t.weight) for t in rest], files)
        self.file_names = _summed([(t.found.files, t.found.file_name_gains, t.weight) for t in self.terms], files)

    def signals(self, candidates: Positions) -> dict[str, Scores]:
        corpus = self._corpus
        files = corpus.file_of[candidates]
        before, after, owner_before, owner_after = corpus.shapes[7:11, candidates]
        offsets = (0, 1, -before, after + 1, -owner_before, owner_after + 1)
        edges = np.concatenate([candidates + offset for offset in offsets])
        bounds, back = np.unique(edges, return_inverse=True)
        count = len(candidates)
        running = np.empty((len(self.terms), len(bounds)))
        columns = np.empty((len(self.terms), count), np.uint8)
        for row, term in enumerate(self.terms):
            at = term.found.positions.searchsorted(bounds)
            running[row] = term.found.running[at]
            columns[row] = term.found.columns.take(at[back[:count]], mode="clip")
        sums = running[:, back].reshape(len(self.terms), 6, count)
        columns[sums[:, 1] == sums[:, 0]] = 0
        self.held = columns > 0
        """For each term and candidate, whether the one holds the other."""
        lengths = corpus.running_length[edges].reshape(6, count)
        weights = np.array([term.weight * term.found.idf for term in self.terms])
        shares = weights / weights.sum() if len(weights) else weights
        whole = saturate(sums[:, 3] - sums[:, 2], (lengths[3] - lengths[2]) / (2 * corpus.mean_length))
        owner = saturate(sums[:, 5] - sums[:, 4], (lengths[5] - lengths[4]) / (8 * corpus.mean_length))
        return {
            "text": relative(self.text[candidates]),
            "title": relative(self.title[candidates]),
            "file": relative(self.file[files]),
            "file_title": relative(self.file_title[files]),
            "file_names": relative(self.file_names[files]),
            "whole": relative(weights @ whole),
            "owner": relative(weights @ owner),
            "coverage": relative(shares @ self.held),
            "name_terms": relative(shares @ (columns & IN_NAME > 0)),
            "scope_terms": relative(shares @ (columns & IN_SCOPE > 0)),
            "path_terms": relative(shares @ (columns & IN_PATH > 0)),
        }

    def phrases(self, bodies: list[str]) -> Scores:
        """For each body, how much of the query's wording it has in the same order."""
        idfs = self.idfs
        chosen = {term.text for term in self.terms}
        pairs = [
            pair for pair in self._question.pairs if pair[0] in chosen and (pair[1] in chosen or pair[1] not in idfs)
        ]
        weighed = [(f"{first} {second} ", idfs[first] + idfs.get(second, 0)) for first, second in pairs]
        weighed = sorted(weighed, key=lambda pair: -pair[1])[:_MOST_PAIRS]
        return relative(np.array([sum(weight for pair, weight in weighed if pair in body) for body in bodies], float))


def relative(scores: Scores) -> Scores:
    """As shares of the best, so that weights mean the same for any query and any project."""
    best = scores.max(initial=0)
    return scores / best if best > 0 else scores


def _summed(parts: list[tuple[Positions, np.ndarray, float]], size: int) -> Scores:
    if not parts:
        return np.zeros(size)
    gains = np.concatenate([gains if weight == 1 else gains * weight for _, gains, weight in parts], dtype=float)
    return np.bincount(np.concatenate([places for places, _, _ in parts]), gains, size).astype(float, copy=False)
