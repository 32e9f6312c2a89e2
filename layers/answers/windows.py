"""Chooses the places to point at, and the lines of each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from ...vaults.index.schema import Mark, Shape
from ...vaults.limits import MAX_POINTER_LINES
from ..retrieval.corpus import Corpus, File
from ..retrieval.ranking import Ranking
from ..retrieval.weights import SAME_FILE_PENALTY, SAME_SYMBOL_PENALTY

_KEPT_APART, _DEFINITION = int(Mark.DREAM | Mark.INJECTION), int(Mark.FUNCTION | Mark.CLASS)
_FUNCTION, _OPENING = int(Mark.FUNCTION), int(Mark.OPENING)
_JOINING = ("long", "report")
"""A question that describes a behaviour is often answered by the next method too. One that names a thing is not."""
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
        return self.start + len(self.lines) - 1


def windows(corpus: Corpus, ranking: Ranking) -> Iterator[Window]:
    """The best places in turn. None overlaps an earlier one or repeats its text."""
    waiting = dict(zip(ranking.positions, ranking.scores, strict=True))
    ranked = dict(waiting)
    given: list[Window] = []
    texts: set[str] = set()
    while waiting:
        best = max(waiting, key=waiting.__getitem__)
        del waiting[best]
        window = _window(corpus, best, ranking.idfs, given, ranked if ranking.style in _JOINING else {})
        if not window or (text := "".join("".join(window.lines).split())) in texts:
            continue
        texts.add(text)
        given.append(window)
        yield window
        file, shape = window.file, window.shape
        for other in waiting:
            if file.first <= other < file.first + file.stored.chunks:
                waiting[other] -= SAME_FILE_PENALTY[ranking.style]
            if shape.marks & _DEFINITION and -shape.whole_before <= other - best <= shape.whole_after:
                is_member = not shape.marks & _FUNCTION and corpus.symbol(other) != corpus.symbol(best)
                waiting[other] -= 0 if is_member else SAME_SYMBOL_PENALTY


def _window(
    corpus: Corpus, position: int, idfs: dict[str, float], given: list[Window], ranked: dict[int, float]
) -> Window | None:
    """The chunk's whole symbol if that is short enough, else its best 30 lines. None if they were already given."""
    file, shape = corpus.file(position), corpus.shape(position)
    low, high, near = _joined(corpus, position, ranked, *_reach(corpus, position, shape))
    lines, terms = [""] * (high - low + 1), [_NO_TERMS] * (high - low + 1)
    wanted = frozenset(idfs)
    for other, (text, body) in corpus.fetch(near, "text", "body").items():
        first = corpus.start.item(other) - low
        for at, (line, line_terms) in enumerate(zip(text.split("\n"), body.split("\n"), strict=False), first):
            if 0 <= at < len(lines):
                lines[at], terms[at] = line, wanted.intersection(line_terms.split())
    own = range(shape.start - low, shape.end - low + 1)
    if shape.marks & _OPENING and shape.marks & _DEFINITION:
        anchor = shape.name_line - low
    else:
        anchor = max(own, key=lambda at: line_score(terms[at], idfs))
    first, last = 0, len(lines) - 1
    for other in given:
        if other.file is file:
            if other.start - low <= anchor <= other.end - low:
                return None
            if other.end - low < anchor:
                first = max(first, other.end - low + 1)
            else:
                last = min(last, other.start - low - 1)
    if last - first >= MAX_POINTER_LINES:
        starts = range(max(first, anchor - MAX_POINTER_LINES + 1), min(anchor, last - MAX_POINTER_LINES + 1) + 1)
        first = _best_start(starts, terms, idfs, own.start if shape.marks & _OPENING else None)
        last = first + MAX_POINTER_LINES - 1
    while first < anchor and not lines[first].strip():
        first += 1
    while last > anchor and not lines[last].strip():
        last -= 1
    return Window(position, file, shape, low + first, lines[first : last + 1], terms[first : last + 1])


def line_score(terms: frozenset[str], idfs: dict[str, float]) -> float:
    return round(sum(map(idfs.__getitem__, terms)), 6) if terms else 0.0


def _reach(corpus: Corpus, position: int, shape: Shape) -> tuple[int, int, range]:
    """The lines that a window may cover, and their chunks: within the symbol, and never across a change of trust."""
    low = min(shape.start, max(shape.whole_start, shape.start - MAX_POINTER_LINES + 1))
    high = max(shape.end, min(shape.whole_end, shape.end + MAX_POINTER_LINES - 1))
    first = last = position

    def alike(other: int) -> bool:
        return not (corpus.marks.item(other) ^ shape.marks) & _KEPT_APART

    while first > position - shape.whole_before and corpus.end[first - 1] >= low and alike(first - 1):
        first -= 1
    while last < position + shape.whole_after and corpus.start[last + 1] <= high and alike(last + 1):
        last += 1
    return max(low, int(corpus.start[first])), min(high, int(corpus.end[last])), range(first, last + 1)


def _joined(
    corpus: Corpus, position: int, ranked: dict[int, float], low: int, high: int, near: range
) -> tuple[int, int, range]:
    """A short symbol takes in the ranked chunks beside it, the best first, as far as they fit whole."""
    file = corpus.file(position)
    for other in ranked:
        if file.first <= other < file.first + file.stored.chunks and other not in near:
            start, end = min(low, corpus.start.item(other)), max(high, corpus.end.item(other))
            between = range(min(near.start, other), max(near.stop, other + 1))
            marks = corpus.marks[between.start : between.stop]
            if end - start < MAX_POINTER_LINES and not ((marks ^ corpus.marks[position]) & _KEPT_APART).any():
                low, high, near = start, end, between
    return low, high, near


def _best_start(starts: range, terms: list[frozenset[str]], idfs: dict[str, float], opening: int | None) -> int:
    """Where 30 lines hold the most. A term that is all over the region counts for little on each line."""
    spread = Counter(term for line in terms for term in line)
    scores = (sum(idfs[term] / spread[term] ** 0.5 for term in line) for line in terms)
    running = [0.0, *accumulate(scores)]
    held = {start: round(running[start + MAX_POINTER_LINES] - running[start], 6) for start in starts}
    most = max(held.values())
    if opening in held and held[opening] >= 0.6 * most:
        return opening
    tied = [start for start in starts if held[start] >= 0.97 * most]
    return tied[len(tied) // 2]
