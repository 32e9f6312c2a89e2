"""Ranks chunks for a question: a cheap score picks the candidates, then one weighted sum of signals orders them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.schema import Role
from . import structural
from .corpus import Corpus, File, Positions, Scores
from .graph import Graph
from .lexical import Matches, relative
from .named import Named, find_named
from .pagerank import spread
from .postings import Lexicon
from .question import STOP_WORDS, Question
from .threads import newest_first
from .weights import weights_for

_CANDIDATES = 100
_BEST_FILES = 12
_MOST_NAMED = 40
_SEEDS = 8
_MOST_REACHED = 20
_COMMON_CHUNKS = 200
_HUB_MENTIONS = 20
_ROUGH_PRIOR = np.array([0.0 if role == Role.SOURCE else -0.3 if role == Role.PROSE else -0.5 for role in Role])


class Ranking(NamedTuple):
    positions: list[int]
    """Best first."""
    scores: list[float]
    signals: dict[str, Scores]
    """In the same order."""
    idfs: dict[str, float]
    """The query's terms, and how telling each is."""
    terms: list[str]
    holds: NDArray[np.bool_]
    """For each of `terms` and each position, whether the one is in the other."""

    def held(self, position: int) -> set[str]:
        return set(compress(self.terms, self.holds[:, self.positions.index(position)].tolist()))


class Searcher:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.lexicon = Lexicon(corpus)
        self.graph = Graph(corpus)

    def common_terms(self) -> list[str]:
        """The terms worth fetching before anyone asks: each would cost a query milliseconds."""
        found = (term for source in self.corpus.sources for term in source.reader.common_terms(_COMMON_CHUNKS))
        return [term for term in found if term not in STOP_WORDS]

    def rank(self, question: Question, visible: NDArray[np.bool_], in_play: Sequence[File] = ()) -> Ranking:
        corpus = self.corpus
        matches = Matches(corpus, self.lexicon, question)
        named = find_named(corpus, question)
        matching = ((matches.text > 0) & visible).nonzero()[0]
        if not len(matching):
            return Ranking([], [], {}, matches.idfs, [], np.zeros((0, 0), bool))
        rough = self._rough(question, matches, named, matching)
        called = np.array([position for position in named.symbols if visible[position]], np.intp)
        called = corpus.best(called, np.array([named.symbols[each] for each in called.tolist()]), _MOST_NAMED)
        reached = self._reached(self._seeds(matching, rough, in_play), visible)
        linked = corpus.best(
            np.fromiter(reached, np.intp), np.fromiter(reached.values(), float).round(9), _MOST_REACHED
        )
        chosen = [corpus.best(matching, rough, _CANDIDATES), self._best_of_files(matching, rough), called, linked]
        candidates = np.unique(np.concatenate(chosen))
        listed = candidates.tolist()
        signals = matches.signals(candidates) | structural.signals(corpus, question, named, candidates)
        bodies = corpus.fetch(listed, "body")
        signals["phrase"] = matches.phrases([bodies[position][0] for position in listed])
        signals["pagerank"] = np.sqrt(relative(np.array([reached.get(position, 0.0) for position in listed])))
        signals["in_play"] = np.isin(corpus.file_of[candidates], [file.number for file in in_play]).astype(float)
        weights = weights_for(question.kind)
        table = np.array(list(signals.values()))
        scores = (np.array([weights.get(name, 0) for name in signals]) @ table).round(5)
        scores = newest_first([corpus.file(position) for position in listed], scores, signals["coverage"])
        values = scores.tolist()
        order = sorted(range(len(listed)), key=lambda at: (-values[at], corpus.place(listed[at])))
        ordered = dict(zip(signals, table[:, order], strict=True))
        terms, holds = [term.text for term in matches.terms], matches.held[:, order]
        return Ranking(candidates[order].tolist(), scores[order].tolist(), ordered, matches.idfs, terms, holds)

    def _rough(self, question: Question, matches: Matches, named: Named, matching: Positions) -> Scores:
        by_file = 0.7 * relative(matches.file) + _ROUGH_PRIOR[structural.roles(self.corpus, question)]
        for number, strength in named.files.items():
            by_file[number] += 0.3 * strength
        text = relative(matches.text[matching])
        if matches.title is not matches.text:
            text = 0.6 * text + 0.4 * relative(matches.title[matching])
        rough = text + by_file[self.corpus.file_of[matching]]
        if named.symbols:
            positions = np.fromiter(named.symbols, np.intp)
            at = matching.searchsorted(positions).clip(max=len(matching) - 1)
            held = matching[at] == positions
            rough[at[held]] += 0.4 * np.fromiter(named.symbols.values(), float)[held]
        return rough.round(9)

    def _best_of_files(self, matching: Positions, rough: Scores) -> Positions:
        """The best chunk of each of the best files, so that one large file cannot take every candidate's place."""
        wide = self.corpus.best(matching, rough, 5 * _CANDIDATES)
        wide.sort()
        scores = rough[matching.searchsorted(wide)]
        order = np.argsort(-scores, kind="stable")
        leaders = order[np.unique(self.corpus.file_of[wide[order]], return_index=True)[1]]
        return self.corpus.best(wide[leaders], scores[leaders], _BEST_FILES)

    def _seeds(self, matching: Positions, rough: Scores, in_play: Sequence[File]) -> dict[int, float]:
        """The best hits, named symbols among them, and the best hit in each file in play."""
        best = np.sort(self.corpus.best(matching, rough, _SEEDS))
        scores = rough[matching.searchsorted(best)]
        seeds = dict(zip(best.tolist(), np.exp(3 * (scores - scores.max())).tolist(), strict=True))
        for file in in_play:
            first, last = matching.searchsorted([file.first, file.first + file.stored.chunks])
            if first < last:
                seeds[int(matching[first + rough[first:last].argmax()])] = 1.0
        return seeds

    def _reached(self, seeds: dict[int, float], visible: NDArray[np.bool_]) -> dict[int, float]:
        names: dict[int, str] = {}

        def neighbours(positions: list[int]) -> dict[int, dict[int, float]]:
            found: dict[int, dict[int, float]] = {}
            for position, edges in self.graph.edges(positions).items():
                found[position] = weights = defaultdict(float)
                for edge in edges:
                    if visible[edge.target]:
                        weights[edge.target] = max(weights[edge.target], edge.certainty)
                        names[edge.target] = edge.name
            return found

        reached = spread(seeds, neighbours, width=len(seeds), order=self.corpus.place)
        leading = sorted(reached, key=lambda each: (-round(reached[each], 9), self.corpus.place(each)))[:_MOST_REACHED]
        # What everything calls says little about this question.
        return {
            each: reached[each] / math.sqrt(1 + len(self.graph.mentioning(names[each])) / _HUB_MENTIONS)
            for each in leading
        }
