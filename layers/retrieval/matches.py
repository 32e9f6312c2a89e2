"""Finds what matches a question: by its terms, which give each chunk and file its BM25, and by the names it spells."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import FIELD_MARK, SEARCHED_COLUMNS
from .corpus import CLASS, SOURCE, Corpus, File, Scores
from .postings import Positions, idf
from .question import CodeReference, Question

_K1, _B = 1.2, 0.75
IN_PATH, _IN_BODY = (1 << SEARCHED_COLUMNS.index(column) for column in ("path", "body"))

_MOST_TERMS = 32
_AFTER_TITLE = 1 / 3
"""What a term counts for that the query's first line lacks."""
_SUBJECT_TITLE_BOOST = 2.0
_AS_CODE = 0.5

_MOST_DEFINERS, _MOST_DEFINITIONS = 40, 100
_MOST_MODULES = 50
_NAMED_AFTER_TITLE = 0.5
_OTHER_CASE = 0.6
_BESIDE_A_CLASS = 0.3


class Matches:
    """A query's terms, with the two scores that are cheap enough to work out for the whole corpus."""

    def __init__(self, corpus: Corpus, question: Question) -> None:
        self._corpus, lexicon, title = corpus, corpus.lexicon, question.title
        counts = lexicon.counts(question.counts)
        self.idfs = dict(zip(question.counts, idf(np.array(counts), lexicon.chunk_count).tolist(), strict=True))
        weights = {term: self.idfs[term] * question.stresses[term] for term in compress(question.counts, counts)}
        leaning = {term: weight if term in title else weight * _AFTER_TITLE for term, weight in weights.items()}
        self.known_terms = frozenset(weights)
        """Those that some chunk holds."""
        self.terms = sorted(sorted(weights), key=leaning.__getitem__, reverse=True)[:_MOST_TERMS]
        """The weightiest of those. The weights below have an entry for each."""
        self.weights = np.array([weights[term] for term in self.terms])
        self.title_weights = np.array([leaning[term] for term in self.terms])
        """The same, leaning on the query's first line."""
        self.postings = owners, positions, stored = lexicon.postings(*self.terms)
        self._pairs = owners << 32
        self._pairs |= positions
        self._term_rows = np.arange(len(self.terms))[:, None] << 32
        self._files = corpus.file_of.take(positions)
        self.running_frequency = np.zeros(len(stored) + 1, np.intp)
        """The summed frequency of the postings before each."""
        stored["frequency"].cumsum(out=self.running_frequency[1:])

        self._bounds = bounds = owners.searchsorted(np.arange(len(self.terms) + 1))
        """Where each term's postings begin, and where the last one's end."""
        sizes = bounds[1:] - bounds[:-1]
        scores = self.title_weights.repeat(sizes)
        scores *= saturate(stored["frequency"].astype(np.float32), corpus.length.take(positions), corpus.mean_length)
        self.chunk_scores = np.bincount(positions, scores, len(corpus.alive))
        """The BM25 of each chunk, leaning on the query's first line."""
        self.file_scores = self._file_scores([leaning[term] / self.idfs[term] for term in self.terms])
        """The same for each file."""

        # A project uses its own subjects in names and paths.
        in_names = (stored["columns"] != _IN_BODY).nonzero()[0].searchsorted(bounds)
        shares = np.sqrt((in_names[1:] - in_names[:-1] + 0.3) / (sizes + 2))
        shares += [_AS_CODE * (term in question.code) for term in self.terms]
        boosts = [_SUBJECT_TITLE_BOOST if term in title else 1 for term in self.terms]
        self.subject_weights = self.weights * shares * boosts
        """Like `weights`, but leaning on the terms that name things."""

    def terms_in(self, chunks: range) -> set[str]:
        """The terms that some neighbouring chunks hold."""
        return {term for term, (first, stop) in zip(self.terms, self._spans(chunks), strict=True) if first < stop}

    def files_with_in_path(self, term: str) -> set[int]:
        """The numbers of the files whose paths hold one of the terms."""
        at = self.terms.index(term)
        own = slice(*self._bounds[at : at + 2])
        return set(self._files[own][self.postings.stored["columns"][own] & IN_PATH > 0].tolist())

    def places(self, positions: Positions) -> Positions:
        """For each term, where its postings reach each of some positions. Two of those bound a run of chunks."""
        return self._pairs.searchsorted(self._term_rows + positions)

    def holds(self, chunks: range) -> NDArray[np.bool_]:
        """For each term, and each line from the first of some neighbouring chunks to the last: whether it is there."""
        corpus, (owners, positions, stored) = self._corpus, self.postings
        inside = np.array([at for span in self._spans(chunks) for at in range(*span)], int)
        first_line = corpus.start.item(chunks[0])
        found, lines = line_bits(stored["lines"][inside]).nonzero()
        inside = inside.take(found)
        holds = np.zeros((len(self.terms), corpus.end.item(chunks[-1]) - first_line + 1), bool)
        holds[owners.take(inside), corpus.start[positions.take(inside)] - first_line + lines] = True
        return holds

    def _spans(self, chunks: range) -> list[list[int]]:
        """Where each term's postings in some chunks begin and end."""
        return self.places(np.array((chunks.start, chunks.stop))).tolist()

    def _file_scores(self, stresses: list[float]) -> Scores:
        corpus, files, bounds = self._corpus, self._files, self._bounds
        is_edge = np.empty(len(files) + 1, bool)
        np.not_equal(files[1:], files[:-1], out=is_edge[1:-1])
        is_edge[bounds] = True
        edges = is_edge.nonzero()[0]  # between two lie the postings of one term in one file
        files, totals, firsts = files.take(edges[:-1]), self.running_frequency.take(edges), edges.searchsorted(bounds)
        holding, frequencies = firsts[1:] - firsts[:-1], (totals[1:] - totals[:-1]).astype(np.float32)
        scores = (np.log1p((corpus.file_count - holding + 0.5) / (holding + 0.5)) * stresses).repeat(holding)
        scores *= saturate(frequencies, corpus.file_length.take(files), corpus.mean_file_length)
        return np.bincount(files, scores, len(corpus.files)).astype(float, copy=False)


