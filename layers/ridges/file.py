"""Folds a file into its ridge: every definition with its lines and signature, and no bodies."""

import re
import sys
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from cachetools import LRUCache, cached
from pydantic import BaseModel

from ...vaults.limits import MAX_POINTER_LINES
from ..answers.pointers import CitedMemory, memory_lines
from ..indexing.extract import LARGE_FILE_BYTES
from ..parsing.outline import Outline, Symbol
from ..perimeter.release import WITHHELD_NAME, Released
from ..reply import Reply, note_lines
from ..text.display import one_line, printable
from ..text.terms import terms
from ..text.tokens import count_tokens

_EXCERPT_LINES = 10
_EXCERPT_WIDTH = 120
_DEEPEST_KEY = 2
_FEWEST_UNCOVERED = 20
_UNCOVERED_SHARE = 0.4
_MOST_GAPS = 3
_LONG_VALUE = 8
_BUILDS_AN_OBJECT = re.compile(r"= (?:&\w|(?:\w+\.)?[A-Z]\w*(?:\{| …))")
"""As in Go's `var serve = &cobra.Command{`."""
_WORTH_OF_A_LEVEL = 3
"""A member, or something private, must be this many times as long for each level to come before what is above it."""
_REMEMBERED_CHARS = 10_000_000
_INJECTION = "[injection]: some lines may address a model; read shows them as quoted data"

_source_tokens = lru_cache(maxsize=1)(count_tokens)
"""Counting is most of a large file's fold, and a file is often folded again with another focus."""


class FoldedSymbol(BaseModel):
    """A definition that a ridge shows."""

    name: str
    qualified: str
    kind: str
    start: int
    end: int


class FoldReply(Reply):
    """The reply to `fold`: a file's ridge or a folder's map."""

    vault: str = ""
    path: str = ""
    text: str
    ratio: float
    """1 - tokens / source_tokens, and 0 where folding saves nothing."""
    tokens: int
    """As o200k_base counts them, so an estimate for other models."""
    source_tokens: int
    symbols: list[FoldedSymbol]
    """Those that `text` shows, in its order."""
    omitted: int
    """How many definitions, or for a folder how many files, the budget left out."""
    memories: list[CitedMemory] | None = None
    notes: list[str]
    """They are not part of `text`, nor of its budget."""

    def as_text(self) -> str:
        """The folded text, then the notes."""
        return "\n".join(filter(None, [self.text, *memory_lines(self.memories), *note_lines(self.notes)]))


def fold_file(released: Released, tokens: int | None, focus: str) -> FoldReply:
    """Folds one file, and warns if some of its lines may address a model."""
    _, ridge = _fold_once(released, tokens, focus)
    return ridge.model_copy(update={"notes": ridge.notes + [_INJECTION] * bool(released.injections)})


def fold_outline(outline: Outline, text: str, *, tokens: int | None = None, focus: str | None = None) -> FoldReply:
    """Folds a file's outline into its ridge.

    If it exceeds `tokens`, what matches `focus` stays first, then the long, the outer and the public.
    """
    notes = []
    if outline.problem:
        notes.append(f"read as plain lines, because {one_line(outline.problem)}")
    if outline.error_line is not None:
        notes.append(
            f"syntax error, or syntax we do not know, at line {outline.error_line}: definitions there may be missing"
        )
    symbols = definitions_of(outline)
    if not symbols:
        notes.append("no definitions or headings found: this is how the file begins")
        return measured(_excerpt(text, tokens), [], 0, _source_tokens(text), notes)
    if outline.approximate:
        part = "partly " if outline.error_line else ""
        notes.append(f"{part}approximate outline, from indentation and brackets")
    if uncovered := _uncovered_note(symbols, text):
        notes.append(uncovered)
    lines = [ridge_line(symbol) for symbol in symbols]
    folded, shown = "\n".join(lines), symbols
    if tokens is not None and count_tokens(folded) > tokens:
        chosen = _choose(symbols, lines, tokens - count_tokens(_omission(len(symbols), "definition")), focus or "")
        folded, count = fit_blocks(chosen, len(symbols), "definition", tokens)
        shown = [symbols[index] for index in sorted(list(chosen)[:count])]
    return measured(folded, shown, len(symbols) - len(shown), _source_tokens(text), notes)


def showable_outline(released: Released) -> tuple[Outline, str]:
    """A file's outline with its dreams labelled, and its text without the lines that an excerpt must not show."""
    document = released.document
    outline, text = document.outline, document.text
    if document.dreams:
        outline = replace(outline, symbols=[_label_dream(symbol, document.dreams) for symbol in outline.symbols])
    if not outline.symbols and (released.injections or document.dreams):
        lines = text.split("\n")
        hidden = list(document.dreams)
        if released.injections:
            hidden.append((1, len(lines)))
        for first, last in hidden:
            lines[first - 1 : last] = [WITHHELD_NAME] + [""] * (last - first)
        text = "\n".join(lines)
    return outline, text


