"""Gathers why some code is as it is: memories, writings, past work, rejected approaches and commits."""

from itertools import zip_longest
from typing import Any

from ...layers.answers.targets import Target
from ...layers.git.repositories import is_outside, respell
from ...layers.handoff.rejected import Code, rejected_for
from ...layers.history.privacy import CommitGate
from ...layers.history.why import Why, add_commits, shaping_commits
from ...layers.indexing.visible_files import VisibleFiles
from ...layers.learning.from_transcripts import consent_of
from ...layers.learning.past_work import as_listed, rests_on_private
from ...layers.learning.records import Work
from ...layers.learning.writings import writings_on
from ...layers.memory.present import WHOLE_FILE
from ...layers.perimeter.release import Released
from ...layers.reply import PROJECT, Format
from ...layers.text.decoding import split_lines
from ...layers.text.display import clip_to_bytes, one_line
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import MAX_REPLY_BYTES
from ..actions import RequestContext
from ..checkers import visible_files_of
from ..learning import known_work, with_commits
from .gaps import SealGate
from .memories import memories_at
from .targets import ReadRequest, TargetFinder

_MEMORY_BYTES = 700
_BYTES_BEFORE_COMMITS = 1300
_TARGET_BYTES = 200
_MOST_WORK = 4
_CONVERTED_KINDS = ("notebook", "pdf")
"""Their lines as we number them are not git's."""


def explain_target(context: RequestContext, request: ReadRequest) -> Why:
    """Answers `why` for the one target of the request."""
    if len(request.targets) > 1:
        raise BadInputError("why takes one target; ask about each in turn")
    return why_of(TargetFinder(context, request, request.vault), request.targets[0], request.format, MAX_REPLY_BYTES)


def why_of(finder: TargetFinder, written: str, form: Format, budget: int) -> Why:
    """All that is known of why a target is as it is, within `budget` bytes."""
    context, (place, target) = finder.context, finder.resolve(written)
    if place.is_folder:
        raise BadInputError(f"{written} is a folder; name a file, some lines or a symbol in it")
    vault, root, seals = place.member.name, place.member.vault.root, SealGate(context)
    seals.require_intact(vault, place.path)
    released, names = finder.symbols_at(place, target)
    spans = _spans(target, names, released)
    lines = ",".join(f"{start}-{end}" for start, end in spans or ())
    heading = f"{place.location}:{lines} {''.join(names[:1])}".rstrip(": ")
    places = [(place.path, *span, vault) for span in spans or [WHOLE_FILE]]
    memories = memories_at(context, places, _MEMORY_BYTES, form)
    heading = clip_to_bytes(one_line(heading), _TARGET_BYTES)
    reply = Why(target=heading, memories=memories, rejected=[], commits=[], notes=list(seals.notes))

    gate = CommitGate(visible_files_of(context, root), private=finder.private)
    converted = released.document.kind in _CONVERTED_KINDS
    commits, notes = shaping_commits(gate, place.path, None if converted else spans)
    reply.notes += notes
    if vault == PROJECT:
        code = Code(place.path, _symbols_at(released, spans), [commit.sha for commit, _ in commits])
        _add_learnt(context, reply, gate.visible, code, form)
    add_commits(reply, gate, commits, form, budget)
    return reply


def _spans(target: Target, names: list[str], released: Released) -> list[tuple[int, int]] | None:
    """The lines of the symbols that a target names, or else its own. None for the whole file."""
    if names:
        return [(each.lead, each.end) for each in released.document.outline.symbols if each.qualified in names]
    count = len(split_lines(released.document.text))
    if not count or (target.start, target.end) == (1, None):
        return None
    return [(target.start, min(target.end or count, count))]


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


def _add_learnt(context: RequestContext, reply: Why, visible: VisibleFiles, code: Code, form: Format) -> None:
    """Adds what is written down, past work and rejected approaches. They take turns, so that each kind gets room."""
    journal, consent, works, rejected = context.project.journal, None, [], []
    try:
        consent, works = consent_of(journal), [work for work in known_work(context) if _was_on(work, code)]
        for each in (context.project, *context.project.neighbours()):
            if not is_outside(path := respell(code.path, context.project.root, each.root)):
                seen = visible_files_of(context, each.root)
                found = rejected_for(each.journal, seen, code._replace(path=path))
                rejected += [one for one in found if one not in rejected]
    except (RefusedError, OSError) as error:  # asking works in every mode
        reply.notes.append(clip_to_bytes(f"handoffs and past work were not searched: {error}", _TARGET_BYTES))
    works = [work for work in works if not rests_on_private(work, visible)]
    written, listed = writings_on(visible, code, consent), map(as_listed, with_commits(context, works[:_MOST_WORK]))
    reply.omitted = len(written) + len(works) + len(rejected)
    parts: tuple[list[Any], ...] = reply.written, reply.work, reply.rejected
    for turn in zip_longest(written, listed, rejected):
        for part, each in zip(parts, turn, strict=True):
            part += [each] if each else []
            if each and reply.size(form) > _BYTES_BEFORE_COMMITS:
                part.pop()
    reply.omitted -= sum(map(len, parts))


def _was_on(work: Work, code: Code) -> bool:
    """Whether the work changed the code, or tried to and took that back."""
    tried = (word.rstrip(",") for each in work.dead_ends for word in each.split() if word.startswith(code.path))
    symbols = [
        symbol for path, _, symbol in (each.partition("#") for each in (*work.changed, *tried)) if path == code.path
    ]
    return bool(symbols) and (code.symbols is None or "" in symbols or not set(symbols).isdisjoint(code.symbols))
