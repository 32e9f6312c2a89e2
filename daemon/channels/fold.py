from contextlib import suppress

from pydantic import Field

from ...layers.parsing.outline import Outline
from ...layers.retrieval.scope import Scope
from ...layers.ridges.reply import FoldReply, fold_file, fold_files, showable_outline
from ...vaults.errors import RidgelineError
from ...vaults.limits import DEFAULT_FOLD_TOKENS
from ..context import Action, Actions, RequestContext
from ..paths import VaultPath, open_or_suggest, released_at, resolve_path
from ..requests import Name, Text, TextRequest
from ..seal_gate import SealGate


class FoldRequest(TextRequest):
    path: Name
    vault: Name | None = None
    tokens: int | None = Field(None, ge=10)
    focus: Text = ""


def fold(context: RequestContext, request: FoldRequest) -> FoldReply:
    place = resolve_path(context.project, request.path, request.vault, request.cwd)
    name = place.member.name
    warnings = ["this vault holds dreams: ideas that nobody verified"] * place.member.dream
    gate = SealGate(context)
    if not place.is_folder:
        gate.require_intact(place)
        folded = fold_file(
            name, place.path, open_or_suggest(context, place, request.private), request.tokens, request.focus
        )
        folded.notes += gate.notes + warnings
        return folded

    def outline_of(path: str) -> tuple[Outline, str] | None:
        with suppress(RidgelineError):
            return showable_outline(released_at(VaultPath(place.member, path), request.private))

    notes = context.catch_up()
    with context.project.searching() as searcher:
        scope = gate.narrowed(Scope([name], dreams=True, private=request.private), searcher.corpus)
        shown = scope.files(searcher.corpus)
        prefix = f"{place.path}/" if place.path else ""
        files = [file for file in searcher.corpus.files if shown[file.number] and file.path.startswith(prefix)]
        tokens = request.tokens or DEFAULT_FOLD_TOKENS
        folded = fold_files(searcher, (name, place.path or "."), files, outline_of, tokens, request.focus)
    folded.notes += gate.notes + notes + warnings
    return folded


ACTIONS: Actions = {"fold": Action(FoldRequest, fold)}
