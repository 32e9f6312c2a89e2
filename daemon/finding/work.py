"""Brings past work to prompts, `query`, `read` and `why`, and the index to the learning of rules."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ...layers.answers.definitions import find_definition
from ...layers.answers.offers import Candidate, Offer, Seat
from ...layers.answers.pointers import Pointer
from ...layers.answers.query import Findings
from ...layers.answers.read import Passage
from ...layers.history.present import FoundMessage, message_passage, message_quote
from ...layers.learning.past import LearnReply, learn_from_past
from ...layers.learning.records import Work
from ...layers.learning.work import carrying_commits, rests_on_private, work_id
from ...layers.learning.work_book import Resembling, is_private
from ...layers.learning.work_words import WORK, as_message
from ...layers.reply import PROJECT
from ...layers.retrieval.question import Question
from ...layers.retrieval.scope import Scope
from ...layers.transcripts.taint import PrivateFiles
from ...vaults.errors import BadInputError, RefusedError
from ..checkers import visible_files_of
from ..context import RequestContext

_MOST_RECALLED = 2
_TO_UNSEAT_GOOD_CODE = 0.5
_UNVERIFIED = ("unverified",)


def work_like(
    context: RequestContext, question: Question, pointers: Sequence[Pointer], conversation: str | None
) -> list[Resembling]:
    """The past work that most resembles a question which points at this code. Never the conversation's own."""
    code = [f"{each.path}#{each.symbol}".rstrip("#") for each in pointers[:3] if each.vault == PROJECT]
    found = context.project.memories.work.resembling(question, code, partial(_rarities, context))
    visible, own = visible_files_of(context, context.project.root), work_id(conversation or "")
    others = [each for each in found if each.work.id != own][: 2 * _MOST_RECALLED]
    return [each for each in others if not rests_on_private(each.work, visible)][:_MOST_RECALLED]


def offer_work(context: RequestContext, question: Question, code: Findings, conversation: str | None) -> Offer:
    """The past work that is most like a query. It takes the last pointer only from weak code, or if it is very like."""
    with suppress(RefusedError, OSError):  # the memories' offer says what is wrong with the journal
        for work, request, score in work_like(context, question, [hit.pointer for hit in code.hits], conversation):
            found = FoundMessage(WORK, as_message(work, request), dict.fromkeys(question.title, 1.0), _UNVERIFIED)
            seat = Seat.TRAILING if code.doubt or score >= _TO_UNSEAT_GOOD_CODE else Seat.SPARE
            quote = message_quote(found)
            return Offer([Candidate(seat, min(score, 1), partial(quote._replace, facts=range(2, 5)))])
    return Offer()


def read_work(context: RequestContext, written: str) -> Passage:
    """The whole record that `written` names."""
    work = context.project.memories.work.named(written)
    if is_private(work, PrivateFiles(visible_files_of(context, context.project.root))):
        raise RefusedError(f"{work.id} rests on a file that is private now; the next night erases it")
    found = FoundMessage(WORK, as_message(with_commits(context, [work])[0]), {}, _UNVERIFIED)
    return message_passage(found, found.lines)


def with_commits(context: RequestContext, works: list[Work]) -> list[Work]:
    """The records, each with the commit that carries its edits as the branches are now."""
    found = carrying_commits(context.project.root, works)
    return [work.model_copy(update={"commit": found.get(work.id, work.commit)}) for work in works]


def read_transcripts(context: RequestContext) -> LearnReply:
    """Learns lessons, past work and rules from the transcripts that are new, if there is consent."""
    memories, visible = context.project.memories, visible_files_of(context, context.project.root)
    find = partial(locate, context)
    return learn_from_past(memories.lessons, memories.work, visible, find, context.pool.home, context.progress)


def locate(context: RequestContext, name: str) -> tuple[str, str] | None:
    """The project's one file with this name, or one definition of it. It starts no first index."""
    if not context.project.is_indexed():
        return None
    context.refresh()
    with context.project.searching() as searcher, suppress(BadInputError):
        paths = [path for path in searcher.corpus.sources[0].files if f"/{path}".endswith(f"/{name}")]
        if len(paths) == 1:
            return paths[0], ""
        file, symbol = find_definition(searcher.corpus, Scope([PROJECT]), name)
        return file.path, symbol
    return None


def _rarities(context: RequestContext, terms: list[str]) -> list[float]:
    if not terms or not context.project.is_indexed():
        return [1.0] * len(terms)
    with context.project.searching() as searcher:
        scale = math.log(searcher.corpus.count + 2)
        return [max(1 - math.log(count + 1) / scale, 0) for count in searcher.lexicon.counts(terms)]
