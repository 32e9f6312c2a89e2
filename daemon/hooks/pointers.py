"""What hooks add to a prompt or to a subagent's task: the pointers that the index has for it, if it deserves any."""

import math
import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from ...layers.answers.pointers import Answer, Pointer
from ...layers.reply import located
from ...layers.text.terms import stem, terms
from ...layers.transcripts.user_words import takes_over
from ...vaults.index.reader import IndexReader
from ...vaults.limits import MAX_REPLY_BYTES
from ..context import RequestContext
from ..conversations import SavedConversation
from ..finding.search import QueryRequest, answer_query, spans_of
from .event import HookEvent, HookReply, conversation_of, joined
from .learning import work_for

_LEAD = "Ridgeline's index has these lines for the prompt (quoted from the project):"
_UNSURE_LEAD = "Ridgeline's index has no clear match for the prompt. These fit about as well, and `read` takes several:"
_FOR_SUBAGENTS = (
    "This project has a Ridgeline index. Grep is fine. In the shell, `ridgeline read PATH#Name PATH#Other` prints "
    "several whole symbols in one call, `ridgeline refs NAME` a name's uses with the function around each, and "
    "`ridgeline query 'QUESTION'` the likeliest places when you know no name."
)
_COMMON_AT, _COMMON_RARITY = 1000, 0.25
"""Counting a term's chunks any further would take too long."""
_MAX_CHARS = 2000
_MAX_TERMS = 40
_SPECIFIC_AT = 2.0
"""This much rarity, summed over the terms, is wholly specific."""
_SALIENT_AT = 0.25
_MAX_SEEN_TERMS = 20_000

_PLAIN_WORDS = """
    a about again ahead all also am an and any are as at be but by can cannot carry continue cool could did do does
    done dont fine for from get go going good got great had has have he hello here hey hi how i if in is it its just
    keep kind know let lets lgtm like look looks make me more much my need next nice no nope not now of ok okay on one
    or our perfect please proceed really resume right s same see should so some sound sounds step still sure t than
    thank thanks that the their them then there these they thing think this those to too try up us very want was way we
    well were what when where which who why will with work would yeah yep yes you your
    apply commit diff edit file fix implement last open patch plan pr push revert run show sorry test undo wrong
"""
_PLAIN = frozenset(map(stem, _PLAIN_WORDS.split()))
_DECIDED = re.compile(
    r"\b(?:we (?:decided|agreed|chose|settled on|will use|use)|let'?s (?:use|go with|stick)|decision:|from now on"
    r"|always|never|must(?: not)?|do not|don'?t (?!know|understand|see|think|get)|instead of|rather than"
    r"|that'?s (?:wrong|not)|not what i|i said|stop (?:using|doing)|remember that)\b|^\s*(?:no|wrong|actually)[,.:]",
    re.IGNORECASE,
)
_FAILED = re.compile(
    r"\b(?:Traceback|FAIL(?:ED)?|[A-Z]\w*(?:Error|Exception)|error(?:\[\w+\])?(?=:)|fatal|panic(?:ked)?"
    r"|[Ss]egmentation fault|fails|failing|crash(?:es|ed)?|broken|regression)\b"
)


@dataclass
class _Prompts:
    seen_terms: set[int] = field(default_factory=set)
    task_pointers: list[str] = field(default_factory=list)
    """For each subagent that is about to start, in order, the pointers that could not be put into its task."""


def on_prompt(context: RequestContext, event: HookEvent) -> str:
    """The past work that is like a prompt, and the pointers that the conversation has not had."""
    with conversation_of(context, event) as live:
        prompts = live.part(_Prompts)
        if not event.subagent:  # what still waits is for a subagent that never started
            prompts.task_pointers.clear()
        if event.is_client_command or takes_over(event.text):
            return ""
        with closing(context.pool.vault(context.project.root).reader()) as reader:
            rarity = partial(_rarity, reader, math.log(reader.chunk_count_bound() + 2))
            if not deserves_pointers(event.text, rarity, prompts.seen_terms, is_first=not live.saved.served):
                return ""
        found = _answer_to(context, event, live.saved, event.conversation)
        return joined(work_for(context, event, found.pointers), _new_pointers(event, live.saved, found))


