"""Picks a query's most informative terms, and scores every chunk and file against them."""

import math

import numpy as np

from .corpus import Corpus, Scores
from .postings import Lexicon, idf
from .question import Question

_MOST_TERMS = 24
_TITLE_BOOST = 3.0


class Matches:
    """A query's terms, with the two scores that are cheap enough to work out for the whole corpus."""

    def __init__(self, corpus: Corpus, lexicon: Lexicon, question: Question) -> None:
        chunk_counts = {term: len(lexicon.postings(term).positions) for term in question.counts}
        self.idfs = {term: idf(count, corpus.count) for term, count in chunk_counts.items()}
        weights = {term: self.idfs[term] * (1 + math.log(count)) for term, count in question.counts.items()}
        boosted = {term: weights[term] * (_TITLE_BOOST if term in question.title else 1) for term in weights}
        known_terms = [term for term, count in chunk_counts.items() if count]
        self.terms = sorted(known_terms, key=lambda term: -boosted[term])[:_MOST_TERMS]
        self.weights = np.array([weights[term] for term in self.terms])
        self.chunk_scores = np.zeros(len(corpus.alive), np.float32)
        """About the BM25 of each chunk, leaning on the query's first line."""
        self.file_scores = np.zeros(len(corpus.files), np.float32)
        """The same for each file."""
        for term in self.terms:
            found = lexicon.weighed(term)
            np.add.at(self.chunk_scores, found.positions, found.chunk_bm25 * boosted[term])
            rarity = math.log1p((corpus.file_count - len(found.files) + 0.5) / (len(found.files) + 0.5))
            np.add.at(self.file_scores, found.files, found.file_bm25 * (rarity * boosted[term] / self.idfs[term]))


def relative(scores: np.ndarray) -> Scores:
    """Scales scores to shares of the best in their row, so that weights mean the same for any query and project."""
    return scores / scores.max(axis=-1, keepdims=True, initial=1e-9)
