"""The signals that come from where the query's terms occur: in a chunk, its symbol and its file."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus, Positions, Scores
from ..lexical import Matches, relative
from ..named import NamedTargets
from ..postings import IN_NAME, IN_PATH, Lexicon, saturate
from ..question import Question
from .structure import looked_up

_AS_CODE = 0.5
_LONG_FILE = 0.2
_NAMED_FILE = 2.0


class Evidence(NamedTuple):
    signals: dict[str, Scores]
    held: NDArray[np.bool_]
    """For each term and candidate, whether the one is in the other."""
    in_name: Scores
    """How much of the query is in the names that each candidate defines."""


def gather(
    corpus: Corpus, lexicon: Lexicon, question: Question, matches: Matches, named: NamedTargets, candidates: Positions
) -> Evidence:
    """A span of chunks is two bounds in a term's running sum, so a symbol or a file costs what a chunk does."""
    files = corpus.file_of[candidates]
    first, chunks = corpus.file_first[files], corpus.file_chunks[files]
    low, high = candidates - corpus.whole_before[candidates], candidates + corpus.whole_after[candidates] + 1
    bounds = np.array((candidates, candidates + 1, low, high, first, first + chunks), np.int32)
    found = [lexicon.weighed(term) for term in matches.terms]
    at = np.array([each.positions.searchsorted(bounds) for each in found])
    held, in_file = at[:, 1] > at[:, 0], at[:, 5] - at[:, 4]
    columns = held * np.array([each.columns.take(row[0], mode="clip") for each, row in zip(found, at, strict=True)])
    sums = np.array([each.running.take(row[2:4]) for each, row in zip(found, at, strict=True)])
    lengths = corpus.running_length[high] - corpus.running_length[low]
    in_symbol = saturate(sums[:, 1] - sums[:, 0], lengths / (2 * corpus.mean_length))
    rare_in_file = 0.5 + (1 - in_file / (chunks + 1)) ** 2
    telling = [
        (each.naming + _AS_CODE * (term in question.code)) * (1 + (term in question.title))
        for term, each in zip(matches.terms, found, strict=True)
    ]
    weights = matches.weights
    rows = (
        (weights * telling) @ (in_symbol * rare_in_file),
        *(weights @ each for each in (held, in_file > 0, columns & IN_PATH > 0, columns & IN_NAME > 0)),
    )
    symbol, coverage, file_coverage, path, in_name = relative(np.array(rows))
    file_size = np.log1p(corpus.file_length[files] / corpus.mean_file_length)
    signals = {
        "subject": symbol + file_coverage - _LONG_FILE * file_size,
        "coverage": coverage**2,
        "path": path + _NAMED_FILE * looked_up(named.files, files.tolist()),
    }
    return Evidence(signals, held, in_name)
