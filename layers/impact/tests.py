"""Puts an answer together: what changed, who uses it, the tests to run, and why any were added untraced.

A test is picked if some way leads from it to the changed code. `thing.save()` may mean any class's `save`, so a test
counts through such a call only if it also reaches code that makes an object of that class: rapid type analysis, done
for each test file. Where no way is found, the choice widens by steps until it holds a test.
"""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ...vaults.index.schema import Role
from ..indexing.roles import likely_role
from ..indexing.uses import PATH, Trait, spans
from ..retrieval.corpus import File, Source
from ..text.phrases import counted, listed
from ..text.terms import terms
from .callers import IMPLIED, ON_OBJECT, SURE, Steps, UserFinder
from .changes import FileChange
from .links import (
    IMPORTS_BY_FILE,
    Code,
    Links,
    Mask,
    Node,
    Other,
    folder_of,
    folders_above,
    has_name_of_test,
    is_documentation,
    is_program,
    is_settings,
    is_test_code,
    manifest_family,
    sets_tests_up,
    target_of,
)
from .reply import Caller, Impact

_MOST_CALLERS = 200
"""More than a reply has room for."""
_CAVEAT = "code that is reached by reflection, settings or another process is not always seen, so this may not be all"
_LENGTHS = np.array([4, 2.5, 2, 1])
"""Of each kind of step. A doubtful one counts for several, so that a caller is shown by a sure way where it has one."""
_NO_CALLS = 1e6
"""Added once to the length of a way that is no chain of calls."""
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


class Way(NamedTuple):
    """The last step of the best way from the changed code to some user. Changed code has -1 for `used`."""

    length: float
    used: int
    step: int


class Survey:
    """One request. Ways are followed through every indexed file, but only those in `shown_files` are named."""

    def __init__(self, picker: "TestPicker", shown_files: Mask) -> None:
        self._picker, self._links, self._finder, self._shown_files = picker, picker.links, picker.finder, shown_files
        self._sources = {source.name: source for source in picker.links.corpus.sources}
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
        finder, picker = self._finder, self._picker
        starts = [finder.number(node) for nodes in (changed, *self._doubted.values()) for node in nodes]
        steps = finder.steps_from(starts)
        ways = _best_ways(starts, steps, finder.nodes)
        picked = picker.pick(starts, steps, ways)
        if is_partial and ways:
            picked, notes = self._links.tests, [*notes, "partial: not every test is indexed yet, so run all the tests"]
        tests = {file for file in picked if self._is_shown(Code(file))}
        notes = [*notes, *self._reasons(picker.reasons)]
        if self._private:
            notes.append(f"changed and followed, but not named: {counted(len(self._private), 'private file')}")
        if len(tests) < len(picked):
            notes.append(f"partial: left out as private or withheld: {counted(len(picked) - len(tests), 'test file')}")
        callers = list(self._callers(ways))
        nearness: dict[File, float] = defaultdict(float)
        for number, (length, *_) in ways.items():
            if isinstance(node := finder.nodes[number], Code) and node.file in tests:
                nearness[node.file] = max(nearness[node.file], 3 / sum(divmod(length, _NO_CALLS)) if length else 9)
        return Impact(
            changed=[target_of(node) for node in changed],
            callers=[self._caller(ways, each) for each in callers[:_MOST_CALLERS]],
            omitted_callers=len(callers[_MOST_CALLERS:]),
            tests=[target_of(Code(file)) for file in _likeliest_first(tests, changed, nearness, together)],
            notes=[*notes, _CAVEAT] if changed else notes,
        )

    def _reasons(self, guessed: Mapping[str, Mapping[Node, None]]) -> Iterator[str]:
        for reason, nodes in [*self._doubted.items(), *guessed.items()]:
            paths = sorted({node.path for node in nodes if self._is_shown(node)})
            if reason and nodes:
                yield f"widened for {listed(paths, ', ') or 'a private file'}: {reason}"

    def _callers(self, ways: dict[int, Way]) -> Iterator[int]:
        """The code that a chain of calls leads to, by a way that may be shown. Tests are listed apart."""
        shown = {-1}
        for number, way in ways.items():
            if way.length < _NO_CALLS and way.used in shown and self._is_shown(node := self._finder.nodes[number]):
                shown.add(number)
                if (
                    way.length
                    and isinstance(node, Code)
                    and not (is_test_code(node.file) or (node.symbol and _is_test(self._links, node)))
                ):
                    yield number

    def _caller(self, ways: dict[int, Way], number: int) -> Caller:
        nodes, via, way = self._finder.nodes, [], ways[number]
        while way.length:
            via.append(("" if way.step == SURE else "?") + (nodes[way.used].symbol or target_of(nodes[way.used])))
            way = ways[way.used]
        is_sure = not any(each[0] == "?" for each in via)
        return Caller(target=target_of(nodes[number]), distance=len(via), sure=is_sure, via=via)

    def _is_shown(self, node: Node) -> bool:
        file = node.source.files.get(node.path)
        return node.path not in self._private and (not file or not file.alive or self._shown_files.item(file.number))


