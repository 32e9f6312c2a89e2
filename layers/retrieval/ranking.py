"""Ranks chunks for a question.

A rough score over the whole corpus picks the candidates. One weighted sum of signals then orders them; the signals
that cost most are added last, and only for the finalists.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Role
from .corpus import Corpus, File, Positions, Scores
from .crystal_order import newest_first
from .graph import Graph
from .lexical import Matches, relative
from .named import NamedTargets, find_named
from .postings import Lexicon
from .question import Question
from .signals import graph, phrases, structure, terms
from .weights import SAME_FILE_PENALTY, WEIGHTS, Style, weights_for

FINALISTS = 30
_CANDIDATES = 150
_MOST_NAMED = 30
_FIRST_OF_A_FILE = 3
_SEEDS = 8
_CALLING_SEEDS = 4
_NAMED_SEEDS = 3
_NAME_GUESSED = 0.6
_MOSTLY_PROSE = 0.75
_PROSE = int(Role.PROSE)
_ROUGH_PRIOR = np.array([{Role.SOURCE: 1.0, Role.PROSE: 0.7}.get(role, 0.5) for role in Role], np.float32)


class Ranking(NamedTuple):
    style: Style
    positions: list[int]
    """Best first."""
    scores: list[float]
    signals: Callable[[], dict[str, Scores]]
    """In the same order. Only a fit needs them."""
    idfs: dict[str, float]
    """The query's terms, and how telling each is."""
    terms: list[str]
    holds: NDArray[np.bool_]
    """For each of `terms` and each position, whether the one is in the other."""
    unknown_name: bool
    """The query is one name, and no file holds it."""
    first_is_named: bool = False
    """The query names the first position's symbol or file."""

    def held(self, position: int) -> set[str]:
        return set(compress(self.terms, self.holds[:, self.positions.index(position)].tolist()))


