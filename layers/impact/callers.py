"""Finds what uses some code, outwards from it.

A name is followed through imports, re-exports and renamings. Where code may also run without being named, the step
leads to what stands for all who could run it: from a method to its class, and from a function to its file.
The search takes a whole frontier at a time: one look-up gives all the uses of its names, and a rule is a mask on them.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple, TypeVar
from weakref import proxy

import numpy as np

from ...vaults.index.schema import Role
from ..indexing.uses import BARE, BY_NAME, SELF, Form, Names, Trait, spans
from ..parsing.outline import DEFAULT_EXPORT, WHOLE_MODULE
from ..retrieval.corpus import File
from ..retrieval.graph import is_distinctive_name
from ..retrieval.imports import IMPORTS_BY_FILE, folders_upwards, last_word, may_use
from .file_kinds import is_documentation, is_program, is_settings
from .links import Code, Links, Mask, Node, Numbers, Other

IMPLIED, ON_OBJECT, UNSURE, SURE = range(4)
"""How one piece of code is known to use another, the better known the greater. It loads the file or makes the object,
and so lets something else run the code; it calls a method of that name on an object that may be of another class; it
holds the name, which may mean something else; or the name can mean nothing else."""

_Result = TypeVar("_Result")
_LENGTHS = np.array([4, 2.5, 2, 1])
"""Of each kind of step. A doubtful one counts for several, so that a caller is shown by a sure way where it has one."""
_NO_CALLS = 1e6
"""Added once to the length of a way that is no chain of calls."""
_NEEDS_RECEIVER = ("python", "javascript", "go", "php", "rust")
_SEES_ONE_FOLDER = ("go", "hcl")
_COMPONENTS = ("vue", "svelte", "astro")
_CONSTRUCTORS = frozenset({"__init__", "__new__", "constructor", "initialize", "__construct", "init"})
_CONVERSION = re.compile(r"to[A-Z_]")
_LOADS_BY_NAME = "import_module __import__ iter_modules walk_packages glob readdirSync import require"


class Steps(NamedTuple):
    """The direct users of some code and of all that they lead to, as columns in which each used piece has one run."""

    used: Numbers
    user: Numbers
    step: Numbers
    class_of: dict[int, int]
    """The class of each method that is called on an object. The users of those classes are there too."""
    reached: set[int]


class Way(NamedTuple):
    """The last step of the best way from the changed code to some user. Changed code has -1 for `used`."""

    length: float
    is_implied: bool
    """It is no chain of calls."""
    used: int
    step: int


class UserFinder:
    """Finds users, and remembers them until the index changes. Code is known by its place in `nodes`."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self.nodes: list[Node] = list(links.code)
        self._numbers = dict(links.numbers)
        self._followed, self._steps = set[int](), np.zeros((3, 0), np.intp)
        self._found: list[tuple[Numbers, Numbers, Numbers]] = []
        self._listed: list[tuple[int, int, int]] = []
        """These two gather the steps from a frontier: in columns, and one by one."""
        self._module_names = remembering(self._find_module_names)
        self._classes_around = remembering(self._find_classes_around)
        self._files_holding = cache(lambda name: {links.tops[links.code[user].file] for user in links.holding(name)})
        self._definitions = Counter(
            name for file, uses in links.uses.items() if file not in links.leaves for name in uses.defined_names
        )
        by_name = (links.code[user] for name in (BY_NAME, "send", "public_send") for user in links.holding(name))
        self._calling_unseen = links.heirs({last_word(_owner(user).symbol) for user in by_name} | links.foreign_bases)
        """The classes that extend one of a library, or that call methods by a name that they or a base work out."""
        labels, self._top_of = Names(), links.tops.__getitem__
        self._top = links.column(self._top_of)
        self._language = links.column(lambda file: labels[f"{file.source.name}/{file.family}"])
        self._folder = links.column(lambda file: labels[file.folder])
        self._is_test = links.column(lambda file: file.is_test_code) > 0
        self._imports_files = links.column(lambda file: file.family in IMPORTS_BY_FILE) > 0
        self._sees_one_folder = links.column(lambda file: file.family in _SEES_ONE_FOLDER) > 0

    def number(self, node: Node) -> int:
        """Its place in `nodes`. What the index does not list, such as a field or a deleted file, is added."""
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def locate(self, file: File, symbol: str) -> Code:
        """A symbol as it can be followed. What is local to a function or a literal stands for that."""
        pieces, outer = self._links.uses[file].by_symbol, symbol
        while outer not in pieces:
            outer = outer.rpartition(".")[0]
        if not outer and file.family in IMPORTS_BY_FILE:
            return Code(file, symbol.partition(".")[0])
        is_field = pieces[outer].kind == "class" and file.family != "hcl"
        return Code(file, symbol if is_field or not outer else outer)

    def follow(self, changed: Iterable[Node]) -> tuple[Steps, dict[int, Way]]:
        """Follows the users of the changed code, and theirs in turn, to the end, and gives the best way to each."""
        starts = list(map(self.number, changed))
        frontier, reached = set(starts), set[int]()
        rounds = [self._direct_users(sorted(frontier), is_changed=True)]
        class_of: dict[int, int] = {}
        while frontier:
            used, user, step = rounds[-1]
            methods = np.unique(used[step == ON_OBJECT]).tolist()
            class_of |= {each: self.number(_owner(self.nodes[each])) for each in methods}
            reached |= frontier
            frontier = {*np.flatnonzero(np.bincount(user)).tolist(), *class_of.values()} - reached
            if new := frontier - self._followed:
                self._steps = np.hstack([self._steps, self._direct_users(sorted(new), is_changed=False)])
                self._followed |= new
            rounds.append(self._steps.compress(np.isin(self._steps[0], list(frontier)), axis=1))
        used, user, step = np.hstack(rounds)
        steps = Steps(used, user, step, class_of, reached)
        return steps, _best_ways(starts, steps, self.nodes)

    def _direct_users(self, frontier: list[int], *, is_changed: bool) -> Numbers:
        """Three rows: the used code, a user, and the best that is known of that step."""
        self._found, self._listed = [], []
        members, imported, named = list[Code](), list[Code](), list[Code]()
        for number in frontier:
            node = self.nodes[number]
            if isinstance(node, Other):
                self._add_each(number, self._users_of_deleted(node) if node.symbol else self._readers(node))
            elif not node.symbol:
                self._add_users_of_file(number, node.file)
                if is_changed and not is_program(node.file):  # a template, a query or a file of an unknown kind
                    self._add_each(number, self._readers(Other(node.source, node.path)))
            elif (facts := self._facts(node))[0] == "block":  # no code calls a route or a test by its title
                if Trait.TEST not in facts[1]:
                    outer = _owner(node) if _owner(node).symbol in self._links.uses[node.file].by_symbol else None
                    step = SURE if node.file.stored.kind in _COMPONENTS else IMPLIED
                    self._add_each(number, [(outer or Code(node.file), step)])
            elif "." in node.symbol and node.file.family != "hcl":
                members.append(node)
            elif node.symbol == "__getattr__" and not is_changed:
                self._add(number, self._askers_of_missing_names(node.file), IMPLIED)
            else:
                (imported if node.file.family in IMPORTS_BY_FILE else named).append(node)
        self._add_users_by_import(imported, is_changed)
        self._add_users_by_name(named, is_changed)
        self._add_unnamed_users(imported + named)
        self._add_users_of_members(members, is_changed)
        used, user, step = self._gathered()
        keys = np.sort((used << 32 | user << 2 | step)[used != user])
        keys = keys[np.diff(keys >> 2, append=-1) != 0]  # the last of each pair has the best step
        return np.array([keys >> 32, keys >> 2 & (1 << 30) - 1, keys & 3])

    def _gathered(self) -> Numbers:
        return np.concatenate([np.array(self._listed, np.intp).reshape(-1, 3).T, *self._found], axis=1)

    def _add(self, used: int, users: Iterable[int], step: int) -> None:
        self._listed += [(used, user, step) for user in users]

    def _add_each(self, used: int, found: Iterable[tuple[Node, int]]) -> None:
        self._listed += [(used, self.number(user), step) for user, step in found]

    def _add_unnamed_users(self, symbols: list[Code]) -> None:
        """A fixture has takers. What nothing names may be looked up in its file, as settings and commands are."""
        links, (used, user, _) = self._links, self._gathered()
        named = set(used[used != user].tolist())
        for code in symbols:
            file, number, (kind, traits) = code.file, self._numbers[code], self._facts(code)
            is_fixture = Trait.FIXTURE in traits or (kind == "function" and file.path.endswith("conftest.py"))
            self._add(number, takers := self._takers_of_fixture(code) if is_fixture else [], UNSURE)
            is_unknown = not kind and file.family in IMPORTS_BY_FILE  # it is gone, or is part of a nameless literal
            is_unused = not (takers or number in named or file in links.tests or file.family == "go")
            is_looked_up = is_unused and (kind == "value" or (links.is_entry(file) and Trait.FIXTURE not in traits))
            if file.stored.kind in _COMPONENTS or is_unknown or is_looked_up or Trait.REGISTERED in traits:
                self._add(number, [self._top_of(file)], IMPLIED)

    def _askers_of_missing_names(self, file: File) -> Iterator[int]:
        """Python calls a module's `__getattr__` for those who ask it for a name that it lacks."""
        links, uses = self._links, self._links.uses[file]
        known = {each.local for each in links.bindings(file) if not uses.holds(each.local)}  # the rest may be lazy
        for other in links.importers(file):
            for _, name, local in (each for each in links.bindings(other) if each.origin == file.path):
                asked = links.uses[other].members_of(local) if name == WHOLE_MODULE else {name}
                if missing := asked - known - uses.by_symbol.keys():
                    yield from links.find(missing, [other] * len(missing)).user.tolist() or [self._top_of(other)]
        yield from self._users_of_modules[file]

    def _add_users_by_import(self, symbols: list[Code], is_changed: bool) -> None:
        """The users of functions, classes and constants, under every name that imports and exports give them."""
        links, asked, importing, receivers = self._links, list[tuple[Code, str]](), list[int](), list[int]()
        for code in symbols:
            holders, modules = self._offers(code)
            self._add(self._numbers[code], {user for file in modules for user in self._users_of_modules[file]}, IMPLIED)
            module_names = set[int]().union(*map(self._module_names, modules))
            for name, tops in holders.items():
                importing += [len(asked) << 32 | top for top in tops]
                receivers += [len(asked) << 32 | each for each in module_names]
                asked.append((code, name))
        which, receiver, form, user = links.find(name for _, name in asked)
        used, definer, with_types = self._columns([code for code, _ in asked], is_changed)[:, which]
        facts = [(name.islower(), is_distinctive_name(name), self._facts(code)[0] == "class") for code, name in asked]
        is_lower, is_distinctive, is_class = _flags(facts, 3)[:, which]

        @cache
        def may_be_global(at: int, top: int) -> bool:
            """Whether a bare name may mean the code though no import says so: one was lost, or none is needed."""
            (code, name), file = asked[at], links.code[top].file
            if name in links.uses[file].by_symbol:
                return False
            origins = [each.origin for each in links.bindings(file) if each.local == name]
            return not any(origins) if origins else file.family == "javascript" and not links.importers(code.file)

        @cache
        def may_be_any_module(receiver: int, top: int) -> bool:
            """Whether no import says what a receiver is, as in `backend.Connection()` after loading one by name."""
            return all(links.names.get(each.local) != receiver for each in links.bindings(links.code[top].file))

        is_member = np.isin(which << 32 | receiver, receivers)
        is_known = (receiver == BARE) & np.isin(which << 32 | self._top[user], importing)
        is_open = (receiver == BARE) & ~is_known & is_distinctive & self._may_use(user, definer)
        counts = is_member | is_known | _where(is_open, may_be_global, which, self._top[user])
        is_picked = is_class & ~counts & (receiver != BARE) & (receiver != SELF) & self._may_use(user, definer)
        counts |= _where(is_picked, may_be_any_module, receiver, self._top[user])
        is_plain = is_known & ((form == Form.CALLED) | ~is_lower)  # a variable may have the name of a function
        step = np.where(is_plain | (is_member & links.loads(user, definer)), SURE, UNSURE)
        self._keep(counts & ((form != Form.TYPE) | (with_types > 0)), used, user, step)

    def _offers(self, code: Code) -> tuple[dict[str, list[int]], set[File]]:
        """The names that imports give a symbol, each with the top levels that have it so, and all those files."""
        links, offered = self._links, [(code.file, code.symbol)]
        known, holders = set(offered), defaultdict[str, list[int]](list)
        for file, name in offered:
            takers = links.takers.get((file, name), []) + [(other, name) for other, _ in links.takers[file, ""]]
            if name == DEFAULT_EXPORT:  # `const round = require("./rounding")`
                takers += links.takers[file, WHOLE_MODULE]
            else:
                holders[name].append(self._top_of(file))
            for taker in takers:
                if taker not in known and (taker[0] is file or taker[1] not in links.uses[taker[0]].by_symbol):
                    known.add(taker)
                    offered.append(taker)
        return holders, {file for file, _ in offered}

    def _find_module_names(self, file: File) -> set[int]:
        """The names that a module goes by."""
        links = self._links
        bound = links.takers[file, WHOLE_MODULE] + links.takers[file, DEFAULT_EXPORT]
        return {links.names[name] for name in {_module_name(file.path), *(local for _, local in bound)} if name}

    @cached_property
    def _users_of_modules(self) -> dict[File, list[int]]:
        """For each module, the code that passes it on whole or picks from it by a computed name."""
        links, users = self._links, defaultdict[File, list[int]](list)
        bound = [(file, *taker) for file in links.uses for taker in links.takers.get((file, WHOLE_MODULE), ())]
        uses = links.find([local for *_, local in bound], [other for _, other, _ in bound])
        for at, receiver, _, user in np.array(uses).T[np.isin(uses.form, (Form.WHOLE, Form.CALLED))].tolist():
            if receiver == BARE or receiver in map(links.names.get, bound[at][0].module):
                users[bound[at][0]].append(user)
        for user in links.holding("globals", ""):
            users[links.code[user].file] += [user] * (links.code[user].symbol != "__getattr__")
        return users

    def _takers_of_fixture(self, code: Code) -> list[int]:
        """A conftest gives its fixtures to the tests below it. Any other module may be a plugin, which serves all."""
        links, folder = self._links, code.file.folder if code.path.endswith("conftest.py") else ""
        if code.file in links.tests:
            return [user for user in links.holding(code.symbol, "") if links.code[user].file is code.file]
        takers = links.holding(code.symbol, "")
        return [user for user in takers if self._is_test[user] and links.code[user].file.is_below(folder)]

    def _add_users_by_name(self, symbols: list[Code], is_changed: bool) -> None:
        """The users of functions, classes and constants, in languages where they need not be imported."""
        links, names = self._links, [last_word(code.symbol) for code in symbols]
        which, receiver, form, user = links.find(names)
        used, definer, with_types = self._columns(symbols, is_changed)[:, which]
        facts = [
            (self._definitions[name] <= 1, name.islower(), is_distinctive_name(name), code.file.family == "go")
            for code, name in zip(symbols, names, strict=True)
        ]
        is_unique, is_lower, is_distinctive, is_go = _flags(facts, 4)[:, which]
        is_hidden = is_go & (receiver == BARE) & (self._folder[user] != self._folder[definer])
        counts = self._may_see(user, definer) & ~is_hidden & ((form != Form.TYPE) | (with_types > 0))
        is_known = (is_unique | (self._top[user] == definer)) & ((receiver == BARE) | is_distinctive)
        modules = [at << 32 | links.names[part] for at, code in enumerate(symbols) for part in code.file.module]
        is_sure = ((form != Form.WHOLE) | ~is_lower) & (is_known | np.isin(which << 32 | receiver, modules))
        self._keep(counts, used, user, np.where(is_sure, SURE, UNSURE))
        for code, name in zip(symbols, names, strict=True):
            for file, local in links.renamings.get(name, ()):
                for each in links.holding(local) if may_use(file, code.file) else ():
                    other = links.code[each].file
                    if other is file or (file.family == "rust" and may_use(other, file)):  # `pub use a as b`
                        self._add(self._numbers[code], [each], UNSURE)

    def _add_users_of_members(self, every: list[Code], is_changed: bool) -> None:
        """Their callers. Where there may be others, unseen, the code that makes the objects stands for those."""
        links, members, facts = self._links, list[Code](), list[tuple[bool, ...]]()
        for code in every:
            name, owner, family = last_word(code.symbol), _owner(code), code.file.family
            (kind, traits), owner_name = self._facts(code), last_word(owner.symbol)
            is_constructor, is_unique = name in _CONSTRUCTORS or name == owner_name, self._definitions[name] <= 1
            is_special = name == "constructor" or (name.startswith("__") and name.endswith("__"))
            is_special |= Trait.TEST in traits and code.file in links.tests
            if is_constructor or is_special:
                self._add_each(self._numbers[code], [(owner, SURE if is_constructor else IMPLIED)])
            if not is_special:
                # Only in Python do the methods that the language calls have names of their own.
                is_unseen = family != "python" and (not is_unique or bool(_CONVERSION.match(name)))
                is_unseen |= (
                    not kind or Trait.REGISTERED in traits or is_constructor or owner_name in self._calling_unseen
                )
                is_only = is_unique and is_distinctive_name(name)
                members.append(code)
                of_language = family in _NEEDS_RECEIVER, family == "python", family == "javascript"
                facts.append((is_unseen, is_only, kind == "function", *of_language))
        names, owners = [last_word(code.symbol) for code in members], [_owner(code) for code in members]
        classes = [last_word(owner.symbol) for owner in owners]
        numbers, tops, _ = self._columns(members, is_changed)
        owner_numbers = np.array([self.number(owner) for owner in owners], np.intp)
        uses = links.find(names)
        which, receiver, form, user = np.array(uses).compress(self._may_use(uses.user, tops[uses.asked]), axis=1)
        used, definer, owner = numbers[which], tops[which], owner_numbers[which]
        is_unseen = _flags(facts, 6)[0]
        is_only, is_function, needs_receiver, is_python, is_script = _flags(facts, 6)[1:, which]

        def may_be_in(at: int, user: int, is_related: bool) -> bool:
            """Whether `self` in some code may be an object of a member's class."""
            around = self._classes_around(user)
            return is_related if around is None else not links.relatives(classes[at]).isdisjoint(around)

        def is_inside(at: int, user: int) -> bool:
            return links.code[user].symbol.startswith(f"{owners[at].symbol}.")

        def is_rivalled(at: int, user: int) -> bool:
            return names[at] in links.uses[links.code[user].file].defined_names and not may_be_in(at, user, False)

        is_related = self._may_see(user, definer) | links.loads(definer, user)
        on_self, is_bare, is_here = receiver == SELF, receiver == BARE, self._top[user] == definer
        on_other, is_plain = ~on_self & ~is_bare, is_bare & (~needs_receiver | (is_here & ~is_function))
        counts = (on_other & is_related) | _where(on_self, may_be_in, which, user, is_related)
        counts |= is_plain & ~_where(is_plain & ~is_here, is_rivalled, which, user)
        is_sure = is_only | (receiver == np.array([links.names[each] for each in classes], np.intp)[which])
        is_sure |= _where(on_self & is_here, is_inside, which, user)
        is_called = (form == Form.CALLED) & (is_here | is_only)
        step = np.where(is_bare, np.where(is_called, SURE, UNSURE), np.where(is_sure, SURE, ON_OBJECT))
        # A class's own body may name it, or it is taken out of its object: `const { save } = store`.
        is_taken = is_bare & ~is_plain & ((user == owner) | (is_script & is_related))
        is_unseen[which[is_taken | (on_other & ~is_related)]] = True
        is_unseen |= (
            np.bincount(which[counts & (user != used) & (is_python | ~self._is_test[user])], None, len(names)) == 0
        )
        self._keep(is_unseen, numbers, owner_numbers, np.full(len(names), IMPLIED))
        if not is_changed:  # the object's makers are followed anyway, and further out such calls are mostly of others
            is_unseen[which[counts & (user == owner)]] = True
            counts &= (step != ON_OBJECT) | ~is_unseen[which] | (user == owner)
        self._keep(counts, used, user, step)

    def _find_classes_around(self, number: int) -> list[str] | None:
        """The classes that `self` may stand for in some code. Outside every class, that cannot be told."""
        file, symbol = self._links.code[number]
        if not symbol:
            return [piece.name for piece in self._links.uses[file].classes] or None
        return symbol.split(".") if "." in symbol or self._facts(Code(file, symbol))[0] == "class" else None

    def _add_users_of_file(self, number: int, file: File) -> None:
        """Whoever loads it: by an import, by its name in a string, or by a name that is worked out."""
        links = self._links
        self._add(number, links.loaded_before(file), IMPLIED)
        if file.stored.kind in _COMPONENTS:  # it is imported to be rendered
            self._add(number, map(self._top_of, links.importers(file)), SURE)
        if file in links.tests:
            return
        *folders, name = file.path.split("/")
        stem, _, ending = name.rpartition(".")
        naming = links.holding(ending, last_word(stem)) if stem != "index" and stem != "__init__" else []
        if file.family == "python" and len(file.module) > 1:
            naming += links.holding(_module_name(file.path), folders[len(file.module) - 2], Form.WHOLE)
        if folders and file.stored.role == Role.SOURCE and links.is_entry(file):
            near, loaders = self._files_holding(last_word(folders[-1])), self._loaders_by_name
            loaders = loaders[self._language[loaders] == self._language[number]].tolist()
            naming += [
                each for each in loaders if self._top[each] in near or self._folder[each] == self._folder[number]
            ]
        if "__mocks__" in folders:  # it stands in for a module in the tests that mock that
            mocking = self._files_holding("mock") | self._files_holding("doMock")
            naming += [user for user in links.holding(last_word(stem)) if self._top[user] in mocking]
        namers = (user for user in set(naming) if links.code[user].source is file.source)
        self._add(number, (user for user in namers if not is_settings(links.code[user].path)), IMPLIED)

    @cached_property
    def _loaders_by_name(self) -> Numbers:
        """The code that loads files by names that it works out. A `require` at the top of a file is a plain import."""
        calls = (
            (name, user) for name in _LOADS_BY_NAME.split() for user in self._links.holding(name, form=Form.CALLED)
        )
        return np.array([user for name, user in calls if name != "require" or self.nodes[user].symbol], np.intp)

    def _users_of_deleted(self, gone: Other) -> Iterator[tuple[Node, int]]:
        """What still uses its name, and has it from nowhere else."""
        links, name = self._links, last_word(gone.symbol)
        for user in map(links.code.__getitem__, links.holding(name)):
            is_imported = any(each.origin and each.local == name for each in links.bindings(user.file))
            if not is_imported and name not in links.uses[user.file].defined_names:
                yield user, UNSURE

    def _readers(self, other: Other) -> Iterator[tuple[Node, int]]:
        """What imports a file that is not code, or names it or its folder, and the tests that it is named after."""
        links, path = self._links, other.path
        name = posixpath.basename(path)
        if file := other.source.files.get(path):
            yield from ((Code(each), SURE) for each in links.importers(file))
        if other.is_deleted:
            imported = re.compile(rf"(?:^|[\t/.:\\]){re.escape(_module_name(path))}(?:[\t./:]|$)", re.MULTILINE)
            yield from ((Code(each), IMPLIED) for each in links.uses if imported.search(each.stored.imports))
        places = list(links.lines_with(name, re.compile(rf"""(?:["'`/]|embed ){re.escape(name)}(?![\w.-])""")))
        if not is_documentation(path):
            for inner in [each.rpartition("/")[2] for each in folders_upwards(path) if each][: 1 if places else 2]:
                places += links.lines_with(inner, _naming_folder(inner))
            stems = {part.partition(".")[0] for part in path.split("/")} - {"test", "tests", "spec"}
            named_after = (test for test in links.tests if posixpath.basename(test.path).partition(".")[0] in stems)
            yield from ((Code(test), UNSURE) for test in named_after if path.startswith(test.folder))
        for file, line in places:
            if file.source is not other.source:
                continue
            if file in links.uses:
                yield Code(file, "" if file in links.leaves else links.uses[file].symbol_at(line)), UNSURE
            elif (
                file.stored.role in (Role.DATA, Role.TEST) and not is_settings(file.path) and not is_documentation(path)
            ):
                yield Other(file.source, file.path), IMPLIED

    def _may_use(self, user: Numbers, definer: Numbers) -> Mask:
        """Code uses its own language and vault, and only a test uses tests."""
        return (self._language[user] == self._language[definer]) & (self._is_test[user] | ~self._is_test[definer])

    def _may_see(self, user: Numbers, definer: Numbers) -> Mask:
        """Whether a name in one file may mean a definition in another."""
        is_beside = self._folder[user] == self._folder[definer]
        needs_no_import = np.where(self._sees_one_folder[user], is_beside, ~self._imports_files[user])
        return self._may_use(user, definer) & (needs_no_import | self._links.loads(user, definer))

    def _columns(self, symbols: list[Code], is_changed: bool) -> Numbers:
        """Three rows: each symbol's number, its top level's, and whether an annotation counts as a use of it."""
        rows = [
            (self._numbers[each], self._top_of(each.file), is_changed or self._facts(each)[0] not in ("class", ""))
            for each in symbols
        ]
        return np.array(rows, np.intp).reshape(-1, 3).T

    def _keep(self, counts: Mask, used: Numbers, user: Numbers, step: Numbers) -> None:
        self._found.append((used[counts], user[counts], step[counts]))

    def _facts(self, code: Code) -> tuple[str, str]:
        """Its kind and its traits. Both are empty for what the index does not list."""
        piece = self._links.uses[code.file].by_symbol.get(code.symbol)
        return (piece.kind, piece.traits) if piece else ("", "")


