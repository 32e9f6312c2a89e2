"""The signals that come from where the query's terms occur: in a chunk, beside it, in its symbol and in its class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus, Positions, Scores
from ..matches import Matches, relative
from ..postings import IN_PATH, saturate
from .structure import class_bounds


class Occurrences(NamedTuple):
    """Where the query's terms are. Each array has a row for each term and a column for each candidate."""

    in_chunk: NDArray[np.bool_]
    in_path: NDArray[np.bool_]
    in_class: NDArray[np.bool_]
    """In the symbol around the chunk's own."""
    lines: NDArray[np.uint32]
    """The chunk's lines that hold the term, as bits."""
    symbol_bm25: Scores
    """The term's BM25 in the chunk's whole symbol, without the idf."""
    rarity_in_file: Scores
    """From 0 for a term in every chunk of the file to 1 for one in none."""


def locate(corpus: Corpus, matches: Matches, candidates: Positions) -> Occurrences:
    """Looks each term up around each candidate.

    A span of chunks is two bounds in a term's postings, so a symbol or a file costs what a chunk does.
    """
    files = corpus.file_of[candidates]
    first, chunks = corpus.file_first[files], corpus.file_chunks[files]
    symbol_start = candidates - corpus.whole_before[candidates]
    symbol_stop = candidates + corpus.whole_after[candidates] + 1
    class_start, class_stop = class_bounds(corpus, candidates)
    bounds = np.array(
        (candidates, candidates + 1, symbol_start, symbol_stop, class_start, class_stop, first, first + chunks),
        np.int32,
    )
    offsets = np.array([each.positions.searchsorted(bounds) for each in matches.postings])
    chunk_from, chunk_to, _, _, class_from, class_to, file_from, file_to = offsets.swapaxes(0, 1)
    in_chunk = chunk_to > chunk_from

    columns, lines, frequencies = [], [], []
    for postings, (own, _, symbol_from, symbol_to, *_) in zip(matches.postings, offsets, strict=True):
        columns.append(postings.columns.take(own, mode="clip"))
        lines.append(postings.lines.take(own, mode="clip"))
        frequencies.append(postings.running_sum.take(symbol_to) - postings.running_sum.take(symbol_from))
    symbol_lengths = corpus.running_length[symbol_stop] - corpus.running_length[symbol_start]
    chunks_with_term = file_to - file_from
    return Occurrences(
        in_chunk=in_chunk,
        in_path=in_chunk & (np.array(columns) & IN_PATH > 0),
        in_class=class_to > class_from,
        lines=np.where(in_chunk, lines, 0),
        symbol_bm25=saturate(np.array(frequencies), symbol_lengths / (2 * corpus.mean_length)),
        rarity_in_file=np.log((chunks + 1) / (chunks_with_term + 0.5)) / np.log(2 * chunks + 2),
    )


def signals(corpus: Corpus, matches: Matches, found: Occurrences, candidates: Positions) -> dict[str, Scores]:
    """The signals `bm25`, `neighbours`, `symbol`, `coverage`, `class` and `path`."""
    bm25 = matches.chunk_scores[candidates]
    files = corpus.file_of[candidates]
    beside = np.array((candidates - 1, candidates + 1))
    first = corpus.file_first[files]
    in_same_file = (first <= beside) & (beside < first + corpus.file_chunks[files])
    neighbours = np.where(in_same_file, matches.chunk_scores.take(beside, mode="clip"), 0).mean(axis=0)
    return {
        "bm25": relative(bm25),
        "neighbours": neighbours / bm25.max(),
        "symbol": relative(matches.subject_weights @ (found.symbol_bm25 * (0.5 + found.rarity_in_file))),
        "coverage": relative(matches.weights @ found.in_chunk) ** 2,
        "class": relative(matches.subject_weights @ found.in_class),
        "path": relative(matches.title_weights @ found.in_path),
    }
