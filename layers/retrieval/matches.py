"""Weighs a query's terms, and scores every chunk and file of the corpus by them."""

import math
from functools import partial

import numpy as np

from .corpus import Corpus, Scores
from .postings import Lexicon, WeightedPostings, idf
from .question import Question

_MOST_TERMS = 32
_TITLE_BOOST = 3.0
_SUBJECT_TITLE_BOOST = 2.0
_AS_CODE = 0.5


class Matches:
    """A query's terms, with the two scores that are cheap enough to work out for the whole corpus."""

    def __init__(self, corpus: Corpus, lexicon: Lexicon, question: Question) -> None:
        chunk_counts = {term: len(lexicon.postings(term).positions) for term in question.counts}
        self.idfs = {term: idf(count, corpus.count) for term, count in chunk_counts.items()}
        weights = {term: self.idfs[term] * question.stress(term) for term in question.counts}
        boosted = {term: weights[term] * (_TITLE_BOOST if term in question.title else 1) for term in weights}
        self.known_terms = frozenset(term for term, count in chunk_counts.items() if count)
        """Those that some chunk holds."""
        self.terms = sorted(self.known_terms, key=lambda term: (-boosted[term], term))[:_MOST_TERMS]
        """The weightiest of those. The lists and weights below have an entry for each."""
        self.postings = [lexicon.weighted_postings(term) for term in self.terms]
        self.weights = np.array([weights[term] for term in self.terms])
        self.title_weights = np.array([boosted[term] for term in self.terms])
        """The same, leaning on the query's first line."""
        self.subject_weights = self.weights * list(map(partial(_subject_share, question), self.terms, self.postings))
        """The same, leaning on the terms that name things."""
        self.chunk_scores = np.zeros(len(corpus.alive), np.float32)
        """About the BM25 of each chunk, leaning on the query's first line."""
        self.file_scores = np.zeros(len(corpus.files), np.float32)
        """The same for each file."""
        for term, found in zip(self.terms, self.postings, strict=True):
            np.add.at(self.chunk_scores, found.positions, found.chunk_bm25 * boosted[term])
            rarity = math.log1p((corpus.file_count - len(found.files) + 0.5) / (len(found.files) + 0.5))
            np.add.at(self.file_scores, found.files, found.file_bm25 * (rarity * boosted[term] / self.idfs[term]))

    def terms_in(self, chunks: range) -> set[str]:
        """The terms that some neighbouring chunks hold."""
        bounds = np.array((chunks.start, chunks.stop), np.int32)
        spans = (found.positions.searchsorted(bounds).tolist() for found in self.postings)
        return {term for term, (first, stop) in zip(self.terms, spans, strict=True) if first < stop}


def _subject_share(question: Question, term: str, postings: WeightedPostings) -> float:
    """How likely a term is to be the question's subject: more if it is spelled as code, or is in the first line."""
    share = postings.name_share + _AS_CODE if term in question.code else postings.name_share
    return _SUBJECT_TITLE_BOOST * share if term in question.title else share


def relative(scores: np.ndarray) -> Scores:
    """Scales scores to shares of the best in their row, so that weights mean the same for any query and project."""
    return scores / scores.max(axis=-1, keepdims=True, initial=1e-9)
