"""The signals that come from a chunk's lines: which of them hold the query's terms, and what kind of line each is.

No text is read. The index has each line's kind and length, and a term's postings have its lines as bits.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ....vaults.index.schema import LineKind
from ..corpus import Corpus, Positions, Scores
from ..matches import Matches, relative
from ..question import Question
from .terms import Occurrences

_LINES = np.arange(32)
"""A chunk has at most 30 lines, so a set of them is one 32-bit number."""
_IS_CODE = np.isin(np.arange(len(LineKind)), (LineKind.PLAIN, LineKind.BRANCH, LineKind.EXIT))
_COMMENT, _HEADER, _BRANCH = int(LineKind.COMMENT), int(LineKind.HEADER), int(LineKind.BRANCH)
_MOST_TRIVIAL_LINES = 2
_FEWEST_QUOTED_TERMS = 3


def signals(
    corpus: Corpus, question: Question, matches: Matches, found: Occurrences, candidates: Positions
) -> dict[str, Scores]:
    """The signals of which lines hold the query's terms, and of what the lines are."""
    # These have a row for each candidate and a column for each of its lines.
    exists = (corpus.end[candidates] - corpus.start[candidates])[:, None] >= _LINES
    lines = np.where(exists, corpus.first_line[candidates][:, None] + _LINES, 0)
    kinds = np.where(exists, corpus.line_kinds[lines], int(LineKind.EMPTY))
    lengths = corpus.terms_before_line[lines + 1] - corpus.terms_before_line[lines]
    is_code, is_header = _IS_CODE[kinds], kinds == _HEADER

    in_code = found.lines & _as_bits(is_code) > 0
    in_header = found.lines & _as_bits(is_header) > 0
    on_line = np.unpackbits(found.lines.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    line_scores = (matches.title_weights.astype(np.float32) @ on_line).reshape(len(candidates), -1)
    code_size = np.log1p(np.where(is_code, lengths, 0).sum(axis=1)) / 5
    first, second = _pairs(question, matches)
    pair_weights = np.minimum(matches.title_weights[first], matches.title_weights[second])
    return {
        "in_code": relative(matches.subject_weights @ (found.rarity_in_file * in_code)),
        "in_header": relative(matches.title_weights @ in_header),
        "best_line": relative(line_scores.max(axis=1)),
        "quoted": _quoted(question, matches, on_line, is_code | is_header),
        "pairs": relative(pair_weights @ (found.lines[first] & found.lines[second] > 0)),
        "matched_code": code_size * relative(matches.chunk_scores[candidates]),
        "code_size": code_size,
        "trivial": (is_code.sum(axis=1) <= _MOST_TRIVIAL_LINES).astype(float),
        "branches": np.log1p((kinds == _BRANCH).sum(axis=1)) / 2,
        "comments": (kinds == _COMMENT).sum(axis=1) / np.count_nonzero(kinds, axis=1).clip(min=1),
    }


def _quoted(question: Question, matches: Matches, on_line: NDArray[np.uint8], quotable: NDArray[np.bool_]) -> Scores:
    """How nearly one line of each candidate holds the query's whole first line, as the source of a pasted error does.

    Only `quotable` lines count: no message comes from a comment or an import.
    """
    in_title = np.array([term in question.title for term in matches.terms], np.float32)
    if question.opens_with_question_word or in_title.sum() < _FEWEST_QUOTED_TERMS:
        return np.zeros(len(quotable))
    shares = (in_title @ on_line / in_title.sum()).reshape(quotable.shape)
    return shares.max(axis=1, where=quotable, initial=0).astype(float) ** 6


def _as_bits(chosen: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Each candidate's chosen lines as one number."""
    return np.packbits(chosen, axis=1, bitorder="little").view("<u4")[:, 0]


def _pairs(question: Question, matches: Matches) -> Positions:
    """The terms that follow one another in the query, as two rows of their places in `matches`."""
    place = {term: at for at, term in enumerate(matches.terms)}
    pairs = dict.fromkeys(pairwise(map(place.get, question.sequence)))
    return np.array([pair for pair in pairs if None not in pair and pair[0] != pair[1]], np.intp).reshape(-1, 2).T
