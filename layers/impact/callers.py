"""Finds what uses some code, outwards from it.

A name is followed through imports, re-exports and renamings. Where code may also run without being named, the step
leads to what stands for all who could run it: from a method to its class, and from a function to its file.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import chain, filterfalse, repeat
from typing import NamedTuple

from ...vaults.index.schema import Role
from ..indexing.uses import BY_NAME, SELF, Form, Trait
from ..parsing.outline import DEFAULT_EXPORT, WHOLE_MODULE
from ..retrieval.corpus import File
from ..retrieval.imports import may_use
from .code import Code, Node, Other, Step, Users, Way
from .conventions import is_documentation, is_program, is_runnable, is_settings
from .links import IMPORTS_BY_FILE, Links, folder_of, folders_above, is_below, is_test_code, last_word

MOST_STEPS = 10_000
"""Code that is used more widely than this reaches nearly every test around it, so those are all picked."""

_NEEDS_RECEIVER = ("python", "javascript", "go", "php", "rust")
_SEES_ONE_FOLDER = ("go", "hcl")
_COMPONENTS = ("vue", "svelte", "astro")
_CONSTRUCTORS = frozenset({"__init__", "__new__", "constructor", "initialize", "__construct", "init"})
_PLAIN_BASES = frozenset({"object", "ABC", "Generic", "Protocol", "Serializable", "Cloneable"})
"""These call no method of their heirs."""
_CONVERSION = re.compile(r"to[A-Z_]")
_LOADS_BY_NAME = (
    "import_module",
    "__import__",
    "iter_modules",
    "walk_packages",
    "glob",
    "readdirSync",
    "import",
    "require",
)


_LENGTHS = {Step.SURE: 1, Step.UNSURE: 2, Step.ON_OBJECT: 2.5, Step.IMPLIED: 4}
"""A doubtful step counts for several sure ones, so that a caller is shown by a sure way where it has one."""


class _Use(NamedTuple):
    """One way in which a file writes a name."""

    form: Form
    receiver: str
    numbers: str


Found = Iterator[tuple[Node, Step]]


class UserFinder:
    """Finds users for one request."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self.tests = {file for file, uses in links.uses.items() if is_runnable(file, uses, links.importers(file))}
        self._leaves = {file for file in self.tests if file.family in IMPORTS_BY_FILE and not links.importers(file)}
        """Nothing else uses the code of these tests, so each counts as one piece."""
        self._top_level = cache(Code)
        self._uses_of = cache(self._find_uses)
        self._users_of_module = cache(self._find_users_of_module)
        self._relatives = cache(links.relatives)
        self._calls_unseen = cache(self._may_call_unseen)
        self._definitions = Counter(
            name for file, uses in links.uses.items() if file not in self._leaves for name in uses.defined_names
        )
        self._by_name = {
            _owner_name(user.symbol) for name in (BY_NAME, "send", "public_send") for user in self.holding(name)
        }

    def locate(self, file: File, symbol: str) -> Code:
        """A symbol as it can be followed. What is local to a function or a literal stands for that."""
        pieces, outer = self._links.uses[file].by_symbol, symbol
        while outer not in pieces:
            outer = outer.rpartition(".")[0]
        if not outer and file.family in IMPORTS_BY_FILE:
            return Code(file, symbol.partition(".")[0])
        is_field = pieces[outer].kind == "class" and file.family != "hcl"
        return Code(file, symbol if is_field or not outer else outer)

    def users_of(self, changed: Iterable[Node]) -> Users:
        """Follows the users of the changed code, and theirs in turn: chains of calls first, and the shortest first."""
        users, best = Users({}, {}, {}), dict.fromkeys(changed, Way(False, 0))
        waiting = sorted((False, 0.0, node.target, number, node) for number, node in enumerate(best))
        steps_left = MOST_STEPS
        while waiting:
            node = heappop(waiting)[-1]
            if node in users.ways:
                continue
            way = users.ways[node] = best[node]
            if steps_left < 0:
                continue
            steps = users.steps[node] = self._steps_from(node, is_changed=way.used is None)
            stands_for_callers = way.used is None and not node.symbol
            for user in filterfalse(users.ways.__contains__, steps):
                step = steps[user]
                is_implied = way.is_implied or (step is Step.IMPLIED and not stands_for_callers)
                further = is_implied, way.length + _LENGTHS[step]
                if user not in best or further < best[user][:2]:
                    best[user] = Way(*further, node, step)
                    heappush(waiting, (*further, user.target, len(best), user))
            is_go_file = isinstance(node, Code) and not node.symbol and node.file.family == "go"
            steps_left -= 1 if is_go_file else 1 + len(steps)  # each file of a Go package leads to the same others
        self._add_makers(users, steps_left)
        return users

    def holding(self, name: str, receiver: str | None = None) -> list[Code]:
        """The code that uses a name, whatever it means there."""
        return [
            user
            for file, uses in self._uses_of(name).items()
            for use in uses
            if receiver in (None, use.receiver)
            for user in self._users(file, use)
        ]

    def _add_makers(self, users: Users, steps_left: int) -> None:
        """Adds the ways to the code that makes objects of each class in `class_of`, unless they are too many."""
        waiting = list(users.steps)
        while waiting and steps_left >= 0:
            node = waiting.pop()
            if Step.ON_OBJECT in users.steps[node].values():
                users.class_of[node] = _class_of(node)
            for each in [*users.steps[node], users.class_of.get(node, node)]:
                if each not in users.steps:
                    users.steps[each] = self._steps_from(each, is_changed=False)
                    steps_left -= len(users.steps[each])
                    waiting.append(each)
        if steps_left < 0:
            users.class_of.clear()

    def _steps_from(self, node: Node, *, is_changed: bool) -> dict[Node, Step]:
        """The direct users, each with the best that is known of it."""
        if isinstance(node, Other):
            found = self._users_of_deleted(node) if node.symbol else self._readers(node)
        elif not node.symbol:
            found = self._users_of_file(node.file)
            if is_changed and not is_program(node.file):  # a template, a query or a file of an unknown kind
                found = chain(found, self._readers(Other(node.source, node.path)))
        else:
            found = self._users_of_symbol(node, is_changed)
        steps: dict[Node, Step] = {}
        for user, step in found:
            if step >= steps.get(user, step):
                steps[user] = step
        steps.pop(node, None)
        if not is_changed and Step.ON_OBJECT in steps.values() and _class_of(node) in steps:
            # Whoever makes the object is followed anyway, and further out such calls are mostly of other classes.
            return {user: step for user, step in steps.items() if step is not Step.ON_OBJECT}
        return steps

    def _users_of_symbol(self, code: Code, is_changed: bool) -> Found:
        file, uses = code.file, self._links.uses[code.file]
        piece, owner = uses.by_symbol.get(code.symbol), code.symbol.rpartition(".")[0]
        kind, traits = (piece.kind, piece.traits) if piece else ("", "")
        is_component = file.stored.kind in _COMPONENTS
        if kind == "block":  # a route, a handler or a test has a title, which no code calls it by
            if Trait.TEST not in traits:
                yield Code(file, owner if owner in uses.by_symbol else ""), Step.SURE if is_component else Step.IMPLIED
            return
        if owner and file.family != "hcl":
            yield from self._users_of_member(code, kind, traits)
            return
        if code.symbol == "__getattr__" and not is_changed:
            yield from self._askers_of_missing_names(file)
            return
        with_types = is_changed or kind not in ("class", "")
        find = self._users_by_import if file.family in IMPORTS_BY_FILE else self._users_by_name
        found = [(user, step) for user, step in find(code, with_types=with_types) if user != code]
        if Trait.FIXTURE in traits or (kind == "function" and file.path.endswith("conftest.py")):
            found += self._takers_of_fixture(code)
        yield from found
        is_unknown = piece is None and file.family in IMPORTS_BY_FILE  # it is gone, or is part of a nameless literal
        # What nothing names may still be looked up in its file, as a framework does with settings and commands.
        may_be_looked_up = kind == "value" or (self._links.is_entry(file) and Trait.FIXTURE not in traits)
        is_looked_up = may_be_looked_up and not found and file not in self.tests and file.family != "go"
        if is_component or is_unknown or is_looked_up or Trait.REGISTERED in traits:
            yield Code(file), Step.IMPLIED

    def _askers_of_missing_names(self, file: File) -> Found:
        """Python calls a module's `__getattr__` for those who ask it for a name that it lacks."""
        links = self._links
        imported = {each.local for each in links.bindings(file)} - links.uses[file].names()  # the rest may be lazy
        known = imported | links.uses[file].by_symbol.keys()
        for other in links.importers(file):
            for origin, name, local in links.bindings(other):
                asked = links.uses[other].members_of(local) if name == WHOLE_MODULE else {name}
                if origin == file.path and asked - known:
                    askers = [user for each in asked - known for user in self.holding(each) if user.file is other]
                    yield from ((user, Step.IMPLIED) for user in askers or [Code(other)])
        yield from ((user, Step.IMPLIED) for user in self._users_of_module(file)[1])

    def _users_by_import(self, code: Code, *, with_types: bool) -> Found:
        """The users of a function, a class or a constant, under every name that imports and exports give it."""
        links = self._links
        offered = [(code.file, code.symbol)]
        known = set(offered)
        for file, name in offered:
            takers = links.takers.get((file, name), []) + [
                (other, name) for other, _ in links.takers.get((file, ""), ())
            ]
            if name == DEFAULT_EXPORT:  # `const round = require("./rounding")`
                takers += links.takers.get((file, WHOLE_MODULE), ())
            for taker in takers:
                if taker not in known and (taker[0] is file or taker[1] not in links.uses[taker[0]].by_symbol):
                    known.add(taker)
                    offered.append(taker)
        modules = set[str]()
        for file in {file for file, _ in offered}:
            names, users = self._users_of_module(file)
            modules |= names
            yield from ((user, Step.IMPLIED) for user in users)
        for name in {name for _, name in offered} - {DEFAULT_EXPORT}:
            for file, uses in self._uses_of(name).items():
                for use in uses:
                    if use.form is Form.TYPE and not with_types:
                        continue
                    if use.receiver in modules:
                        is_sure = links.loads(file, code.file)
                    elif use.receiver or not ((file, name) in known or self._may_be_global(code, file, name)):
                        continue
                    else:  # a variable may have the name of a function
                        is_sure = (file, name) in known and (use.form is Form.CALLED or not name.islower())
                    yield from self._steps(file, use, Step.SURE if is_sure else Step.UNSURE)

    def _may_be_global(self, code: Code, user: File, name: str) -> bool:
        """Whether a bare name may mean the code though no import says so: one was not followed, or none is needed."""
        links = self._links
        if not _is_distinctive(name) or not may_use(user, code.file) or name in links.uses[user].by_symbol:
            return False
        origins = [each.origin for each in links.bindings(user) if each.local == name]
        return not any(origins) if origins else user.family == "javascript" and not links.importers(code.file)

    def _find_users_of_module(self, file: File) -> tuple[set[str], list[Code]]:
        """The names that a module goes by, and the code that passes it on whole or picks from it by a computed name."""
        takers = self._links.takers
        bound = takers.get((file, WHOLE_MODULE), [])
        users = [
            user
            for other, local in bound
            for use in self._uses_of(local).get(other, ())
            if use.form in (Form.WHOLE, Form.CALLED) and (not use.receiver or use.receiver in file.module)
            for user in self._users(other, use)
        ]
        users += [user for user in self.holding("globals", "") if user.file is file and user.symbol != "__getattr__"]
        return {_module_name(file.path), *(local for _, local in bound + takers.get((file, DEFAULT_EXPORT), []))}, users

    def _takers_of_fixture(self, code: Code) -> list[tuple[Node, Step]]:
        """A conftest gives its fixtures to the tests below it. Any other module may be a plugin, which serves all."""
        is_local = code.file in self.tests or code.file.path.endswith("conftest.py")
        folder = folder_of(code.file) if is_local else ""
        takers = (
            user for user in self.holding(code.symbol, "") if is_test_code(user.file) and is_below(user.file, folder)
        )
        return [(user, Step.UNSURE) for user in takers if code.file not in self.tests or user.file is code.file]

    def _users_by_name(self, code: Code, *, with_types: bool) -> Found:
        """The users of a function, a class or a constant, in a language where it need not be imported."""
        definer, name = code.file, last_word(code.symbol)
        for file, uses in self._uses_of(name).items():
            if not self._may_see(file, definer):
                continue
            is_beside = folder_of(file) == folder_of(definer)
            is_rivalled = file is not definer and code.symbol in self._links.uses[file].by_symbol
            is_sure = file is definer or (self._definitions[name] <= 1 and not is_rivalled)
            for use in uses:
                if (use.form is Form.TYPE and not with_types) or (
                    file.family == "go" and not is_beside and not use.receiver
                ):
                    continue
                is_plain = use.form is not Form.WHOLE or not name.islower()
                is_known = is_sure and (not use.receiver or _is_distinctive(name))
                yield from self._steps(
                    file, use, Step.SURE if is_plain and (is_known or use.receiver in definer.module) else Step.UNSURE
                )
        for file, local in self._links.renamings.get(name, ()):
            for other, uses in self._uses_of(local).items() if may_use(file, definer) else ():
                is_passed_on = file.family == "rust" and may_use(other, file)  # `pub use a as b`
                for use in uses if other is file or is_passed_on else ():
                    yield from self._steps(other, use, Step.UNSURE)

    def _users_of_member(self, code: Code, kind: str, traits: str) -> Found:
        """Its callers. If it may have others that cannot be seen, the code that makes its objects stands for those."""
        definer, links = code.file, self._links
        owner, name = Code(definer, code.symbol.rpartition(".")[0]), last_word(code.symbol)
        owner_name = last_word(owner.symbol)
        if name in _CONSTRUCTORS or name == owner_name:
            yield owner, Step.SURE
        if (
            (name.startswith("__") and name.endswith("__"))
            or name == "constructor"
            or (Trait.TEST in traits and definer in self.tests)
        ):
            yield owner, Step.IMPLIED
            return
        is_unique = self._definitions[name] <= 1
        on_object = Step.SURE if is_unique and _is_distinctive(name) else Step.ON_OBJECT
        has_callers, is_unseen = False, not kind or Trait.REGISTERED in traits
        for file, uses in self._uses_of(name).items():
            if not may_use(file, definer):
                continue
            is_related = self._may_see(file, definer) or links.loads(definer, file)
            for use in uses:
                users: Iterable[Code] = self._users(file, use)
                if use.receiver == SELF:
                    users = [user for user in users if self._may_be_in(user, owner_name, is_related)]
                    steps = [(user, Step.SURE if _is_in(user, owner) else on_object) for user in users]
                elif use.receiver:
                    is_unseen |= not is_related
                    steps = [
                        (user, Step.SURE if use.receiver == owner_name else on_object) for user in users if is_related
                    ]
                elif file.family not in _NEEDS_RECEIVER or (file is definer and kind != "function"):
                    is_rivalled = file is not definer and name in links.uses[file].defined_names
                    step = (
                        Step.SURE
                        if use.form is Form.CALLED and (file is definer or on_object is Step.SURE)
                        else Step.UNSURE
                    )
                    steps = [
                        (user, step) for user in users if not is_rivalled or self._may_be_in(user, owner_name, False)
                    ]
                else:  # a class's own body names it, or it is taken out of its object: `const { save } = store`
                    is_unseen |= owner in users or (file.family == "javascript" and is_related)
                    continue
                has_callers |= any(user != code for user, _ in steps) and (
                    definer.family == "python" or not is_test_code(file)
                )
                yield from steps
        if definer.family != "python":  # only there do the methods that the language calls have names of their own
            is_unseen |= not is_unique or bool(_CONVERSION.match(name))
        if is_unseen or not has_callers or self._calls_unseen(owner_name):
            yield owner, Step.IMPLIED

    def _may_be_in(self, user: Code, class_name: str, is_related: bool) -> bool:
        """Whether `self` in some code may be an object of a class."""
        relatives, uses = self._relatives(class_name), self._links.uses[user.file]
        if not user.symbol:
            return any(piece.name in relatives for piece in uses.classes) or (is_related and not uses.classes)
        if "." not in user.symbol and uses.by_symbol[user.symbol].kind != "class":
            return is_related
        return not relatives.isdisjoint(user.symbol.split("."))

    def _may_call_unseen(self, class_name: str) -> bool:
        """Whether a class extends one of a library, or it or a base calls methods by a name that it works out."""
        ancestors = self._links.ancestors([class_name]) - _PLAIN_BASES
        return not ancestors.isdisjoint(self._by_name) or any(map(self._links.is_foreign, ancestors))

    def _users_of_file(self, file: File) -> Found:
        """Whoever loads it: by an import, by its name in a string, or by a name that is worked out."""
        links = self._links
        is_component = file.stored.kind in _COMPONENTS  # it is imported to be rendered
        yield from zip(map(self._top_level, links.loaded_before(file)), repeat(Step.IMPLIED))
        yield from ((Code(other), Step.SURE) for other in links.importers(file) if is_component)
        if file in self.tests:
            return
        *folders, name = file.path.split("/")
        stem, _, ending = name.rpartition(".")
        naming = self.holding(ending, last_word(stem)) if stem != "index" and stem != "__init__" else []
        if file.family == "python" and len(file.module) > 1:
            uses = self._uses_of(_module_name(file.path)).items()
            dotted = [(other, use) for other, each in uses for use in each if use.receiver.lower() == file.module[-2]]
            naming += [user for other, use in dotted if use.form is Form.WHOLE for user in self._users(other, use)]
        if folders and links.is_entry(file) and file.stored.role == Role.SOURCE:
            near = {*self._uses_of(last_word(folders[-1]))}
            loaders = (
                user for each in _LOADS_BY_NAME for user in self._loaders_by(each) if user.file.family == file.family
            )
            naming += [user for user in loaders if user.file in near or folder_of(user.file) == folder_of(file)]
        if "__mocks__" in folders:  # it stands in for a module in the tests that mock that
            mocking = {user.file for user in self.holding("mock") + self.holding("doMock")}
            naming += [user for user in self.holding(last_word(stem)) if user.file in mocking]
        yield from (
            (user, Step.IMPLIED) for user in naming if user.source is file.source and not is_settings(user.path)
        )

    def _loaders_by(self, function: str) -> Iterator[Code]:
        for file, uses in self._uses_of(function).items():
            for use in uses:
                if use.form is Form.CALLED:  # a `require` at the top of a file is a plain import
                    yield from (user for user in self._users(file, use) if user.symbol or function != "require")

    def _users_of_deleted(self, gone: Other) -> Found:
        """What still uses its name, and has it from nowhere else."""
        links, name = self._links, last_word(gone.symbol)
        for user in self.holding(name):
            is_imported = any(each.origin and each.local == name for each in links.bindings(user.file))
            if not is_imported and name not in links.uses[user.file].defined_names:
                yield user, Step.UNSURE

    def _readers(self, other: Other) -> Found:
        """What imports a file that is not code, or names it or its folder, and the tests that it is named after."""
        links, path = self._links, other.path
        name = posixpath.basename(path)
        if file := other.source.files.get(path):
            yield from ((Code(each), Step.SURE) for each in links.importers(file))
        if other.is_deleted:
            imported = re.compile(rf"(?:^|[\t/.:\\]){re.escape(_module_name(path))}(?:[\t./:]|$)", re.MULTILINE)
            yield from ((Code(each), Step.IMPLIED) for each in links.uses if imported.search(each.stored.imports))
        places = list(links.lines_with(name, re.compile(rf"""(?:["'`/]|embed ){re.escape(name)}(?![\w.-])""")))
        if not is_documentation(path):
            for inner in [each.rpartition("/")[2] for each in folders_above(path) if each][: 1 if places else 2]:
                places += links.lines_with(inner, _naming_folder(inner))
            stems = {part.partition(".")[0] for part in path.split("/")} - {"test", "tests", "spec"}
            named_after = (test for test in self.tests if posixpath.basename(test.path).partition(".")[0] in stems)
            yield from ((Code(test), Step.UNSURE) for test in named_after if path.startswith(folder_of(test)))
        for file, line in places:
            if file.source is not other.source:
                continue
            if file in links.uses:
                yield Code(file, "" if file in self._leaves else links.uses[file].symbol_at(line)), Step.UNSURE
            elif (
                file.stored.role in (Role.DATA, Role.TEST) and not is_settings(file.path) and not is_documentation(path)
            ):
                yield Other(file.source, file.path), Step.IMPLIED

    def _may_see(self, user: File, definer: File) -> bool:
        """Whether a name in one file may mean a definition in another."""
        if user.family in _SEES_ONE_FOLDER and folder_of(user) == folder_of(definer):
            return may_use(user, definer)
        needs_import = user.family in IMPORTS_BY_FILE or user.family in _SEES_ONE_FOLDER
        return may_use(user, definer) and (not needs_import or self._links.loads(user, definer))

    def _find_uses(self, name: str) -> dict[File, list[_Use]]:
        links = self._links
        return {file: list(map(_Use._make, links.uses[file].of(name))) for file in links.holders.get(name, ())}

    def _users(self, file: File, use: _Use) -> list[Code]:
        if file in self._leaves:
            return [Code(file)]
        return [Code(file, symbol) for symbol in self._links.uses[file].symbols(use.numbers)]

    def _steps(self, file: File, use: _Use, step: Step) -> Found:
        return ((user, step) for user in self._users(file, use))


def _is_distinctive(name: str) -> bool:
    """Whether a name is unlikely to be a library's too: `rotate_token` is, `get` or `update` is not."""
    return "_" in name.strip("_") or not name[1:].islower()


def _class_of(node: Node) -> Node:
    return node._replace(symbol=node.symbol.rpartition(".")[0])


def _is_in(user: Code, owner: Code) -> bool:
    return user.file is owner.file and user.symbol.startswith(f"{owner.symbol}.")


def _owner_name(symbol: str) -> str:
    return last_word(symbol.rpartition(".")[0])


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
