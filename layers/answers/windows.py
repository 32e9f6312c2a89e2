"""Chooses the places to point at, and the lines of each.

Each line near a hit gets a chance of being the one that is wanted. That places a pointer's 30 lines, and decides which
of them its excerpt shows. scripts/fitting/fit_lines.py fits the weights, on the lines that real fixes changed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import LineKind, Shape
from ...vaults.limits import MAX_POINTER_LINES
from ..retrieval.corpus import DEFINITION, FUNCTION, OPENING, UNTRUSTED, Corpus, File, Scores
from ..retrieval.matches import Matches, relative
from ..retrieval.ranking import Ranking
from ..retrieval.weights import SAME_FILE_PENALTY, SAME_SYMBOL_PENALTY

# fmt: off
LINE_WEIGHTS: dict[str, float] = {
    "base":         -0.70,
    "chunk":         0.74,  # the log of its chunk's chance
    "chunk_lines":  -0.93,  # the log of how many lines share that chance
    "terms":         1.32,  # how much of the query it holds
    "terms_aside":  -1.40,  # the same in a comment or a header, where they count for less
    "rare_terms":    0.75,  # it holds terms that few lines around it do
    "beside":        0.42,  # the line above or below does
    "acts":          0.17,  # it calls or assigns
    "repeated":     -0.33,  # the same text stands again nearby
    "comment":      -0.24,
    "import":       -0.63,
    "header":        0.05,  # decorators, the name and the parameters
    "branch":        0.21,
}
# fmt: on

_KINDS = [LineKind.COMMENT, LineKind.IMPORT, LineKind.HEADER, LineKind.BRANCH]
_KIND_SIGNALS = np.eye(len(LineKind))[_KINDS]
_KIND_NAMES = [kind.name.lower() for kind in _KINDS]
_LEAST_CHANCE = 0.0003
"""That of a chunk that holds too little of the query to be ranked."""

DESCRIBING_STYLES = ("long", "change", "report")
"""A question that describes a behaviour is often answered by the next method too. One that names a thing is not."""

_OPENING_SHARE = 0.9
"""A window starts at its symbol's opening if it then holds this share of what the best window holds."""
_CROWDING_PENALTY = 4.0
"""For a third pointer into one symbol."""
_ONE_PLACE_LINES = 200
"""A function up to this length is one place, with all the functions inside it."""


class Stretch(NamedTuple):
    """The lines of some neighbouring chunks. The other fields have an entry for each."""

    first_line: int
    texts: list[str]
    chunks: NDArray[np.intp]
    """The position of the line's chunk. A blank line between two belongs to the one above."""
    holds: NDArray[np.bool_]
    """A row for each of the query's terms: whether the line holds it."""


@dataclass
class Window:
    """At most 30 lines around a chunk."""

    position: int
    file: File
    shape: Shape
    stretch: Stretch
    line_chances: Scores
    chance: float
    """The summed chance of the chunks that it reaches into."""
    name_rows: dict[int, int]
    """For each of those chunks that is part of a definition, where in `lines` its name is, or would be."""

    def __post_init__(self) -> None:
        self.lines = self.stretch.texts
        """The text of each line."""
        self.start, self.end = self.stretch.first_line, self.stretch.first_line + len(self.lines) - 1
        self.chunks = range(self.stretch.chunks.item(0), self.stretch.chunks.item(-1) + 1)
        """The positions of the chunks that it reaches into."""


def windows(corpus: Corpus, ranking: Ranking, line_weights: Mapping[str, float] = LINE_WEIGHTS) -> Iterator[Window]:
    """Yields the best places in turn. None overlaps an earlier one or repeats its text."""
    waiting = dict(ranking.scores)
    chances = ranking.chances
    chosen: list[Window] = []
    texts: set[str] = set()
    while waiting:
        best = max(waiting, key=waiting.__getitem__)
        del waiting[best]
        file, shape = corpus.file(best), corpus.shape(best)
        stretch = load_stretch(corpus, reach(corpus, best, ranking), ranking.matches)
        by_line = _line_chances(line_signals(corpus, stretch, ranking.matches, chances), line_weights)
        kept = _best_lines(shape, ranking, stretch, by_line, [each for each in chosen if each.file is file])
        if kept is None or (text := "".join("".join(stretch.texts[kept]).split())) in texts:
            continue
        texts.add(text)
        stretch = Stretch(
            stretch.first_line + kept.start, stretch.texts[kept], stretch.chunks[kept], stretch.holds[:, kept]
        )
        shapes = {position: corpus.shape(position) for position in set(stretch.chunks.tolist())}
        chance = sum([chances.get(position, 0.0) for position in shapes])
        names = {at: each.name_line - stretch.first_line for at, each in shapes.items() if each.marks & DEFINITION}
        chosen.append(Window(best, file, shape, stretch, by_line[kept], chance, names))
        yield chosen[-1]
        _lower_rivals(corpus, chosen, ranking, waiting)


