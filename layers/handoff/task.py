"""Picks the task in hand from what a user asked in a conversation. It goes by wording, mostly English."""

import re

from ..transcripts.conversation import Conversation, sentences

_FEWEST_WORDS = 3
_OPENING_WORDS = 5
_LEAD_IN = (
    r"(?:(?:ok(?:ay)?|good|great|thanks|thank you|now|next|then|so|actually|instead|please|let['’]?s|let us"
    r"|(?:can|could|would|will) you|(?:i|we) (?:need|want|have|would like)(?: you)? to|help me|go ahead and)\W+)*+"
)
_WORK = re.compile(
    rf"\W*{_LEAD_IN}(?:fix|add|implement|write|create|build|make(?! sure)|change|update|upgrade|refactor|rename|remove"
    r"|delete|drop|move|migrate|port|replace|rewrite|convert|extract|split|support|handle|debug|investigate|optimi[sz]e"
    r"|speed up|improve|document|set up|work on|look into|figure out|switch|enable|disable|cap|limit|bump|clean up)\b",
    re.IGNORECASE,
)
_NEW_SUBJECT = re.compile(
    r"\b(?:(?:new|next|another|different|separate|real|actual) (?:task|job|topic|bug|issue|problem|thing)"
    r"|moving on|something else|unrelated|forget (?:about )?(?:that|it))\b",
    re.IGNORECASE,
)
_FAULT = re.compile(r"\b(?:crash(?:es)?|fails|is broken|hangs|throws|raises|leaks|does(?:n['’]t| not) work)\b", re.I)
_FOLLOWS_UP = re.compile(r"\b(?:also|too|as well|still|again|while you['’]?re)\b(?! (?:many|much|slow|long))", re.I)
_POINTS_BACK = re.compile(r"\b(?:it|that|this|them|those|these)\b", re.IGNORECASE)
_CHORE = re.compile(r"\b(?:a|the) (?:commit|handoff|pull request|pr|summary)\W*$", re.IGNORECASE)


def task_in_hand(conversation: Conversation) -> str:
    """The latest request that sets a task of its own, or else the first one.

    A question, a correction, or a follow-up such as "also add a test for it" leaves the task as it was.
    """
    return next(filter(sets_a_task, reversed(conversation.messages)), conversation.goal)


def sets_a_task(message: str) -> bool:
    """Whether a user's message asks for a new piece of work."""
    if _NEW_SUBJECT.search(message):
        return True
    for sentence in sentences(message):
        if _FOLLOWS_UP.search(sentence):
            return False
        if len(sentence.split()) < _FEWEST_WORDS or _CHORE.search(sentence):
            continue
        if work := _WORK.match(sentence) or _WORK.match(sentence.partition(": ")[2]):
            subject = work.string[work.end() :].split()[:_OPENING_WORDS]
            if subject and not _POINTS_BACK.match(subject[0]) and not _POINTS_BACK.match(subject[-1]):
                return True
        elif _FAULT.search(sentence) and not _POINTS_BACK.search(" ".join(sentence.split()[:2])):
            return True
    return False
