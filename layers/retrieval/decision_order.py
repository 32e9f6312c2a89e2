"""Knows a decision record that is marked superseded, and ranks its successor above it."""

import posixpath
import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from .corpus import Corpus, File
from .ranking import Ranking

_LEADING = 12
"""How many of the best chunks are looked at: no others reach an answer."""
_CHUNKS_READ = 10
_TOP_LINES = 20
_MOST_SIBLINGS = 500
_STEP = 0.001
_SUPERSEDING = int(Mark.SUPERSEDING)

_SUPERSEDED = r"super[sc]eded"
_STATUS_HEADING = re.compile(r"[\W_]*status[\W_]*", re.IGNORECASE)
_STATUS_FIELD = re.compile(rf"[\W_]*status[\W_]+(?:(?:accepted|deprecated)[\W_]+)?{_SUPERSEDED}(.*)", re.IGNORECASE)
_BY_FIELD = re.compile(
    rf"[\W_]*{_SUPERSEDED}[-_ ]?by[*_]*\s*[:=|](?![\W_]*(?:(?:none|null|n/?a)\b|$))(.*)", re.IGNORECASE
)
_REMARK = re.compile(
    rf"[\W_]*(?:(?:Super[sc]eded|SUPER[SC]EDED)(?= by\b[^:]|\W*$| on | \()"
    rf"|This (?:\w+ ){{1,2}}(?:is|was|has been) (?:now )?[*_]*{_SUPERSEDED})(.*)"
)
_IN_TITLE = re.compile(rf"#.*[\[(]{_SUPERSEDED}(.*)[\])]\s*", re.IGNORECASE)
_STATUS_VALUE = re.compile(rf"[\W_]*(?:(?:accepted|deprecated)[\W_]+)?{_SUPERSEDED}(.*)", re.IGNORECASE)
_SUPERSEDES = re.compile(r"[\W_]*super[sc]edes\b(.*)", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w%./-]+\.(?:md|markdown|mdx|rst|adoc|txt)\b")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"\d{1,9}")


class _Status(NamedTuple):
    """What a note says of other records, each as the words that name one."""

    superseded_by: str | None = None
    """None if it stands. Empty if it is superseded, and does not say by what."""
    supersedes: tuple[str, ...] = ()


def is_superseded_record(corpus: Corpus, file: File) -> bool:
    """Whether the file is a note that marks itself as superseded."""
    return _status(corpus, file).superseded_by is not None


def says_superseded(text: str) -> bool:
    """The same for a note's text."""
    return _read_status(text).superseded_by is not None


def successors_first(corpus: Corpus, ranking: Ranking, visible: NDArray[np.bool_]) -> Ranking:
    """Puts the successor of each superseded record just above it, unless the query names that record itself."""
    leading = dict.fromkeys(map(corpus.file, ranking.positions[:_LEADING]))
    outdated = [file for file in leading if is_superseded_record(corpus, file)]
    if not outdated:
        return ranking
    best: dict[File, int] = {}
    for at, position in enumerate(ranking.positions):
        best.setdefault(corpus.file(position), at)
    positions, scores = list(ranking.positions), list(ranking.scores)
    for file in outdated:
        if ranking.first_is_named and best[file] == 0 and ranking.style == "symbol":
            continue
        chain = [each for each in _successors(corpus, file) if visible[each.first]]
        for steps, successor in enumerate(chain, 1):
            if successor not in best:
                if steps < len(chain):  # outdated too, and no match
                    continue
                best[successor] = len(positions)
                positions.append(successor.first)
                scores.append(-np.inf)
            scores[best[successor]] = max(scores[best[successor]], scores[best[file]] + steps * _STEP)
    order = sorted(range(len(positions)), key=lambda at: -scores[at])
    return replace(ranking, positions=[positions[at] for at in order], scores=[scores[at] for at in order])


def _successors(corpus: Corpus, file: File) -> list[File]:
    """The record that superseded this one, the one that superseded that, and so on."""
    chain = [file]
    while (written := _status(corpus, chain[-1]).superseded_by) is not None:
        successor = _record_named(chain[-1], written) or _claiming_to_supersede(corpus, chain[-1])
        if successor is None or successor in chain or not successor.stored.chunks:
            break
        chain.append(successor)
    return chain[1:]


def _record_named(writer: File, written: str) -> File | None:
    """The file that some words in `writer` name: by a link, or by the number in a neighbour's name."""
    folder, files = posixpath.dirname(writer.path), writer.source.files
    for link in map(unquote, _FILE_NAME.findall(written)):
        for path in (posixpath.normpath(posixpath.join(folder, link)), link.lstrip("/")):
            if path in files:
                return files[path]
    number = _number_in(_DATE.sub("", written))
    if number is None:
        return None
    return next((each for each in _neighbours(writer) if _number_in(posixpath.basename(each.path)) == number), None)


def _claiming_to_supersede(corpus: Corpus, file: File) -> File | None:
    for other in _neighbours(file)[:_MOST_SIBLINGS]:
        if any(_record_named(other, written) is file for written in _status(corpus, other).supersedes):
            return other
    return None


def _neighbours(file: File) -> list[File]:
    """The other notes in its folder, by path."""
    folder = posixpath.dirname(file.path)
    inside = sorted(path for path in file.source.files if path.startswith(folder) and posixpath.dirname(path) == folder)
    found = (file.source.files[path] for path in inside)
    return [each for each in found if each is not file and each.stored.role == Role.PROSE]


def _number_in(text: str) -> int | None:
    found = _NUMBER.search(text)
    return int(found[0]) if found else None


def _status(corpus: Corpus, file: File) -> _Status:
    if not file.positions or not corpus.marks.item(file.first) & _SUPERSEDING:
        return _Status()
    chunks = corpus.fetch(file.positions[:_CHUNKS_READ], "text")
    return _read_status("\n".join(chunks[position][0] for position in sorted(chunks)))


def _read_status(text: str) -> _Status:
    """A mark counts near the top or under the heading `Status`, and not in a code block. Elsewhere it is talk."""
    marks, supersedes = [], []
    in_status = in_code = False
    lines = [line[:400] for line in text.split("\n") if line.strip()]
    for number, line in enumerate(lines):
        if line.lstrip().startswith("```"):
            in_code = not in_code
        elif in_code:
            continue
        elif _STATUS_HEADING.fullmatch(line) or (line.startswith("#") and number):
            in_status = bool(_STATUS_HEADING.fullmatch(line))
        elif in_status or number < _TOP_LINES:
            patterns = _STATUS_FIELD, _BY_FIELD, _REMARK, _IN_TITLE
            found = next(filter(None, (pattern.fullmatch(line) for pattern in patterns)), None)
            if found is None and in_status and ":" not in line:
                found = _STATUS_VALUE.fullmatch(line)
            if found:
                marks.append(found[1])
            elif found := _SUPERSEDES.fullmatch(line):
                supersedes.append(found[1])
    return _Status(" ".join(marks) if marks else None, tuple(supersedes))
