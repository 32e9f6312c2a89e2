"""The signals that come from a query's terms: how often they occur in a chunk, its symbol and its file."""

import math

import numpy as np

from .corpus import Corpus, Positions, Scores
from .postings import IN_NAME, IN_PATH, IN_SCOPE, Lexicon, idf, saturate
from .question import Question

_MOST_TERMS = 32
_TITLE_BOOST = 3.0


class Matches:
    """The query's most telling terms, and the two scores that are cheap enough to work out for the whole corpus."""

    def __init__(self, corpus: Corpus, lexicon: Lexicon, question: Question) -> None:
        self._corpus = corpus
        holding = {term: len(lexicon.postings(term).positions) for term in question.counts}
        self.idfs = {term: idf(count, corpus.count) for term, count in holding.items()}
        weights = {term: self.idfs[term] * (1 + math.log(count)) for term, count in question.counts.items()}
        boosted = {term: weights[term] * (_TITLE_BOOST if term in question.title else 1) for term in weights}
        self.terms = sorted(filter(holding.get, holding), key=lambda term: -boosted[term])[:_MOST_TERMS]
        self.weights = np.array([weights[term] for term in self.terms])
        self._in_title = np.array([self.idfs[term] * (term in question.title) for term in self.terms])
        self._as_code = self.weights * [term in question.code for term in self.terms]
        self._found = [lexicon.weighed(term) for term in self.terms]
        self.text = np.zeros(len(corpus.alive), np.float32)
        """About the BM25 of each chunk, leaning on the query's first line."""
        self.file = np.zeros(len(corpus.files), np.float32)
        """The same for each file."""
        for term, found in zip(self.terms, self._found, strict=True):
            np.add.at(self.text, found.positions, found.fits * boosted[term])
            rarity = math.log1p((corpus.file_count - len(found.files) + 0.5) / (len(found.files) + 0.5))
            np.add.at(self.file, found.files, found.file_fits * (rarity * boosted[term] / self.idfs[term]))

    def signals(self, candidates: Positions) -> dict[str, Scores]:
        """Every span of chunks is two bounds in a term's running sum, so a symbol or a file costs what a chunk does."""
        corpus = self._corpus
        files = corpus.file_of[candidates]
        first, chunks = corpus.file_first[files], corpus.file_chunks[files]
        low, high = candidates - corpus.whole_before[candidates], candidates + corpus.whole_after[candidates] + 1
        bounds = np.concatenate((candidates, candidates + 1, low, high, first, first + chunks)).astype(np.int32)
        count = len(candidates)
        at = np.array([found.positions.searchsorted(bounds) for found in self._found])
        sums = np.array([found.running.take(row[: 4 * count]) for found, row in zip(self._found, at, strict=True)])
        columns = np.array([f.columns.take(row[:count], mode="clip") for f, row in zip(self._found, at, strict=True)])
        at, sums = at.reshape(-1, 6, count), sums.reshape(-1, 4, count)
        self.held = at[:, 1] > at[:, 0]
        """For each term and candidate, whether the one is in the other."""
        columns *= self.held
        own = saturate(sums[:, 1] - sums[:, 0], corpus.length[candidates] / corpus.mean_length)
        lengths = corpus.running_length[high] - corpus.running_length[low]
        whole = saturate(sums[:, 3] - sums[:, 2], lengths / (2 * corpus.mean_length))
        in_file = at[:, 5] - at[:, 4]
        weights = self.weights
        self.bm25 = self._in_title @ own
        """FTS5's own figure for the first line."""
        found = {
            "title": self.bm25,
            "distinct": weights @ (whole * (1 - in_file / (chunks + 1)) ** 2),
            "code_terms": self._as_code @ whole,
            "topical": (weights * [found.naming for found in self._found]) @ whole,
            "coverage": weights @ self.held,
            "file_coverage": weights @ (in_file > 0),
            "name_terms": weights @ (columns & IN_NAME > 0),
            "scope_terms": weights @ (columns & IN_SCOPE > 0),
            "path_terms": weights @ (columns & IN_PATH > 0),
        }
        return dict(zip(found, relative(np.array(list(found.values()))), strict=True))


def relative(scores: np.ndarray) -> Scores:
    """As shares of the best in their row, so that weights mean the same for any query and any project."""
    return scores / scores.max(axis=-1, keepdims=True, initial=1e-9)
