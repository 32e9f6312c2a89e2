"""Tells which questions history may answer. Every query passes through here, so it imports nothing of ours."""

import re
from enum import Enum

HISTORY = "history"
"""The vault of commit messages."""

_ABOUT_THE_PAST = re.compile(
    r"\b(?:why|when|who|how come)(?: on earth| exactly)? (?:was|were|did|has|have|had)(?:n['’]?t)?\b"
    r"|\b(?:why|when|who|how come)\b.*\b(?:no longer|any ?more|used to)\b"
    r"|\bsince (?:when|which)\b|\b(?:which|what) (?:commit|change|pull request|pr)\b|\bwhat (?:changed|happened to)\b"
    r"|^\W*(?:who|(?:why|when)(?: we| i| they| you)) (?:\w+ed|wrote|broke|made|chose|took)\b"
    r"|^\W*why(?! (?:is|are|do|does|would|should|can|will)\b)(?: \S+){1,6} (?:was |were |got )?\w+ed\W*$",
    re.IGNORECASE,
)
_ABOUT_A_REASON = re.compile(
    r"\bwhy\b|\bhow come\b|^\W*when (?:is|are|do|does)\b|\b(?:reason|rationale|motivation) (?:for|behind)\b",
    re.IGNORECASE,
)


class Asks(Enum):
    """What a question asks for, as far as history is concerned. It goes by English wording."""

    THE_PAST = "why was, when did, who added"
    A_REASON = "why is, when does"
    OTHER = "anything else"


def what_is_asked(text: str) -> Asks:
    """Reads a question's first line."""
    line = text.lstrip()[:400].partition("\n")[0]
    if _ABOUT_THE_PAST.search(line):
        return Asks.THE_PAST
    return Asks.A_REASON if _ABOUT_A_REASON.search(line) else Asks.OTHER