def reach(corpus: Corpus, position: int, ranking: Ranking) -> range:
    """The chunks that a window around a hit may cover: its symbol's, and ranked ones beside them, of the same trust."""
    file, shape = corpus.file(position), corpus.shape(position)

    def may_join(other: int) -> bool:
        if other not in file.positions or (corpus.marks.item(other) ^ shape.marks) & UNTRUSTED:
            return False
        if -shape.whole_before <= other - position <= shape.whole_after:
            return True
        return ranking.style in DESCRIBING_STYLES and other in ranking.chances

    first = last = position
    while may_join(first - 1) and corpus.end[first - 1] > shape.start - MAX_POINTER_LINES:
        first -= 1
    while may_join(last + 1) and corpus.start[last + 1] < shape.end + MAX_POINTER_LINES:
        last += 1
    return range(first, last + 1)


def load_stretch(corpus: Corpus, chunks: range, matches: Matches) -> Stretch:
    """Reads the lines of some neighbouring chunks of one file."""
    starts = corpus.start[chunks.start : chunks.stop]
    first_line = starts.item(0)
    count = corpus.end.item(chunks[-1]) - first_line + 1
    texts = [""] * count
    for position, text in corpus.texts(chunks).items():
        lines, at = text.split("\n"), corpus.start.item(position) - first_line
        texts[at : at + len(lines)] = lines
    owners = chunks.start + starts.searchsorted(np.arange(first_line, first_line + count), "right") - 1
    return Stretch(first_line, texts, owners, matches.holds(chunks))


def line_signals(corpus: Corpus, stretch: Stretch, matches: Matches, chances: Mapping[int, float]) -> dict[str, Scores]:
    """Each line's signals. `chances` has those of the ranked chunks."""
    count, first_chunk = len(stretch.texts), stretch.chunks.item(0)
    first = corpus.first_line.item(first_chunk)
    kinds = corpus.line_kinds[first : first + count]
    by_kind = dict(zip(_KIND_NAMES, _KIND_SIGNALS.take(kinds, axis=1), strict=True))
    places = stretch.chunks - first_chunk
    chunk_chances = [chances.get(position, 0.0) for position in range(first_chunk, stretch.chunks.item(-1) + 1)]
    holds = stretch.holds.astype(float)
    terms = np.sqrt(matches.title_weights @ holds / matches.title_weights.sum())
    lines_with_term = np.maximum(holds.sum(axis=1), 1)
    rare_terms = relative((matches.subject_weights / np.sqrt(lines_with_term)) @ holds)
    padded = np.concatenate(([0], rare_terms, [0]))
    texts = list(map(str.strip, stretch.texts))
    copies = Counter(texts)
    return by_kind | {
        "base": np.ones(count),
        "chunk": np.log(np.add(chunk_chances, _LEAST_CHANCE))[places],
        "chunk_lines": np.log1p(np.bincount(places, kinds != int(LineKind.EMPTY)))[places],
        "terms": terms,
        "terms_aside": terms * (by_kind["comment"] + by_kind["header"]),
        "rare_terms": rare_terms,
        "beside": (padded[:-2] + padded[2:]) / 2,
        "acts": np.where(by_kind["comment"], 0.0, ["(" in text or "=" in text for text in texts]),
        "repeated": np.array([copies[text] > 1 for text in texts], float),
    }


def _line_chances(signals: dict[str, Scores], weights: Mapping[str, float]) -> Scores:
    """Each line's probability of being wanted."""
    log_odds = np.array([weights[name] for name in signals]) @ np.array(list(signals.values()))
    return (1 / (1 + np.exp(-log_odds))).round(7)