@dataclass(slots=True)
class NamedTargets:
    """The chunks and files that a query names, each with a strength.

    Each strength is at most 1, and less where the name could mean several things.
    """

    symbols: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """Chunks that define a name which the query spells as code."""
    outside_source: set[int] = field(default_factory=set)
    """Those among them that the first line names and no source file defines, such as a test."""
    files: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """The numbers of the files that the query names."""


def find_named(corpus: Corpus, question: Question) -> NamedTargets:
    """Looks up each name and path that the question spells as code."""
    named = NamedTargets()
    for reference in question.references:
        strength = 1.0 if reference.in_title else _NAMED_AFTER_TITLE
        if len(reference.parts) > 1 or question.kind == "symbol":
            _add_files(corpus, reference, strength, named)
        for at in range(max(len(reference.parts) - 2, 0), len(reference.parts)):
            share = 1.0 if at == len(reference.parts) - 1 else 0.5
            _add_symbols(corpus, reference, at, strength * share, named)
    return named


def saturate(frequencies: np.ndarray, lengths: np.ndarray, mean_length: float) -> np.ndarray:
    """BM25's term-frequency part: repeats count for less and less, and for less in a long text."""
    return frequencies * (_K1 + 1) / (frequencies + _K1 * (1 - _B) + _K1 * _B / mean_length * lengths)


