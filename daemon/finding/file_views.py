"""Shows files as they are on disk, for `read`, `fold` and the hooks, within the limits of tiers and seals."""

import glob
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pydantic import AliasChoices, Field

from ...layers.answers.names import (
    NoSuchFileError,
    UndefinedSymbolError,
    find_definition,
    is_name,
    last_name,
    likeliest_file,
    nearest_defined_names,
)
from ...layers.answers.pointers import CitedMemory
from ...layers.answers.read import ReadReply, Target, in_context, passages, possible_targets, without_repeats
from ...layers.history.hints import HISTORY
from ...layers.parsing.outline import Outline
from ...layers.reply import located
from ...layers.request import Name, Names, Text, TextRequest
from ...layers.retrieval.corpus import Scope
from ...layers.ridges.file import FoldReply, fold_file, showable_outline
from ...layers.ridges.folder import fold_files
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.limits import DEFAULT_FOLD_TOKENS
from ..actions import RequestContext
from ..project import MEMORY
from .paths import SealGate, VaultPath, complete_path, open_or_suggest, released_at, resolve_path
from .search import files_by_lines, index_busy_files, index_notes, miss_notes


class ReadRequest(TextRequest):
    """Asks for lines, symbols, memories or commits."""

    targets: Names = Field(validation_alias=AliasChoices("targets", "target"))
    vault: Name | None = None


class FoldRequest(TextRequest):
    """Asks for a file's ridge or a folder's map."""

    path: Name
    vault: Name | None = None
    tokens: int | None = Field(None, ge=10)
    focus: Text = ""


def read_targets(context: RequestContext, request: ReadRequest) -> ReadReply:
    """Reads each target exactly as it is written."""
    gate = SealGate(context)
    return joined(context, gate, request.targets, lambda written: read_target(context, request, gate, written))


def joined(context: RequestContext, gate: SealGate, targets: list[str], read: Callable[[str], ReadReply]) -> ReadReply:
    """One reply for several targets. One that fails is listed in it; if all fail, that is raised."""
    reply = ReadReply(passages=[], notes=[], errors=[])
    errors: list[RidgelineError] = []
    for written in targets:
        try:
            found = read(written)
        except RidgelineError as error:
            errors.append(error)
        else:
            reply.passages += found.passages
            reply.outlines += found.outlines
            reply.notes += found.notes
    if len(errors) == len(targets):
        kind = BadInputError if isinstance(errors[0], BadInputError) else RefusedError
        raise errors[0] if len(errors) == 1 else kind("; ".join(dict.fromkeys(map(str, errors))))
    reply.passages = without_repeats(reply.passages)
    if context.project.may_have_memories():
        from .memories import add_to_passages  # a project without memories does not pay for the import

        add_to_passages(context, reply.passages)
    reply.notes = list(dict.fromkeys(gate.notes + reply.notes))
    reply.errors = [str(error) for error in errors]
    return reply


def fold_path(context: RequestContext, request: FoldRequest) -> FoldReply:
    """Folds a file into its ridge, or a folder into its map."""
    place = _completed(context, request, request.path)
    gate = SealGate(context)
    if place.is_folder:
        reply = _fold_folder(context, request, gate, place)
    else:
        gate.require_intact(place)
        released = open_or_suggest(context, place, request.private)
        memories, tokens = _memories_for_fold(context, place.member.name, place.path, request.tokens)
        reply = fold_file(released, tokens, request.focus)
        reply.memories = memories
        reply.notes += gate.notes
    reply.vault, reply.path = place.member.name, place.path or "."
    if place.member.dream:
        reply.notes.append("this vault holds dreams: ideas that nobody verified")
    return reply


def _fold_folder(context: RequestContext, request: FoldRequest, gate: SealGate, folder: VaultPath) -> FoldReply:
    def outline_of(path: str) -> tuple[Outline, str] | None:
        with suppress(RidgelineError):
            return showable_outline(released_at(VaultPath(folder.member, path), request.private))

    vault = folder.member.name
    prefix = f"{folder.path}/" if folder.path else ""
    tokens = request.tokens or DEFAULT_FOLD_TOKENS
    index_state = context.refresh()
    memories, left = _memories_for_fold(context, vault, prefix, tokens)
    with context.project.searching() as searcher:
        scope = gate.narrowed(Scope([vault], dreams=True, private=request.private), searcher.corpus)
        visible = scope.files(searcher.corpus)
        files = [file for file in searcher.corpus.files if visible[file.number] and file.path.startswith(prefix)]
        tokens = left or tokens
        reply = fold_files(searcher, prefix, files, outline_of, tokens, request.focus)
    reply.memories = memories
    reply.notes += gate.notes + index_notes(index_state)
    return reply