class TestPicker:
    """Picks tests until the index changes. `reasons` says why the last pick has more than were traced, and for what."""

    def __init__(self, links: Links) -> None:
        self.links, self.finder, self.version = links, UserFinder(links), links.corpus.version
        self._guess = cache(self._find_guess)
        self._bit_of = {file: 2 << number for number, file in enumerate(links.tests)}
        self._tests_around = cache(self._find_tests_around)
        self._below = cache(self._find_below)
        self.reasons: dict[str, dict[Node, None]] = defaultdict(dict)

    def pick(self, changed: list[int], steps: Steps, ways: dict[int, Way]) -> set[File]:
        """The tests that may run any of the changed code."""
        nodes, seeds, guesses = self.finder.nodes, dict[int, int](), list[tuple[Node, int, str]]()
        traced = picked = 0
        self.reasons.clear()
        for number in [*ways, *steps.reached - ways.keys()]:
            node = nodes[number]
            if isinstance(node, Code) and _is_test(self.links, node):
                seeds[number] = self._bit_of[node.file] | _TRACED
                traced |= seeds[number] if number in ways else 0
            elif not node.symbol and (guess := self._guess(node)):
                seeds[number] = guess[0]
                guesses += [(node, *guess)] * (number in ways)
        reached_by = _spread(seeds, steps, len(nodes))
        for number in changed:
            picked |= reached_by[number]
        for node, bits, reason in guesses:
            if picked & bits & ~traced & ~_TRACED:
                self.reasons[reason][node] = None
        for number in changed:
            if not reached_by[number] & _TRACED:
                picked |= self._widen(nodes[number])
        return {file for file, bit in self._bit_of.items() if picked & bit}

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
        is_support = is_test_code(file) and is_program(file) and sets_tests_up(path) and not links.importers(file)
        if (is_support and file.family in _RUNNERS_LOAD_HELPERS) or self._is_named_by_runner(file):
            return self._package_tests(node), "a test runner may load it"
        if is_test_code(file) and file.family != "python":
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
        is_among_tests = role == Role.TEST and not _is_set_up_file(node)
        folder = node.path.rpartition("/")[0]
        return self._tests_around(node.source, folder, manifest_family(node.path) or family, is_among_tests)

    def _find_tests_around(self, source: Source, start: str, family: str | None, is_among_tests: bool) -> int:
        families = {family} if family else set()
        for folder in folders_above(f"{start}/_" if start else "_"):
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
        files = defaultdict(list)
        for file in self.links.uses:
            for folder in folders_above(file.path):
                files[file.source, folder].append(file)
        return files

    @cached_property
    def _packages(self) -> set[tuple[Source, str]]:
        return {(file.source, folder_of(file)) for file in self._settings if manifest_family(file.path)}

    @cached_property
    def _settings(self) -> list[File]:
        return [file for file in self.links.corpus.files if file.alive and is_settings(file.path)]

    @cached_property
    def _named_by_runners(self) -> set[tuple[Source, str]]:
        """The names of files that a runner's own settings give, or that other settings say to load first."""
        named = set()
        for file in self._settings:
            heading = ""  # the key whose list or table a line is in
            for line in self.links.text(file).split("\n") if file.stored.role != Role.DERIVED else ():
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
        helpers = [user for user in drivers if is_test_code(user.file) and user.file not in self._bit_of]
        fixtures = [user for user in helpers if user.path.endswith("conftest.py")]
        starts = list(map(self.finder.number, fixtures))
        users = map(nodes.__getitem__, _best_ways(starts, self.finder.steps_from(starts), nodes))
        reached = [node.file for node in users if isinstance(node, Code)]
        reached += self.links.loaders({user.file for user in set(helpers).difference(fixtures)})
        return self._bits([*reached, *(user.file for user in drivers if is_test_code(user.file))])

    def _bits(self, files: Iterable[File]) -> int:
        return sum(self._bit_of.get(file, 0) for file in set(files))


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
        used, step = (
            (steps.used[last_step[frontier]], steps.step[last_step[frontier]])
            if length
            else (-np.ones_like(frontier),) * 2
        )
        ways.update(zip(frontier.tolist(), map(Way, repeat(length), used.tolist(), step.tolist()), strict=False))
        rows = by_used[spans(bounds[frontier], bounds[frontier + 1])[1]]
        further = length + _LENGTHS[steps.step[rows]] + _NO_CALLS * (is_implied[rows] & (length < _NO_CALLS))
        better = np.flatnonzero(further < lengths[steps.user[rows]])
        better = better[further[better].argsort(kind="stable")]
        users, first = np.unique(steps.user[rows[better]], return_index=True)
        lengths[users], last_step[users] = further[better[first]], rows[better[first]]
    return ways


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