def on_task(context: RequestContext, event: HookEvent) -> HookReply:
    """A subagent has seen nothing, so its task gets pointers as a first prompt does."""
    saved = SavedConversation()
    pointers = _new_pointers(event, saved, _answer_to(context, event, saved, None)) if event.text.strip() else ""
    if event.can_amend_task:
        return HookReply(for_task=pointers or None)
    with conversation_of(context, event) as live:
        live.part(_Prompts).task_pointers.append(pointers)
    return HookReply()


def on_subagent(context: RequestContext, event: HookEvent) -> str:
    """How to use the index, and the pointers that waited for this subagent."""
    with conversation_of(context, event) as live:
        waiting = live.part(_Prompts).task_pointers
        return joined(_FOR_SUBAGENTS, waiting.pop(0) if waiting else "").strip()


def deserves_pointers(text: str, rarity: Callable[[str], float], seen: set[int], *, is_first: bool = False) -> bool:
    """Whether a prompt is salient: new, and either specific or charged by a failure or a decision.

    `rarity` is 0 for a term that the project lacks, and 1 for its rarest. `seen` has the hashes of earlier prompts'
    terms, and gains these; one new term in three makes a prompt wholly new. Until the first pointers, a prompt sets the
    task however terse it is, so any word that the project holds will do.
    """
    if len(text) > _MAX_CHARS:  # a pasted report may stand before the request, or after it
        text = f"{text[: _MAX_CHARS // 2]}\n{text[-_MAX_CHARS // 2 :]}"
    content_terms = [term for term in dict.fromkeys(terms(text)) if term not in _PLAIN and not term.isdigit()]
    chosen = sorted(content_terms, key=len, reverse=True)[:_MAX_TERMS]
    unseen = set(map(hash, chosen)) - seen
    if len(seen) > _MAX_SEEN_TERMS:
        seen.clear()
    seen.update(map(hash, chosen))
    if not unseen:
        return False
    new = min(1.0, 3 * len(unseen) / len(chosen))
    specific = min(1.0, sum(map(rarity, sorted(chosen))) / _SPECIFIC_AT)
    charged = bool(_DECIDED.search(text) or _FAILED.search(text))
    return (is_first and specific > 0) or new * (0.6 * specific + 0.4 * charged) >= _SALIENT_AT


def _rarity(reader: IndexReader, scale: float, term: str) -> float:
    count = reader.count_chunks_with(term, _COMMON_AT)
    if count == 0:
        return 0.0
    return _COMMON_RARITY if count == _COMMON_AT else 1 - math.log(count) / scale


def _answer_to(context: RequestContext, event: HookEvent, saved: SavedConversation, conversation: str | None) -> Answer:
    fields = {"root": str(context.project.root), "format": "text", "in_play": list(saved.in_play)}
    fields |= {"conversation": conversation, "text": event.text, "reserve": len(_LEAD) + 1}
    return answer_query(context, QueryRequest.model_validate(fields))


def _new_pointers(event: HookEvent, saved: SavedConversation, found: Answer) -> str:
    """The pointers that the listener has not had, and the names near them. If none stands out, the names alone."""
    fresh = [
        pointer
        for pointer, span in zip(found.pointers, spans_of(found), strict=True)
        if not saved.was_served(*span) and "injection" not in pointer.flags
    ]
    is_sure = found.status == "ok"
    if not fresh or not (is_sure or found.near) or not event.is_in_time():  # off the subject, none is near
        return ""
    near, last = found.near or [], found.pointers[-1]
    if not is_sure or fresh[-1] is not last:  # a name without a path lies in the last pointer's file
        near = [located(last.vault, last.path) + name if name.startswith("#") else name for name in near]
    if not is_sure:
        near = list(dict.fromkeys([*map(_target_of, fresh), *near]))
    lead, given = _LEAD if is_sure else _UNSURE_LEAD, Answer(status="ok", pointers=fresh if is_sure else [], notes=[])
    given.near = near
    while near and len(lead) + 1 + given.size("text") > MAX_REPLY_BYTES:
        given.near = near = near[:-1]
    saved.serve(spans_of(given))
    return f"{lead}\n{given.as_text()}"


def _target_of(pointer: Pointer) -> str:
    """The pointer as `read` takes it."""
    is_named = pointer.symbol.replace(".", "_").isidentifier()
    return located(pointer.vault, pointer.path) + (
        f"#{pointer.symbol}" if is_named else f":{pointer.start}-{pointer.end}"
    )
