"""Picks the tests to run for a change, and puts the likeliest first.

A test is picked if some way leads from it to the changed code. `thing.save()` may mean any class's `save`, so a test
counts through such a call only if it also reaches code that makes an object of that class: rapid type analysis, done
for each test file.

What cannot be traced widens the choice. Code that no test is seen to use gets the tests that load its file. A file that
no source imports gets those that send a request or start a process. Settings, and whatever is still without a test but
documentation, get all of their package and of what depends on that.
"""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, reduce
from operator import or_

import numpy as np

from ...vaults.index.schema import Role
from ..indexing.roles import likely_role
from ..indexing.uses import PATH
from ..retrieval.corpus import File, Source
from ..retrieval.imports import folders_upwards
from ..text.terms import terms
from .callers import ON_OBJECT, Steps, UserFinder, Way, remembering
from .file_kinds import (
    has_name_of_test,
    is_documentation,
    is_program,
    is_settings,
    manifest_family,
    sets_tests_up,
)
from .links import Code, Links, Node, Other

_TRACED = 1
"""The lowest bit of a set of tests: some of them are reached by more than a guess at requests and processes."""
_STARTS_PROGRAMS = (
    *("subprocess", "runpy", "call_command", "spawn", "spawnSync", "execa", "execSync", "execFile", "execFileSync"),
    *("ProcessBuilder", "SpringBootTest", "cargo_bin", "artisan", "Open3"),
)
_SENDS_REQUESTS = "get post put patch delete visit goto fetch request inject Get Post getJson postJson"
_RUNNERS_LOAD_HELPERS = ("javascript", "ruby", "php", "elixir", "lua")
_RUNNER = re.compile(r"(?i)(?:test|jest|mocha|karma|playwright|cypress|rspec|unit)[^/]*$")
_LOADS_FIRST = re.compile(r"(?i)setup|require(?![.(\w])|preload|bootstrap|pytest11|environ|mapper|--import|\s-[pr] ")
_LOADS_NOTHING = re.compile(r"(?i)coverage|ignore|exclude|omit")
_WORDS_OF_ANY_TEST = frozenset(terms("test tests spec index init main"))