def _is_test(links: Links, code: Code) -> bool:
    """Whether it is in a file that a runner takes. Where tests share that with the code, as in Rust, it must be one."""
    if code.file not in links.tests or not code.symbol or is_test_code(code.file):
        return code.file in links.tests
    piece = links.uses[code.file].by_symbol.get(code.symbol)
    return piece is not None and Trait.TEST in piece.traits


def _likeliest_first(
    tests: set[File], changed: list[Node], nearness: Mapping[File, float], together: Mapping[str, float]
) -> list[File]:
    """Orders tests by how directly they reach the change, by their names, and by `together`.

    That is the share of the changed files' past commits that changed each test too.
    """
    words_of = {test: _words_of_path(test.path) for test in tests}
    counts = Counter(word for words in words_of.values() for word in words)
    of_symbols = {word for node in changed for word in terms(node.symbol)}
    of_files = {word for path in {node.path for node in changed} for word in _words_of_path(path)}

    def score(test: File) -> float:
        words = words_of[test]
        shared = sum(((word in of_symbols) + (word in of_files)) / math.sqrt(counts[word]) for word in words)
        return nearness.get(test, 0) + 2 * shared / math.sqrt(len(words) or 1) + 3 * together.get(test.path, 0)

    return sorted(tests, key=lambda test: (-round(score(test), 6), test.path, test.source.name))


def _words_of_path(path: str) -> set[str]:
    """The words of a file's name or, if it is one such as `tests.py`, of its folder's."""
    folder, name = posixpath.split(path)
    words = (
        set(terms(re.sub(r"[\W_]", " ", each))) - _WORDS_OF_ANY_TEST
        for each in (name.partition(".")[0], folder.rpartition("/")[2])
    )
    return next(filter(None, words), set())


def _is_set_up_file(node: Node) -> bool:
    """Whether it may serve tests outside its own folder."""
    return isinstance(node, Code) and sets_tests_up(node.path) and not node.path.endswith("conftest.py")
