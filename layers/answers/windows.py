"""Chooses the places to point at, and the lines of each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ...vaults.index.schema import Mark, Shape
from ...vaults.limits import MAX_POINTER_LINES
from ..retrieval.corpus import Corpus, File
from ..retrieval.ranking import Ranking
from ..retrieval.weights import SAME_FILE_PENALTY, SAME_SYMBOL_PENALTY

_TRUST_MARKS, _DEFINITION = int(Mark.DREAM | Mark.INJECTION), int(Mark.FUNCTION | Mark.CLASS)
_FUNCTION, _OPENING = int(Mark.FUNCTION), int(Mark.OPENING)
_JOINING_STYLES = ("long", "report")
"""A question that describes a behaviour is often answered by the next method too. One that names a thing is not."""
_OPENING_SHARE = 0.6
"""A window starts at its symbol's opening if it then holds this share of what the best window holds."""
_TIE_SHARE = 0.97
_NO_TERMS = frozenset[str]()


@dataclass(slots=True)
class Window:
    """At most 30 lines around a chunk."""

    position: int
    file: File
    shape: Shape
    start: int
    lines: list[str]
    terms: list[frozenset[str]]
    """Those of the query that each line holds."""

    @property
    def end(self) -> int:
        """The number of its last line."""
        return self.start + len(self.lines) - 1


class _Region(NamedTuple):
    """The lines that a window is cut from, and the chunks that hold them."""

    first_line: int
    last_line: int
    chunks: range


def windows(corpus: Corpus, ranking: Ranking) -> Iterator[Window]:
    """Yields the best places in turn. None overlaps an earlier one or repeats its text."""
    waiting = dict(zip(ranking.positions, ranking.scores, strict=True))
    ranked = dict(waiting) if ranking.style in _JOINING_STYLES else {}
    chosen: list[Window] = []
    texts: set[str] = set()
    while waiting:
        best = max(waiting, key=waiting.__getitem__)
        del waiting[best]
        window = _window(corpus, best, ranking.idfs, chosen, ranked)
        if window is None:
            continue
        text = "".join("".join(window.lines).split())
        if text in texts:
            continue
        texts.add(text)
        chosen.append(window)
        yield window
        file, shape = window.file, window.shape
        for other in waiting:
            if other in file.positions:
                waiting[other] -= SAME_FILE_PENALTY[ranking.style]
            if shape.marks & _DEFINITION and -shape.whole_before <= other - best <= shape.whole_after:
                is_member = not shape.marks & _FUNCTION and corpus.symbol(other) != corpus.symbol(best)
                if not is_member:
                    waiting[other] -= SAME_SYMBOL_PENALTY


def _window(
    corpus: Corpus, position: int, idfs: dict[str, float], chosen: list[Window], ranked: dict[int, float]
) -> Window | None:
    """The chunk's whole symbol if that is short enough, else its best 30 lines. None if they were already given."""
    file, shape = corpus.file(position), corpus.shape(position)
    region = _symbol_region(corpus, position, shape)
    region = _with_ranked_neighbours(corpus, position, ranked, region)
    lines, terms = _load_lines(corpus, region, frozenset(idfs))
    low = region.first_line
    own_lines = range(shape.start - low, shape.end - low + 1)
    if shape.marks & _OPENING and shape.marks & _DEFINITION:
        anchor = shape.name_line - low
    else:
        anchor = max(own_lines, key=lambda at: line_score(terms[at], idfs))
    first, last = 0, len(lines) - 1
    for other in chosen:
        if other.file is file:
            if other.start - low <= anchor <= other.end - low:
                return None
            if other.end - low < anchor:
                first = max(first, other.end - low + 1)
            else:
                last = min(last, other.start - low - 1)
    if last - first >= MAX_POINTER_LINES:
        starts = range(max(first, anchor - MAX_POINTER_LINES + 1), min(anchor, last - MAX_POINTER_LINES + 1) + 1)
        first = _best_start(starts, terms, idfs, own_lines.start if shape.marks & _OPENING else None)
        last = first + MAX_POINTER_LINES - 1
    while first < anchor and not lines[first].strip():
        first += 1
    while last > anchor and not lines[last].strip():
        last -= 1
    return Window(position, file, shape, low + first, lines[first : last + 1], terms[first : last + 1])


def _load_lines(corpus: Corpus, region: _Region, query_terms: frozenset[str]) -> tuple[list[str], list[frozenset[str]]]:
    """The region's lines, and the query's terms on each."""
    count = region.last_line - region.first_line + 1
    lines, terms = [""] * count, [_NO_TERMS] * count
    for position, (text, body) in corpus.fetch(region.chunks, "text", "body").items():
        offset = corpus.start.item(position) - region.first_line
        for at, (line, line_terms) in enumerate(zip(text.split("\n"), body.split("\n"), strict=False), offset):
            if 0 <= at < count:
                lines[at], terms[at] = line, query_terms.intersection(line_terms.split())
    return lines, terms


def line_score(terms: frozenset[str], idfs: dict[str, float]) -> float:
    """How much of a query some terms make up: the sum of their idfs."""
    return round(sum(map(idfs.__getitem__, terms)), 6) if terms else 0.0


def _symbol_region(corpus: Corpus, position: int, shape: Shape) -> _Region:
    """The lines that a window may cover, and their chunks: within the symbol, and never across a change of trust."""
    low = min(shape.start, max(shape.whole_start, shape.start - MAX_POINTER_LINES + 1))
    high = max(shape.end, min(shape.whole_end, shape.end + MAX_POINTER_LINES - 1))
    first = last = position

    def same_trust(other: int) -> bool:
        return not (corpus.marks.item(other) ^ shape.marks) & _TRUST_MARKS

    while first > position - shape.whole_before and corpus.end[first - 1] >= low and same_trust(first - 1):
        first -= 1
    while last < position + shape.whole_after and corpus.start[last + 1] <= high and same_trust(last + 1):
        last += 1
    return _Region(max(low, int(corpus.start[first])), min(high, int(corpus.end[last])), range(first, last + 1))


def _with_ranked_neighbours(corpus: Corpus, position: int, ranked: dict[int, float], region: _Region) -> _Region:
    """A short symbol takes in the ranked chunks beside it, the best first, as far as they fit whole."""
    file = corpus.file(position)
    low, high, chunks = region
    for other in ranked:
        if other in file.positions and other not in chunks:
            start, end = min(low, corpus.start.item(other)), max(high, corpus.end.item(other))
            between = range(min(chunks.start, other), max(chunks.stop, other + 1))
            marks = corpus.marks[between.start : between.stop]
            if end - start < MAX_POINTER_LINES and not ((marks ^ corpus.marks[position]) & _TRUST_MARKS).any():
                low, high, chunks = start, end, between
    return _Region(low, high, chunks)


def _best_start(starts: range, terms: list[frozenset[str]], idfs: dict[str, float], opening: int | None) -> int:
    """Where 30 lines hold the most. A term that is all over the region counts for little on each line."""
    lines_with = Counter(term for line in terms for term in line)
    scores = (sum(idfs[term] / lines_with[term] ** 0.5 for term in line) for line in terms)
    running_total = [0.0, *accumulate(scores)]
    totals = {start: round(running_total[start + MAX_POINTER_LINES] - running_total[start], 6) for start in starts}
    most = max(totals.values())
    if opening in totals and totals[opening] >= _OPENING_SHARE * most:
        return opening
    tied = [start for start in starts if totals[start] >= _TIE_SHARE * most]
    return tied[len(tied) // 2]
