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
    "title":         (  1.3,   1.3,   1.4,   2.0,   2.2),  # BM25 of the chunk for the query's first line
    "distinct":      (  0.5,   0.0,   1.4,   1.0,   0.9),  # BM25 of its whole symbol, for terms rare in its file
    "code_terms":    (  0.7,   0.7,   1.7,   0.8,   0.8),  # the same for terms that the query spells as code
    "topical":       (  1.0,   1.1,   2.0,   1.0,   1.5),  # the same for terms that the project uses in names
    "coverage":      (  1.1,   1.1,   1.2,   0.9,   2.0),  # how much of the query the chunk holds at all
    "file_coverage": (  1.2,   0.6,   1.4,   2.0,   1.7),  # how much of it the file holds
    "name_terms":    (  0.6,   0.0,   0.0,   0.0,   0.0),  # how much of it is in the names that the chunk defines
    "scope_terms":   (  0.0,   0.5,   1.7,   0.3,   0.0),  # how much of it is in the enclosing names
    "path_terms":    (  0.8,   1.7,   0.6,   1.0,   0.6),  # how much of it is in the path
    "named":         (  2.1,   0.3,   0.0,   0.5,   0.6),  # it defines a name that the query spells as code
    "named_file":    (  1.0,   1.1,   1.1,   2.1,   1.1),  # the query names its file or module
    "size":          (  1.0,   0.2,  -0.7,  -0.6,   0.4),  # how many terms the chunk has
    "file_size":     ( -0.4,  -0.7,  -0.2,  -0.3,  -1.4),  # how many its file has
    "pagerank":      (  1.3,   1.4,   0.4,   0.9,   0.8),  # the best hits call it, extend it or link to it
    "imported":      (  0.4,   0.1,   0.5,   1.2,   0.4),  # the best hits' files import its file
    "siblings":      (  1.3,   0.7,   0.2,   1.3,   1.2),  # the best hits are in its class or section
    "name":          (  2.4,   1.9,   2.1,   1.4,   2.0),  # how much of the chunk's name the query says
    "best_line":     (  1.4,   1.2,   1.5,   0.0,   2.1),  # how much of the query one line holds
    "phrase":        (  1.2,   0.8,   0.5,   0.8,   2.1),  # pairs of the query's terms, in the query's order
    "quote":         (  1.1,   1.2,   0.8,   0.9,   2.5),  # runs of four: an error message, a pasted line
    "branches":      (  1.3,   1.0,   2.3,   1.6,   1.3),  # it decides things, rather than declares or describes
}

# The answers of the question sets are nearly all in source files, so a fit would bury every other kind of file.
BY_HAND: dict[str, tuple[float, ...]] = {
    "test":          ( -3.5,  -3.5,  -3.5,  -4.0,  -3.5),  # tests repeat the words of the code
    "prose":         ( -2.5,  -2.5,  -2.5,  -3.5,  -1.0),  # so do guides
    "example":       ( -2.5,  -2.5,  -2.5,  -3.0,  -2.5),  # and examples
    "data":          ( -1.5,  -1.5,  -1.5,  -2.0,  -1.5),  # settings, templates and data
    "history":       ( -3.5,  -3.5,  -3.5,  -4.5,  -3.0),  # changelogs and licences
    "derived":       ( -4.5,  -4.5,  -4.5,  -4.5,  -4.5),  # vendored, generated or translated
    "asked_for":     (  2.0,   2.0,   2.0,   2.0,   2.0),  # the query asks for this kind of file
    "in_play":       (  1.0,   1.0,   1.0,   1.0,   1.0),  # the file is being worked on
}
# fmt: on

WEIGHTS = FITTED | BY_HAND

SAME_FILE_PENALTY: dict[Style, float] = {"symbol": 1.5, "short": 2.5, "long": 0.3, "report": 0.3, "prose": 1.0}
"""For each pointer already in the file. Short queries want three files; long ones often two places in one."""
SAME_SYMBOL_PENALTY = 1.5
"""For a second pointer into one function: the first already names its whole extent."""


def weights_for(style: Style, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    column = STYLES.index(style)
    return {name: row[column] for name, row in table.items()}