def definitions_of(outline: Outline) -> list[Symbol]:
    """The symbols that a ridge lists, with those that enclose them.

    Short constants that are not exported would crowd out the structure, so they count only in a file that has
    nothing else. So do fields, after them.
    """
    symbols = outline.symbols
    lineages = _lineages(symbols)
    for is_listed in (_is_structure, lambda symbol: symbol.kind == "value", lambda symbol: symbol.depth == 0):
        listed = {member for lineage in lineages if is_listed(symbols[lineage[-1]]) for member in lineage}
        if listed:
            # One line can define several names, as `a, b: c` in a makefile does.
            lines = {(symbols[at].start, symbols[at].signature or symbols[at].name): at for at in sorted(listed)[::-1]}
            return [symbols[at] for at in sorted(lines.values())]
    return []


def ridge_line(symbol: Symbol, *, brief: bool = False) -> str:
    """One symbol's line, such as `41-44 def rotate(self)`. When `brief`, the name stands in for the signature."""
    lines = f"{symbol.start}-{symbol.end}" if symbol.end > symbol.start else str(symbol.start)
    label = f"{symbol.name} …" if brief else symbol.signature or symbol.name
    return f"{'  ' * symbol.depth}{lines} {one_line(label)}"


def prominence_levels(symbols: list[Symbol]) -> list[int]:
    """How prominent each symbol is, 0 being most: its depth, and two more if it is private or in something private."""
    levels = []
    for symbol, lineage in zip(symbols, _lineages(symbols), strict=True):
        is_private = any(_is_private(symbols[member]) for member in lineage)
        levels.append(symbol.depth + 2 if is_private else symbol.depth)
    return levels


def fit_blocks(blocks: dict[int, str], total: int, noun: str, tokens: int) -> tuple[str, int]:
    """Joins as many blocks as fit in `tokens`, and returns the text and how many it has.

    They stand in the order of their keys, followed by a count of those missing from `total`.

    Tokens can merge across a line break, so the sum of the parts is only an estimate. The whole is counted here, and
    the blocks added last go until it fits.
    """
    entries = list(blocks.items())
    for count in range(len(entries), -1, -1):
        lines = [block for _, block in sorted(entries[:count])]
        text = "\n".join(lines if count == total else [*lines, _omission(total - count, noun)])
        if count_tokens(text) <= tokens:
            return text, count
    return "…", 0


def measured(text: str, symbols: list[Symbol], omitted: int, source_tokens: int, notes: list[str]) -> FoldReply:
    """The reply for a folded text, with its token counts."""
    tokens = count_tokens(text)
    return FoldReply(
        text=text,
        ratio=round(1 - tokens / source_tokens, 4) if source_tokens > tokens else 0.0,
        tokens=tokens,
        source_tokens=source_tokens,
        symbols=[FoldedSymbol.model_validate(symbol, from_attributes=True) for symbol in symbols],
        omitted=omitted,
        notes=list(map(one_line, notes)),
    )


def _is_structure(symbol: Symbol) -> bool:
    if symbol.kind == "key":
        return symbol.depth == 0 or (symbol.depth <= _DEEPEST_KEY and symbol.end > symbol.start)
    if symbol.kind == "field":  # an option of `export default {...}`, such as a component's `props`
        return symbol.depth == 0 and symbol.end > symbol.start
    if symbol.kind != "value" or symbol.exported:
        return True
    is_long = symbol.end - symbol.start + 1 >= _LONG_VALUE
    return symbol.depth == 0 and (is_long or bool(_BUILDS_AN_OBJECT.search(symbol.signature)))


def _uncovered_note(symbols: list[Symbol], text: str) -> str | None:
    """Says where the rest of the file is, if much of it lies outside the symbols."""
    lines = text.split("\n")
    gaps, covered_to = [], 0
    for lead, end in [*((symbol.lead, symbol.end) for symbol in symbols), (len(lines) + 1, 0)]:
        if filled := [at for at in range(covered_to + 1, min(lead, len(lines) + 1)) if lines[at - 1].strip()]:
            gaps.append(filled)
        covered_to = max(covered_to, end)
    outside, total = sum(map(len, gaps)), sum(1 for line in lines if line.strip())
    if outside < _FEWEST_UNCOVERED or outside < _UNCOVERED_SHARE * total:
        return None
    longest = sorted(gap for gap in sorted(gaps, key=len)[-_MOST_GAPS:] if len(gap) >= max(map(len, gaps)) / 4)
    ranges = ", ".join(f"{gap[0]}-{gap[-1]}" for gap in longest)
    return f"{outside / total:.0%} of the file is outside these definitions, mostly lines {ranges}"


