"""Works out the impact of some named code, or of the files that changed, in a project.

The answer says what changed, who uses it, which tests to run, and why any were added untraced.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from weakref import WeakKeyDictionary

from pydantic import Field

from ...layers.impact.callers import SURE, Way
from ...layers.impact.changes import (
    FileChange,
    TreeChanges,
    changed_together,
    changes_of_branch,
    changes_since,
    supposed_change,
)
from ...layers.impact.links import Code, Links, Mask, Node, Other, target_of
from ...layers.impact.reply import Caller, Impact, TestsToRun, within_budget
from ...layers.impact.tests import TestPicker
from ...layers.indexing.roles import likely_role
from ...layers.reply import PROJECT
from ...layers.request import Name
from ...layers.retrieval.corpus import Scope
from ...layers.retrieval.imports import IMPORTS_BY_FILE
from ...layers.text.display import counted, listed
from ...vaults.errors import BadInputError
from ...vaults.index.schema import Role
from ...vaults.limits import MAX_IMPACT_FILES, MAX_READ_TARGETS, MAX_REPLY_BYTES
from ..context import RequestContext, receipt_checker_for
from .gaps import SealGate, state_notes
from .targets import ReadRequest, TargetFinder

_MOST_CALLERS = 200
"""More than a reply has room for."""
_CAVEAT = "code that is reached by reflection, settings or another process is not always seen, so this may not be all"
_PICKERS: WeakKeyDictionary[object, TestPicker] = WeakKeyDictionary()
"""Each lasts as long as its project's searcher, and is used under that project's lock."""


class ImpactRequest(ReadRequest):
    """Names the code that would change. Without a target, it is the uncommitted change."""

    targets: list[Name] = Field([], max_length=MAX_READ_TARGETS)
    base: Name | None = None
    """A branch or a commit: the commits since HEAD parted from it count too."""
    tests: bool = False
    """Only the tests are wanted, and all of them."""


def impact(context: RequestContext, request: ImpactRequest) -> Impact | TestsToRun:
    """Lists the callers and the tests."""
    if request.targets and request.base is not None:
        raise BadInputError("give either targets or a base, not both")
    if request.targets:
        whole = impact_of_targets(TargetFinder(context, request, request.vault), request.targets)
    else:
        compare, since = (changes_since, "HEAD") if request.base is None else (changes_of_branch, request.base)
        changes = compare(receipt_checker_for(context).visible, since, MAX_IMPACT_FILES)
        whole = impact_of_changes(context, changes, private=request.private)
    if request.tests:
        return TestsToRun(tests=whole.tests, notes=whole.notes)
    return within_budget(whole, MAX_REPLY_BYTES, request.format)


def impact_of_targets(finder: TargetFinder, targets: Iterable[str]) -> Impact:
    """The impact of changing some symbols, lines or files, written as `read` takes them."""
    changes: list[tuple[str, FileChange]] = []
    for written in targets:
        place, target = finder.resolve(written)
        if place.is_folder:
            raise BadInputError(f"{written} is a folder; name files or symbols in it")
        released, named = finder.symbols_at(place, target)
        change = supposed_change(place.path, released.document, named, target.start, target.end)
        changes.append((place.member.name, change))
    return _impact(finder.context, changes, TreeChanges([], [], []), private=finder.private)


def impact_of_changes(context: RequestContext, changes: TreeChanges, *, private: bool = False) -> Impact:
    """The impact of some changed files of the project."""
    return _impact(context, [(PROJECT, change) for change in changes.files], changes, private=private)


def _impact(
    context: RequestContext, changes: list[tuple[str, FileChange]], rest: TreeChanges, *, private: bool
) -> Impact:
    scope, gate = Scope(private=private), SealGate(context)
    index_state = context.refresh(thorough=True)
    together = changed_together(context.project.root, [change.path for vault, change in changes if vault == PROJECT])
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        picker = _PICKERS.get(searcher)
        if picker is None or picker.version != corpus.version:
            links = picker.links if picker else Links(corpus, searcher.graph.imports)
            links.catch_up()
            picker = _PICKERS[searcher] = TestPicker(links)
        survey = _Survey(picker, gate.narrowed(scope, corpus).files(corpus))
        for vault, change in changes:
            survey.add_change(vault, change)
        for path in rest.unread + rest.private:
            survey.add_file(PROJECT, path, is_private=path in rest.private)
        is_partial = index_state.partial or not all(source.complete for source in corpus.sources)
        return survey.describe(together, gate.notes + state_notes(corpus, scope, index_state), is_partial=is_partial)


class _Survey:
    """One request. Ways are followed through every indexed file, but only those in `shown_files` are named."""

    def __init__(self, picker: TestPicker, shown_files: Mask) -> None:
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
        steps, ways = self._finder.follow(chain(changed, *self._doubted.values()))
        picked = self._picker.pick(steps, ways)
        if is_partial and ways:
            picked, notes = self._links.tests, [*notes, "partial: not every test is indexed yet, so run all the tests"]
        tests = {file for file in picked if self._is_shown(Code(file))}
        notes = [*notes, *self._reasons()]
        if self._private:
            notes.append(f"changed and followed, but not named: {counted(len(self._private), 'private file')}")
        if len(tests) < len(picked):
            notes.append(f"partial: left out as private or withheld: {counted(len(picked) - len(tests), 'test file')}")
        callers = list(self._callers(ways))
        return Impact(
            changed=[target_of(node) for node in changed],
            callers=[self._caller(ways, each) for each in callers[:_MOST_CALLERS]],
            omitted_callers=len(callers[_MOST_CALLERS:]),
            tests=[target_of(Code(file)) for file in self._picker.in_order(tests, changed, ways, together)],
            notes=[*notes, _CAVEAT] if changed else notes,
        )

    def _reasons(self) -> Iterator[str]:
        for reason, nodes in [*self._doubted.items(), *self._picker.reasons.items()]:
            paths = sorted({node.path for node in nodes if self._is_shown(node)})
            if reason and nodes:
                yield f"widened for {listed(paths, ', ') or 'a private file'}: {reason}"

    def _callers(self, ways: dict[int, Way]) -> Iterator[int]:
        """The code that a chain of calls leads to, by a way that may be shown. Tests are listed apart."""
        shown = {-1}
        for number, way in ways.items():
            if not way.is_implied and way.used in shown and self._is_shown(node := self._finder.nodes[number]):
                shown.add(number)
                if not way.length or isinstance(node, Other) or node.file.is_test_code:
                    continue
                if not (node.symbol and self._links.is_test(node)):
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
