"""What a query for code asks of history: which questions it may answer, and a hint for ranking."""

import hashlib
import json
import math
import re
from collections import defaultdict
from enum import Enum
from itertools import accumulate
from pathlib import Path

from ...vaults.index.messages import MessageIndex
from ...vaults.roots import common_git_folder, head_files
from ..git.worktree import current_branch
from ..perimeter.file_list import folders_above
from ..retrieval.question import Question

# What a query for code needs of the index of commits: whether it is in step with git, and a hint for ranking.
#
# Nothing here starts git, or imports what indexing needs.

_COMMITS = 20
_MOST_TERMS = 16
_MOST_SCORED = 2000
"""The commonest terms are left out, as far as more commits than this would have to be scored."""
_RANK_DECAY = 0.9


def files_changed_by_similar(index: MessageIndex, question: Question, strictest_tier: int) -> dict[str, float]:
    """Each file's credit from the commits whose messages best match. A commit of many files gives each less."""
    asked = [term for term in question.counts if term not in question.talk]
    asked.sort(key=lambda term: (term not in question.title, term not in question.code))
    counted = sorted((count, term) for term in asked[:_MOST_TERMS] if (count := index.count([term])))
    if not counted:
        return {}
    totals = accumulate(count for count, _ in counted)
    rarest = [term for (_, term), total in zip(counted, totals, strict=True) if total <= _MOST_SCORED]
    credits: dict[str, float] = defaultdict(float)
    for rank, paths in enumerate(index.paths_of_best(rarest or [counted[0][1]], strictest_tier, _COMMITS)):
        for path in paths:
            credits[path] += _RANK_DECAY**rank / math.sqrt(len(paths))
    return credits


def indexed_repositories(index: MessageIndex) -> list[str]:
    """The folder of each repository that the index was last made from, as a prefix of paths."""
    return json.loads(index.meta("repositories") or "[]")


def git_records(root: Path, prefixes: list[str]) -> list[Path]:
    """The files of which one changes when a HEAD moves, a clone is deepened, or a repository comes or goes."""
    files = (
        [] if prefixes == [""] else [root, *(root / above for each in prefixes for above in folders_above(each)[:-1])]
    )
    for folder in (root / prefix for prefix in prefixes):
        shared, heads = common_git_folder(folder) or folder, head_files(folder)
        branch = "refs/heads/" + ("" if (shared / "reftable").is_dir() else current_branch(folder))
        files += [*heads, *(head.with_name("reftable") for head in heads[:1])]
        files += [shared / name for name in (branch, "packed-refs", "reftable", "shallow", "modules", "config")]
    return files


def digest_of(value: object) -> str:
    """A short text that changes when the value does."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


# Tells which questions history may answer. Every query passes through here, so it imports nothing of ours.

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
