"""What commits and conversations share: indexing their messages in steps, ranking them, and showing one.

Rare terms weigh most, a term counts for more in the title, and a few deeds such as `remove` and `drop` count as one.
"""

import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ...vaults.index.messages import Message, MessageIndex
from ...vaults.limits import MAX_LINE_CHARS, MAX_POINTER_LINES, MAX_READ_LINES
from ...vaults.tiers import strictest_shown
from ..answers.excerpts import clipped
from ..answers.misses import require_lines
from ..answers.pointers import Pointer, Quote
from ..answers.read import Passage
from ..perimeter.injection import injection_lines
from ..perimeter.release import WITHHELD_NAME
from ..retrieval.corpus import Scope
from ..retrieval.question import Question
from ..text.decoding import split_lines
from ..text.display import clip_to_bytes
from ..text.terms import terms
from .commits import is_trailer

KEY_CHARS = 12
"""How much of a hash names a message."""

_MOST_TERMS = 16
_CANDIDATES = 200
_CANDIDATES_TO_FILTER = 5000
_IN_BODY, _IN_CONTEXT = 0.85, 0.5
"""What a term counts for there, against 1 in the title."""
_USUAL_TERMS = 60
_EXPLAINING_TERMS = 40
_EXPLAINS, _TO_THE_POINT, _CITES, _LONG_TEXT = 0.08, 0.15, 0.005, 0.04
_ISSUE_NUMBER = re.compile(r"#\d")
_ASKING_TERMS = frozenset(terms("reason rationale motivation behind come commit happened got longer anymore exactly"))
_SAME_DEEDS = [
    tuple(terms(words))
    for words in (
        "remove drop delete",
        "add introduce implement",
        "replace switch migrate",
        "upgrade bump update",
        "revert undo undid undone",
        "rewrite rewrote rewritten redesign rework",
        "break broke broken",
        "choose chose chosen pick",
    )
]
_AUTHOR_BYTES = 40


class FoundMessage(NamedTuple):
    """A message with its vault, and how well it fits what was asked."""

    vault: str
    message: Message
    weights: dict[str, float]
    """Of the terms that were asked for, and of those that mean the same."""
    flags: Sequence[str] = ()
    files: str = ""
    """A last line, on the files that a commit changed."""
    share: float = 0
    """How much of the question it holds, from 0 to 1. Rare terms weigh most."""
    score: float = 0

    @property
    def lines(self) -> list[str]:
        """The lines of its text."""
        return [*(split_lines(self.message.text) or [""]), *filter(None, [self.files])]


def index_in_steps(
    index: MessageIndex,
    stamps: Mapping[str, str],
    read: Callable[[list[str]], list[Message] | None],
    deadline: float,
    batch_sizes: tuple[int, int] = (1, 1),
) -> int:
    """Reads the sources that the index lacks with these stamps, in their order. Returns how many there was no time for.

    The batches double from the first size to the second, and the first is read whatever the `deadline`, on the
    monotonic clock. One for which `read` gives None is passed over until the next time.
    """
    known, (size, largest) = index.stamps(), batch_sizes
    missing, done = [source for source, stamp in stamps.items() if known.get(source) != stamp], 0
    while done < len(missing) and not (done and time.monotonic() > deadline):
        batch = missing[done : done + size]
        if (messages := read(batch)) is not None:
            index.replace({source: stamps[source] for source in batch}, messages)
        done, size = done + len(batch), min(2 * size, largest)
    return len(missing) - done


def rank_messages(vault: str, index: MessageIndex, question: Question, scope: Scope) -> list[FoundMessage]:
    """The messages that best fit a question's first line. If the scope has paths, those that touch such a file."""
    weights = _weighted_meanings(index, question)
    if not weights:
        return []
    term_weights = {term: weight for meaning, weight in weights.items() for term in meaning}
    in_paths, strictest_tier = scope.path_filter(), int(strictest_shown(scope.private))
    found = index.best(sorted(term_weights), strictest_tier, _CANDIDATES_TO_FILTER if in_paths else _CANDIDATES)
    matches = [
        _scored(FoundMessage(vault, message, term_weights), weights)
        for message in found
        if in_paths is None or any(map(in_paths, message.paths))
    ]
    return sorted(matches, key=lambda each: (-each.score, -each.message.time, each.message.key))


