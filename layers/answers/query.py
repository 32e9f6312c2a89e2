"""Turns a question into at most three pointers within a budget of bytes."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ...vaults.index.schema import Mark
from ...vaults.limits import MAX_POINTERS
from ..reply import Format
from ..retrieval.corpus import Corpus, File
from ..retrieval.crystal_order import is_superseded
from ..retrieval.decision_order import is_superseded_record, successors_first
from ..retrieval.question import Question
from ..retrieval.ranking import Hints, Ranking, Searcher
from ..retrieval.scope import Scope
from .doubt import doubt_of
from .excerpts import Excerpt, fit_coordinates
from .line_chances import LINE_WEIGHTS
from .links import links_of
from .near import near_leads, symbol_chances
from .pointers import Answer, Pointer
from .spending import fill
from .windows import DESCRIBING_STYLES, Window, windows

_JUNK_SHARE = 0.01
"""A pointer with less than this share of the best one's chance gets only its heading."""
_OFF_SUBJECT = "weak match, probably not in here; try other words, or refs --literal for exact text"
_UNSURE = "weak match: many places fit about as well; add a name or an error's text"
_NO_TERMS = "the query has no searchable words; for punctuation try refs --literal"
_NO_MATCH = "nothing matches; try other words, or refs --literal for exact text"
_NO_SUCH_NAME = "no searched file holds that name; try its words apart, or a part of it with refs --literal"
_NO_MORE = "no more matches; try other words"
_INJECTION = "[injection]: excerpt withheld, as it may address a model; read shows it as quoted data"


class AnswerRequest(NamedTuple):
    """A question, with where to search for it and how large its answer may be."""

    question: Question
    scope: Scope
    round: int
    budget: int
    form: Format
    in_play: Sequence[str] = ()
    flags_of: Callable[[str, str], list[str]] | None = None
    """More flags for a pointer, from its vault and path."""
    miss_notes: Callable[[], list[str]] = list
    """What else to say when no good answer is found."""
    past_changes: Mapping[str, float] = {}
    """The project's files that similar commits changed, each with its credit."""
    line_weights: Mapping[str, float] = LINE_WEIGHTS
    """The scripts that test the weights set this."""


def answer(searcher: Searcher, request: AnswerRequest, notes: list[str]) -> tuple[Answer, set[File]]:
    """Answers a question. Also returns the files that the answer draws on, to be checked against the disk."""
    corpus, question = searcher.corpus, request.question
    visible = request.scope.chunks(corpus)
    project_files = corpus.sources[0].files
    in_play = [project_files[path] for path in request.in_play if path in project_files]
    credits = {project_files[path].number: each for path, each in request.past_changes.items() if path in project_files}
    ranking = successors_first(corpus, searcher.rank(question, visible, Hints(in_play, credits)), visible)
    found = list(islice(windows(corpus, ranking, request.line_weights), request.round * MAX_POINTERS))
    chosen = found[(request.round - 1) * MAX_POINTERS :]
    reply = Answer(status="ok", pointers=[_pointer(corpus, window) for window in chosen], notes=list(notes))
    if request.flags_of:
        for pointer in reply.pointers:
            pointer.flags += request.flags_of(pointer.vault, pointer.path)
    doubt = doubt_of(question, ranking, found[:MAX_POINTERS])
    if not chosen:
        reply.status = "none"
        reply.notes.append(_NO_MORE if found else _advice(question, ranking, _NO_MATCH))
    elif doubt.is_weak:
        reply.status = "weak"
        reply.notes.append(_advice(question, ranking, _OFF_SUBJECT if doubt.is_off_subject else _UNSURE))
    reply.notes += injection_notes(reply.pointers)
    if reply.status != "ok":
        reply.notes += request.miss_notes()
    fit_coordinates(reply, request.budget, request.form)
    used_files = {window.file for window in found}
    if not reply.pointers:
        return reply, used_files

    by_symbol = symbol_chances(corpus, ranking.chances(), found)
    least_chance = _JUNK_SHARE * max(window.chance for window in chosen)
    excerpts = [
        (
            Excerpt(corpus, pointer, window, ranking.matches.terms),
            links_of(corpus, searcher.graph, window, visible, by_symbol),
        )
        for pointer, window in zip(reply.pointers, chosen, strict=False)
        if window.chance >= least_chance
    ]
    near = [] if doubt.is_off_subject else near_leads(corpus, by_symbol, chosen[len(reply.pointers) - 1].file)
    naming = ranking.style not in DESCRIBING_STYLES
    named = fill(reply, excerpts, near, naming=naming, budget=request.budget, form=request.form)
    return reply, used_files | {file for file, _ in named}


def injection_notes(pointers: list[Pointer]) -> list[str]:
    """The note that explains the flag `injection`, if any of the pointers has it."""
    return [_INJECTION] if any("injection" in pointer.flags for pointer in pointers) else []


def _advice(question: Question, ranking: Ranking, otherwise: str) -> str:
    if not question.counts:
        return _NO_TERMS
    return _NO_SUCH_NAME if ranking.unknown_name and len(question.counts) > 1 else otherwise


def _pointer(corpus: Corpus, window: Window) -> Pointer:
    file, shape = window.file, window.shape
    partial = shape.whole_start < window.start or window.end < shape.whole_end
    flags = []
    if shape.marks & Mark.INJECTION:
        flags.append("injection")
    if is_superseded(file) or is_superseded_record(corpus, file):
        flags.append("superseded")
    return Pointer(
        vault=file.source.name,
        path=file.path,
        start=window.start,
        end=window.end,
        symbol=corpus.symbol(window.position),
        trust="dream" if file.source.dream or shape.marks & Mark.DREAM else "ground",
        flags=flags,
        whole=(shape.whole_start, shape.whole_end) if partial else None,
    )
