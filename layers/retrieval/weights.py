"""Every number that orders candidates. A chunk's score is the sum of its signals, each times its weight.

Signals run from 0 to about 1, and one point of score makes a chunk about e times as likely to be the answer.
scripts/fit_weights.py fits and rewrites the table, within limits that it states; see docs/ranking.md.
"""

from .question import KINDS, Kind

# fmt: off
WEIGHTS: dict[str, tuple[float, float, float, float]] = {
    #               symbol  short   long report
    "text":        (  0.0,   0.6,   0.0,   0.4),  # BM25 of the chunk
    "title":       (  1.8,   2.4,   2.5,   2.2),  # BM25 of the chunk for the query's first line
    "whole":       (  2.3,   2.2,   4.1,   2.0),  # BM25 of the chunk's whole function or section
    "owner":       (  0.2,   0.0,   0.2,   0.1),  # BM25 of the class or section around that
    "file":        (  1.1,   1.4,   1.3,   1.5),  # BM25 of the whole file
    "file_title":  (  0.0,   0.3,   0.0,   0.0),  # BM25 of the file for the first line
    "file_names":  (  0.0,   0.0,   0.0,   0.0),  # BM25 of the names that the file defines
    "coverage":    (  1.5,   2.0,   1.3,   1.8),  # how much of the query the chunk holds at all
    "phrase":      (  1.7,   2.3,   1.5,   1.1),  # the query's words in the query's order
    "name_terms":  (  0.5,   0.0,   0.0,   0.0),  # how much of the query is in the chunk's name
    "scope_terms": (  0.0,   0.0,   1.1,   0.0),  # how much of it is in the enclosing names
    "path_terms":  (  0.0,   0.6,   0.0,   0.2),  # how much of it is in the path
    "name":        (  2.1,   1.6,   2.0,   1.3),  # how much of the chunk's name the query says
    "whole_name":  (  0.3,   0.2,   0.4,   0.0),  # the query says all of a name of several words
    "file_name":   (  1.1,   1.4,   0.5,   0.9),  # how much of the file's name the query says
    "folder_name": (  0.1,   1.0,   0.0,   0.9),  # the query says the folder's name
    "named":       (  2.2,   0.4,   0.4,   0.9),  # it defines a name that the query spells as code
    "named_word":  (  1.3,   0.8,   1.9,   1.8),  # it defines one of the query's ordinary words
    "named_owner": (  0.1,   0.9,   1.6,   1.0),  # it is a member of a named class
    "named_file":  (  2.1,   2.5,   2.6,   4.0),  # the query names its file or module
    "pagerank":    (  0.6,   0.2,   0.6,   0.9),  # the best hits call it, extend it or link to it
    "function":    (  0.1,   1.1,   2.0,   1.6),  # it is a function
    "class":       (  1.5,   1.1,   0.8,   0.6),  # it is a class
    "opening":     (  1.4,  -0.3,   0.2,  -0.4),  # it holds the line that names its symbol
    "size":        (  2.0,   0.5,   0.0,  -0.4),  # a longer chunk holds more answers
    "file_size":   ( -0.1,  -1.7,   0.6,   0.6),  # so does a longer file
    "test":        ( -3.0,  -3.8,  -2.4,  -4.0),  # tests repeat the words of the code
    "prose":       ( -2.1,  -2.5,  -2.3,  -2.5),  # so do guides
    "example":     ( -1.5,  -1.8,  -1.5,  -1.5),  # and examples
    "data":        ( -1.5,  -1.5,  -1.5,  -1.5),  # settings, templates and data
    "history":     ( -3.0,  -3.0,  -3.0,  -3.0),  # changelogs and licences
    "derived":     ( -4.0,  -4.0,  -4.0,  -4.0),  # vendored, generated or translated
    "asked_for":   (  2.0,   2.0,   2.0,   2.0),  # the query asks for this kind of file
    "in_play":     (  1.0,   1.0,   1.0,   1.0),  # the file is being worked on
}
# fmt: on

SAME_FILE_PENALTY: dict[Kind, float] = {"symbol": 1.5, "short": 2.5, "long": 0.3, "report": 0.5}
"""For each pointer already in the file. Short queries want three files; long ones often two places in one."""


def weights_for(kind: Kind) -> dict[str, float]:
    column = KINDS.index(kind)
    return {name: row[column] for name, row in WEIGHTS.items()}
