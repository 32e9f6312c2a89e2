"""Ranks chunks for a question.

BM25 of each chunk and of its file picks the candidates; the definitions that the query names join them, and so does
the best chunk of each file in play. One weighted sum of signals then orders them. No model is used, and ties go by path
and line, so the same index and question give the same order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Role
from . import signals
from .corpus import PROSE, Corpus, File, Positions, Scores
from .graph import Graph
from .matches import Matches, NamedTargets, find_named, relative
from .question import Question
from .superseded import newest_first, successors_first
from .weights import WEIGHTS, Style, weights_for

_CANDIDATES = 150
_MOST_NAMED = 30
_SEEDS = 8
_CALLING_SEEDS = 4
_NAMED_SEEDS = 3
_FILE_SHARE, _NAMED_FILE_SHARE = 0.7, 0.3
"""What its file's match, and its file being named, add to a chunk's rough score."""
_SURELY_NAMED = 0.3
_NAMED_SEED_WEIGHT = 0.7
_MOSTLY_PROSE = 0.75
_ROUGH_PRIOR = np.array([{Role.SOURCE: 1.0, Role.PROSE: 0.7}.get(role, 0.5) for role in Role], np.float32)


@dataclass(frozen=True)
class Ranking:
    """The candidates for a question in order."""

    style: Style
    scores: dict[int, float]
    """By position, best first."""
    matches: Matches
    unknown_name: bool
    """The query is one name, and no file holds it."""
    first_is_named: bool = False
    """The query names the first position's symbol or file."""

    @cached_property
    def chances(self) -> dict[int, float]:
        """For each position, best first, the probability that it is the answer if any of them is."""
        scores = np.fromiter(self.scores.values(), float)
        odds = np.exp(scores - scores[:1])
        return dict(zip(self.scores, (odds / odds.sum()).round(7).tolist(), strict=True))


class Hints(NamedTuple):
    """What is known of the project's likely files apart from the query, by their paths."""

    in_play: Sequence[str] = ()
    """Those that are being worked on."""
    past_changes: Mapping[str, float] = {}
    """Those that commits like the query changed, each with its credit."""


NO_HINTS = Hints()


class Candidates(NamedTuple):
    """The chunks that may answer a question, in the order of the corpus, with their signals and scores."""

    style: Style
    positions: Positions
    signals: dict[str, np.ndarray]
    scores: Scores
    coverage: Scores
    """The summed weight of the query's terms that each holds."""