def message_quote(found: FoundMessage) -> Quote:
    """A message as a query shows it: its first 30 lines, or those around the best match if that lies further down."""
    lines = found.lines
    own = lines[:-1] if found.files else lines
    scores = [sum(found.weights[term] for term in sorted(found.weights.keys() & terms(line))) for line in own]
    best = scores.index(max(scores)) + 1
    start = 1 if best <= MAX_POINTER_LINES else best - 2
    end = min(start + MAX_POINTER_LINES - 1, len(lines))
    passage = message_passage(found, lines, start, end)
    whole = (1, len(lines)) if end - start + 1 < len(lines) else None
    pointer = Pointer(**passage.model_dump(exclude={"text", "next", "whole"}), whole=whole)
    withheld = set(injection_lines("\n".join(lines))) if "injection" in pointer.flags else set()
    shown = {
        at: WITHHELD_NAME if at in withheld else line
        for at, line in enumerate(lines[start - 1 : end], start)
        if line.strip() and (at > len(own) or scores[at - 1] or not is_trailer(line))
    }
    return Quote(pointer, shown, found.weights, range(len(own) + 1, len(lines) + 1), has_title=True)


def message_passage(found: FoundMessage, lines: list[str], start: int = 1, end: int | None = None) -> Passage:
    """Some of these lines of a message as `read` shows them, quoted if any may address a model."""
    key = found.message.key[:KEY_CHARS]
    require_lines(f"{found.vault}:{key}", start, end, len(lines))
    wanted_end = min(end or len(lines), len(lines))
    end = min(wanted_end, start + MAX_READ_LINES - 1)
    injected = bool(injection_lines("\n".join(lines)))
    quote = "> " if injected else ""
    shown = (f"{quote}{at} {clipped(lines[at - 1], MAX_LINE_CHARS, [])}" for at in range(start, end + 1))
    return Passage(
        vault=found.vault,
        path=key,
        start=start,
        end=end,
        symbol=f"{utc_date(found.message.time)} {author_of(found.message)}",
        trust="ground",
        flags=[*found.flags, "injection"] if injected else list(found.flags),
        text="\n".join(shown),
        next=f"{found.vault}:{key}:{end + 1}-{wanted_end}" if end < wanted_end else None,
    )


def utc_date(moment: float) -> str:
    """A time's date in UTC."""
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"


def author_of(message: Message) -> str:
    """The author's name, short. Anyone can choose a name that is an order."""
    return WITHHELD_NAME if injection_lines(message.author) else clip_to_bytes(message.author, _AUTHOR_BYTES)


def _weighted_meanings(index: MessageIndex, question: Question) -> dict[tuple[str, ...], float]:
    """Each of the question's terms together with its synonyms, and weights that sum to 1."""
    asked = [term for term in question.counts if term in question.title]
    asked = [term for term in asked if term not in _ASKING_TERMS] or asked
    meanings = dict.fromkeys(next((same for same in _SAME_DEEDS if term in same), (term,)) for term in asked)
    total = index.count()
    rarity = {each: math.log(1 + (total + 1) / (index.count(each) + 1)) for each in list(meanings)[:_MOST_TERMS]}
    for deed in rarity.keys() & _SAME_DEEDS:  # in a short history even `remove` is rare, yet it names no subject
        subjects = [weight for meaning, weight in rarity.items() if meaning not in _SAME_DEEDS]
        rarity[deed] = min(rarity[deed], max(subjects, default=math.inf) / 2)
    return {meaning: weight / sum(rarity.values()) for meaning, weight in rarity.items()}


def _scored(found: FoundMessage, weights: dict[tuple[str, ...], float]) -> FoundMessage:
    """Of two that hold as much, the better has little else in its title, and a body that explains it."""
    message = found.message
    title, body = set(message.title.split()), set(message.body.split())
    places = ((title, 1.0), (body, _IN_BODY), (set(message.context.split()), _IN_CONTEXT))
    share = sum(
        weight * max((worth for held, worth in places if not held.isdisjoint(meaning)), default=0)
        for meaning, weight in weights.items()
    )
    chance = _LONG_TEXT * math.log2(max(len(body) / _USUAL_TERMS, 1))  # a long text holds terms by chance
    to_the_point = _TO_THE_POINT * min(
        len(title & found.weights.keys()) / max(sum(not term.isdigit() for term in title), 1), 1
    )
    explains = _EXPLAINS * min(len(body) / _EXPLAINING_TERMS, 1)
    if _ISSUE_NUMBER.search(message.text):  # the discussion is there
        explains += _CITES
    share = round(share * (1 - chance), 6)
    return found._replace(share=share, score=round(share * (1 + to_the_point + explains), 6))
