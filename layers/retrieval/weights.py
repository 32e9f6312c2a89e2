"""Every number that orders candidates. A chunk's score is the sum of its signals, each times its weight.

Signals run from 0 to about 1, and one point of score makes a chunk about e times as likely to be the answer.
scripts/fit_weights.py fits and rewrites the first table; see docs/ranking.md.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from .question import KINDS, Kind

Style = Kind | Literal["prose"]
"""The kind of query, unless nearly all that matches it is prose."""
STYLES: tuple[Style, ...] = (*KINDS, "prose")

# fmt: off
FITTED: dict[str, tuple[float, ...]] = {
    #                 symbol  short   long report  prose
    "subject":       (  1.1,   0.3,   3.8,   2.9,   2.8),  # BM25 of its whole symbol, in a file on the subject
    "coverage":      (  1.4,   1.8,   0.9,   1.2,   2.5),  # how much of the query the chunk holds at all
    "path":          (  0.6,   2.1,   1.4,   1.4,   0.6),  # the query names its file, or words of its path
    "named":         (  3.8,   0.2,   1.4,   0.8,   1.4),  # it defines a name that the query spells as code
    "size":          (  1.9,   0.0,  -1.9,  -0.9,  -0.1),  # how many terms the chunk has
    "pagerank":      (  1.6,   1.5,   1.0,   0.5,   0.5),  # the best hits call it, extend it or link to it
    "siblings":      (  1.3,   0.9,   0.4,   1.5,   1.2),  # the best hits are in its class or section
    "name":          (  3.0,   2.2,   2.2,   1.5,   2.4),  # how much of the chunk's name the query says
    "best_line":     (  2.2,   2.1,   2.4,   0.1,   2.8),  # how much of the query one line holds
    "order":         (  2.6,   2.5,   0.5,   1.9,   5.8),  # terms in order: a phrase, a pasted error
    "branches":      (  1.8,   0.7,   3.1,   1.7,   1.6),  # it decides things, rather than declares or describes
}

# The answers of the question sets are nearly all in source files, so a fit would bury every other kind of file.
BY_HAND: dict[str, tuple[float, ...]] = {
    "test":          ( -3.5,  -3.5,  -3.5,  -4.0,  -3.5),  # tests repeat the words of the code
    "prose":         ( -2.5,  -2.5,  -2.5,  -3.5,  -1.0),  # so do guides
    "example":       ( -2.5,  -2.5,  -2.5,  -3.0,  -2.5),  # and examples
    "data":          ( -1.5,  -1.5,  -1.5,  -2.0,  -1.5),  # settings, templates and data
    "history":       ( -3.5,  -3.5,  -3.5,  -4.5,  -3.0),  # changelogs and licences
    "derived":       ( -4.5,  -4.5,  -4.5,  -4.5,  -4.5),  # vendored, generated or translated
    "asked_for":     (  3.5,   3.5,   2.0,   2.0,   2.0),  # the query asks for this kind of file
    "in_play":       (  1.0,   1.0,   1.0,   1.0,   1.0),  # the file is being worked on
}
# fmt: on

WEIGHTS = FITTED | BY_HAND

SAME_FILE_PENALTY: dict[Style, float] = {"symbol": 2.0, "short": 4.0, "long": 0.3, "report": 0.3, "prose": 1.0}
"""For each pointer already in the file. Short queries want three files; long ones often two places in one."""
SAME_SYMBOL_PENALTY = 4.0
"""For a second pointer into one function or class body: the first already names its whole extent."""


def weights_for(style: Style, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Each signal's weight for one style of query."""
    column = STYLES.index(style)
    return {name: row[column] for name, row in table.items()}