def _is_private(symbol: Symbol) -> bool:
    """By the marks that languages share: a leading `_` or `#`, or the word `private`."""
    if symbol.kind not in ("class", "function", "value") or symbol.name == "__init__":
        return False
    return symbol.name.startswith(("_", "#")) or "private" in symbol.signature.partition(symbol.name)[0].split()


def _omission(count: int, noun: str) -> str:
    return f"… {count} {noun}{'' if count == 1 else 's'} omitted"


def _choose(symbols: list[Symbol], lines: list[str], room: int, focus: str) -> dict[int, str]:
    """The lines that fit in `room` by index, the most wanted first. No symbol comes without those that enclose it."""
    lineages = _lineages(symbols)
    relevance, levels = _relevance(symbols, focus), prominence_levels(symbols)

    def rank(index: int) -> tuple[float, float]:
        symbol = symbols[index]
        level = min(levels[index], symbol.depth + 1) + (symbol.kind == "value")
        return -relevance[index], (symbol.start - symbol.end - 1) / _WORTH_OF_A_LEVEL**level

    costs = [count_tokens(f"{line}\n") for line in lines]
    chosen: dict[int, str] = {}
    for index in sorted(range(len(symbols)), key=rank):
        wanted = {member: lines[member] for member in lineages[index] if member not in chosen}
        cost = sum(costs[member] for member in wanted)
        is_long = symbols[index].end - symbols[index].start > MAX_POINTER_LINES
        if cost > room > 0 and (relevance[index] or is_long or not chosen):  # better its name than something else
            wanted = {member: ridge_line(symbols[member], brief=True) for member in wanted}
            cost = sum(count_tokens(f"{line}\n") for line in wanted.values())
        if cost <= room:
            chosen |= wanted
            room -= cost
    return chosen


def _lineages(symbols: list[Symbol]) -> list[list[int]]:
    """For each symbol, the indexes of those that enclose it, outermost first, and then its own."""
    lineages: list[list[int]] = []
    for index, symbol in enumerate(symbols):
        above = lineages[-1] if lineages else []
        lineages.append([*(other for other in above if symbols[other].depth < symbol.depth), index])
    return lineages


def _relevance(symbols: list[Symbol], focus: str) -> list[float]:
    """How well each symbol matches the focus.

    A term of the focus counts most in a symbol's own name, and less the more symbols share it.
    """
    scores = [0.0] * len(symbols)
    if not (wanted := set(terms(focus))):
        return scores
    holders: dict[str, list[tuple[int, int]]] = {}
    for index, symbol in enumerate(symbols):
        in_name = wanted.intersection(terms(symbol.name))
        for term in sorted(in_name | wanted.intersection(terms(f"{symbol.scope} {symbol.signature}"))):
            holders.setdefault(term, []).append((index, 3 if term in in_name else 1))
    for found in holders.values():
        for index, weight in found:
            scores[index] += weight / len(found) ** 0.5
    return scores


def _excerpt(text: str, tokens: int | None) -> str:
    """The first lines that are not blank, with their numbers."""
    filled = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not filled:
        return "(empty)" if tokens is None or count_tokens("(empty)") <= tokens else "…"
    lines = {}
    for number, line in filled[:_EXCERPT_LINES]:
        ellipsis = "…" if line[_EXCERPT_WIDTH:].strip() else ""
        lines[number] = printable(f"{number} {line[:_EXCERPT_WIDTH].rstrip()}{ellipsis}")
    return fit_blocks(lines, len(filled), "line", sys.maxsize if tokens is None else tokens)[0]


@cached(
    LRUCache(_REMEMBERED_CHARS, getsizeof=lambda folded: max(len(folded[0].document.text), LARGE_FILE_BYTES)),
    key=lambda released, tokens, focus: (id(released), tokens, focus),
    lock=threading.Lock(),
)
def _fold_once(released: Released, tokens: int | None, focus: str) -> tuple[Released, FoldReply]:
    """Folds a file, or recalls the result: a large file is opened as the same object until it changes.

    The file is kept beside its ridge, so that no other object can get its `id`.
    """
    return released, fold_outline(*showable_outline(released), tokens=tokens, focus=focus)


def _label_dream(symbol: Symbol, dreams: Iterable[tuple[int, int]]) -> Symbol:
    if any(first <= symbol.line <= last for first, last in dreams):
        return symbol._replace(signature=f"{symbol.signature or symbol.name} [dream]")
    return symbol
