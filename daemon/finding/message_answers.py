"""Answers `query` from commits and past conversations: alone if it names their vaults, or else beside the code."""

import apsw

from ...layers.answers.excerpts import GAP, fit_coordinates
from ...layers.answers.pointers import Answer, Pointer
from ...layers.answers.query import injection_notes
from ...layers.history.matching import Match
from ...layers.history.present import FoundMessage, message_answer
from ...layers.history.question_kinds import HISTORY, Asks
from ...layers.reply import Format
from ...layers.retrieval.question import read_question
from ...vaults.errors import RefusedError
from ...vaults.limits import HISTORY_WAIT_SECONDS, MAX_POINTERS, MAX_REPLY_BYTES, MIN_REPLY_BYTES
from ..context import RequestContext
from ..project import MEMORY
from ..requests import QueryRequest
from .message_indexes import MessageSearch, search_messages
from .search import answer_query, scope_of

_GOOD_SHARE = 0.55
_SHARE_BESIDE_CODE = 0.7
"""For a question that is not about the past, where the code is likely to be the answer."""
_NEARLY_AS_GOOD = 0.8
_UNVERIFIED_WORTH = 0.9
_PART_FOR_EACH = 0.3
_WEAK = "weak match, probably never said there; try other words"
_NO_MATCH = "nothing matches; try other words"
_NO_MORE = "no more matches; try other words"

_Found = list[tuple[Match, FoundMessage]]


def answer_from_messages(context: RequestContext, request: QueryRequest, vaults: list[str]) -> Answer:
    """Answers from these vaults alone."""
    found, notes = _search(context, request, vaults, None, 0)
    chosen = [shown for _, shown in found][(request.round - 1) * MAX_POINTERS : request.round * MAX_POINTERS]
    reply = Answer(status="ok", pointers=[], notes=notes)
    if not chosen:
        reply.status = "none"
        reply.notes.append(_NO_MORE if found else _NO_MATCH)
    elif all(match.share < _GOOD_SHARE for match, _ in found[:MAX_POINTERS]):
        reply.status = "weak"
        reply.notes.append(_WEAK)
    reply = _with_pointers(chosen, reply, _budget(request), request)
    context.project.usage.add(reply.size(request.format), [])
    return reply


def answer_beside_code(
    context: RequestContext, request: QueryRequest, vaults: list[str], asks: Asks, code: Answer | None = None
) -> Answer:
    """Answers from the code, and gives pointers to messages that hold most of the question.

    Two may lead if the question is about the past, and else one may come last. Where the code has no good match, or
    the budget has no room for both, they are the whole answer. `code` is the answer without them, if that is known.
    """
    leading = asks is Asks.THE_PAST or bool(request.vaults)
    budget = _budget(request)
    for_code = _for_code(request, vaults, budget)
    try:
        least_share = _GOOD_SHARE if leading else _SHARE_BESIDE_CODE
        found, notes = _search(context, request, vaults, HISTORY_WAIT_SECONDS, least_share)
    except (RefusedError, OSError, apsw.Error) as error:  # the code is searched all the same
        found, notes = [], [f"{' and '.join(vaults)} could not be searched: {error}"]
    chosen = [shown for match, shown in found if match.score >= _NEARLY_AS_GOOD * found[0][0].score]
    own = Answer(status="ok", pointers=[], notes=notes)
    if not chosen:
        reply = code or answer_query(context, for_code)
        reply.notes += notes
        return _trimmed(reply, budget, request.format)
    first_round = (request.round == 1 and code) or answer_query(context, for_code.model_copy(update={"round": 1}))
    beside_code = chosen[: 2 if leading else 1]
    room = max(int(budget * _PART_FOR_EACH * len(beside_code)), min(budget // 2, MIN_REPLY_BYTES))
    if first_round.status == "ok" and not (leading and room < MIN_REPLY_BYTES):
        own = _with_pointers(beside_code, own, room, request)
        kept = first_round.pointers[: MAX_POINTERS - len(own.pointers)]
    else:
        own, kept = _with_pointers(chosen[:MAX_POINTERS], own, budget, request), []
    if request.round > 1:  # it opens with the pointers that the messages took the place of
        displaced = first_round.pointers[len(kept) :]
        pointers = displaced + answer_query(context, for_code).pointers
        reply = first_round if pointers else Answer(status="none", pointers=[], notes=[_NO_MORE])
        reply.pointers = pointers[:MAX_POINTERS]
        return _trimmed(reply, budget, request.format)
    if not kept:
        return own
    place = len(kept)
    if leading:
        place = 1 if kept[0].vault == MEMORY else 0  # a decision that someone chose to keep says it best
    first_round.pointers = kept[:place] + own.pointers + kept[place:]
    first_round.notes = list(dict.fromkeys(first_round.notes + own.notes))
    return _trimmed(first_round, budget, request.format, kept)


def _trimmed(reply: Answer, budget: int, form: Format, giving_way: list[Pointer] | None = None) -> Answer:
    """Cuts a reply to its budget: the links and the longest excerpts of the pointers that give way, then the rest."""
    giving_way = giving_way or reply.pointers
    for pointer in reversed(giving_way):
        if reply.size(form) > budget:
            pointer.drop_links()
    while reply.size(form) > budget and any(pointer.excerpt for pointer in giving_way):
        longest = max(giving_way, key=lambda pointer: len(pointer.excerpt))
        start = longest.excerpt.removesuffix(f"\n{GAP}").rpartition("\n")[0].removesuffix(f"\n{GAP}")
        longest.excerpt = f"{start}\n{GAP}" if start else ""
    fit_coordinates(reply, budget, form)
    return reply


def _search(
    context: RequestContext, request: QueryRequest, vaults: list[str], seconds: float | None, least_share: float
) -> tuple[_Found, list[str]]:
    """The best messages of these vaults, and notes. Beside the code, only an unfinished index is worth a note."""
    scope = scope_of(context, _for_code(request, vaults, request.budget))
    search = MessageSearch(read_question(request.text), scope, seconds, least_share)
    results = [search_messages(context, vault, search) for vault in vaults]
    found = [each for result in results for each in result.found]
    found.sort(key=lambda each: -each[0].score * (1 if each[1].vault == HISTORY else _UNVERIFIED_WORTH))
    coverages = [result.coverage for result in results]
    return found, [each.note for each in coverages if each.note and (each.unfinished or not least_share)]


def _with_pointers(chosen: list[FoundMessage], reply: Answer, budget: int, request: QueryRequest) -> Answer:
    plain = message_answer(chosen, reply.model_copy(deep=True), budget, request.format)
    if not (warnings := injection_notes(plain.pointers)):
        return plain
    reply.notes += warnings
    return message_answer(chosen, reply, budget, request.format)


def _for_code(request: QueryRequest, vaults: list[str], budget: int) -> QueryRequest:
    others = [name for name in request.vaults if name not in vaults]
    return request.model_copy(update={"vaults": others, "budget": budget, "reserve": 0})


def _budget(request: QueryRequest) -> int:
    return min(request.budget, MAX_REPLY_BYTES) - request.reserve
