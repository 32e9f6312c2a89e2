"""What a pointer calls and what calls it, so that a near miss is one `read` from the answer."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from ..reply import located
from ..retrieval.corpus import Corpus
from ..retrieval.graph import Graph
from .windows import Window

_MOST_CALLS = 4
_MOST_CALLERS = 3
_CALLERS_TRIED = 8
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
    calls = [
        e.target for e in edges if e.certainty == 1 and e.kind in "cb" and e.name in text and worth_naming(e.target)
    ]
    name = corpus.symbol(window.position).rpartition(".")[2]
    definitions = window.file.defines.get(name, [])
    opening = max((each for each in definitions if each <= window.position), default=window.position)
    among = sorted(_likeliest_users(corpus, graph.mentioning(name), window, visible), key=corpus.place)
    own = f"{corpus.symbol(window.position)}."
    among = [each for each in among if worth_naming(each) and not f"{corpus.symbol(each)}.".startswith(own)]
    in_source = [each for each in among if corpus.file(each).stored.role == _SOURCE]
    callers = list(islice(graph.callers(opening, name, in_source), _MOST_CALLERS))
    callers = callers or list(islice(graph.callers(opening, name, [at for at in among if at not in in_source]), 1))
    return _distinct(corpus, calls)[:_MOST_CALLS], _distinct(corpus, callers)


def target_of(corpus: Corpus, position: int, beside: Window) -> str:
    """In a form that `read` takes. In the pointer's own file, a name that nothing else defines needs no path."""
    file, symbol = corpus.file(position), corpus.symbol(position)
    if file is beside.file and corpus.defining(symbol.rpartition(".")[2]) == [file]:
        return f"#{symbol}"
    return f"{located(file.source.name, file.path)}#{symbol}"


def _likeliest_users(corpus: Corpus, mentioning: list[int], window: Window, visible: NDArray[np.bool_]) -> list[int]:
    users = [each for each in mentioning if visible.item(each) and corpus.marks.item(each) & _DEFINITION]
    if len(users) <= _CALLERS_TRIED:
        return users
    files = corpus.file_of[users]
    nearness = 2.0 * (corpus.file_role[files] == _SOURCE) + (files == window.file.number)
    return corpus.best(np.array(users), nearness, _CALLERS_TRIED).tolist()


def _distinct(corpus: Corpus, positions: list[int]) -> list[int]:
    return list({(corpus.file_of[each], corpus.symbol(each)): each for each in positions}.values())
