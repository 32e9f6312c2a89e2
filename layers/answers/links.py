"""Finds what a pointer calls and what calls it, so that a near miss is one `read` from the answer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from ..retrieval.corpus import Corpus
from ..retrieval.graph import BASE_CLASS, CALL, Graph
from .near import Lead, Symbol, needs_label, read_target
from .windows import Window

_MOST_CALLS = 4
_MOST_CALLERS = 3
_USERS_RESOLVED = 12
_TRIVIAL_LINES = 3
_CALL_KINDS = (CALL, BASE_CLASS)
_DEFINITION, _INJECTION, _SOURCE = int(Mark.FUNCTION | Mark.CLASS), int(Mark.INJECTION), int(Role.SOURCE)
_DOCUMENTS = (int(Role.PROSE), int(Role.HISTORY))
"""They may name a symbol, but never call it."""
_CALL_SHARE, _TRIVIAL_CALL_SHARE, _CALLER_SHARE = 0.01, 0.002, 0.02
"""What a link is worth beside its own rank, as a share of its pointer's chance."""


class Links(NamedTuple):
    """The symbols that a window certainly calls, and those that call its own symbol."""

    calls: list[Lead]
    callers: list[Lead]
    """The few that are worth naming."""
    caller_count: int = 0
    """How many certainly call it, named or not."""
    possible_callers: int = 0
    """How many others use its name, and may mean it."""


def links_of(
    corpus: Corpus, graph: Graph, window: Window, visible: NDArray[np.bool_], by_symbol: dict[Symbol, float]
) -> Links:
    """A window's links. `by_symbol` has the chances that the ranking gives to symbols.

    Tests have long names and say little, so one is named only when no source file calls the symbol.
    """
    if window.shape.marks & _INJECTION or not window.shape.marks & _DEFINITION:
        return Links([], [])

    def lead(position: int, share: float) -> Lead:
        symbol = _symbol_at(corpus, position)
        chance = share * window.chance + by_symbol.get(symbol, 0.0)
        return Lead(symbol, read_target(corpus, symbol, window.file), chance)

    def worth_naming(positions: list[int]) -> list[int]:
        kept = (each for each in positions if corpus.marks.item(each) & _DEFINITION and not needs_label(corpus, each))
        kept = (each for each in kept if visible[each] and not _starts_inside(corpus, each, window))
        return list({_symbol_at(corpus, each): each for each in kept}.values())

    called = worth_naming(_called(graph, window))
    calls = [lead(each, _TRIVIAL_CALL_SHARE if _is_trivial(corpus, each) else _CALL_SHARE) for each in called]
    calls.sort(key=lambda each: -round(each.chance, 7))
    certain, possible = _callers(corpus, graph, window, visible)
    callers = worth_naming(certain)
    in_source = [each for each in callers if corpus.file(each).stored.role == _SOURCE]
    named = [lead(each, _CALLER_SHARE) for each in in_source[:_MOST_CALLERS] or callers[:1]]
    outside = [each for each in certain if not _starts_inside(corpus, each, window)]
    return Links(calls[:_MOST_CALLS], named, len(outside), possible)


def _called(graph: Graph, window: Window) -> list[int]:
    text = "\n".join(window.lines)
    edges = graph.edges([window.position])[window.position]
    return [edge.target for edge in edges if edge.is_certain and edge.kind in _CALL_KINDS and edge.name in text]


def _callers(corpus: Corpus, graph: Graph, window: Window, visible: NDArray[np.bool_]) -> tuple[list[int], int]:
    """A chunk of each symbol that certainly calls the window's, and how many others may.

    Only a few uses of the name are resolved: those in source first, and among them those in other files.
    """
    symbol = corpus.symbol(window.position)
    name = symbol.rpartition(".")[2]
    definitions = window.file.defines.get(name, [])
    opening = max((position for position in definitions if position <= window.position), default=window.position)

    def is_own_member(user: int) -> bool:
        return corpus.file(user) is window.file and f"{corpus.symbol(user)}.".startswith(f"{symbol}.")

    def order(user: int) -> tuple[bool, bool, tuple[str, str, int]]:
        file = corpus.file(user)
        return file.stored.role != _SOURCE, file is window.file, corpus.place(user)

    users = [user for user in graph.mentioning(name) if visible.item(user)]
    users = sorted((user for user in users if corpus.file(user).stored.role not in _DOCUMENTS), key=order)
    resolved = [user for user in users[:_USERS_RESOLVED] if not is_own_member(user)]
    meanings = graph.meanings(name, resolved)
    certain: dict[Symbol, int] = {}
    possible = {_symbol_at(corpus, user) for user in users[_USERS_RESOLVED:] if not is_own_member(user)}
    for user in filter(meanings.__contains__, resolved):
        meant = {edge.target for edge in meanings[user] if edge.is_certain}
        if opening in meant:
            certain.setdefault(_symbol_at(corpus, user), user)
        elif not meant:
            possible.add(_symbol_at(corpus, user))
    return list(certain.values()), len(possible - certain.keys())


def _symbol_at(corpus: Corpus, position: int) -> Symbol:
    return corpus.file(position), corpus.symbol(position)


def _starts_inside(corpus: Corpus, position: int, window: Window) -> bool:
    return corpus.file(position) is window.file and window.start <= corpus.start.item(position) <= window.end


def _is_trivial(corpus: Corpus, position: int) -> bool:
    return corpus.end.item(position) - corpus.start.item(position) < _TRIVIAL_LINES
