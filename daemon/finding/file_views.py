"""Answers `read` and `fold`: shows files as they are on disk, within the limits of tiers and seals.

Each has two forms. One takes a target exactly as it is written. The other is for text, and forgives: it splits lists,
folds a whole file or a folder, and shows the nearest target after a miss.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from pydantic import Field

from ...layers.answers.misses import NearestReply
from ...layers.answers.pointers import CitedMemory
from ...layers.answers.read import Passage, ReadReply, passages, without_repeats
from ...layers.answers.targets import in_context, is_name, listed_targets, possible_targets
from ...layers.parsing.outline import Outline
from ...layers.reply import Reply, located
from ...layers.request import Name, Text, TextRequest
from ...layers.retrieval.corpus import Scope
from ...layers.ridges.file import FoldReply, fold_file, showable_outline
from ...layers.ridges.folder import fold_files
from ...layers.text.display import one_line
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.limits import DEFAULT_FOLD_TOKENS, MAX_READ_TARGETS, MAX_REPLY_BYTES
from ...vaults.registry import HISTORY
from ..context import RequestContext
from ..project import MEMORY
from .gaps import SealGate, index_notes
from .paths import VaultPath
from .targets import ReadRequest, TargetFinder, released_at

_MOST_CHARS = 60_000
"""After this much, further targets are only named: clients cut a longer reply without a word."""


class FoldRequest(TextRequest):
    """Asks for a file's ridge or a folder's map."""

    path: Name
    vault: Name | None = None
    tokens: int | None = Field(None, ge=10)
    focus: Text = ""


class LookRequest(ReadRequest):
    """Asks for what some targets name, or for the nearest that there is. The reply is text alone."""

    focus: Text = ""
    view: Literal["lines", "code", "why", "impact"] = "code"
    """What to show. `code` differs from `lines` in giving the ridge of a whole file."""


def read_targets(context: RequestContext, request: ReadRequest) -> ReadReply:
    """Reads each target exactly as it is written."""
    finder, gate = TargetFinder(context, request, request.vault), SealGate(context)
    return _joined(context, gate, request.targets, lambda written: _read(finder, gate, written))


def look(context: RequestContext, request: LookRequest) -> Reply:
    """Shows each target, or else the nearest one."""
    finder, given = TargetFinder(context, request, request.vault), request.targets
    if all(re.fullmatch(r"[\d-]+", each) for each in given[1:]) and len(given) <= 3:  # `read a.py 3 9`
        given = [" ".join(given)]
    targets = [part for written in given for part in _split(finder, written)]
    if len(targets) > MAX_READ_TARGETS:
        raise BadInputError(f"at most {MAX_READ_TARGETS} targets can be read at once")
    if request.view in ("why", "impact"):
        return _explain(finder, request, targets)
    gate, chars = SealGate(context), 0

    def show(target: str) -> ReadReply:
        if len(possible_targets(target)) == 1:
            with suppress(RidgelineError):  # it may be a bare name or a memory, and `read` explains any other error
                if request.view == "code" or finder.place(target).is_folder:
                    folded = _fold(finder, target, DEFAULT_FOLD_TOKENS, request.focus)
                    where = located(folded.vault, folded.path)
                    heading = f"{one_line(where)}\n" if len(targets) > 1 or where != target.rstrip("/") else ""
                    return ReadReply(outlines=[heading + folded.as_text()])
        return _read(finder, gate, target, widen=True)

    def show_nearest(written: str) -> ReadReply:
        nonlocal chars
        if chars > _MOST_CHARS:
            raise BadInputError(f"{written} was not read, since the reply is full; ask again for it")
        label, found = finder.or_nearest(written, show)
        if label and found.passages:
            found.passages[0].label = label
        elif label:
            found.outlines = ["\n".join([label, *found.outlines])]
        chars += len(found.as_text())
        return found

    return _joined(context, gate, targets, show_nearest)


def fold_path(context: RequestContext, request: FoldRequest) -> FoldReply:
    """Folds a file into its ridge, or a folder into its map."""
    return _fold(TargetFinder(context, request, request.vault), request.path, request.tokens, request.focus)


def fold_nearest(context: RequestContext, request: FoldRequest) -> Reply:
    """Folds a file or a folder, or else the nearest one. `PATH#Symbol` is the file, with the symbol as its focus."""
    finder, path, focus = TargetFinder(context, request, request.vault), request.path, request.focus
    if (named := possible_targets(path)[0]).symbol and named.path and not finder.place(path).exists:
        path, focus = named.path, focus or named.symbol
    label, folded = finder.or_nearest(path, lambda meant: _fold(finder, meant, request.tokens, focus))
    return NearestReply(label=label, text=folded.as_text())


def _joined(context: RequestContext, gate: SealGate, targets: list[str], read: Callable[[str], ReadReply]) -> ReadReply:
    """One reply for several targets. One that fails is listed in it; if all fail, that is raised."""
    reply = ReadReply()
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


def _split(finder: TargetFinder, written: str) -> list[str]:
    """The targets in a text. It is one if it names a file, or something in a file, as it stands."""
    parts, meanings = listed_targets(written) or [written], possible_targets(written)
    if parts != [written]:
        with suppress(RidgelineError):
            if any(each.symbol for each in meanings):
                _read(finder, SealGate(finder.context), written)
                return [written]
            if finder.place(meanings[0].path).exists:
                return [written]
    return parts


def _read(finder: TargetFinder, gate: SealGate, written: str, *, widen: bool = False) -> ReadReply:
    """The passages of one target, and the notes on them. With `widen`, a line and column get the lines around them."""
    if stored := _read_stored(finder, written):
        return ReadReply(passages=[stored])
    place, target = finder.resolve(written)
    seal_flags = gate.require_intact(place.member.name, place.path)
    released = finder.open(place, written if is_name(written) else "")
    if widen:
        target = in_context(written, target, released.document.outline.symbols)
    found, notes = passages(place.member.name, place.member.dream, target, released)
    for passage in found:
        passage.flags += seal_flags
    return ReadReply(passages=found, notes=notes)


def _read_stored(finder: TargetFinder, written: str) -> Passage | None:
    """The memory, past work, commit or message that a target names. None for a file, which may have such a name too.

    Few reads need these, so each is imported here.
    """
    context, project = finder.context, finder.context.project
    if finder.vault == MEMORY or written.startswith(f"{MEMORY}:"):
        from .memories import read_memory

        return read_memory(context, written)
    if written.startswith("work:w"):
        from ..learning import read_work

        return read_work(context, written)
    vault, colon, rest = (finder.vault, ":", written) if finder.vault else written.partition(":")
    if vault == "commit" and all(each.name != vault for each in project.attached()):
        vault = HISTORY
    elif vault not in project.message_vaults():
        return None
    if not colon or any(os.path.isfile(project.root / each.path) for each in possible_targets(written)):
        return None
    from .message_indexes import read_from_history

    return read_from_history(context, vault, rest, finder.private)


def _fold(finder: TargetFinder, path: str, tokens: int | None, focus: str) -> FoldReply:
    context, place, gate = finder.context, finder.completed(path), SealGate(finder.context)
    vault = place.member.name
    if place.is_folder:
        reply = _fold_folder(finder, gate, place, tokens or DEFAULT_FOLD_TOKENS, focus)
    else:
        gate.require_intact(vault, place.path)
        released = finder.open(place)
        memories, tokens = _memories_for_fold(context, vault, place.path, tokens)
        reply = fold_file(released, tokens, focus)
        reply.memories = memories
        reply.notes += gate.notes
    reply.vault, reply.path = vault, place.path or "."
    if place.member.dream:
        reply.notes.append("this vault holds dreams: ideas that nobody verified")
    return reply


def _fold_folder(finder: TargetFinder, gate: SealGate, folder: VaultPath, tokens: int, focus: str) -> FoldReply:
    def outline_of(path: str) -> tuple[Outline, str] | None:
        with suppress(RidgelineError):
            return showable_outline(released_at(folder._replace(path=path), finder.private))

    context, vault, prefix = finder.context, folder.member.name, f"{folder.path}/" if folder.path else ""
    index_state = context.refresh()
    memories, left = _memories_for_fold(context, vault, prefix, tokens)
    with context.project.searching() as searcher:
        scope = gate.narrowed(Scope([vault], dreams=True, private=finder.private), searcher.corpus)
        files = [file for file in scope.listed(searcher.corpus) if file.path.startswith(prefix)]
        reply = fold_files(searcher, prefix, files, outline_of, left or tokens, focus)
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


def _explain(finder: TargetFinder, request: LookRequest, targets: list[str]) -> Reply:
    """The `why` of each target, or the `impact` of all. They are imported here, since most reads need neither."""

    def checked(written: str) -> str:
        place, target = finder.resolve(written)
        if not place.is_folder:
            finder.symbols_at(place, target)
        return written

    labels, meant = zip(*(finder.or_nearest(target, checked) for target in targets), strict=True)
    reply = NearestReply(label="\n".join(filter(None, labels)), text="")
    budget = MAX_REPLY_BYTES - reply.size("text") - 1
    if request.view == "why":
        from .why import why_of

        reply.text = "\n\n".join(why_of(finder, target, request.format, budget).as_text() for target in meant)
    else:
        from ...layers.impact.reply import within_budget
        from .impact import impact_of_targets

        reply.text = within_budget(impact_of_targets(finder, meant), budget, "text").as_text()
    return reply