class Searcher:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.lexicon = Lexicon(corpus)
        self.graph = Graph(corpus)
        self.weights: Mapping[str, Sequence[float]] = WEIGHTS
        self.finalists = FINALISTS
        """The scripts that fit and test the weights set these two."""

    def rank(self, question: Question, visible: NDArray[np.bool_], in_play: Sequence[File] = ()) -> Ranking:
        corpus = self.corpus
        matches = Matches(corpus, self.lexicon, question)
        matching = ((matches.text > 0) & visible).nonzero()[0]
        named = find_named(corpus, question)
        unknown = False
        if question.kind == "symbol" and not self._is_placed(question, named, visible):
            matching, unknown = self._holding_name(question, matching, visible)
        if not len(matching):
            return Ranking(question.kind, [], [], dict, matches.idfs, [], np.zeros((0, 0), bool), unknown)
        candidates = self._candidates(question, matches, named, matching, in_play)
        files = corpus.file_of[candidates]
        is_prose = np.count_nonzero(corpus.file_role[files] == _PROSE) > _MOSTLY_PROSE * len(files)
        style = "prose" if is_prose and question.kind != "symbol" else question.kind
        weights = weights_for(style, self.weights)
        signals, held, in_name = terms.gather(corpus, self.lexicon, question, matches, named, candidates)
        signals |= structure.signals(corpus, question, named, candidates)
        signals["in_play"] = structure.looked_up({file.number: 1.0 for file in in_play}, files.tolist())
        scores = _summed(signals, weights)
        guess = _NAME_GUESSED * weights["name"] * in_name  # stands in for that signal until the final
        signals |= (spread := self._spread(candidates, scores + guess, signals))
        scores += _summed(spread, weights)
        finalists = np.sort(corpus.best(candidates, _spaced((scores + guess).round(5), files, style), self.finalists))
        kept, listed = candidates.searchsorted(finalists), finalists.tolist()
        late = phrases.signals(corpus, question, matches, listed)
        scores = (scores[kept] + _summed(late, weights)).round(5)
        values = newest_first(list(map(corpus.file, listed)), scores, matches.weights @ held[:, kept]).tolist()
        order = sorted(range(len(listed)), key=lambda at: (-values[at], corpus.place(listed[at])))
        positions, values, kept = [listed[at] for at in order], [values[at] for at in order], kept[order]

        def ordered() -> dict[str, Scores]:
            return {name: row[kept] for name, row in signals.items()} | {name: row[order] for name, row in late.items()}

        is_named = positions[0] in named.symbols or corpus.file(positions[0]).number in named.files
        holds = held[:, kept]
        return Ranking(style, positions, values, ordered, matches.idfs, matches.terms, holds, unknown, is_named)

    def _is_placed(self, question: Question, named: NamedTargets, visible: NDArray[np.bool_]) -> bool:
        """Whether a name means a visible file, or a visible definition behind a qualifier that may be the asker's."""
        corpus = self.corpus
        members = {each.parts[-1] for each in question.references if len(each.parts) > 1}
        files = (corpus.files[number] for number in named.files)
        return any(visible[file.first : file.first + file.stored.chunks].any() for file in files) or any(
            visible[position] and corpus.name(position) in members for position in named.symbols
        )

    def _holding_name(
        self, question: Question, matching: Positions, visible: NDArray[np.bool_]
    ) -> tuple[Positions, bool]:
        """The chunks that hold a name whole, and whether it is unknown. Then they are those with all its words."""
        holding = {term: self.lexicon.postings(term).positions for term in question.counts}
        unknown = {term for term in question.code & holding.keys() if not visible[holding[term]].any()}
        if unknown or len(question.code) == 1:  # the method of `Class.method` need not hold both
            for term in holding.keys() - unknown if unknown else question.code & holding.keys():
                matching = np.intersect1d(matching, holding[term], assume_unique=True)
        return matching, bool(unknown)

    def _candidates(
        self, question: Question, matches: Matches, named: NamedTargets, matching: Positions, in_play: Sequence[File]
    ) -> Positions:
        """The best by the rough score, the definitions that the query names, and the best of each file in play."""
        corpus = self.corpus
        by_file = 0.7 * relative(matches.file) + _ROUGH_PRIOR[structure.roles(corpus, question)]
        for number, strength in named.files.items():
            by_file[number] += 0.3 * strength
        rough = relative(matches.text[matching]) + by_file[corpus.file_of[matching]]
        chosen = [corpus.best(matching, rough, _CANDIDATES)]
        if named.symbols:
            called = np.fromiter(named.symbols, np.intp)
            at = matching.searchsorted(called).clip(max=len(matching) - 1)
            held = matching[at] == called
            strengths = np.fromiter(named.symbols.values(), float) + rough[at]
            chosen.append(corpus.best(called[held], strengths[held], _MOST_NAMED))
        for file in in_play:
            first, last = matching.searchsorted([file.first, file.first + file.stored.chunks])
            if first < last:
                chosen.append(matching[[first + rough[first:last].argmax()]])
        return np.array(sorted(set(np.concatenate(chosen).tolist())), np.intp)

    def _spread(self, candidates: Positions, scores: Scores, signals: dict[str, Scores]) -> dict[str, Scores]:
        """The walk starts from the best hits so far, the symbols that the query names and the files in play."""
        corpus = self.corpus

        def leading(among: NDArray[np.bool_] | slice, count: int) -> list[tuple[int, float]]:
            best = corpus.best(candidates[among], scores[among].round(5), count)
            found = zip(best.tolist(), scores[candidates.searchsorted(best)].round(5).tolist(), strict=True)
            return sorted(found, key=lambda each: (-each[1], corpus.place(each[0])))

        best = leading(slice(None), _SEEDS)
        seeds = {position: math.exp((score - best[0][1]) / 2) for position, score in best}
        calling = dict(islice(seeds.items(), _CALLING_SEEDS))
        for among in (signals["named"] > 0.3, signals["in_play"] > 0):
            if among.any():
                calling |= {position: max(seeds.get(position, 0), 0.7) for position, _ in leading(among, _NAMED_SEEDS)}
        return {
            "pagerank": graph.pagerank(corpus, self.graph, calling, candidates),
            "siblings": graph.siblings(corpus, seeds, candidates),
        }


def _spaced(scores: Scores, files: Positions, style: Style) -> Scores:
    """Lowers all but the best few of each file as a first pointer there would, so one file cannot fill the final."""
    order = np.lexsort((-scores, files))
    ordered = files[order]
    behind = np.empty(len(order))
    behind[order] = np.arange(len(order)) - ordered.searchsorted(ordered)
    return scores - SAME_FILE_PENALTY[style] * (behind >= _FIRST_OF_A_FILE)


def _summed(signals: dict[str, Scores], weights: dict[str, float]) -> Scores:
    return np.array([weights[name] for name in signals]) @ np.array(list(signals.values()))