class Searcher:
    """Ranks a corpus for questions."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._graph = Graph(corpus)
        self.weights: Mapping[str, Sequence[float]] = WEIGHTS
        """The scripts that fit and test the weights set this."""

    @property
    def graph(self) -> Graph:
        """The ties among the corpus's chunks and files, as it is now."""
        self._graph.imports.catch_up()
        return self._graph

    def rank(self, question: Question, visible: NDArray[np.bool_], hints: Hints = NO_HINTS) -> Ranking:
        """Ranks the visible chunks."""
        corpus = self.corpus
        matches = Matches(corpus, question)
        named = find_named(corpus, question)
        matching, unknown_name = self.matching(question, matches, named, visible)
        if not len(matching):
            return Ranking(question.kind, {}, matches, unknown_name)
        found = self.scored(question, matches, named, matching, hints)
        scores = newest_first(corpus, found.positions, found.scores.round(5), found.coverage)
        order = corpus.order(found.positions, scores)
        positions = found.positions[order].tolist()
        first_is_named = positions[0] in named.symbols or corpus.file_of.item(positions[0]) in named.files
        ranked = dict(zip(positions, scores[order].tolist(), strict=True))
        ranked = successors_first(corpus, ranked, visible, keeps_first=first_is_named and found.style == "symbol")
        return Ranking(found.style, ranked, matches, unknown_name, first_is_named)

    def matching(
        self, question: Question, matches: Matches, named: NamedTargets, visible: NDArray[np.bool_]
    ) -> tuple[Positions, bool]:
        """The visible chunks that match at all, and whether the query is one name that no file holds."""
        matching = ((matches.chunk_scores > 0) & visible).nonzero()[0]
        if question.kind == "symbol" and not self._names_something_visible(question, named, visible):
            return self._narrow_to_name(question, matching, visible)
        return matching, False

    def scored(
        self, question: Question, matches: Matches, named: NamedTargets, matching: Positions, hints: Hints
    ) -> Candidates:
        """Picks the candidates among the matching chunks, and scores each."""
        corpus, files = self.corpus, self.corpus.sources[0].files
        in_play = [files[path] for path in hints.in_play if path in files]
        credits = {files[path].number: credit for path, credit in hints.past_changes.items() if path in files}
        area = signals.in_area(corpus, question, matches)
        candidates = self._candidates(question, matches, named, matching, in_play, area)
        rows = signals.Rows(corpus, candidates)
        is_prose = np.count_nonzero(corpus.file_role[rows.files] == PROSE) > _MOSTLY_PROSE * len(candidates)
        style = "prose" if is_prose and question.kind != "symbol" else question.kind
        weights = weights_for(style, self.weights)
        values, coverage = signals.of_terms(corpus, question, matches, rows)
        values |= signals.of_chunks(corpus, rows) | signals.of_references(corpus, named, rows)
        values |= signals.of_names(corpus, question, rows) | signals.of_roles(corpus, question, named, rows)
        values["matched_code"] = values["code_size"] * values["bm25"]
        values["area"] = area.take(rows.files)
        values["in_play"] = signals.values_at({file.number: 1.0 for file in in_play}, rows.files)
        values["past_changes"] = np.sqrt(relative(signals.values_at(credits, rows.files)))
        scores = _weighted_sum(values, weights)
        spread = self._graph_signals(rows, scores, values)
        return Candidates(style, candidates, values | spread, scores + _weighted_sum(spread, weights), coverage)

    def _names_something_visible(self, question: Question, named: NamedTargets, visible: NDArray[np.bool_]) -> bool:
        """Whether a name means a visible file, or a visible definition behind a qualifier that may be the asker's."""
        corpus = self.corpus
        files = (corpus.files[number] for number in named.files)
        if any(visible[file.first : file.positions.stop].any() for file in files):
            return True
        members = {reference.parts[-1] for reference in question.references if len(reference.parts) > 1}
        return any(visible[position] and corpus.name(position) in members for position in named.symbols)

    def _narrow_to_name(
        self, question: Question, matching: Positions, visible: NDArray[np.bool_]
    ) -> tuple[Positions, bool]:
        """The chunks that hold a name whole, and whether it is unknown. Then they are those with all its words."""
        chunks_with = {term: self.corpus.lexicon.postings(term).positions for term in question.counts}
        code_terms = question.code & chunks_with.keys()
        unknown = {term for term in code_terms if not visible[chunks_with[term]].any()}
        if unknown:
            required = chunks_with.keys() - unknown
        elif len(question.code) == 1:
            required = code_terms
        else:  # the method of `Class.method` need not hold both
            required = ()
        for term in required:
            matching = np.intersect1d(matching, chunks_with[term], assume_unique=True)
        return matching, bool(unknown)

    def _candidates(
        self,
        question: Question,
        matches: Matches,
        named: NamedTargets,
        matching: Positions,
        in_play: Sequence[File],
        area: Scores,
    ) -> Positions:
        """The best by the rough score, the definitions that the query names, and the best of each file in play."""
        corpus = self.corpus
        by_file = _FILE_SHARE * relative(matches.file_scores) + _ROUGH_PRIOR[signals.roles(corpus, question)]
        by_file += _NAMED_FILE_SHARE * area
        for number, strength in named.files.items():
            by_file[number] += _NAMED_FILE_SHARE * strength
        rough = relative(matches.chunk_scores.take(matching))
        rough += by_file.take(corpus.file_of.take(matching))
        chosen = [corpus.best(matching, rough, _CANDIDATES)]
        if named.symbols:
            definitions = np.fromiter(named.symbols, np.intp)
            at = matching[:-1].searchsorted(definitions)
            is_matching = matching[at] == definitions
            strengths = np.fromiter(named.symbols.values(), float) + rough[at]
            chosen.append(corpus.best(definitions[is_matching], strengths[is_matching], _MOST_NAMED))
        for file in in_play:
            first, last = matching.searchsorted([file.first, file.positions.stop])
            if first < last:
                chosen.append(matching[[first + rough[first:last].argmax()]])
        return np.array(sorted(set(np.concatenate(chosen).tolist())), np.intp)

    def _graph_signals(self, rows: signals.Rows, scores: Scores, values: signals.Signals) -> signals.Signals:
        """The signals that spread from the best hits so far, the symbols named and the files in play."""
        scores = scores.round(5)
        order = self.corpus.order(rows.positions, scores)
        best = order[:_SEEDS]
        seeds = dict(zip(best.tolist(), np.exp((scores[best] - scores[best[0]]) / 2).tolist(), strict=True))
        walk_seeds = dict(islice(seeds.items(), _CALLING_SEEDS))
        for among in (values["named"] > _SURELY_NAMED, values["in_play"] > 0):
            for at in order[among[order]][:_NAMED_SEEDS].tolist():
                walk_seeds[at] = max(seeds.get(at, 0), _NAMED_SEED_WEIGHT)
        return {
            "pagerank": signals.pagerank(self.corpus, self.graph, walk_seeds, rows),
            "siblings": signals.siblings(seeds, rows),
        }


def _weighted_sum(values: signals.Signals, weights: dict[str, float]) -> Scores:
    return np.array([weights[name] for name in values]) @ np.array(list(values.values()))
