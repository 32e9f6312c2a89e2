"""Puts an answer together: what changed, who uses it, the tests to run, and why any were added untraced."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Role
from ..indexing.roles import likely_role
from ..indexing.uses import Trait
from ..text.phrases import counted, listed
from .callers import UserFinder
from .changes import FileChange
from .code import Code, Node, Other, Step, Users
from .links import IMPORTS_BY_FILE, Links, is_test_code
from .reply import Caller, Impact
from .tests import TestPicker, likeliest_first

_MOST_CALLERS = 200
"""More than a reply has room for."""
_CAVEAT = "code that is reached by reflection, settings or another process is not always seen, so this may not be all"


class Survey:
    """One request. Ways are followed through every indexed file, but only those in `shown_files` are named."""

    def __init__(self, links: Links, shown_files: NDArray[np.bool_]) -> None:
        self._links, self._shown_files, self._finder = links, shown_files, UserFinder(links)
        self._sources = {source.name: source for source in links.corpus.sources}
        self._changed: list[Node] = []
        self._doubted: dict[str, list[Node]] = defaultdict(list)
        """What may have changed as well, by the reason."""
        self._private: set[str] = set()

    def add_change(self, vault: str, change: FileChange) -> None:
        """Takes in a file that was compared."""
        source = self._sources[vault]
        file = source.files.get(change.path)
        if file is None or file not in self._links.uses:
            is_deleted = file is None and not (change.symbols or change.top_level or change.doubt)
            is_program = is_deleted and likely_role(change.path) in (Role.SOURCE, Role.TEST, Role.EXAMPLE)
            self._changed += [Other(source, change.path, name, True) for name in change.removed if is_program]
            self._changed.append(Other(source, change.path, "", is_deleted))
            return
        names = change.symbols + change.removed + [""] * change.top_level
        self._changed += [self._finder.locate(file, name) for name in names]
        self._doubted[change.doubt] += [self._finder.locate(file, name) for name in change.doubted]
        if change.top_level and file.family not in IMPORTS_BY_FILE:  # its users need not import it
            self._doubted[""] += [Code(file, piece.symbol) for piece in self._links.uses[file].pieces]

    def add_file(self, vault: str, path: str, *, is_private: bool) -> None:
        """Takes in a file of which it is only known that it changed."""
        source = self._sources[vault]
        file = source.files.get(path)
        whole: Node = Code(file) if file and file in self._links.uses else Other(source, path)
        if is_private:
            self._private.add(path)
        else:
            self._changed.append(whole)
        pieces = self._links.uses[whole.file].pieces if isinstance(whole, Code) else []
        self._doubted[""] += [whole, *(whole._replace(symbol=piece.symbol) for piece in pieces)]

    def describe(self, together: Mapping[str, float], notes: list[str], *, is_partial: bool) -> Impact:
        """Everything that is known of the change. `within_budget` cuts it down."""
        changed = list(dict.fromkeys(self._changed))
        doubted = [node for nodes in self._doubted.values() for node in nodes]
        users = self._finder.users_of(changed + doubted)
        picker = TestPicker(self._links, self._finder)
        picked = picker.pick(changed + doubted, users)
        if is_partial and users.ways:
            picked, notes = self._finder.tests, [*notes, "partial: not every test is indexed yet, so run all the tests"]
        tests = {file for file in picked if self._is_shown(Code(file))}
        notes = [*notes, *self._reasons(picker.reasons)]
        if self._private:
            notes.append(f"changed and followed, but not named: {counted(len(self._private), 'private file')}")
        if len(tests) < len(picked):
            notes.append(f"partial: left out as private or withheld: {counted(len(picked) - len(tests), 'test file')}")
        callers = list(self._callers(users))
        return Impact(
            changed=[node.target for node in changed],
            callers=[_caller(users, node) for node in callers[:_MOST_CALLERS]],
            omitted_callers=len(callers[_MOST_CALLERS:]),
            tests=[Code(file).target for file in likeliest_first(tests, changed, users, together)],
            notes=[*notes, _CAVEAT] if changed else notes,
        )

    def _reasons(self, guessed: Mapping[str, Mapping[Node, None]]) -> Iterator[str]:
        for reason, nodes in [*self._doubted.items(), *guessed.items()]:
            paths = sorted({node.path for node in nodes if self._is_shown(node)})
            if reason and nodes:
                yield f"widened for {listed(paths, ', ') or 'a private file'}: {reason}"

    def _callers(self, users: Users) -> Iterator[Node]:
        """The code that a chain of calls leads to, by a way that may be shown. Tests are listed apart."""
        shown: set[Node | None] = {None}
        for node, way in users.ways.items():
            if not way.is_implied and way.used in shown and self._is_shown(node):
                shown.add(node)
                if way.used and isinstance(node, Code) and not self._is_test(node):
                    yield node

    def _is_shown(self, node: Node) -> bool:
        file = node.source.files.get(node.path)
        return node.path not in self._private and (not file or not file.alive or self._shown_files.item(file.number))

    def _is_test(self, code: Code) -> bool:
        if code.file not in self._finder.tests or is_test_code(code.file):
            return is_test_code(code.file)
        piece = self._links.uses[code.file].by_symbol.get(code.symbol)
        return piece is not None and Trait.TEST in piece.traits


def _caller(users: Users, node: Node) -> Caller:
    via, way = [], users.ways[node]
    while way.used:
        via.append(("" if way.step is Step.SURE else "?") + (way.used.symbol or way.used.target))
        way = users.ways[way.used]
    return Caller(target=node.target, distance=len(via), sure=not any(each[0] == "?" for each in via), via=via)
