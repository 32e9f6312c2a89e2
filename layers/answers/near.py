"""Names the next best symbols after an answer's pointers, so that an agent is one `read` from a near miss."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from ...vaults.index.schema import Mark
from ..reply import located
from ..retrieval.corpus import Corpus, File
from .definitions import is_name, is_only_definer
from .windows import Window

MOST_NEAR = 15
_CHUNKS_WEIGHED = 60
_LEAST_CHANCE = 0.001
_LONGEST_SYMBOL = 80
_UNTRUSTED = int(Mark.DREAM | Mark.INJECTION)

Symbol = tuple[File, str]


class Lead(NamedTuple):
    """A symbol that an answer names without its code."""

    symbol: Symbol
    target: str
    """As `read` takes it."""
    chance: float


def symbol_chances(corpus: Corpus, chances: dict[int, float], given: list[Window]) -> dict[Symbol, float]:
    """The summed chance of each leading symbol that no pointer has given. One that needs a label is left out."""
    summed: dict[Symbol, float] = defaultdict(float)
    for position, chance in islice(chances.items(), _CHUNKS_WEIGHED):
        file, symbol = corpus.file(position), corpus.symbol(position)
        if not symbol or needs_label(corpus, position):
            continue
        start, end = corpus.start.item(position), corpus.end.item(position)
        if not any(window.file is file and window.start <= start and end <= window.end for window in given):
            summed[file, symbol] += chance
    for window in given:
        summed.pop((window.file, corpus.symbol(window.position)), None)
    return summed


def needs_label(corpus: Corpus, position: int) -> bool:
    """Whether a chunk is a dream or may address a model. A list of names has no room to say so."""
    return bool(corpus.file(position).source.dream or corpus.marks.item(position) & _UNTRUSTED)


def near_leads(corpus: Corpus, by_symbol: dict[Symbol, float], beside: File) -> list[Lead]:
    """The likeliest of these symbols, best first. `beside` is the file of the answer's last pointer."""
    likely = [each for each, chance in by_symbol.items() if chance >= _LEAST_CHANCE and len(each[1]) <= _LONGEST_SYMBOL]
    likely.sort(key=lambda each: -round(by_symbol[each], 7))
    return [Lead(each, read_target(corpus, each, beside), by_symbol[each]) for each in likely[:MOST_NEAR]]


def read_target(corpus: Corpus, symbol: Symbol, beside: File) -> str:
    """Names a symbol as `read` takes it. In the file `beside`, a name that nothing else defines needs no path."""
    file, name = symbol
    if file is beside and is_only_definer(corpus, file, name):
        return f"#{name}"
    owner, _, member = name.partition(".")
    is_named_after_owner = file.path.rpartition("/")[2].partition(".")[0] == owner
    is_member = bool(member) and is_name(name) and not file.has_headings
    if is_member and is_named_after_owner and _ends_only_one(file, name, member):
        name = member
    return f"{located(file.source.name, file.path)}#{name}"


def _ends_only_one(file: File, name: str, ending: str) -> bool:
    return all(symbol == name for symbol in file.symbols if f".{symbol}".endswith(f".{ending}"))
