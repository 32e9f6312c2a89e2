"""The signals that come from where the query's terms occur: in a chunk, its symbol and its file."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus, Positions, Scores
from ..named import NamedTargets
from ..postings import IN_NAME, IN_PATH, Lexicon, Matches, relative, saturate
from ..question import Question
from .structure import values_at

_AS_CODE = 0.5
_LONG_FILE = 0.2
_NAMED_FILE = 2.0


class Evidence(NamedTuple):
    """What the query's terms say about each candidate."""

    signals: dict[str, Scores]
    has_term: NDArray[np.bool_]
    """For each term and candidate, whether the one is in the other."""
    in_name: Scores
    """How much of the query is in the names that each candidate defines."""


def gather(
    corpus: Corpus, lexicon: Lexicon, question: Question, matches: Matches, named: NamedTargets, candidates: Positions
) -> Evidence:
    """Works out the signals `subject`, `coverage` and `path` for each candidate.

    A span of chunks is two bounds in a term's running sum, so a symbol or a file costs what a chunk does.
    """
    files = corpus.file_of[candidates]
    first, chunks = corpus.file_first[files], corpus.file_chunks[files]
    symbol_start = candidates - corpus.whole_before[candidates]
    symbol_stop = candidates + corpus.whole_after[candidates] + 1
    bounds = np.array((candidates, candidates + 1, symbol_start, symbol_stop, first, first + chunks), np.int32)

    # From here on, an array has a row for each term and a column for each candidate.
    postings = [lexicon.weighted_postings(term) for term in matches.terms]
    offsets = np.array([each.positions.searchsorted(bounds) for each in postings])
    chunk_from, chunk_to, _, _, file_from, file_to = offsets.swapaxes(0, 1)
    has_term = chunk_to > chunk_from
    in_file = file_to - file_from
    next_columns = [each.columns.take(row, mode="clip") for each, row in zip(postings, chunk_from, strict=True)]
    columns = np.where(has_term, next_columns, 0)
    sums = np.array([each.running_sum.take(row[2:4]) for each, row in zip(postings, offsets, strict=True)])
    lengths = corpus.running_length[symbol_stop] - corpus.running_length[symbol_start]
    in_symbol = saturate(sums[:, 1] - sums[:, 0], lengths / (2 * corpus.mean_length))
    rare_in_file = 0.5 + (1 - in_file / (chunks + 1)) ** 2

    weights = matches.weights
    emphasis = [_emphasis(question, term, each.name_share) for term, each in zip(matches.terms, postings, strict=True)]
    rows = (
        (weights * emphasis) @ (in_symbol * rare_in_file),
        weights @ has_term,
        weights @ (in_file > 0),
        weights @ ((columns & IN_PATH) > 0),
        weights @ ((columns & IN_NAME) > 0),
    )
    symbol, coverage, file_coverage, path, in_name = relative(np.array(rows))
    file_size = np.log1p(corpus.file_length[files] / corpus.mean_file_length)
    signals = {
        "subject": symbol + file_coverage - _LONG_FILE * file_size,
        "coverage": coverage**2,
        "path": path + _NAMED_FILE * values_at(named.files, files.tolist()),
    }
    return Evidence(signals, has_term, in_name)


def _emphasis(question: Question, term: str, name_share: float) -> float:
    """How likely a term is to be the question's subject: more if it is spelled as code, double in the first line."""
    emphasis = name_share + _AS_CODE if term in question.code else name_share
    return 2 * emphasis if term in question.title else emphasis
