"""Finds the files that commits like a query have changed before, as a hint for ranking the code."""

import math
from collections import defaultdict

from ...vaults.index.messages import MessageIndex
from ..retrieval.question import Question

_COMMITS = 20
_MOST_TERMS = 16
_RANK_DECAY = 0.9


def files_changed_by_similar(index: MessageIndex, question: Question, strictest_tier: int) -> dict[str, float]:
    """Each file's credit from the commits whose messages best match. A commit of many files gives each less."""
    asked = [term for term in question.counts if not question.is_talk(term)]
    asked.sort(key=lambda term: (term not in question.title, term not in question.code))
    if not asked:
        return {}
    credits: dict[str, float] = defaultdict(float)
    for rank, commit in enumerate(index.best(asked[:_MOST_TERMS], strictest_tier, _COMMITS)):
        for path in commit.paths:
            credits[path] += _RANK_DECAY**rank / math.sqrt(len(commit.paths))
    return credits
