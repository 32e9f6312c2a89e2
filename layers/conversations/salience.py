"""Sorts what hooks see into drivers, which are worth acting on, and modulators, which are not."""

import re
from collections.abc import Callable, Set
from typing import NamedTuple

from ..text.terms import stem, terms

DRIVER_SHARE = 0.07
"""Of tool events."""

_MOST_CHARS = 2000
_MOST_TERMS = 40
_SPECIFIC_AT = 2.0
"""This much rarity, summed over the terms, is wholly specific."""
_PROMPT_THRESHOLD = 0.25
_LOWEST_THRESHOLD = 0.05
_STEP = 0.05

_PLAIN_WORDS = """
    a about again ahead all also am an and any are as at be but by can cannot carry continue cool could did do does
    done dont fine for from get go going good got great had has have he hello here hey hi how i if in is it its just
    keep kind know let lets lgtm like look looks make me more much my need next nice no nope not now of ok okay on one
    or our perfect please proceed really resume right s same see should so some sound sounds step still sure t than
    thank thanks that the their them then there these they thing think this those to too try up us very want was way we
    well were what when where which who why will with work would yeah yep yes you your  commit push run test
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
    """Each from 0 to 1."""

    specific: float
    new: float
    charged: float
    terms: frozenset[str]

    @property
    def score(self) -> float:
        """What was seen before counts for nothing, however specific or charged."""
        return self.new * (0.6 * self.specific + 0.4 * self.charged)


def weigh(
    text: str, rarity: Callable[[str], float], seen: Callable[[Set[str]], int], *, failed: bool = False
) -> Salience:
    """`rarity` is 0 for a term that the project lacks, and 1 for its rarest. `seen` counts the terms met before."""
    if len(text) > _MOST_CHARS:  # a command leads, and its failure trails
        text = f"{text[: _MOST_CHARS // 2]}\n{text[-_MOST_CHARS // 2 :]}"
    telling = [term for term in dict.fromkeys(terms(text)) if term not in _PLAIN and not term.isdigit()]
    chosen = frozenset(sorted(telling, key=len, reverse=True)[:_MOST_TERMS])
    if not chosen:
        return Salience(0.0, 0.0, 0.0, chosen)
    specific = min(1.0, sum(map(rarity, sorted(chosen))) / _SPECIFIC_AT)
    charged = failed or is_decision(text) or _FAILED.search(text)
    return Salience(specific, 1 - seen(chosen) / len(chosen), float(bool(charged)), chosen)


def is_decision(text: str) -> bool:
    """Or a correction."""
    return bool(_DECIDED.search(text[:_MOST_CHARS]))


def failure_in(output: str, *, failed: bool) -> str:
    """The last line that tells of a failure, from a command that is known to have failed. Empty if there is none."""
    lines = output[-_MOST_CHARS:].splitlines() if failed else []
    return next((line.strip() for line in reversed(lines) if _FAILED.search(line)), "")


def prompt_is_driver(signals: Salience) -> bool:
    """A prompt that repeats one word in three still asks something new, so it needs only some novelty."""
    return signals._replace(new=min(1.0, 3 * signals.new)).score >= _PROMPT_THRESHOLD


class ToolGate:
    """The threshold rises at each driver and sinks at each modulator, and so settles where 7% get through."""

    def __init__(self) -> None:
        self.threshold = 0.7

    def is_driver(self, signals: Salience) -> bool:
        passed = signals.score >= self.threshold
        self.threshold = max(_LOWEST_THRESHOLD, self.threshold + _STEP * (passed - DRIVER_SHARE))
        return passed