def remembering(method: Callable[..., _Result]) -> Callable[..., _Result]:
    """Caches a method for its own object. `cache` would make a cycle, which keeps megabytes alive after each edit."""
    bound: Any = method
    return cache(partial(bound.__func__, proxy(bound.__self__)))


def _best_ways(changed: list[int], steps: Steps, nodes: list[Node]) -> dict[int, Way]:
    """The way to each user, in order: chains of calls first, the shortest first, and then by path and line."""
    lengths, last_step = np.full(len(nodes), np.inf), np.full(len(nodes), -1)
    is_open, lengths[changed] = np.ones(len(nodes), bool), 0
    whole_files = [each for each in changed if not nodes[each].symbol]  # their loaders stand for callers
    is_implied = (steps.step == IMPLIED) & ~np.isin(steps.used, whole_files)
    by_used = steps.used.argsort(kind="stable")
    bounds = steps.used[by_used].searchsorted(np.arange(len(nodes) + 1))
    ways: dict[int, Way] = {}
    while (length := float(lengths.min(where=is_open, initial=np.inf))) < np.inf:
        frontier = np.flatnonzero(lengths == length) if length else np.array(changed)
        is_open[frontier] = False
        last, way = last_step[frontier], partial(Way, length % _NO_CALLS, length >= _NO_CALLS)
        found = map(way, steps.used[last].tolist(), steps.step[last].tolist()) if length else repeat(way(-1, -1))
        ways.update(zip(frontier.tolist(), found, strict=False))
        rows = by_used[spans(bounds[frontier], bounds[frontier + 1])[1]]
        further = length + _LENGTHS[steps.step[rows]] + _NO_CALLS * (is_implied[rows] & (length < _NO_CALLS))
        better = np.flatnonzero(further < lengths[steps.user[rows]])
        better = better[further[better].argsort(kind="stable")]
        users, first = np.unique(steps.user[rows[better]], return_index=True)
        lengths[users], last_step[users] = further[better[first]], rows[better[first]]
    return ways


