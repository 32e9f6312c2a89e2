"""The channels that search the index: `query` and `refs`."""

from ..layers.answers.pointers import Answer
from ..layers.reply import located
from ..layers.retrieval.corpus import Corpus
from ..layers.retrieval.scope import Scope
from .context import RequestContext
from .project import PARTIAL
from .requests import SearchRequest


def spans_of(reply: Answer) -> list[tuple[str, int, int]]:
    return [(located(each.vault, each.path), each.start, each.end) for each in reply.pointers]


def scope_of(context: RequestContext, request: SearchRequest) -> Scope:
    if request.vaults:
        context.project.members(request.vaults)
    root = f"{context.project.root}/"
    paths = [f"/{path.removeprefix(root)}" if path.startswith(root) else path for path in request.paths]
    return Scope(request.vaults, paths, request.dreams, request.private)


def state_notes(corpus: Corpus, scope: Scope, notes: list[str]) -> list[str]:
    if PARTIAL not in notes and not all(source.complete for source in corpus.sources):
        return [PARTIAL, *notes]
    if not corpus.count and PARTIAL not in notes:
        return ["no file is indexed; status says what was skipped and why", *notes]
    if scope.paths and not Scope(scope.vaults, scope.paths, True, scope.private).files(corpus).any():
        return ["no indexed file matches --path", *notes]
    if not scope.dreams and any(source.dream and source.name in scope.vaults for source in corpus.sources):
        return ["that vault holds dreams; add --dreams", *notes]
    return notes
