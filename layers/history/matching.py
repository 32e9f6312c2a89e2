"""Ranks the messages of commits or conversations for a question."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from ...vaults.index.messages import Message, MessageIndex
from ..retrieval.question import Question
from ..text.terms import terms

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


class Match(NamedTuple):
    """A message that holds some of a question."""

    message: Message
    share: float
    """How much of the question, from 0 to 1. Rare terms weigh most."""
    score: float
    weights: dict[str, float]
    """Of the question's terms, and of those that mean the same."""


def rank_messages(
    index: MessageIndex, question: Question, strictest_tier: int, in_paths: Callable[[str], bool] | None = None
) -> list[Match]:
    """The messages that best fit a question's first line. With `in_paths`, those that touch such a file."""
    weights = _weighted_meanings(index, question)
    if not weights:
        return []
    term_weights = {term: weight for meaning, weight in weights.items() for term in meaning}
    found = index.best(sorted(term_weights), strictest_tier, _CANDIDATES_TO_FILTER if in_paths else _CANDIDATES)
    matches = [
        _match(message, weights, term_weights)
        for message in found
        if in_paths is None or any(map(in_paths, message.paths))
    ]
    return sorted(matches, key=lambda each: (-each.score, -each.message.time, each.message.key))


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


def _match(message: Message, weights: dict[tuple[str, ...], float], term_weights: dict[str, float]) -> Match:
    """Of two that hold as much, the better has little else in its title, and a body that explains it."""
    title, body = set(message.title.split()), set(message.body.split())
    places = ((title, 1.0), (body, _IN_BODY), (set(message.context.split()), _IN_CONTEXT))
    share = sum(
        weight * max((worth for held, worth in places if not held.isdisjoint(meaning)), default=0)
        for meaning, weight in weights.items()
    )
    chance = _LONG_TEXT * math.log2(max(len(body) / _USUAL_TERMS, 1))  # a long text holds terms by chance
    to_the_point = _TO_THE_POINT * min(
        len(title & term_weights.keys()) / max(sum(not term.isdigit() for term in title), 1), 1
    )
    explains = _EXPLAINS * min(len(body) / _EXPLAINING_TERMS, 1)
    if _ISSUE_NUMBER.search(message.text):  # the discussion is there
        explains += _CITES
    share = round(share * (1 - chance), 6)
    return Match(message, share, round(share * (1 + to_the_point + explains), 6), term_weights)
