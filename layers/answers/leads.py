"""Names the symbols around an answer's pointers, so that a near miss is one `read` from the answer.

These are the next best by rank, what each pointer calls and is called by, and the copies of the best one's code.
Dreams and what may address a model are never named, since a bare name has no room for their label.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import LineKind, Role
from ..retrieval.corpus import DEFINITION, INJECTION, SOURCE, UNTRUSTED, Corpus, File
from ..retrieval.graph import BASE_CLASS, CALL, Graph
from ..retrieval.ranking import Ranking
from ..text.terms import terms, words
from .targets import is_name, is_only_definer
from .windows import Window

_MOST_NEAR = 15
_CHUNKS_WEIGHED = 60
_LEAST_CHANCE = 0.001
_LONGEST_SYMBOL = 80
_MOST_CALLS = 4
_MOST_CALLERS = 3
_USERS_RESOLVED, _USERS_RESOLVED_FOR_A_NAME = 6, 12
_LEAST_CHANCE_FOR_LINKS = 0.25
"""Those of a later pointer are costly to work out, and would seldom find room."""
_TRIVIAL_LINES = 3
_CALL_KINDS = (CALL, BASE_CLASS)
_DOCUMENTS = (int(Role.PROSE), int(Role.HISTORY))
"""They may name a symbol, but never call it."""
_MAY_CALL = np.array([role not in _DOCUMENTS for role in Role])
_CALL_SHARE, _TRIVIAL_CALL_SHARE, _CALLER_SHARE, _TWIN_SHARE = 0.01, 0.002, 0.02, 0.5
"""What a link is worth beside its own rank, as a share of its pointer's chance."""
_MOST_TWINS, _TWINS_COMPARED = 4, 8
_CLUES, _MOST_WITH_A_CLUE = 6, 200
"""Twins are sought by so many of the code's rarest terms, of those that so few chunks hold."""
_CLUES_SHARED, _LEAST_LIKENESS, _FEWEST_WORDS = 0.5, 0.7, 14
_NO_CODE = {int(LineKind.EMPTY), int(LineKind.COMMENT), int(LineKind.IMPORT)}


class Lead(NamedTuple):
    """A symbol that an answer names without its code."""

    file: File
    symbol: str
    target: str
    """As `read` takes it. Without a path where the file is its pointer's, and nothing else defines the name."""
    chance: float

    def with_path(self) -> "Lead":
        """The same, named so that it can stand anywhere."""
        if not self.target.startswith("#"):
            return self
        return self._replace(target=self.file.location + self.target)


class Links(NamedTuple):
    """The symbols that a window certainly calls, and those that call its own symbol."""

    calls: Sequence[Lead] = ()
    callers: Sequence[Lead] = ()
    """The few that are worth naming."""
    caller_count: int = 0
    """How many certainly call it, named or not."""
    possible_callers: int = 0
    """How many others use its name, and may mean it."""
    twins: Sequence[Lead] = ()
    """Other places with much the same code, which a change may have to follow."""
    twin_count: int = 0

    @property
    def leads(self) -> list[Lead]:
        """All that it names."""
        return [*self.calls, *self.callers, *self.twins]