def _memories_for_fold(
    context: RequestContext, vault: str, path: str, tokens: int | None
) -> tuple[list[CitedMemory] | None, int | None]:
    """The memories that cite a file, or a folder's files, and the tokens that they leave to the fold."""
    if not context.project.may_have_memories():
        return None, tokens
    from .memories import fold_with_memories

    return fold_with_memories(context, vault, path, tokens)


def read_target(
    context: RequestContext, request: ReadRequest, gate: SealGate, written: str, *, widen: bool = False
) -> ReadReply:
    """The passages of one target, and the notes on them. With `widen`, a line and column get the lines around them."""
    if request.vault == MEMORY or written.startswith(f"{MEMORY}:"):
        from .memories import read_memory  # few reads need it

        return ReadReply(passages=[read_memory(context, written)], notes=[], errors=[])
    if written.startswith("work:w"):
        from .work import read_work

        return ReadReply(passages=[read_work(context, written)], notes=[], errors=[])
    if message := _message_named(context, request, written):
        from .message_indexes import read_from_history

        return ReadReply(passages=[read_from_history(context, *message, request.private)], notes=[], errors=[])
    place, target = resolve_target(context, request, written)
    seal_flags = gate.require_intact(place)
    try:
        released = open_or_suggest(context, place, request.private, written if is_name(written) else "")
    except NoSuchFileError as miss:
        if is_name(written):
            with context.project.searching() as searcher:
                miss.qualify(miss_notes(context, searcher.corpus, _scope_of(request), with_busy=False))
        raise
    if widen:
        target = in_context(written, target, released.document.outline.symbols)
    found, notes = passages(place.member.name, place.member.dream, target, released)
    for passage in found:
        passage.flags += seal_flags
    return ReadReply(passages=found, notes=notes, errors=[])


def _message_named(context: RequestContext, request: ReadRequest, written: str) -> tuple[str, str] | None:
    """The vault and the rest of a target such as `commit:SHA`. None for a file, which may have such a name too."""
    vault, colon, rest = (request.vault, ":", written) if request.vault else written.partition(":")
    if vault == "commit" and all(each.name != vault for each in context.project.attached()):
        vault = HISTORY
    elif vault not in context.project.message_vaults():
        return None
    is_file = any(os.path.isfile(context.project.root / each.path) for each in possible_targets(written))
    return (vault, rest) if colon and not is_file else None


def resolve_target(context: RequestContext, request: ReadRequest, written: str) -> tuple[VaultPath, Target]:
    """The first meaning of `written` that names a file. The index finds a symbol or a file that is named alone."""
    targets = possible_targets(written)
    likeliest = targets[0]
    if not likeliest.path and likeliest.symbol:
        return _locate_symbol(context, request, likeliest.symbol)
    places = [resolve_path(context.project, target.path, request.vault, request.cwd) for target in targets]
    for place, target in zip(places, targets, strict=True):
        if place.is_folder and target.symbol:
            return _locate_symbol(context, request, target.symbol, place)
        if os.path.lexists(place.on_disk):
            return place, target._replace(path=place.path)
    place = _completed(context, request, likeliest.path)
    if os.path.lexists(place.on_disk):
        return place, likeliest._replace(path=place.path)
    if is_name(written):
        with suppress(UndefinedSymbolError):
            return _locate_symbol(context, request, written)
    if ":" in likeliest.path and os.path.isfile(context.project.root / written.partition(":")[0]):
        raise BadInputError(f"cannot understand {written}; write PATH:START-END or PATH#Symbol")
    return places[0], likeliest._replace(path=places[0].path)


def _completed(context: RequestContext, request: ReadRequest | FoldRequest, path: str) -> VaultPath:
    return complete_path(context, resolve_path(context.project, path, request.vault, request.cwd), request.private)


def _locate_symbol(
    context: RequestContext, request: ReadRequest, symbol: str, folder: VaultPath | None = None
) -> tuple[VaultPath, Target]:
    scope = _scope_of(request)
    if folder:
        scope = replace(scope, vaults=[folder.member.name], paths=[f"/{glob.escape(folder.path)}/**"])
    context.refresh()
    index_busy_files(context, lambda text: last_name(symbol) in text)
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        try:
            file, name_in_file = find_definition(corpus, scope, symbol)
        except UndefinedSymbolError as miss:
            file, name_in_file = likeliest_file(corpus, files_by_lines(corpus, scope), last_name(symbol)), symbol
            if file is None:
                if folder:
                    miss.qualify([f"only {folder.path or '.'} was searched"])
                    where = located(folder.member.name, folder.path or ".")
                    miss.similar = [
                        f"{where}#{name}" for name in nearest_defined_names(corpus, scope, last_name(symbol))
                    ]
                miss.qualify(miss_notes(context, corpus, scope, with_busy=False))
                raise
    member = next(member for member in context.project.members() if member.name == file.source.name)
    return VaultPath(member, file.path), Target(file.path, symbol=name_in_file)


def _scope_of(request: ReadRequest) -> Scope:
    return Scope([request.vault] if request.vault else [], dreams=True, private=request.private)
