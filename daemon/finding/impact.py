"""Works out the impact of some named code, or of the files that changed, in a project."""

from ...layers.answers.read import passages
from ...layers.impact.callers import UserFinder
from ...layers.impact.changes import FileChange, changes_since, supposed_change
from ...layers.impact.reply import Impact, describe_impact
from ...layers.reply import PROJECT
from ...layers.retrieval.scope import Scope
from ...layers.text.phrases import counted, listed
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_IMPACT_FILES
from ..checkers import receipt_checker_for
from ..context import RequestContext
from .file_views import ReadRequest, resolve_target
from .paths import open_or_suggest
from .seal_gate import SealGate
from .search import state_notes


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
    return _impact(context, changes, [], private=request.private)


def impact_of_changes(context: RequestContext, changes: list[FileChange], left_out: int) -> Impact:
    """The impact of some changed files of the project."""
    notes = [f"partial: {counted(left_out, 'changed file')} not followed: private, not text, or too many"]
    return _impact(context, [(PROJECT, change) for change in changes], notes if left_out else [])


def impact_of_uncommitted(context: RequestContext) -> Impact:
    """The impact of all that differs from HEAD."""
    return impact_of_changes(context, *changes_since(receipt_checker_for(context).visible, "HEAD", MAX_IMPACT_FILES))


def _impact(
    context: RequestContext, changes: list[tuple[str, FileChange]], notes: list[str], *, private: bool = False
) -> Impact:
    scope, gate = Scope(private=private), SealGate(context)
    index_state = context.refresh(thorough=True)
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        shown = gate.narrowed(scope, corpus).files(corpus)
        finder = UserFinder(searcher, shown)
        changed, unfollowed = finder.locate(changes)
        notes = gate.notes + state_notes(corpus, scope, index_state) + notes
        if unfollowed:
            notes.append(f"who reads these is not known, since they are not code: {listed(unfollowed, ', ')}")
        return describe_impact(changed, finder.users_of(changed), notes)