class Leads:
    """Finds the leads of one answer, whose pointers are the windows `given`."""

    def __init__(
        self, corpus: Corpus, graph: Graph, visible: NDArray[np.bool_], ranking: Ranking, given: list[Window]
    ) -> None:
        self._corpus, self._graph, self._visible, self._given = corpus, graph, visible, given
        self._is_name = ranking.style == "symbol"
        self._chances: dict[int, float] = defaultdict(float)
        """The summed chance of each leading symbol that no pointer has given, by the position of its first chunk."""
        chances = ranking.chances
        positions = np.array(list(chances)[:_CHUNKS_WEIGHED], np.intp)
        is_open = corpus.marks[positions] & UNTRUSTED == 0
        files, starts, ends = corpus.file_of[positions], corpus.start[positions], corpus.end[positions]
        for window in given:
            is_open &= (files != window.file.number) | (starts < window.start) | (ends > window.end)
        positions = positions[is_open]
        named_files = {window.file for window in given}
        for position, symbol, number in np.array((positions, corpus.symbol_ids(positions), files[is_open])).T.tolist():
            file = corpus.files[number]
            if file.symbols[position - file.first]:
                self._chances[symbol] += chances[position]
            elif file not in named_files and self._has_code(position):
                named_files.add(file)  # by its best markup or top-level code, which no symbol holds
                self._chances[position] = chances[position]
        for symbol in self._symbols_at([window.position for window in given]):
            self._chances.pop(symbol, None)

    def near(self) -> list[Lead]:
        """The likeliest symbols after the pointers, best first."""
        corpus, found = self._corpus, []
        rounded = {symbol: round(chance, 7) for symbol, chance in self._chances.items()}
        for symbol in sorted(rounded, key=rounded.__getitem__, reverse=True):
            if (chance := self._chances[symbol]) < _LEAST_CHANCE or len(found) == _MOST_NEAR:
                break
            file, name = corpus.file(symbol), corpus.symbol(symbol)
            if len(name) <= _LONGEST_SYMBOL and not file.source.dream:
                target = self._target(file, name, self._given[-1].file) if name else self._lines_at(symbol)
                found.append(Lead(file, name, target, chance))
        return found

    def links(self, window: Window) -> Links:
        """A window's links. Tests have long names and say little, so one is named only if no source file calls it."""
        twins = self._twins(window) if window is self._given[0] else []
        links = Links(twins=twins[:_MOST_TWINS], twin_count=len(twins))
        is_likely = self._is_name or window is self._given[0] or window.chance >= _LEAST_CHANCE_FOR_LINKS
        if not is_likely or window.shape.marks & INJECTION or not window.shape.marks & DEFINITION:
            return links
        corpus = self._corpus
        text = "\n".join(window.lines)
        called = self._graph.used_by(window.position, lambda name, kind: kind in _CALL_KINDS and name in text)
        calls = {
            symbol: _TRIVIAL_CALL_SHARE if corpus.end[each] - corpus.start[each] < _TRIVIAL_LINES else _CALL_SHARE
            for symbol, each in self._worth_naming(called, window).items()
        }
        certain, possible = self._callers(window)
        callers = list(self._worth_naming(certain, window))
        in_source = [each for each in callers if corpus.file(each).stored.role == SOURCE]
        likeliest = sorted(calls, key=lambda symbol: -round(self._chance(symbol, calls[symbol], window), 7))
        return links._replace(
            calls=[self._link(symbol, calls[symbol], window) for symbol in likeliest[:_MOST_CALLS]],
            callers=[self._link(symbol, _CALLER_SHARE, window) for symbol in in_source[:_MOST_CALLERS] or callers[:1]],
            caller_count=sum(not self._starts_inside(each, window) for each in certain),
            possible_callers=possible,
        )

    def _callers(self, window: Window) -> tuple[list[int], int]:
        """A chunk of each symbol that certainly calls the window's, and how many others may.

        Only a few uses of the name are resolved: those in source first, and among them those in other files.
        """
        corpus, file = self._corpus, window.file
        symbol = corpus.symbol(window.position)
        name = symbol.rpartition(".")[2]
        definitions = corpus.definitions(name).get(file, [])
        opening = max((each for each in definitions if each <= window.position), default=window.position)
        users = np.array(self._graph.mentioning(name), np.intp)
        files = corpus.file_of.take(users)
        roles, is_beside = corpus.file_role.take(files), files == file.number
        may_call = self._visible.take(users) & _MAY_CALL.take(roles)
        for at in is_beside.nonzero()[0].tolist():  # its own members do not
            may_call[at] &= not f"{file.symbols[users.item(at) - file.first]}.".startswith(f"{symbol}.")
        order = corpus.order(users, 2.0 * (roles == SOURCE) - is_beside)
        ordered = users[order[may_call[order]]].tolist()
        symbols = self._symbols_at(ordered)
        count = _USERS_RESOLVED_FOR_A_NAME if self._is_name else _USERS_RESOLVED
        meanings = self._graph.meanings(name, ordered[:count])
        certain: dict[int, int] = {}
        possible = set(symbols[count:])
        for user, symbol_id in zip(ordered[:count], symbols, strict=False):
            if user in meanings:
                meant = meanings[user]
                if opening in meant:
                    certain.setdefault(symbol_id, user)
                elif not meant:
                    possible.add(symbol_id)
        return list(certain.values()), len(possible - certain.keys())

    def _twins(self, window: Window) -> list[Lead]:
        """The places in files of the same role that repeat most of the hit's own code, the closest copy first."""
        corpus, role, shape = self._corpus, window.file.stored.role, window.shape
        if role in _DOCUMENTS or shape.marks & INJECTION:
            return []
        first = corpus.first_line.item(window.position) + window.start - shape.start
        kinds = corpus.line_kinds[first : first + len(window.lines)].tolist()
        rows = zip(window.lines, kinds, window.stretch.chunks.tolist(), strict=True)
        code = " ".join([line for line, kind, chunk in rows if chunk == window.position and kind not in _NO_CODE])
        if len(own := words(code)) < _FEWEST_WORDS:
            return []
        texts = corpus.texts(self._with_rarest_terms(code, window))
        alike = {position: _likeness(own, words(text.replace("\n", " "))) for position, text in texts.items()}
        copies = [position for position in alike if alike[position] >= _LEAST_LIKENESS]
        found: dict[str, Lead] = {}
        for position in sorted(copies, key=lambda each: (-alike[each], corpus.place(each))):
            file, name, lines = corpus.file(position), corpus.symbol(position), corpus.shape(position)
            if not any(position in other.chunks for other in self._given) and not file.source.dream:
                target = self._lines_at(position)
                is_named = lines.marks & DEFINITION and 0 < len(name) <= _LONGEST_SYMBOL
                if is_named and (file, name) != (window.file, corpus.symbol(window.position)):
                    target = self._target(file, name, window.file)
                found.setdefault(target, Lead(file, name, target, _TWIN_SHARE * window.chance))
        return list(found.values())

    def _with_rarest_terms(self, code: str, window: Window) -> list[int]:
        """The few other chunks that hold the most of the rarest terms of a window's code."""
        corpus, distinct = self._corpus, list(set(terms(code)))
        counted = sorted(zip(corpus.lexicon.counts(distinct), distinct, strict=True))
        clues = [term for count, term in counted if 1 < count <= _MOST_WITH_A_CLUE][:_CLUES]
        positions, held = np.unique(corpus.lexicon.postings(*clues).positions, return_counts=True)
        is_rival = (held >= _CLUES_SHARED * len(clues)) & (positions != window.position) & self._visible.take(positions)
        positions, held = positions[is_rival], held[is_rival]
        is_rival = corpus.file_role[corpus.file_of[positions]] == window.file.stored.role
        is_rival &= corpus.marks[positions] & UNTRUSTED == 0
        return corpus.best(positions[is_rival], held[is_rival].astype(float), _TWINS_COMPARED).tolist()

    def _worth_naming(self, positions: list[int], window: Window) -> dict[int, int]:
        """The definitions among some chunks that need no label and lie outside the window, by their symbols."""
        corpus = self._corpus
        kept = [
            each
            for each in positions
            if (marks := corpus.marks.item(each)) & DEFINITION and not marks & UNTRUSTED and self._visible.item(each)
            if not corpus.file(each).source.dream and not self._starts_inside(each, window)
        ]
        return dict(zip(self._symbols_at(kept), kept, strict=True))

    def _link(self, symbol: int, share: float, window: Window) -> Lead:
        file, name = self._corpus.file(symbol), self._corpus.symbol(symbol)
        return Lead(file, name, self._target(file, name, window.file), self._chance(symbol, share, window))

    def _chance(self, symbol: int, share: float, window: Window) -> float:
        return share * window.chance + self._chances.get(symbol, 0.0)

    def _symbols_at(self, positions: list[int]) -> list[int]:
        return self._corpus.symbol_ids(np.array(positions, np.intp)).tolist() if positions else []

    def _starts_inside(self, position: int, window: Window) -> bool:
        return position in window.file.positions and window.start <= self._corpus.start.item(position) <= window.end

    def _has_code(self, position: int) -> bool:
        first, shape = self._corpus.first_line.item(position), self._corpus.shape(position)
        return not _NO_CODE.issuperset(self._corpus.line_kinds[first : first + shape.end - shape.start + 1].tolist())

    def _lines_at(self, position: int) -> str:
        file, shape = self._corpus.file(position), self._corpus.shape(position)
        return f"{file.location}:{shape.start}-{shape.end}"

    def _target(self, file: File, name: str, beside: File) -> str:
        """Names a symbol as `read` takes it. In the file `beside`, a name that nothing else defines needs no path."""
        if file is beside and is_only_definer(self._corpus, file, name):
            return f"#{name}"
        owner, _, member = name.partition(".")
        is_files_class = member and file.path.rpartition("/")[2].partition(".")[0] == owner and not file.has_headings
        if is_files_class and is_name(name):
            ending_so = f"{file.stored.symbols}\n".count(f".{member}\n") + file.symbols.count(member)
            name = member if ending_so == file.symbols.count(name) else name
        return f"{file.location}#{name}"


def _likeness(own: list[str], other: list[str]) -> float:
    """How much of some code another repeats: of its words, and of each three in a row, whichever is less.

    A word that only one of them has is taken to be renamed, so in a row it stands for any such word.
    """
    shared = set(own).intersection(other)
    if (of_words := len(shared) / len(set(own))) < _LEAST_LIKENESS:
        return of_words
    rows = ([word if word in shared else "" for word in each] for each in (own, other))
    own_threes, other_threes = (set(zip(row, row[1:], row[2:], strict=False)) for row in rows)
    return min(of_words, len(own_threes & other_threes) / len(own_threes))