class TestPicker:
    """Picks tests until the index changes. `reasons` says why the last pick has more than were traced, and for what."""

    def __init__(self, links: Links) -> None:
        self.links, self.finder, self.version = links, UserFinder(links), links.corpus.version
        self._guess = remembering(self._find_guess)
        self._bit_of = {file: 2 << number for number, file in enumerate(links.tests)}
        self._tests_around = remembering(self._find_tests_around)
        self._below = remembering(self._find_below)
        self._settings = [file for file in links.corpus.files if file.alive and is_settings(file.path)]
        self._packages = {(file.source, file.folder) for file in self._settings if manifest_family(file.path)}
        self.reasons: dict[str, dict[Node, None]] = defaultdict(dict)

    def pick(self, steps: Steps, ways: dict[int, Way]) -> set[File]:
        """The tests that may run any of the changed code."""
        nodes, seeds, guesses = self.finder.nodes, dict[int, int](), list[tuple[Node, int, str]]()
        traced = 0
        self.reasons.clear()
        for number in [*ways, *steps.reached - ways.keys()]:
            node = nodes[number]
            if isinstance(node, Code) and self.links.is_test(node):
                seeds[number] = self._bit_of[node.file] | _TRACED
                traced |= seeds[number] if number in ways else 0
            elif not node.symbol and (guess := self._guess(node)):
                seeds[number] = guess[0]
                guesses += [(node, *guess)] * (number in ways)
        reached_by = _spread(seeds, steps, len(nodes))
        changed = [number for number, way in ways.items() if not way.length]
        picked = reduce(or_, map(reached_by.__getitem__, changed), 0)
        for node, bits, reason in guesses:
            if picked & bits & ~traced & ~_TRACED:
                self.reasons[reason][node] = None
        for number in changed:
            if not reached_by[number] & _TRACED:
                picked |= self._widen(nodes[number])
        return {file for file, bit in self._bit_of.items() if picked & bit}

    def in_order(
        self, tests: set[File], changed: list[Node], ways: dict[int, Way], together: Mapping[str, float]
    ) -> list[File]:
        """By how directly they reach the change, by name, and by the share of its past commits that changed them."""
        nearness: dict[File, float] = defaultdict(float)
        for number, way in ways.items():
            if isinstance(node := self.finder.nodes[number], Code) and node.file in tests:
                nearness[node.file] = max(nearness[node.file], 3 / (way.length + way.is_implied) if way.length else 9)
        words_of = {test: _words_of_path(test.path) for test in tests}
        counts = Counter(word for words in words_of.values() for word in words)
        of_symbols = {word for node in changed for word in terms(node.symbol)}
        of_files = {word for path in {node.path for node in changed} for word in _words_of_path(path)}

        def score(test: File) -> float:
            words = words_of[test]
            shared = sum(((word in of_symbols) + (word in of_files)) / math.sqrt(counts[word]) for word in words)
            return nearness.get(test, 0) + 2 * shared / math.sqrt(len(words) or 1) + 3 * together.get(test.path, 0)

        return sorted(tests, key=lambda test: (-round(score(test), 6), test.path, test.source.name))

    def _find_guess(self, node: Node) -> tuple[int, str] | None:
        """The tests that may run a file though they do not load it, and why."""
        links, path = self.links, node.path
        if isinstance(node, Other):
            return (self._package_tests(node), "it holds settings") if is_settings(path) else None
        file = node.file
        if not links.is_entry(file) or file.stored.role == Role.EXAMPLE:
            return None
        if is_settings(path) and not links.importers(file):
            return self._package_tests(node), "it holds settings"
        is_support = file.is_test_code and is_program(file) and sets_tests_up(path) and not links.importers(file)
        if (is_support and file.family in _RUNNERS_LOAD_HELPERS) or self._is_named_by_runner(file):
            return self._package_tests(node), "a test runner may load it"
        if file.is_test_code and file.family != "python":
            return None
        outside = self._outside_tests & self._package_tests(node) & ~_TRACED
        return outside, "a request or a process may run it"

    def _widen(self, node: Node) -> int:
        """The narrowest set that holds every test that might reach code to which no way was found."""
        links = self.links
        if isinstance(node, Code):
            mocked = node.source.files.get(node.path.replace("__mocks__/", ""), node.file)
            if bits := self._bits(links.loaders([node.file, mocked])):
                self.reasons["no test was traced to it, so those that load its file are listed"][node] = None
                return bits
            if node.file.stored.role == Role.EXAMPLE or node.file.family == "go":
                return 0
        elif is_documentation(node.path) or (node.is_deleted and has_name_of_test(node.path)):
            return 0
        self.reasons["no test was traced to it, so all those around it are listed"][node] = None
        return self._package_tests(node)

    def _package_tests(self, node: Node) -> int:
        """The tests of a file's package and of all that depends on that. Among tests, those of its folder."""
        family = node.file.family if isinstance(node, Code) and is_program(node.file) else None
        role = node.file.stored.role if isinstance(node, Code) else likely_role(node.path)
        serves_all = isinstance(node, Code) and sets_tests_up(node.path) and not node.path.endswith("conftest.py")
        is_among_tests = role == Role.TEST and not serves_all
        folder = node.path.rpartition("/")[0]
        return self._tests_around(node.source, folder, manifest_family(node.path) or family, is_among_tests)

    def _find_tests_around(self, source: Source, start: str, family: str | None, is_among_tests: bool) -> int:
        families = {family} if family else set()
        for folder in folders_upwards(f"{start}/_" if start else "_"):
            is_package = not folder or (source, folder) in self._packages
            if is_package or is_among_tests or not families:
                code_families, tests = self._below(source, folder, is_package and not is_among_tests)
                families = families or code_families
                fitting = sum(tests.get(each, 0) for each in families) or (0 if folder else sum(tests.values()))
                if fitting and (is_package or is_among_tests):
                    return fitting | _TRACED
        return 0

    def _find_below(self, source: Source, folder: str, with_dependents: bool) -> tuple[set[str], dict[str, int]]:
        """The languages of the code in a folder, and its tests by language."""
        inside = self._by_folder.get((source, folder), [])
        tests: dict[str, int] = defaultdict(int)
        for file in self.links.loaders(inside) if with_dependents and folder else inside:
            tests[file.family] |= self._bit_of.get(file, 0)
        return {file.family for file in inside if is_program(file)}, tests

    @cached_property
    def _by_folder(self) -> dict[tuple[Source, str], list[File]]:
        """The code in each folder, at any depth."""
        found = defaultdict(list)
        for file in self.links.uses:
            for folder in folders_upwards(file.path):
                found[file.source, folder].append(file)
        return found

    @cached_property
    def _named_by_runners(self) -> set[tuple[Source, str]]:
        """The names of files that a runner's own settings give, or that other settings say to load first."""
        named = set()
        for file in self._settings:
            heading = ""  # the key whose list or table a line is in
            for line in self.links.corpus.text_of(file).split("\n") if file.stored.role != Role.DERIVED else ():
                about = f"{heading} {line}"
                if _LOADS_FIRST.search(about) or (_RUNNER.search(file.path) and not _LOADS_NOTHING.search(about)):
                    named.update((file.source, word) for word in re.findall(r"[\w-]+(?:[./][\w-]+)+", line))
                if line.rstrip().endswith(("[", "{", ":")) or line.startswith("["):
                    heading = line
                elif line.lstrip().startswith(("]", "}")):
                    heading = ""
        return named

    def _is_named_by_runner(self, file: File) -> bool:
        parts = file.path.split("/")[-4:]
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        bare = [ending.rpartition(".")[0] for ending in endings[:-1]]
        spellings = *endings, *bare, *(each.replace("/", ".") for each in bare)
        return any((file.source, each) in self._named_by_runners for each in spellings)

    @cached_property
    def _outside_tests(self) -> int:
        """The tests that start a program or send a request, themselves or through a helper."""
        holding, nodes = self.links.holding, self.finder.nodes
        with_path = set(holding(PATH))
        found = [user for name in _STARTS_PROGRAMS for user in holding(name)] + holding("Command", "exec")
        for verb in _SENDS_REQUESTS.split():
            found += [*with_path.intersection(holding(verb)), *holding(verb, "client")]
        drivers = [self.links.code[user] for user in set(found)]
        helpers = [user for user in drivers if user.file.is_test_code and user.file not in self._bit_of]
        fixtures = [user for user in helpers if user.path.endswith("conftest.py")]
        _, ways = self.finder.follow(fixtures)
        reached = [node.file for node in map(nodes.__getitem__, ways) if isinstance(node, Code)]
        reached += self.links.loaders({user.file for user in set(helpers).difference(fixtures)})
        return self._bits([*reached, *(user.file for user in drivers if user.file.is_test_code)])

    def _bits(self, tests: Iterable[File]) -> int:
        return sum(self._bit_of.get(file, 0) for file in set(tests))


