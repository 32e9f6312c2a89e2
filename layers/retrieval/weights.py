"""Every number that orders candidates. A chunk's score is the sum of its signals, each times its weight.

Signals run from 0 to about 1, and one point of score makes a chunk about e times as likely to be the answer.
scripts/fitting/fit_weights.py fits and rewrites the first table. After it, run fit_lines.py and then fit_doubt.py.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from .question import KINDS, Kind

Style = Kind | Literal["prose"]
"""The kind of query, unless nearly all that matches it is prose."""
STYLES: tuple[Style, ...] = (*KINDS, "prose")

# fmt: off
FITTED: dict[str, tuple[float, ...]] = {
    #                  symbol  short   long change report  prose
    "bm25":           (  0.6,   1.4,   1.2,   1.2,   1.9,   2.0),  # the chunk's BM25
    "neighbours":     (  0.3,   0.8,   0.8,   0.8,   0.0,   0.0),  # that of the chunks on either side
    "symbol":         (  0.5,   0.4,   1.7,   0.7,   1.1,   1.9),  # that of its whole symbol
    "coverage":       (  0.7,   1.1,   1.4,   1.7,   1.5,   2.0),  # how much of the query the chunk holds at all
    "class":          (  0.3,   0.7,   0.7,   0.8,   0.5,   0.0),  # and its class
    "path":           (  0.3,   0.8,   0.2,   0.8,   0.2,   0.3),  # and its path
    "in_code":        (  0.0,   0.0,   0.3,   0.3,   0.3,   0.0),  # its code holds the terms, not only its comments
    "in_header":      (  1.7,   0.3,   0.0,   0.0,   0.0,   0.0),  # a signature holds the terms
    "best_line":      (  0.7,   0.5,   0.8,   0.0,   0.0,   1.4),  # one line holds much of the query
    "pairs":          (  0.6,   0.4,   0.8,   0.3,   0.5,   1.3),  # two neighbours in the query share a line
    "named":          (  1.7,   0.8,   0.0,   0.2,   0.3,   0.3),  # it defines a name that the query spells as code
    "named_function": (  0.2,   0.6,   0.6,   1.1,   1.0,   0.0),  # it is a part of such a function
    "named_class":    (  0.4,   0.2,   1.4,   1.0,   0.7,   0.0),  # or of such a class
    "named_file":     (  0.5,   0.5,   0.5,   1.8,   1.9,   0.5),  # the query names its file
    "name":           (  1.7,   0.9,   1.7,   0.9,   1.3,   1.3),  # how much of the chunk's name the query says
    "name_length":    ( -0.3,  -0.8,  -0.5,  -0.7,  -0.5,   0.0),  # how many words its name has
    "class_name":     (  0.0,   0.7,   1.3,   0.5,   0.6,   0.0),  # how much of its class's name the query says
    "file_name":      (  0.7,   0.9,   0.3,   0.6,   1.1,   0.0),  # and of its file's
    "folder":         (  0.0,   0.4,   0.0,   0.2,   0.6,   0.0),  # and of its folder's
    "matched_code":   (  0.5,   0.7,   0.7,   1.5,   1.1,   0.0),  # its BM25 times its `code_size`
    "code_size":      (  0.4,   0.2,   0.4,   0.8,   0.8,   0.0),  # how many terms its code has
    "trivial":        ( -0.7,   0.1,  -0.3,  -0.6,  -0.4,   0.0),  # it has two lines of code at most
    "branches":       (  0.0,   0.8,   0.8,   0.7,   0.4,   0.0),  # it decides things
    "comments":       (  1.2,   0.3,  -0.4,  -0.3,  -1.0,   0.0),  # the share of its lines that are comments
    "function":       ( -0.9,   0.5,   1.2,   0.2,   0.7,   0.0),  # it is a function, or a part of one
    "class_size":     ( -0.9,  -1.2,  -1.0,  -0.5,  -0.2,   0.0),  # how many chunks its class has
    "imports":        (  0.3,  -0.2,   0.7,   0.7,   0.3,   0.0),  # how much its file imports
    "pagerank":       (  1.3,   1.0,   0.5,   0.7,   0.4,   0.3),  # the best hits call it, extend it or link to it
    "siblings":       (  1.3,   0.8,   0.7,   0.4,   0.6,   1.7),  # the best hits are in its class or section
}

# The answers of the question sets are nearly all in source files, so a fit would bury every other kind of file.
# No question of theirs is a pasted error alone, and their corpora have no history.
BY_HAND: dict[str, tuple[float, ...]] = {
    "test":           ( -3.5,  -3.5,  -3.5,  -4.0,  -4.0,  -3.5),  # tests repeat the words of the code
    "prose":          ( -2.5,  -2.5,  -2.5,  -3.5,  -3.5,  -1.0),  # so do guides
    "example":        ( -2.5,  -2.5,  -2.5,  -3.0,  -3.0,  -2.5),  # and examples
    "data":           ( -1.5,  -1.5,  -1.5,  -2.0,  -2.0,  -1.5),  # settings, templates and data
    "history":        ( -3.5,  -3.5,  -3.5,  -4.5,  -4.5,  -3.0),  # changelogs and licences
    "derived":        ( -4.5,  -4.5,  -4.5,  -4.5,  -4.5,  -4.5),  # vendored, generated or translated
    "asked_for":      (  3.5,   3.5,   2.0,   2.0,   2.0,   2.0),  # the query asks for this kind of file
    "quoted":         (  0.0,   3.0,   1.5,   1.5,   0.0,   2.0),  # one line of code holds the whole first line
    "area":           (  0.0,   0.0,   0.0,   2.0,   2.0,   0.0),  # the file lies where `fix(AREA): ` says
    "in_play":        (  1.0,   1.0,   1.0,   1.0,   1.0,   1.0),  # the file is being worked on
    "past_changes":   (  0.0,   0.0,   0.0,   1.5,   1.5,   0.0),  # commits like the query changed the file
}
# fmt: on

WEIGHTS = FITTED | BY_HAND

SAME_FILE_PENALTY: dict[Style, float] = {
    "symbol": 2.0,
    "short": 4.0,
    "long": 0.3,
    "change": 0.3,
    "report": 0.3,
    "prose": 1.0,
}
"""For each pointer already in the file. Short queries want three files; long ones often two places in one."""
SAME_SYMBOL_PENALTY: dict[Style, float] = {
    "symbol": 4.0,
    "short": 4.0,
    "long": 0.5,
    "change": 0.5,
    "report": 0.5,
    "prose": 4.0,
}
"""For a second pointer into one function or class body: the first already names its whole extent."""


def weights_for(style: Style, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Each signal's weight for one style of query."""
    column = STYLES.index(style)
    return {name: row[column] for name, row in table.items()}
