"""Estimates for each line near a hit how likely it is to be the one that is wanted.

The estimate places a pointer's 30 lines, and decides which of them its excerpt shows. scripts/fit_lines.py fits and
rewrites the weights, on the lines that real fixes changed.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import LineKind
from ..retrieval.corpus import Corpus, Scores
from ..retrieval.matches import Matches, relative

# fmt: off
LINE_WEIGHTS: dict[str, float] = {
    "base":         -0.70,
    "chunk":         0.74,  # the log of its chunk's chance
    "chunk_lines":  -0.93,  # the log of how many lines share that chance
    "terms":         1.32,  # how much of the query it holds
    "terms_aside":  -1.40,  # the same in a comment or a header, where they count for less
    "rare_terms":    0.75,  # it holds terms that few lines around it do
    "beside":        0.42,  # the line above or below does
    "acts":          0.17,  # it calls or assigns
    "repeated":     -0.33,  # the same text stands again nearby
    "comment":      -0.24,
    "import":       -0.63,
    "header":        0.05,  # decorators, the name and the parameters
    "branch":        0.21,
}
# fmt: on

_KINDS = [LineKind.COMMENT, LineKind.IMPORT, LineKind.HEADER, LineKind.BRANCH]
_KIND_SIGNALS = np.eye(len(LineKind))[_KINDS]
_KIND_NAMES = [kind.name.lower() for kind in _KINDS]
_LEAST_CHANCE = 0.0003
"""That of a chunk that holds too little of the query to be ranked."""


class Stretch(NamedTuple):
    """The lines of some neighbouring chunks. The other fields have an entry for each."""

    first_line: int
    texts: list[str]
    chunks: NDArray[np.intp]
    """The position of the line's chunk. A blank line between two belongs to the one above."""
    holds: NDArray[np.bool_]
    """A row for each of the query's terms: whether the line holds it."""


def load_stretch(corpus: Corpus, chunks: range, matches: Matches) -> Stretch:
    """Reads the lines of some neighbouring chunks of one file."""
    starts = corpus.start[chunks.start : chunks.stop]
    first_line = starts.item(0)
    count = corpus.end.item(chunks[-1]) - first_line + 1
    texts = [""] * count
    for position, (text,) in corpus.fetch(chunks, "text").items():
        lines, at = text.split("\n"), corpus.start.item(position) - first_line
        texts[at : at + len(lines)] = lines
    owners = chunks.start + starts.searchsorted(np.arange(first_line, first_line + count), "right") - 1
    return Stretch(first_line, texts, owners, matches.holds(chunks))


def line_signals(corpus: Corpus, stretch: Stretch, matches: Matches, chances: Mapping[int, float]) -> dict[str, Scores]:
    """Each line's signals. `chances` has those of the ranked chunks."""
    count, first_chunk = len(stretch.texts), stretch.chunks.item(0)
    first = corpus.first_line.item(first_chunk)
    kinds = corpus.line_kinds[first : first + count]
    by_kind = dict(zip(_KIND_NAMES, _KIND_SIGNALS.take(kinds, axis=1), strict=True))
    places = stretch.chunks - first_chunk
    chunk_chances = [chances.get(position, 0.0) for position in range(first_chunk, stretch.chunks.item(-1) + 1)]
    holds = stretch.holds.astype(float)
    terms = np.sqrt(matches.title_weights @ holds / matches.title_weights.sum())
    lines_with_term = np.maximum(holds.sum(axis=1), 1)
    rare_terms = relative((matches.subject_weights / np.sqrt(lines_with_term)) @ holds)
    padded = np.concatenate(([0], rare_terms, [0]))
    texts = list(map(str.strip, stretch.texts))
    copies = Counter(texts)
    return by_kind | {
        "base": np.ones(count),
        "chunk": np.log(np.add(chunk_chances, _LEAST_CHANCE))[places],
        "chunk_lines": np.log1p(np.bincount(places, kinds != int(LineKind.EMPTY)))[places],
        "terms": terms,
        "terms_aside": terms * (by_kind["comment"] + by_kind["header"]),
        "rare_terms": rare_terms,
        "beside": (padded[:-2] + padded[2:]) / 2,
        "acts": np.where(by_kind["comment"], 0.0, ["(" in text or "=" in text for text in texts]),
        "repeated": np.array([copies[text] > 1 for text in texts], float),
    }


def line_chances(signals: dict[str, Scores], weights: Mapping[str, float]) -> Scores:
    """Each line's probability of being wanted."""
    log_odds = np.array([weights[name] for name in signals]) @ np.array(list(signals.values()))
    return (1 / (1 + np.exp(-log_odds))).round(7)