def line_bits(lines: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Spreads sets of lines out along a new last axis, as 32 zeros and ones."""
    return np.unpackbits(lines.astype("<u4").view(np.uint8), bitorder="little").reshape(*lines.shape, 32)


def relative(scores: np.ndarray) -> Scores:
    """Scales scores to shares of the best in their row, so that weights mean the same for any query and project."""
    return scores / np.maximum.reduce(scores, axis=-1, keepdims=True, initial=1e-9)


def shared_ending(first: list[str], second: list[str]) -> int:
    """How many items two lists have in common at their ends."""
    count = 0
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one != other:
            break
        count += 1
    return count


def _add_symbols(corpus: Corpus, reference: CodeReference, at: int, strength: float, named: NamedTargets) -> None:
    """Adds the definitions of one part of a reference."""
    written = reference.parts[at]
    qualifier = reference.parts[at - 1].lower() if at else ""
    for name in corpus.spellings(written) if reference.in_title else [written]:  # a report's body pastes its names
        weight = strength * (1.0 if name == written else _OTHER_CASE)
        definitions = _few_definitions(corpus, name)
        if definitions is None:
            continue
        places = _qualified_definitions(corpus, name, qualifier, definitions) if qualifier else []
        if not places and len(definitions) <= _MOST_DEFINERS:
            places = [position for positions in definitions.values() for position in positions]
        classes = [position for position in places if _is_class(corpus, position, name)]
        shares = {position: 1.0 if not classes or position in classes else _BESIDE_A_CLASS for position in places}
        rivals = sum(share**2 for position, share in shares.items() if corpus.file(position).stored.role == SOURCE)
        if weight == 1 and not rivals:
            named.outside_source.update(places)
        for position, share in shares.items():
            named.symbols[position] = max(named.symbols[position], weight * share / math.sqrt(max(rivals, 1)))


def _is_class(corpus: Corpus, position: int, name: str) -> bool:
    """A name that is both a class's and its constructors' means the class."""
    return bool(corpus.marks.item(position) & CLASS) and corpus.name(position) == name


def _few_definitions(corpus: Corpus, name: str) -> dict[File, list[int]] | None:
    """The definitions of a name, or else of such a field. Empty if they are too many to read; None if there is none."""
    for stored in (name, FIELD_MARK + name):
        if count := corpus.count_definitions(stored):
            return corpus.definitions(stored) if count <= _MOST_DEFINITIONS else {}
    return None


def _qualified_definitions(corpus: Corpus, name: str, qualifier: str, definitions: dict[File, list[int]]) -> list[int]:
    """The definitions of `name` in a class or a module called `qualifier`. A common name is sought by its class."""
    modules = corpus.modules(qualifier) if len(corpus.modules(qualifier)) <= _MOST_DEFINERS else []
    if not definitions:
        owners = [file for spelling in corpus.spellings(qualifier) for file in _few_definitions(corpus, spelling) or ()]
        definitions = {file: file.defines.get(name, []) for file in owners + modules}
    suffix = f".{qualifier}.{name}".lower()
    places = [position for positions in definitions.values() for position in positions]
    members = [position for position in places if f".{corpus.symbol(position)}".lower().endswith(suffix)]
    return members or [position for file in modules for position in definitions.get(file, ())]


def _add_files(corpus: Corpus, reference: CodeReference, strength: float, named: NamedTargets) -> None:
    """Adds the files that a reference names.

    `a/b/c.py`, `a.b.c` and `a.b.c.Symbol` all name the module `c`: the longer the match, the surer.
    """
    parts = [part.lower() for part in reference.parts]
    best: list[File] = []
    longest = 0
    for end in range(len(parts), max(len(parts) - 3, 0), -1):
        files = corpus.modules(*parts[max(end - 2, 0) : end]) or corpus.modules(parts[end - 1])
        if len(files) > _MOST_MODULES:
            continue
        for file in files:
            length = shared_ending(file.module, parts[:end])
            if end < len(parts) and file.path.lower().endswith(f".{parts[end]}"):  # the extension matches too
                length += 1
            if length > longest:
                best, longest = [], length
            if length == longest:
                best.append(file)
    if longest > 1 or len(parts) == 1:
        for file in best:
            named.files[file.number] = max(named.files[file.number], strength / len(best))
