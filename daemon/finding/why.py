"""Gathers what is known of why some code is as it is: memories, rejected approaches and commits."""

from ...layers.answers.read import Target, passages
from ...layers.handoff.rejected import Code, rejected_for
from ...layers.history.privacy import CommitGate
from ...layers.history.why import Why, add_commits, shaping_commits
from ...layers.memory.at_code import WHOLE_FILE
from ...layers.perimeter.release import Released
from ...layers.reply import PROJECT, Format, located
from ...layers.text.decoding import split_lines
from ...layers.text.escapes import one_line
from ...layers.text.phrases import clip_to_bytes
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import MAX_REPLY_BYTES
from ..checkers import visible_files_of
from ..context import RequestContext
from .cited_memories import memories_at
from .file_views import ReadRequest, resolve_target
from .paths import open_or_suggest
from .seal_gate import SealGate

_MEMORY_BYTES = 700
_BYTES_BEFORE_COMMITS = 1300
_TARGET_BYTES = 200
_CONVERTED_KINDS = ("notebook", "pdf")
"""Their lines as we number them are not git's."""


def explain_target(context: RequestContext, request: ReadRequest, budget: int = MAX_REPLY_BYTES) -> Why:
    """Answers `why` for the one target of the request, which is written as for `read`."""
    (written,) = request.targets
    place, target = resolve_target(context, request, written)
    if place.is_folder:
        raise BadInputError(f"{written} is a folder; name a file, some lines or a symbol in it")
    seals = SealGate(context)
    seals.require_intact(place)
    released = open_or_suggest(context, place, request.private)
    vault, root = place.member.name, place.member.vault.root
    spans, name = _spans(vault, target, released)
    lines = ",".join(f"{start}-{end}" for start, end in spans or ())
    heading = f"{located(vault, place.path)}:{lines} {name}".rstrip(": ")
    places = [(place.path, *span, vault) for span in spans or [WHOLE_FILE]]
    memories = memories_at(context, places, _MEMORY_BYTES, request.format)
    heading = clip_to_bytes(one_line(heading), _TARGET_BYTES)
    reply = Why(target=heading, memories=memories, rejected=[], commits=[], notes=list(seals.notes))

    gate = CommitGate(visible_files_of(context, root), private=request.private)
    converted = released.document.kind in _CONVERTED_KINDS
    commits, notes = shaping_commits(gate, place.path, None if converted else spans)
    reply.notes += notes
    if vault == PROJECT:
        code = Code(place.path, _symbols_at(released, spans), [commit.sha for commit, _ in commits])
        _add_rejected(context, reply, gate, code, request.format)
    add_commits(reply, gate, commits, request.format, budget)
    return reply


def _spans(vault: str, target: Target, released: Released) -> tuple[list[tuple[int, int]] | None, str]:
    """The lines that a target names, or None for the whole file; and its symbol, if it names one."""
    found, _ = passages(vault, False, target, released)  # raises if the file has no such lines or symbol
    if names := [passage.symbol for passage in found if passage.symbol]:
        return [(each.lead, each.end) for each in released.document.outline.symbols if each.qualified in names], names[
            0
        ]
    if not found or (target.start, target.end) == (1, None):
        return None, ""
    count = len(split_lines(released.document.text))
    return [(target.start, min(target.end or count, count))], ""


def _symbols_at(released: Released, spans: list[tuple[int, int]] | None) -> list[str] | None:
    """The symbols that lie within the lines, and the innermost that each end of them lies in."""
    if spans is None:
        return None
    symbols, names = released.document.outline.symbols, []
    for start, end in spans:
        names += [each.qualified for each in symbols if start <= each.start and each.end <= end]
        for line in (start, end):
            names += [each.qualified for each in symbols if each.lead <= line <= each.end][-1:]
    return list(dict.fromkeys(names))


def _add_rejected(context: RequestContext, reply: Why, gate: CommitGate, code: Code, form: Format) -> None:
    try:
        rejected = rejected_for(context.project.journal, gate.visible, code)
    except (RefusedError, OSError) as error:  # asking works in every mode
        reply.notes.append(clip_to_bytes(f"handoffs were not searched: {error}", _TARGET_BYTES))
        return
    for each in rejected:
        reply.rejected.append(each)
        if reply.size(form) > _BYTES_BEFORE_COMMITS:
            reply.rejected.pop()
            break
    reply.omitted = len(rejected) - len(reply.rejected)
