"""Works out the impact of some named code, or of the files that changed, in a project."""

from weakref import WeakKeyDictionary

from ...layers.answers.read import passages
from ...layers.impact.changes import (
    FileChange,
    TreeChanges,
    changed_together,
    changes_of_branch,
    changes_since,
    supposed_change,
)
from ...layers.impact.links import Links
from ...layers.impact.reply import Impact
from ...layers.impact.tests import Survey, TestPicker
from ...layers.reply import PROJECT
from ...layers.retrieval.scope import Scope
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_IMPACT_FILES
from ..checkers import receipt_checker_for
from ..context import RequestContext
from .file_views import ReadRequest, resolve_target
from .paths import open_or_suggest
from .seal_gate import SealGate
from .search import state_notes

_PICKERS: WeakKeyDictionary[object, TestPicker] = WeakKeyDictionary()
"""Each lasts as long as its project's searcher, and is used under that project's lock."""


def impact_of_targets(context: RequestContext, request: ReadRequest) -> Impact:
    """The impact of changing the symbols, lines or files that the request names, as `read` takes them."""
    changes: list[tuple[str, FileChange]] = []
    for written in request.targets:
        place, target = resolve_target(context, request, written)
        if place.is_folder:
            raise BadInputError(f"{written} is a folder; name files or symbols in it")
        released = open_or_suggest(context, place, request.private)
        found, _ = passages(place.member.name, False, target, released)
        named = [passage.symbol for passage in found if target.symbol and passage.symbol]
        change = supposed_change(place.path, released.document, named, target.start, target.end)
        changes.append((place.member.name, change))
    return _impact(context, changes, TreeChanges([], [], []), private=request.private)


def impact_of_changes(context: RequestContext, changes: TreeChanges, *, private: bool = False) -> Impact:
    """The impact of some changed files of the project."""
    return _impact(context, [(PROJECT, change) for change in changes.files], changes, private=private)


def impact_of_work(context: RequestContext, base: str | None, *, private: bool) -> Impact:
    """The impact of all that differs from HEAD or, with a `base`, from where HEAD parted from that."""
    visible = receipt_checker_for(context).visible
    if base is None:
        return impact_of_changes(context, changes_since(visible, "HEAD", MAX_IMPACT_FILES), private=private)
    return impact_of_changes(context, changes_of_branch(visible, base, MAX_IMPACT_FILES), private=private)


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
            links = picker.links if picker else Links(corpus)
            links.catch_up()
            picker = _PICKERS[searcher] = TestPicker(links)
        survey = Survey(picker, gate.narrowed(scope, corpus).files(corpus))
        for vault, change in changes:
            survey.add_change(vault, change)
        for path in rest.unread + rest.private:
            survey.add_file(PROJECT, path, is_private=path in rest.private)
        is_partial = index_state.partial or not all(source.complete for source in corpus.sources)
        return survey.describe(together, gate.notes + state_notes(corpus, scope, index_state), is_partial=is_partial)
