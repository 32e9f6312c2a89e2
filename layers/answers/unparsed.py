"""Looks for a name in a file that has no outline, where nobody can say that it is not defined."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..retrieval.corpus import Corpus, File
from .definitions import dotted

_COMMENT_MARKS = ("#", "//", "/*", "*", "--")


class Sighting(NamedTuple):
    """A line that holds a name. Sorted, the likeliest definition comes first."""

    is_comment: bool
    is_statement: bool
    """It ends in a semicolon, as a call or a prototype does."""
    indent: int
    line: int


def last_name(symbol: str) -> str:
    """A symbol's name without its owners."""
    return dotted(symbol).rpartition(".")[2] or symbol


def sightings(numbered_lines: Iterable[tuple[int, str]], name: str) -> list[Sighting]:
    """The lines that hold `name` as a whole word, the likeliest definition first."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    found = []
    for number, line in numbered_lines:
        if name in line and word.search(line):
            code = line.lstrip()
            is_comment = code.startswith(_COMMENT_MARKS) and not code.startswith("#define")
            found.append(Sighting(is_comment, code.rstrip().endswith(";"), len(line) - len(code), number))
    return sorted(found)


def likeliest_file(corpus: Corpus, files: Iterable[File], name: str) -> File | None:
    """Which of some files seems most to define `name`. None if none holds it."""
    best: dict[File, Sighting] = {}
    for file in files:
        chunks = corpus.fetch(file.positions, "text").values()
        lines = (line for (text,) in chunks if name in text for line in text.split("\n"))
        if found := sightings(enumerate(lines), name):
            best[file] = found[0]
    return min(best, key=lambda file: (best[file][:-1], file.path), default=None)