def _spread(seeds: dict[int, int], steps: Steps, count: int) -> list[int]:
    """The tests that reach each piece of code, as bits. Each round passes on only what grew in the one before."""
    reached_by = np.zeros(2 * count, object)  # the second half has those that come by a call on an object
    reached_by[list(seeds)] = np.array(list(seeds.values()), object)
    methods, classes = np.array(list(steps.class_of.items()), np.intp).reshape(-1, 2).T
    order = (used := steps.used + count * (steps.step == ON_OBJECT)).argsort(kind="stable")
    used, user, grown = used[order], steps.user[order], np.array(list(seeds), np.intp)
    for is_lenient in (False, True):  # a class that no test is seen to make is made by something unseen
        anyone = np.where(is_lenient & (reached_by[classes] == 0), -1, 0).astype(object)
        while True:
            before, rows = reached_by[:count].copy(), np.flatnonzero(np.isin(user, grown, kind="table"))
            runs = np.flatnonzero(np.diff(used[rows], prepend=-1))
            reached_by[used[rows[runs]]] |= np.bitwise_or.reduceat(reached_by[user[rows]], runs)
            reached_by[methods] |= reached_by[methods + count] & (reached_by[classes] | anyone)
            if not len(grown := np.flatnonzero(reached_by[:count] != before)):
                break
    return reached_by.tolist()


def _words_of_path(path: str) -> set[str]:
    """The words of a file's name or, if it is one such as `tests.py`, of its folder's."""
    folder, name = posixpath.split(path)
    words = (
        set(terms(re.sub(r"[\W_]", " ", each))) - _WORDS_OF_ANY_TEST
        for each in (name.partition(".")[0], folder.rpartition("/")[2])
    )
    return next(filter(None, words), set())
