"""Turns a question into at most three pointers within a budget of bytes."""

import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from ...vaults.index.schema import Mark
from ...vaults.limits import MAX_POINTERS
from ..reply import Format
from ..retrieval.corpus import Corpus, File
from ..retrieval.crystal_order import is_superseded
from ..retrieval.decision_order import is_superseded_record, successors_first
from ..retrieval.question import Question
from ..retrieval.ranking import Ranking, Searcher
from ..retrieval.scope import Scope
from .excerpts import Excerpt, fill, fit_coordinates
from .links import links_of, read_targets
from .pointers import Answer, Pointer
from .windows import Window, line_score, windows

_ENOUGH_SHARE = 0.85
_WEAK = "weak match, probably not in here; try other words, or refs --literal for exact text"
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


def answer(searcher: Searcher, request: AnswerRequest, notes: list[str]) -> tuple[Answer, set[File]]:
    """Answers a question. Also returns the files that the answer draws on, to be checked against the disk."""
    corpus, question = searcher.corpus, request.question
    visible = request.scope.chunks(corpus)
    project_files = corpus.sources[0].files
    in_play = [project_files[path] for path in request.in_play if path in project_files]
    ranking = successors_first(corpus, searcher.rank(question, visible, in_play), visible)
    found = list(islice(windows(corpus, ranking), request.round * MAX_POINTERS))
    chosen = found[(request.round - 1) * MAX_POINTERS :]
    reply = Answer(status="ok", pointers=[_pointer(corpus, window) for window in chosen], notes=list(notes))
    if request.flags_of:
        for pointer in reply.pointers:
            pointer.flags += request.flags_of(pointer.vault, pointer.path)
    if not chosen:
        reply.status = "none"
        reply.notes.append(_NO_MORE if found else _advice(question, ranking, _NO_MATCH))
    elif is_weak(question, ranking, found[:MAX_POINTERS]):
        reply.status = "weak"
        reply.notes.append(_advice(question, ranking, _WEAK))
    reply.notes += injection_notes(reply.pointers)
    if reply.status != "ok":
        reply.notes += request.miss_notes()
    fit_coordinates(reply, request.budget, request.form)
    used_files = {window.file for window in found}
    excerpts, links = [], []
    for pointer, window in zip(reply.pointers, chosen, strict=False):
        calls, callers = links_of(corpus, searcher.graph, window, visible)
        used_files.update(map(corpus.file, calls + callers))
        excerpts.append(Excerpt(pointer, window, ranking.idfs))
        links.append((read_targets(corpus, calls, window), read_targets(corpus, callers, window)))
    fill(reply, excerpts, links, request.budget, request.form)
    return reply, used_files


def injection_notes(pointers: list[Pointer]) -> list[str]:
    """The note that explains the flag `injection`, if any of the pointers has it."""
    return [_INJECTION] if any("injection" in pointer.flags for pointer in pointers) else []


def is_weak(question: Question, ranking: Ranking, leading: list[Window]) -> bool:
    """Whether no pointer holds enough of what makes the query's first line specific.

    The more words a question has, the more of them are its asker's own, so the smaller the share that is enough.
    """
    if ranking.unknown_name or not leading:
        return True
    if ranking.first_is_named and any(reference.in_title for reference in question.references):
        return False
    title_terms = (question.title & ranking.terms_in(window.position).union(*window.terms) for window in leading)
    best = max(line_score(terms, ranking.idfs) for terms in title_terms)
    return best < _ENOUGH_SHARE / math.sqrt(len(question.title)) * line_score(question.title, ranking.idfs)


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
