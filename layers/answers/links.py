"""Finds what a pointer calls and what calls it, so that a near miss is one `read` from the answer."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from ..reply import located
from ..retrieval.corpus import Corpus
from ..retrieval.graph import BASE_CLASS, CALL, Graph
from .windows import Window

_MOST_CALLS = 4
_MOST_CALLERS = 3
_CALLERS_TRIED = 8
_CALL_KINDS = (CALL, BASE_CLASS)
_DEFINITION, _INJECTION, _SOURCE = int(Mark.FUNCTION | Mark.CLASS), int(Mark.INJECTION), int(Role.SOURCE)


def links_of(corpus: Corpus, graph: Graph, window: Window, visible: NDArray[np.bool_]) -> tuple[list[int], list[int]]:
    """Chunks that the window's lines certainly call, and chunks that certainly call its symbol.

    Tests have long names and say little, so one is listed only when no source file calls it.
    """
    if window.shape.marks & _INJECTION or not window.shape.marks & _DEFINITION:
        return [], []

    def worth_naming(position: int) -> bool:
        inside = corpus.file(position) is window.file and window.start <= corpus.start.item(position) <= window.end
        return bool(visible[position] and corpus.marks.item(position) & _DEFINITION and not inside)

    text = "\n".join(window.lines)
    edges = graph.edges([window.position])[window.position]
    certain_calls = (edge for edge in edges if edge.is_certain and edge.kind in _CALL_KINDS)
    calls = [edge.target for edge in certain_calls if edge.name in text and worth_naming(edge.target)]

    symbol = corpus.symbol(window.position)
    name = symbol.rpartition(".")[2]
    definitions = window.file.defines.get(name, [])
    opening = max((position for position in definitions if position <= window.position), default=window.position)
    users = sorted(_likeliest_users(corpus, graph.mentioning(name), window, visible), key=corpus.place)
    users = [user for user in users if worth_naming(user) and not f"{corpus.symbol(user)}.".startswith(f"{symbol}.")]
    source_users = [user for user in users if corpus.file(user).stored.role == _SOURCE]
    callers = list(islice(graph.callers(opening, name, source_users), _MOST_CALLERS))
    if not callers:
        other_users = [user for user in users if user not in source_users]
        callers = list(islice(graph.callers(opening, name, other_users), 1))
    return _one_per_symbol(corpus, calls)[:_MOST_CALLS], _one_per_symbol(corpus, callers)


def read_targets(corpus: Corpus, positions: list[int], beside: Window) -> list[str]:
    """Names chunks as `read` takes them. In the pointer's own file, a name that nothing else defines needs no path."""
    targets = []
    for position in positions:
        file, symbol = corpus.file(position), corpus.symbol(position)
        if file is beside.file and corpus.defining(symbol.rpartition(".")[2]) == [file]:
            targets.append(f"#{symbol}")
        else:
            targets.append(f"{located(file.source.name, file.path)}#{symbol}")
    return targets


def _likeliest_users(corpus: Corpus, mentioning: list[int], window: Window, visible: NDArray[np.bool_]) -> list[int]:
    """The few mentions that are worth resolving: those in source files first, then those in the same file."""
    users = [
        position for position in mentioning if visible.item(position) and corpus.marks.item(position) & _DEFINITION
    ]
    if len(users) <= _CALLERS_TRIED:
        return users
    files = corpus.file_of[users]
    nearness = 2.0 * (corpus.file_role[files] == _SOURCE) + (files == window.file.number)
    return corpus.best(np.array(users), nearness, _CALLERS_TRIED).tolist()


def _one_per_symbol(corpus: Corpus, positions: list[int]) -> list[int]:
    return list({(corpus.file_of[position], corpus.symbol(position)): position for position in positions}.values())