def _flags(rows: list[tuple[bool, ...]], width: int) -> Mask:
    return np.array(rows, bool).reshape(-1, width).T


def _where(mask: Mask, test: Callable[..., bool], *columns: Numbers | Mask) -> Mask:
    """Narrows a mask to the rows that pass a test, for the few that numbers alone cannot decide."""
    narrowed = mask.copy()
    narrowed[mask] = list(map(test, *(column[mask].tolist() for column in columns)))
    return narrowed


def _owner(node: Node) -> Code:
    assert isinstance(node, Code)
    return Code(node.file, node.symbol.rpartition(".")[0])


def _module_name(path: str) -> str:
    """The last word by which a file is imported. That of `cart/index.js` is its folder's."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return last_word(folder if folder and stem in ("index", "__init__", "mod") else stem)


def _naming_folder(name: str) -> re.Pattern[str]:
    """Matches a path that ends at a folder, or goes on by a pattern or a variable. `row["data"]` is none."""
    name = re.escape(name)
    return re.compile(
        rf"""(?:["'`/]|embed ){name}/(?:["'`*{{$%#]|[\w.-]*[*{{$%])|/{name}["'`]|embed {name}$"""
        rf"""|(?i:/ ?|(?:dir|path|join|glob|walk|files|resolve|folder)[^\n\[]{{0,60}})["'`]{name}["'`](?!:)"""
    )
