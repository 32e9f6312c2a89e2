"""Knows the notes that a later one has replaced, and ranks that one above them.

A crystal is replaced by a newer one of its thread, which their paths tell. A decision record says so itself, as in
`status: superseded by ADR-0007`. Its successor is the linked file, or the neighbour with that number, or else the
neighbour that says `Supersedes` this record.
"""

import posixpath
import re
from collections import defaultdict
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from .corpus import Corpus, File, Positions, Scores

FOLDER = "crystals"

_LEADING = 12
"""How many of the best chunks are looked at: no others reach an answer."""
_CHUNKS_READ = 10
_TOP_LINES = 20
_MOST_SIBLINGS = 500
_STEP = 0.001
_RELEVANT_SHARE = 0.5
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
_CRYSTAL_PATH = re.compile(rf"({FOLDER}/[^/]+/)[^/]+\.md", re.IGNORECASE)
_STAMP = re.compile(
    r"(?<!\d)(20\d\d)-?([01]\d)-?([0-3]\d)(?:[Tt_ -]?([0-2]\d)[-:.h]?([0-5]\d)(?:[-:.m]?([0-5]\d))?)?(?!\d)"
)


class _Status(NamedTuple):
    """What a note says of other records, each as the words that name one."""

    superseded_by: str | None = None
    """None if it stands. Empty if it is superseded, and does not say by what."""
    supersedes: tuple[str, ...] = ()


def is_superseded(corpus: Corpus, file: File) -> bool:
    """Whether the file is a crystal whose thread has a newer one, or a note that marks itself as superseded."""
    return _has_newer_crystal(file) or _status(corpus, file).superseded_by is not None


def says_superseded(text: str) -> bool:
    """Whether a note's text marks it as superseded."""
    return _read_status(text).superseded_by is not None


def newest_first(corpus: Corpus, positions: Positions, scores: Scores, coverage: Scores) -> Scores:
    """Lifts each crystal above its thread's older ones, if it holds at least half as much of the query as they do.

    The arrays run in step, one entry a candidate. What only an older crystal says is still found first.
    """
    threads: dict[tuple[str, str], dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, number in enumerate(corpus.file_of.take(positions).tolist()):
        file = corpus.files[number]
        if file.path.lower().startswith(FOLDER) and (thread := _thread_of(file.path)):
            threads[file.source.name, thread][stamp_of(file.path), file.path].append(at)
    for crystals in threads.values():
        scores, older = scores.copy(), []
        for _, chunks in sorted(crystals.items()):
            best = max(chunks, key=lambda at: (round(coverage[at], 5), scores[at]))
            rivals = [scores[at] + _STEP for at in older if coverage[best] >= _RELEVANT_SHARE * coverage[at]]
            scores[best] = max([scores[best], *rivals])
            older += chunks
    return scores


def successors_first(
    corpus: Corpus, ranked: dict[int, float], visible: NDArray[np.bool_], keeps_first: bool
) -> dict[int, float]:
    """Puts the successor of each superseded record just above it, even one that shares no word with the query.

    `ranked` has each chunk's score, best first. With `keeps_first`, the best is what was asked for by name, and stays.
    """
    leading = list(dict.fromkeys(map(corpus.file, islice(ranked, _LEADING))))
    outdated = [file for file in leading[keeps_first:] if _status(corpus, file).superseded_by is not None]
    if not outdated:
        return ranked
    best, scores = {corpus.file(position): position for position in reversed(ranked)}, dict(ranked)
    for file in outdated:
        chain = [each for each in _successors(corpus, file) if visible[each.first]]
        for steps, successor in enumerate(chain, 1):
            if successor in best or steps == len(chain):  # any other is outdated too, and no match
                position = best.setdefault(successor, successor.first)
                scores[position] = max(scores.get(position, -np.inf), scores[best[file]] + steps * _STEP)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def stamp_of(path: str) -> str:
    """The time in a crystal's file name as fourteen digits, or nothing."""
    found = _STAMP.findall(path.rpartition("/")[2])
    return "".join(found[-1]).ljust(14, "0") if found else ""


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
    folder, files = writer.folder, writer.source.files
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
    folder = file.folder
    inside = sorted(path for path in file.source.files if path.startswith(folder) and posixpath.dirname(path) == folder)
    found = (file.source.files[path] for path in inside)
    return [each for each in found if each is not file and each.stored.role == Role.PROSE]


def _number_in(text: str) -> int | None:
    found = _NUMBER.search(text)
    return int(found[0]) if found else None


def _status(corpus: Corpus, file: File) -> _Status:
    if not file.positions or not corpus.marks.item(file.first) & _SUPERSEDING:
        return _Status()
    return _read_status("\n".join(corpus.texts(file.positions[:_CHUNKS_READ]).values()))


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


def _has_newer_crystal(file: File) -> bool:
    if not (thread := _thread_of(file.path)):
        return False
    stamp = stamp_of(file.path)
    return any(path.startswith(thread) and _thread_of(path) and stamp_of(path) > stamp for path in file.source.files)


def _thread_of(path: str) -> str:
    """The folder of a crystal's thread; empty for any other file."""
    match = _CRYSTAL_PATH.fullmatch(path)
    return match[1] if match and stamp_of(path) else ""
