"""Builds the graph of what uses some symbols, outwards from them, as far as the index can tell.

An edge is *sure* where the resolved graph says that a mention can mean nothing else. Code also runs by ways that no
mention shows: through a variable, an override, a callback, a fixture or an import. Those give unsure edges.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...vaults.index.schema import Mark, Role
from ...vaults.limits import MAX_IMPACT_SYMBOLS
from ..retrieval.corpus import File
from ..retrieval.graph import BASE_CLASS, Edge
from ..retrieval.imports import may_use
from ..retrieval.ranking import Searcher
from .changes import FileChange
from .code import Code, Deleted, Node, Step, Users
from .file_graph import FileGraph
from .uses import Form, Use, Uses

_NOT_CODE = (Role.PROSE, Role.DATA, Role.HISTORY)
_IMPORTS_BY_FILE = ("python", "javascript")
"""In the other languages, code can use a file that it does not import."""
_NEEDS_RECEIVER = ("python", "javascript", "go", "php", "rust")
_COMPONENTS = ("vue", "svelte", "astro")
_CONSTRUCTORS = frozenset({"__init__", "__new__", "constructor", "initialize", "__construct", "init"})
_PROTOCOL_METHODS = frozenset(
    {"String", "Error", "Unwrap", "ServeHTTP", "Read", "Write", "WriteHeader", "Close", "MarshalJSON", "UnmarshalJSON"}
    | {"toString", "toJSON", "equals", "hashCode", "compareTo", "to_s", "fmt", "drop", "render"}
)
"""Standard libraries call these on the objects that they are given."""

_PLAIN_BASES = frozenset({"object", "ABC", "Generic", "Protocol", "Serializable", "Cloneable"})
"""These call no method of their heirs."""
_NAME = re.compile(r"[\w$]+[?!]?")
_TEST_NAME = re.compile(r"test_|Test(?!Case)")
_CALL_BY_NAME = re.compile(r"\bgetattr\(self, (?![\"']\w+[\"'] ?[,)])|\bpublic_send\(|\bthis\[|\$this->[{$]")

Found = Iterator[tuple[Code, Step]]


class UserFinder:
    """Finds the users of code among the files that a request may see."""

    def __init__(self, searcher: Searcher, shown_files: NDArray[np.bool_]) -> None:
        self._searcher, self._corpus = searcher, searcher.corpus
        code_files = [file for file in self._corpus.files if shown_files[file.number]]
        code_files = [file for file in code_files if file.stored.role not in _NOT_CODE]
        self._is_code = np.zeros(len(shown_files), bool)
        self._is_code[[file.number for file in code_files]] = True
        self._uses = Uses(searcher, self._is_code)
        self._files = FileGraph(searcher.graph, code_files)
        self._chunks_in = cache(_chunks_by_symbol)
        self._ancestors = cache(lambda owner: _closure({owner}, self._bases))
        self._partners = cache(self._find_partners)
        self._calls_unseen = cache(self._may_call_unseen)

    def locate(self, changes: list[tuple[str, FileChange]]) -> tuple[list[Node], list[str]]:
        """The code that changed in some files, each given with its vault, and the paths of those that are not code."""
        sources = {source.name: source for source in self._corpus.sources}
        changed: list[Node] = []
        not_code = []
        for vault, change in changes:
            file = sources[vault].files.get(change.path)
            if file is None and change.removed:
                changed += [Deleted(change.path, symbol) for symbol in change.removed]
            elif file is None or not self._is_code[file.number]:
                not_code.append(change.path)
            else:
                changed += [Code(file, change.holders.get(name, name)) for name in change.symbols + change.removed]
                if change.top_level:
                    changed.append(Code(file))
        return list(dict.fromkeys(changed)), not_code

    def users_of(self, changed: list[Node]) -> Users:
        """Follows the users of the changed code, and theirs in turn: the surest ways first, and then the shortest."""
        graph: nx.DiGraph[Node] = nx.DiGraph()
        graph.add_nodes_from(changed)
        class_of: dict[Node, Code] = {}
        starts, followed = set(changed), set[Node]()
        order = count()
        waiting = [(0, next(order), code) for code in changed]  # a heap, by the number of unsure steps on the way
        while waiting and len(followed) < MAX_IMPACT_SYMBOLS:
            doubts, _, code = heappop(waiting)
            if code in followed or _is_test(code):
                continue
            followed.add(code)
            steps = self._steps_from(code, code in starts)
            for user, step in steps.items():
                graph.add_edge(code, user, step=step)
                heappush(waiting, (doubts + 1 if step is Step.UNSURE else doubts, next(order), user))
            is_doubtful = any(step is not Step.SURE for step in steps.values())
            if isinstance(code, Code) and is_doubtful and (owner := self._made_class(code)):
                class_of[code] = owner
                graph.add_node(owner)
                heappush(waiting, (doubts, next(order), owner))
        return Users(graph, class_of, is_complete=all(code in followed or _is_test(code) for _, _, code in waiting))

    def _steps_from(self, code: Node, is_changed: bool) -> dict[Code, Step]:
        """The direct users in a fixed order, each with the best that is known of it."""
        if isinstance(code, Deleted):  # what still uses its name, and finds it nowhere
            found = [(use.user, Step.UNSURE) for use in self._uses.of(code.symbol) if not use.edges]
        else:
            found = [(user, step) for user, step in self._direct_users(code, is_changed) if user != code]
        return dict(sorted(found, key=lambda pair: (pair[0].file.path, pair[0].symbol, pair[1])))

    def _direct_users(self, code: Code, is_changed: bool) -> Found:
        is_component = code.file.stored.kind in _COMPONENTS
        if not code.symbol:
            step = Step.SURE if is_component else Step.IMPLIED  # a component is imported to be rendered
            yield from ((Code(file), step) for file in self._runners_of_top_level(code.file))
        elif self._is_block(code):  # what is around it sets it up
            yield self._around(code), Step.SURE if is_component else Step.IMPLIED
        elif owner := self._class_of(code):
            yield from self._users_of_method(code, owner)
        else:
            found = list(self._users_of_name(code, with_types=is_changed))
            yield from found
            if code.owner:  # the function around it may pass it on
                yield self._around(code), Step.UNSURE
            elif self._is_registered(code, has_users=any(user != code for user, _ in found)):
                yield Code(code.file), Step.IMPLIED

    def _users_of_name(self, code: Code, with_types: bool) -> Found:
        """The users of a function, a class or a constant. Naming a class as a type runs none of its code."""
        own_chunks = self._own_chunks(code)
        for use in self._uses.of(code.name):
            if use.forms == Form.TYPE and not with_types:
                continue
            edges = use.edges or []
            to_this = [edge for edge in edges if edge.target in own_chunks]
            if to_this and (_step_of(to_this) is Step.SURE or self._may_see(use.user.file, code.file)):
                yield use.user, _step_of(to_this)
            elif not any(edge.is_certain for edge in edges) and self._may_mean(use, code):
                yield use.user, Step.UNSURE

    def _may_mean(self, use: Use, code: Code) -> bool:
        """Whether a name that nothing resolved may mean a function, a class or a constant."""
        user, definer = use.user.file, code.file
        if not self._may_see(user, definer):
            return False
        if code.owner:
            return user is definer and use.user.symbol.startswith(code.owner)
        if _is_below_conftest(user, definer) or (user is definer and user.stored.role == Role.TEST):
            return True  # a fixture is used by taking a parameter of its name
        if Form.IN_MODULE in use.forms or (use.edges is not None and Form.MEMBER in use.forms):
            return True
        if not use.forms & (Form.BARE | Form.TYPE) or (Form.BOUND in use.forms and use.edges is None):
            return False
        return user is definer or user.family not in _IMPORTS_BY_FILE or self._is_named_in(user, code)

    def _is_named_in(self, user: File, code: Code) -> bool:
        """Whether a file that holds a name as a word has imported it, or gives its dotted path in a string."""
        return self._uses.is_imported(user, code.name) or code.file in self._searcher.graph.imports(user)

    def _users_of_method(self, code: Code, owner: Code) -> Found:
        """Its callers. Where the language or a library calls it, the code that makes its objects stands for those."""
        if code.name in _CONSTRUCTORS or (code.name.startswith("__") and code.name.endswith("__")):
            yield owner, Step.SURE if code.name in _CONSTRUCTORS else Step.IMPLIED
            return
        own_chunks, has_callers = self._own_chunks(code), False
        for use in self._uses.of(code.name):
            to_this = [edge for edge in use.edges or [] if edge.target in own_chunks]
            if use.user != code and (to_this or self._may_call_method(use, code, owner)):
                has_callers = True
                yield use.user, _step_of(to_this)
        is_public = not code.name.startswith("_")
        if not has_callers or code.name in _PROTOCOL_METHODS or (is_public and self._calls_unseen(owner)):
            yield owner, Step.IMPLIED

    def _may_call_method(self, use: Use, method: Code, owner: Code) -> bool:
        """Whether a name that was not resolved to a method may mean it all the same, as it may an override."""
        user, definer = use.user.file, method.file
        certain = [self._code_at(edge.target) for edge in use.edges or [] if edge.is_certain]
        if certain and Form.MEMBER not in use.forms and not any(target.owner for target in certain):
            return False
        if use.forms & (Form.MEMBER | Form.IN_MODULE):
            return self._may_see(user, definer) or (may_use(user, definer) and self._files.loads(definer, user))
        if Form.OWN_MEMBER in use.forms or (Form.BARE in use.forms and user.family not in _NEEDS_RECEIVER):
            around = self._class_of(use.user)
            if around is None:
                return self._may_see(user, definer)
            return owner in self._ancestors(around) or around in self._partners(owner)
        return Form.BARE in use.forms and user is definer and (use.user == owner or user.stored.kind in _COMPONENTS)

    def _is_block(self, code: Code) -> bool:
        """Whether it is a route, a handler, a test or a template. It has a title, which no code calls it by."""
        if not _NAME.fullmatch(code.name):
            return True
        return code.symbol in self._chunks_in(code.file) and code.name not in code.file.defines

    def _is_registered(self, code: Code, has_users: bool) -> bool:
        """Whether something may run it without naming it: a decorator, a component's template, or the language."""
        if code.file.stored.kind in _COMPONENTS or code.name in ("default", "init", "__getattr__"):
            return True
        is_decorated = any(self._uses.text(at).lstrip().startswith("@") for at in self._own_chunks(code)[:1])
        return is_decorated and not has_users

    def _may_see(self, user: File, definer: File) -> bool:
        """Whether a name in one file may mean a definition in another."""
        if not may_use(user, definer):
            return False
        if self._files.loads(user, definer) or _is_below_conftest(user, definer):
            return True
        if user.family == "go":
            # An import of a module's top folder leads to no file, since that folder has no name in our paths.
            return posixpath.dirname(definer.path) in (posixpath.dirname(user.path), "")
        return user.family not in _IMPORTS_BY_FILE

    def _runners_of_top_level(self, file: File) -> list[File]:
        importers = self._files.importers(file)
        if posixpath.basename(file.path) == "conftest.py":
            importers += [other for other in self._files.files if _is_below_conftest(other, file)]
        if file.family == "go":  # the files of a folder are built and started as one
            folder = posixpath.dirname(file.path)
            importers += [other for other in self._files.files if posixpath.dirname(other.path) == folder]
        return importers

    def _class_of(self, code: Code) -> Code | None:
        """The type that a symbol is a member of. Go, Rust and C++ may declare it in another file."""
        chunks = self._chunks_in(code.file).get(code.owner, [])
        if not code.owner or any(self._corpus.marks.item(position) & Mark.FUNCTION for position in chunks):
            return None
        definers = [] if chunks else self._corpus.defining_callable(code.owner)
        folder = posixpath.dirname(code.file.path)
        beside = [file for file in definers if self._is_code[file.number] and posixpath.dirname(file.path) == folder]
        return Code(min(beside, key=lambda file: file.path, default=code.file), code.owner)

    def _made_class(self, code: Code) -> Code | None:
        """A method's class, if any code is seen to make its objects. One that is loaded by name has none."""
        owner = self._class_of(code)
        return owner if owner and any(user != owner for user, _ in self._users_of_name(owner, False)) else None

    def _find_partners(self, owner: Code) -> set[Code]:
        """A class's bases, and those that its heirs mix it with. Their code may call its methods on `self`."""
        return set().union(*map(self._ancestors, [owner, *self._heirs(owner)]))

    def _may_call_unseen(self, owner: Code) -> bool:
        """Whether a class extends one of a library, or it or a base calls methods by a name that it works out."""
        for each in self._ancestors(owner):
            rows = self._corpus.fetch(self._own_chunks(each), "mentions", "receivers").values()
            mentions = (pair for names, ways in rows for pair in zip(names.split(), ways.split(), strict=False))
            bases = {name for name, way in mentions if way[0] == BASE_CLASS} - _PLAIN_BASES
            if len(bases) > len(set(self._bases(each))):
                return True
            members = [at for at in each.file.positions if self._corpus.symbol(at).startswith(f"{each.symbol}.")]
            if any(_CALL_BY_NAME.search(self._uses.text(position)) for position in members):
                return True
        return False

    def _heirs(self, owner: Code) -> list[Code]:
        own_chunks = self._own_chunks(owner)
        return [
            use.user
            for use in self._uses.of(owner.name)
            if any(edge.kind == BASE_CLASS and edge.target in own_chunks for edge in use.edges or [])
        ]

    def _bases(self, owner: Code) -> list[Code]:
        edges = self._searcher.graph.edges(self._own_chunks(owner)).values()
        return [self._code_at(edge.target) for each in edges for edge in each if edge.kind == BASE_CLASS]

    def _own_chunks(self, code: Code) -> list[int]:
        """A short constant or a nested function has none of its own, and stands in another's."""
        return self._chunks_in(code.file).get(code.symbol) or code.file.callables(code.name)

    def _code_at(self, position: int) -> Code:
        return Code(self._corpus.file(position), self._corpus.symbol(position))

    def _around(self, code: Code) -> Code:
        outer = [symbol for symbol in self._chunks_in(code.file) if code.symbol.startswith(f"{symbol}.")]
        return Code(code.file, max(outer, key=len, default=""))


def _step_of(edges: list[Edge]) -> Step:
    return Step.SURE if any(edge.is_certain for edge in edges) else Step.UNSURE


def _closure(start: set[Code], neighbours: Callable[[Code], list[Code]]) -> set[Code]:
    found, waiting = set(start), list(start)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def _chunks_by_symbol(file: File) -> dict[str, list[int]]:
    chunks = defaultdict(list)
    for position, symbol in zip(file.positions, file.symbols, strict=False):
        chunks[symbol].append(position)
    return chunks


def _is_test(code: Node) -> bool:
    """Whether it is a test function, which nothing uses."""
    return isinstance(code, Code) and code.file.stored.role == Role.TEST and bool(_TEST_NAME.match(code.name))


def _is_below_conftest(user: File, definer: File) -> bool:
    """pytest gives a conftest's fixtures to the tests below it, without an import."""
    folder, name = posixpath.split(definer.path)
    return name == "conftest.py" and user.family == "python" and (not folder or user.path.startswith(f"{folder}/"))
