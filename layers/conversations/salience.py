"""Sorts prompts into drivers, which are worth acting on, and modulators, which are not."""

import re
from collections.abc import Callable, Set
from typing import NamedTuple

from ..text.terms import stem, terms

_MAX_CHARS = 2000
_MAX_TERMS = 40
_SPECIFIC_AT = 2.0
"""This much rarity, summed over the terms, is wholly specific."""
_PROMPT_THRESHOLD = 0.25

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


class Salience(NamedTuple):
    """How specific, how new and how charged (by a failure or a decision) a text is, each from 0 to 1."""

    specific: float
    new: float
    charged: float
    terms: frozenset[str]

    @property
    def score(self) -> float:
        """The three as one number. What was seen before counts for nothing, however specific or charged."""
        return self.new * (0.6 * self.specific + 0.4 * self.charged)


def weigh(text: str, rarity: Callable[[str], float], count_seen: Callable[[Set[str]], int]) -> Salience:
    """Measures the salience of a text.

    `rarity` is 0 for a term that the project lacks, and 1 for its rarest. `count_seen` counts the terms met before.
    """
    if len(text) > _MAX_CHARS:  # a pasted report may stand before the request, or after it
        text = f"{text[: _MAX_CHARS // 2]}\n{text[-_MAX_CHARS // 2 :]}"
    content_terms = [term for term in dict.fromkeys(terms(text)) if term not in _PLAIN and not term.isdigit()]
    chosen = frozenset(sorted(content_terms, key=len, reverse=True)[:_MAX_TERMS])
    if not chosen:
        return Salience(0.0, 0.0, 0.0, chosen)
    specific = min(1.0, sum(map(rarity, sorted(chosen))) / _SPECIFIC_AT)
    charged = _DECIDED.search(text) or _FAILED.search(text)
    return Salience(specific, 1 - count_seen(chosen) / len(chosen), float(bool(charged)), chosen)


def prompt_is_driver(signals: Salience, *, is_first: bool = False) -> bool:
    """Whether a prompt deserves pointers. It needs only some novelty: one new word in three is enough.

    Until the first pointers, a prompt sets the task however terse it is, so any word that the project holds will do.
    """
    if is_first and signals.specific and signals.new:
        return True
    return signals._replace(new=min(1.0, 3 * signals.new)).score >= _PROMPT_THRESHOLD