def _best_lines(shape: Shape, ranking: Ranking, stretch: Stretch, by_line: Scores, given: list[Window]) -> slice | None:
    """The likeliest 30 lines of a stretch that hold the heart of its hit. None if a window `given` in its file does."""
    offset = stretch.first_line
    own = slice(shape.start - offset, shape.end - offset + 1)
    is_describing = ranking.style in DESCRIBING_STYLES
    opens_definition = bool(shape.marks & OPENING and shape.marks & DEFINITION)
    heart = own.start + int(by_line[own].argmax())
    if opens_definition and not is_describing:
        heart = shape.name_line - offset

    # The lines that are still free around the heart.
    first, last = 0, len(stretch.texts) - 1
    if not is_describing:
        first = max(first, min(shape.start, shape.whole_start) - offset)
        last = min(last, max(shape.end, shape.whole_end) - offset)
    for other in given:
        if other.start - offset <= heart <= other.end - offset:
            return None
        if other.end - offset < heart:
            first = max(first, other.end - offset + 1)
        else:
            last = min(last, other.start - offset - 1)

    if last - first >= MAX_POINTER_LINES:
        top = bottom = heart
        if shape.whole_end - shape.whole_start < MAX_POINTER_LINES:  # a short symbol is given whole
            top = min(heart, max(first, shape.whole_start - offset))
            bottom = max(heart, min(last, shape.whole_end - offset, top + MAX_POINTER_LINES - 1))
        starts = range(max(first, bottom - MAX_POINTER_LINES + 1), min(top, last - MAX_POINTER_LINES + 1) + 1)
        if shape.marks & OPENING and not is_describing and own.start in starts:
            first = own.start
        else:
            first = _best_start(starts, by_line, own.start if shape.marks & OPENING else None)
        last = first + MAX_POINTER_LINES - 1
    while first < heart and not stretch.texts[first].strip():
        first += 1
    while last > heart and not stretch.texts[last].strip():
        last -= 1
    return slice(first, last + 1)


def _best_start(starts: range, by_line: Scores, opening: int | None) -> int:
    """Where 30 lines hold the most chance. The symbol's opening wins if it holds nearly as much."""
    running_total = np.concatenate(([0], by_line.cumsum()))
    totals = (running_total[MAX_POINTER_LINES:] - running_total[:-MAX_POINTER_LINES]).round(6)
    best = starts[int(totals[starts.start : starts.stop].argmax())]
    if opening is not None and opening in starts and totals[opening] >= _OPENING_SHARE * totals[best]:
        return opening
    return best


def _lower_rivals(corpus: Corpus, chosen: list[Window], ranking: Ranking, waiting: dict[int, float]) -> None:
    """Lowers the scores of the chunks that wait in the last window's file, and further those of its own symbol."""
    window = chosen[-1]
    symbol, is_function = _symbol_around(corpus, window.position), window.shape.marks & FUNCTION
    is_crowded = sum(other.position in symbol for other in chosen) > 1
    penalty = _CROWDING_PENALTY if is_crowded else SAME_SYMBOL_PENALTY[ranking.style]
    start, end = window.start, window.end
    for other in list(filter(window.file.positions.__contains__, waiting)):
        if start <= corpus.start.item(other) and corpus.end.item(other) <= end:
            del waiting[other]
            continue
        waiting[other] -= SAME_FILE_PENALTY[ranking.style]
        if other in symbol and (is_function or corpus.symbol(other) == corpus.symbol(window.position)):
            waiting[other] -= penalty


def _symbol_around(corpus: Corpus, position: int) -> range:
    """The chunks of a hit's definition, or of the function around that if it is not long. Empty if it has none."""
    shape = corpus.shape(position)
    if not shape.marks & DEFINITION:
        return range(0)
    while shape.owner_before > shape.whole_before:
        outer = corpus.shape(position - shape.owner_before)
        if not outer.marks & FUNCTION or outer.whole_end - outer.whole_start >= _ONE_PLACE_LINES:
            break
        position, shape = position - shape.owner_before, outer
    return range(position - shape.whole_before, position + shape.whole_after + 1)
